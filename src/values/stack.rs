//! The values of one release with the layers that made them, so that each key can be traced to its source.

use bytes::Bytes;

use super::{SetKind, assign, merge};
use crate::model::{Annotate, Limits, Map, Result, Span, TreePath, Value, Warnings};

/// One value that an Application sets by its key.
#[derive(Clone)]
pub struct Parameter {
    pub kind: SetKind,
    /// In the syntax of `--set`.
    pub key: String,
    /// For [`SetKind::File`], the file's text.
    pub value: Bytes,
    /// Where a values file asked for it. Nowhere for a fact.
    pub origin: Span,
}

impl Parameter {
    /// Sets the key as Argo CD has Helm do it: a comma is part of the value, except in a `{list}`.
    pub fn apply(&self, values: &mut Map, limits: &Limits) -> Result<()> {
        let mut line = format!("{}=", self.key);
        let text = String::from_utf8_lossy(&self.value);
        match self.kind {
            SetKind::File => line += "file",
            _ if text.starts_with('{') && text.ends_with('}') => line += &text,
            _ => {
                for character in text.chars() {
                    line.extend((character == ',' && !line.ends_with('\\')).then_some('\\'));
                    line.push(character);
                }
            }
        }
        assign(values, self.kind, &line, limits, &|_| Ok(self.value.clone()))
            .at_span(self.origin)
            .within(|| format!("the parameter `{}`", self.key))
    }
}

#[derive(Clone)]
pub enum Layer {
    File {
        file: TreePath,
        values: Map,
    },
    /// A file that was looked for.
    Absent(TreePath),
    /// Values from no file of the repository, under a name such as "`helm.values`".
    Inline {
        name: String,
        values: Map,
    },
    /// What the plugin tells the cluster group chart under `pattern.root`. It is no value of the user's.
    RootContext(Map),
    Parameter(Parameter),
}

/// Lowest first. A null stays in `merged`, since Helm lets it delete the chart's default.
#[derive(Clone, Default)]
pub struct Stack {
    pub layers: Vec<Layer>,
    pub merged: Map,
    /// About the files that were read, such as one that there was no key for.
    pub warnings: Warnings,
}

impl Stack {
    pub fn push(&mut self, layer: Layer, limits: &Limits) -> Result<()> {
        match &layer {
            Layer::File { values, .. } | Layer::Inline { values, .. } | Layer::RootContext(values) => {
                merge(&mut self.merged, values)
            }
            Layer::Parameter(parameter) => {
                parameter.apply(&mut self.merged, limits)?;
                if parameter.origin.is_in_file() {
                    let mut alone = Map::new();
                    parameter.apply(&mut alone, limits)?;
                    set_origins(&mut self.merged, &alone, parameter.origin);
                }
            }
            Layer::Absent(_) => {}
        }
        self.layers.push(layer);
        Ok(())
    }

    /// Lets the layers name their files in another tree, in which those are the same.
    pub fn move_files(&mut self, old_root: &TreePath, new_root: &TreePath) {
        for layer in &mut self.layers {
            if let Layer::File { file, .. } | Layer::Absent(file) = layer {
                *file = file.moved(old_root, new_root);
            }
        }
    }

    /// The files that were read or looked for.
    pub fn files(&self) -> impl Iterator<Item = &TreePath> {
        self.layers.iter().filter_map(|layer| match layer {
            Layer::File { file, .. } | Layer::Absent(file) => Some(file),
            _ => None,
        })
    }
}

/// Gives `origin` to the last keys that `assigned` leads to.
fn set_origins(values: &mut Map, assigned: &Map, origin: Span) {
    for (key, value) in assigned.iter() {
        let items = value.items().iter().zip(values.get_mut(key).and_then(Value::as_list_mut).into_iter().flatten());
        let mut has_inner_key = false;
        for (item, own) in items.filter_map(|(item, own)| Some((item.as_map()?, own.as_map_mut()?))) {
            set_origins(own, item, origin);
            has_inner_key = true;
        }
        match (value, values.get_mut(key)) {
            (Value::Map(inner), Some(Value::Map(own))) => set_origins(own, inner, origin),
            (_, Some(own)) if !has_inner_key => {
                let own = own.clone();
                values.insert_at(key, own, origin);
            }
            _ => {}
        }
    }
}
