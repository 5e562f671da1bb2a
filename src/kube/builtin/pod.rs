//! A pod's `spec`, wherever it stands.

use super::container::{self, USER_IDS};
use super::{scheduling, volumes};
use crate::kube::field::Field;
use crate::kube::metadata;
use crate::kube::names::{DNS_LABEL, DNS_SUBDOMAIN, IP_ADDRESS, QUALIFIED_NAME};
use crate::model::{FastSet, Value};

const MOST_NAME_SERVERS: usize = 3;
const MOST_SEARCH_DOMAINS: usize = 32;

/// Checks the `spec` of a Pod, which has a rule more than that of a template.
pub fn check_pod(spec: &Field<'_>) {
    check_spec(spec, &[]);
    for list in ["initContainers", "containers"] {
        for container in spec.at(list).items() {
            let image = container.at("image");
            image.refuse_if(image.text() != image.text().trim(), "cannot start or end with white space");
        }
    }
}

/// Checks a pod template. Each of a StatefulSet's `claim_templates` counts as a volume.
pub fn check_template(template: &Field<'_>, claim_templates: &[Value]) {
    metadata::check_labels_and_annotations(&template.at("metadata"));
    check_spec(&template.at("spec"), claim_templates);
}

fn check_spec(spec: &Field<'_>, claim_templates: &[Value]) {
    let claims = claim_templates.iter().filter_map(|claim| claim.dig("metadata.name").as_str());
    let mut volume_names: FastSet<&str> = claims.collect();
    let own_volumes = spec.at("volumes");
    // A claim template replaces a volume of its name before anything is checked.
    for volume in own_volumes.items().filter(|volume| !volume_names.contains(volume.at("name").text())) {
        volumes::check(&volume);
    }
    own_volumes.unique_by("`name`", |volume| volume.dig("name").as_str().filter(|name| !volume_names.contains(name)));
    volume_names.extend(own_volumes.value.items().iter().filter_map(|volume| volume.dig("name").as_str()));

    check_containers(spec, &volume_names);
    check_network(spec);
    scheduling::check_pod(spec);
    if let Some(context) = spec.given("securityContext") {
        check_security_context(&context);
    }

    spec.at("restartPolicy").one_of(&["Always", "OnFailure", "Never"]);
    spec.at("activeDeadlineSeconds").within(1..=i32::MAX.into());
    spec.at("serviceAccountName").spelt(DNS_SUBDOMAIN);
    if spec.at("serviceAccountName").is_empty() {
        spec.at("serviceAccount").spelt(DNS_SUBDOMAIN);
    }
    spec.at("runtimeClassName").exactly_spelt(DNS_SUBDOMAIN);
    if let Some(system) = spec.given("os") {
        system.at("name").require().one_of(&["linux", "windows"]);
    }
    for gate in spec.at("readinessGates").items() {
        gate.at("conditionType").require().spelt(QUALIFIED_NAME);
    }
    if spec.at("hostPID").is_true() && spec.at("shareProcessNamespace").is_true() {
        spec.at("shareProcessNamespace").refuse("cannot be true together with `hostPID`");
    }
}

fn check_containers(spec: &Field<'_>, volume_names: &FastSet<&str>) {
    let containers = spec.at("containers");
    let init_containers = spec.at("initContainers");
    containers.require();
    spec.at("ephemeralContainers").forbid("in a new pod or a template");

    let mut names = FastSet::default();
    for one in containers.items().chain(init_containers.items()) {
        container::check(&one, volume_names);
        let name = one.value.str_at("name");
        one.at("name").refuse_if(!name.is_empty() && !names.insert(name), "repeats the name of another container");
    }
    init_containers.items().for_each(|one| container::check_init(&one));

    let uses_host_network = spec.at("hostNetwork").is_true();
    let mut taken = FastSet::default();
    for one in containers.items() {
        if !spec.since(35) {
            one.at("restartPolicy").forbid("outside init containers");
        }
        for (port, value) in one.at("ports").items().zip(one.value.dig("ports").items()) {
            let Some(address) = container::host_address(value) else { continue };
            let host_port = port.at("hostPort");
            host_port.refuse_if(!taken.insert(address), "is taken by another port of the pod");
            let differs = host_port.integer() != port.at("containerPort").integer();
            host_port.refuse_if(uses_host_network && differs, "must equal `containerPort` with `hostNetwork`");
        }
    }
}

fn check_network(spec: &Field<'_>) {
    spec.at("hostname").spelt(DNS_LABEL);
    spec.at("subdomain").spelt(DNS_LABEL);
    for alias in spec.at("hostAliases").items() {
        alias.at("ip").require().spelt(IP_ADDRESS);
        alias.at("hostnames").items().for_each(|name| name.exactly_spelt(DNS_SUBDOMAIN));
    }

    let policy = spec.at("dnsPolicy");
    policy.one_of(&["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]);
    let servers = spec.at("dnsConfig.nameservers");
    servers.refuse_if(policy.text() == "None" && servers.is_empty(), "is required with `dnsPolicy: None`");
    servers.refuse_if(servers.count() > MOST_NAME_SERVERS, "may have three items at most");
    servers.items().for_each(|server| server.exactly_spelt(IP_ADDRESS));
    let domains = spec.at("dnsConfig.searches");
    domains.refuse_if(domains.count() > MOST_SEARCH_DOMAINS, "may have 32 items at most");
    for option in spec.at("dnsConfig.options").items() {
        option.at("name").require();
    }
}

fn check_security_context(context: &Field<'_>) {
    container::check_identity_and_profiles(context);
    context.at("fsGroup").within(USER_IDS);
    context.at("supplementalGroups").items().for_each(|group| group.within(USER_IDS));
    context.at("fsGroupChangePolicy").exactly_one_of(&["Always", "OnRootMismatch"]);
    if context.since(33) {
        context.at("supplementalGroupsPolicy").exactly_one_of(&["Merge", "Strict"]);
        context.at("seLinuxChangePolicy").exactly_one_of(&["Recursive", "MountOption"]);
    }

    let sysctls = context.at("sysctls");
    sysctls.unique("name");
    for sysctl in sysctls.items() {
        let name = sysctl.at("name");
        let is_part = |part: &str| DNS_SUBDOMAIN.accepts(&part.replace('_', "-"));
        if !name.require().is_empty() && !name.text().split(['.', '/']).all(is_part) {
            name.refuse(format!("must be a kernel parameter such as `net.core.somaxconn`, and is {}", name.quoted()));
        }
    }
}
