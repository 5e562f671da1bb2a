//! An entry of a pattern's `clusterGroup.applications`: the lines in which the user declares an application.

use super::{is_true, scalar_text};
use crate::model::{Map, RepoUrl, Span, Text, Value};

const APPLICATIONS: &str = "clusterGroup.applications";

/// One application, as the values files declare it.
#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub fields: Map,
    pub origin: Span,
}

impl Entry {
    /// `None` if the entry is disabled.
    fn new(key: &Text, fields: &Map, origin: Span) -> Option<Entry> {
        let name = fields.get("name").filter(|name| is_true(name)).map_or_else(|| key.to_string(), scalar_text);
        (!is_true(fields.dig("disabled"))).then(|| Entry { name, fields: fields.clone(), origin })
    }

    /// A field as text; nothing if it is absent.
    pub fn text(&self, key: &str) -> String {
        scalar_text(self.fields.dig(key))
    }

    /// Whether it names another git repository than `own_url`.
    pub fn names_other_repository(&self, own_url: &str) -> bool {
        let url = self.text("repoURL");
        !url.is_empty() && RepoUrl::parse(&url) != RepoUrl::parse(own_url)
    }

    /// Whether its files come from a chart repository, or from another repository than the pattern's.
    pub fn is_remote(&self, own_url: &str) -> bool {
        ["chart", "chartVersion"].iter().any(|key| is_true(self.fields.dig(key)))
            || self.names_other_repository(own_url)
    }
}

/// The maps in a list or a map, each with its key (empty in a list) and its place.
pub fn members(collection: &Value) -> Vec<(Text, &Map, Span)> {
    let start = |map: &Map| map.entries().next().map_or_else(Span::default, |(.., origin)| origin);
    match collection {
        Value::Map(map) => {
            map.entries().filter_map(|(key, value, origin)| Some((key.clone(), value.as_map()?, origin))).collect()
        }
        _ => collection.items().iter().filter_map(Value::as_map).map(|map| (Text::EMPTY, map, start(map))).collect(),
    }
}

/// The applications of a root's values, without those that are null or disabled.
pub fn entries(values: &Map) -> Vec<Entry> {
    let all = members(values.dig(APPLICATIONS)).into_iter();
    all.filter_map(|(key, fields, origin)| Entry::new(&key, fields, origin)).collect()
}

/// The application with this name. Its key is nearly always its name, which spares looking through all of them.
pub fn entry_named(values: &Map, name: &str) -> Option<Entry> {
    let by_key = || {
        let applications = values.dig(APPLICATIONS).as_map()?;
        let entry = Entry::new(&name.into(), applications.get(name)?.as_map()?, applications.origin(name))?;
        (entry.name == name).then_some(entry)
    };
    by_key().or_else(|| entries(values).into_iter().find(|entry| entry.name == name))
}
