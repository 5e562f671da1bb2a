//! The rules for a CustomResourceDefinition itself. The types of its CEL rules and their cost are not checked.

use super::schema::Schema;
use super::{constraints, prune};
use crate::formats::regex;
use crate::kube::cel;
use crate::kube::field::Field;
use crate::kube::names::{DNS_1035_LABEL, DNS_SUBDOMAIN};

const APPROVAL: &str = "api-approved.kubernetes.io";
const TYPES: &[&str] = &["array", "boolean", "integer", "number", "object", "string"];

pub fn check_definition(definition: &Field<'_>) {
    let spec = definition.at("spec");
    check_names(definition);
    spec.at("scope").require().one_of(&["Namespaced", "Cluster"]);
    let preserves = spec.at("preserveUnknownFields");
    preserves
        .refuse_if(preserves.is_true(), "cannot be true; use `x-kubernetes-preserve-unknown-fields` in the schema");

    let versions = spec.at("versions");
    versions.unique("name");
    let stored = versions.items().filter(|version| version.at("storage").is_true()).count();
    versions.refuse_if(stored != 1, "must have exactly one version with `storage: true`");
    for version in versions.items() {
        version.at("name").require().spelt(DNS_1035_LABEL);
        let schema = version.at("schema.openAPIV3Schema");
        if schema.require_set().is_set() {
            schema.at("type").one_of(&["object"]);
            check_schema(&schema, false);
        }
    }
}

fn check_names(definition: &Field<'_>) {
    let group = definition.at("spec.group");
    group.require().spelt(DNS_SUBDOMAIN);
    group.refuse_if(!group.is_empty() && !group.text().contains('.'), "must be a domain with at least one dot");
    let dotted_group = format!(".{}", group.text());
    if dotted_group.ends_with(".k8s.io") || dotted_group.ends_with(".kubernetes.io") {
        definition.at("metadata.annotations").key(&APPROVAL.into()).require();
    }

    let names = definition.at("spec.names");
    names.at("plural").require().spelt(DNS_1035_LABEL);
    names.at("singular").spelt(DNS_1035_LABEL);
    names.at("kind").require();
    let expected = format!("{}{dotted_group}", names.at("plural").text());
    let name = definition.at("metadata.name");
    if name.text() != expected {
        name.refuse(format!("must be the plural and the group, `{expected}`"));
    }
}

/// Checks that a schema is structural, and that its patterns, rules and default can be used.
///
/// Inside `metadata` and the envelope of an embedded resource, defaults follow other rules and are not checked.
fn check_schema(schema: &Field<'_>, is_in_metadata: bool) {
    let json_type = schema.at("type");
    json_type.one_of(TYPES);
    if !schema.at("x-kubernetes-int-or-string").is_true()
        && !schema.at("x-kubernetes-preserve-unknown-fields").is_true()
    {
        json_type.require();
    }
    if json_type.text() == "array" {
        schema.at("items").require_set();
    }
    schema.at("$ref").forbid("in a definition");
    schema
        .at("uniqueItems")
        .refuse_if(schema.at("uniqueItems").is_true(), "cannot be true; use `x-kubernetes-list-type: set`");
    let others = schema.at("additionalProperties");
    let has_both = others.is_set() && !others.is_true() && !schema.at("properties").is_empty();
    others.refuse_if(has_both, "is not allowed beside `properties`");

    let list_type = schema.at("x-kubernetes-list-type");
    list_type.exactly_one_of(&["atomic", "set", "map"]);
    if list_type.text() == "map" {
        schema.at("x-kubernetes-list-map-keys").require();
    }
    if let Some(pattern) = schema.given("pattern")
        && let Err(error) = regex::compile(pattern.text())
    {
        pattern.refuse(format!("is not a regular expression: {}", error.message()));
    }
    for rule in schema.at("x-kubernetes-validations").items() {
        cel::check_expression(rule.at("rule").require());
        cel::check_expression(&rule.at("messageExpression"));
    }
    if let Some(default) = schema.given("default").filter(|_| !is_in_metadata) {
        let own = Schema::read(schema.value);
        let settled = prune::settle(&default, &own);
        constraints::check(&default.holding(&settled), &own, None);
    }

    for (name, property) in schema.at("properties").entries() {
        check_schema(&property, is_in_metadata || *name == "metadata");
    }
    for inner in [schema.at("items"), others].iter().filter(|inner| inner.value.as_map().is_some()) {
        check_schema(inner, is_in_metadata);
    }
}
