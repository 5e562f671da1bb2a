//! Generators: each gives a list of parameters, one entry for each Application.

use super::parameters::{self, normalize};
use super::substitute::Substituter;
use super::{Inputs, Registered, git};
use crate::argocd::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use crate::formats::json;
use crate::formats::yaml::{Dialect, Reader};
use crate::manifests::Selector;
use crate::model::{Annotate, Limit, Map, OrderedMap, Result, Source, Text, Value, error};
use crate::templating::cells::{Dict, Encoding, Val, freeze};

/// In the order in which Argo CD runs those of one entry.
const KINDS: [&str; 5] = ["list", "clusters", "git", "matrix", "merge"];
const KINDS_OF_SERVICES: [&str; 4] = ["scmProvider", "pullRequest", "clusterDecisionResource", "plugin"];
/// Argo CD's schema has a matrix or merge inside another, and no deeper.
const DEEPEST: usize = 2;

const CLUSTER_LABEL: (&str, &str) = ("argocd.argoproj.io/secret-type", "cluster");

pub struct Generated {
    /// The generator's own, or null.
    pub template: Value,
    pub parameters: Vec<Dict>,
}

pub struct Generators<'a> {
    pub inputs: &'a Inputs<'a>,
    pub substituter: Substituter,
}

impl Generators<'_> {
    /// An entry of `spec.generators`.
    pub fn run(&mut self, entry: &Value) -> Result<Vec<Generated>> {
        self.run_entry(entry, None, 0)
    }

    /// `outer` has the parameters of a matrix's first generator, if this is its second.
    fn run_entry(&mut self, entry: &Value, outer: Option<&Dict>, depth: usize) -> Result<Vec<Generated>> {
        let entry = entry.as_map().ok_or_else(|| error!("a generator must be a map, not {}", entry.describe()))?;
        check_kinds(entry)?;
        let selector = Selector::read(entry.dig("selector")).at_span(entry.origin("selector"))?;
        let mut results = Vec::new();
        for kind in KINDS.into_iter().filter(|kind| !entry.dig(kind).is_null()) {
            let mut generate = || {
                let generator = match outer.filter(|outer| outer.len() > 0) {
                    Some(outer) => self.interpolate(kind, entry.dig(kind), outer)?,
                    None => entry.dig(kind).clone(),
                };
                let mut parameters = Vec::new();
                for candidate in self.generate(kind, &generator, depth)? {
                    let budget = self.substituter.budget();
                    if selector.is_empty() || selector.matches(Some(&parameters::flatten(&candidate, budget)?)) {
                        parameters.push(candidate);
                    }
                }
                self.check_count(parameters.len())?;
                Ok(Generated { template: generator.dig("template").clone(), parameters })
            };
            let generated: Result<Generated> = generate();
            results.push(
                generated
                    .map_err(|error| error.within_at(format!("the `{kind}` generator"), entry.origin(kind).place()))?,
            );
        }
        Ok(results)
    }

    fn check_count(&self, count: usize) -> Result<()> {
        self.inputs.world.limits().check(Limit::Applications, count, "the generated Applications grow")
    }

    /// Puts the parameters of a matrix's first generator into its second.
    fn interpolate(&mut self, kind: &str, generator: &Value, outer: &Dict) -> Result<Value> {
        let mut fields = generator.as_map().cloned().unwrap_or_default();
        let (values, children) = (fields.remove("values"), fields.remove("generators"));
        let mut fields = self.substituter.in_map(&fields, outer)?;
        if let Some(Value::Map(values)) = values {
            fields.insert("values", self.substituter.in_values(&values, outer)?);
        }
        if let Some(mut children) = children.filter(|_| matches!(kind, "matrix" | "merge")) {
            for child in children.as_list_mut().into_iter().flatten().filter_map(Value::as_map_mut) {
                for (kind, generator) in child.iter_mut().filter(|(_, generator)| !generator.is_null()) {
                    *generator = self.interpolate(&kind.lossy(), generator, outer)?;
                }
            }
            fields.insert("generators", children);
        }
        Ok(fields.into())
    }

    fn generate(&mut self, kind: &str, generator: &Value, depth: usize) -> Result<Vec<Dict>> {
        match kind {
            "list" => self.list(generator),
            "clusters" => self.clusters(generator),
            "git" => git::generate(generator, self.inputs, &mut self.substituter),
            _ if depth == DEEPEST => Err(error!("Argo CD allows one `matrix` or `merge` inside another, and no more")),
            "matrix" => self.matrix(generator, depth + 1),
            _ => self.merge(generator, depth + 1),
        }
    }

    fn list(&self, generator: &Value) -> Result<Vec<Dict>> {
        let as_map = |element: &Value| {
            element.as_map().cloned().ok_or_else(|| error!("an element must be a map, not {}", element.describe()))
        };
        let mut all = Vec::new();
        for element in generator.dig("elements").items().iter().map(as_map) {
            all.push(if self.substituter.uses_go_templates { element? } else { flat_element(&element?)? });
        }
        if let Some(text) = generator.dig("elementsYaml").as_text() {
            let source = Source::generated("`elementsYaml`", text.to_vec());
            let reader = Reader::new(Dialect::Helm, self.inputs.world.limits());
            match reader.first(text).map_err(|fault| fault.locate(&source, 0))? {
                Value::Null => {}
                Value::List(elements) => all.extend(elements.iter().map(as_map).collect::<Result<Vec<_>>>()?),
                other => return Err(error!("`elementsYaml` must hold a list, not {}", other.describe())),
            }
        }
        all.iter().map(|element| parameters::from_data(element, self.substituter.budget())).collect()
    }

    fn clusters(&mut self, generator: &Value) -> Result<Vec<Dict>> {
        let selector = Selector::read(generator.dig("selector"))?;
        let known = (self.inputs.clusters)()?;
        self.substituter.budget().spend(known.len())?;
        let mut all = Vec::new();
        for cluster in &known {
            let labels = cluster.labels.clone().with(CLUSTER_LABEL.0, CLUSTER_LABEL.1);
            if selector.matches(Some(&labels)) {
                all.push(self.describe(cluster, labels));
            }
        }
        // Argo CD's own cluster needs no Secret, and without one it has no labels to select.
        if selector.is_empty() && !known.iter().any(|cluster| cluster.server == IN_CLUSTER_SERVER) {
            all.push(address(IN_CLUSTER_NAME, IN_CLUSTER_SERVER));
        }
        all.iter().try_for_each(|parameters| self.substituter.add_values(generator, parameters))?;
        if generator.dig("flatList").as_bool() == Some(true) {
            let clusters: Vec<Val> = all.into_iter().map(Val::from).collect();
            return Ok(vec![Dict::from_iter([("clusters", clusters)])]);
        }
        Ok(all)
    }

    fn describe(&self, cluster: &Registered, labels: Map) -> Dict {
        let (described, metadata) = (address(&cluster.name, &cluster.server), Dict::new());
        for (part, pairs) in [("labels", labels), ("annotations", cluster.annotations.clone())] {
            if !self.substituter.uses_go_templates {
                pairs
                    .iter()
                    .for_each(|(key, value)| described.insert(format!("metadata.{part}.{key}"), Val::thaw(value)));
            } else if !pairs.is_empty() {
                metadata.insert(part, parameters::of_strings(pairs));
            }
        }
        if self.substituter.uses_go_templates {
            described.insert("metadata", metadata);
        }
        described
    }

    fn child(&mut self, entry: &Value, outer: Option<&Dict>, depth: usize) -> Result<Vec<Dict>> {
        match <[Generated; 1]>::try_from(self.run_entry(entry, outer, depth)?) {
            Ok([only]) => Ok(only.parameters),
            Err(_) => Err(error!("each entry of `generators` must hold one generator")),
        }
    }

    fn matrix(&mut self, generator: &Value, depth: usize) -> Result<Vec<Dict>> {
        let [first, second] = generator.dig("generators").items() else {
            return Err(
                error!("a matrix needs exactly two `generators`").hint("for three, put a matrix inside a matrix")
            );
        };
        let mut all = Vec::new();
        for outer in self.child(first, None, depth)? {
            for inner in self.child(second, Some(&outer), depth)? {
                let budget = self.substituter.budget();
                all.push(if self.substituter.uses_go_templates {
                    let united = Dict::from_iter(inner.entries());
                    parameters::merge_into(&united, &outer, "", budget)?;
                    united
                } else {
                    parameters::united(&outer, &inner, budget)?
                });
                self.check_count(all.len())?;
            }
        }
        Ok(all)
    }

    fn merge(&mut self, generator: &Value, depth: usize) -> Result<Vec<Dict>> {
        let keys: Vec<&Text> = generator.dig("mergeKeys").items().iter().filter_map(Value::as_text).collect();
        let (Some((first, others @ [_, ..])), [_, ..]) = (generator.dig("generators").items().split_first(), &keys[..])
        else {
            return Err(error!("a merge needs `mergeKeys`, and two or more `generators`"));
        };
        let merged = self.keyed(first, &keys, depth)?;
        for other in others {
            let overrides = self.keyed(other, &keys, depth)?;
            let pairs = || overrides.iter().filter_map(|(key, over)| Some((merged.get(key)?, over)));
            let budget = self.substituter.budget();
            if self.substituter.uses_go_templates {
                pairs().try_for_each(|(base, over)| parameters::merge_into(base, over, "", budget))?;
                pairs().try_for_each(|(base, over)| parameters::check_merged(base, over, "", budget))?;
            } else {
                for (base, over) in pairs() {
                    over.entries().into_iter().for_each(|(key, value)| base.insert(key, value));
                }
            }
        }
        Ok(merged.into_values().collect())
    }

    /// A child's parameters by the JSON of their merge keys. A dotted key does not reach into maps.
    fn keyed(&mut self, entry: &Value, keys: &[&Text], depth: usize) -> Result<OrderedMap<Text, Dict>> {
        let mut keyed = OrderedMap::default();
        for parameters in self.child(entry, None, depth)? {
            let chosen: Dict = keys.iter().map(|key| (*key, parameters.get(key).unwrap_or(Val::Nil))).collect();
            let key = json::to_bytes(
                &freeze(&chosen.into(), Encoding::Json, self.substituter.budget())?,
                json::Formatting::RAW,
            )?;
            let key = Text::from(key);
            if keyed.insert(key.clone(), parameters).is_some() {
                return Err(error!("two entries of one generator have the merge keys {key}")
                    .hint("choose `mergeKeys` that tell them apart; with `goTemplate` a key cannot be nested"));
            }
        }
        Ok(keyed)
    }
}

