//! A built-in object as the server stores it: with its defaults, and without what Go's `omitempty` leaves out.
//! Updates are compared in this form, and admission policies see it.

use std::sync::LazyLock;

use data_encoding::BASE64;

use super::field::{integer, is_empty};
use super::quantity::Quantity;
use super::types::{Shape, Type};
use super::version::Minor;
use crate::formats::image_name;
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Limits, Map, Value};

/// The defaults that do not depend on other fields, by type. `{}` marks a struct that Go always writes.
const DEFAULTS: &str = "
apps.v1.DaemonSetSpec: {revisionHistoryLimit: 10, updateStrategy: {}}
apps.v1.DaemonSetUpdateStrategy: {type: RollingUpdate}
apps.v1.DeploymentSpec: {replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600, strategy: {}}
apps.v1.DeploymentStrategy: {type: RollingUpdate}
apps.v1.ReplicaSetSpec: {replicas: 1}
apps.v1.RollingUpdateDaemonSet: {maxUnavailable: 1, maxSurge: 0}
apps.v1.RollingUpdateDeployment: {maxUnavailable: 25%, maxSurge: 25%}
apps.v1.StatefulSetSpec: {replicas: 1, revisionHistoryLimit: 10, podManagementPolicy: OrderedReady, updateStrategy: {}}
apps.v1.StatefulSetUpdateStrategy: {type: RollingUpdate}
autoscaling.v1.HorizontalPodAutoscalerSpec: {minReplicas: 1}
autoscaling.v2.HorizontalPodAutoscalerSpec: {minReplicas: 1}
batch.v1.CronJobSpec: {concurrencyPolicy: Allow, suspend: false, successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1}
core.v1.ConfigMapVolumeSource: {defaultMode: 420}
core.v1.Container: {terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File, resources: {}}
core.v1.ContainerPort: {protocol: TCP}
core.v1.DownwardAPIVolumeSource: {defaultMode: 420}
core.v1.HTTPGetAction: {path: /, scheme: HTTP}
core.v1.ObjectFieldSelector: {apiVersion: v1}
core.v1.PersistentVolumeClaimSpec: {volumeMode: Filesystem}
core.v1.PersistentVolumeSpec: {volumeMode: Filesystem, persistentVolumeReclaimPolicy: Retain}
core.v1.PodSpec: {dnsPolicy: ClusterFirst, restartPolicy: Always, schedulerName: default-scheduler,
  terminationGracePeriodSeconds: 30, securityContext: {}}
core.v1.PodTemplateSpec: {metadata: {}}
core.v1.Probe: {timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
core.v1.ProjectedVolumeSource: {defaultMode: 420}
core.v1.ResourceFieldSelector: {divisor: 0}
core.v1.SecretVolumeSource: {defaultMode: 420}
core.v1.ServiceAccountTokenProjection: {expirationSeconds: 3600}
core.v1.ServicePort: {protocol: TCP}
core.v1.ServiceSpec: {type: ClusterIP, sessionAffinity: None}
networking.v1.NetworkPolicyPort: {protocol: TCP}
rbac.v1.RoleRef: {apiGroup: rbac.authorization.k8s.io}
scheduling.k8s.io/v1/PriorityClass: {value: 0, preemptionPolicy: PreemptLowerPriority}
storage.k8s.io/v1/StorageClass: {reclaimPolicy: Delete, volumeBindingMode: Immediate}
storage.v1.CSIDriverSpec: {attachRequired: true, podInfoOnMount: false, volumeLifecycleModes: [Persistent]}
v1/Secret: {type: Opaque}
";

/// The numbers and flags that are no pointers in Go, so that 0 and false are the same as absent.
const OMITTED_WHEN_ZERO: &[&str] = &[
    "failureThreshold",
    "globalDefault",
    "healthCheckNodePort",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "minReadySeconds",
    "nodePort",
    "paused",
    "periodSeconds",
    "publishNotReadyAddresses",
    "readOnly",
    "stdin",
    "stdinOnce",
    "successThreshold",
    "targetPort",
    "timeoutSeconds",
    "tty",
];

/// The strings that are pointers in Go, and mean something when they are empty.
const KEPT_WHEN_EMPTY: &[&str] = &["storageClassName"];

/// How quantities are written in the result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quantities {
    /// As the server prints them.
    Canonical,
    /// So that equal amounts have equal texts.
    Comparable,
}

/// Converts values of one release.
#[derive(Clone, Copy)]
pub(super) struct Storing {
    pub release: Minor,
    pub quantities: Quantities,
}

impl Storing {
    pub fn object(self, object: &Value, of: &'static Type) -> Value {
        self.convert(object, &Shape::Struct(of))
    }

