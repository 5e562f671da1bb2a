//! Placements, which choose clusters, and the bindings that tie policies and sets to them.

use std::collections::BTreeMap;

use super::settings::{Settings, check_name, is_label_selector};
use super::{API_VERSION, GROUP, manifests, numbered, object};
use crate::kustomize::build::Builder;
use crate::kustomize::loader::Level;
use crate::model::{Annotate, FastSet, Map, Result, Text, Value, error};

const CLUSTER_GROUP: &str = "cluster.open-cluster-management.io";

pub struct Subject {
    pub kind: &'static str,
    pub name: Text,
}

enum Choice {
    Existing(Text),
    File(Text),
    /// `None` and an empty map both choose every cluster, but are written differently.
    Labels(Option<Map>),
}

pub struct Placements<'a> {
    builder: &'a Builder<'a>,
    level: &'a Level,
    policy_defaults: &'a Settings<'a>,
    names: FastSet<Text>,
    names_from_files: FastSet<Text>,
    /// The latest placement that was made for each selector.
    by_selector: Vec<(Option<Map>, Text)>,
}

impl<'a> Placements<'a> {
    pub fn new(builder: &'a Builder<'a>, level: &'a Level, policy_defaults: &'a Settings<'a>) -> Self {
        let (names, names_from_files, by_selector) = Default::default();
        Placements { builder, level, policy_defaults, names, names_from_files, by_selector }
    }

    /// The name of the placement of a policy or a set. A new one is added to `objects`.
    pub fn place(
        &mut self,
        subject: &Settings<'_>,
        defaults: &Settings<'_>,
        name: &Text,
        objects: &mut Vec<Map>,
    ) -> Result<Text> {
        let origin = subject.origin("placement");
        let (name, placement) = match choose(subject).at_span(origin)? {
            Choice::Existing(name) => return check_name(&name).at_span(origin).map(|()| name),
            Choice::File(path) => {
                let (name, placement) = self.read(&path).at_span(origin)?;
                if !self.names_from_files.insert(name.clone()) {
                    return Ok(name);
                }
                (name, placement)
            }
            Choice::Labels(selector) => {
                let shared =
                    [defaults, self.policy_defaults].iter().find_map(|level| level.optional_text("placement.name"));
                let earlier = self.by_selector.iter().position(|(known, _)| *known == selector);
                let name = match (subject.own().optional_text("placement.name"), shared, earlier) {
                    // A set that only policies name has the defaults for its own settings.
                    (Some(own), ..) if subject.optional_text("name").is_some() => own,
                    (_, Some(_), Some(index)) => return Ok(self.by_selector[index].1.clone()),
                    (_, Some(shared), None) => numbered(&shared, self.by_selector.len() + 1),
                    (_, None, _) => format!("placement-{name}").into(),
                };
                check_name(&name).at_span(origin)?;
                let placement = self.make(&name, selector.as_ref()).at_span(origin)?;
                earlier.map(|index| self.by_selector.remove(index));
                self.by_selector.push((selector, name.clone()));
                (name, placement)
            }
        };
        if !self.names.insert(name.clone()) {
            return Err(error!("two placements are named `{name}`")
                .at_span(origin)
                .hint("to share one, put its `name` in the defaults, or refer to it with `placementName`"));
        }
        objects.push(placement);
        Ok(name)
    }

    fn read(&self, path: &Text) -> Result<(Text, Map)> {
        let file = self.level.folder.join(&path.lossy())?;
        let mut objects = manifests::read_file(self.builder, self.level, &file)?.into_iter();
        let placement = objects.find(|object| object.dig("kind").as_str() == Some("Placement"));
        let placement = placement.ok_or_else(|| error!("`{file}` holds no Placement"))?;
        let (metadata, namespace) = (Settings::of(&placement).part("metadata"), self.policy_defaults.text("namespace"));
        if metadata.text("namespace") != namespace {
            let error = error!("the Placement must be in the policies' namespace, `{namespace}`");
            return Err(error.at_span(metadata.origin("namespace")));
        }
        Ok((metadata.required("name")?, placement.clone()))
    }

