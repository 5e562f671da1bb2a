//! `pattern apps`: the applications of the fleet, with where they come from and what became of them.

use super::{Answer, Question, optional};
use crate::fleet::{AppRender, ClusterRender, Fleet, Reason, Role};
use crate::formats::repository_url::redacted;
use crate::model::{Map, Result, Value};

/// The question "which applications are there?".
pub struct Applications;

impl Question for Applications {
    fn name(&self) -> &'static str {
        "applications"
    }

    fn headings(&self) -> &'static [&'static str] {
        &["APPLICATION", "NAMESPACE", "SOURCE", "LEFT OUT"]
    }

    fn ask(&self, _fleet: &Fleet, render: &ClusterRender) -> Result<Vec<Answer>> {
        let answer = |app: &AppRender, sources: &[String]| {
            let name = render.common_name(app);
            let namespace = &app.application().destination.namespace;
            let reason = app.outcome.reason().map(Reason::name);

            let data = Map::for_struct()
                .with("name", name)
                .with("namespace", optional(namespace))
                .with("sources", sources.iter().collect::<Value>())
                .with("outcome", reason.unwrap_or("rendered"));
            let cells =
                vec![name.to_owned(), namespace.clone(), sources.join(", "), reason.unwrap_or_default().to_owned()];
            Answer { cells, data }
        };

        let mut answers = Vec::new();
        for app in &render.applications {
            let sources = sources_of(app);
            match app.app.role == Role::Root && !sources.is_empty() {
                true => answers.extend(sources.chunks(1).map(|root| answer(app, root))),
                false => answers.push(answer(app, &sources)),
            }
        }
        Ok(answers)
    }
}

/// As in `charts/web`, `charts/web@v1`, `redis@20.1.0` or `https://git.example.com/tools//base@main`.
fn sources_of(app: &AppRender) -> Vec<String> {
    if app.app.role == Role::Set {
        return Vec::new();
    }
    // An entry that the plugin fetches has the pattern's own root as its source.
    if let Some(entry) = app.entry.as_ref().filter(|entry| !entry.text("chart").is_empty()) {
        return vec![at_revision(&entry.text("chart"), &entry.text("chartVersion"))];
    }

    let describe = |source: &Value| {
        let [url, chart, path, revision] = ["repoURL", "chart", "path", "targetRevision"].map(|key| source.str_at(key));
        match source.dig("directory.include").as_str().filter(|_| app.app.role == Role::Root) {
            Some(file) => Some(crate::model::paths::child(path.trim_start_matches('.'), file)),
            None if !chart.is_empty() => Some(at_revision(chart, revision)),
            // It is there only for its value files.
            None if path.is_empty() && source.get("ref").is_some() => None,
            None if app.own.is_working_tree(url, revision) => Some(path.to_owned()),
            None if app.own.has_address(url) => Some(at_revision(path, revision)),
            None => Some(at_revision(&format!("{}//{path}", redacted(url)), revision)),
        }
    };
    app.application().written_sources().iter().filter_map(describe).collect()
}

fn at_revision(name: &str, revision: &str) -> String {
    if revision.is_empty() { name.to_owned() } else { format!("{name}@{revision}") }
}
