//! What a change does on a cluster, beyond its text: what is refused, lost, opened up or restarted.
//!
//! Consequences come from the whole objects, so nothing that a report hides or masks can hide one.

mod access;
mod removal;
mod rollout;

use std::str::FromStr;

pub use self::rollout::ImageChange;
use crate::fleet;
use crate::inspect::cluster::sync::{self, Automation};
use crate::inspect::cluster::{Inventory, Item, is_unknown, projects};
use crate::kube::{self, Cause, Current, Fault, any_scalar};
use crate::model::{FastMap, FastSet, Map, Value};

/// A sentence names this many things, and counts the rest.
const MOST_NAMED: usize = 3;

/// The sorts of consequence, the worst first. Users' scripts hold the names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Refused,
    Immutable,
    DataLoss,
    Removal,
    Access,
    Sync,
    Restart,
    Stale,
    Unknown,
}

impl Kind {
    pub const NAMES: [&str; 9] =
        ["refused", "immutable", "data-loss", "removal", "access", "sync", "restart", "stale", "unknown"];
    const ALL: [Kind; 9] = [
        Kind::Refused,
        Kind::Immutable,
        Kind::DataLoss,
        Kind::Removal,
        Kind::Access,
        Kind::Sync,
        Kind::Restart,
        Kind::Stale,
        Kind::Unknown,
    ];

    pub fn name(self) -> &'static str {
        Kind::NAMES[self as usize]
    }

    /// Whether the sync fails, or something is lost for good.
    pub fn is_grave(self) -> bool {
        self <= Kind::DataLoss
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Kind, String> {
        let known = Kind::ALL.into_iter().find(|kind| kind.name() == name);
        known.ok_or_else(|| format!("the kinds are {}", Kind::NAMES.join(", ")))
    }
}

/// One thing that happens to one object, or to a whole application.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Consequence {
    pub kind: Kind,
    /// Empty for an application as a whole, as are the next two.
    pub object_kind: String,
    pub namespace: String,
    pub name: String,
    pub detail: String,
}

/// All that a change does to one cluster. Each entry starts with the name of its application.
#[derive(Default)]
pub struct Effects {
    pub consequences: Vec<(String, Consequence)>,
    pub images: Vec<(String, ImageChange)>,
    /// The kind of each new or changed object that could not be wholly judged.
    pub unchecked: Vec<String>,
}

/// One cluster before and after a change.
struct Change<'a> {
    before: Option<&'a Inventory<'a>>,
    after: &'a Inventory<'a>,
    /// The objects of each side that can be compared, by their identity.
    old: FastMap<[&'a str; 4], &'a Item<'a>>,
    new: FastMap<[&'a str; 4], &'a Item<'a>>,
    effects: Effects,
}

impl Consequence {
    pub fn of_application(kind: Kind, detail: String) -> Consequence {
        Consequence { kind, object_kind: String::new(), namespace: String::new(), name: String::new(), detail }
    }

    /// "Deployment shop/web", or nothing.
    pub fn title(&self) -> String {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        format!("{} {}{slash}{}", self.object_kind, self.namespace, self.name).trim().to_owned()
    }
}

/// Works out the effects on a cluster that stays or is new. The applications of `left_out` are not compared.
pub fn effects<'a>(before: Option<&'a Inventory<'a>>, after: &'a Inventory<'a>, left_out: &FastSet<&str>) -> Effects {
    let comparable = |side: Option<&'a Inventory<'a>>| {
        side.into_iter().flat_map(|side| &side.items).filter(|item| !left_out.contains(item.owner.name()))
    };
    let index =
        |side| comparable(side).filter(|item| !item.name.is_empty()).map(|item| (item.identity(), item)).collect();
    let mut change = Change { before, after, old: index(before), new: index(Some(after)), effects: Effects::default() };

    // Two applications may both have an object, and each is compared with its own earlier self.
    let owned = |item: &'a Item<'a>| ((item.owner.name(), item.identity()), item);
    let earlier: FastMap<_, _> = comparable(before).map(owned).collect();
    for item in comparable(Some(after)) {
        let old = earlier.get(&owned(item).0).or(change.old.get(&item.identity())).copied();
        change.judge(item, old);
    }
    change.judge_projects(left_out);

    if before.is_some() {
        let later: FastMap<_, _> = comparable(Some(after)).map(owned).collect();
        removal::find(&mut change, comparable(before).filter(|item| !later.contains_key(&owned(item).0)));
        rollout::find_stale(&mut change);
    }
    change.effects
}

