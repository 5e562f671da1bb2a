//! Open Cluster Management's PolicyGenerator, which kustomize runs as an exec plugin: it wraps manifests in policies,
//! and places them on clusters.

mod manifests;
mod placements;
mod settings;
mod templates;

use std::collections::{BTreeMap, BTreeSet};

use super::build::Builder;
use super::loader::Level;
use crate::manifests::{Gvk, Object};
use crate::model::{Annotate, FastSet, Map, OrderedMap, Result, Text, Value, error};
use placements::{Placements, Subject};
use settings::{Settings, check_name};

const GROUP: &str = "policy.open-cluster-management.io";
const API_VERSION: &str = "policy.open-cluster-management.io/v1";
/// A policy's copy on a cluster is labelled `NAMESPACE.NAME`, which must fit a label's value.
const LONGEST_FULL_NAME: usize = 63;
/// The lists that become annotations, with their defaults.
const CLASSIFICATIONS: [(&str, &str); 3] = [
    ("categories", "CM Configuration Management"),
    ("controls", "CM-2 Baseline Configuration"),
    ("standards", "NIST SP 800-53"),
];

pub fn is_generator(gvk: &Gvk) -> bool {
    gvk.kind == "PolicyGenerator" && gvk.api_version() == API_VERSION
}

pub fn generate(builder: &mut Builder<'_>, level: &Level, generator: &Value) -> Result<Vec<Object>> {
    if builder.run.is_for_policy {
        return Err(error!("a PolicyGenerator cannot run in a kustomization that another one reads")
            .hint("list both under `generators` of the outer kustomization"));
    }
    let generator = settings::check(generator)?;
    let root = Settings::of(&generator);
    let defaults = root.part("policyDefaults");
    let namespace = defaults.required("namespace")?;
    let policies: Vec<Settings<'_>> = root.entries("policies").map(|entry| defaults.refined_by(entry)).collect();
    if policies.is_empty() {
        return Err(error!("the generator has no `policies`"));
    }
    defaults.check_ordering()?;

    let (mut objects, mut names, mut previous) = (Vec::new(), FastSet::default(), None);
    for policy in &policies {
        let name = policy.own().required("name")?;
        check_name(&name).at_span(policy.origin("name"))?;
        if !names.insert(name.clone()) {
            return Err(error!("two policies are named `{name}`").at_span(policy.origin("name")));
        }
        let made = make_policy(builder, level, policy, previous.as_ref());
        objects.push(
            made.map_err(|error| error.within_at(format!("the policy `{name}`"), policy.origin("name").place()))?,
        );
        previous = defaults.flag("orderPolicies", false).then_some(name);
    }

    let set_defaults = root.part("policySetDefaults");
    let sets = gather_sets(&root, &set_defaults, &policies)?;
    for (name, set) in &sets {
        let spec = Map::new().with("description", set.settings.text("description"));
        let spec = spec.with("policies", set.members.iter().collect::<Value>());
        objects.push(object(&format!("{GROUP}/v1beta1"), "PolicySet", name, &namespace).with("spec", spec));
    }

    let mut placements = Placements::new(builder, level, &defaults);
    let mut subjects: BTreeMap<Text, Vec<Subject>> = BTreeMap::new();
    for policy in &policies {
        let name = policy.text("name");
        let is_in_set = sets.values().any(|set| set.members.contains(&name));
        if policy.flag("generatePlacementWhenInSet", false)
            || (policy.flag("generatePolicyPlacement", true) && !is_in_set)
        {
            let placement = placements.place(policy, &defaults, &name, &mut objects)?;
            subjects.entry(placement).or_default().push(Subject { kind: "Policy", name });
        }
    }
    for (name, set) in sets.iter().filter(|(_, set)| set.settings.flag("generatePolicySetPlacement", true)) {
        let placement = placements.place(&set.settings, &set_defaults, name, &mut objects)?;
        subjects.entry(placement).or_default().push(Subject { kind: "PolicySet", name: name.clone() });
    }
    objects.extend(placements::bind(subjects, &root.part("placementBindingDefaults"), &namespace)?);
    Ok(objects.into_iter().map(|body| Object::new(body.into())).collect())
}

