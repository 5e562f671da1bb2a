//! What is known about a cluster, and where each piece of it came from.

mod complete;
mod file;

pub use complete::Basis;

use super::scalar_text;
use crate::formats::json::{self, Formatting};
use crate::formats::yaml::{self, Dialect, Reader};
use crate::manifests::scalar;
use crate::model::{Annotate, Limits, Map, OrderedMap, Result, Span, Style, Text, Value, error};

/// In the order in which they are printed.
pub const NAMES: [&str; 21] = [
    "clusterGroup",
    "localClusterDomain",
    "hubClusterDomain",
    "clusterDomain",
    "localClusterName",
    "clusterPlatform",
    "clusterVersion",
    "kubeVersion",
    "pattern",
    "namespace",
    "repoURL",
    "targetRevision",
    "originURL",
    "privateRepo",
    "vpArgoNamespace",
    "gitOpsSubNamespace",
    "hubClusterGroup",
    "destination",
    "labels",
    "extra",
    "apiVersions",
];

/// As OpenShift spells them, which is how values files must be named.
pub const PLATFORMS: [&str; 16] = [
    "AWS",
    "Azure",
    "GCP",
    "IBMCloud",
    "VSphere",
    "OpenStack",
    "BareMetal",
    "None",
    "Libvirt",
    "oVirt",
    "KubeVirt",
    "EquinixMetal",
    "PowerVS",
    "AlibabaCloud",
    "Nutanix",
    "External",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Flag,
    Parameter,
    File(Span),
    Variable,
    Live,
    ArgoCd,
    Git,
    Values(Span),
    FileName,
    Derived(&'static str),
    Default,
    /// A value that no real cluster has, or something derived from the one that it names.
    MadeUp(&'static str),
}

impl Origin {
    /// Whether somebody stated the fact, or a cluster did.
    pub fn is_given(self) -> bool {
        use Origin::{ArgoCd, File, Flag, Live, Parameter, Variable};
        matches!(self, Flag | Parameter | File(_) | Variable | Live | ArgoCd)
    }

    pub fn span(self) -> Span {
        if let Origin::File(span) | Origin::Values(span) = self { span } else { Span::default() }
    }

    pub fn describe(self, name: &str) -> String {
        match self {
            Origin::Flag => "--fact".into(),
            Origin::Parameter => "the Application's parameters".into(),
            Origin::File(span) | Origin::Values(span) => {
                span.place().map_or("a file".into(), |place| place.to_string())
            }
            Origin::Variable => variable_name(name),
            Origin::Live => "the cluster".into(),
            Origin::ArgoCd => "Argo CD".into(),
            Origin::Git => "git".into(),
            Origin::FileName => "the file's name".into(),
            Origin::Derived(other) => format!("derived from {other}"),
            Origin::Default => "default".into(),
            Origin::MadeUp(other) if other == name => "made up".into(),
            Origin::MadeUp(other) => format!("derived from the made-up {other}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fact {
    /// Text, but for the list `apiVersions` and the maps `destination`, `labels` and `extra`.
    pub value: Value,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub struct Facts(OrderedMap<&'static str, Fact>);

/// `PATTERN_FACT_REPO_URL` for `repoURL`.
pub fn variable_name(fact: &str) -> String {
    let mut name = String::from("PATTERN_FACT_");
    let mut follows_lower_case = false;
    for character in fact.chars() {
        if follows_lower_case && character.is_ascii_uppercase() {
            name.push('_');
        }
        name.push(character.to_ascii_uppercase());
        follows_lower_case = character.is_ascii_lowercase();
    }
    name
}

impl Facts {
    /// Whether both have the same facts from the same kinds of source. The lines that they stand on do not count.
    pub fn is_like(&self, other: &Facts) -> bool {
        let is_like = |((name, one), (other_name, other)): ((&&str, &Fact), (&&str, &Fact))| {
            let has_same_origin = match (one.origin, other.origin) {
                (Origin::File(_), Origin::File(_)) | (Origin::Values(_), Origin::Values(_)) => true,
                (one, other) => one == other,
            };
            name == other_name && has_same_origin && one.value.is_equal_in_order(&other.value)
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(is_like)
    }

    /// From the `PATTERN_FACT_…` among a process's variables.
    pub fn from_variables(variables: &[(String, String)], limits: &Limits) -> Result<Facts> {
        let mut facts = Facts::default();
        for (variable, text) in variables.iter().filter(|(name, _)| name.starts_with("PATTERN_FACT_")) {
            let Some(name) = NAMES.into_iter().find(|name| variable_name(name) == *variable) else {
                return Err(error!("`{variable}` names no fact").suggest(variable, NAMES.map(variable_name)));
            };
            facts
                .set_text(name, text, Origin::Variable, limits)
                .map_err(|error| error.prefixed(format!("`{variable}`")))?;
        }
        Ok(facts)
    }

    /// From a map of facts by their names.
    pub fn from_map(map: &Map, origin: impl Fn(Span) -> Origin) -> Result<Facts> {
        let mut facts = Facts::default();
        for (name, value, span) in map.entries() {
            facts.set(&name.lossy(), value, origin(span)).map_err(|error| error.at_span(span))?;
        }
        Ok(facts)
    }

    /// Sets a fact from one line of text. A map is written as YAML or JSON, or a key at a time as `extra.KEY` or
    /// `labels.KEY`.
    pub fn set_text(&mut self, name: &str, text: &str, origin: Origin, limits: &Limits) -> Result<()> {
        let (name, path) = name.split_once('.').map_or((name, None), |(name, path)| (name, Some(path)));
        let is_structured = matches!(name, "extra" | "labels" | "destination" | "apiVersions")
            && text.trim_start().starts_with(['{', '[']);
        let value = match is_structured {
            true => Reader::new(Dialect::Verbatim, limits).first(text.as_bytes()).map_err(yaml::Fault::into_error)?,
            false => scalar::undecided(text),
        };
        // A label's name may hold dots.
        let keys = path.iter().flat_map(|path| path.rsplit(|character| character == '.' && name != "labels"));
        let nested = keys.fold(value, |inner, key| Map::new().with(key, inner).into());
        let mut one = Facts::default();
        one.set(name, &nested, origin)?;
        *self = one.or(self);
        Ok(())
    }

    /// An empty value counts as missing.
    pub fn set(&mut self, name: &str, value: &Value, origin: Origin) -> Result<()> {
        let Some(name) = NAMES.into_iter().find(|known| *known == name) else {
            return Err(error!("there is no fact `{name}`")
                .suggest(name, NAMES)
                .hint("facts of your own go under `extra`")
                .note(format!("the facts are {}", NAMES.join(", "))));
        };
        if scalar::is_blank(value) || value.as_text().is_some_and(|text| text.trim_ascii().is_empty()) {
            return Ok(());
        }
        let value = tidied(name, value).map_err(|error| error.prefixed(format_args!("the fact `{name}`")))?;
        self.0.insert(name, Fact { value, origin });
        Ok(())
    }

    pub fn replace(&mut self, name: &'static str, text: impl Into<Value>, origin: Origin) {
        self.0.insert(name, Fact { value: text.into(), origin });
    }

    pub fn remove(&mut self, name: &str) {
        self.0.shift_remove(name);
    }

    /// These facts, and those of `weaker` that they lack. The maps `extra` and `labels` merge.
    pub fn or(mut self, weaker: &Facts) -> Facts {
        for (name, fact) in &weaker.0 {
            let own = self.0.entry(name).or_insert_with(|| fact.clone());
            if let ("extra" | "labels", Value::Map(above), Value::Map(below)) = (*name, &mut own.value, &fact.value) {
                let stronger = std::mem::replace(above, below.clone());
                crate::values::merge(above, &stronger);
            }
        }
        self
    }

    pub fn get(&self, name: &str) -> Option<&Fact> {
        self.0.get(name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A fact that is text, if it is there.
    pub fn optional_text(&self, name: &str) -> Option<&str> {
        self.get(name)?.value.as_str()
    }

    /// The same, with nothing for a missing fact, which is what templates and file names get.
    pub fn text(&self, name: &str) -> &str {
        self.optional_text(name).unwrap_or_default()
    }

    pub fn api_versions(&self) -> Vec<String> {
        self.get("apiVersions").iter().flat_map(|fact| fact.value.items()).map(scalar_text).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Fact)> {
        NAMES.into_iter().filter_map(|name| Some((name, self.get(name)?)))
    }

    /// The names of the facts that are made up, without those that are derived from them.
    pub fn made_up(&self) -> Vec<&'static str> {
        self.iter().filter(|(name, fact)| fact.origin == Origin::MadeUp(name)).map(|(name, _)| name).collect()
    }

    pub fn to_map(&self) -> Map {
        self.iter().map(|(name, fact)| (name, fact.value.clone())).collect()
    }
}

impl Fact {
    /// The form that [`Facts::set_text`] reads.
    pub fn to_line(&self) -> Result<String> {
        match &self.value {
            Value::Str(text) => Ok(text.to_string()),
            other => Ok(String::from_utf8_lossy(&json::to_bytes(other, Formatting::RAW)?).into_owned()),
        }
    }
}

/// A fact's value in its one form, however it was typed.
fn tidied(name: &str, value: &Value) -> Result<Value> {
    let text = |value: &Value| match value {
        Value::List(_) | Value::Map(_) => Err(error!("found {} where text belongs", value.describe())),
        scalar => Ok(scalar_text(scalar).trim().to_owned()),
    };
    Ok(match (name, value) {
        ("extra", Value::Map(_)) => typed(value),
        ("extra", _) => {
            return Err(error!("it must be a map").hint("write `extra: {KEY: VALUE}`, or `extra.KEY=VALUE`"));
        }
        ("labels", Value::Map(labels)) => {
            let label = |(key, value, origin): (&Text, &Value, Span)| {
                Ok((key.clone(), text(value).at_span(origin)?.into(), origin))
            };
            Map::from_entries(labels.entries().map(label).collect::<Result<Vec<_>>>()?.into_iter()).into()
        }
        ("labels", _) => {
            return Err(error!("it must be a map").hint("write `labels: {stage: prod}`, or `labels.stage=prod`"));
        }
        ("apiVersions", Value::List(items)) => items.iter().map(text).collect::<Result<Value>>()?,
        ("apiVersions", _) => text(value)?.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
        ("destination", Value::Map(map)) => match map.iter().collect::<Vec<_>>()[..] {
            [(key, address)] if *key == "name" || *key == "server" => Map::new().with(key, text(address)?).into(),
            _ => return Err(error!("it must have either a `name` or a `server`, as in Argo CD's list of clusters")),
        },
        ("destination", _) => {
            let address = text(value)?;
            Map::new().with(if address.contains("://") { "server" } else { "name" }, address).into()
        }
        ("clusterPlatform", _) => {
            let given = text(value)?;
            PLATFORMS.into_iter().find(|known| known.eq_ignore_ascii_case(&given)).unwrap_or(&given).into()
        }
        ("privateRepo", _) => match text(value)?.to_lowercase().as_str() {
            "true" | "yes" => "true".into(),
            "false" | "no" => "false".into(),
            _ => return Err(error!("it must be `true` or `false`")),
        },
        _ => text(value)?.into(),
    })
}

/// A plain scalar becomes a number or a boolean only if it then prints as it was written: `3` does, `4.20` does not.
fn typed(value: &Value) -> Value {
    match value {
        Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (key, typed(value))).collect()),
        Value::List(items) => items.iter().map(typed).collect(),
        _ if scalar::is_null(value) => Value::Null,
        Value::Written(written) => {
            let text = written.text.lossy();
            let number = text
                .parse()
                .map(Value::Int)
                .ok()
                .or_else(|| text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float));
            let read = text.parse().map(Value::Bool).ok().or(number);
            let is_faithful = |read: &Value| written.style == Style::Plain && scalar_text(read) == text;
            read.filter(is_faithful).unwrap_or_else(|| written.text.clone().into())
        }
        other => other.clone(),
    }
}
