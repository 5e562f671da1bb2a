//! The rules that Kubernetes' own code has for its kinds, beyond their types. They follow `pkg/apis/*/validation`.
//!
//! The server fills in defaults first. These rules read the object as it is written, which saves a copy, and so each
//! names the default that it assumes. Fields behind an alpha feature gate have no rules, as the server drops them.

mod autoscaling;
mod config;
mod container;
mod jobs;
mod network;
mod pod;
mod rbac;
mod route;
mod schedule;
mod scheduling;
mod service;
mod storage;
mod volumes;
mod webhooks;
mod workloads;

use super::field::Field;
use super::names::{PORT_NAME, parse_digits};
use super::{custom, metadata};
pub(super) use storage::NOT_VOLUME_SOURCES;

const PROTOCOLS: &[&str] = &["TCP", "UDP", "SCTP"];
const PORTS: std::ops::RangeInclusive<i64> = 1..=65_535;

/// Applies the rules of the object's kind, if it has any.
pub(super) fn check(object: &Field<'_>, api_version: &str, kind: &str) {
    let spec = object.at("spec");
    match (api_version, kind) {
        ("v1", "ConfigMap") => config::check_config_map(object),
        ("v1", "Endpoints") => network::check_endpoints(object),
        ("v1", "LimitRange") => config::check_limit_range(&spec),
        ("v1", "PersistentVolume") => storage::check_volume(&spec),
        ("v1", "PersistentVolumeClaim") => storage::check_claim(&spec),
        ("v1", "Pod") => pod::check_pod(&spec),
        ("v1", "PodTemplate") => pod::check_template(&object.at("template"), &[]),
        ("v1", "ReplicationController") => workloads::check_replication_controller(&spec),
        ("v1", "ResourceQuota") => config::check_quota(&spec),
        ("v1", "Secret") => config::check_secret(object),
        ("v1", "Service") => service::check(&spec),
        ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            webhooks::check_configuration(object);
        }
        ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy") => webhooks::check_policy(&spec),
        ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding") => webhooks::check_binding(&spec),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition") => custom::check_definition(object),
        ("apiregistration.k8s.io/v1", "APIService") => webhooks::check_api_service(object),
        ("apps/v1", "DaemonSet") => workloads::check_daemon_set(&spec),
        ("apps/v1", "Deployment") => workloads::check_deployment(&spec),
        ("apps/v1", "ReplicaSet") => workloads::check_replica_set(&spec),
        ("apps/v1", "StatefulSet") => workloads::check_stateful_set(&spec),
        (_, "HorizontalPodAutoscaler") => autoscaling::check(&spec),
        ("batch/v1", "CronJob") => jobs::check_cron_job(object),
        ("batch/v1", "Job") => jobs::check_job(object),
        ("discovery.k8s.io/v1", "EndpointSlice") => network::check_endpoint_slice(object),
        ("networking.k8s.io/v1", "Ingress") => network::check_ingress(&spec),
        ("networking.k8s.io/v1", "IngressClass") => network::check_ingress_class(&spec),
        ("networking.k8s.io/v1", "NetworkPolicy") => network::check_policy(&spec),
        ("node.k8s.io/v1", "RuntimeClass") => scheduling::check_runtime_class(object),
        ("operators.coreos.com/v1", "OperatorGroup") => {
            spec.at("upgradeStrategy").exactly_one_of(&["Default", "TechPreviewUnsafeFailForward"]);
        }
        ("policy/v1", "PodDisruptionBudget") => check_disruption_budget(&spec),
        ("rbac.authorization.k8s.io/v1", "ClusterRole" | "Role") => rbac::check_role(object, kind),
        ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding" | "RoleBinding") => rbac::check_binding(object, kind),
        ("route.openshift.io/v1", "Route") => route::check(&spec),
        ("scheduling.k8s.io/v1", "PriorityClass") => scheduling::check_priority_class(object),
        ("storage.k8s.io/v1", "CSIDriver") => storage::check_driver(&spec),
        ("storage.k8s.io/v1", "StorageClass") => storage::check_class(object),
        _ => {}
    }
}

/// Applies the rules that hold only for an object that does not exist yet.
pub(super) fn check_new(object: &Field<'_>, api_version: &str, kind: &str) {
    if (api_version, kind) == ("networking.k8s.io/v1", "Ingress") {
        network::check_new_ingress(object);
    }
}

fn check_disruption_budget(spec: &Field<'_>) {
    let has_both = spec.at("minAvailable").is_set() && spec.at("maxUnavailable").is_set();
    spec.refuse_if(has_both, "cannot have both `minAvailable` and `maxUnavailable`");
    check_share(&spec.at("minAvailable"));
    check_share(&spec.at("maxUnavailable"));
    metadata::check_selector(&spec.at("selector"));
    if spec.since(27) {
        spec.at("unhealthyPodEvictionPolicy").exactly_one_of(&["AlwaysAllow", "IfHealthyBudget"]);
    }
}

/// The number in `25%`.
fn percentage(text: &str) -> Option<i64> {
    parse_digits(text.strip_suffix('%')?)
}

/// Checks a count of pods that may be a percentage. Returns its number.
fn check_amount(amount: &Field<'_>) -> Option<i64> {
    amount.at_least(0);
    let Some(text) = amount.value.as_str() else { return amount.integer() };
    if percentage(text).is_none() {
        amount.refuse(format!("must be a number or a percentage such as `25%`, and is the string {}", amount.quoted()));
    }
    percentage(text)
}

/// The same, for one that cannot be above 100%.
fn check_share(share: &Field<'_>) -> Option<i64> {
    share.refuse_if(percentage(share.text()).is_some_and(|percent| percent > 100), "cannot be above 100%");
    check_amount(share)
}

/// Checks a port that is given by its number or by its name.
fn check_port(port: &Field<'_>) {
    port.within(PORTS);
    port.exactly_spelt(PORT_NAME);
}

/// Checks a port's number where 0 stands for none.
fn check_optional_port(port: &Field<'_>) {
    if port.integer() != Some(0) {
        port.within(PORTS);
    }
}
