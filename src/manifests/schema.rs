//! Which lists a strategic merge joins, and by which keys.
//!
//! The built-in table is Kubernetes 1.21.2, the schema inside kustomize. It must not learn later fields or
//! versions: kustomize replaces those lists.

use smallvec::SmallVec;

use super::id::BOTH;
use super::{Gvk, scalar};
use crate::formats::pointer;
use crate::model::{FastMap, FastSet, Map, Text, Value};

/// The fields of a map, or of a list's items, that lead to a merged list.
pub struct Shape {
    /// `Some` for a merged list. With no keys its items are scalars.
    keys: Option<&'static [&'static str]>,
    fields: &'static [(&'static str, &'static Shape)],
}

const fn map(fields: &'static [(&'static str, &'static Shape)]) -> Shape {
    Shape { keys: None, fields }
}

const fn list(keys: &'static [&'static str], fields: &'static [(&'static str, &'static Shape)]) -> Shape {
    Shape { keys: Some(keys), fields }
}

type Field = (&'static str, &'static Shape);

const SCALARS: &Shape = &list(&[], &[]);
const BY_NAME: &Shape = &list(&["name"], &[]);
const BY_TYPE: &Shape = &list(&["type"], &[]);
const METADATA: Field = ("metadata", &map(&[("finalizers", SCALARS), ("ownerReferences", &list(&["uid"], &[]))]));
const CONDITIONS: Field = ("conditions", BY_TYPE);
const STATUS: Field = ("status", &map(&[CONDITIONS]));
const ENV: Field = ("env", BY_NAME);
const MOUNTS: Field = ("volumeMounts", &list(&["mountPath"], &[]));
const DEVICES: Field = ("volumeDevices", &list(&["devicePath"], &[]));
const CONTAINERS: &Shape =
    &list(&["name"], &[ENV, MOUNTS, DEVICES, ("ports", &list(&["containerPort", "protocol"], &[]))]);
const POD_SPEC: &Shape = &map(&[
    ("containers", CONTAINERS),
    ("initContainers", CONTAINERS),
    ("ephemeralContainers", &list(&["name"], &[ENV, MOUNTS, DEVICES])),
    ("volumes", &list(&["name"], &[("ephemeral", &map(&[("volumeClaimTemplate", PLAIN)]))])),
    ("imagePullSecrets", BY_NAME),
    ("hostAliases", &list(&["ip"], &[])),
    ("topologySpreadConstraints", &list(&["topologyKey", "whenUnsatisfiable"], &[])),
]);
const TEMPLATE: Field = ("template", &map(&[METADATA, ("spec", POD_SPEC)]));
const PLAIN: &Shape = &map(&[METADATA]);
const WITH_STATUS: &Shape = &map(&[METADATA, STATUS]);
const WORKLOAD: &Shape = &map(&[METADATA, STATUS, ("spec", &map(&[TEMPLATE]))]);
const POD: &Shape =
    &map(&[METADATA, ("spec", POD_SPEC), ("status", &map(&[CONDITIONS, ("podIPs", &list(&["ip"], &[]))]))]);
const SERVICE: &Shape = &map(&[METADATA, STATUS, ("spec", &map(&[("ports", &list(&["port", "protocol"], &[]))]))]);
const NODE: &Shape = &map(&[
    METADATA,
    ("spec", &map(&[("podCIDRs", SCALARS)])),
    ("status", &map(&[CONDITIONS, ("addresses", BY_TYPE)])),
]);
const JOB_TEMPLATE: Field = ("jobTemplate", &map(&[METADATA, ("spec", &map(&[TEMPLATE]))]));
const CRON_JOB: &Shape = &map(&[METADATA, ("spec", &map(&[JOB_TEMPLATE]))]);
const WEBHOOKS: &Shape = &map(&[METADATA, ("webhooks", BY_NAME)]);
const KUSTOMIZATION: &Shape = &map(&[("configMapGenerator", BY_NAME), ("secretGenerator", BY_NAME)]);

const V1: &[&str] = &["v1"];
const BETA: &[&str] = &["v1beta1"];