    fn make(&self, name: &Text, selector: Option<&Map>) -> Result<Map> {
        let selector = match selector {
            None => Map::new().with("matchExpressions", Vec::new()),
            Some(selector) if is_label_selector(selector) => selector.clone(),
            Some(labels) => Map::new().with("matchExpressions", expressions_for(labels)?),
        };
        let predicate = Map::new().with("requiredClusterSelector", Map::new().with("labelSelector", selector));
        let tolerate = |state| Map::new().with("key", format!("{CLUSTER_GROUP}/{state}")).with("operator", "Exists");
        let spec = Map::new().with("predicates", Value::from_iter([predicate]));
        let spec = spec.with("tolerations", Value::from_iter(["unavailable", "unreachable"].map(tolerate)));
        let namespace = self.policy_defaults.text("namespace");
        Ok(object(&format!("{CLUSTER_GROUP}/v1beta1"), "Placement", name, &namespace).with("spec", spec))
    }
}

/// The nearest level that says where to go.
fn choose(subject: &Settings<'_>) -> Result<Choice> {
    let mut nearest = None;
    for level in subject.part("placement").levels() {
        let selector = Some(level.map("labelSelector")).filter(|selector| !selector.is_empty());
        let choices = [
            level.optional_text("placementName").map(Choice::Existing),
            level.optional_text("placementPath").map(Choice::File),
            selector.map(|selector| Choice::Labels(Some(selector))),
        ];
        if choices.iter().flatten().count() > 1 {
            return Err(error!("a placement takes only one of `labelSelector`, `placementPath` and `placementName`"));
        }
        nearest = nearest.or(choices.into_iter().flatten().next());
    }
    let own = subject.own().given("placement.labelSelector").filter(|_| subject.optional_text("name").is_some());
    Ok(nearest.unwrap_or(Choice::Labels(own.and_then(Value::as_map).cloned())))
}

/// An empty value asks only for the label to exist.
fn expressions_for(labels: &Map) -> Result<Value> {
    let sorted: BTreeMap<&Text, &Value> = labels.iter().collect();
    let expression = |(key, value): (&Text, &Value)| match value.as_text() {
        Some(text) if text.is_empty() => Ok(Map::new().with("key", key).with("operator", "Exists")),
        Some(text) => Ok(Map::new().with("key", key).with("operator", "In").with("values", Value::from_iter([text]))),
        None => Err(error!("`labelSelector` is neither a label selector nor a map of strings")
            .at_span(labels.origin(key))
            .hint("put values such as `true` in quotes")),
    };
    sorted.into_iter().map(expression).collect()
}

/// One binding for each placement.
pub fn bind(subjects: BTreeMap<Text, Vec<Subject>>, defaults: &Settings<'_>, namespace: &Text) -> Result<Vec<Map>> {
    let reference =
        |group: &str, kind: &str, name: &Text| Map::new().with("apiGroup", group).with("kind", kind).with("name", name);
    let (mut bindings, mut shared) = (Vec::new(), 0);
    for (placement, subjects) in subjects {
        let name = match (&subjects[..], defaults.optional_text("name")) {
            ([Subject { kind: "Policy", name }], _) => format!("binding-{name}").into(),
            (_, Some(name)) => {
                check_name(&name).at_span(defaults.origin("name"))?;
                shared += 1;
                numbered(&name, shared)
            }
            (_, None) => {
                return Err(error!("the binding to the placement `{placement}` has no name")
                    .hint("set `placementBindingDefaults.name`, which a policy set and a shared placement need"));
            }
        };
        let subjects: Value = subjects.iter().map(|subject| reference(GROUP, subject.kind, &subject.name)).collect();
        let binding = object(API_VERSION, "PlacementBinding", &name, namespace).with("subjects", subjects);
        bindings.push(binding.with("placementRef", reference(CLUSTER_GROUP, "Placement", &placement)));
    }
    Ok(bindings)
}
