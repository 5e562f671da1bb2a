//! The state's values: the layers that they come in, and the two ways in which helmfile merges them.

use std::sync::Arc;

use super::Run;
use super::files::{IfMissing, is_template};
use super::schema::Spec;
use super::templates::{self, Scene};
use crate::formats::number::small_integer;
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Annotate, Map, Result, Source, TreePath, Value, Warnings, error, parallel};
use crate::values::{self, go_data, sops};

/// Weakest first: `defaults`, `values`, `set`. All hold [`go_data`].
#[derive(Clone, Default)]
pub struct Environment {
    pub kube_context: String,
    /// From the top-level `values`.
    pub defaults: Map,
    pub values: Map,
    /// From `--state-values-set`.
    pub set: Map,
}

impl Environment {
    pub fn under(&self, above: Option<&Environment>) -> Environment {
        let Some(above) = above else { return self.clone() };
        Environment {
            kube_context: self.kube_context.clone(),
            defaults: overlay(&self.defaults, &above.defaults, Items::ByIndexIfSparse),
            values: overlay(&self.values, &above.values, Items::ByIndexIfSparse),
            set: overlay(&self.set, &above.set, Items::ByIndex),
        }
    }

    /// What templates see as `.Values`.
    pub fn merged(&self) -> Map {
        overlay(&overlay(&self.defaults, &self.values, Items::ByIndexIfSparse), &self.set, Items::ByIndex)
    }
}

/// How one list goes over another.
#[derive(Clone, Copy, PartialEq)]
pub enum Items {
    ByIndex,
    /// It replaces the other, unless it holds a null.
    ByIndexIfSparse,
}

/// helmfile's `MergeMaps`. Unlike between the files of one list, null changes nothing here.
pub fn overlay(below: &Map, above: &Map, items: Items) -> Map {
    if below.is_empty() || below.is_same(above) {
        return above.clone();
    }
    let mut merged = below.clone();
    for (key, value, origin) in above.entries() {
        let value = match (below.get(key), value) {
            (Some(_), Value::Null) => continue,
            (Some(Value::Map(inner)), Value::Map(over)) => overlay(inner, over, items).into(),
            (Some(Value::List(inner)), Value::List(over)) if items == Items::ByIndex || over.contains(&Value::Null) => {
                let item = |index: usize| match (inner.get(index), over.get(index)) {
                    (Some(Value::Map(inner)), Some(Value::Map(over))) => overlay(inner, over, items).into(),
                    (inner, None | Some(Value::Null)) => inner.cloned().unwrap_or_default(),
                    (_, Some(over)) => over.clone(),
                };
                (0..inner.len().max(over.len())).map(item).collect()
            }
            _ => value.clone(),
        };
        merged.insert_at(key, value, origin);
    }
    merged
}

/// Which of a list's entries wins: `mergeStrategy`.
#[derive(Clone, Copy, PartialEq)]
pub enum Winner {
    Last,
    First,
}

enum Layer<'a> {
    Inline(&'a Value),
    /// With the path that led to it.
    File(String, TreePath),
}

/// Reads lists of values.
pub struct Loader<'a> {
    pub run: &'a Run<'a>,
    pub folder: &'a TreePath,
    pub current: &'a TreePath,
    pub scope: &'a str,
    /// What the files' templates see.
    pub context: &'a Environment,
}

