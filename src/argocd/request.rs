//! What Argo CD tells a plugin. A sidecar reads it from its variables, and `render` from the Application.

use std::sync::Arc;

use super::{Variables, kube_version};
use crate::formats::json::{self, Numbers};
use crate::manifests::{Fields, Strictness};
use crate::model::{Annotate, Checkout, Limits, Map, OwnRepository, Result, TreePath, Value, World, error};

const ENV_PREFIX: &str = "ARGOCD_ENV_";
/// helmfile obeys these where the operator has set them on the sidecar, so they are defaults for `plugin.env`.
const SIDECAR_DEFAULTS: [&str; 3] = ["HELMFILE_ENVIRONMENT", "HELMFILE_RENDER_YAML", "HELMFILE_GO_YAML_V3"];
const PARAMETERS: &str = "ARGOCD_APP_PARAMETERS";

#[derive(Clone)]
pub struct Request {
    pub variables: Variables,
    /// The source's folder, in a tree whose root is the repository's.
    pub folder: TreePath,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    /// The entries of `plugin.env`.
    pub env: Map,
    /// Each is a string, a list of strings or a map of strings.
    pub parameters: Map,
    /// What means the user's checkout. A sidecar has none: there every address is fetched.
    pub own: Option<Arc<OwnRepository>>,
}

impl Request {
    /// From the variables of a sidecar's process.
    pub fn from_process(process: &[(String, String)], folder: TreePath, limits: &Limits) -> Result<Request> {
        let variable = |name: &str| process.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
        let listed = variable(PARAMETERS).filter(|text| !text.trim().is_empty());
        let read = |text: String| {
            let plugin = Map::new().with("parameters", json::read(text.as_bytes(), Numbers::Exact, limits)?);
            Fields::read(&plugin.into(), Strictness::Pruned, parameters)
        };
        let api_versions = variable("KUBE_API_VERSIONS").unwrap_or_default();
        let mut env: Vec<_> =
            process.iter().filter_map(|(key, value)| Some((key.strip_prefix(ENV_PREFIX)?, value))).collect();
        env.sort();
        let defaults = process.iter().filter(|(key, _)| SIDECAR_DEFAULTS.contains(&key.as_str()));
        Ok(Request {
            variables: Variables::read(variable),
            folder,
            kube_version: variable("KUBE_VERSION").unwrap_or_default(),
            api_versions: api_versions.split(',').filter(|version| !version.is_empty()).map(String::from).collect(),
            env: defaults
                .map(|(key, value)| (key.as_str(), value))
                .chain(env)
                .fold(Map::new(), |all, (key, value)| all.with(key, value)),
            parameters: listed.map(read).transpose().within(|| format!("`{PARAMETERS}`"))?.unwrap_or_default(),
            own: None,
        })
    }

    /// The files of any git repository at a revision.
    pub fn checkout(&self, url: &str, revision: &str, world: &dyn World) -> Result<Checkout> {
        match &self.own {
            Some(own) => own.resolve(url, revision, world),
            None => world.git(url, revision),
        }
    }

    /// Adds what an Application's `plugin` block says.
    pub(super) fn with_block(mut self, block: &Value) -> Result<Request> {
        Fields::read(block, Strictness::Pruned, |fields| {
            let mut entries = fields.list("env", |entry| Ok((entry.text("name")?, entry.string("value")?)))?;
            // A process's variables have no order, so neither may these.
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            self.kube_version = kube_version::numbers(&self.kube_version).to_owned();
            let api_versions = self.api_versions.join(",");
            let of_cluster = [("KUBE_VERSION", self.kube_version.as_str()), ("KUBE_API_VERSIONS", &api_versions)];
            for (name, value) in entries {
                self.env.insert(name, self.variables.expand_with(&value, &of_cluster).into_owned());
            }
            self.parameters = parameters(fields)?;
            Ok(())
        })?;
        Ok(self)
    }

    /// What templates and helmfiles see as their variables. An Application cannot replace Argo CD's own.
    pub fn template_env(&self) -> Map {
        let mut env = self.env.clone();
        self.variables.to_map().iter().for_each(|(name, value)| env.insert(name, value.clone()));
        env.with("KUBE_VERSION", &self.kube_version).with("KUBE_API_VERSIONS", self.api_versions.join(","))
    }

    /// The same, with the entries of `plugin.env` also under the names that a plugin's process has for them.
    pub fn prefixed_env(&self) -> Map {
        let mut env = self.template_env();
        self.env.iter().for_each(|(name, value)| env.insert(format!("{ENV_PREFIX}{name}"), value.clone()));
        env
    }
}

fn parameters(plugin: &Fields<'_>) -> Result<Map> {
    let read = |entry: &Fields<'_>| {
        let name = entry.text("name")?;
        let value = match (entry.value("string"), entry.value("array"), entry.value("map")) {
            (_, None, None) => entry.text("string")?.into(),
            (None, _, None) => entry.strings("array")?.into_iter().collect(),
            (None, None, _) => Value::Map(entry.pairs("map")?.into_iter().collect()),
            _ => return Err(error!("the parameter `{name}` has more than one of `string`, `array` and `map`")),
        };
        Ok((name, value))
    };
    Ok(plugin.list("parameters", read)?.into_iter().collect())
}