/// "a, b, c and 2 more"
fn listed(mut things: Vec<String>) -> String {
    let mut seen = FastSet::default();
    things.retain(|thing| seen.insert(thing.clone()));
    fleet::listed(&things, MOST_NAMED)
}

fn is_same(old: &Item<'_>, new: &Item<'_>) -> bool {
    old.document.has_same_text(new.document) || old.object() == new.object()
}

impl<'a> Change<'a> {
    fn add(&mut self, kind: Kind, item: &Item<'_>, detail: String) {
        let written = if item.namespace.is_empty() { "" } else { item.document.field("metadata.namespace") };
        self.add_in(kind, item, written, detail);
    }

    fn add_in(&mut self, kind: Kind, item: &Item<'_>, namespace: &str, detail: String) {
        let consequence = Consequence {
            kind,
            object_kind: item.kind.into(),
            namespace: namespace.into(),
            name: item.name.into(),
            detail,
        };
        self.effects.consequences.push((item.owner.name().to_owned(), consequence));
    }

    fn judge(&mut self, new: &'a Item<'a>, old: Option<&'a Item<'a>>) {
        if let (Some(before), Some(old)) = (self.before, old.filter(|old| is_same(old, new))) {
            // The object stays as it is, but a new version, definition or policy may no longer take it.
            if !self.after.judges_like(before) {
                let known = before.verdict(old, None);
                let verdict = self.after.verdict(new, None);
                self.add_faults(new, verdict.faults.iter().filter(|fault| !known.faults.contains(fault)));
            }
            return;
        }

        self.judge_admission(new, old);
        // All of a new cluster is new, so only its refusals are news.
        if self.before.is_none() {
            return;
        }
        self.judge_content(new, old.map(Item::object), new.object(), "");
        let earlier = old.map(|old| kube::objects_in(old.object())).unwrap_or_default();
        for inner in kube::objects_in(new.object()) {
            let is_namesake = |other: &Value| {
                ["kind", "metadata.namespace", "metadata.name"]
                    .iter()
                    .all(|key| other.dig(key) == inner.object.dig(key))
            };
            let within = format!("its {} `{}`: ", inner.object.str_at("kind"), inner.object.str_at("metadata.name"));
            self.judge_content(
                new,
                earlier.iter().map(|one| one.object).find(|one| is_namesake(one)),
                inner.object,
                &within,
            );
        }

        if let Some(old) = old {
            rollout::find_restart(self, old, new);
        }
        if has_unknown_change(old.map_or(&Value::Null, Item::object), new.object()) {
            self.add(
                Kind::Unknown,
                new,
                "a value changes that is encrypted or comes from Vault, and was not read".into(),
            );
        }
    }

    /// What follows from the content of an object, which may stand inside the policy `item`.
    fn judge_content(&mut self, item: &Item<'_>, old: Option<&Value>, new: &Value, within: &str) {
        if old == Some(new) {
            return;
        }
        if let Some(gain) = access::gain(old, new) {
            self.add(Kind::Access, item, format!("{within}{gain}"));
        }
        if let Some(switches) = old.and_then(|old| sync_switches(old, new)) {
            self.add(Kind::Sync, item, format!("{within}{switches}"));
        }
    }

    fn judge_admission(&mut self, new: &Item<'_>, old: Option<&Item<'_>>) {
        let application = &new.owner.application().object;
        let is_on = |option: &str| sync::is_on(new.object(), application, option);
        let is_applied_by_server = is_on("ServerSideApply");
        let existing = old.filter(|_| !sync::is_hook(new.object())).map(in_use);
        let verdict = self.after.verdict(new, existing.as_ref().map(|object| Current { object, is_applied_by_server }));
        if !verdict.unchecked.is_empty() {
            self.effects.unchecked.push(new.kind.to_owned());
        }

        // A field that the server has dropped all along is no news.
        let known = self.before.zip(old).map(|(before, old)| before.verdict(old, None));
        let is_old_slip = |fault: &Fault| {
            fault.cause == Cause::UnknownField && known.as_ref().is_some_and(|known| known.faults.contains(fault))
        };
        let is_left_alone = |fault: &Fault| {
            is_on("RespectIgnoreDifferences")
                && sync::ignoring_rules(application, new.object()).any(|rule| sync::covers(rule, &fault.path.pointer()))
        };
        let (fixed, wrong): (Vec<&Fault>, Vec<&Fault>) =
            verdict.faults.iter().partition(|fault| fault.cause == Cause::Immutable);
        self.add_faults(new, wrong.into_iter().filter(|fault| !is_old_slip(fault)));

        let fixed: Vec<String> = fixed.into_iter().filter(|fault| !is_left_alone(fault)).map(Fault::clause).collect();
        if fixed.is_empty() {
            return;
        }
        if is_on("Force") && is_on("Replace") {
            let kind = if removal::holds_data(new) { Kind::DataLoss } else { Kind::Removal };
            self.add(kind, new, format!("{}, so Argo CD deletes it and makes it again", listed(fixed)));
        } else {
            self.add(Kind::Immutable, new, listed(fixed));
        }
    }

