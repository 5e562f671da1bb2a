//! `unstable-output`: objects that come out otherwise at each render, and `lookup`, which Argo CD leaves empty.
//!
//! Charts often draw a password and then use a given one. So a call alone is no finding: the release is run again,
//! later and with other random values, and what differs is reported.

use super::places::{Owned, View, title};
use super::{Finding, Rule};
use crate::argocd::{Application, ChartUse};
use crate::fleet::AppRender;
use crate::formats::pointer;
use crate::helm::Variation;
use crate::inspect::cluster::sync;
use crate::manifests::documents;
use crate::model::{OrderedMap, Place, Result, Text, Value, error};
use crate::templating::observer::{Call, Unsettled};

/// A field that differs between two runs, with the calls that may be the cause.
struct Change<'a> {
    object: Value,
    path: Vec<String>,
    calls: Vec<&'a Call>,
    looks_up: bool,
}

pub fn check(view: &View<'_>, rendered: &AppRender, used: &ChartUse, all_calls: &[Call]) -> Result<Vec<Finding>> {
    let helm = &view.linter.repository.helm;
    let application = rendered.application();
    if !view.linter.checks(Rule::UnstableOutput) {
        return Ok(Vec::new());
    }
    let is_seeded = rendered.uses.is_from_plugin && helm.world.is_seeded();
    let varies = |call: &&Call| call.kind == Unsettled::Clock || (call.kind == Unsettled::Random && !is_seeded);
    let mut changes = Vec::new();
    let mut blamed = Vec::new();
    let varying: Vec<&Call> = all_calls.iter().filter(varies).collect();
    if !varying.is_empty() {
        let variation = if is_seeded { Variation::Later } else { Variation::LaterAndRedrawn };
        let files =
            helm.watch(&used.chart, &used.values.merged, &used.release, Variation::None)?.files.unwrap_or_default();
        let second = helm.watch(&used.chart, &used.values.merged, &used.release, variation)?.files.unwrap_or_default();
        for ((file, one), (_, other)) in files.iter().zip(&second).filter(|(one, other)| one != other) {
            let in_file: Vec<&Call> = varying.iter().copied().filter(|call| call.file == *file).collect();
            // One file may leave a value for another.
            let calls = if in_file.is_empty() { &varying } else { &in_file };
            let looks_up = all_calls.iter().any(|call| call.kind == Unsettled::Lookup && call.file == calls[0].file);
            for (object, path) in differences(view, application, one, other) {
                changes.push(Change { object, path, calls: calls.clone(), looks_up });
                blamed.push(&calls[0].file);
            }
        }
    }
    // One password changes its Secret, and then each checksum of that. They are one finding, about the Secret.
    changes.sort_by_key(|change| change.object.dig("kind").as_str() != Some("Secret"));
    let mut by_cause = OrderedMap::<_, Vec<Change<'_>>>::default();
    for change in changes {
        let Call { place, file, .. } = change.calls[0];
        by_cause.entry(place.as_ref().map_or_else(|| file.to_string(), Place::to_string)).or_default().push(change);
    }
    let mut findings: Vec<Finding> =
        by_cause.values().map(|changes| unstable(view, rendered, &changes[0], &changes[1..])).collect();
    for call in all_calls.iter().filter(|call| call.kind == Unsettled::Lookup && !blamed.contains(&&call.file)) {
        // A remote chart's author has allowed for `helm template`, and the user could not change it anyway.
        let Some(place) = own_place(view, rendered, call) else { continue };
        let report = error!("`lookup` finds nothing when Argo CD renders the chart `{}`", used.chart.metadata.name)
            .at(place)
            .note("Argo CD has no cluster at hand then, so it deploys what the template writes for an absent object")
            .hint("pass what it looks for as a value or a fact");
        findings.push(Rule::UnstableOutput.warning(report));
    }
    Ok(findings)
}

fn own_place(view: &View<'_>, app: &AppRender, call: &Call) -> Option<Place> {
    call.place.clone().filter(|place| view.is_own(app, place))
}

