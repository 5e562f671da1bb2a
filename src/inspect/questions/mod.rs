//! Questions about a whole fleet: which applications, images and values are where. `docs/questions.md` describes them.
//!
//! Each cluster answers by itself, on any thread. [`Answers`] then keeps each distinct answer once, with its clusters.

mod applications;
pub mod clusters;
mod fields;
mod images;
mod lineage;
mod values;

pub use applications::Applications;
pub use fields::Fields;
pub use images::Images;
pub use lineage::Lineage;
pub use values::Values;

use super::table::Table;
use crate::fleet::{Cause, ClusterRender, Fleet, FleetLabels, LeftOut, Member, listed};
use crate::formats::json;
use crate::model::{Map, OrderedMap, Result, Value};

const FORMAT_VERSION: i64 = 1;
/// A table names at most this many clusters in a row. JSON has them all.
const MOST_NAMED: usize = 12;

/// Something to ask of every cluster.
pub trait Question: Sync {
    /// What JSON calls the list of answers.
    fn name(&self) -> &'static str;

    /// The table's headings, but for the last, which is that of the clusters.
    fn headings(&self) -> &'static [&'static str];

    /// What one cluster has to say. The list may be empty.
    fn ask(&self, fleet: &Fleet, render: &ClusterRender) -> Result<Vec<Answer>>;

    /// Fails if the answers of all clusters show that the question was mistyped. That must not pass for "nowhere".
    fn check(&self, _answers: &Answers, _fleet: &Fleet) -> Result<()> {
        Ok(())
    }

    /// The answers for a person, usually as a table. `width` is the terminal's.
    fn to_text(&self, answers: &Answers, fleet: &Fleet, width: Option<usize>) -> String {
        answers.to_table(self, fleet, width)
    }
}

/// One row, without its clusters.
pub struct Answer {
    /// One for each heading.
    cells: Vec<String>,
    /// The same for programs. Clusters share a row if this is equal.
    data: Map,
}

/// All that one cluster has said.
pub struct Reply {
    /// Each with its data as JSON text, by which equal answers are found.
    answers: Vec<(Vec<u8>, Answer)>,
    left_out: LeftOut,
}

impl Reply {
    /// Asks one cluster.
    pub fn of(question: &dyn Question, fleet: &Fleet, render: &ClusterRender) -> Result<Reply> {
        let with_text =
            |answer: Answer| Ok((json::to_bytes(&answer.data.clone().into(), json::Formatting::RAW)?, answer));
        let answers = question.ask(fleet, render)?.into_iter().map(with_text).collect::<Result<_>>()?;
        Ok(Reply { answers, left_out: LeftOut::of(render) })
    }
}

/// The answers of any number of clusters.
#[derive(Default)]
pub struct Answers {
    /// Each with the positions of its clusters.
    rows: OrderedMap<Vec<u8>, (Answer, Vec<usize>)>,
    clusters: Vec<Member>,
    pub left_out: LeftOut,
}

impl Answers {
    pub fn add(&mut self, member: &Member, reply: Reply) {
        let position = self.clusters.len();
        for (text, answer) in reply.answers {
            let (_, clusters) = self.rows.entry(text).or_insert((answer, Vec::new()));
            if clusters.last() != Some(&position) {
                clusters.push(position);
            }
        }
        self.left_out.merge(reply.left_out);
        self.clusters.push(member.clone());
    }

    fn all(&self) -> impl Iterator<Item = &Answer> {
        self.rows.values().map(|(answer, _)| answer)
    }

    /// Each answer with the names of its clusters, in the order of the cells.
    fn sorted(&self) -> Vec<(&Answer, Vec<&str>)> {
        let names = |positions: &[usize]| positions.iter().map(|at| self.clusters[*at].name.as_str()).collect();
        let mut rows: Vec<_> = self.rows.values().map(|(answer, positions)| (answer, names(positions))).collect();
        rows.sort_by_key(|(answer, _)| &answer.cells);
        rows
    }

    /// A cluster to ask again for a helpful error: the first that gave an answer, or else the first of all.
    fn example_cluster(&self) -> Option<&Member> {
        let position = self.rows.values().next().map_or(0, |(_, clusters)| clusters[0]);
        self.clusters.get(position)
    }

    fn to_table(&self, question: &(impl Question + ?Sized), fleet: &Fleet, width: Option<usize>) -> String {
        let labels = std::cell::LazyCell::new(|| FleetLabels::of(&[fleet]));
        let describe = |clusters: &[&str]| match clusters.len() {
            1 => clusters[0].to_owned(),
            all if all == self.clusters.len() => format!("all {all}"),
            count => labels
                .selector_for(clusters)
                .map_or_else(|| listed(clusters, MOST_NAMED), |text| format!("{text} ({count})")),
        };
        let row = |(answer, clusters): (&Answer, Vec<&str>)| [&answer.cells[..], &[describe(&clusters)]].concat();

        let rows: Vec<Vec<String>> = self.sorted().into_iter().map(row).collect();
        if rows.is_empty() {
            return format!("No {} found.\n", question.name());
        }
        Table { headings: [question.headings(), &["CLUSTERS"]].concat(), rows }.to_text(width)
    }

    pub fn to_json(&self, question: &dyn Question) -> Value {
        let row =
            |(answer, clusters): (&Answer, Vec<&str>)| answer.data.clone().with("clusters", Value::from_iter(clusters));
        let clusters: Value = self.clusters.iter().map(|member| &member.name).collect();
        let head = Map::for_struct().with("formatVersion", FORMAT_VERSION).with("clusters", clusters);
        let rows: Value = self.sorted().into_iter().map(row).collect();
        with_left_out(head, &self.left_out).with(question.name(), rows).into()
    }
}

/// Adds the keys that tell a program whether the answer can be relied on.
fn with_left_out(report: Map, left_out: &LeftOut) -> Map {
    let causes: Value = left_out.causes().into_iter().map(Cause::to_json).collect();
    report.with("isComplete", left_out.is_empty()).with("leftOut", causes)
}

/// A text for JSON, where an empty one becomes `null`.
fn optional(text: &str) -> Value {
    if text.is_empty() { Value::Null } else { text.into() }
}