/// Group, versions, kinds, and their shape.
#[rustfmt::skip]
const KINDS: &[(&str, &[&str], &[&str], &Shape)] = &[
    ("apps", V1, &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"], WORKLOAD),
    ("apps", V1, &["ControllerRevision"], PLAIN),
    ("", V1, &["ConfigMap", "Secret", "Binding", "Endpoints", "Event", "LimitRange", "PersistentVolume"], PLAIN),
    ("", V1, &["ResourceQuota"], PLAIN),
    ("", V1, &["Service"], SERVICE),
    ("", V1, &["ServiceAccount"], &map(&[METADATA, ("secrets", BY_NAME)])),
    ("", V1, &["Namespace", "PersistentVolumeClaim"], WITH_STATUS),
    ("", V1, &["Pod"], POD),
    ("", V1, &["PodTemplate"], &map(&[METADATA, TEMPLATE])),
    ("", V1, &["ReplicationController"], WORKLOAD),
    ("", V1, &["Node"], NODE),
    ("", V1, &["ComponentStatus"], &map(&[METADATA, CONDITIONS])),
    ("admissionregistration.k8s.io", BOTH, &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"], WEBHOOKS),
    ("apiextensions.k8s.io", BOTH, &["CustomResourceDefinition"], PLAIN),
    ("apiregistration.k8s.io", BOTH, &["APIService"], WITH_STATUS),
    ("authentication.k8s.io", BOTH, &["TokenReview"], PLAIN),
    ("authentication.k8s.io", V1, &["TokenRequest"], PLAIN),
    ("authorization.k8s.io", BOTH, &["LocalSubjectAccessReview", "SubjectAccessReview"], PLAIN),
    ("authorization.k8s.io", BOTH, &["SelfSubjectAccessReview", "SelfSubjectRulesReview"], PLAIN),
    ("autoscaling", &["v1", "v2beta1", "v2beta2"], &["HorizontalPodAutoscaler"], PLAIN),
    ("autoscaling", V1, &["Scale"], PLAIN),
    ("batch", V1, &["Job"], WORKLOAD),
    ("batch", BOTH, &["CronJob"], CRON_JOB),
    ("certificates.k8s.io", BOTH, &["CertificateSigningRequest"], PLAIN),
    ("coordination.k8s.io", BOTH, &["Lease"], PLAIN),
    ("discovery.k8s.io", BOTH, &["EndpointSlice"], PLAIN),
    ("events.k8s.io", BOTH, &["Event"], PLAIN),
    ("extensions", BETA, &["Ingress"], PLAIN),
    ("flowcontrol.apiserver.k8s.io", BETA, &["FlowSchema", "PriorityLevelConfiguration"], PLAIN),
    ("kustomize.config.k8s.io", BETA, &["Kustomization"], KUSTOMIZATION),
    ("networking.k8s.io", BOTH, &["Ingress", "IngressClass"], PLAIN),
    ("networking.k8s.io", V1, &["NetworkPolicy"], PLAIN),
    ("node.k8s.io", BOTH, &["RuntimeClass"], PLAIN),
    ("policy", BOTH, &["PodDisruptionBudget"], WITH_STATUS),
    ("policy", BETA, &["Eviction", "PodSecurityPolicy"], PLAIN),
    ("rbac.authorization.k8s.io", BOTH, &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"], PLAIN),
    ("scheduling.k8s.io", BOTH, &["PriorityClass"], PLAIN),
    ("storage.k8s.io", BOTH, &["CSIDriver", "StorageClass", "VolumeAttachment"], PLAIN),
    ("storage.k8s.io", BOTH, &["CSINode"], &map(&[METADATA, ("spec", &map(&[("drivers", BY_NAME)]))])),
    ("storage.k8s.io", BETA, &["CSIStorageCapacity"], PLAIN),
];

/// The built-in definitions, other than whole kinds, that hold a merged list. A schema file may refer to them.
const DEFINITIONS: &[(&[&str], &Shape)] = &[
    (&["ObjectMeta"], METADATA.1),
    (&["PodSpec"], POD_SPEC),
    (&["PodTemplateSpec"], TEMPLATE.1),
    (&["Container"], &map(CONTAINERS.fields)),
    (&["EphemeralContainer"], &map(&[ENV, MOUNTS, DEVICES])),
    (&["Volume"], &map(&[("ephemeral", &map(&[("volumeClaimTemplate", PLAIN)]))])),
    (&["PersistentVolumeClaimTemplate"], PLAIN),
    (&["ServiceSpec"], &map(&[("ports", &list(&["port", "protocol"], &[]))])),
    (&["DaemonSetSpec", "DeploymentSpec", "JobSpec", "ReplicaSetSpec", "StatefulSetSpec"], &map(&[TEMPLATE])),
    (&["JobTemplateSpec"], JOB_TEMPLATE.1),
    (&["CronJobSpec"], &map(&[JOB_TEMPLATE])),
];

const GVK_KEY: &str = "x-kubernetes-group-version-kind";
/// A chain of `$ref`s that is longer than this runs in a circle.
const MOST_REFERENCES: usize = 32;

fn built_in(gvk: &Gvk) -> Option<&'static Shape> {
    KINDS.iter().find(|(group, versions, kinds, _)| gvk.is_among(group, versions, kinds)).map(|row| row.3)
}

/// The shape of one of Kubernetes' own definitions, such as `io.k8s.api.core.v1.PodSpec`.
fn built_in_definition(name: &str) -> Option<&'static Shape> {
    let (_, last) = name.strip_prefix("io.k8s.")?.rsplit_once('.')?;
    let kinds = KINDS.iter().map(|(_, _, kinds, shape)| (*kinds, *shape));
    DEFINITIONS.iter().copied().chain(kinds).find(|(names, _)| names.contains(&last)).map(|(_, shape)| shape)
}

/// The built-in table, an OpenAPI v2 document, or both.
#[derive(Default)]
pub struct Schema {
    definitions: Map,
    custom_kinds: FastMap<Gvk, Value>,
    cluster_wide: FastSet<Gvk>,
    hides_built_in: bool,
}

/// A place in the schema.
#[derive(Clone, Copy)]
pub(super) enum Node<'a> {
    Unknown,
    BuiltIn(&'static Shape),
    Custom(&'a Value),
}

impl Schema {
    pub fn from_openapi(document: &Value, hides_built_in: bool) -> Schema {
        let gvk_of = |entry: &Value| {
            let part = |key| entry.get(key).map(scalar::text).unwrap_or_default();
            Gvk { group: part("group"), version: part("version"), kind: part("kind") }
        };
        let definitions = document.dig("definitions").as_map().cloned().unwrap_or_default();
        let mut schema = Schema { hides_built_in, ..Schema::default() };
        for definition in definitions.values() {
            schema
                .custom_kinds
                .extend(definition.dig(GVK_KEY).items().iter().map(|gvk| (gvk_of(gvk), definition.clone())));
        }
        let mut namespaced = FastSet::default();
        for (path, operations) in document.dig("paths").as_map().into_iter().flat_map(Map::iter) {
            let kinds = if path.lossy().contains("namespaces/{namespace}") {
                &mut namespaced
            } else {
                &mut schema.cluster_wide
            };
            kinds.extend(operations.dig("get").get(GVK_KEY).map(gvk_of));
        }
        schema.cluster_wide.retain(|gvk| !namespaced.contains(gvk) && built_in(gvk).is_none());
        Schema { definitions, ..schema }
    }

    pub fn is_built_in(gvk: &Gvk) -> bool {
        built_in(gvk).is_some()
    }

    /// Whether the document's paths show the kind to have no namespace.
    pub fn declares_cluster_wide(&self, gvk: &Gvk) -> bool {
        !self.cluster_wide.is_empty() && self.cluster_wide.contains(gvk)
    }

    /// The node for a map that names its own kind.
    pub(super) fn of_object(&self, value: &Value) -> Node<'_> {
        if value.get("apiVersion").is_none() {
            return Node::Unknown;
        }
        let gvk = Gvk::of(value);
        let built_in = || built_in(&gvk).filter(|_| !self.hides_built_in).map_or(Node::Unknown, Node::BuiltIn);
        self.custom_kinds.get(&gvk).map_or_else(built_in, Node::Custom)
    }

    pub(super) fn field<'a>(&'a self, node: Node<'a>, key: &Text) -> Node<'a> {
        match node {
            Node::Unknown => Node::Unknown,
            Node::BuiltIn(shape) => shape
                .fields
                .iter()
                .find(|(name, _)| key == name)
                .map_or(Node::Unknown, |(_, shape)| Node::BuiltIn(shape)),
            Node::Custom(node) => {
                self.follow(node.dig("properties").get(key).or_else(|| node.get("additionalProperties")))
            }
        }
    }

    pub(super) fn items<'a>(&'a self, node: Node<'a>) -> Node<'a> {
        match node {
            Node::Custom(node) => self.follow(node.get("items").filter(|_| node.dig("type").as_str() == Some("array"))),
            other => other,
        }
    }

    fn follow<'a>(&'a self, mut node: Option<&'a Value>) -> Node<'a> {
        for _ in 0..MOST_REFERENCES {
            let Some(found @ Value::Map(_)) = node else { break };
            let Some(reference) = found.dig("$ref").as_str() else { return Node::Custom(found) };
            let name = reference.strip_prefix("#/definitions/").map(pointer::unescape);
            let Some(name) = name else { break };
            node = self.definitions.get(&name);
            if node.is_none() && !self.hides_built_in {
                return built_in_definition(&name).map_or(Node::Unknown, Node::BuiltIn);
            }
        }
        Node::Unknown
    }
}

impl Node<'_> {
    /// The keys by which a list is merged; `None` if it is replaced.
    pub(super) fn merge_keys(self) -> Option<SmallVec<[Text; 2]>> {
        match self {
            Node::Unknown => None,
            Node::BuiltIn(shape) => Some(shape.keys?.iter().map(|key| Text::from(*key)).collect()),
            Node::Custom(node) => {
                node.dig("x-kubernetes-patch-strategy").as_str()?.split(',').find(|strategy| *strategy == "merge")?;
                Some(match node.get("x-kubernetes-list-map-keys") {
                    Some(keys) => keys.items().iter().map(scalar::text).collect(),
                    None => node.get("x-kubernetes-patch-merge-key").map(scalar::text).into_iter().collect(),
                })
            }
        }
    }
}
