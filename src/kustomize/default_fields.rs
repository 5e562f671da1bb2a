//! The fields that each transformer touches unless told otherwise.
//!
//! The gaps (no references from ephemeral containers, no priority class in a ReplicaSet) are kustomize's. They show
//! in the output, so they must stay.

use std::sync::OnceLock;

use super::field_config::{Purpose, References};
use super::field_spec::FieldSpec;
use super::sort::sort_by_kind;
use crate::manifests::Gvk;

/// Kinds are written `group/version/Kind`, with empty parts for any, or as the kind alone.
fn kinds(text: &str) -> Gvk {
    let mut parts = text.rsplitn(3, '/');
    let mut next = || parts.next().unwrap_or_default();
    let (kind, version, group) = (next(), next(), next());
    Gvk::new(group, version, kind)
}

/// Each of the paths in each of the kinds. A path that ends in `+` is created.
type Row = (&'static [&'static str], &'static [&'static str]);

fn expand(rows: &[Row]) -> impl Iterator<Item = FieldSpec> {
    let spec = |kinds: &Gvk, path: &str| FieldSpec {
        kinds: kinds.clone(),
        path: path.trim_end_matches('+').into(),
        creates: path.ends_with('+'),
    };
    rows.iter().flat_map(move |(names, paths)| {
        names.iter().map(|name| kinds(name)).flat_map(move |kinds| paths.iter().map(move |path| spec(&kinds, path)))
    })
}

/// Like [`expand`], with paths from the pod spec of each kind.
fn expand_in_pods(rows: &[Row]) -> impl Iterator<Item = FieldSpec> {
    expand(rows).map(|spec| {
        let pod = match &*spec.kinds.kind {
            b"Pod" => "spec/",
            b"PodTemplate" => "template/spec/",
            b"CronJob" => "spec/jobTemplate/spec/template/spec/",
            _ => "spec/template/spec/",
        };
        FieldSpec { path: [pod, &spec.path].concat(), ..spec }
    })
}

const ANY: &[&str] = &[""];
const NAME: &[Row] = &[(ANY, &["metadata/name"])];
const TEMPLATE_LABELS: &[Row] = &[
    (ANY, &["metadata/labels+"]),
    (
        &["/v1/ReplicationController", "Deployment", "ReplicaSet", "DaemonSet", "apps//StatefulSet", "batch//Job"],
        &["spec/template/metadata/labels+"],
    ),
    (&["apps//StatefulSet"], &["spec/volumeClaimTemplates[]/metadata/labels+"]),
    (&["batch//CronJob"], &["spec/jobTemplate/metadata/labels+", "spec/jobTemplate/spec/template/metadata/labels+"]),
];
const SELECTORS: &[Row] = &[
    (&["/v1/Service", "/v1/ReplicationController"], &["spec/selector+"]),
    (&["Deployment", "ReplicaSet", "DaemonSet", "apps//StatefulSet"], &["spec/selector/matchLabels+"]),
    (&["batch//Job", "policy//PodDisruptionBudget"], &["spec/selector/matchLabels"]),
    (&["batch//CronJob"], &["spec/jobTemplate/spec/selector/matchLabels"]),
    (
        &["networking.k8s.io//NetworkPolicy"],
        &[
            "spec/podSelector/matchLabels",
            "spec/ingress/from/podSelector/matchLabels",
            "spec/egress/to/podSelector/matchLabels",
        ],
    ),
];
const POD_SELECTORS: &[Row] = &[(
    &["apps//Deployment", "apps//StatefulSet"],
    &[
        "affinity/podAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels",
        "affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels",
        "affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm/labelSelector/matchLabels",
        "affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/labelSelector/matchLabels",
        "topologySpreadConstraints/labelSelector/matchLabels",
    ],
)];
const ANNOTATIONS: &[Row] = &[
    (ANY, &["metadata/annotations+"]),
    (
        &["/v1/ReplicationController", "Deployment", "ReplicaSet", "DaemonSet", "StatefulSet", "batch//Job"],
        &["spec/template/metadata/annotations+"],
    ),
    (
        &["batch//CronJob"],
        &["spec/jobTemplate/metadata/annotations+", "spec/jobTemplate/spec/template/metadata/annotations+"],
    ),
];
const NAMESPACES: &[Row] = &[
    (&["Namespace"], &["metadata/name+"]),
    (&["apiregistration.k8s.io//APIService"], &["spec/service/namespace+"]),
    (&["apiextensions.k8s.io//CustomResourceDefinition"], &["spec/conversion/webhook/clientConfig/service/namespace"]),
];
const IMAGES: &[Row] = &[
    (ANY, &["spec/containers[]/image+", "spec/initContainers[]/image+", "spec/volumes[]/image/reference+"]),
    (ANY, &["spec/template/spec/containers[]/image+", "spec/template/spec/initContainers[]/image+"]),
    (ANY, &["spec/template/spec/volumes[]/image/reference+"]),
];
const REPLICAS: &[Row] =
    &[(&["Deployment", "ReplicationController", "ReplicaSet", "StatefulSet"], &["spec/replicas+"])];
