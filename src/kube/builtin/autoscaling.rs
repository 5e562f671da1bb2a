//! HorizontalPodAutoscaler, at any of its versions.

use crate::kube::field::Field;
use crate::kube::names::PATH_SEGMENT;
use crate::kube::quantity::Quantity;

/// Each type of metric, with the field that describes it.
const METRICS: [(&str, &str); 5] = [
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
    ("Pods", "pods"),
    ("Object", "object"),
    ("External", "external"),
];

pub fn check(spec: &Field<'_>) {
    let least = spec.at("minReplicas");
    // Scaling to zero is behind a feature gate that is off before 1.37.
    least.at_least(if spec.since(37) { 0 } else { 1 });
    spec.at("maxReplicas").require().at_least(least.integer().unwrap_or(1).max(1));
    spec.at("targetCPUUtilizationPercentage").at_least(1);

    let target = spec.at("scaleTargetRef");
    check_reference(&target);
    if spec.since(34) && target.at("kind").text() != "ReplicationController" {
        let version = target.at("apiVersion");
        version
            .refuse_if(version.text().matches('/').count() != 1, "must have a group and a version, such as `apps/v1`");
    }

    spec.at("metrics").items().for_each(|metric| check_metric(&metric));
    for rules in ["behavior.scaleUp", "behavior.scaleDown"].into_iter().filter_map(|path| spec.given(path)) {
        rules.at("stabilizationWindowSeconds").within(0..=3_600);
        rules.at("selectPolicy").exactly_one_of(&["Max", "Min", "Disabled"]);
        let policies = rules.at("policies");
        policies.refuse_if(policies.is_set() && policies.is_empty(), "cannot be empty");
        for policy in policies.items() {
            policy.at("type").require().one_of(&["Pods", "Percent"]);
            policy.at("value").require().at_least(1);
            policy.at("periodSeconds").require().within(1..=1_800);
        }
    }
}

fn check_reference(reference: &Field<'_>) {
    reference.at("kind").require().spelt(PATH_SEGMENT);
    reference.at("name").require().spelt(PATH_SEGMENT);
}

fn check_metric(metric: &Field<'_>) {
    let metric_type = metric.at("type");
    metric_type.require().one_of(&METRICS.map(|(name, _)| name));
    let Some((name, key)) = METRICS.into_iter().find(|(name, _)| *name == metric_type.text()) else { return };
    for (_, other) in METRICS.into_iter().filter(|(_, other)| *other != key) {
        metric.at(other).forbid("beside the source that `type` names");
    }
    let source = metric.at(key);
    if !source.require_set().is_set() {
        return;
    }

    let target = source.at("target");
    target.at("type").require().one_of(&["Utilization", "Value", "AverageValue"]);
    target.at("averageUtilization").at_least(1);
    for amount in [target.at("value"), target.at("averageValue")] {
        amount.refuse_if(Quantity::of(amount.value).is_some_and(|amount| amount <= Quantity::ZERO), "must be above 0");
    }

    if name.ends_with("Resource") {
        source.at("name").require();
        target.choose_one(&["averageUtilization", "averageValue"]);
    } else {
        source.at("metric.name").require().spelt(PATH_SEGMENT);
    }
    match name {
        "ContainerResource" => _ = source.at("container").require(),
        "Pods" => _ = target.at("averageValue").require_set(),
        "External" => target.choose_one(&["value", "averageValue"]),
        "Object" => {
            check_reference(&source.at("describedObject"));
            let has_amount = target.at("value").is_set() || target.at("averageValue").is_set();
            target.refuse_if(!has_amount, "needs `value` or `averageValue`");
        }
        _ => {}
    }
}
