//! What extends the API server: webhook configurations, admission policies and API services.

use super::PORTS;
use crate::formats::url::{Hosts, Url};
use crate::kube::cel;
use crate::kube::field::Field;
use crate::kube::metadata::check_selector;
use crate::kube::names::{DNS_1035_LABEL, DNS_SUBDOMAIN, QUALIFIED_NAME};
use crate::model::Value;

pub fn check_configuration(configuration: &Field<'_>) {
    let webhooks = configuration.at("webhooks");
    webhooks.unique("name");
    for webhook in webhooks.items() {
        let name = webhook.at("name");
        name.require().spelt(DNS_SUBDOMAIN);
        name.refuse_if(
            !name.is_empty() && name.text().split('.').count() < 3,
            "needs three parts, as in `check.acme.io`",
        );

        webhook.at("sideEffects").require().one_of(&["None", "NoneOnDryRun"]);
        webhook.at("timeoutSeconds").within(1..=30);
        webhook.at("reinvocationPolicy").exactly_one_of(&["Never", "IfNeeded"]);
        check_failure_and_conditions(&webhook);
        check_matching(&webhook, &["rules"]);
        check_client(&webhook.at("clientConfig"));

        let versions = webhook.at("admissionReviewVersions");
        versions.items().for_each(|version| version.exactly_spelt(DNS_1035_LABEL));
        versions.unique_by("version", Value::as_text);
        let has_known = versions.items().any(|version| matches!(version.text(), "v1" | "v1beta1"));
        versions.refuse_if(!has_known, "must list `v1` or `v1beta1`");
    }
}

fn check_failure_and_conditions(owner: &Field<'_>) {
    owner.at("failurePolicy").exactly_one_of(&["Ignore", "Fail"]);
    let conditions = owner.at("matchConditions");
    conditions.unique("name");
    for condition in conditions.items() {
        condition.at("name").require().spelt(QUALIFIED_NAME);
        cel::check_expression(condition.at("expression").require());
    }
}

/// Checks the selectors, and the lists of rules under these keys.
fn check_matching(owner: &Field<'_>, lists: &[&str]) {
    owner.at("matchPolicy").exactly_one_of(&["Exact", "Equivalent"]);
    check_selector(&owner.at("namespaceSelector"));
    check_selector(&owner.at("objectSelector"));
    for list in lists {
        owner.at(list).items().for_each(|rule| check_rule(&rule));
    }
}

fn check_rule(rule: &Field<'_>) {
    rule.at("scope").exactly_one_of(&["Cluster", "Namespaced", "*"]);
    for key in ["operations", "apiGroups", "apiVersions"] {
        let list = rule.at(key);
        let has_wildcard = list.require().items().any(|item| item.text() == "*");
        list.refuse_if(has_wildcard && list.count() > 1, "cannot have other items beside `*`");
    }
    for operation in rule.at("operations").items() {
        operation.exactly_one_of(&["CREATE", "UPDATE", "DELETE", "CONNECT", "*"]);
    }
    for version in rule.at("apiVersions").items() {
        version.require();
    }

    let resources = rule.at("resources");
    let has_everything = resources.require().items().any(|resource| resource.text() == "*/*");
    resources.refuse_if(has_everything && resources.count() > 1, "cannot have other items beside `*/*`");
    for resource in resources.items() {
        resource.require();
    }
}

fn check_client(client: &Field<'_>) {
    client.choose_one(&["url", "service"]);
    if let Some(address) = client.given("url") {
        let is_plain = |url: Url| {
            let has_extras = url.userinfo.is_some() || !url.query.is_empty() || !url.fragment.is_empty();
            url.scheme == b"https" && !url.host.is_empty() && !has_extras
        };
        let is_valid = Url::parse(address.text().as_bytes(), Hosts::Lenient).is_ok_and(is_plain);
        address.refuse_if(!is_valid, "must be an `https` URL with no user, query or fragment");
    }

    let Some(service) = client.given("service") else { return };
    check_service_reference(&service);
    let path = service.at("path");
    if !matches!(path.text(), "" | "/") {
        let parts = path.text().strip_prefix('/').map(|rest| rest.strip_suffix('/').unwrap_or(rest));
        if !parts.is_some_and(|parts| parts.split('/').all(|part| DNS_SUBDOMAIN.accepts(part))) {
            path.refuse(format!("must start with `/` and have DNS names for its parts, and is {}", path.quoted()));
        }
    }
}

fn check_service_reference(service: &Field<'_>) {
    service.at("name").require();
    service.at("namespace").require();
    service.at("port").within(PORTS);
}

pub fn check_policy(spec: &Field<'_>) {
    check_failure_and_conditions(spec);
    spec.at("matchConstraints.resourceRules").require();
    check_matching(&spec.at("matchConstraints"), &["resourceRules", "excludeResourceRules"]);
    if let Some(parameters) = spec.given("paramKind") {
        parameters.at("apiVersion").require();
        parameters.at("kind").require();
    }

    let validations = spec.at("validations");
    validations.refuse_if(validations.is_empty() && spec.at("auditAnnotations").is_empty(), "is required");
    for validation in validations.items() {
        cel::check_expression(validation.at("expression").require());
        cel::check_expression(&validation.at("messageExpression"));
    }
    for annotation in spec.at("auditAnnotations").items() {
        cel::check_expression(&annotation.at("valueExpression"));
    }
    for variable in spec.at("variables").items() {
        variable.at("name").require();
        cel::check_expression(variable.at("expression").require());
    }
}

pub fn check_binding(spec: &Field<'_>) {
    spec.at("policyName").require().spelt(DNS_SUBDOMAIN);
    check_matching(&spec.at("matchResources"), &["resourceRules", "excludeResourceRules"]);

    let actions = spec.at("validationActions");
    actions.require().items().for_each(|action| action.exactly_one_of(&["Deny", "Warn", "Audit"]));
    actions.unique_by("action", Value::as_text);
    let has = |wanted: &str| actions.items().any(|action| action.text() == wanted);
    actions.refuse_if(has("Deny") && has("Warn"), "cannot have both `Deny` and `Warn`");

    if let Some(reference) = spec.given("paramRef") {
        let has_name = !reference.at("name").is_empty();
        reference
            .refuse_if(has_name == reference.at("selector").is_set(), "must have exactly one of `name` or `selector`");
        reference.at("parameterNotFoundAction").require().one_of(&["Allow", "Deny"]);
    }
}

pub fn check_api_service(service: &Field<'_>) {
    let spec = service.at("spec");
    let expected = format!("{}.{}", spec.at("version").require().text(), spec.at("group").text());
    let name = service.at("metadata.name");
    if name.text() != expected {
        name.refuse(format!("must be the version and the group, `{expected}`"));
    }
    spec.at("groupPriorityMinimum").require().within(1..=20_000);
    spec.at("versionPriority").require().within(1..=1_000);
    if let Some(reference) = spec.given("service") {
        check_service_reference(&reference);
    }
    if spec.at("insecureSkipTLSVerify").is_true() {
        spec.at("caBundle").forbid("with `insecureSkipTLSVerify`");
    }
}
