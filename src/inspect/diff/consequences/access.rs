//! What a new or changed object allows that was not allowed before: rights, privileges, and ways in from outside.

use super::listed;
use crate::inspect::cluster::pods::Pods;
use crate::kube::group_of;
use crate::model::{FastSet, Value};

/// A rule with more combinations of group, resource and verb counts as a gain unless it is there unchanged.
const MOST_COMBINATIONS: usize = 2_000;

/// The gain in words, if there is one.
pub(super) fn gain(old: Option<&Value>, new: &Value) -> Option<String> {
    let old = old.unwrap_or(&Value::Null);
    let anew = |facts: fn(&Value) -> Vec<String>| {
        let known: FastSet<String> = facts(old).into_iter().collect();
        facts(new).into_iter().filter(|fact| !known.contains(fact)).collect::<Vec<_>>()
    };
    let (start, gains) = match (group_of(new.str_at("apiVersion")), new.str_at("kind")) {
        ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => ("it now allows".to_owned(), new_rights(old, new)),
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
            let keeps_role = old.dig("roleRef.name") == new.dig("roleRef.name")
                && old.dig("roleRef.kind") == new.dig("roleRef.kind");
            (
                format!("it gives `{}` to", new.str_at("roleRef.name")),
                if keeps_role { anew(subjects) } else { subjects(new) },
            )
        }
        ("security.openshift.io", "SecurityContextConstraints") => {
            ("it now allows".to_owned(), anew(constraint_grants))
        }
        ("", "Service") => ("it is reachable from outside, by".to_owned(), anew(service_openings)),
        ("networking.k8s.io", "Ingress") | ("route.openshift.io", "Route") => {
            ("it is reachable from outside, at".to_owned(), anew(hosts))
        }
        ("gateway.networking.k8s.io", "HTTPRoute" | "GRPCRoute" | "TLSRoute") => {
            ("it is reachable by a gateway, at".to_owned(), anew(hosts))
        }
        _ if Pods::of(new).is_some() => {
            let mut gains = anew(privileges);
            let kept: FastSet<String> = safeguards(new).into_iter().collect();
            gains.extend(
                safeguards(old)
                    .into_iter()
                    .filter(|one| !kept.contains(one))
                    .map(|lost| format!("freedom from {lost}")),
            );
            ("its pods gain".to_owned(), gains)
        }
        _ => return None,
    };
    (!gains.is_empty()).then(|| format!("{start} {}", listed(gains)))
}

fn texts<'a>(value: &'a Value, path: &str) -> impl Iterator<Item = &'a str> + Clone {
    value.dig(path).items().iter().filter_map(Value::as_str)
}

/// "get, list on secrets" for each resource on which the role can do more.
fn new_rights(old: &Value, new: &Value) -> Vec<String> {
    let earlier = old.dig("rules").items();
    let mut gains = Vec::new();
    for rule in new.dig("rules").items().iter().filter(|rule| !earlier.contains(rule)) {
        let lists = |other: &Value, key: &str, wanted: &str| texts(other, key).any(|one| one == wanted || one == "*");
        let covers_names = |other: &Value| {
            let names = texts(rule, "resourceNames");
            other.dig("resourceNames").items().is_empty()
                || (names.clone().count() > 0 && names.clone().all(|name| lists(other, "resourceNames", name)))
        };
        let size: usize = ["apiGroups", "resources", "verbs"].iter().map(|key| rule.dig(key).items().len()).product();

        for key in ["resources", "nonResourceURLs"] {
            for target in texts(rule, key) {
                let had = |group: Option<&str>, verb: &str| {
                    let fits = |other: &&Value| {
                        lists(other, key, target) && lists(other, "verbs", verb) && covers_names(other)
                    };
                    size <= MOST_COMBINATIONS
                        && earlier
                            .iter()
                            .filter(fits)
                            .any(|other| group.is_none_or(|group| lists(other, "apiGroups", group)))
                };
                let is_new =
                    |verb: &&str| !had(None, verb) || texts(rule, "apiGroups").any(|group| !had(Some(group), verb));
                let verbs: Vec<&str> = texts(rule, "verbs").filter(is_new).collect();
                if !verbs.is_empty() {
                    gains.push(format!("`{}` on `{target}`", verbs.join(" ")));
                }
            }
        }
    }
    let aggregates = |role: &Value| role.dig("aggregationRule.clusterRoleSelectors").items().to_vec();
    if aggregates(new).iter().any(|selector| !aggregates(old).contains(selector)) {
        gains.push("what further ClusterRoles allow".into());
    }
    gains
}

