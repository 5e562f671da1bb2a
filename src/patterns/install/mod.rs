//! Configuration that makes `pattern` a Config Management Plugin, for each way of installing Argo CD.

mod installers;

use super::own_root::NOT_PASSED_ON;
use crate::fleet::facts::{self, Facts, Origin};
use crate::formats::yaml::{self, Emitter};
use crate::model::{HelmVersion, Map, Result, Value};

pub use installers::{acm, argo_helm, argocd_operator, clustergroup, patterns_operator};

/// The plugin has a name and no version. With a `spec.version`, Argo CD would put that into the name, and each release would break every Application.
const NAME: &str = crate::fleet::PLUGIN_NAME;
const SEED_SECRET: &str = "pattern-plugin";
const TMP_VOLUME: &str = "pattern-tmp";
const CONFIG_VOLUME: &str = "pattern-config";

/// A map that is written in the order of its keys here.
macro_rules! record {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::model::Map::for_struct()$(.with($key, $value))*
    };
}
use record;

/// What the operator tells the plugin.
#[derive(Clone, Default)]
pub struct PluginSettings {
    pub helm: Option<HelmVersion>,
    pub cluster_group: Option<String>,
    /// Names and values.
    pub facts: Vec<(String, String)>,
    /// Also take the Applications that name no tool.
    pub discovers: bool,
}

#[derive(Clone)]
pub struct Sidecar {
    pub plugin: PluginSettings,
    pub image: String,
    pub allowed_hosts: Vec<String>,
}

impl PluginSettings {
    /// Takes over the facts that Argo CD does not tell a plugin itself.
    pub fn add_facts(&mut self, facts: &Facts) -> Result<()> {
        for (name, fact) in facts.iter() {
            // A recorded version would outlive the next upgrade, whereas a missing one follows the cluster.
            let goes_stale = name == "clusterVersion" && matches!(fact.origin, Origin::File(_));
            if name == "clusterGroup" {
                self.cluster_group.get_or_insert(fact.to_line()?);
            } else if !goes_stale && !NOT_PASSED_ON.contains(&name) {
                self.facts.push((name.into(), fact.to_line()?));
            }
        }
        Ok(())
    }

    /// `plugin.yaml`
    pub fn configuration(&self) -> Result<Vec<u8>> {
        let document = record! {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "ConfigManagementPlugin",
            "metadata": record! { "name": NAME },
            "spec": self.spec(),
        };
        to_yaml("", [document.into()])
    }

    fn spec(&self) -> Map {
        let command = |verb| record! { "command": Value::from_iter([NAME, "cmp", verb]) };
        let helm = self.helm.map(|version| format!("--helm-version={}", major(version)));
        let group = self.cluster_group.iter().map(|group| format!("--cluster-group={group}"));
        let facts = self.facts.iter().map(|(name, value)| format!("--fact={name}={value}"));
        let arguments: Value = helm.into_iter().chain(group).chain(facts).collect();
        let generate = if arguments.items().is_empty() {
            command("generate")
        } else {
            command("generate").with("args", arguments)
        };
        let spec = record! { "generate": generate, "parameters": record! { "dynamic": command("parameters") } };
        if self.discovers { spec.with("discover", record! { "find": command("discover") }) } else { spec }
    }

    /// The same settings for the `plugin.yaml` in the image, which has none.
    fn variables(&self) -> Vec<Value> {
        let helm = self.helm.map(|version| variable("PATTERN_HELM_VERSION", major(version)));
        let group = self.cluster_group.iter().map(|group| ("clusterGroup", group));
        let facts = group.chain(self.facts.iter().map(|(name, value)| (name.as_str(), value)));
        helm.into_iter().chain(facts.map(|(name, value)| variable(&facts::variable_name(name), value))).collect()
    }
}

fn major(version: HelmVersion) -> &'static str {
    if version == HelmVersion::V3 { "3" } else { "4" }
}

/// An entry of a container's `env`. Each `$` is doubled, since Kubernetes would expand `$(NAME)`.
fn variable(name: &str, value: &str) -> Value {
    record! { "name": name, "value": value.replace('$', "$$") }.into()
}

/// Where a sidecar's `plugin.yaml` comes from, and where it writes.
#[derive(Clone, Copy, PartialEq)]
enum Mounts {
    /// A ConfigMap, and a volume for `/tmp`.
    Both,
    /// The image, and a volume for `/tmp`.
    Tmp,
    /// The image, and the container's own files.
    Neither,
}

impl Sidecar {
    /// What no repository or Application may set.
    fn variables(&self) -> Vec<Value> {
        let hosts =
            (!self.allowed_hosts.is_empty()).then(|| variable("PATTERN_ALLOW_HOSTS", &self.allowed_hosts.join(",")));
        let secret = record! { "name": SEED_SECRET, "key": "seed", "optional": true };
        let seed = record! { "name": "PATTERN_SEED", "valueFrom": record! { "secretKeyRef": secret } };
        hosts.into_iter().chain([seed.into()]).collect()
    }

    /// The container. It names no user: the image has Argo CD's, and OpenShift chooses its own.
    fn container(&self, mounts: Mounts) -> Map {
        let mount = |name, path| record! { "name": name, "mountPath": path };
        let mut mounted =
            vec![mount("var-files", "/var/run/argocd"), mount("plugins", "/home/argocd/cmp-server/plugins")];
        if mounts != Mounts::Neither {
            mounted.push(mount(TMP_VOLUME, "/tmp"));
        }
        let mut variables = self.variables();
        match mounts {
            Mounts::Both => mounted.push(mount(CONFIG_VOLUME, "/home/argocd/cmp-server/config")),
            Mounts::Tmp | Mounts::Neither => variables.extend(self.plugin.variables()),
        }
        record! {
            "name": NAME,
            "image": &self.image,
            "command": Value::from_iter(["/var/run/argocd/argocd-cmp-server"]),
            "env": variables,
            "securityContext": record! {
                "runAsNonRoot": true,
                "readOnlyRootFilesystem": mounts != Mounts::Neither,
                "allowPrivilegeEscalation": false,
                "capabilities": record! { "drop": Value::from_iter(["ALL"]) },
                "seccompProfile": record! { "type": "RuntimeDefault" },
            },
            "volumeMounts": Value::from_iter(mounted),
        }
    }
}

/// The documents under a comment.
fn to_yaml(comment: &str, documents: impl IntoIterator<Item = Value>) -> Result<Vec<u8>> {
    let comment: String = comment.lines().map(|line| format!("{}\n", format!("# {line}").trim_end())).collect();
    let documents = documents.into_iter().map(|document| yaml::to_bytes(&document, Emitter::Pretty));
    Ok([comment.into_bytes(), documents.collect::<Result<Vec<_>>>()?.join(&b"---\n"[..])].concat())
}
