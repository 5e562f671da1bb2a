//! A policy's `policy-templates`: its objects in ConfigurationPolicies, or as they are if they are policies already.

use super::settings::Settings;
use super::{API_VERSION, GROUP, numbered};
use crate::manifests::scalar;
use crate::model::{Annotate, FastMap, Map, Result, Text, Value, error};

const CONSTRAINTS: &str = "constraints.gatekeeper.sh";
const RAW: &str = "object-templates-raw";
#[rustfmt::skip]
const KYVERNO_KINDS: [(&str, &[&str]); 2] = [
    ("kyverno.io/v1", &["ClusterPolicy", "Policy"]),
    ("policies.kyverno.io/v1", &[
        "ValidatingPolicy", "MutatingPolicy", "GeneratingPolicy", "ImageValidatingPolicy", "NamespacedValidatingPolicy",
        "NamespacedMutatingPolicy", "NamespacedGeneratingPolicy", "NamespacedImageValidatingPolicy",
    ]),
];

/// How an object gets into a policy.
enum Role {
    Plain,
    /// Text that the cluster evaluates to get object templates.
    Raw,
    /// A ConfigurationPolicy, an OperatorPolicy or the like.
    Policy,
    /// A Gatekeeper object, which the policy framework applies and watches by itself.
    Gatekeeper,
}

fn field<'a>(object: &'a Map, path: &str) -> &'a str {
    object.str_at(path)
}

fn role_of(object: &Map, policy: &Settings<'_>) -> Result<Role> {
    if object.dig(RAW).as_text().is_some() {
        return Ok(Role::Raw);
    }
    let required = |key| Settings::of(object).required(key);
    let (api, kind) = (required("apiVersion")?, required("kind")?);
    let is_in = |group: &str| api.starts_with(group.as_bytes());
    let is_gatekeeper = is_in(CONSTRAINTS) || (is_in("templates.gatekeeper.sh") && kind == "ConstraintTemplate");
    let role = if is_in(GROUP) && kind == "Policy" {
        let error = error!("a Policy cannot be wrapped in another").at_span(object.origin("kind"));
        return Err(error.hint("list it under the kustomization's `resources`"));
    } else if is_in(GROUP) && kind.ends_with(b"Policy") {
        Role::Policy
    } else if is_gatekeeper && !policy.flag("informGatekeeperPolicies", true) {
        Role::Gatekeeper
    } else {
        return Ok(Role::Plain);
    };
    required("metadata.name").map(|_| role)
}

/// Changes the map at `key`, which is made if there is none.
fn edit(parent: &mut Map, key: &str, change: impl FnOnce(&mut Map)) {
    let mut child = parent.dig(key).as_map().cloned().unwrap_or_default();
    change(&mut child);
    parent.insert(key, child);
}

fn configuration_policy(name: Text, annotations: Map, spec: Map) -> Map {
    let mut metadata = Map::new().with("name", name);
    if !annotations.is_empty() {
        metadata.insert("annotations", annotations);
    }
    let head = Map::new().with("apiVersion", API_VERSION).with("kind", "ConfigurationPolicy");
    head.with("metadata", metadata).with("spec", spec)
}

fn object_template(object: Map, entry: &Settings<'_>) -> Value {
    let set = |key| Some((key, entry.optional_text(key)?));
    let mut template: Map =
        ["metadataComplianceType", "recreateOption", "recordDiff"].into_iter().filter_map(set).collect();
    if let Some(selector) = entry.selector("objectSelector") {
        template.insert("objectSelector", selector);
    }
    template.with("complianceType", entry.text_or("complianceType", "musthave")).with("objectDefinition", object).into()
}

