//! What identifies an object, and which kinds belong to no namespace.

use std::fmt;

use super::{Fields, scalar};
use crate::model::{Result, Text, Value};

/// The namespace of whatever is cluster-wide. Targets can match it, so the spelling is kustomize's.
pub const NO_NAMESPACE: &[u8] = b"_non_namespaceable_";

/// The cluster-wide kinds that Kubernetes 1.21 has, by group and with their versions. To kustomize any other
/// kind has a namespace.
const CLUSTER_WIDE: &[(&str, &[&str], &[&str])] = &[
    ("", &["v1"], &["ComponentStatus", "Namespace", "Node", "NodeProxyOptions", "PersistentVolume"]),
    ("admissionregistration.k8s.io", BOTH, &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]),
    ("apiextensions.k8s.io", BOTH, &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", BOTH, &["APIService"]),
    ("certificates.k8s.io", BOTH, &["CertificateSigningRequest"]),
    ("flowcontrol.apiserver.k8s.io", &["v1beta1"], &["FlowSchema", "PriorityLevelConfiguration"]),
    ("networking.k8s.io", BOTH, &["IngressClass"]),
    ("node.k8s.io", BOTH, &["RuntimeClass"]),
    ("policy", &["v1beta1"], &["PodSecurityPolicy"]),
    ("rbac.authorization.k8s.io", BOTH, &["ClusterRole", "ClusterRoleBinding"]),
    ("scheduling.k8s.io", BOTH, &["PriorityClass"]),
    ("storage.k8s.io", BOTH, &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"]),
];
pub(super) const BOTH: &[&str] = &["v1", "v1beta1"];

/// Group, version and kind. In a filter, an empty part matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gvk {
    pub group: Text,
    pub version: Text,
    pub kind: Text,
}

impl Gvk {
    pub fn new(group: &str, version: &str, kind: &str) -> Gvk {
        Gvk { group: group.into(), version: version.into(), kind: kind.into() }
    }

    /// From an object's `apiVersion` and `kind`.
    pub fn of(body: &Value) -> Gvk {
        let field = |key| body.get(key).map(scalar::spelling).unwrap_or_default();
        Gvk::parse(field("apiVersion"), field("kind"))
    }

    pub fn parse(api_version: Text, kind: Text) -> Gvk {
        match api_version.iter().position(|byte| *byte == b'/') {
            Some(at) => Gvk { group: api_version[..at].into(), version: api_version[at + 1..].into(), kind },
            None => Gvk { group: Text::EMPTY, version: api_version, kind },
        }
    }

    /// From the keys `group`, `version` and `kind`.
    pub fn read(fields: &Fields<'_>) -> Result<Gvk> {
        Ok(Gvk { group: fields.text("group")?, version: fields.text("version")?, kind: fields.text("kind")? })
    }

    pub fn api_version(&self) -> Text {
        if self.group.is_empty() { self.version.clone() } else { [&*self.group, b"/", &self.version].concat().into() }
    }

    #[inline]
    pub fn fits(&self, filter: &Gvk) -> bool {
        let part = |own: &Text, wanted: &Text| wanted.is_empty() || own == wanted;
        part(&self.kind, &filter.kind) && part(&self.group, &filter.group) && part(&self.version, &filter.version)
    }

    pub(super) fn is_among(&self, group: &str, versions: &[&str], kinds: &[&str]) -> bool {
        self.group == group
            && versions.iter().any(|one| self.version == *one)
            && kinds.iter().any(|one| self.kind == *one)
    }

    /// Whether kustomize takes the kind to have no namespace. What a cluster does is in [`crate::kube::scope_of`].
    pub fn is_cluster_wide(&self) -> bool {
        CLUSTER_WIDE.iter().any(|(group, versions, kinds)| self.is_among(group, versions, kinds))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Id {
    pub gvk: Gvk,
    pub name: Text,
    /// As written; see [`Id::scope`].
    pub namespace: Text,
    pub is_cluster_wide: bool,
}

impl Id {
    pub fn of(body: &Value) -> Id {
        let (gvk, (name, namespace)) = (Gvk::of(body), names_of(body));
        Id { is_cluster_wide: gvk.is_cluster_wide(), gvk, name, namespace }
    }

    /// The namespace that counts when ids are compared.
    pub fn scope(&self) -> &[u8] {
        match &*self.namespace {
            _ if self.is_cluster_wide => NO_NAMESPACE,
            b"" => b"default",
            namespace => namespace,
        }
    }

    /// Whether both name the same object of a cluster.
    pub fn is_same(&self, other: &Id) -> bool {
        self.name == other.name && self.scope() == other.scope() && self.gvk == other.gvk
    }

    /// An id that is equal for all those that are the same.
    pub fn normalised(&self) -> Id {
        Id { gvk: self.gvk.clone(), name: self.name.clone(), namespace: self.scope().into(), is_cluster_wide: false }
    }
}

/// The name and the namespace.
pub(super) fn names_of(body: &Value) -> (Text, Text) {
    let metadata = body.get("metadata");
    let field = |key| metadata.and_then(|metadata| metadata.get(key)).map(scalar::text).unwrap_or_default();
    (field("name"), field("namespace"))
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} `{}{slash}{}`", self.gvk.kind, self.namespace, self.name)
    }
}
