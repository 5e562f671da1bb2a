//! The volumes of a pod.

use super::{container, storage};
use crate::kube::field::Field;
use crate::kube::metadata;
use crate::kube::names::{DESCENDING_PATH, DNS_LABEL, RELATIVE_PATH};
use crate::kube::quantity::Quantity;
use crate::model::FastSet;

const FILE_MODES: std::ops::RangeInclusive<i64> = 0..=0o777;
const HOST_PATH_TYPES: &[&str] =
    &["DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"];

/// The fields that each source needs.
const REQUIRED: &[(&str, &[&str])] = &[
    ("awsElasticBlockStore", &["volumeID"]),
    ("azureDisk", &["diskName", "diskURI"]),
    ("azureFile", &["secretName", "shareName"]),
    ("cephfs", &["monitors"]),
    ("cinder", &["volumeID"]),
    ("configMap", &["name"]),
    ("csi", &["driver"]),
    ("flexVolume", &["driver"]),
    ("gcePersistentDisk", &["pdName"]),
    ("gitRepo", &["repository"]),
    ("glusterfs", &["endpoints", "path"]),
    ("hostPath", &["path"]),
    ("iscsi", &["targetPortal", "iqn"]),
    ("local", &["path"]),
    ("nfs", &["server", "path"]),
    ("persistentVolumeClaim", &["claimName"]),
    ("rbd", &["monitors", "image"]),
    ("secret", &["secretName"]),
    ("vsphereVolume", &["volumePath"]),
];

pub fn check(volume: &Field<'_>) {
    volume.at("name").require().spelt(DNS_LABEL);

    // A volume with no source is an `emptyDir`.
    let sources = volume.entries().filter(|(key, source)| **key != "name" && source.value.as_map().is_some());
    for (position, (key, source)) in sources.enumerate() {
        source.refuse_if(position > 0, "is a second source, and a volume can have only one");
        check_source(&source, key.as_str().unwrap_or_default());
    }
}

/// Checks one source, of a pod's volume or of a PersistentVolume.
pub fn check_source(source: &Field<'_>, kind: &str) {
    for key in REQUIRED.iter().filter(|(name, _)| *name == kind).flat_map(|(_, keys)| *keys) {
        source.at(key).require();
    }
    source.at("defaultMode").within(FILE_MODES);

    match kind {
        "configMap" | "secret" => check_keyed_files(source),
        "downwardAPI" => check_downward_files(source),
        "projected" => {
            let mut paths = FastSet::default();
            source.at("sources").items().for_each(|projection| check_projection(&projection, &mut paths));
        }
        "emptyDir" => {
            let limit = source.at("sizeLimit");
            limit.refuse_if(Quantity::of(limit.value).is_some_and(|size| size < Quantity::ZERO), "cannot be negative");
        }
        "ephemeral" => {
            let template = source.at("volumeClaimTemplate");
            if template.require_set().is_set() {
                metadata::check_labels_and_annotations(&template.at("metadata"));
                storage::check_claim(&template.at("spec"));
            }
        }
        "hostPath" | "local" => {
            source.at("path").spelt(DESCENDING_PATH);
            source.at("type").one_of(HOST_PATH_TYPES);
        }
        "nfs" => {
            let path = source.at("path");
            path.refuse_if(!path.is_empty() && !path.text().starts_with('/'), "must start with `/`");
        }
        _ => {}
    }
}

fn check_file(file: &Field<'_>) {
    let path = file.at("path");
    path.require().spelt(RELATIVE_PATH);
    path.refuse_if(path.text().starts_with("..") && !path.text().starts_with("../"), "cannot start with `..`");
    file.at("mode").within(FILE_MODES);
}

fn check_keyed_files(source: &Field<'_>) {
    for file in source.at("items").items() {
        file.at("key").require();
        check_file(&file);
    }
}

fn check_downward_files(source: &Field<'_>) {
    for file in source.at("items").items() {
        check_file(&file);
        file.choose_one(&["fieldRef", "resourceFieldRef"]);
        container::check_downward_source(&file, &["metadata.labels", "metadata.annotations"]);
        if let Some(reference) = file.given("resourceFieldRef") {
            reference.at("containerName").require();
        }
    }
}

/// Checks one source of a projected volume, given the paths of the files before it.
fn check_projection(projection: &Field<'_>, paths: &mut FastSet<String>) {
    let sources = projection.entries().filter(|(_, source)| source.is_set()).count();
    projection.refuse_if(sources > 1, "can have only one source");

    for source in ["configMap", "secret"].into_iter().filter_map(|key| projection.given(key)) {
        source.at("name").require();
        check_keyed_files(&source);
    }
    check_downward_files(&projection.at("downwardAPI"));
    for list in ["configMap.items", "secret.items", "downwardAPI.items"] {
        for file in projection.at(list).items() {
            let path = file.at("path");
            path.refuse_if(!paths.insert(path.text().to_owned()), "is taken by another file of the volume");
        }
    }
    if let Some(token) = projection.given("serviceAccountToken") {
        token.at("expirationSeconds").within(600..=1 << 32);
        check_file(&token);
    }
}
