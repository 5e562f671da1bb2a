//! One container of a pod: its ports, variables, mounts, probes, resources and privileges.

use super::{PORTS, PROTOCOLS, check_optional_port, check_port};
use crate::kube::field::{Field, integer};
use crate::kube::names::{
    ANNOTATION_KEY, DATA_KEY, DNS_LABEL, DNS_SUBDOMAIN, HEADER_NAME, PORT_NAME, QUALIFIED_NAME, RELATIVE_PATH,
    RELAXED_VARIABLE, STRICT_VARIABLE,
};
use crate::kube::quantity::Quantity;
use crate::kube::verdict::Cause;
use crate::model::{FastSet, nearest};

pub const USER_IDS: std::ops::RangeInclusive<i64> = 0..=i32::MAX as i64;
const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];
/// The fields of a pod that both a variable and a file can show.
const POD_METADATA: [&str; 3] = ["metadata.name", "metadata.namespace", "metadata.uid"];
const POD_FIELDS_FOR_VARIABLES: [&str; 7] = [
    "spec.nodeName",
    "spec.host",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

/// Checks a container, given the names of its pod's volumes.
pub fn check(container: &Field<'_>, volumes: &FastSet<&str>) {
    container.at("name").require().spelt(DNS_LABEL);
    container.at("image").require();
    container.at("imagePullPolicy").one_of(&["Always", "IfNotPresent", "Never"]);
    container.at("terminationMessagePolicy").one_of(&["File", "FallbackToLogsOnError"]);

    check_ports(&container.at("ports"));
    container.at("env").items().for_each(|variable| check_variable(&variable));
    container.at("envFrom").items().for_each(|source| check_variable_source(&source));
    check_mounts(container, volumes);
    check_resources(&container.at("resources"));
    if let Some(context) = container.given("securityContext") {
        check_security_context(&context);
    }

    for name in PROBES {
        if let Some(probe) = container.given(name) {
            check_probe(&probe, name);
        }
    }
    for hook in ["lifecycle.postStart", "lifecycle.preStop"].into_iter().filter_map(|path| container.given(path)) {
        hook.choose_one(&["exec", "httpGet", "tcpSocket", "sleep"]);
        check_handlers(&hook);
    }
}

/// Checks what an init container cannot have unless it stays as a sidecar.
pub fn check_init(container: &Field<'_>) {
    let policy = container.at("restartPolicy");
    if !container.since(35) {
        policy.exactly_one_of(&["Always"]);
    }
    if policy.text() != "Always" {
        for field in PROBES.into_iter().chain(["lifecycle"]).filter_map(|name| container.given(name)) {
            field.refuse("is not allowed in an init container without `restartPolicy: Always`");
        }
    }
}

fn check_ports(ports: &Field<'_>) {
    ports.unique("name");
    for port in ports.items() {
        port.at("name").spelt(PORT_NAME);
        port.at("containerPort").require().within(PORTS);
        check_optional_port(&port.at("hostPort"));
        port.at("protocol").one_of(PROTOCOLS);
    }
}

fn check_variable_name(name: &Field<'_>) {
    name.spelt(if name.since(32) { RELAXED_VARIABLE } else { STRICT_VARIABLE });
}

fn check_variable(variable: &Field<'_>) {
    check_variable_name(variable.at("name").require());
    let Some(source) = variable.given("valueFrom") else { return };

    variable.at("value").forbid("beside `valueFrom`");
    source.choose_one(&["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"]);
    for reference in ["configMapKeyRef", "secretKeyRef"].into_iter().filter_map(|key| source.given(key)) {
        reference.at("name").require().spelt(DNS_SUBDOMAIN);
        reference.at("key").require().spelt(DATA_KEY);
    }
    check_downward_source(&source, &POD_FIELDS_FOR_VARIABLES);
}

/// Checks the `fieldRef` or `resourceFieldRef` of a variable or a file, which may each show some further fields.
pub fn check_downward_source(source: &Field<'_>, further_fields: &[&str]) {
    if let Some(reference) = source.given("fieldRef") {
        reference.at("apiVersion").one_of(&["v1"]);
        let path = reference.at("fieldPath");
        let is_known = match path.require().text().strip_suffix("']").and_then(|start| start.split_once("['")) {
            Some(("metadata.labels", key)) => QUALIFIED_NAME.accepts(key),
            Some(("metadata.annotations", key)) => ANNOTATION_KEY.accepts(key),
            _ => path.is_empty() || POD_METADATA.contains(&path.text()) || further_fields.contains(&path.text()),
        };
        if !is_known {
            let hint = nearest(path.text(), POD_METADATA.iter().chain(further_fields));
            let problem = format!("must be a field that a pod can show, and is {}", path.quoted());
            path.report(Cause::Invalid, problem, hint.map(|nearest| format!("did you mean `{nearest}`?")));
        }
    }

    if let Some(reference) = source.given("resourceFieldRef") {
        let resource = reference.at("resource");
        let name = resource.require().text().strip_prefix("limits.").or(resource.text().strip_prefix("requests."));
        if !resource.is_empty() && !name.is_some_and(is_container_resource) {
            resource.refuse(format!("must be a limit or a request such as `limits.cpu`, and is {}", resource.quoted()));
        }
    }
}

fn check_variable_source(source: &Field<'_>) {
    check_variable_name(&source.at("prefix"));
    source.choose_one(&["configMapRef", "secretRef"]);
    for reference in ["configMapRef", "secretRef"].into_iter().filter_map(|key| source.given(key)) {
        // The server checks this name as a prefix, which may end in a hyphen.
        let name = reference.at("name");
        if !DNS_SUBDOMAIN.accepts(name.require().text().strip_suffix('-').unwrap_or_default()) {
            name.spelt(DNS_SUBDOMAIN);
        }
    }
}

fn check_volume_name(name: &Field<'_>, volumes: &FastSet<&str>) {
    if !name.require().is_empty() && !volumes.contains(name.text()) && name.has_room() {
        let mut known: Vec<&str> = volumes.iter().copied().collect();
        known.sort_unstable();
        let hint = match nearest(name.text(), known) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "add it to the pod's `volumes`".into(),
        };
        name.refuse_with_hint(format!("must name a volume of the pod, and is {}", name.quoted()), hint);
    }
}