const VARIABLES: &[Row] = &[
    (ANY, &["metadata/labels", "metadata/annotations"]),
    (&["CronJob"], &["spec/jobTemplate/spec/template/volumes/nfs/server"]),
    (&["Deployment"], &["spec/template/metadata/annotations"]),
    (&["Ingress"], &["spec/rules/host", "spec/tls/hosts", "spec/tls/secretName"]),
    (&["Service"], &["spec/ports/port", "spec/ports/targetPort"]),
    (&["StatefulSet"], &["spec/volumeClaimTemplates/spec/nfs/server"]),
    (&["PersistentVolume"], &["spec/nfs/server"]),
];
const RUNS_PODS: &[&str] = &["CronJob", "DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet", "StatefulSet"];
const POD_VARIABLES: &[Row] = &[
    (
        RUNS_PODS,
        &["containers/args", "containers/command", "containers/env/value", "containers/volumeMounts/mountPath"],
    ),
    (RUNS_PODS, &["initContainers/args", "initContainers/command", "initContainers/env/value"]),
    (RUNS_PODS, &["initContainers/volumeMounts/mountPath"]),
    (&["DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet"], &["volumes/nfs/server"]),
];

pub fn specs(purpose: Purpose) -> &'static [FieldSpec] {
    static LISTS: [OnceLock<Vec<FieldSpec>>; Purpose::ALL.len()] = [const { OnceLock::new() }; _];
    LISTS[purpose as usize].get_or_init(|| {
        let mut specs: Vec<FieldSpec> = match purpose {
            Purpose::Prefix | Purpose::Suffix => expand(NAME).collect(),
            Purpose::Namespace => expand(NAMESPACES).collect(),
            Purpose::CommonLabels => {
                expand(SELECTORS).chain(expand_in_pods(POD_SELECTORS)).chain(expand(TEMPLATE_LABELS)).collect()
            }
            Purpose::Labels => Vec::new(),
            Purpose::TemplateLabels => expand(TEMPLATE_LABELS).collect(),
            Purpose::Annotations => expand(ANNOTATIONS).collect(),
            Purpose::Variables => expand_in_pods(POD_VARIABLES).chain(expand(VARIABLES)).collect(),
            Purpose::Images => expand(IMAGES).collect(),
            Purpose::Replicas => expand(REPLICAS).collect(),
        };
        sort_by_kind(&mut specs, |spec| &spec.kinds);
        specs
    })
}

const MOUNTS_DATA: &[&str] =
    &["/v1/Pod", "PodTemplate", "Deployment", "ReplicaSet", "DaemonSet", "StatefulSet", "Job", "CronJob"];
const SCHEDULES_PODS: &[&str] =
    &["Pod", "StatefulSet", "Deployment", "ReplicationController", "CronJob", "Job", "DaemonSet"];
const SCALED: &[Row] = &[(&["HorizontalPodAutoscaler"], &["spec/scaleTargetRef/name"])];
const ROLE_RULES: Row = (&["Role", "ClusterRole"], &["rules/resourceNames"]);
const ROLE_BINDING: &str = "rbac.authorization.k8s.io//RoleBinding";
const BINDINGS: &[&str] = &[ROLE_BINDING, "rbac.authorization.k8s.io//ClusterRoleBinding"];

