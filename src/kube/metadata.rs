//! The rules for `metadata`, labels and selectors, which objects of every kind share.

use super::field::Field;
use super::names::{
    ANNOTATION_KEY, DNS_1035_LABEL, DNS_LABEL, DNS_SUBDOMAIN, LABEL_VALUE, PATH_SEGMENT, QUALIFIED_NAME, Syntax,
};
use super::verdict::Cause;
use super::version::Minor;

const MOST_ANNOTATION_BYTES: usize = 256 << 10;

/// The built-in kinds that take any name which fits into a URL.
const FREELY_NAMED: &[&str] = &[
    "APIService",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "Event",
    "IPAddress",
    "LeaseCandidate",
    "PodDisruptionBudget",
    "Role",
    "RoleBinding",
    "StorageVersion",
];

/// The syntax of the names of a kind of Kubernetes itself.
pub(super) fn name_syntax(kind: &str, release: Minor) -> Syntax {
    match kind {
        "Service" if release < Minor(36) => DNS_1035_LABEL,
        "Service" | "Namespace" => DNS_LABEL,
        "StatefulSet" if release >= Minor(27) => DNS_LABEL,
        _ if FREELY_NAMED.contains(&kind) || kind.ends_with("Review") => PATH_SEGMENT,
        // A driver's name may have capitals.
        "CSIDriver" => PATH_SEGMENT,
        _ => DNS_SUBDOMAIN,
    }
}

/// Checks the `metadata` of a whole object. The server clears the namespace of an object that can have none.
pub(super) fn check(metadata: &Field<'_>, names: Syntax, is_namespaced: bool) {
    let name = metadata.at("name");
    let prefix = metadata.at("generateName");
    if prefix.is_empty() {
        name.require();
    } else if !names.accepts(&format!("{}a", prefix.text().strip_suffix('-').unwrap_or(prefix.text()))) {
        let problem = format!("must start {}, and is {}", names.name, prefix.quoted());
        prefix.report(Cause::Invalid, problem, Some(names.rule.into()));
    }
    name.spelt(names);
    if is_namespaced {
        metadata.at("namespace").spelt(DNS_LABEL);
    }

    check_labels_and_annotations(metadata);
    for finalizer in metadata.at("finalizers").items() {
        finalizer.exactly_spelt(QUALIFIED_NAME);
    }
    for owner in metadata.at("ownerReferences").items() {
        for key in ["apiVersion", "kind", "name", "uid"] {
            owner.at(key).require();
        }
    }
}

/// Checks what the `metadata` of a template has in common with that of an object.
pub(super) fn check_labels_and_annotations(metadata: &Field<'_>) {
    check_labels(&metadata.at("labels"));

    let annotations = metadata.at("annotations");
    let mut bytes = 0;
    for (key, annotation) in annotations.entries() {
        annotation.keyed(key, ANNOTATION_KEY);
        bytes += key.len() + annotation.value.as_text().map_or(0, |text| text.len());
    }
    if bytes > MOST_ANNOTATION_BYTES {
        annotations.refuse(format!("may hold {MOST_ANNOTATION_BYTES} bytes, and holds {bytes}"));
    }
}

pub(super) fn check_labels(labels: &Field<'_>) {
    for (key, label) in labels.entries() {
        label.keyed(key, QUALIFIED_NAME);
        label.spelt(LABEL_VALUE);
    }
}

pub(super) fn check_selector(selector: &Field<'_>) {
    check_labels(&selector.at("matchLabels"));
    for expression in selector.at("matchExpressions").items() {
        expression.at("key").require().spelt(QUALIFIED_NAME);
        check_operator(&expression, &["In", "NotIn", "Exists", "DoesNotExist"]);
        if selector.since(27) {
            expression.at("values").items().for_each(|value| value.spelt(LABEL_VALUE));
        }
    }
}

/// Checks that the `operator` of a selector's expression is known, and has as many `values` as it needs.
pub(super) fn check_operator(expression: &Field<'_>, operators: &[&str]) {
    let operator = expression.at("operator");
    operator.require().one_of(operators);

    let values = expression.at("values");
    match operator.text() {
        "In" | "NotIn" => values.refuse_if(values.is_empty(), "is required with `In` and `NotIn`"),
        "Exists" | "DoesNotExist" => values.forbid("with `Exists` and `DoesNotExist`"),
        "Gt" | "Lt" => values.refuse_if(values.count() != 1, "must have exactly one item with `Gt` and `Lt`"),
        _ => {}
    }
}
