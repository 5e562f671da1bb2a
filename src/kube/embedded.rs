//! The objects inside the policies of Advanced Cluster Management, which its controller applies on other clusters.

use super::field::Extent;
use super::server::ApiServer;
use super::verdict::{FieldPath, Step, Verdict};
use crate::model::Value;

const POLICY_GROUP: &str = "policy.open-cluster-management.io/";

/// An object that a policy makes or demands.
pub struct Embedded<'a> {
    /// Where it stands in the policy.
    pub path: FieldPath,
    pub object: &'a Value,
    /// It is all that the cluster is to have, where `musthave` states a part of an object that may exist.
    pub is_whole: bool,
}

/// The objects of a Policy or ConfigurationPolicy, other than those that it forbids. Anything else has none.
pub fn objects_in(policy: &Value) -> Vec<Embedded<'_>> {
    let mut found = Vec::new();
    visit_configurations(policy, &[], &mut |configuration, path| {
        for (index, template) in configuration.dig("spec.object-templates").items().iter().enumerate() {
            let compliance = template.str_at("complianceType").to_ascii_lowercase();
            let object = template.dig("objectDefinition");
            if compliance != "mustnothave" && object.as_map().is_some() {
                let is_whole = compliance == "mustonlyhave" && !object.str_at("metadata.name").is_empty();
                found.push(Embedded { path: FieldPath(below(path, "object-templates", index)), object, is_whole });
            }
        }
    });
    found
}

fn below(path: &[Step], list: &str, index: usize) -> Vec<Step> {
    let key = |name: &str| Step::Key(name.into());
    [path, &[key("spec"), key(list), Step::Index(index), key("objectDefinition")]].concat()
}

fn visit_configurations<'a>(object: &'a Value, path: &[Step], visit: &mut dyn FnMut(&'a Value, &[Step])) {
    if !object.str_at("apiVersion").starts_with(POLICY_GROUP) {
        return;
    }
    if object.str_at("kind") == "ConfigurationPolicy" {
        visit(object, path);
    }
    for (index, template) in object.dig("spec.policy-templates").items().iter().enumerate() {
        visit_configurations(template.dig("objectDefinition"), &below(path, "policy-templates", index), visit);
    }
}

/// Adds the verdicts on the objects inside `policy` to its own.
pub(super) fn judge_within(server: &ApiServer, policy: &Value, verdict: &mut Verdict) {
    visit_configurations(policy, &[], &mut |configuration, _| {
        if !configuration.dig("spec.object-templates-raw").is_null() {
            verdict.unchecked.push("`object-templates-raw` is a template that only the cluster can fill".into());
        }
    });

    for Embedded { path, object, is_whole } in objects_in(policy) {
        let mut inner = server.judge_alone(object, None, if is_whole { Extent::Whole } else { Extent::Part });
        inner.excuse(object, &|text| memchr::memmem::find(text, b"{{").is_some(), "a template that the cluster fills");
        for mut fault in inner.faults {
            fault.path.0.splice(..0, path.0.iter().cloned());
            verdict.faults.push(fault);
        }
        verdict.unchecked.extend(inner.unchecked);
    }
    verdict.unchecked.sort_unstable();
    verdict.unchecked.dedup();
}
