//! What an update of a built-in object may not change. Both objects are compared as the server stores them.

use super::builtin::NOT_VOLUME_SOURCES;
use super::field::Field;
use super::quantity::Quantity;
use super::verdict::Cause;
use crate::model::{Map, Value};

const HINT: &str = "delete the object and make it again, as Argo CD's sync options `Force=true,Replace=true` do";

/// The fields that never change, by kind.
const FIXED: &[(&str, &[&str])] = &[
    ("CSIDriver", &["spec.attachRequired", "spec.volumeLifecycleModes"]),
    ("CSIStorageCapacity", &["nodeTopology", "storageClassName"]),
    ("ClusterRoleBinding", &["roleRef"]),
    ("ClusterTrustBundle", &["spec.signerName"]),
    ("ControllerRevision", &["data"]),
    ("CustomResourceDefinition", &["spec.scope", "spec.names.kind"]),
    ("DaemonSet", &["spec.selector"]),
    ("Deployment", &["spec.selector"]),
    ("EndpointSlice", &["addressType"]),
    ("IPAddress", &["spec.parentRef"]),
    ("IngressClass", &["spec.controller"]),
    (
        "Job",
        &[
            "spec.completionMode",
            "spec.podFailurePolicy",
            "spec.backoffLimitPerIndex",
            "spec.managedBy",
            "spec.successPolicy",
        ],
    ),
    ("LeaseCandidate", &["spec.leaseName"]),
    ("PersistentVolume", &["spec.volumeMode"]),
    ("PodCertificateRequest", &["spec"]),
    ("PriorityClass", &["value", "preemptionPolicy"]),
    ("ReplicaSet", &["spec.selector"]),
    ("ResourceClaim", &["spec"]),
    ("ResourceClaimTemplate", &["spec"]),
    ("ResourceQuota", &["spec.scopes"]),
    ("ResourceSlice", &["spec.driver", "spec.nodeName", "spec.pool.name"]),
    ("RoleBinding", &["roleRef"]),
    ("RuntimeClass", &["handler"]),
    ("Secret", &["type"]),
    ("StatefulSet", &["spec.selector", "spec.serviceName", "spec.podManagementPolicy"]),
    ("StorageClass", &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"]),
    ("StorageVersionMigration", &["spec"]),
    ("VolumeAttachment", &["spec"]),
    ("VolumeAttributesClass", &["driverName", "parameters"]),
];

/// The labels that the server adds to a Job's template.
const JOB_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

/// What a Job that has never run may still change.
const SCHEDULING: [&str; 6] = [
    "metadata.labels",
    "metadata.annotations",
    "spec.affinity",
    "spec.nodeSelector",
    "spec.tolerations",
    "spec.schedulingGates",
];

/// Checks the step from `old` to `new`.
pub(super) fn check(new: &Field<'_>, old: &Value, kind: &str) {
    for path in FIXED.iter().filter(|(name, _)| *name == kind).flat_map(|(_, paths)| *paths) {
        refuse_change(&new.at(path), old.dig(path));
    }

    let spec = new.at("spec");
    match kind {
        "ConfigMap" | "Secret" if old.dig("immutable").as_bool() == Some(true) => {
            // The path stops above the keys, and no message has their values.
            for key in ["immutable", "data", "binaryData"].into_iter().filter(|key| new.at(key).value != old.dig(key)) {
                refuse(&new.at(key), "cannot be changed, since the object has `immutable: true`");
            }
        }
        "CustomResourceDefinition" => check_definition(&spec, old),
        "Job" => check_job(&spec, old),
        "PersistentVolume" => check_volume(&spec, old.dig("spec")),
        "PersistentVolumeClaim" => check_claim(&spec, old),
        "Pod" => check_pod(&spec, old),
        "Route" => {
            let policy = spec.at("wildcardPolicy");
            if policy.text_or("None") != old.dig("spec.wildcardPolicy").as_str().unwrap_or("None") {
                refuse(&policy, "cannot be changed");
            }
        }
        "Service" => check_service(&spec, old.dig("spec")),
        "StatefulSet" => check_stateful_set(&spec, old.dig("spec")),
        _ => {}
    }
}

/// Checks what only the manifests show: an apply removes what is null or no longer there, whoever added to it.
pub(super) fn check_as_written(new: &Field<'_>, old: &Value) {
    if new.at("kind").text() != "Job" || new.at("spec.manualSelector").is_true() {
        return;
    }
    if new.value.dig("spec").get("selector") == Some(&Value::Null) {
        new.at("spec.selector").report(
            Cause::Immutable,
            "is null, which removes the selector that the server chose",
            Some("leave the key out".into()),
        );
    }
    let metadata = new.at("spec.template.metadata");
    if new.value.dig("spec.template").get("metadata").is_none()
        && !is_live(old)
        && old.dig("spec.template").get("metadata").is_some()
    {
        refuse(&metadata, "cannot be removed, since the server keeps labels in it");
    }
}

/// The new object with the old one's service account, if it names none. The server copies the name into the outdated
/// field `serviceAccount`, which an apply leaves alone, and from there it comes back.
pub fn with_kept_account(new: &Value, old: &Value) -> Value {
    let mut kept = new.clone();
    for path in ["spec", "spec.template.spec"] {
        let name = old.dig(path).dig("serviceAccountName");
        let is_dropped = !name.is_null() && old.dig(path).get("serviceAccount").is_none_or(|_| is_live(old));
        let spec = path.split('.').try_fold(&mut kept, |value, key| value.as_map_mut()?.get_mut(key));
        if let Some(spec) =
            spec.and_then(Value::as_map_mut).filter(|spec| is_dropped && spec.dig("serviceAccount").is_null())
        {
            spec.insert("serviceAccount", name.clone());
        }
    }
    kept
}

fn refuse(field: &Field<'_>, problem: &str) {
    field.report(Cause::Immutable, problem, Some(HINT.into()));
}

/// Refuses a change, at the innermost field that holds all of it.
fn refuse_change(new: &Field<'_>, old: &Value) {
    if new.value == old {
        return;
    }
    if let (Some(new_map), Some(old_map)) = (new.value.as_map(), old.as_map()) {
        let removed = old_map.keys().filter(|key| !new_map.contains(key));
        let mut changed = new_map.keys().filter(|key| new_map.get(key) != old_map.get(key)).chain(removed);
        if let (Some(only), None) = (changed.next(), changed.next()) {
            return refuse_change(&new.key(only), old_map.get(only).unwrap_or(&Value::Null));
        }
    } else if new.count() == old.items().len() {
        let mut changed = new.items().zip(old.items()).filter(|(item, earlier)| item.value != *earlier);
        if let (Some((only, earlier)), None) = (changed.next(), changed.next()) {
            return refuse_change(&only, earlier);
        }
    }
    refuse(new, "cannot be changed");
}

/// The value without the fields at these dotted paths, where `*` stands for each item of a list.
fn without(value: &Value, paths: &[&str]) -> Value {
    fn remove(value: &mut Value, path: &str) {
        match (path.split_once('.'), value) {
            (Some(("*", rest)), list) => list.as_list_mut().into_iter().flatten().for_each(|item| remove(item, rest)),
            (Some((key, rest)), Value::Map(map)) => map.get_mut(key).into_iter().for_each(|inner| remove(inner, rest)),
            (None, Value::Map(map)) => _ = map.remove(path),
            _ => {}
        }
    }
    let mut rest = value.clone();
    paths.iter().for_each(|path| remove(&mut rest, path));
    rest
}

fn refuse_change_except(new: &Field<'_>, old: &Value, free: &[&str]) {
    refuse_change(&new.holding(&without(new.value, free)), &without(old, free));
}

/// Whether an object was read from a cluster, and so has what controllers added to its manifest.
fn is_live(object: &Value) -> bool {
    !object.dig("metadata.uid").is_null()
}

fn check_stateful_set(spec: &Field<'_>, old: &Value) {
    let claims = "volumeClaimTemplates";
    refuse_change_except(
        &spec.at(claims),
        old.dig(claims),
        &["*.apiVersion", "*.kind", "*.status", "*.metadata.creationTimestamp"],
    );
    if !spec.since(31) {
        refuse_change(&spec.at("revisionHistoryLimit"), old.dig("revisionHistoryLimit"));
    }
}

fn check_job(spec: &Field<'_>, old: &Value) {
    if spec.at("selector").is_set() {
        refuse_change(&spec.at("selector"), old.dig("spec.selector"));
    }
    let completions = spec.at("completions");
    let is_elastic = spec.at("completionMode").text() == "Indexed" && completions.value == spec.at("parallelism").value;
    if !is_elastic {
        refuse_change(&completions, old.dig("spec.completions"));
    }

    let mut free = Vec::new();
    if old.dig("spec.suspend").as_bool() == Some(true) && old.dig("status.startTime").is_null() {
        free.extend(SCHEDULING);
        if spec.since(36) {
            free.extend(["spec.containers.*.resources", "spec.initContainers.*.resources"]);
        }
    }
    let template = spec.at("template");
    refuse_change_except(
        &template.holding(&without_job_labels(template.value)),
        &without_job_labels(old.dig("spec.template")),
        &free,
    );
}

fn without_job_labels(template: &Value) -> Value {
    let mut labels = template.dig("metadata.labels").as_map().cloned().unwrap_or_default();
    labels.retain(|key, _| !JOB_LABELS.iter().any(|added| key == added));
    let metadata = template.dig("metadata").as_map().cloned().unwrap_or_default().with("labels", labels);
    template.as_map().cloned().unwrap_or_default().with("metadata", metadata).into()
}

fn check_pod(spec: &Field<'_>, old: &Value) {
    // Admission adds volumes, tolerations and more to a pod, so a live one cannot be compared with its manifest.
    if is_live(old) {
        return spec.leave_unchecked("an update of a running Pod is not judged".into());
    }
    let free =
        ["containers.*.image", "initContainers.*.image", "activeDeadlineSeconds", "tolerations", "schedulingGates"];
    // The pull policy that an image's tag implies stays as it was.
    let implied = ["containers.*.imagePullPolicy", "initContainers.*.imagePullPolicy"];
    let images = |spec: &Value| -> Vec<Value> {
        let containers = spec.dig("containers").items().iter().chain(spec.dig("initContainers").items());
        containers.map(|container| container.dig("image").clone()).collect()
    };
    let has_new_images = images(spec.value) != images(old.dig("spec"));
    refuse_change_except(spec, old.dig("spec"), &[&free[..], if has_new_images { &implied } else { &[] }].concat());

    let tolerations = without(spec.at("tolerations").value, &["*.tolerationSeconds"]);
    let earlier = without(old.dig("spec.tolerations"), &["*.tolerationSeconds"]);
    if earlier.items().iter().any(|toleration| !tolerations.items().contains(toleration)) {
        refuse(&spec.at("tolerations"), "can only gain items");
    }
}

fn check_service(spec: &Field<'_>, old: &Value) {
    let old_text = |key: &str| old.str_at(key);
    let types = [old_text("type"), spec.value.str_at("type")];
    if types.contains(&"ExternalName") {
        return;
    }

    // An address that is left out stays as it is. One that the server chose is never `None`.
    let address = spec.at("clusterIP");
    let was_chosen = old_text("clusterIP").is_empty();
    if address.is_set() && (!was_chosen || address.text() == "None") {
        refuse_change(&address, old.dig("clusterIP"));
    }
    if let (Some(family), Some(earlier)) = (spec.at("ipFamilies").items().next(), old.dig("ipFamilies").items().first())
        && old_text("clusterIP") != "None"
    {
        refuse_change(&family, earlier);
    }
    if types == ["LoadBalancer"; 2] {
        refuse_change(&spec.at("loadBalancerClass"), old.dig("loadBalancerClass"));
        if spec.at("healthCheckNodePort").is_set() && !old.dig("healthCheckNodePort").is_null() {
            refuse_change(&spec.at("healthCheckNodePort"), old.dig("healthCheckNodePort"));
        }
    }
}

fn check_claim(spec: &Field<'_>, old: &Value) {
    let mut free = Vec::new();
    for key in ["volumeName", "storageClassName"] {
        // Each may be set once, and the cluster sets it where the manifest does not.
        if old.dig("spec").get(key).is_none() || (is_live(old) && !spec.at(key).is_set()) {
            free.push(key);
        }
    }
    if is_live(old) {
        free.extend(["dataSource", "dataSourceRef"].into_iter().filter(|key| !spec.at(key).is_set()));
    }

    if old.dig("status.phase").as_str() == Some("Bound") {
        free.extend(["resources.requests.storage", "volumeAttributesClassName"]);
        let request = spec.at("resources.requests.storage");
        let size = Quantity::of(request.value);
        // After a growth that failed, a claim may go back to anything above what it really has.
        let can_recover =
            spec.since(32) && Quantity::of(old.dig("status.capacity.storage")).is_some_and(|real| size > Some(real));
        if size < Quantity::of(old.dig("spec.resources.requests.storage")) && !can_recover {
            refuse(&request, "cannot shrink");
        }
    }
    refuse_change_except(spec, old.dig("spec"), &free);
}

fn check_volume(spec: &Field<'_>, old: &Value) {
    let sources = old.as_map().into_iter().flat_map(Map::iter).filter(|(_, source)| source.as_map().is_some());
    for (key, source) in sources.filter(|(key, _)| !NOT_VOLUME_SOURCES.iter().any(|other| *key == other)) {
        refuse_change_except(&spec.key(key), source, &["controllerExpandSecretRef"]);
    }
    if !old.dig("nodeAffinity").is_null() {
        refuse_change(&spec.at("nodeAffinity"), old.dig("nodeAffinity"));
    }
}

/// A version in which objects were stored cannot go before they are migrated.
fn check_definition(spec: &Field<'_>, old: &Value) {
    let versions = spec.at("versions");
    let storing =
        old.dig("spec.versions").items().iter().filter(|version| version.dig("storage").as_bool() == Some(true));
    let mut stored: Vec<&Value> = storing.map(|version| version.dig("name")).collect();
    stored.extend(old.dig("status.storedVersions").items());
    if let Some(lost) =
        stored.into_iter().find(|name| !versions.items().any(|version| version.at("name").value == *name))
    {
        let problem = format!("cannot lose `{}`, in which objects are stored", lost.as_str().unwrap_or_default());
        let hint = "keep it until the objects are migrated and `status.storedVersions` no longer lists it";
        versions.report(Cause::Immutable, problem, Some(hint.into()));
    }
}