impl Loader<'_> {
    /// The context, with what one part of a state adds to it.
    pub fn environment(&self, state: &Spec, warnings: &mut Warnings) -> Result<Environment> {
        let own = state.map("environments").get(self.run.environment_name()).map(Spec::of).unwrap_or_default();
        let winner = match own.text("mergeStrategy") {
            "" | "override" => Winner::Last,
            "fallback" => Winner::First,
            other => {
                let error = error!("`{other}` is no `mergeStrategy`").at_span(own.origin("mergeStrategy"));
                return Err(error.hint("write `override` or `fallback`"));
            }
        };
        let mut values =
            self.values(own.list("values"), IfMissing::of(&[&own])?, winner, warnings).at_span(own.origin("values"))?;
        values::merge(&mut values, &self.secrets(&own, state, warnings).at_span(own.origin("secrets"))?);

        let mut environment = self.context.under(Some(&Environment { values, ..Environment::default() }));
        let defaults = self.values(state.list("values"), IfMissing::Fail, Winner::Last, warnings);
        values::merge(&mut environment.defaults, &defaults.at_span(state.origin("values"))?);
        if environment.kube_context.is_empty() {
            environment.kube_context = own.text("kubeContext").into();
        }
        Ok(environment)
    }

    fn secrets(&self, own: &Spec, state: &Spec, warnings: &mut Warnings) -> Result<Map> {
        let mut secrets = Map::new();
        for pattern in own.texts("secrets") {
            for (_, file) in self.run.find(self.folder, pattern, || IfMissing::of(&[own, state]), warnings)? {
                let documents = sops::decrypt_file(&self.run.source(&file)?, &*self.run.helm.world)?;
                documents.first().into_iter().for_each(|first| values::merge(&mut secrets, first));
            }
        }
        Ok(secrets)
    }

    pub fn values(
        &self,
        entries: &[Value],
        if_missing: IfMissing,
        winner: Winner,
        warnings: &mut Warnings,
    ) -> Result<Map> {
        let mut layers = Vec::new();
        for entry in entries {
            let Some(pattern) = entry.as_str() else {
                layers.push(Layer::Inline(entry));
                continue;
            };
            let found = self.run.find(self.folder, pattern, || Ok(if_missing), warnings)?;
            layers.extend(found.into_iter().map(|(path, file)| Layer::File(path, file)));
        }
        let read = |layer: &Layer<'_>, earlier: Option<&Map>| match layer {
            Layer::Inline(entry) => state_data(entry),
            Layer::File(path, file) => self.file(path, file, earlier),
        };
        let mut all = Map::new();
        if winner == Winner::First {
            return layers
                .iter()
                .try_fold(all, |all, layer| Ok(overlay(&read(layer, Some(&all))?, &all, Items::ByIndexIfSparse)));
        }
        // Here no file sees another. Only templates can take long enough to be worth a thread.
        let templates = layers.iter().filter(|layer| matches!(layer, Layer::File(_, file) if is_template(file)));
        let alone = |layer: &Layer<'_>| read(layer, None);
        let each =
            if templates.count() > 1 { parallel::map(&layers, alone) } else { layers.iter().map(alone).collect() };
        for layer in each {
            values::merge(&mut all, &layer?);
        }
        Ok(all)
    }

    fn file(&self, path: &str, file: &TreePath, earlier: Option<&Map>) -> Result<Map> {
        if file.name().ends_with(".hcl") {
            return Err(error!("`{file}` is HCL, which is not supported")
                .into_unavailable()
                .hint("write the values as YAML"));
        }
        if !is_template(file) {
            return self.run.environment_files.get(file.clone(), || self.parse(&self.run.source(file)?));
        }
        let mut seen = earlier.cloned().unwrap_or_default();
        values::merge(&mut seen, &self.context.merged());
        let data = templates::state_data(self.run, self.context, seen, "");
        let scene = Scene { folder: file.parent().unwrap_or_else(|| file.root()), current: self.current.clone() };
        let output = self.run.render_file(file, scene, &[self.scope, path], data)?;
        self.parse(&output.source).map_err(|error| output.blame(error))
    }

    fn parse(&self, source: &Arc<Source>) -> Result<Map> {
        let world = &*self.run.helm.world;
        let values = state_data(&first_document(source, self.run)?).within(|| format!("`{}`", source.name))?;
        if sops::is_encrypted(&values) { Ok(sops::decrypt_file(source, world)?.swap_remove(0)) } else { Ok(values) }
    }
}

/// Verbatim, and with origins if the text is a file.
pub fn first_document(source: &Arc<Source>, run: &Run<'_>) -> Result<Value> {
    let reader = Reader::new(Dialect::Verbatim, run.helm.world.limits());
    match source.is_generated {
        true => reader.first(&source.bytes).map_err(|fault| fault.locate(source, 0)),
        false => reader.first_in(source),
    }
}

/// Values that were read verbatim, as [`go_data`].
pub fn typed_values(verbatim: &Value) -> Result<Map> {
    match go_data::typed(verbatim)? {
        Value::Null => Ok(Map::new()),
        Value::Map(map) => Ok(map),
        other => Err(error!("values must be a map, not {}", other.describe()).hint("write lines of `key: value`")),
    }
}

/// helmfile copies the state's values through YAML, where a whole float loses its point.
fn state_data(verbatim: &Value) -> Result<Map> {
    go_data::map_entries(&typed_values(verbatim)?, &|scalar| {
        let whole = if let Value::Float(float) = scalar { small_integer(*float) } else { None };
        Ok(whole.map_or_else(|| scalar.clone(), go_data::integer))
    })
}