/// Each object that Argo CD would see as changed, with the first field that it would.
fn differences(view: &View<'_>, application: &Application, one: &Text, other: &Text) -> Vec<(Value, Vec<String>)> {
    let objects = |text: &Text| {
        let all = documents::read_all(text, view.limits()).unwrap_or_default();
        all.iter().filter_map(|document| document.object(view.limits()).ok()).collect::<Vec<_>>()
    };
    let difference = |(one, other): (Value, Value)| {
        let mut paths = Vec::new();
        differing_fields(&one, &other, &mut Vec::new(), &mut paths);
        let path = paths.into_iter().find(|path| !is_ignored(application, &one, path))?;
        (!sync::is_hook(&one)).then_some((one, path))
    };
    objects(one).into_iter().zip(objects(other)).filter_map(difference).collect()
}

fn differing_fields(one: &Value, other: &Value, path: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    let inner: Vec<(String, &Value, &Value)> = match (one, other) {
        _ if one == other => return,
        (Value::Map(one), Value::Map(other)) if one.keys().eq(other.keys()) => {
            one.iter().zip(other.values()).map(|((key, one), other)| (key.to_string(), one, other)).collect()
        }
        (Value::List(one), Value::List(other)) if one.len() == other.len() => {
            one.iter().zip(other.iter()).enumerate().map(|(at, (one, other))| (at.to_string(), one, other)).collect()
        }
        _ => return found.push(path.clone()),
    };
    for (step, one, other) in inner {
        path.push(step);
        differing_fields(one, other, path, found);
        path.pop();
    }
}

/// By the Application's `ignoreDifferences`. A jq expression is taken to cover the field.
fn is_ignored(application: &Application, object: &Value, path: &[String]) -> bool {
    let pointer: String = path.iter().map(|step| format!("/{}", pointer::escape(step))).collect();
    let mut rules = sync::ignoring_rules(&application.object, object);
    rules.any(|rule| sync::covers(rule, &pointer) || !rule.dig("jqPathExpressions").items().is_empty())
}

fn unstable(view: &View<'_>, rendered: &AppRender, change: &Change<'_>, others: &[Change<'_>]) -> Finding {
    let Change { object, path, calls, looks_up } = change;
    let mut functions: Vec<&str> = Vec::new();
    // `date` only spells the time that `now` gave.
    for call in calls.iter().filter(|call| {
        call.kind != Unsettled::Clock || calls.iter().all(|other| other.function != "now") || call.function == "now"
    }) {
        if !functions.contains(&call.function) {
            functions.push(call.function);
        }
    }
    let steps: Vec<&str> = path.iter().map(String::as_str).collect();
    let is_it = |document: &&documents::Document| {
        ["kind", "metadata.name"].iter().all(|key| document.head.dig(key) == object.dig(key))
    };
    let own = own_place(view, rendered, calls[0]);
    let of_field = rendered
        .documents()
        .iter()
        .find(is_it)
        .and_then(|document| view.place_in_file(Owned { owner: rendered, document }, &steps));
    // A random name would keep clusters from sharing the finding.
    let subject = match steps[..] {
        ["metadata", "name"] => format!("the name of a {}", object.str_at("kind")),
        _ => format!("`{}` of {}", steps.join("."), title(object)),
    };
    let place = if calls.len() == 1 { own.clone().or(of_field) } else { of_field.or(own.clone()) };
    let mut report = error!(
        "{subject} changes at each render, so the application `{}` never stays in sync",
        view.short_name(rendered)
    )
    .at(place.or_else(|| view.declaration(rendered, &["chart", "path"])))
    .note(format!("`{}` calls `{}`", calls[0].file, functions.join("`, `")));
    if !others.is_empty() {
        let titles: Vec<String> = others.iter().map(|other| title(&other.object)).collect();
        report = report.note(format!("the same call changes {}", titles.join(", ")));
    }
    if *looks_up {
        report = report.note("`lookup` cannot keep the old value, as it finds nothing when Argo CD renders");
    }
    let is_random = calls.iter().any(|call| call.kind == Unsettled::Random);
    Rule::UnstableOutput.warning(report.hint(match (is_random, rendered.uses.is_from_plugin) {
        (true, true) => "set `PATTERN_SEED` on the sidecar (and any `--seed` here, to say so), or give a fixed value",
        (true, false) => "give a fixed value, list the field under `ignoreDifferences`, or render through the plugin with `PATTERN_SEED`",
        (false, _) => "leave the time out, or list the field under `ignoreDifferences`",
    }))
}