/// A kind, the fields of pod specs that name one, and the other fields that do.
#[rustfmt::skip]
const REFERENCES: &[(&str, &[Row], &[Row])] = &[
    ("Deployment", &[], SCALED),
    ("ReplicationController", &[], SCALED),
    ("ReplicaSet", &[], SCALED),
    ("StatefulSet", &[], SCALED),
    ("/v1/ConfigMap", &[(MOUNTS_DATA, &[
        "volumes/configMap/name", "volumes/projected/sources/configMap/name",
        "containers/env/valueFrom/configMapKeyRef/name", "containers/envFrom/configMapRef/name",
        "initContainers/env/valueFrom/configMapKeyRef/name", "initContainers/envFrom/configMapRef/name",
    ])], &[
        (&["Node"], &["spec/configSource/configMap"]),
        ROLE_RULES,
        (&["Ingress"], &[r"metadata/annotations/nginx.ingress.kubernetes.io\/fastcgi-params-configmap"]),
    ]),
    ("/v1/Secret", &[(MOUNTS_DATA, &[
        "volumes/secret/secretName", "volumes/projected/sources/secret/name", "imagePullSecrets/name",
        "containers/env/valueFrom/secretKeyRef/name", "containers/envFrom/secretRef/name",
        "initContainers/env/valueFrom/secretKeyRef/name", "initContainers/envFrom/secretRef/name",
    ]), (&["serving.knative.dev/v1/Service"], &["containers/env/valueFrom/secretKeyRef/name"])], &[
        (&["Ingress"], &[
            // Twice, so a Secret that takes over another's name is followed twice.
            "spec/tls/secretName", "spec/tls/secretName",
            r"metadata/annotations/ingress.kubernetes.io\/auth-secret",
            r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-secret",
            r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-tls-secret",
        ]),
        (&["ServiceAccount"], &["imagePullSecrets/name"]),
        (&["StorageClass"], &[
            "parameters/secretName", "parameters/adminSecretName", "parameters/userSecretName", "parameters/secretRef",
        ]),
        ROLE_RULES,
        (&["PersistentVolume"], &["spec/azureFile/secretName"]),
    ]),
    ("/v1/Service", &[], &[
        (&["apps//StatefulSet"], &["spec/serviceName"]),
        (&["Ingress"], &[
            "spec/rules/http/paths/backend/serviceName", "spec/backend/serviceName",
            "spec/rules/http/paths/backend/service/name", "spec/defaultBackend/service/name",
        ]),
        (&["apiregistration.k8s.io//APIService"], &["spec/service/name"]),
        (&[
            "admissionregistration.k8s.io//ValidatingWebhookConfiguration",
            "admissionregistration.k8s.io//MutatingWebhookConfiguration",
        ], &["webhooks/clientConfig/service"]),
    ]),
    ("rbac.authorization.k8s.io//Role", &[], &[(&[ROLE_BINDING], &["roleRef/name"])]),
    ("rbac.authorization.k8s.io//ClusterRole", &[], &[(BINDINGS, &["roleRef/name"])]),
    ("/v1/ServiceAccount", &[(SCHEDULES_PODS, &["serviceAccountName"])], &[(BINDINGS, &["subjects"])]),
    ("/v1/PersistentVolumeClaim", &[(SCHEDULES_PODS, &["volumes/persistentVolumeClaim/claimName"])], &[]),
    ("/v1/PersistentVolume", &[], &[
        (&["PersistentVolumeClaim"], &["spec/volumeName"]),
        (&["ClusterRole"], &["rules/resourceNames"]),
    ]),
    ("storage.k8s.io/v1/StorageClass", &[], &[
        (&["PersistentVolume", "PersistentVolumeClaim"], &["spec/storageClassName"]),
        (&["StatefulSet"], &["spec/volumeClaimTemplates/spec/storageClassName"]),
    ]),
    ("scheduling.k8s.io/v1/PriorityClass", &[(SCHEDULES_PODS, &["priorityClassName"])], &[]),
    // kustomize has the version in the group as well, so this one never matches.
    ("networking.k8s.io/v1/v1/IngressClass", &[], &[(&["Ingress"], &["spec/ingressClassName"])]),
    ("admissionregistration.k8s.io//ValidatingAdmissionPolicy", &[], &[
        (&["admissionregistration.k8s.io//ValidatingAdmissionPolicyBinding"], &["spec/policyName"]),
    ]),
];

pub fn references() -> &'static [References] {
    static LIST: OnceLock<Vec<References>> = OnceLock::new();
    LIST.get_or_init(|| {
        let row = |(target, in_pods, others): &(&str, &[Row], &[Row])| References {
            target: kinds(target),
            fields: expand_in_pods(in_pods).chain(expand(others)).collect(),
        };
        let mut references: Vec<References> = REFERENCES.iter().map(row).collect();
        sort_by_kind(&mut references, |row| &row.target);
        references
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_are_as_long_as_kustomizes() {
        let lengths = [Purpose::Variables, Purpose::CommonLabels, Purpose::Annotations, Purpose::Images]
            .map(|purpose| specs(purpose).len());
        assert_eq!(lengths, [72, 32, 9, 6]);
        assert_eq!(references().iter().map(|row| row.fields.len()).sum::<usize>(), 167);
    }
}