/// `groups` has the objects of each entry of `manifests`.
pub fn make(policy: &Settings<'_>, groups: Vec<(&Settings<'_>, Vec<Map>)>) -> Result<Vec<Map>> {
    let mut counts: FastMap<Text, usize> = FastMap::default();
    let mut wrap = |name: Text, settings: &Settings<'_>, key: &str, content: Value| {
        let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        let spec = settings.configuration().with(key, content);
        configuration_policy(numbered(&name, *count), policy.map("configurationPolicyAnnotations"), spec)
    };
    let (mut templates, mut reports) = (Vec::new(), Vec::new());
    let (mut consolidated, mut consolidated_name) = (Vec::new(), None);
    for (entry, objects) in groups {
        let options = entry.template_options()?;
        let template = |definition: Map| options.clone().with("objectDefinition", definition);
        reports.extend(violation_reports(&objects, policy).into_iter().map(template));
        for mut object in objects {
            let action = entry.optional_text("gatekeeperEnforcementAction");
            if let Some(action) = action.filter(|_| field(&object, "apiVersion").starts_with(CONSTRAINTS)) {
                edit(&mut object, "spec", |spec| spec.insert("enforcementAction", action));
            }
            match role_of(&object, policy).within(|| format!("`{}`", entry.text("path")))? {
                Role::Plain if policy.consolidates() => {
                    consolidated_name = consolidated_name.or_else(|| entry.own().optional_text("name"));
                    consolidated.push(object_template(object, entry));
                }
                Role::Plain => {
                    let content = vec![object_template(object, entry)].into();
                    templates.push(template(wrap(entry.text("name"), entry, "object-templates", content)));
                }
                Role::Raw => templates.push(template(wrap(entry.text("name"), entry, RAW, object.dig(RAW).clone()))),
                Role::Policy => {
                    edit(&mut object, "metadata", |metadata| drop(metadata.remove("namespace")));
                    templates.push(template(object));
                }
                Role::Gatekeeper => {
                    let annotate =
                        |annotations: &mut Map| annotations.insert(format!("{GROUP}/severity"), policy.severity());
                    edit(&mut object, "metadata", |metadata| edit(metadata, "annotations", annotate));
                    templates.push(Map::new().with("objectDefinition", object));
                }
            }
        }
    }
    if !consolidated.is_empty() {
        let name = consolidated_name.unwrap_or_else(|| policy.text("name"));
        let definition = wrap(name, policy, "object-templates", consolidated.into());
        templates.push(policy.template_options()?.with("objectDefinition", definition));
    }
    if templates.is_empty() {
        return Err(error!("the policy has no object").hint("list a file or a folder under `manifests`, as `path`"));
    }
    templates.append(&mut reports);
    if policy.flag("orderManifests", false) {
        chain(&mut templates);
    }
    Ok(templates)
}

/// Makes each template wait for the one before it.
fn chain(templates: &mut [Map]) {
    for index in 1..templates.len() {
        let before = templates[index - 1].dig("objectDefinition");
        let copied = [("apiVersion", "apiVersion"), ("kind", "kind"), ("name", "metadata.name")];
        let dependency: Map = copied.into_iter().map(|(key, path)| (key, scalar::text(before.dig(path)))).collect();
        templates[index].insert("extraDependencies", vec![dependency.with("compliance", "Compliant").into()]);
    }
}

/// The `remediationAction` that all templates agree on.
pub fn common_remediation(templates: &[Map]) -> Option<String> {
    let actions = templates.iter().map(|template| field(template, "objectDefinition.spec.remediationAction"));
    let mut actions = actions.filter(|action| !action.is_empty());
    let action = actions.next().filter(|first| actions.all(|other| other == *first))?;
    Some(if action.eq_ignore_ascii_case("informonly") { "inform" } else { action }.into())
}

/// ConfigurationPolicies that turn the violations of Gatekeeper's constraints and Kyverno's policies into
/// non-compliance.
fn violation_reports(objects: &[Map], policy: &Settings<'_>) -> Vec<Map> {
    let typed = |api: &str, kind: &str| Map::new().with("apiVersion", api).with("kind", kind);
    let report = |name: String, compliance: &str, watched: Vec<Map>| {
        let template = |object| Map::new().with("complianceType", compliance).with("objectDefinition", object);
        let everywhere =
            Map::new().with("exclude", Value::from_iter(["kube-*"])).with("include", Value::from_iter(["*"]));
        let spec = Map::new().with("namespaceSelector", everywhere).with("remediationAction", "inform");
        let spec = spec.with("severity", policy.severity());
        configuration_policy(
            name.into(),
            Map::new(),
            spec.with("object-templates", Value::from_iter(watched.into_iter().map(template))),
        )
    };
    let (mut gatekeeper, mut kyverno) = (Vec::new(), Vec::new());
    for object in objects {
        let [api, kind, name] = ["apiVersion", "kind", "metadata.name"].map(|path| field(object, path));
        if name.is_empty() {
            continue;
        }
        if api.strip_prefix(CONSTRAINTS) == Some("/v1beta1") && policy.flag("informGatekeeperPolicies", true) {
            let audited = typed(api, kind).with("metadata", Map::new().with("name", name));
            let audited = audited.with("status", Map::new().with("totalViolations", 0));
            let denial = [
                ("constraint_action", "deny"),
                ("constraint_kind", kind),
                ("constraint_name", name),
                ("event_type", "violation"),
            ];
            let event = typed("v1", "Event").with("annotations", Map::from_iter(denial));
            gatekeeper.push(report(format!("inform-gatekeeper-audit-{name}"), "musthave", vec![audited]));
            gatekeeper.push(report(format!("inform-gatekeeper-admission-{name}"), "mustnothave", vec![event]));
        }
        let is_kyverno = KYVERNO_KINDS.iter().any(|(version, kinds)| *version == api && kinds.contains(&kind));
        if is_kyverno && policy.flag("informKyvernoPolicies", true) {
            let failure = Value::from_iter([Map::new().with("policy", name).with("result", "fail")]);
            let failed = |kind| typed("wgpolicyk8s.io/v1alpha2", kind).with("results", failure.clone());
            let watched = ["ClusterPolicyReport", "PolicyReport"].map(failed).into();
            kyverno.push(report(format!("inform-kyverno-{name}"), "mustnothave", watched));
        }
    }
    [gatekeeper, kyverno].concat()
}