/// An entry with no generator is allowed, and makes nothing: operators leave one to be filled in later.
fn check_kinds(entry: &Map) -> Result<()> {
    for (key, _, origin) in entry.entries().filter(|(key, value, _)| **key != "selector" && !value.is_null()) {
        let kind = &*key.lossy();
        if KINDS_OF_SERVICES.contains(&kind) {
            return Err(error!(
                "the `{kind}` generator asks a service for its parameters, which `pattern` does not do"
            )
            .into_unavailable()
            .at_span(origin)
            .hint("leave the ApplicationSet unexpanded with `--skip-app` and its name"));
        }
        if !KINDS.contains(&kind) {
            return Err(error!("there is no generator `{kind}`").at_span(origin).suggest(kind, KINDS));
        }
    }
    Ok(())
}

fn address(name: &str, server: &str) -> Dict {
    let pairs = [("name", name), ("nameNormalized", &normalize(name)), ("server", server), ("project", "")];
    Dict::view(pairs.into_iter().collect())
}

/// Without Go templates an element has only strings, and a map of them under `values`.
fn flat_element(element: &Map) -> Result<Map> {
    let mut flat = element.clone();
    if let Some(Value::Map(values)) = element.get("values") {
        flat.remove("values");
        values
            .entries()
            .for_each(|(key, value, origin)| flat.insert_at(format!("values.{key}"), value.clone(), origin));
    }
    if let Some((key, value, origin)) =
        flat.entries().find(|(key, value, _)| value.as_text().is_none() || **key == "values")
    {
        let wanted = if *key == "values" { "a map" } else { "a string" };
        return Err(error!("`{key}` of an element must be {wanted}, not {}", value.describe())
            .at_span(origin)
            .hint("put numbers and booleans in quotes, or set `goTemplate: true`"));
    }
    Ok(flat)
}
