//! The types that Kubernetes adds to CEL, with their functions: quantities, URLs, versions and named formats.
//! Durations and timestamps are here too, as the library's own need a second calendar library.

use std::any::Any;
use std::cmp::Ordering;

use cel::common::traits::{Adder, Comparer, Subtractor};
use cel::common::types::{
    BOOL_TYPE, CelDouble, CelInt, DURATION_TYPE, DYN_TYPE, Kind, STRING_TYPE, TIMESTAMP_TYPE, Type,
};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::Data;
use super::functions::{Arguments, Outcome, bad_argument, data, flag, global, method, text, whole};
use super::quantities::CelQuantity;
use crate::formats::semver::Version;
use crate::formats::time::Duration;
use crate::formats::url::{self, Hosts, Url};
use crate::kube::custom::has_format;
use crate::kube::decode::parse_time;
use crate::kube::names::{DNS_1035_LABEL, DNS_LABEL, DNS_SUBDOMAIN, LABEL_VALUE, QUALIFIED_NAME};
use crate::kube::version::Minor;
use crate::model::OrderedMap;

static DURATION: Type = DURATION_TYPE;
static TIMESTAMP: Type = TIMESTAMP_TYPE;
static QUANTITY: Type = Type::simple_type(Kind::Opaque, "kubernetes.Quantity");
static URL: Type = Type::simple_type(Kind::Opaque, "kubernetes.URL");
static VERSION: Type = Type::simple_type(Kind::Opaque, "kubernetes.Semver");
static FORMAT: Type = Type::simple_type(Kind::Opaque, "kubernetes.NamedFormat");

pub(super) const FORMATS: [&str; 13] = [
    "byte",
    "date",
    "datetime",
    "dns1035Label",
    "dns1035LabelPrefix",
    "dns1123Label",
    "dns1123LabelPrefix",
    "dns1123Subdomain",
    "dns1123SubdomainPrefix",
    "labelValue",
    "qualifiedName",
    "uri",
    "uuid",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Special {
    /// In nanoseconds.
    Duration(i64),
    /// In nanoseconds since 1970.
    Timestamp(i128),
    Quantity(CelQuantity),
    Url(Box<Url>),
    Version(Box<Version>),
    Format(&'static str),
}

impl StaticVal for Special {}

impl Val for Special {
    fn get_type(&self) -> &Type {
        match self {
            Special::Duration(_) => &DURATION,
            Special::Timestamp(_) => &TIMESTAMP,
            Special::Quantity(_) => &QUANTITY,
            Special::Url(_) => &URL,
            Special::Version(_) => &VERSION,
            Special::Format(_) => &FORMAT,
        }
    }

    /// The library asks this only of types that one Rust type stands for.
    fn cel_type() -> &'static Type {
        static ANY: Type = DYN_TYPE;
        &ANY
    }

    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_subtractor<'b, 'v>(&'b self) -> Option<&'b (dyn Subtractor + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Special>() == Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Special {
    fn mismatch(&self, operator: &str, other: &dyn Val) -> ExecutionError {
        ExecutionError::no_such_overload(operator, vec![self.get_type().name().into(), other.get_type().name().into()])
    }
}

fn special<'b, 'v>(value: Special) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(value))
}

fn duration<'b, 'v>(nanos: i128) -> Outcome<'b, 'v> {
    special(Special::Duration(nanos.try_into().map_err(|_| bad_argument("duration"))?))
}

impl Comparer for Special {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        match (self, other.downcast_ref::<Special>()) {
            (Special::Duration(own), Some(Special::Duration(other))) => Ok(own.cmp(other)),
            (Special::Timestamp(own), Some(Special::Timestamp(other))) => Ok(own.cmp(other)),
            (Special::Quantity(own), Some(Special::Quantity(other))) => Ok(own.amount.cmp(&other.amount)),
            (Special::Version(own), Some(Special::Version(other))) => Ok(own.cmp(other)),
            _ => Err(self.mismatch("<", other)),
        }
    }
}

impl Adder for Special {
    fn add<'b, 'v>(&'b self, other: &(dyn Val + 'v)) -> Outcome<'b, 'v>
    where
        Self: 'v,
    {
        match (self, other.downcast_ref::<Special>()) {
            (Special::Duration(own), Some(Special::Duration(other))) => duration(i128::from(*own) + i128::from(*other)),
            (Special::Timestamp(time), Some(Special::Duration(span)))
            | (Special::Duration(span), Some(Special::Timestamp(time))) => {
                special(Special::Timestamp(time + i128::from(*span)))
            }
            _ => Err(self.mismatch("+", other)),
        }
    }
}

impl Subtractor for Special {
    fn sub<'b, 'v>(&'b self, other: &(dyn Val + 'v)) -> Outcome<'b, 'v>
    where
        Self: 'v,
    {
        match (self, other.downcast_ref::<Special>()) {
            (Special::Duration(own), Some(Special::Duration(other))) => duration(i128::from(*own) - i128::from(*other)),
            (Special::Timestamp(own), Some(Special::Timestamp(other))) => duration(own - other),
            (Special::Timestamp(time), Some(Special::Duration(span))) => {
                special(Special::Timestamp(time - i128::from(*span)))
            }
            _ => Err(self.mismatch("-", other)),
        }
    }
}