    fn add_faults<'f>(&mut self, item: &Item<'_>, faults: impl Iterator<Item = &'f Fault>) {
        let clauses: Vec<String> = faults.filter(|fault| fault.cause != Cause::Warned).map(Fault::clause).collect();
        if !clauses.is_empty() {
            self.add(Kind::Refused, item, listed(clauses));
        }
    }

    /// Adds what an AppProject forbids now and did not before.
    fn judge_projects(&mut self, left_out: &FastSet<&str>) {
        let key = |breach: &projects::Breach<'a>| {
            (breach.application.name(), breach.item.map(Item::identity), breach.what.clone())
        };
        let breaches = projects::breaches(self.after);
        if breaches.is_empty() {
            return;
        }

        let known: FastSet<_> = self.before.map(projects::breaches).unwrap_or_default().iter().map(key).collect();
        for breach in breaches {
            let name = breach.application.name();
            if known.contains(&key(&breach)) || left_out.contains(name) {
                continue;
            }
            let detail =
                format!("the project `{}` does not allow {}", breach.application.application().project, breach.what);
            match breach.item {
                Some(item) => self.add(Kind::Refused, item, detail),
                None => self
                    .effects
                    .consequences
                    .push((name.to_owned(), Consequence::of_application(Kind::Refused, detail))),
            }
        }
    }
}

/// An object of the old side as a cluster has it by now. A claim is bound, and so may grow.
fn in_use(old: &Item<'_>) -> Value {
    match old.object().as_map() {
        Some(claim) if old.is("", "PersistentVolumeClaim") => {
            claim.clone().with("status", Map::new().with("phase", "Bound")).into()
        }
        _ => old.object().clone(),
    }
}

/// What is turned on or off in the way that an Application is synced, or that a policy is enforced.
fn sync_switches(old: &Value, new: &Value) -> Option<String> {
    let switches = match (kube::group_of(new.str_at("apiVersion")), new.str_at("kind")) {
        ("argoproj.io", "Application") => {
            let was = Automation::of(old);
            let is = Automation::of(new);
            vec![
                ("automatic sync", was.syncs, is.syncs),
                ("pruning", was.prunes, is.prunes),
                ("self-healing", was.heals, is.heals),
            ]
        }
        ("policy.open-cluster-management.io", "Policy") => {
            let enforces = |policy: &Value| {
                policy.str_at("spec.remediationAction").eq_ignore_ascii_case("enforce")
                    && policy.dig("spec.disabled").as_bool() != Some(true)
            };
            vec![("enforcement", enforces(old), enforces(new))]
        }
        _ => return None,
    };
    let turned = switches.into_iter().filter(|(_, was, is)| was != is);
    let turned: Vec<String> =
        turned.map(|(what, _, is)| format!("{what} is turned {}", if is { "on" } else { "off" })).collect();
    (!turned.is_empty()).then(|| turned.join(", "))
}

/// Whether a value that differs between the sides is not known on one of them.
fn has_unknown_change(old: &Value, new: &Value) -> bool {
    match (old, new) {
        _ if old == new => false,
        (Value::Map(was), Value::Map(is)) => {
            is.iter().any(|(key, value)| has_unknown_change(was.get(key).unwrap_or(&Value::Null), value))
        }
        (Value::List(was), Value::List(is)) if was.len() == is.len() => {
            was.iter().zip(is.iter()).any(|(was, is)| has_unknown_change(was, is))
        }
        (Value::List(was), Value::List(is)) => {
            is.iter().any(|item| any_scalar(item, &is_unknown) && !was.contains(item))
        }
        // In a text of several lines, the unknown part may be one that stays.
        (Value::Str(was), Value::Str(is)) => {
            let kept: FastSet<&[u8]> = was.split(|byte| *byte == b'\n').collect();
            is.split(|byte| *byte == b'\n').any(|line| !kept.contains(line) && is_unknown(line))
        }
        _ => any_scalar(new, &is_unknown),
    }
}