fn check_mounts(container: &Field<'_>, volumes: &FastSet<&str>) {
    let mounts = container.at("volumeMounts");
    mounts.unique("mountPath");
    for mount in mounts.items() {
        check_volume_name(&mount.at("name"), volumes);
        mount.at("mountPath").require();
        mount.at("subPath").spelt(RELATIVE_PATH);
        mount.at("subPathExpr").spelt(RELATIVE_PATH);
        if !mount.at("subPath").is_empty() {
            mount.at("subPathExpr").forbid("beside `subPath`");
        }

        let propagation = mount.at("mountPropagation");
        propagation.exactly_one_of(&["None", "HostToContainer", "Bidirectional"]);
        if propagation.text() == "Bidirectional" && !container.at("securityContext.privileged").is_true() {
            propagation.refuse("can be `Bidirectional` only in a privileged container");
        }
    }

    let devices = container.at("volumeDevices");
    devices.unique("name");
    devices.unique("devicePath");
    for device in devices.items() {
        check_volume_name(&device.at("name"), volumes);
        device.at("devicePath").require();
    }
}

fn check_probe(probe: &Field<'_>, name: &str) {
    probe.choose_one(&["exec", "httpGet", "tcpSocket", "grpc"]);
    check_handlers(probe);
    for key in ["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"] {
        probe.at(key).at_least(0);
    }

    let grace = probe.at("terminationGracePeriodSeconds");
    if name == "readinessProbe" {
        grace.forbid("in a readiness probe");
    } else {
        grace.at_least(1);
        let threshold = probe.at("successThreshold");
        threshold.refuse_if(threshold.integer() > Some(1), "must be 1 in a liveness or startup probe");
    }
}