/// The content of the value that a method is called on, whose variant its signature guarantees.
macro_rules! receiver {
    ($arguments:ident, $variant:ident) => {
        match $arguments[0].downcast_ref::<Special>() {
            Some(Special::$variant(content)) => content,
            _ => unreachable!("the library matches a call's types to the signature"),
        }
    };
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    declare_times(env)?;
    declare_quantities(env)?;
    declare_versions(env)?;
    declare_urls(env)?;
    declare_formats(env)?;

    fn order(arguments: &Arguments<'_, '_>) -> Result<Ordering, ExecutionError> {
        arguments[0]
            .downcast_ref::<Special>()
            .ok_or(ExecutionError::MissingArgumentOrTarget)?
            .compare(arguments[1].as_ref())
    }
    for ordered in [&QUANTITY, &VERSION] {
        method(env, "compareTo", &[ordered, ordered], |arguments| whole(order(&arguments)? as i64))?;
        method(env, "isLessThan", &[ordered, ordered], |arguments| flag(order(&arguments)?.is_lt()))?;
        method(env, "isGreaterThan", &[ordered, ordered], |arguments| flag(order(&arguments)?.is_gt()))?;
    }
    Ok(())
}

fn declare_times(env: &mut Env) -> Result<(), DeclarationError> {
    global(env, "duration", &[&DURATION], |mut arguments| Ok(arguments.remove(0)))?;
    global(env, "duration", &[&STRING_TYPE], |arguments| {
        data(Data::duration(Duration::parse(text(&arguments[0])).map_err(|_| bad_argument("duration"))?))
    })?;
    global(env, "timestamp", &[&TIMESTAMP], |mut arguments| Ok(arguments.remove(0)))?;
    global(env, "timestamp", &[&STRING_TYPE], |arguments| {
        data(Data::timestamp(&parse_time(text(&arguments[0]).as_bytes()).ok_or_else(|| bad_argument("timestamp"))?))
    })?;
    method(env, "getHours", &[&DURATION], |arguments| whole(receiver!(arguments, Duration) / Duration::HOUR.0))?;
    method(env, "getMinutes", &[&DURATION], |arguments| whole(receiver!(arguments, Duration) / Duration::MINUTE.0))?;
    method(env, "getSeconds", &[&DURATION], |arguments| whole(receiver!(arguments, Duration) / Duration::SECOND.0))?;
    method(env, "getMilliseconds", &[&DURATION], |arguments| whole(receiver!(arguments, Duration) / 1_000_000))
}

fn declare_quantities(env: &mut Env) -> Result<(), DeclarationError> {
    fn operand(argument: &CowVal<'_, '_>) -> Result<CelQuantity, ExecutionError> {
        match (argument.downcast_ref::<Special>(), argument.downcast_ref::<CelInt>()) {
            (Some(Special::Quantity(quantity)), _) => Ok(*quantity),
            (_, Some(number)) => Ok(CelQuantity::from_whole(*number.inner())),
            _ => Err(ExecutionError::MissingArgumentOrTarget),
        }
    }

    global(env, "isQuantity", &[&STRING_TYPE], |arguments| flag(CelQuantity::parse(text(&arguments[0])).is_some()))?;
    global(env, "quantity", &[&STRING_TYPE], |arguments| {
        special(Special::Quantity(CelQuantity::parse(text(&arguments[0])).ok_or_else(|| bad_argument("quantity"))?))
    })?;
    global(env, "sign", &[&QUANTITY], |arguments| whole(receiver!(arguments, Quantity).amount.0.signum() as i64))?;
    method(env, "sign", &[&QUANTITY], |arguments| whole(receiver!(arguments, Quantity).amount.0.signum() as i64))?;
    method(env, "isInteger", &[&QUANTITY], |arguments| flag(receiver!(arguments, Quantity).as_integer().is_some()))?;
    method(env, "asInteger", &[&QUANTITY], |arguments| {
        whole(receiver!(arguments, Quantity).as_integer().ok_or_else(|| bad_argument("asInteger"))?)
    })?;
    method(env, "asApproximateFloat", &[&QUANTITY], |arguments| {
        Ok(CowVal::owned(CelDouble::from(receiver!(arguments, Quantity).amount.as_float())))
    })?;
    method(env, "add", &[&QUANTITY, &DYN_TYPE], |arguments| {
        special(Special::Quantity(operand(&arguments[0])?.plus(operand(&arguments[1])?)))
    })?;
    method(env, "sub", &[&QUANTITY, &DYN_TYPE], |arguments| {
        special(Special::Quantity(operand(&arguments[0])?.plus(operand(&arguments[1])?.negated())))
    })
}

