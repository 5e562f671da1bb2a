//! What decides where a pod runs: selectors, affinity, tolerations, spread, and the classes of priority and runtime.

use crate::kube::field::Field;
use crate::kube::metadata::{check_labels, check_operator, check_selector};
use crate::kube::names::{DNS_LABEL, DNS_SUBDOMAIN, LABEL_VALUE, QUALIFIED_NAME};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const PREEMPTION_POLICIES: &[&str] = &["PreemptLowerPriority", "Never"];
const HIGHEST_PRIORITY: i64 = 1_000_000_000;

pub fn check_pod(spec: &Field<'_>) {
    check_labels(&spec.at("nodeSelector"));
    spec.at("nodeName").spelt(DNS_SUBDOMAIN);
    spec.at("priorityClassName").spelt(DNS_SUBDOMAIN);
    spec.at("preemptionPolicy").exactly_one_of(PREEMPTION_POLICIES);
    spec.at("tolerations").items().for_each(|toleration| check_toleration(&toleration));
    check_spread(&spec.at("topologySpreadConstraints"));

    let Some(affinity) = spec.given("affinity") else { return };
    if let Some(nodes) = affinity.given("nodeAffinity") {
        if let Some(selector) = nodes.given(REQUIRED) {
            check_node_selector(&selector);
        }
        for preference in nodes.at(PREFERRED).items() {
            preference.at("weight").require().within(1..=100);
            check_node_term(&preference.at("preference"));
        }
    }
    for pods in ["podAffinity", "podAntiAffinity"].into_iter().filter_map(|key| affinity.given(key)) {
        pods.at(REQUIRED).items().for_each(|term| check_pod_term(&term));
        for preference in pods.at(PREFERRED).items() {
            preference.at("weight").require().within(1..=100);
            check_pod_term(&preference.at("podAffinityTerm"));
        }
    }
}

pub fn check_node_selector(selector: &Field<'_>) {
    for term in selector.at("nodeSelectorTerms").require().items() {
        check_node_term(&term);
        // Only a term that is required has its values checked.
        for expression in term.at("matchExpressions").items().filter(|_| selector.since(33)) {
            expression.at("values").items().for_each(|value| value.spelt(LABEL_VALUE));
        }
    }
}

fn check_node_term(term: &Field<'_>) {
    for expression in term.at("matchExpressions").items() {
        expression.at("key").require().spelt(QUALIFIED_NAME);
        check_operator(&expression, &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
    }
    for expression in term.at("matchFields").items() {
        expression.at("key").require().one_of(&["metadata.name"]);
        check_operator(&expression, &["In", "NotIn"]);
    }
}

fn check_pod_term(term: &Field<'_>) {
    check_selector(&term.at("labelSelector"));
    check_selector(&term.at("namespaceSelector"));
    term.at("namespaces").items().for_each(|namespace| namespace.exactly_spelt(DNS_LABEL));
    term.at("topologyKey").require().spelt(QUALIFIED_NAME);
}

fn check_toleration(toleration: &Field<'_>) {
    let key = toleration.at("key");
    let operator = toleration.at("operator");
    let effect = toleration.at("effect");
    key.spelt(QUALIFIED_NAME);
    effect.one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    operator.refuse_if(key.is_empty() && operator.text() != "Exists", "must be `Exists` where there is no `key`");
    if effect.text() != "NoExecute" {
        toleration.at("tolerationSeconds").forbid("unless the effect is `NoExecute`");
    }

    match operator.text_or("Equal") {
        "Equal" => toleration.at("value").spelt(LABEL_VALUE),
        "Exists" => toleration.at("value").forbid("with `Exists`"),
        "Gt" | "Lt" if toleration.since(35) => {}
        _ => operator.one_of(&["Equal", "Exists"]),
    }
}

fn check_spread(constraints: &Field<'_>) {
    constraints.unique_by("`topologyKey` and `whenUnsatisfiable`", |constraint| {
        Some((constraint.dig("topologyKey").as_text()?, constraint.dig("whenUnsatisfiable").as_text()?))
    });
    for constraint in constraints.items() {
        constraint.at("maxSkew").require().at_least(1);
        constraint.at("topologyKey").require();
        constraint.at("whenUnsatisfiable").require().one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        if constraint.since(27) {
            check_selector(&constraint.at("labelSelector"));
            constraint.at("nodeAffinityPolicy").exactly_one_of(&["Honor", "Ignore"]);
            constraint.at("nodeTaintsPolicy").exactly_one_of(&["Honor", "Ignore"]);
            constraint.at("minDomains").at_least(1);
            if constraint.at("whenUnsatisfiable").text() != "DoNotSchedule" {
                constraint.at("minDomains").forbid("without `DoNotSchedule`");
            }
        }
    }
}

pub fn check_priority_class(class: &Field<'_>) {
    class.at("preemptionPolicy").exactly_one_of(PREEMPTION_POLICIES);
    let name = class.at("metadata.name");
    if !matches!(name.text(), "system-node-critical" | "system-cluster-critical") {
        name.refuse_if(name.text().starts_with("system-"), "cannot start with `system-`");
        let value = class.at("value");
        value.refuse_if(value.integer() > Some(HIGHEST_PRIORITY), "cannot be above 1,000,000,000");
    }
}

pub fn check_runtime_class(class: &Field<'_>) {
    class.at("handler").require().spelt(DNS_LABEL);
    check_labels(&class.at("scheduling.nodeSelector"));
    class.at("scheduling.tolerations").items().for_each(|toleration| check_toleration(&toleration));
}