fn check_handlers(action: &Field<'_>) {
    if let Some(exec) = action.given("exec") {
        exec.at("command").require();
    }
    for connection in ["httpGet", "tcpSocket", "grpc"].into_iter().filter_map(|key| action.given(key)) {
        check_port(connection.at("port").require_set());
        connection.at("scheme").one_of(&["HTTP", "HTTPS"]);
        for header in connection.at("httpHeaders").items() {
            header.at("name").require().spelt(HEADER_NAME);
        }
    }
}

fn is_container_resource(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-")
}

/// Whether a resource comes from a device or a vendor, and is counted in whole units.
fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

pub fn check_resources(resources: &Field<'_>) {
    let limits = resources.at("limits");
    let requests = resources.at("requests");
    for (key, amount) in limits.entries().chain(requests.entries()) {
        let name = key.as_str().unwrap_or_default();
        if name.contains('/') {
            amount.keyed(key, QUALIFIED_NAME);
        } else if !is_container_resource(name) {
            let hint = "use `cpu`, `memory`, `ephemeral-storage`, `hugepages-SIZE` or a name with a domain";
            amount.report(Cause::Invalid, "is not a resource of a container", Some(hint.into()));
        }
        let quantity = Quantity::of(amount.value).unwrap_or(Quantity::ZERO);
        amount.refuse_if(quantity < Quantity::ZERO, "cannot be negative");
        amount.refuse_if(is_extended(name) && quantity.as_whole().is_none(), "must be a whole number");
    }

    for (key, request) in requests.entries() {
        let name = key.as_str().unwrap_or_default();
        // A key with null stands for a quantity of zero.
        let amount = |value| Quantity::of(value).unwrap_or(Quantity::ZERO);
        let limit = limits.value.get(key).map(amount);
        if is_extended(name) || name.starts_with("hugepages-") {
            request.refuse_if(limit != Some(amount(request.value)), "needs a limit of the same amount");
        } else if let Some(limit) = limit.filter(|limit| *limit < amount(request.value)) {
            request.refuse(format!("is above its limit of {}", limit.canonical(name != "cpu")));
        }
    }
}

fn check_security_context(context: &Field<'_>) {
    check_identity_and_profiles(context);
    if context.since(33) {
        context.at("procMount").exactly_one_of(&["Default", "Unmasked"]);
    }

    let escalation = context.at("allowPrivilegeEscalation");
    if escalation.value.as_bool() == Some(false) {
        escalation.refuse_if(context.at("privileged").is_true(), "cannot be false in a privileged container");
        let is_admin = context.at("capabilities.add").items().any(|capability| capability.text() == "CAP_SYS_ADMIN");
        escalation.refuse_if(is_admin, "cannot be false with the capability `CAP_SYS_ADMIN`");
    }
}

/// Checks what the security contexts of a pod and of a container have in common.
pub fn check_identity_and_profiles(context: &Field<'_>) {
    context.at("runAsUser").within(USER_IDS);
    context.at("runAsGroup").within(USER_IDS);
    for profile in ["seccompProfile", "appArmorProfile"].into_iter().filter_map(|key| context.given(key)) {
        let kind = profile.at("type");
        kind.require().one_of(&["Localhost", "RuntimeDefault", "Unconfined"]);
        let file = profile.at("localhostProfile");
        if kind.text() == "Localhost" {
            file.require_set();
        } else {
            file.refuse_if(file.is_set(), "is allowed only with the type `Localhost`");
        }
    }
}

/// The address on the node that a container's port takes, if it takes one.
pub fn host_address(port: &crate::model::Value) -> Option<(i64, &str, &str)> {
    let number = integer(port.dig("hostPort")).filter(|number| *number != 0)?;
    let protocol = port.dig("protocol").as_str().filter(|protocol| !protocol.is_empty()).unwrap_or("TCP");
    Some((number, protocol, port.str_at("hostIP")))
}
