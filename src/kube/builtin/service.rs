//! Service.

use super::{PORTS, PROTOCOLS, check_optional_port, check_port};
use crate::kube::field::{Field, integer};
use crate::kube::metadata::check_labels;
use crate::kube::names::{CIDR, DNS_LABEL, DNS_SUBDOMAIN, IP_ADDRESS, QUALIFIED_NAME};
use crate::model::Value;

const LONGEST_AFFINITY_SECONDS: i64 = 86_400;

pub fn check(spec: &Field<'_>) {
    let stated_type = spec.at("type");
    stated_type.one_of(&["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"]);
    let service_type = stated_type.text_or("ClusterIP");

    check_ports(spec, service_type);
    check_addresses(spec, service_type);
    check_traffic(spec, service_type);
    check_labels(&spec.at("selector"));

    if service_type == "LoadBalancer" {
        spec.at("loadBalancerClass").exactly_spelt(QUALIFIED_NAME);
        for range in spec.at("loadBalancerSourceRanges").items().filter(|range| !CIDR.accepts(range.text().trim())) {
            range.exactly_spelt(CIDR);
        }
    } else {
        for key in ["loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"] {
            spec.at(key).forbid("unless the type is `LoadBalancer`");
        }
    }
}

fn is_headless(spec: &Field<'_>) -> bool {
    spec.at("clusterIP").text() == "None"
}

/// A port's number under that key, with its protocol.
fn numbered<'a>(port: &'a Value, key: &str) -> Option<(i64, &'a str)> {
    let protocol = port.dig("protocol").as_str().filter(|protocol| !protocol.is_empty()).unwrap_or("TCP");
    Some((integer(port.dig(key)).filter(|number| *number != 0)?, protocol))
}

fn check_ports(spec: &Field<'_>, service_type: &str) {
    let ports = spec.at("ports");
    if service_type != "ExternalName" && !is_headless(spec) {
        ports.require();
    }
    ports.unique("name");
    ports.unique_by("`port` and `protocol`", |port| numbered(port, "port"));
    ports.unique_by("`nodePort` and `protocol`", |port| numbered(port, "nodePort"));

    for port in ports.items() {
        let name = port.at("name");
        name.spelt(DNS_LABEL);
        name.refuse_if(name.is_empty() && ports.count() > 1, "is required where there are several ports");
        port.at("port").require().within(PORTS);
        port.at("protocol").one_of(PROTOCOLS);
        port.at("appProtocol").exactly_spelt(QUALIFIED_NAME);

        // An empty target is the port itself.
        let target = port.at("targetPort");
        if !target.is_empty() && target.integer() != Some(0) {
            check_port(&target);
        }
        let node_port = port.at("nodePort");
        check_optional_port(&node_port);
        if service_type == "ClusterIP" && node_port.integer().is_some_and(|number| number != 0) {
            node_port.refuse("is not allowed with the type `ClusterIP`");
        }
    }
}

fn check_addresses(spec: &Field<'_>, service_type: &str) {
    spec.at("externalIPs").items().for_each(|address| address.exactly_spelt(IP_ADDRESS));
    if service_type == "ExternalName" {
        let name = spec.at("externalName");
        if !DNS_SUBDOMAIN.accepts(name.require().text().strip_suffix('.').unwrap_or_default()) {
            name.spelt(DNS_SUBDOMAIN);
        }
        for key in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
            spec.at(key).forbid("with the type `ExternalName`");
        }
        return;
    }

    let address = spec.at("clusterIP");
    if !is_headless(spec) {
        address.spelt(IP_ADDRESS);
    } else if matches!(service_type, "NodePort" | "LoadBalancer") {
        address.refuse(format!("cannot be `None` with the type `{service_type}`"));
    }
    if let Some(first) = spec.at("clusterIPs").items().next() {
        first.refuse_if(first.text() != address.text(), "must equal `clusterIP`");
    }

    spec.at("ipFamilyPolicy").exactly_one_of(&["SingleStack", "PreferDualStack", "RequireDualStack"]);
    let families = spec.at("ipFamilies");
    families.items().for_each(|family| family.exactly_one_of(&["IPv4", "IPv6"]));
    families.unique_by("family", Value::as_text);
}

fn check_traffic(spec: &Field<'_>, service_type: &str) {
    let affinity = spec.at("sessionAffinity");
    affinity.one_of(&["None", "ClientIP"]);
    if affinity.text() == "ClientIP" {
        spec.at("sessionAffinityConfig.clientIP.timeoutSeconds").within(1..=LONGEST_AFFINITY_SECONDS);
    }
    if spec.since(31) {
        spec.at("trafficDistribution").exactly_one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]);
    }
    spec.at("internalTrafficPolicy").exactly_one_of(&["Cluster", "Local"]);

    let policy = spec.at("externalTrafficPolicy");
    let has_external_addresses = service_type == "ClusterIP" && !spec.at("externalIPs").is_empty();
    if matches!(service_type, "NodePort" | "LoadBalancer") || has_external_addresses {
        policy.one_of(&["Cluster", "Local"]);
    } else {
        policy.forbid("in a Service that cannot be reached from outside");
    }

    let health_port = spec.at("healthCheckNodePort");
    check_optional_port(&health_port);
    if (service_type, policy.text()) != ("LoadBalancer", "Local") && health_port.integer().is_some_and(|port| port != 0)
    {
        health_port.refuse("is allowed only with the type `LoadBalancer` and `externalTrafficPolicy: Local`");
    }
}
