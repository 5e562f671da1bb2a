//! What the user is told about a search: the roots that it found, and each guess with the setting that overrides it.

use std::sync::Arc;

use super::Context;
use super::instance::InstanceRender;
use super::search::{Found, Instance};
use crate::fleet::settings::SETTINGS_FILE;
use crate::fleet::{AppRender, Role, counted};
use crate::formats::json;
use crate::formats::repository_url::redacted;
use crate::model::{Code, Diagnostic, OrderedMap, Severity, Value, Warnings, warning};

/// Of one instance's roots, this many are named. `pattern apps` has them all.
const MOST_ROOTS: usize = 8;

pub(super) fn about(
    context: &Context,
    found: &Found,
    rendered: &[(&Instance, Arc<InstanceRender>)],
    was_searched: bool,
) -> Warnings {
    let mut remarks = Warnings::new();
    if was_searched {
        remarks.push(roots_remark(&found.instances));
    }
    remarks.extend(found.remarks.iter().cloned());

    for branch in rendered.iter().flat_map(|(instance, _)| &instance.promoted) {
        let remark =
            warning!("changes are taken to be promoted to the branch `{branch}`, so it is read from the working tree");
        remarks.push(
            remark
                .with_code(Code::Guess)
                .hint(format!("confirm that with `revisions: [{branch}]` in `{SETTINGS_FILE}`")),
        );
    }

    let applications: Vec<&AppRender> = rendered.iter().flat_map(|(_, render)| render.applications()).collect();
    if applications.iter().any(|app| app.uses.lacks_clusters) {
        let mut remark =
            warning!("an ApplicationSet asks for Argo CD's clusters, and none is known beside `in-cluster`");
        if was_searched {
            remark = remark.note("what only the missing Applications lead to may have been taken for a root");
        }
        remarks.push(remark.with_code(Code::Guess).hint(format!("state them under `clusters` in `{SETTINGS_FILE}`")));
    }
    remarks.extend(unrecognised_addresses(context, &applications).into_iter().map(address_warning));
    remarks
}

fn roots_remark(instances: &[Instance]) -> Diagnostic {
    let roots_of = |instance: &Instance| {
        let names: Vec<&str> = instance.roots.iter().take(MOST_ROOTS).map(|root| root.app.name.as_str()).collect();
        match instance.roots.len() - names.len() {
            0 => names.join("; "),
            rest => format!("{}; and {rest} more", names.join("; ")),
        }
    };

    let remark = match instances {
        [only] => Diagnostic::new(format!("found {}: {}", counted(only.roots.len(), "root"), roots_of(only))),
        several => several.iter().fold(
            Diagnostic::new(format!("found {}", counted(several.len(), "Argo CD"))),
            |remark, instance| {
                let name = if instance.name.is_empty() { crate::argocd::IN_CLUSTER_NAME } else { &instance.name };
                remark.note(format!("{name}: {}", roots_of(instance)))
            },
        ),
    };
    remark.with_severity(Severity::Note)
}

/// If no source names this checkout, the clone may be a fork or a mirror. An address whose paths all exist here is
/// likely the one, but other repositories have the same folders, so only the user can say.
fn unrecognised_addresses(context: &Context, applications: &[&AppRender]) -> Vec<String> {
    let mut has_all_paths = OrderedMap::<&str, bool>::default();
    for app in applications.iter().filter(|app| app.app.role == Role::Application) {
        for source in app.application().written_sources() {
            let text = |key: &str| Value::as_str(source.dig(key)).unwrap_or_default();
            if app.own.has_address(text("repoURL")) {
                return Vec::new();
            }
            if text("chart").is_empty() && !matches!(text("path"), "" | ".") {
                let exists = context.repository.root.join(text("path")).is_ok_and(|folder| folder.is_folder());
                *has_all_paths.entry(text("repoURL")).or_insert(true) &= exists;
            }
        }
    }

    has_all_paths.into_iter().filter(|(_, has_all)| *has_all).map(|(url, _)| redacted(url)).collect()
}

fn address_warning(url: String) -> Diagnostic {
    warning!("no remote of this clone is `{url}`, so its files are fetched, and changes to those here do not show")
        .with_code(Code::Guess)
        .note("every path that Applications name there exists here too")
        .hint(format!("if it is this repository, write `repoURLs: [{url}]` in `{SETTINGS_FILE}`"))
}

/// A file of settings for what had to be guessed. What only the user can know is commented out.
pub(super) fn suggested_settings(context: &Context, rendered: &[(&Instance, Arc<InstanceRender>)]) -> Option<String> {
    let quoted = |text: &String| json::on_one_line(&text.into());
    let list = |items: &[String]| items.iter().map(quoted).collect::<Vec<_>>().join(", ");
    let applications: Vec<&AppRender> = rendered.iter().flat_map(|(_, render)| render.applications()).collect();
    let mut parts = Vec::new();

    let mut branches: Vec<String> =
        rendered.iter().flat_map(|(instance, _)| instance.promoted.iter().cloned()).collect();
    branches.sort_unstable();
    branches.dedup();
    if !branches.is_empty() {
        parts.push(format!(
            "# Changes are promoted to these branches, so they mean the working tree.\nrevisions: [{}]\n",
            list(&branches)
        ));
    }

    let addresses = unrecognised_addresses(context, &applications);
    if !addresses.is_empty() {
        parts.push(format!(
            "# If this is the address of this repository, remove the `#`.\n# repoURLs: [{}]\n",
            list(&addresses)
        ));
    }

    if applications.iter().any(|app| app.uses.lacks_clusters) {
        let example =
            "# clusters:\n#   prod:\n#     server: https://prod.example.com:6443\n#     labels: {env: prod}\n";
        parts.push(format!("# ApplicationSets ask for the clusters that Argo CD knows. List them here.\n{example}"));
    }

    let needs_program =
        |app: &&&AppRender| app.outcome.failure().is_some_and(|failure| failure.code() == Code::Unavailable);
    let mut unreadable: Vec<String> =
        applications.iter().filter(needs_program).map(|app| app.name().to_owned()).collect();
    unreadable.sort_unstable();
    unreadable.dedup();
    if !unreadable.is_empty() {
        let why = "# These need another program. Until they are skipped, `lint` and `test` fail, and so does a `diff` that touches them.";
        parts.push(format!("{why}\n# skipApps: [{}]\n", list(&unreadable)));
    }
    (!parts.is_empty()).then(|| format!("# The settings of `pattern` for this repository.\n\n{}", parts.join("\n")))
}