    fn convert(self, value: &Value, shape: &Shape) -> Value {
        match (shape, value) {
            (Shape::Struct(of), Value::Map(map)) => self.convert_struct(map, of).into(),
            (Shape::Struct(of), Value::Null) => self.convert_struct(&Map::new(), of).into(),
            (Shape::List(item), Value::List(items)) => items.iter().map(|one| self.convert(one, item)).collect(),
            (Shape::Map(entry), Value::Map(map)) => {
                map.iter().map(|(key, one)| (key, self.convert(one, entry))).collect::<Map>().into()
            }
            (Shape::String | Shape::Bytes, Value::Null) => "".into(),
            (Shape::Quantity, _) => {
                let is_binary = self.quantities == Quantities::Canonical
                    && value.as_text().is_some_and(|text| text.ends_with(b"i"));
                Quantity::of(value).map_or_else(|| value.clone(), |amount| amount.canonical(is_binary).into())
            }
            _ => value.clone(),
        }
    }

    fn convert_struct(self, written: &Map, of: &'static Type) -> Map {
        static BY_TYPE: LazyLock<Value> = LazyLock::new(|| {
            Reader::new(Dialect::Kubernetes, &Limits::DEFAULT).first(DEFAULTS.as_bytes()).expect("the table is YAML")
        });

        let mut fields = written.clone();
        fields.retain(|key, value| {
            of.member(key, self.release).is_some_and(|member| !is_omitted(member.name, &member.shape, value))
        });
        for (key, default) in BY_TYPE.get(of.name).and_then(Value::as_map).into_iter().flat_map(Map::iter) {
            fill(&mut fields, &key.lossy(), default.clone());
        }
        fill_dependent_defaults(&mut fields, of.name);

        for (key, value) in fields.iter_mut() {
            if let Some(member) = of.member(key, self.release) {
                *value = self.convert(value, &member.shape);
            }
        }
        fields
    }
}

fn is_omitted(name: &str, shape: &Shape, value: &Value) -> bool {
    match (shape, value) {
        (_, Value::Null) => true,
        (Shape::Struct(_) | Shape::Any, _) => false,
        (_, Value::Bool(false) | Value::Int(0)) => OMITTED_WHEN_ZERO.contains(&name),
        _ => is_empty(value) && !KEPT_WHEN_EMPTY.contains(&name),
    }
}

fn fill(fields: &mut Map, key: &str, default: impl Into<Value>) {
    if !fields.contains(key) {
        fields.insert(key, default);
    }
}

fn fill_dependent_defaults(fields: &mut Map, type_name: &str) {
    let written = fields.clone();
    match type_name {
        "apps.v1.DaemonSetUpdateStrategy" | "apps.v1.DeploymentStrategy"
            if written.str_at("type") == "RollingUpdate" =>
        {
            fill(fields, "rollingUpdate", Map::new());
        }
        "batch/v1/Job" => {
            if let Some(spec) = fields.get_mut("spec").and_then(Value::as_map_mut) {
                fill_job(spec);
            }
        }
        "core.v1.Container" => {
            let floats = matches!(image_name::split(written.str_at("image")), (_, Some("latest"), _) | (_, None, None));
            fill(fields, "imagePullPolicy", if floats { "Always" } else { "IfNotPresent" });
        }
        "core.v1.HostPathVolumeSource" => fill(fields, "type", ""),
        "core.v1.PodSpec" => {
            if let Some(account) = written.get("serviceAccountName").or(written.get("serviceAccount")) {
                fields.insert("serviceAccountName", account.clone());
                fields.insert("serviceAccount", account.clone());
            }
        }
        "core.v1.ServicePort" => fill(fields, "targetPort", integer(written.dig("port")).unwrap_or(0)),
        "core.v1.ServiceSpec" if written.str_at("type") != "ExternalName" => {
            fill(fields, "internalTrafficPolicy", "Cluster");
            if written.str_at("type") != "ClusterIP" {
                fill(fields, "externalTrafficPolicy", "Cluster");
            }
        }
        "core.v1.Volume" if written.len() == 1 => fill(fields, "emptyDir", Map::new()),
        "rbac.v1.Subject" if written.str_at("kind") != "ServiceAccount" => {
            fill(fields, "apiGroup", "rbac.authorization.k8s.io")
        }
        "v1/Secret" => {
            let Some(Value::Map(plain)) = fields.remove("stringData") else { return };
            let mut data = written.dig("data").as_map().cloned().unwrap_or_default();
            for (key, value) in plain.iter() {
                data.insert(key, BASE64.encode(value.as_text().map_or(&[], |text| text)));
            }
            fields.insert("data", data);
        }
        _ => {}
    }
}

/// The server fills these into a Job, but not into a CronJob's template.
fn fill_job(spec: &mut Map) {
    spec.retain(|_, value| !value.is_null());
    if !spec.contains("parallelism") {
        fill(spec, "completions", 1);
    }
    fill(spec, "parallelism", 1);
    fill(spec, "completionMode", "NonIndexed");
    fill(spec, "suspend", false);
    let retries = if spec.contains("backoffLimitPerIndex") { i32::MAX.into() } else { 6 };
    fill(spec, "backoffLimit", Value::Int(retries));
}
