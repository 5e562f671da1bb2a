//! The `crds` field: OpenAPI definitions whose `x-kubernetes-…` marks say which fields hold names and labels.

use super::build::Builder;
use super::field_config::{FieldConfig, Purpose, References};
use super::field_spec::FieldSpec;
use super::kustomization::Listed;
use super::loader::Level;
use crate::manifests::{Context, Fields, Gvk, Strictness};
use crate::model::{Annotate, Limit, Map, Result, Value, error};

const MARKS: [(&str, Purpose); 3] = [
    ("x-kubernetes-annotation", Purpose::Annotations),
    ("x-kubernetes-label-selector", Purpose::CommonLabels),
    ("x-kubernetes-identity", Purpose::Prefix),
];
/// What following one property counts for, so that definitions that refer to each other run out of budget.
const PROPERTY_BYTES: usize = 256;

pub fn load(builder: &Builder<'_>, level: &Level, files: &[Listed]) -> Result<FieldConfig> {
    let mut config = FieldConfig::empty();
    for file in files {
        let mut add = || {
            let definitions = properties_by_type(&builder.load_data(level, &file.path)?)?;
            for (name, properties) in definitions.iter() {
                if ["kind", "apiVersion", "metadata"].iter().all(|key| properties.get(key).is_some()) {
                    let kinds = Gvk::new("", "", name.lossy().rsplit('.').next().unwrap_or_default());
                    Search { definitions: &definitions, kinds, config: &mut config, context: &builder.context }
                        .run(properties, "")?;
                }
            }
            Ok(())
        };
        add().within(|| format!("`{}`", file.path)).at_span(file.origin)?;
    }
    Ok(config)
}

fn properties_by_type(document: &Value) -> Result<Map> {
    let properties = |definition: &Fields<'_>| definition.child("schema", |schema| schema.map("properties"));
    let read = |(name, definition)| match Fields::read(definition, Strictness::Lenient, properties) {
        Ok(properties) => Ok((name, properties.unwrap_or_default())),
        Err(_) => Err(error!("`{name}` is not the OpenAPI definition of a type")
            .hint("`crds` takes OpenAPI definitions; list a CustomResourceDefinition under `resources`")),
    };
    document.as_map().into_iter().flat_map(Map::iter).map(read).collect()
}

struct Search<'a> {
    definitions: &'a Map,
    kinds: Gvk,
    config: &'a mut FieldConfig,
    context: &'a Context<'a>,
}

impl Search<'_> {
    fn run(&mut self, properties: &Value, parent: &str) -> Result<()> {
        self.context.limits.check(Limit::Depth, parent.matches('/').count(), "the definitions are nested")?;
        for (name, property) in properties.as_map().into_iter().flat_map(Map::iter) {
            self.context.charge(PROPERTY_BYTES)?;
            let (path, mark) = (format!("{parent}{name}"), |key| property.get(key).and_then(Value::as_str));
            let spec = |path| FieldSpec { kinds: self.kinds.clone(), path, creates: false };
            for (_, purpose) in MARKS.iter().filter(|(key, _)| mark(*key).is_some()) {
                self.config.add_specs(*purpose, &[spec(path.clone())])?;
            }
            if let (Some(version), Some(kind)) =
                (mark("x-kubernetes-object-ref-api-version"), mark("x-kubernetes-object-ref-kind"))
            {
                let field = spec(format!("{path}/{}", mark("x-kubernetes-object-ref-name-key").unwrap_or("name")));
                self.config
                    .add_references(&[References { target: Gvk::new("", version, kind), fields: vec![field] }])?;
            }
            if let Some(inner) = mark("$ref").and_then(|name| self.definitions.get(name)) {
                self.run(inner, &format!("{path}/"))?;
            }
        }
        Ok(())
    }
}