fn object(api_version: &str, kind: &str, name: &Text, namespace: &Text) -> Map {
    let metadata = Map::new().with("name", name).with("namespace", namespace);
    Map::new().with("apiVersion", api_version).with("kind", kind).with("metadata", metadata)
}

/// `name`, then `name2`, `name3`.
fn numbered(name: &Text, count: usize) -> Text {
    if count > 1 { format!("{name}{count}").into() } else { name.clone() }
}

fn make_policy(builder: &mut Builder<'_>, level: &Level, policy: &Settings<'_>, after: Option<&Text>) -> Result<Map> {
    let (name, namespace) = (policy.text("name"), policy.text("namespace"));
    if namespace.len() + 1 + name.len() > LONGEST_FULL_NAME {
        return Err(
            error!("`{namespace}.{name}` has more than {LONGEST_FULL_NAME} characters").hint("shorten the name")
        );
    }
    policy.check_ordering()?;
    let entries: Vec<Settings<'_>> = policy.entries("manifests").map(|entry| policy.refined_by(entry)).collect();
    let mut groups = Vec::new();
    for entry in &entries {
        entry.check_as_manifest_of(policy)?;
        groups.push((entry, manifests::load(builder, level, entry)?));
    }
    let templates = templates::make(policy, groups)?;

    let mut spec = Map::new().with("disabled", policy.flag("disabled", false));
    if let Some(action) = templates::common_remediation(&templates) {
        spec.insert("remediationAction", action);
    }
    spec.insert("policy-templates", templates.into_iter().collect::<Value>());
    if let Some(account) = policy.optional_text("hubTemplateOptions.serviceAccountName") {
        spec.insert("hubTemplateOptions", Map::new().with("serviceAccountName", account));
    }
    let dependencies = match after {
        Some(previous) => vec![settings::dependency(&Map::new().with("name", previous), &namespace)?],
        None => policy.dependencies("dependencies")?,
    };
    if !dependencies.is_empty() {
        spec.insert("dependencies", dependencies);
    }
    if !policy.flag("copyPolicyMetadata", true) {
        spec.insert("copyPolicyMetadata", false);
    }

    let mut annotations = policy.map("policyAnnotations");
    for (key, default) in CLASSIFICATIONS {
        let joined = |list: &Value| bstr::join(",", list.items().iter().filter_map(Value::as_text)).into();
        annotations.insert(format!("{GROUP}/{key}"), policy.given(key).map_or_else(|| Text::from(default), joined));
    }
    annotations.insert(format!("{GROUP}/description"), policy.text("description"));
    let mut metadata = Map::new().with("name", name).with("namespace", namespace).with("annotations", annotations);
    if !policy.map("policyLabels").is_empty() {
        metadata.insert("labels", policy.map("policyLabels"));
    }
    Ok(Map::new().with("apiVersion", API_VERSION).with("kind", "Policy").with("metadata", metadata).with("spec", spec))
}

struct PolicySet<'a> {
    settings: Settings<'a>,
    members: BTreeSet<Text>,
}

/// The sets that are declared, and then those that only policies name.
fn gather_sets<'a>(
    root: &Settings<'a>,
    defaults: &Settings<'a>,
    policies: &[Settings<'a>],
) -> Result<OrderedMap<Text, PolicySet<'a>>> {
    let mut sets = OrderedMap::default();
    for settings in root.entries("policySets").map(|entry| defaults.refined_by(entry)) {
        let (name, origin) = (settings.required("name")?, settings.origin("name"));
        check_name(&name).at_span(origin)?;
        let members = settings.texts("policies").collect();
        if sets.insert(name.clone(), PolicySet { settings, members }).is_some() {
            return Err(error!("two policy sets are named `{name}`").at_span(origin));
        }
    }
    for policy in policies {
        for name in policy.texts("policySets") {
            check_name(&name).at_span(policy.origin("policySets"))?;
            let implied = || PolicySet { settings: defaults.clone(), members: BTreeSet::new() };
            sets.entry(name).or_insert_with(implied).members.insert(policy.text("name"));
        }
    }
    Ok(sets)
}
