//! How Argo CD syncs an application's objects: its sync policy, the sync options, hooks and `ignoreDifferences`.

use crate::kube::group_of;
use crate::model::Value;

/// What an Application's `syncPolicy.automated` turns on.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Automation {
    pub syncs: bool,
    pub prunes: bool,
    pub heals: bool,
    /// It prunes even when nothing would be left.
    pub allows_empty: bool,
}

impl Automation {
    pub fn of(application: &Value) -> Automation {
        let automated = application.dig("spec.syncPolicy.automated");
        if automated.is_null() || automated.dig("enabled").as_bool() == Some(false) {
            return Automation::default();
        }
        let is_on = |key: &str| automated.dig(key).as_bool() == Some(true);
        Automation { syncs: true, prunes: is_on("prune"), heals: is_on("selfHeal"), allows_empty: is_on("allowEmpty") }
    }
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object.dig("metadata.annotations").get(key).and_then(Value::as_str).unwrap_or_default()
}

/// The value of a sync option such as `Prune`: the object's own, or else its Application's.
pub fn option<'a>(object: &'a Value, application: &'a Value, name: &str) -> Option<&'a str> {
    let own = annotation(object, "argocd.argoproj.io/sync-options").split(',');
    let inherited = application.dig("spec.syncPolicy.syncOptions").items().iter().filter_map(Value::as_str);
    own.chain(inherited).find_map(|option| option.trim().strip_prefix(name)?.strip_prefix('='))
}

pub fn is_on(object: &Value, application: &Value, name: &str) -> bool {
    option(object, application, name) == Some("true")
}

/// Argo CD makes a hook anew at each sync, and neither compares nor prunes it.
pub fn is_hook(object: &Value) -> bool {
    !annotation(object, "argocd.argoproj.io/hook").is_empty()
        || !matches!(annotation(object, "helm.sh/hook"), "" | "crd-install")
}

/// Whether it is a hook that Argo CD never runs, such as a chart's test.
pub fn is_never_applied(object: &Value) -> bool {
    let never_runs = |hook: &str| hook.trim().starts_with("test") || hook.trim().ends_with("-rollback");
    match annotation(object, "argocd.argoproj.io/hook") {
        "" => annotation(object, "helm.sh/hook").split(',').all(never_runs),
        own => own == "Skip",
    }
}

/// The entries of an Application's `ignoreDifferences` that are about an object.
pub fn ignoring_rules<'a>(application: &'a Value, object: &'a Value) -> impl Iterator<Item = &'a Value> {
    application.dig("spec.ignoreDifferences").items().iter().filter(move |rule| {
        let fits = |key: &str, own: &str| rule.str_at(key) == own || rule.str_at(key) == "*";
        let is_named = |key: &str, own: &str| rule.str_at(key).is_empty() || own.is_empty() || rule.str_at(key) == own;
        fits("group", group_of(object.str_at("apiVersion")))
            && fits("kind", object.str_at("kind"))
            && is_named("name", object.str_at("metadata.name"))
            && is_named("namespace", object.str_at("metadata.namespace"))
    })
}

/// Whether an entry of `ignoreDifferences` covers the field at a JSON pointer. Of jq, only plain paths are understood.
pub fn covers(rule: &Value, pointer: &str) -> bool {
    let starts = |steps: &mut dyn Iterator<Item = &str>| {
        let mut own = pointer.split('/').skip(1);
        steps.filter(|step| !step.is_empty()).all(|step| own.next().is_some_and(|own| own == step || step == "[]"))
    };
    let texts = |key: &str| rule.dig(key).items().iter().filter_map(Value::as_str).filter(|path| path.len() > 1);
    texts("jsonPointers").any(|start| starts(&mut start.split('/')))
        || texts("jqPathExpressions").any(|path| starts(&mut path.replace("[]?", "[]").replace("[]", ".[]").split('.')))
}
