//! Ingress, IngressClass, NetworkPolicy and the two kinds of endpoints.

use std::net::IpAddr;

use super::{PORTS, PROTOCOLS, check_port};
use crate::kube::field::Field;
use crate::kube::metadata::check_selector;
use crate::kube::names::{
    CIDR, DNS_1035_LABEL, DNS_LABEL, DNS_SUBDOMAIN, HOST_OR_WILDCARD, IP_ADDRESS, PATH_SEGMENT, PORT_NAME,
    QUALIFIED_NAME, parse_cidr, parse_ip,
};

const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
const LONGEST_CONTROLLER: usize = 250;

pub fn check_ingress(spec: &Field<'_>) {
    match spec.given("defaultBackend") {
        Some(backend) => check_backend(&backend),
        None => spec.refuse_if(spec.at("rules").is_empty(), "needs `rules` or a `defaultBackend`"),
    }
    spec.at("ingressClassName").exactly_spelt(DNS_SUBDOMAIN);
    for tls in spec.at("tls").items() {
        tls.at("hosts").items().for_each(|host| host.exactly_spelt(HOST_OR_WILDCARD));
        tls.at("secretName").spelt(DNS_SUBDOMAIN);
    }

    for rule in spec.at("rules").items() {
        let host = rule.at("host");
        host.spelt(HOST_OR_WILDCARD);
        host.refuse_if(parse_ip(host.text()).is_some(), "must be a host name, and is an IP address");
        if let Some(http) = rule.given("http") {
            http.at("paths").require().items().for_each(|path| check_path(&path));
        }
    }
}

pub fn check_new_ingress(ingress: &Field<'_>) {
    let class = ingress.at("spec.ingressClassName");
    let annotated = ingress.value.dig("metadata.annotations").get(CLASS_ANNOTATION);
    if class.is_set() && annotated.is_some_and(|annotated| annotated != class.value) {
        class.refuse(format!("differs from the annotation `{CLASS_ANNOTATION}`"));
    }
}

fn check_path(entry: &Field<'_>) {
    let path_type = entry.at("pathType");
    path_type.require().one_of(&["Exact", "Prefix", "ImplementationSpecific"]);
    check_backend(&entry.at("backend"));

    let path = entry.at("path");
    let text = path.text();
    let is_plain = matches!(path_type.text(), "Exact" | "Prefix");
    path.refuse_if((is_plain || !text.is_empty()) && !text.starts_with('/'), "must start with `/`");
    if is_plain {
        let inner = ["//", "/./", "/../", "%2f", "%2F"].into_iter().find(|part| text.contains(part));
        if let Some(part) = inner.or(["/..", "/."].into_iter().find(|end| text.ends_with(end))) {
            path.refuse(format!("cannot hold `{part}`"));
        }
    }
}

fn check_backend(backend: &Field<'_>) {
    backend.choose_one(&["service", "resource"]);
    if let Some(resource) = backend.given("resource") {
        check_typed_reference(&resource);
    }
    let Some(service) = backend.given("service") else { return };
    service.at("name").require().spelt(if service.since(36) { DNS_LABEL } else { DNS_1035_LABEL });

    let port = service.at("port");
    let has_number = port.at("number").integer().is_some_and(|number| number != 0);
    port.refuse_if(has_number != port.at("name").is_empty(), "must have exactly one of `name` or `number`");
    port.at("name").spelt(PORT_NAME);
    if has_number {
        port.at("number").within(PORTS);
    }
}

fn check_typed_reference(reference: &Field<'_>) {
    reference.at("apiGroup").exactly_spelt(DNS_SUBDOMAIN);
    reference.at("kind").require().spelt(PATH_SEGMENT);
    reference.at("name").require().spelt(PATH_SEGMENT);
}

pub fn check_ingress_class(spec: &Field<'_>) {
    let controller = spec.at("controller");
    let is_in_path = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte);
    let is_valid = controller.text().split_once('/').is_some_and(|(domain, path)| {
        DNS_SUBDOMAIN.accepts(domain) && !path.is_empty() && path.bytes().all(is_in_path)
    });
    if !is_valid || controller.text().len() > LONGEST_CONTROLLER {
        controller
            .refuse(format!("must be a domain and a path such as `acme.io/edge`, and is {}", controller.quoted()));
    }

    let Some(parameters) = spec.given("parameters") else { return };
    check_typed_reference(&parameters);
    parameters.at("scope").exactly_one_of(&["Cluster", "Namespace"]);
    if parameters.at("scope").text() == "Namespace" {
        parameters.at("namespace").require().spelt(DNS_LABEL);
    } else {
        parameters.at("namespace").forbid("unless the scope is `Namespace`");
    }
}

