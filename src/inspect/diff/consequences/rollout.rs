//! Which pods a change replaces, and which it leaves running with old settings.

use super::{Change, Kind, is_same, listed};
use crate::inspect::cluster::Item;
use crate::inspect::cluster::pods::Pods;
use crate::kube::with_kept_account;
use crate::model::{FastMap, FastSet, Map, Text, Value};

/// The kinds that replace their pods when their template changes.
const ROLLING: [&str; 5] = ["DaemonSet", "Deployment", "DeploymentConfig", "Rollout", "StatefulSet"];
/// Annotations that start so have a controller restart the workload when its settings change.
const RELOADERS: [&str; 4] = ["reloader.stakater.com/", "configmap.reloader.", "secret.reloader.", "wave.pusher.com/"];

/// A container that gets another image.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ImageChange {
    pub before: String,
    pub after: String,
}

fn image_changes(old: Pods<'_>, new: Pods<'_>) -> Vec<ImageChange> {
    let earlier: FastMap<&str, &str> = old.containers().map(|one| (one.str_at("name"), one.str_at("image"))).collect();
    let change = |container: &Value| {
        let before = *earlier.get(container.str_at("name"))?;
        let after = container.str_at("image");
        (before != after).then(|| ImageChange { before: before.to_owned(), after: after.to_owned() })
    };
    new.containers().filter_map(change).collect()
}

/// The names of the fields in which two pod templates differ, as far down as a reader needs.
fn changed_parts(old: &Value, new: &Value, name: &str, parts: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Map(was), Value::Map(is))
            if matches!(name, "" | "metadata" | "spec" | "containers" | "initContainers") =>
        {
            for key in is.keys().chain(was.keys().filter(|key| !is.contains(key))) {
                changed_parts(
                    was.get(key).unwrap_or(&Value::Null),
                    is.get(key).unwrap_or(&Value::Null),
                    &key.lossy(),
                    parts,
                );
            }
        }
        (Value::List(was), Value::List(is)) if name.ends_with("ontainers") && was.len() == is.len() => {
            was.iter().zip(is.iter()).for_each(|(was, is)| changed_parts(was, is, name, parts));
        }
        // The server copies `serviceAccountName` into this.
        _ if name == "serviceAccount" => {}
        _ => parts.push(format!("`{name}`")),
    }
}

/// What differs in the pod template as the server stores it, so that stating a default is no change.
fn template_changes(change: &Change<'_>, old: &Item<'_>, new: &Item<'_>) -> Vec<String> {
    let mut parts = Vec::new();
    if !is_same(old, new) {
        let stored = |object: &Value| change.after.server.stored(object).dig("spec.template").clone();
        changed_parts(&stored(old.object()), &stored(&with_kept_account(new.object(), old.object())), "", &mut parts);
    }
    parts
}

fn has_running_pods(workload: &Item<'_>) -> bool {
    ROLLING.contains(&workload.kind) && workload.object().dig("spec.replicas") != &Value::Int(0)
}

/// Notes a workload's new images, and whether its pods are replaced.
pub(super) fn find_restart(change: &mut Change<'_>, old: &Item<'_>, new: &Item<'_>) {
    let (Some(was), Some(is)) = (Pods::of(old.object()), Pods::of(new.object())) else { return };
    let images = image_changes(was, is).into_iter();
    change.effects.images.extend(images.map(|image| (new.owner.name().to_owned(), image)));

    let parts = template_changes(change, old, new);
    if parts.is_empty() || !has_running_pods(old) || !has_running_pods(new) {
        return;
    }
    let spec = new.object().dig("spec");
    if spec.str_at("updateStrategy.type") == "OnDelete" || spec.dig("paused").as_bool() == Some(true) {
        change.add(
            Kind::Stale,
            new,
            format!("its pods are not replaced by themselves, and keep their old {}", listed(parts)),
        );
    } else {
        let manner = if spec.str_at("strategy.type") == "Recreate" { " all at once" } else { "" };
        change.add(Kind::Restart, new, format!("its pods are replaced{manner}, for a change of {}", listed(parts)));
    }
}

/// The keys of a ConfigMap or Secret whose content differs.
fn changed_keys(old: &Value, new: &Value) -> FastSet<Text> {
    let mut keys = FastSet::default();
    for field in ["data", "binaryData"] {
        let was = old.dig(field);
        let is = new.dig(field);
        let all = [was, is].into_iter().filter_map(Value::as_map).flat_map(Map::keys);
        keys.extend(all.filter(|key| was.get(key) != is.get(key)).cloned());
    }
    keys
}

/// Notes each workload that stays as it is while a ConfigMap or Secret changes that its pods read only at their start.
pub(super) fn find_stale(change: &mut Change<'_>) {
    let after = change.after;
    let mut changed = FastMap::default();
    for item in after.of_kind("", "ConfigMap").chain(after.of_kind("", "Secret")) {
        if let Some(old) = change.old.get(&item.identity()).filter(|old| !is_same(old, item)) {
            let keys = changed_keys(&after.server.stored(old.object()), &after.server.stored(item.object()));
            changed.insert([item.kind, item.namespace, item.name], keys);
        }
    }

    for workload in after.items.iter().filter(|item| !changed.is_empty() && has_running_pods(item)) {
        let (Some(pods), Some(old)) = (Pods::of(workload.object()), change.old.get(&workload.identity())) else {
            continue;
        };
        let mut outdated = Vec::new();
        for one in pods.uses().into_iter().filter(|one| one.is_read_at_start) {
            let Some(keys) = changed.get(&[one.kind, workload.namespace, one.name]) else { continue };
            if one.key.map_or(!keys.is_empty(), |key| keys.contains(key.as_bytes())) {
                outdated.push(format!("the {} `{}`", one.kind, one.name));
            }
        }

        let annotated = [workload.object(), pods.template].map(|holder| holder.dig("metadata.annotations"));
        let mut annotations = annotated.into_iter().filter_map(Value::as_map).flat_map(Map::keys);
        if outdated.is_empty() || !template_changes(change, old, workload).is_empty() {
            continue;
        }
        if annotations.any(|key| RELOADERS.iter().any(|start| key.starts_with(start.as_bytes()))) {
            change.add(
                Kind::Restart,
                workload,
                format!("a reloader replaces its pods, for a change of {}", listed(outdated)),
            );
        } else {
            change.add(
                Kind::Stale,
                workload,
                format!("its pods are not replaced, and read {} only at their start", listed(outdated)),
            );
        }
    }
}
