//! A repository's own plugins, of which the setting `plugins` says that they are plain Helm, kustomize or a folder of
//! manifests. We cannot run such a plugin, but we can render its sources as that tool would.

use super::Request;
use super::types::SOURCE;
use crate::kustomize;
use crate::model::{Error, Map, Result, Span, Value, Warnings, error, warning};

/// The fields in which Argo CD itself replaces variables, so that a dollar sign in a value must be doubled there.
const EXPANDED_LATER: [&str; 5] = ["valueFiles", "parameters", "fileParameters", "images", "commonLabels"];

/// One entry of the setting `plugins`.
#[derive(Clone)]
pub struct StatedPlugin {
    /// Empty for the sources whose `plugin` block has no name.
    pub name: String,
    /// One `helm`, `kustomize` or `directory` block, as in an Application's source.
    pub blocks: Value,
    /// The flags that the plugin gives kustomize, in place of Argo CD's own.
    pub build_options: Option<kustomize::Options>,
    /// The plugin runs Helm through helm-secrets.
    pub has_helm_secrets: bool,
    origin: Span,
}

impl StatedPlugin {
    /// Checks the entry's tool blocks, of which there must be one.
    pub fn new(name: &str, blocks: Map, origin: Span) -> Result<StatedPlugin> {
        if blocks.len() != 1 || blocks.values().any(|block| block.as_map().is_none()) {
            return Err(error!(
                "the plugin `{name}` needs exactly one of the maps `helm`, `kustomize` and `directory`"
            )
            .at_span(origin)
            .hint("for a tool with no options, write `kustomize: {}`"));
        }

        // In an Application, Argo CD would drop a misspelt field. This is our own setting, so it is an error.
        let mut unknown_fields = Warnings::new();
        let blocks = SOURCE.read_over(&Value::Null, &blocks.into(), &mut unknown_fields)?;
        Error::gather(unknown_fields)?;
        Ok(StatedPlugin { name: name.to_owned(), blocks, build_options: None, has_helm_secrets: false, origin })
    }

    /// The tool's block for one source, with the variables put in that Argo CD would give the plugin.
    pub(super) fn blocks_for(&self, request: &Request, warnings: &mut Warnings) -> Map {
        let given = given_variables(request);
        let mut variables: Vec<(&str, &str)> = given.iter().map(|(name, value)| (&**name, &**value)).collect();
        let api_versions = request.api_versions.join(",");
        variables.extend([("KUBE_VERSION", &*request.kube_version), ("KUBE_API_VERSIONS", &api_versions)]);

        // Something that the real plugin reads and this entry does not would change the cluster and not the preview.
        for (name, _) in given.iter().filter(|(name, _)| !mentions(&self.blocks, name)) {
            let warning =
                warning!("the plugin `{}` is given `{name}`, which its entry in `plugins` does not use", self.name);
            warnings
                .push(warning.at_span(self.origin).hint(format!("if it has an effect, write `${name}` where it does")));
        }

        let expand = |text: &str| request.variables.expand_with(text, &variables).into_owned();
        with_variables(&self.blocks, &expand).as_map().cloned().unwrap_or_default()
    }
}

/// The variables that Argo CD makes of a source's `plugin.env` and `plugin.parameters`.
fn given_variables(request: &Request) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let escaped = |name: &str| name.to_uppercase().replace(|one: char| !one.is_ascii_alphanumeric(), "_");

    let mut variables: Vec<_> =
        request.env.iter().map(|(name, value)| (format!("ARGOCD_ENV_{name}"), text(value))).collect();
    for (name, value) in request.parameters.iter() {
        let start = format!("PARAM_{}", escaped(&name.lossy()));
        match value {
            Value::List(items) => {
                variables.extend(items.iter().enumerate().map(|(index, item)| (format!("{start}_{index}"), text(item))))
            }
            Value::Map(map) => variables
                .extend(map.iter().map(|(key, inner)| (format!("{start}_{}", escaped(&key.lossy())), text(inner)))),
            scalar => variables.push((start, text(scalar))),
        }
    }
    variables
}

/// Whether a text below `value` has `$name` or `${name}`.
fn mentions(value: &Value, name: &str) -> bool {
    let starts_with_name = |rest: &str| {
        let after = rest.strip_prefix('{').unwrap_or(rest).strip_prefix(name);
        after.is_some_and(|after| !after.starts_with(|next: char| next.is_ascii_alphanumeric() || next == '_'))
    };
    match value {
        Value::Map(map) => map.values().any(|inner| mentions(inner, name)),
        Value::List(items) => items.iter().any(|item| mentions(item, name)),
        scalar => scalar.as_str().is_some_and(|text| text.split('$').skip(1).any(starts_with_name)),
    }
}

/// A copy with each text expanded. An item of a list that becomes empty is dropped, as a shell drops such a word.
fn with_variables(value: &Value, expand: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::Str(text) => expand(&text.lossy()).into(),
        Value::List(items) => {
            items.iter().map(|item| with_variables(item, expand)).filter(|item| item.as_str() != Some("")).collect()
        }
        Value::Map(map) => {
            let mut expanded = map.clone();
            for (key, inner) in expanded.iter_mut() {
                *inner = match EXPANDED_LATER.iter().any(|field| key == field) {
                    true => with_variables(inner, &|text| expand(text).replace('$', "$$")),
                    false => with_variables(inner, expand),
                };
            }
            expanded.into()
        }
        other => other.clone(),
    }
}
