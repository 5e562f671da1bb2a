//! The rules about a cluster's objects: what its API server, its AppProjects and the team would say, what two
//! applications both own, and what refers to nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::places::{Owned, View};
use super::{Finding, Rule};
use crate::inspect::cluster::rules::{Ruling, TeamRule};
use crate::inspect::cluster::{Inventory, Item, projects, references, sync};
use crate::inspect::validate::{holds_secrets, key_only};
use crate::kube::{Cause, Fault, FieldPath, Minor, Step};
use crate::model::{FastMap, FastSet, Map, Place, Result, Severity, error};

/// Of one object's faults, this many are reported.
const MOST_REPORTED: usize = 10;

/// What the rules could not judge, and which of the team's rules met an object.
#[derive(Default)]
pub struct Usage {
    /// Each reason, with the objects that it concerns. One that many clusters have is there once.
    unchecked: BTreeMap<String, BTreeSet<String>>,
    applied_rules: FastSet<String>,
    /// The labels and facts that some cluster has.
    cluster_keys: FastSet<String>,
}

impl Usage {
    pub fn add(&mut self, other: Usage) {
        for (reason, objects) in other.unchecked {
            self.unchecked.entry(reason).or_default().extend(objects);
        }
        self.applied_rules.extend(other.applied_rules);
        self.cluster_keys.extend(other.cluster_keys);
    }

    pub fn unchecked(&self) -> BTreeMap<String, BTreeSet<String>> {
        self.unchecked.clone()
    }

    fn leave_unchecked(&mut self, reason: &str, item: &Item<'_>) {
        self.unchecked.entry(reason.to_owned()).or_default().insert(format!("{} {}", item.kind, item.name));
    }

    /// A rule that met no object protects nothing, and most likely has a slip in its `target` or its `where`.
    pub fn idle_rules(&self, rules: &[TeamRule]) -> Vec<Finding> {
        let finding = |rule: &TeamRule| {
            let mut report =
                error!("the rule `{}` applies to no object of any cluster", rule.name).at_span(rule.origin);
            for key in rule.cluster_keys().filter(|key| !self.cluster_keys.contains(*key)) {
                report =
                    report.note(format!("no cluster has a label or a fact `{key}`")).suggest(key, &self.cluster_keys);
            }
            Rule::Team.warning(report.hint("check its `target` and its `where`"))
        };
        rules.iter().filter(|rule| !self.applied_rules.contains(&rule.name)).map(finding).collect()
    }
}

pub fn check(view: &View<'_>, usage: &mut Usage) -> Result<Vec<Finding>> {
    let inventory = view.linter.examiner.inventory(view.render);
    let mut findings = shared(view, &inventory);
    for item in &inventory.items {
        findings.extend(admission(view, &inventory, item, usage));
    }

    for found in references::dangling(&inventory) {
        let report = error!("{} {}", title(found.item), found.problem).at(place(view, found.item, &found.path));
        findings.push(Rule::MissingReference.warning(report.hint(found.hint)));
    }
    // One change of the project mends all objects of a kind, so the first stands for the others.
    let mut seen = FastSet::default();
    let mut breaches = projects::breaches(&inventory);
    breaches.retain(|breach| seen.insert((breach.application.name(), breach.what.clone())));
    findings.extend(breaches.iter().map(|breach| forbidden(view, breach)));

    let labels = if view.linter.team_rules.is_empty() { Map::new() } else { view.render.cluster.selectable() };
    usage.cluster_keys.extend(labels.keys().map(|key| key.to_string()));
    for rule in &view.linter.team_rules {
        for (item, ruling) in rule.apply(&inventory, &labels)? {
            usage.applied_rules.insert(rule.name.clone());
            findings.extend(team_finding(view, rule, item, ruling, usage));
        }
    }
    Ok(findings)
}

/// As in "the ConfigMap `web`".
fn title(item: &Item<'_>) -> String {
    super::places::title(item.object())
}

fn owned<'a>(item: &Item<'a>) -> Owned<'a> {
    Owned { owner: item.owner, document: item.document }
}

/// The line of a field, else the declaration of its application. Of a Secret's line, a report shows only the key.
fn place(view: &View<'_>, item: &Item<'_>, path: &FieldPath) -> Option<Place> {
    let spelling = |step: &Step| match step {
        Step::Key(key) => key.to_string(),
        Step::Index(index) => index.to_string(),
    };
    let steps: Vec<String> = path.0.iter().map(spelling).collect();
    let found = view.place_in_file(owned(item), &steps.iter().map(String::as_str).collect::<Vec<_>>());

    let found = if holds_secrets(item.object()) { found.map(key_only) } else { found };
    found.or_else(|| place_in_values(view, item)).or_else(|| view.declaration(item.owner, &["chart", "path"]))
}

/// The entry of a pattern's values from which its cluster group chart makes a Subscription.
fn place_in_values(view: &View<'_>, item: &Item<'_>) -> Option<Place> {
    let entries = view
        .values
        .dig("clusterGroup.subscriptions")
        .as_map()
        .filter(|_| item.kind == "Subscription" && item.owner.is_root_application())?;
    entries.entries().find(|(_, entry, _)| entry.dig("name").as_str() == Some(item.name))?.2.place()
}