fn declare_versions(env: &mut Env) -> Result<(), DeclarationError> {
    /// A second argument of `true` allows a leading `v`, missing numbers and leading zeros.
    fn parse(arguments: &Arguments<'_, '_>) -> Option<Version> {
        let written = text(&arguments[0]);
        let version = Version::parse(written).ok()?;
        let is_lenient = arguments.get(1).is_some_and(|lenient| lenient.equals(Data::of(&true.into()).0.as_ref()));
        let numbers = format!("{}.{}.{}", version.major, version.minor, version.patch);
        (is_lenient || written.split(['-', '+']).next() == Some(&numbers)).then_some(version)
    }

    for types in [&[&STRING_TYPE][..], &[&STRING_TYPE, &BOOL_TYPE]] {
        global(env, "isSemver", types, |arguments| flag(parse(&arguments).is_some()))?;
        global(env, "semver", types, |arguments| {
            special(Special::Version(Box::new(parse(&arguments).ok_or_else(|| bad_argument("semver"))?)))
        })?;
    }
    method(env, "major", &[&VERSION], |arguments| whole(receiver!(arguments, Version).major as i64))?;
    method(env, "minor", &[&VERSION], |arguments| whole(receiver!(arguments, Version).minor as i64))?;
    method(env, "patch", &[&VERSION], |arguments| whole(receiver!(arguments, Version).patch as i64))
}

fn declare_urls(env: &mut Env) -> Result<(), DeclarationError> {
    fn parse(written: &str) -> Option<Url> {
        Url::parse(written.as_bytes(), Hosts::Lenient)
            .ok()
            .filter(|url| !url.scheme.is_empty() || written.starts_with('/'))
    }
    fn part<'b, 'v>(bytes: &[u8]) -> Outcome<'b, 'v> {
        data(Data::text(String::from_utf8_lossy(bytes)))
    }

    global(env, "isURL", &[&STRING_TYPE], |arguments| flag(parse(text(&arguments[0])).is_some()))?;
    global(env, "url", &[&STRING_TYPE], |arguments| {
        special(Special::Url(Box::new(parse(text(&arguments[0])).ok_or_else(|| bad_argument("url"))?)))
    })?;
    method(env, "getScheme", &[&URL], |arguments| part(&receiver!(arguments, Url).scheme))?;
    method(env, "getHost", &[&URL], |arguments| part(&receiver!(arguments, Url).host))?;
    method(env, "getHostname", &[&URL], |arguments| part(receiver!(arguments, Url).hostname()))?;
    method(env, "getEscapedPath", &[&URL], |arguments| {
        part(&url::escape(&receiver!(arguments, Url).path, b"$&+,/:;=@"))
    })?;
    method(env, "getPort", &[&URL], |arguments| {
        let host = String::from_utf8_lossy(&receiver!(arguments, Url).host);
        part(
            host.rsplit_once(':')
                .map(|(_, port)| port)
                .filter(|port| !port.ends_with(']'))
                .unwrap_or_default()
                .as_bytes(),
        )
    })?;
    method(env, "getQuery", &[&URL], |arguments| {
        let decoded = |part: &str| {
            url::unescape(part.replace('+', " ").as_bytes()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let mut parameters = OrderedMap::<String, Vec<Data>>::default();
        for pair in String::from_utf8_lossy(&receiver!(arguments, Url).query).split('&').filter(|pair| !pair.is_empty())
        {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if let (Ok(key), Ok(value)) = (decoded(key), decoded(value)) {
                parameters.entry(key).or_default().push(Data::text(value));
            }
        }
        data(Data::map(parameters.into_iter().map(|(key, values)| (key, Data::list(values)))))
    })
}

fn declare_formats(env: &mut Env) -> Result<(), DeclarationError> {
    for name in FORMATS {
        let function = format!("format.{name}");
        env.add_overload_with(&function, &function, Vec::new(), move |_: Arguments<'_, '_>| {
            special(Special::Format(name))
        })?;
    }
    global(env, "format.named", &[&STRING_TYPE], |arguments| {
        let found = FORMATS.into_iter().find(|name| *name == text(&arguments[0]));
        data(Data::optional(found.map(|name| Data(Box::new(Special::Format(name))))))
    })?;
    method(env, "validate", &[&FORMAT, &STRING_TYPE], |arguments| {
        let name = *receiver!(arguments, Format);
        let complaints = || Data::list([Data::text(format!("must have the format {name}"))]);
        data(Data::optional((!fits_format(name, text(&arguments[1]))).then(complaints)))
    })
}

fn fits_format(name: &str, text: &str) -> bool {
    if let Some(whole_name) = name.strip_suffix("Prefix") {
        return fits_format(whole_name, &text.strip_suffix('-').map_or(text.to_owned(), |start| format!("{start}a")));
    }
    match name {
        "dns1035Label" => DNS_1035_LABEL.accepts(text),
        "dns1123Label" => DNS_LABEL.accepts(text),
        "dns1123Subdomain" => DNS_SUBDOMAIN.accepts(text),
        "labelValue" => LABEL_VALUE.accepts(text),
        "qualifiedName" => QUALIFIED_NAME.accepts(text),
        _ => has_format(name, text, Minor::NEWEST),
    }
}