pub fn check_policy(spec: &Field<'_>) {
    check_selector(&spec.at("podSelector"));
    let types = spec.at("policyTypes");
    types.refuse_if(types.count() > 2, "may have two items at most");
    types.items().for_each(|one| one.exactly_one_of(&["Ingress", "Egress"]));

    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        for rule in spec.at(direction).items() {
            rule.at("ports").items().for_each(|port| check_policy_port(&port));
            rule.at(peers).items().for_each(|peer| check_peer(&peer));
        }
    }
}

fn check_policy_port(entry: &Field<'_>) {
    entry.at("protocol").exactly_one_of(PROTOCOLS);
    check_port(&entry.at("port"));
    if let Some(end) = entry.given("endPort") {
        match entry.at("port").integer() {
            Some(start) => end.within(start..=*PORTS.end()),
            None => end.refuse("needs a `port` that is a number"),
        }
    }
}

fn check_peer(peer: &Field<'_>) {
    let selectors = [peer.at("podSelector"), peer.at("namespaceSelector")];
    selectors.iter().for_each(check_selector);
    let has_selector = selectors.iter().any(Field::is_set);
    let Some(block) = peer.given("ipBlock") else {
        return peer.refuse_if(!has_selector, "needs `podSelector`, `namespaceSelector` or `ipBlock`");
    };

    block.refuse_if(has_selector, "cannot stand beside a selector");
    block.at("cidr").require().spelt(CIDR);
    for exception in block.at("except").items() {
        exception.exactly_spelt(CIDR);
        if let (Some(outer), Some(inner)) = (parse_cidr(block.at("cidr").text()), parse_cidr(exception.text())) {
            exception.refuse_if(!lies_strictly_inside(inner, outer), "must lie strictly inside `cidr`");
        }
    }
}

fn lies_strictly_inside((inner, inner_length): (IpAddr, u8), (outer, outer_length): (IpAddr, u8)) -> bool {
    let common_bits = match (inner, outer) {
        (IpAddr::V4(inner), IpAddr::V4(outer)) => (inner.to_bits() ^ outer.to_bits()).leading_zeros(),
        (IpAddr::V6(inner), IpAddr::V6(outer)) => (inner.to_bits() ^ outer.to_bits()).leading_zeros(),
        _ => return false,
    };
    inner_length > outer_length && common_bits >= outer_length.into()
}

fn check_endpoint_ports(ports: &Field<'_>) {
    for port in ports.items() {
        port.at("name").spelt(DNS_LABEL);
        port.at("protocol").one_of(PROTOCOLS);
        port.at("appProtocol").exactly_spelt(QUALIFIED_NAME);
    }
}

pub fn check_endpoints(endpoints: &Field<'_>) {
    for subset in endpoints.at("subsets").items() {
        let lists = [subset.at("addresses"), subset.at("notReadyAddresses")];
        subset.refuse_if(lists.iter().all(Field::is_empty), "needs `addresses` or `notReadyAddresses`");
        for address in lists.iter().flat_map(Field::items) {
            address.at("ip").require().spelt(IP_ADDRESS);
            address.at("hostname").spelt(DNS_LABEL);
            address.at("nodeName").exactly_spelt(DNS_SUBDOMAIN);
        }

        let ports = subset.at("ports");
        check_endpoint_ports(&ports);
        for port in ports.items() {
            port.at("port").require().within(PORTS);
            let name = port.at("name");
            name.refuse_if(name.is_empty() && ports.count() > 1, "is required where there are several ports");
        }
    }
}

pub fn check_endpoint_slice(slice: &Field<'_>) {
    let address_type = slice.at("addressType");
    address_type.require().one_of(&["IPv4", "IPv6", "FQDN"]);
    for endpoint in slice.at("endpoints").items() {
        for address in endpoint.at("addresses").require().items().filter(|_| address_type.text() != "FQDN") {
            address.exactly_spelt(IP_ADDRESS);
        }
    }
    check_endpoint_ports(&slice.at("ports"));
    slice.at("ports").unique_by("`name`", |port| Some(port.str_at("name")));
}
