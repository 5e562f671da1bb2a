//! The fields of the built-in kinds, for every release at once. A type is parsed when an object first needs it.
//!
//! A line of the tables is a type's name and its fields, as in `core.v1.Pod ports=[]core.v1.Port image=string@27-`.
//! A kind's type is named `apps/v1/Deployment`. `[]` makes a list and `{}` a map with any keys. `@` gives the
//! releases that have the field. `!` after a name marks a field as required, where no rule of ours says so.

use std::sync::{LazyLock, OnceLock};

use super::catalogue::rows;
use super::version::{Minor, Releases};
use crate::model::FastMap;

/// Argo CD's types come first and by themselves, because every render checks its Applications.
static TABLES: [LazyLock<FastMap<&'static str, Type>>; 2] = [
    LazyLock::new(|| read_table(include_str!("data/operator-types.txt"))),
    LazyLock::new(|| read_table(include_str!("data/kubernetes-types.txt"))),
];

/// What a field holds.
pub(super) enum Shape {
    Any,
    Bool,
    /// A string in base64.
    Bytes,
    Int32,
    Int64,
    IntOrString,
    Number,
    Quantity,
    String,
    /// A string in the format of RFC 3339.
    Time,
    List(Box<Shape>),
    Map(Box<Shape>),
    Struct(&'static Type),
}

pub(super) struct Member {
    pub name: &'static str,
    pub shape: Shape,
    pub releases: Releases,
}

/// A type with named fields.
pub(super) struct Type {
    pub name: &'static str,
    row: &'static str,
    parsed: OnceLock<Members>,
}

struct Members {
    /// A field has several entries if its type differs between releases.
    by_name: FastMap<&'static [u8], Vec<Member>>,
    required: Vec<&'static str>,
}

fn read_table(table: &'static str) -> FastMap<&'static str, Type> {
    let entry = |line: &'static str| {
        let (name, row) = line.split_once(' ').unwrap_or((line, ""));
        (name, Type { name, row, parsed: OnceLock::new() })
    };
    rows(table).map(entry).collect()
}

impl Type {
    pub fn named(name: &str) -> Option<&'static Type> {
        TABLES.iter().find_map(|table| table.get(name))
    }

    pub fn of_kind(api_version: &str, kind: &str) -> Option<&'static Type> {
        Type::named(&[api_version, "/", kind].concat())
    }

    /// The type of every object's `metadata`.
    pub fn metadata() -> &'static Type {
        Type::named("meta.v1.ObjectMeta").expect("the table has it")
    }

    /// The field of that name, once for each range of releases that has it.
    pub fn versions_of(&self, key: &[u8]) -> &[Member] {
        self.members().by_name.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn member(&self, key: &[u8], release: Minor) -> Option<&Member> {
        self.versions_of(key).iter().find(|member| member.releases.contains(release))
    }

    /// The names of the fields, in the table's order.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.row.split(' ').filter_map(|word| word.split(['!', '=']).next())
    }

    pub fn required(&self) -> &[&'static str] {
        &self.members().required
    }

    fn members(&self) -> &Members {
        self.parsed.get_or_init(|| {
            let mut members = Members { by_name: FastMap::default(), required: Vec::new() };
            for word in self.row.split_terminator(' ') {
                let (marked_name, rest) = word.split_once('=').expect("a field is written as `name=type`");
                let name = marked_name.trim_end_matches('!');
                if name != marked_name {
                    members.required.push(name);
                }
                let (shape, releases) = match rest.split_once('@') {
                    Some((shape, releases)) => (shape, Releases::parse(releases)),
                    None => (rest, Releases::ALL),
                };
                let member = Member { name, shape: Shape::parse(shape), releases };
                members.by_name.entry(name.as_bytes()).or_default().push(member);
            }
            members
        })
    }
}

impl Shape {
    fn parse(text: &str) -> Shape {
        if let Some(item) = text.strip_prefix("[]") {
            return Shape::List(Box::new(Shape::parse(item)));
        }
        if let Some(entry) = text.strip_prefix("{}") {
            return Shape::Map(Box::new(Shape::parse(entry)));
        }
        match text {
            "any" => Shape::Any,
            "bool" => Shape::Bool,
            "bytes" => Shape::Bytes,
            "int32" => Shape::Int32,
            "int64" => Shape::Int64,
            "int-or-string" => Shape::IntOrString,
            "number" => Shape::Number,
            "quantity" => Shape::Quantity,
            "string" => Shape::String,
            "time" => Shape::Time,
            name => Shape::Struct(Type::named(name).unwrap_or_else(|| panic!("the tables lack the type `{name}`"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::catalogue::{Provider, entries};

    #[test]
    fn every_type_parses_and_every_kind_has_one() {
        assert!(
            TABLES.iter().flat_map(|table| table.values()).map(|one| one.members().by_name.len()).sum::<usize>()
                > 3_000
        );
        for entry in entries(Provider::Kubernetes).filter(|entry| entry.releases.last >= Minor::OLDEST_WITH_SCHEMAS) {
            assert!(Type::of_kind(entry.api_version, entry.kind).is_some(), "{entry:?}");
        }
    }
}