fn admission(view: &View<'_>, inventory: &Inventory<'_>, item: &Item<'_>, usage: &mut Usage) -> Vec<Finding> {
    let verdict = inventory.verdict(item, None);
    verdict.unchecked.iter().for_each(|reason| usage.leave_unchecked(reason, item));
    if verdict.faults.is_empty() {
        return Vec::new();
    }

    // Where nobody has stated the version, a fault counts only if the newest Kubernetes has it too.
    let newest =
        (!inventory.knows_release).then(|| inventory.server.at_release(Minor::NEWEST).judge(item.object(), None));
    let is_of_any_release = |fault: &&Fault| {
        matches!(fault.cause, Cause::Denied | Cause::Warned)
            || newest.as_ref().is_none_or(|newest| newest.faults.iter().any(|other| other.path == fault.path))
    };
    if !verdict.faults.iter().all(|fault| is_of_any_release(&fault)) {
        usage.leave_unchecked("the verdict depends on the fact `kubeVersion`, which is not stated", item);
    }

    let faults = verdict.faults.iter().filter(is_of_any_release).take(MOST_REPORTED);
    faults.map(|fault| admission_finding(view, inventory, item, fault)).collect()
}

fn admission_finding(view: &View<'_>, inventory: &Inventory<'_>, item: &Item<'_>, fault: &Fault) -> Finding {
    let hint = fault.hint.as_deref().unwrap_or("change the object, or the values that it is made from");
    let report = error!("{}", fault.sentence(&title(item))).at(place(view, item, &fault.path)).hint(hint);
    match fault.cause {
        Cause::Removed if inventory.knows_release => Rule::RemovedApi.error(report),
        Cause::Removed => Rule::RemovedApi.warning(report),
        Cause::Denied => Rule::AdmissionPolicy.error(report),
        Cause::Warned => Rule::AdmissionPolicy.warning(report),
        Cause::UnknownField if !sync::is_on(item.object(), &item.owner.application().object, "ServerSideApply") => {
            Rule::InvalidResource
                .warning(report.note("the cluster drops the field, and strict validation refuses the object"))
        }
        Cause::UnknownField | Cause::Invalid | Cause::NotServed | Cause::Immutable => {
            Rule::InvalidResource.error(report)
        }
    }
}

fn forbidden(view: &View<'_>, breach: &projects::Breach<'_>) -> Finding {
    let project = &breach.application.application().project;
    let project = project.strip_prefix(&view.render.cluster.prefix()).unwrap_or(project);
    let report =
        match breach.item {
            Some(item) => error!("the project `{project}` does not allow {}, of {}", breach.what, title(item))
                .at(place(view, item, &FieldPath::default())),
            None => error!("the project `{project}` does not allow {}", breach.what)
                .at(view.declaration(breach.application, breach.fields)),
        };
    let report =
        report.note(format!("Argo CD does not sync the application `{}`", view.short_name(breach.application)));
    Rule::ForbiddenByProject
        .error(report.hint(format!("change the project's `{}`, or use another project", breach.list)))
}

fn team_finding(
    view: &View<'_>,
    rule: &TeamRule,
    item: &Item<'_>,
    ruling: Ruling,
    usage: &mut Usage,
) -> Option<Finding> {
    match ruling {
        Ruling::Passed => None,
        Ruling::Unknown => {
            usage
                .leave_unchecked(&format!("the rule `{}` reads an encrypted value or one from Vault", rule.name), item);
            None
        }
        Ruling::Unusable(cause) => {
            let report = error!("the rule `{}` cannot be evaluated: {cause}", rule.name).at_span(rule.origin);
            Some(Rule::Team.error(report.hint("a check sees `object` and `facts`, and must give `true` or `false`")))
        }
        Ruling::Broken(message) => {
            let field = FieldPath(rule.first_field().split('.').map(|key| Step::Key(key.into())).collect());
            let mut report =
                error!("{} breaks the rule `{}`: {message}", title(item), rule.name).at(place(view, item, &field));
            if let Some(place) = rule.origin.place() {
                report = report.note(format!("the rule is at {place}"));
            }
            Some(if rule.severity == Severity::Error { Rule::Team.error(report) } else { Rule::Team.warning(report) })
        }
    }
}

fn shared(view: &View<'_>, inventory: &Inventory<'_>) -> Vec<Finding> {
    let mut owners = FastMap::<_, &Item<'_>>::default();
    let mut findings = Vec::new();
    for item in inventory.items.iter().filter(|item| !item.name.is_empty() && !sync::is_hook(item.object())) {
        let first = *owners.entry(item.identity()).or_insert(item);
        if std::ptr::eq(first.owner, item.owner) {
            continue;
        }

        let [one, other] = [first, item].map(|item| view.short_name(item.owner));
        let within = if item.namespace.is_empty() { String::new() } else { format!(" in `{}`", item.namespace) };
        let mut report = error!("{}{within} belongs to two applications, `{one}` and `{other}`", title(item))
            .at(view.place(owned(item), &["metadata", "name"]));
        if let Some(place) = view.place_in_file(owned(first), &["metadata", "name"]) {
            report = report.note(format!("`{one}` has it from {place}"));
        }
        let report = report.note("each sync of one takes it from the other, and deleting either one deletes it");
        findings.push(Rule::SharedObject.warning(report.hint("keep it in one of them, or give each its own name")));
    }
    findings
}
