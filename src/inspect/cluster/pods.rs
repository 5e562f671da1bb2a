//! The pods that an object runs, and what they use.

use crate::kube::{FieldPath, Step, group_of};
use crate::model::Value;

/// The group and kind of each workload, with the dotted path of its pod template. A Pod is its own template.
const WORKLOADS: [(&str, &str, &str); 10] = [
    ("", "Pod", ""),
    ("", "ReplicationController", "spec.template"),
    ("apps", "DaemonSet", "spec.template"),
    ("apps", "Deployment", "spec.template"),
    ("apps", "ReplicaSet", "spec.template"),
    ("apps", "StatefulSet", "spec.template"),
    ("apps.openshift.io", "DeploymentConfig", "spec.template"),
    ("argoproj.io", "Rollout", "spec.template"),
    ("batch", "CronJob", "spec.jobTemplate.spec.template"),
    ("batch", "Job", "spec.template"),
];

/// The pod template of a workload.
#[derive(Clone, Copy)]
pub struct Pods<'a> {
    pub template: &'a Value,
    /// The dotted path of the template in its object.
    path: &'static str,
}

/// An object that a pod needs.
pub struct Dependency<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    /// The one key that it reads, if it does not read all.
    pub key: Option<&'a str>,
    pub is_optional: bool,
    /// A running pod does not see a change: it is in a variable, or is mounted with `subPath`.
    pub is_read_at_start: bool,
    /// Where the name stands in the workload.
    pub path: FieldPath,
}

/// A path from dotted keys, with a list's index after any of them.
pub fn path(parts: &[(&str, Option<usize>)]) -> FieldPath {
    let mut steps = Vec::new();
    for (keys, index) in parts {
        steps.extend(keys.split('.').filter(|key| !key.is_empty()).map(|key| Step::Key(key.into())));
        steps.extend(index.map(Step::Index));
    }
    FieldPath(steps)
}

impl<'a> Pods<'a> {
    pub fn of(object: &'a Value) -> Option<Pods<'a>> {
        let own = (group_of(object.str_at("apiVersion")), object.str_at("kind"));
        let (.., path) = WORKLOADS.into_iter().find(|(group, kind, _)| (*group, *kind) == own)?;
        let template = if path.is_empty() { object } else { object.dig(path) };
        template.as_map().map(|_| Pods { template, path })
    }

    pub fn labels(self) -> &'a Value {
        self.template.dig("metadata.labels")
    }

    pub fn spec(self) -> &'a Value {
        self.template.dig("spec")
    }

    /// The init containers, then the others.
    pub fn containers(self) -> impl Iterator<Item = &'a Value> {
        self.spec().dig("initContainers").items().iter().chain(self.spec().dig("containers").items())
    }

    /// The service account, ConfigMaps, Secrets and claims that the pods name.
    pub fn uses(self) -> Vec<Dependency<'a>> {
        let mut uses = Vec::new();
        let mut add = |kind, holder: &'a Value, name_key: &str, is_read_at_start, way: &[(&str, Option<usize>)]| {
            let name = holder.str_at(name_key);
            if !name.is_empty() {
                let path = path(&[&[(self.path, None), ("spec", None)], way, &[(name_key, None)]].concat());
                let is_optional = holder.dig("optional").as_bool() == Some(true);
                uses.push(Dependency {
                    kind,
                    name,
                    key: holder.dig("key").as_str(),
                    is_optional,
                    is_read_at_start,
                    path,
                });
            }
        };
        let spec = self.spec();
        let numbered = |value: &'a Value, key: &str| value.dig(key).items().iter().enumerate();
        add("ServiceAccount", spec, "serviceAccountName", false, &[]);

        for list in ["initContainers", "containers"] {
            for (at, container) in numbered(spec, list) {
                for (index, variable) in numbered(container, "env") {
                    for (kind, key) in
                        [("ConfigMap", "valueFrom.configMapKeyRef"), ("Secret", "valueFrom.secretKeyRef")]
                    {
                        add(
                            kind,
                            variable.dig(key),
                            "name",
                            true,
                            &[(list, Some(at)), ("env", Some(index)), (key, None)],
                        );
                    }
                }
                for (index, source) in numbered(container, "envFrom") {
                    for (kind, key) in [("ConfigMap", "configMapRef"), ("Secret", "secretRef")] {
                        add(
                            kind,
                            source.dig(key),
                            "name",
                            true,
                            &[(list, Some(at)), ("envFrom", Some(index)), (key, None)],
                        );
                    }
                }
            }
        }

        let mounts: Vec<&Value> =
            self.containers().flat_map(|container| container.dig("volumeMounts").items()).collect();
        for (at, volume) in numbered(spec, "volumes") {
            let own_mounts = || mounts.iter().filter(|mount| mount.dig("name") == volume.dig("name"));
            // The kubelet leaves out a volume that no container mounts.
            if own_mounts().next().is_none() && volume.get("persistentVolumeClaim").is_none() {
                continue;
            }
            let is_copied = own_mounts().any(|mount| !mount.str_at("subPath").is_empty());
            for (kind, key, name_key) in [
                ("ConfigMap", "configMap", "name"),
                ("Secret", "secret", "secretName"),
                ("PersistentVolumeClaim", "persistentVolumeClaim", "claimName"),
            ] {
                add(kind, volume.dig(key), name_key, is_copied, &[("volumes", Some(at)), (key, None)]);
            }
            for (index, source) in numbered(volume, "projected.sources") {
                for (kind, key) in [("ConfigMap", "configMap"), ("Secret", "secret")] {
                    let way = [("volumes", Some(at)), ("projected.sources", Some(index)), (key, None)];
                    add(kind, source.dig(key), "name", is_copied, &way);
                }
            }
        }
        uses
    }
}
