//! `pattern apps --why NAME`: the chain from a root to an application.

use super::{Answer, Answers, MOST_NAMED, Question};
use crate::fleet::{App, ClusterRender, Fleet, Role, listed};
use crate::inspect::escape::visible;
use crate::inspect::reporting::with_place;
use crate::model::{Map, Place, Result, Value};

/// The question "what leads to the application with this name?".
pub struct Lineage<'a>(pub &'a str);

impl Question for Lineage<'_> {
    fn name(&self) -> &'static str {
        "chains"
    }

    fn headings(&self) -> &'static [&'static str] {
        &["CHAIN"]
    }

    fn ask(&self, fleet: &Fleet, render: &ClusterRender) -> Result<Vec<Answer>> {
        let Some(wanted) = render.find(self.0) else { return Ok(Vec::new()) };
        let place_of = |app: &App| match render.find(&app.name) {
            Some(rendered) => fleet.repository.declared_at(rendered, &[]),
            None => fleet.repository.declaration(app, &wanted.own)?.span(&[]).place(),
        };
        let mut links: Vec<(&App, Option<Place>)> = wanted.app.lineage().map(|app| (app, place_of(app))).collect();
        links.reverse();

        let line = |(depth, (app, place)): (usize, &(&App, Option<Place>))| {
            let place = place.as_ref().map(|place| format!(", at {place}")).unwrap_or_default();
            let lead = if depth == 0 { String::new() } else { format!("{}└─ ", "   ".repeat(depth - 1)) };
            format!("{lead}{}\n", visible(format!("{}{place}", app.title())))
        };
        let data = Map::for_struct().with("chain", links.iter().map(link_as_json).collect::<Value>());
        Ok(vec![Answer { cells: vec![links.iter().enumerate().map(line).collect()], data }])
    }

    /// Each chain as a tree, below the names of its clusters.
    fn to_text(&self, answers: &Answers, _fleet: &Fleet, _width: Option<usize>) -> String {
        let chain = |(answer, clusters): (&Answer, Vec<&str>)| {
            format!("On {}:\n{}", visible(listed(&clusters, MOST_NAMED)), answer.cells[0])
        };
        answers.sorted().into_iter().map(chain).collect::<Vec<_>>().join("\n")
    }
}

fn link_as_json((app, place): &(&App, Option<Place>)) -> Map {
    let (kind, name) = match app.role {
        Role::Application => ("Application", &app.name),
        Role::Set => ("ApplicationSet", &app.application.name),
        Role::Root => ("root", &app.name),
        Role::Chart => ("chart", &app.name),
    };
    with_place(Map::for_struct().with("kind", kind).with("name", name), place.as_ref())
}
