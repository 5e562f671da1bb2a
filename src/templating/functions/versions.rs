//! `semver`, `semverCompare` and the methods of a version.

use std::rc::Rc;

use super::signature::FromVal;
use super::{Function, Int, functions};
use crate::formats::semver::{Constraint, Version, check_metadata, check_prerelease};
use crate::model::{Result, Text, error};
use crate::templating::Machine;
use crate::templating::cells::{Encoding, Field, Object, UINT64, Val};

pub const FUNCTIONS: &[Function] = functions! {
    "semver" => |text: String| parse(&text).map(|version| Val::object(Semver { version, is_pointer: true })),
    "semverCompare" => compare,
};

fn parse(text: &str) -> Result<Version> {
    Version::parse(text).map_err(|error| error.note(format!("the version is {text:.80?}")))
}

fn compare(machine: &mut Machine, constraint: String, version: String) -> Result<bool> {
    machine.budget.spend(constraint.len() * (4 + version.len() / 16))?;
    Ok(Constraint::parse(&constraint)?.accepts(&parse(&version)?))
}

/// `semver` gives a pointer. The methods that change a version give a struct, which Go lets compare with nothing.
struct Semver {
    version: Version,
    is_pointer: bool,
}

struct Pointer(Rc<Semver>);

impl FromVal for Pointer {
    const WANTED: &'static str = "a version from `semver`";

    fn from_val(value: Val, _: bool) -> Result<Self, Val> {
        value.downcast::<Semver>().filter(|semver| semver.is_pointer).map(Pointer).ok_or(value)
    }
}

fn unsigned(number: u64) -> Val {
    Val::Int(number as i64, &UINT64)
}

impl Semver {
    fn changed(&self, mut version: Version) -> Val {
        version.original = format!("{}{version}", if self.version.original.starts_with('v') { "v" } else { "" });
        Val::object(Semver { version, is_pointer: false })
    }

    /// The next release at one of the three places. A prerelease's next patch is its own release.
    fn next(&self, place: usize) -> Result<Val> {
        let mut numbers = [self.version.major, self.version.minor, self.version.patch];
        let step = u64::from(place < 2 || self.version.prerelease.is_empty());
        numbers[place] =
            numbers[place].checked_add(step).ok_or_else(|| error!("the version's number would overflow"))?;
        numbers[place + 1..].fill(0);
        let [major, minor, patch] = numbers;
        Ok(self.changed(Version { major, minor, patch, ..Version::default() }))
    }
}

const METHODS: &[Function] = functions! {
    "Major" => |this: Rc<Semver>| unsigned(this.version.major),
    "Minor" => |this: Rc<Semver>| unsigned(this.version.minor),
    "Patch" => |this: Rc<Semver>| unsigned(this.version.patch),
    "Prerelease" => |this: Rc<Semver>| this.version.prerelease.clone(),
    "Metadata" => |this: Rc<Semver>| this.version.metadata.clone(),
    "String" | "Value" => |this: Rc<Semver>| this.version.to_string(),
    "MarshalText" => |this: Rc<Semver>| Val::Bytes(this.version.to_string().into()),
    "MarshalJSON" => |this: Rc<Semver>| Val::Bytes(format!("\"{}\"", this.version).into()),
    "IncMajor" => |this: Rc<Semver>| this.next(0),
    "IncMinor" => |this: Rc<Semver>| this.next(1),
    "IncPatch" => |this: Rc<Semver>| this.next(2),
    "SetPrerelease" => |this: Rc<Semver>, prerelease: String| {
        check_prerelease(&prerelease).map(|()| this.changed(Version { prerelease, ..this.version.clone() }))
    },
    "SetMetadata" => |this: Rc<Semver>, metadata: String| {
        check_metadata(&metadata).map(|()| this.changed(Version { metadata, ..this.version.clone() }))
    },
    "Original" => |this: Pointer| this.0.version.original.clone(),
    "Compare" => |a: Pointer, b: Pointer| Int(a.0.version.cmp(&b.0.version) as i64),
    "Equal" => |a: Pointer, b: Option<Pointer>| b.is_some_and(|b| a.0.version == b.0.version),
    "LessThan" => |a: Pointer, b: Pointer| a.0.version < b.0.version,
    "LessThanEqual" => |a: Pointer, b: Pointer| a.0.version <= b.0.version,
    "GreaterThan" => |a: Pointer, b: Pointer| a.0.version > b.0.version,
    "GreaterThanEqual" => |a: Pointer, b: Pointer| a.0.version >= b.0.version,
};

impl FromVal for Option<Pointer> {
    const WANTED: &'static str = Pointer::WANTED;

    fn from_val(value: Val, _: bool) -> Result<Self, Val> {
        if matches!(value, Val::Missing) { Ok(None) } else { Pointer::from_val(value, false).map(Some) }
    }
}

impl Object for Semver {
    fn type_name(&self) -> &'static str {
        if self.is_pointer { "*semver.Version" } else { "semver.Version" }
    }

    fn fields(&self) -> Result<Vec<Field>> {
        let Version { major, minor, patch, prerelease, metadata, original } = &self.version;
        let numbers =
            [("major", major), ("minor", minor), ("patch", patch)].map(|(name, n)| Field::new(name, unsigned(*n)));
        let texts = [("pre", prerelease), ("metadata", metadata), ("original", original)];
        Ok([numbers, texts.map(|(name, text)| Field::new(name, text))].concat())
    }

    fn methods(&self) -> &'static [Function] {
        METHODS
    }

    fn text(&self) -> Option<Text> {
        Some(self.version.to_string().into())
    }

    fn deep_copy(&self) -> Option<Val> {
        Some(Val::object(Semver { version: Version::default(), ..*self }))
    }

    fn encoded(&self, _: Encoding) -> Result<Option<Val>> {
        Ok(self.text().map(Val::Str))
    }
}
