//! `shared-object` and `removed-api`: objects that a cluster cannot hold as they are rendered.

use super::places::{Owned, View, is_hook, title};
use super::resources::Definitions;
use super::{Finding, Rule};
use crate::fleet::facts::Origin;
use crate::formats::semver::Version;
use crate::manifests::Gvk;
use crate::model::{FastMap, Warnings, error};

/// From Kubernetes' deprecation guide: an `apiVersion`, its kinds (none for all), the minor version that no longer
/// serves them, and what takes their place.
const REMOVED: &[(&str, &[&str], u64, &str)] = &[
    ("extensions/v1beta1", &["DaemonSet", "Deployment", "ReplicaSet"], 16, "apps/v1"),
    ("extensions/v1beta1", &["NetworkPolicy"], 16, "networking.k8s.io/v1"),
    ("extensions/v1beta1", &["PodSecurityPolicy"], 16, ""),
    ("apps/v1beta1", &[], 16, "apps/v1"),
    ("apps/v1beta2", &[], 16, "apps/v1"),
    ("extensions/v1beta1", &["Ingress"], 22, "networking.k8s.io/v1"),
    ("networking.k8s.io/v1beta1", &["Ingress", "IngressClass"], 22, "networking.k8s.io/v1"),
    (
        "admissionregistration.k8s.io/v1beta1",
        &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
        22,
        "admissionregistration.k8s.io/v1",
    ),
    ("apiextensions.k8s.io/v1beta1", &[], 22, "apiextensions.k8s.io/v1"),
    ("apiregistration.k8s.io/v1beta1", &[], 22, "apiregistration.k8s.io/v1"),
    ("certificates.k8s.io/v1beta1", &["CertificateSigningRequest"], 22, "certificates.k8s.io/v1"),
    ("coordination.k8s.io/v1beta1", &["Lease"], 22, "coordination.k8s.io/v1"),
    ("rbac.authorization.k8s.io/v1beta1", &[], 22, "rbac.authorization.k8s.io/v1"),
    ("scheduling.k8s.io/v1beta1", &["PriorityClass"], 22, "scheduling.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"], 22, "storage.k8s.io/v1"),
    ("autoscaling/v2beta1", &[], 25, "autoscaling/v2"),
    ("batch/v1beta1", &[], 25, "batch/v1"),
    ("discovery.k8s.io/v1beta1", &[], 25, "discovery.k8s.io/v1"),
    ("events.k8s.io/v1beta1", &[], 25, "events.k8s.io/v1"),
    ("node.k8s.io/v1beta1", &[], 25, "node.k8s.io/v1"),
    ("policy/v1beta1", &["PodDisruptionBudget"], 25, "policy/v1"),
    ("policy/v1beta1", &["PodSecurityPolicy"], 25, ""),
    ("autoscaling/v2beta2", &[], 26, "autoscaling/v2"),
    ("flowcontrol.apiserver.k8s.io/v1beta1", &[], 26, "flowcontrol.apiserver.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", &["CSIStorageCapacity"], 27, "storage.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta2", &[], 29, "flowcontrol.apiserver.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta3", &[], 32, "flowcontrol.apiserver.k8s.io/v1"),
];

/// Common kinds without a namespace that are newer than kustomize's list, or whose definition an operator brings.
const CLUSTER_WIDE: [&str; 12] = [
    "ClusterIssuer",
    "ClusterPolicy",
    "ClusterSecretStore",
    "ConsoleLink",
    "ConsoleNotification",
    "FlowSchema",
    "GatewayClass",
    "MachineConfig",
    "PriorityLevelConfiguration",
    "SecurityContextConstraints",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
];

pub fn check(view: &View<'_>, warnings: &mut Warnings) -> Vec<Finding> {
    let definitions = Definitions::of(view);
    let mut findings = shared(view, &definitions);
    for owned in view.objects() {
        findings.extend(removed(view, owned));
        findings.extend(definitions.check(view, owned, warnings));
    }
    findings
}

fn shared(view: &View<'_>, definitions: &Definitions) -> Vec<Finding> {
    let (mut owners, mut findings) = (FastMap::<_, Owned<'_>>::default(), Vec::new());
    for owned in view.objects().filter(|owned| !is_hook(&owned.document.head)) {
        let (document, application) = (owned.document, owned.owner.application());
        let (gvk, name) = (Gvk::of(&document.head), document.field("metadata.name"));
        let is_cluster_wide = gvk.is_cluster_wide()
            || CLUSTER_WIDE.iter().any(|kind| gvk.kind == *kind)
            || definitions.is_cluster_wide(&gvk);
        let namespace = match document.field("metadata.namespace") {
            _ if is_cluster_wide => "",
            "" => &application.destination.namespace,
            written => written,
        };
        let first =
            *owners.entry((application.destination.is_local(), gvk.group, gvk.kind, namespace, name)).or_insert(owned);
        if name.is_empty() || std::ptr::eq(first.owner, owned.owner) {
            continue;
        }
        let [one, other] = [first, owned].map(|owned| view.short_name(owned.owner));
        let within = if namespace.is_empty() { String::new() } else { format!(" in `{namespace}`") };
        let mut report = error!("{}{within} belongs to two applications, `{one}` and `{other}`", title(&document.head))
            .at(view.place(owned, &["metadata", "name"]));
        if let Some(place) = view.place_in_file(first, &["metadata", "name"]) {
            report = report.note(format!("`{one}` has it from {place}"));
        }
        let report = report.note("each sync of one takes it from the other, and deleting either one deletes it");
        findings.push(Rule::SharedObject.warning(report.hint("keep it in one of them, or give each its own name")));
    }
    findings
}

fn removed(view: &View<'_>, owned: Owned<'_>) -> Option<Finding> {
    let [api, kind] = ["apiVersion", "kind"].map(|key| owned.document.field(key));
    let (.., minor, successor) =
        REMOVED.iter().find(|(old, kinds, ..)| *old == api && (kinds.is_empty() || kinds.contains(&kind)))?;
    let fact = view.render.cluster.facts.get("kubeVersion");
    let version = fact.and_then(|fact| Version::parse(fact.value.as_str()?).ok());
    if version.is_some_and(|version| (version.major, version.minor) < (1, *minor)) {
        return None;
    }
    let application = view.short_name(owned.owner);
    let report = error!("the application `{application}` has a {kind} of `{api}`, which Kubernetes 1.{minor} removed")
        .at(view.place(owned, &["apiVersion"]))
        .hint(match *successor {
            "" => "remove it, and label the namespace for Pod Security Admission".into(),
            _ => format!("move it to `{successor}`"),
        });
    let is_known = fact.is_some_and(|fact| !matches!(fact.origin, Origin::MadeUp(_)));
    Some(if is_known { Rule::RemovedApi.error(report) } else { Rule::RemovedApi.warning(report) })
}