fn subjects(binding: &Value) -> Vec<String> {
    let subject = |one: &Value| match one.str_at("namespace") {
        "" => format!("the {} `{}`", one.str_at("kind"), one.str_at("name")),
        namespace => format!("the {} `{namespace}/{}`", one.str_at("kind"), one.str_at("name")),
    };
    binding.dig("subjects").items().iter().map(subject).collect()
}

fn constraint_grants(constraints: &Value) -> Vec<String> {
    let mut grants = Vec::new();
    for (key, value) in constraints.as_map().into_iter().flat_map(|fields| fields.iter()) {
        if key.starts_with(b"allow") && value.as_bool() == Some(true) {
            grants.push(format!("`{key}`"));
        } else if value.str_at("type") == "RunAsAny" {
            grants.push(format!("any `{key}`"));
        }
    }
    for key in ["users", "groups", "allowedCapabilities", "volumes"] {
        grants.extend(texts(constraints, key).map(|one| format!("`{one}` among its {key}")));
    }
    grants
}

fn service_openings(service: &Value) -> Vec<String> {
    let spec = service.dig("spec");
    let mut openings: Vec<String> =
        texts(spec, "externalIPs").map(|address| format!("the address `{address}`")).collect();
    let way = match spec.str_at("type") {
        "LoadBalancer" => "a load balancer",
        "NodePort" => "a node port",
        _ => return openings,
    };
    for port in spec.dig("ports").items() {
        if let Value::Int(number) = port.dig("port") {
            let ranges: Vec<&str> = texts(spec, "loadBalancerSourceRanges").collect();
            if ranges.is_empty() {
                openings.push(format!("{way} for port {number}"));
            }
            openings.extend(ranges.iter().map(|range| format!("{way} for port {number} from `{range}`")));
        }
    }
    openings
}

fn hosts(object: &Value) -> Vec<String> {
    let spec = object.dig("spec");
    let mut hosts: Vec<&str> = match object.str_at("kind") {
        "" => return Vec::new(),
        "Ingress" => spec.dig("rules").items().iter().map(|rule| rule.str_at("host")).collect(),
        "Route" => vec![spec.str_at("host")],
        _ => texts(spec, "hostnames").collect(),
    };
    if hosts.is_empty() {
        hosts.push("");
    }
    hosts
        .into_iter()
        .map(|host| if host.is_empty() { "a host that it does not name".into() } else { format!("`{host}`") })
        .collect()
}

fn is_true(value: &Value, path: &str) -> bool {
    value.dig(path).as_bool() == Some(true)
}

fn privileges(workload: &Value) -> Vec<String> {
    let Some(pods) = Pods::of(workload) else { return Vec::new() };
    let spec = pods.spec();
    let mut found: Vec<String> = ["hostNetwork", "hostPID", "hostIPC"]
        .into_iter()
        .filter(|key| is_true(spec, key))
        .map(|key| format!("`{key}`"))
        .collect();
    let host_paths = spec.dig("volumes").items().iter().filter_map(|volume| volume.dig("hostPath.path").as_str());
    found.extend(host_paths.map(|path| format!("the node's `{path}`")));

    for context in pods.containers().chain([spec]).map(|holder| holder.dig("securityContext")) {
        let flags = ["privileged", "allowPrivilegeEscalation"].into_iter().filter(|key| is_true(context, key));
        found.extend(flags.map(|key| format!("`{key}`")));
        found.extend(texts(context, "capabilities.add").map(|capability| format!("the capability `{capability}`")));
        if context.dig("runAsUser") == &Value::Int(0) {
            found.push("the user root".into());
        }
    }
    for port in pods.containers().flat_map(|container| container.dig("ports").items()) {
        if let Value::Int(number @ 1..) = port.dig("hostPort") {
            found.push(format!("the node's port {number}"));
        }
    }
    found
}

/// The limits that hold for every container.
fn safeguards(workload: &Value) -> Vec<String> {
    let Some(pods) = Pods::of(workload) else { return Vec::new() };
    let holds = |key: &str, wanted: bool| {
        let shared = pods.spec().dig("securityContext").dig(key).as_bool();
        pods.containers()
            .all(|container| container.dig("securityContext").dig(key).as_bool().or(shared) == Some(wanted))
    };
    let limits = [("runAsNonRoot", true), ("allowPrivilegeEscalation", false)];
    limits
        .into_iter()
        .filter(|(key, wanted)| holds(key, *wanted))
        .map(|(key, wanted)| format!("`{key}: {wanted}`"))
        .collect()
}
