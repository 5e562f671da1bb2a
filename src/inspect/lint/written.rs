//! The values that the user has written for one application, each key with the line of the working tree that holds it.

use super::places::View;
use crate::argocd::Standing;
use crate::fleet::{AppRender, Declaration, members, scalar_text};
use crate::model::{Map, Span, TreePath, Value};
use crate::values::{Layer, Parameter, Stack};

/// One layer, as the user can edit it.
#[derive(Clone)]
pub struct WrittenLayer {
    /// `None` for values inside an Application or an entry.
    pub file: Option<TreePath>,
    pub values: Map,
}

impl View<'_> {
    /// Those of a stack's layers that stand in this repository.
    pub fn written_layers(&self, app: &AppRender, stack: &Stack) -> Vec<WrittenLayer> {
        // What a chart's template passes to all of its Applications is not meant for each of them.
        let declaration = std::cell::LazyCell::new(|| {
            let found = app.entry.is_none().then(|| self.linter.repository.declaration(&app.app, &app.own))?;
            found.filter(|found| matches!(found, Declaration::Written(_)) && app.uses.charts.len() == 1)
        });
        let pinned_roots = self.pinned_roots(app);

        let written = |layer: &Layer| match layer {
            Layer::File { file, values } if file.below(&self.linter.repository.root).is_some() => {
                Some(WrittenLayer { file: Some(file.clone()), values: values.clone() })
            }
            Layer::File { file, .. } if pinned_roots.contains(&file.root()) => self.in_working_tree(file),
            Layer::Inline { name, .. } if name.starts_with("`helm.") => {
                let values = declaration.as_ref()?.inline_values(name.trim_matches('`'), self.limits())?;
                Some(WrittenLayer { file: None, values })
            }
            Layer::Parameter(parameter) => {
                let in_application = || Some(declaration.as_ref()?.parameter_span(&parameter.key));
                let origin = override_origin(app, parameter).or_else(in_application)?;
                let mut values = Map::new();
                parameter.apply(&mut values, self.limits()).ok()?;
                Some(WrittenLayer { file: None, values: with_leaf_at(&values.into(), origin).as_map()?.clone() })
            }
            _ => None,
        };
        stack.layers.iter().filter_map(written).collect()
    }

    /// The other revisions of this repository that an application reads.
    pub fn pinned_roots(&self, app: &AppRender) -> Vec<TreePath> {
        let pinned = |source: &Value| {
            let [url, revision] = ["repoURL", "targetRevision"].map(|key| source.str_at(key));
            let is_pinned = Standing::of(source, &app.own) == Standing::Pinned;
            is_pinned.then(|| app.own.resolve(url, revision, &*self.linter.repository.helm.world).ok())?
        };
        app.application().written_sources().iter().filter_map(pinned).map(|checkout| checkout.root).collect()
    }

    /// Today's version of a pinned file. What the pinned chart would read of it is not dead: it waits for the next tag.
    fn in_working_tree(&self, pinned: &TreePath) -> Option<WrittenLayer> {
        let repository = self.linter.repository;
        let file = repository.root.join(pinned.path()).ok().filter(TreePath::is_file)?;

        // Only a render gives the values of a template or an encrypted file.
        let mut layers = self.render.applications.iter().flat_map(|app| app.stacks()).flat_map(|stack| &stack.layers);
        let rendered = layers.find_map(|layer| match layer {
            Layer::File { file: other, values } if *other == file => Some(values.clone()),
            _ => None,
        });
        let values = rendered.or_else(|| repository.helm.values_file(&file).ok())?;
        Some(WrittenLayer { file: Some(file), values })
    }
}

/// Where the entry's `overrides` name a parameter.
pub fn override_origin(app: &AppRender, parameter: &Parameter) -> Option<Span> {
    let items = members(app.entry.as_ref()?.fields.dig("overrides"));
    let (_, item, _) = items.into_iter().rfind(|(_, item, _)| scalar_text(item.dig("name")) == parameter.key)?;

    // The key `name` is read whatever it holds, so the place is that of its text.
    let place = item.origin("name").place()?;
    let at = memchr::memmem::find(&place.source.bytes[place.range.start + 1..], parameter.key.as_bytes())?;
    Some(place.source.register().at(place.range.start + 1 + at))
}

/// A parameter's values, which hold one path, with `origin` at the last key of that.
fn with_leaf_at(value: &Value, origin: Span) -> Value {
    fn holds_keys(value: &Value) -> bool {
        value.as_map().is_some_and(|map| !map.is_empty()) || value.items().iter().any(holds_keys)
    }
    match value {
        Value::Map(map) => {
            let origin_of = |inner: &Value| if holds_keys(inner) { Span::default() } else { origin };
            Map::from_entries(
                map.iter().map(|(key, inner)| (key.clone(), with_leaf_at(inner, origin), origin_of(inner))),
            )
            .into()
        }
        Value::List(items) => items.iter().map(|item| with_leaf_at(item, origin)).collect(),
        scalar => scalar.clone(),
    }
}
