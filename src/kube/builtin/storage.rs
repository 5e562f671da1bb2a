//! Claims, volumes, storage classes and CSI drivers.

use super::{scheduling, volumes};
use crate::kube::field::Field;
use crate::kube::metadata::check_selector;
use crate::kube::names::{ANNOTATION_KEY, DNS_SUBDOMAIN};
use crate::kube::quantity::Quantity;

const ACCESS_MODES: &[&str] = &["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"];
/// The maps in a PersistentVolume's `spec` that are not its source.
pub const NOT_VOLUME_SOURCES: [&str; 3] = ["capacity", "claimRef", "nodeAffinity"];

/// Checks what the `spec` of a claim and of a volume have in common.
fn check_common(spec: &Field<'_>, size: &Field<'_>) {
    let modes = spec.at("accessModes");
    modes.require().items().for_each(|mode| mode.exactly_one_of(ACCESS_MODES));
    let exclusive = modes.items().filter(|mode| mode.text() == "ReadWriteOncePod").count();
    modes.refuse_if(exclusive > 0 && exclusive < modes.count(), "cannot have `ReadWriteOncePod` beside other modes");

    size.require_set()
        .refuse_if(Quantity::of(size.value).is_some_and(|size| size <= Quantity::ZERO), "must be above 0");
    spec.at("storageClassName").spelt(DNS_SUBDOMAIN);
    spec.at("volumeMode").exactly_one_of(&["Filesystem", "Block"]);
}

pub fn check_claim(spec: &Field<'_>) {
    check_common(spec, &spec.at("resources.requests.storage"));
    check_selector(&spec.at("selector"));
    if let Some(source) = spec.given("dataSourceRef") {
        source.at("kind").require();
        source.at("name").require();
    }
}

pub fn check_volume(spec: &Field<'_>) {
    check_common(spec, &spec.at("capacity.storage"));
    spec.at("persistentVolumeReclaimPolicy").one_of(&["Retain", "Delete", "Recycle"]);

    let mut sources = 0;
    for (key, source) in spec.entries().filter(|(_, source)| source.value.as_map().is_some()) {
        let kind = key.as_str().unwrap_or_default();
        if !NOT_VOLUME_SOURCES.contains(&kind) {
            volumes::check_source(&source, kind);
            sources += 1;
        }
    }
    spec.refuse_if(sources != 1, "must have exactly one source, such as `csi` or `nfs`");
    if let Some(csi) = spec.given("csi") {
        csi.at("volumeHandle").require();
    }

    let affinity = spec.at("nodeAffinity");
    if affinity.is_set() {
        scheduling::check_node_selector(&affinity.at("required"));
    } else {
        affinity.refuse_if(spec.at("local").is_set(), "is required for a local volume");
    }
}

pub fn check_class(class: &Field<'_>) {
    class.at("provisioner").require().spelt(ANNOTATION_KEY);
    class.at("reclaimPolicy").one_of(&["Delete", "Retain"]);
    class.at("volumeBindingMode").exactly_one_of(&["Immediate", "WaitForFirstConsumer"]);
}

pub fn check_driver(spec: &Field<'_>) {
    spec.at("fsGroupPolicy").exactly_one_of(&["None", "File", "ReadWriteOnceWithFSType"]);
    spec.at("volumeLifecycleModes").items().for_each(|mode| mode.exactly_one_of(&["Persistent", "Ephemeral"]));
}
