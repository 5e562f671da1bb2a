//! The kinds that keep pods running: Deployment, StatefulSet, DaemonSet and the two kinds of replica set.

use super::{check_amount, check_share, pod, storage};
use crate::kube::field::Field;
use crate::kube::labels::{has_labels, selects};
use crate::kube::metadata;
use crate::kube::names::DNS_LABEL;

const DEFAULT_PROGRESS_DEADLINE: i64 = 600;

pub fn check_replica_set(spec: &Field<'_>) {
    check_common(spec);
    pod::check_template(&spec.at("template"), &[]);
}

pub fn check_replication_controller(spec: &Field<'_>) {
    spec.at("replicas").at_least(0);
    pod::check_template(spec.at("template").require(), &[]);
    let matches = has_labels(spec.at("template.metadata.labels").value, spec.at("selector").value);
    spec.at("selector").refuse_if(!matches, "does not match the labels of `spec.template`");
}

pub fn check_deployment(spec: &Field<'_>) {
    check_replica_set(spec);
    spec.at("revisionHistoryLimit").at_least(0);
    let deadline = spec.at("progressDeadlineSeconds");
    let ready_after = spec.at("minReadySeconds").integer().unwrap_or(0);
    let is_too_short = deadline.integer().unwrap_or(DEFAULT_PROGRESS_DEADLINE) <= ready_after;
    deadline.refuse_if(is_too_short, "must be above `minReadySeconds`");

    let strategy = spec.at("strategy");
    let rolling = strategy.at("rollingUpdate");
    strategy.at("type").one_of(&["RollingUpdate", "Recreate"]);
    if strategy.at("type").text() == "Recreate" {
        rolling.refuse_if(rolling.is_set(), "is not allowed with the type `Recreate`");
    } else {
        let amounts = [check_share(&rolling.at("maxUnavailable")), check_amount(&rolling.at("maxSurge"))];
        rolling.refuse_if(amounts == [Some(0), Some(0)], "cannot have both `maxUnavailable` and `maxSurge` at 0");
    }
}

pub fn check_daemon_set(spec: &Field<'_>) {
    check_replica_set(spec);
    spec.at("revisionHistoryLimit").at_least(0);

    let strategy = spec.at("updateStrategy");
    strategy.at("type").one_of(&["RollingUpdate", "OnDelete"]);
    if strategy.at("type").text() != "OnDelete" {
        let rolling = strategy.at("rollingUpdate");
        let unavailable = check_share(&rolling.at("maxUnavailable")).unwrap_or(1);
        let surge = check_share(&rolling.at("maxSurge")).unwrap_or(0);
        if (unavailable == 0) == (surge == 0) {
            let hint = "`maxUnavailable` is 1 and `maxSurge` is 0 unless they are stated";
            rolling.refuse_with_hint("must have exactly one of `maxUnavailable` and `maxSurge` above 0", hint);
        }
    }
}

pub fn check_stateful_set(spec: &Field<'_>) {
    check_common(spec);
    let claims = spec.at("volumeClaimTemplates");
    if spec.since(34) {
        pod::check_template(&spec.at("template"), claims.value.items());
        claims.items().for_each(|claim| storage::check_claim(&claim.at("spec")));
        spec.at("serviceName").spelt(DNS_LABEL);
    } else {
        // The set is accepted, and its pods are refused later.
        metadata::check_labels_and_annotations(&spec.at("template.metadata"));
    }

    spec.at("podManagementPolicy").one_of(&["OrderedReady", "Parallel"]);
    if spec.since(27) {
        spec.at("ordinals.start").at_least(0);
        spec.at("persistentVolumeClaimRetentionPolicy.whenDeleted").one_of(&["Retain", "Delete"]);
        spec.at("persistentVolumeClaimRetentionPolicy.whenScaled").one_of(&["Retain", "Delete"]);
    }

    let strategy = spec.at("updateStrategy");
    let rolling = strategy.at("rollingUpdate");
    if !spec.since(37) {
        strategy.at("type").one_of(&["RollingUpdate", "OnDelete"]);
    }
    rolling.at("partition").at_least(0);
    rolling.refuse_if(rolling.is_set() && strategy.at("type").text() == "OnDelete", "is not allowed with `OnDelete`");
}

/// Checks the counts, the selector, and that pods are kept running.
fn check_common(spec: &Field<'_>) {
    spec.at("replicas").at_least(0);
    spec.at("minReadySeconds").at_least(0);
    spec.at("template.spec.restartPolicy").one_of(&["Always"]);
    spec.at("template.spec.activeDeadlineSeconds").forbid("in pods that are kept running");

    let selector = spec.at("selector");
    if selector.at("matchLabels").is_empty() && selector.at("matchExpressions").is_empty() {
        let hint = "list labels of the pod template under `matchLabels`";
        selector.refuse_with_hint("is required, and cannot be empty", hint);
    } else {
        check_selector_of_template(spec);
    }
}

/// Checks that `selector` is valid and matches the labels of `template`.
pub fn check_selector_of_template(spec: &Field<'_>) {
    let selector = spec.at("selector");
    metadata::check_selector(&selector);
    if !selects(selector.value, spec.at("template.metadata.labels").value) {
        let hint = "give `template.metadata.labels` every label that the selector asks for";
        selector.refuse_with_hint("does not match the labels of its pod template", hint);
    }
}
