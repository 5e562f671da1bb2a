//! The parameters that an Application may give the plugin.

use super::Plugin;
use crate::fleet::facts::{self, Facts, Origin};
use crate::fleet::scalar_text;
use crate::model::{Limits, Map, Result, Text, Value, error};

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    String,
    Boolean,
    Array,
    Map,
}

/// Each parameter with its shape, and its title and tooltip in Argo CD's UI.
const TABLE: [(&str, Shape, &str, &str); 14] = [
    ("cluster", Shape::String, "Cluster", "A cluster of the fleet"),
    ("clusterGroup", Shape::String, "Cluster group", "The group whose values apply"),
    ("app", Shape::String, "Application", "The entry of clusterGroup.applications, if not the Application's name"),
    ("facts", Shape::Map, "Facts", "Facts about the cluster, above those of its file"),
    (
        "valueFiles",
        Shape::Array,
        "Value files",
        "From the source's folder, or from the repository's root after a slash",
    ),
    ("values", Shape::String, "Values", "YAML, above all files"),
    ("set", Shape::Map, "Set", "Single values, as helm's --set"),
    ("releaseName", Shape::String, "Release name", "If not the application's name"),
    ("pinImages", Shape::Boolean, "Pin images", "Turn image tags into digests"),
    ("chart", Shape::String, "Chart", "The name of a remote chart"),
    ("chartRepo", Shape::String, "Chart repository", "Its repository or registry"),
    ("chartVersion", Shape::String, "Chart version", "Its version, or a range of versions"),
    ("standalone", Shape::Boolean, "Standalone", "Render the source without a pattern's values"),
    ("allowEmpty", Shape::Boolean, "Allow empty", "Let output with no objects pass, which prunes everything"),
];

/// Checked parameters. One that is empty is not set.
#[derive(Clone, Default)]
pub struct Parameters(Map);

impl Parameters {
    pub fn read(given: &Map) -> Result<Parameters> {
        let mut checked = Map::new();
        for (name, value) in given.iter().filter(|(_, value)| !value.as_text().is_some_and(|text| text.is_empty())) {
            let names = || TABLE.iter().map(|row| row.0);
            let Some((_, shape, ..)) = TABLE.iter().find(|row| *name == row.0) else {
                return Err(error!("the plugin has no parameter `{name}`")
                    .suggest(&name.lossy(), names())
                    .note(format!("the parameters are {}", names().collect::<Vec<_>>().join(", "))));
            };
            let value = match (shape, value) {
                (Shape::String, Value::Str(_)) | (Shape::Array, Value::List(_)) | (Shape::Map, Value::Map(_)) => {
                    value.clone()
                }
                (Shape::Boolean, Value::Str(text)) => match text.lossy().to_lowercase().as_str() {
                    "true" | "1" | "yes" => true.into(),
                    "false" | "0" | "no" => false.into(),
                    _ => return Err(error!("the parameter `{name}` must be `true` or `false`")),
                },
                _ => return Err(error!("the parameter `{name}` must be given as `{}`", shape.collection())),
            };
            checked.insert(name, value);
        }
        Ok(Parameters(checked))
    }

    /// These, and those of `defaults` that they lack.
    pub fn or(mut self, defaults: &Parameters) -> Parameters {
        for (name, value) in defaults.0.iter() {
            if !self.0.contains(name) {
                self.0.insert(name, value.clone());
            }
        }
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.0.keys()
    }

    /// Fails if the output has no objects, unless that is allowed.
    pub fn check_count(&self, objects: usize) -> Result<()> {
        if objects == 0 && self.switch("allowEmpty") != Some(true) {
            return Err(error!("the source gives no objects, so Argo CD would prune all that it has deployed")
                .hint("if that is meant, set the plugin's parameter `allowEmpty` to `true`"));
        }
        Ok(())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        self.0.get(name)?.as_bool()
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = String> {
        self.0.dig(name).items().iter().map(scalar_text)
    }

    pub fn pairs(&self, name: &str) -> impl Iterator<Item = (&Text, String)> {
        self.0.dig(name).as_map().into_iter().flat_map(Map::iter).map(|(key, value)| (key, scalar_text(value)))
    }

    pub(super) fn facts(&self, limits: &Limits) -> Result<Facts> {
        let mut facts = Facts::default();
        self.pairs("facts")
            .try_for_each(|(name, text)| facts.set_text(&name.lossy(), &text, Origin::Parameter, limits))?;
        Ok(facts)
    }
}

impl Shape {
    fn collection(self) -> &'static str {
        match self {
            Shape::String | Shape::Boolean => "string",
            Shape::Array => "array",
            Shape::Map => "map",
        }
    }
}

impl Plugin {
    /// What Argo CD's UI offers, with this repository's groups and clusters.
    pub fn announcement(&self) -> Result<Value> {
        let groups = self.pattern.as_ref().map(|pattern| pattern.groups()).transpose()?.unwrap_or_default();
        let clusters: Vec<String> = self.repository.cluster_files()?.iter().map(|file| file.name.clone()).collect();
        let announce = |(name, shape, title, tooltip): &(&str, Shape, &str, &str)| {
            let choices = match *name {
                "cluster" => clusters.join(", "),
                "clusterGroup" => groups.join(", "),
                "facts" => facts::NAMES.join(", "),
                _ => String::new(),
            };
            Map::new()
                .with("name", *name)
                .with("title", *title)
                .with("tooltip", if choices.is_empty() { (*tooltip).into() } else { format!("{tooltip}: {choices}") })
                .with("itemType", if *shape == Shape::Boolean { "boolean" } else { "string" })
                .with("collectionType", shape.collection())
        };
        Ok(TABLE.iter().map(announce).collect())
    }
}
