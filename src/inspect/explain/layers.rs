//! Everything that sets values, in one form: chart defaults, files, facts, overrides and flags.

use std::sync::Arc;

use crate::argocd::SET_LAYER;
use crate::fleet::{Cluster, Declaration, Entry, members, scalar_text};
use crate::helm::Chart;
use crate::inspect::key::{Key, Step};
use crate::model::{Limits, Map, Result, Span, Text, Value};
use crate::values::{self, Parameter, Stack};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    ChartDefaults,
    File,
    Absent,
    Inline,
    Fact,
    /// A parameter that a values file asks for.
    Override,
    Parameter,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["chart-defaults", "file", "absent", "inline", "fact", "override", "parameter"][self as usize]
    }
}

pub struct Layer {
    pub kind: Kind,
    /// A file's path, a parameter's key, or what inline values are called.
    pub name: String,
    /// A few words for a person, where the name does not say all.
    pub remark: String,
    pub values: Value,
    /// Where a parameter was asked for. Files know the place of each key.
    pub origin: Span,
    /// It changes single items of a list, as `--set` does, where a file replaces the list.
    pub is_assignment: bool,
}

impl Layer {
    fn new(kind: Kind, name: String, values: Map) -> Layer {
        Layer {
            kind,
            name,
            remark: String::new(),
            values: values.into(),
            origin: Span::default(),
            is_assignment: false,
        }
    }

    pub fn is_parameter(&self) -> bool {
        matches!(self.kind, Kind::Fact | Kind::Override | Kind::Parameter)
    }
}

/// What the plugin tells the cluster group chart is no value of the user's.
pub fn remove_root_context(stack: &mut Stack) {
    let before = stack.layers.len();
    stack.layers.retain(|layer| !matches!(layer, values::Layer::RootContext(_)));
    if stack.layers.len() < before {
        stack.merged.retain(|key, value| match value.as_map_mut().filter(|_| *key == "pattern") {
            Some(settings) => settings.remove("root").is_none() || !settings.is_empty(),
            None => true,
        });
    }
}

/// The defaults of the subcharts, each under its name, and then the chart's own.
pub fn of_chart(chart: &Chart) -> Vec<Layer> {
    let mut layers = Vec::new();
    for (name, subchart) in chart.named_subcharts() {
        let nested = |layer: Layer| Layer { values: Map::new().with(name, layer.values).into(), ..layer };
        layers.extend(of_chart(subchart).into_iter().map(nested));
    }
    if let Some(place) = chart.defaults.entries().next().and_then(|(.., origin)| origin.place()) {
        let own = Layer::new(Kind::ChartDefaults, place.source.name.clone(), chart.defaults.clone());
        layers.push(Layer { remark: format!("default of the chart `{}`", chart.metadata.name), ..own });
    }
    layers
}

pub fn subcharts(chart: &Chart, start: &Key) -> Vec<Key> {
    let below = |(name, subchart): (&str, &Arc<Chart>)| {
        let key = start.with(Step::Key(name.into()));
        [subcharts(subchart, &key), vec![key]].concat()
    };
    chart.named_subcharts().into_iter().flat_map(below).collect()
}

pub fn of_stack(stack: &Stack, setters: &Setters<'_>, limits: &Limits) -> Result<Vec<Layer>> {
    let layer = |layer: &values::Layer| {
        Ok(match layer {
            values::Layer::File { file, values } => Layer::new(Kind::File, file.to_string(), values.clone()),
            values::Layer::Absent(file) => Layer::new(Kind::Absent, file.to_string(), Map::new()),
            values::Layer::Inline { name, values } => {
                let layer = Layer::new(Kind::Inline, name.replace('`', ""), values.clone());
                match setters.declaration.as_ref().filter(|_| layer.name.starts_with("helm.")) {
                    Some(declaration) => in_application(layer, declaration, limits),
                    None => Layer { is_assignment: name == SET_LAYER, ..layer },
                }
            }
            values::Layer::RootContext(values) => Layer::new(Kind::Inline, "the root's context".into(), values.clone()),
            values::Layer::Parameter(parameter) => {
                let (mut alone, (kind, remark, origin)) = (Map::new(), setters.of(parameter));
                parameter.apply(&mut alone, limits)?;
                Layer { remark, origin, is_assignment: true, ..Layer::new(kind, parameter.key.clone(), alone) }
            }
        })
    };
    stack.layers.iter().map(layer).collect()
}

/// An Application's inline values, with the lines of the file that holds the Application.
fn in_application(mut layer: Layer, declaration: &Declaration, limits: &Limits) -> Layer {
    layer.origin = declaration.span(&[&layer.name]);
    layer.remark = format!("in `{}`", layer.name);
    if let (Some(values), Some(written)) = (layer.values.as_map_mut(), declaration.inline_values(&layer.name, limits)) {
        copy_origins(values, &written);
    }
    layer
}

fn copy_origins(values: &mut Map, written: &Map) {
    let entry = |(key, value): (&Text, &Value)| {
        let mut value = value.clone();
        if let (Some(inner), Some(Value::Map(written))) = (value.as_map_mut(), written.get(key)) {
            copy_origins(inner, written);
        }
        (key.clone(), value, written.origin(key))
    };
    *values = Map::from_entries(values.iter().map(entry));
}

/// What may have asked for a parameter. An Application that a chart has rendered no longer knows.
pub struct Setters<'a> {
    pub cluster: &'a Cluster,
    pub root: &'a Map,
    pub entry: Option<Entry>,
    /// Where the Application stands, if it is no entry of a pattern.
    pub declaration: Option<Declaration>,
}

impl Setters<'_> {
    fn of(&self, parameter: &Parameter) -> (Kind, String, Span) {
        let fields = self.entry.as_ref().map(|entry| &entry.fields);
        let lists = [
            (fields, "overrides"),
            (fields, "fileParameters"),
            (self.cluster.management.as_ref().filter(|_| fields.is_none()), "helmOverrides"),
            (Some(self.root), "main.extraParameters"),
        ];
        for (owner, list) in lists {
            let items = members(owner.map_or(&Value::Null, |owner| owner.dig(list)));
            if let Some((.., origin)) =
                items.iter().rfind(|(_, item, _)| scalar_text(item.dig("name")) == parameter.key)
            {
                return (Kind::Override, format!("in `{list}`"), *origin);
            }
        }
        let names_it = |keys: &Value| keys.items().iter().any(|key| key.as_str() == Some(&parameter.key));
        let mut own = fields.into_iter().flat_map(Map::entries);
        if let Some((list, _, origin)) = own.find(|(name, keys, _)| name.ends_with(b"Fields") && names_it(keys)) {
            return (Kind::Override, format!("in `{list}`"), origin);
        }
        if let Some(declaration) = &self.declaration {
            return (
                Kind::Parameter,
                "parameter of the Application".into(),
                declaration.parameter_span(&parameter.key),
            );
        }
        let name = if parameter.key == "clusterGroup.name" { "clusterGroup" } else { &parameter.key };
        let name = name.strip_prefix("global.").unwrap_or(name);
        match self
            .cluster
            .facts
            .get(name)
            .filter(|fact| fact.value.as_text().is_some_and(|text| **text == parameter.value))
        {
            Some(fact) if fact.origin.span().is_in_file() => (Kind::Fact, format!("fact `{name}`"), fact.origin.span()),
            Some(fact) => (Kind::Fact, format!("fact `{name}`: {}", fact.origin.describe(name)), Span::default()),
            None => (Kind::Parameter, "parameter of the Application".into(), parameter.origin),
        }
    }
}
