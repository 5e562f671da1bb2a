//! Which parts of each template ran, which way each test went, and which values it read.

use std::ops::Range;
use std::sync::Arc;

use super::{Cause, Observer, Spot, Step};
use crate::model::{FastMap, Source};

/// A part of a template that runs as one: a text, an action or a test.
#[derive(Clone)]
pub struct Point {
    /// The number under which its runs are counted, which is unique in its file.
    pub index: u32,
    pub range: Range<usize>,
    pub is_test: bool,
}

/// Lists the points of a file. Only a report of coverage needs them.
type Points = Box<dyn Fn() -> Vec<Point> + Send + Sync>;

#[derive(Default)]
pub(super) struct Counts {
    /// Only files have them, and no text that `tpl` ran.
    points: Option<Points>,
    runs: Vec<u32>,
    tests: FastMap<u32, Outcomes>,
}

#[derive(Clone, Copy, Default)]
struct Outcomes {
    held: u32,
    failed: u32,
    reads: Cause,
}

/// What ran of one template file.
#[derive(Clone)]
pub struct Coverage {
    pub source: Arc<Source>,
    /// For each line that holds text or an action, in order: its number from one, and how often it ran.
    pub lines: Vec<(usize, u32)>,
    /// In the order of the text, whether they ran or not.
    pub branches: Vec<Branch>,
}

/// An `if`, a `with` or a loop. A loop holds if it has at least one round.
#[derive(Clone)]
pub struct Branch {
    pub line: usize,
    pub held: u32,
    pub failed: u32,
    /// The keys that it read in any of its runs.
    pub reads: Vec<Vec<Step>>,
}

impl Observer {
    /// Declares a template file, so that it counts even if nothing of it runs.
    pub(in crate::templating) fn add_file(
        &mut self,
        source: &Arc<Source>,
        points: impl Fn() -> Vec<Point> + Send + Sync + 'static,
    ) {
        let index = self.index_of(source) as usize;
        self.counts[index].points.get_or_insert_with(|| Box::new(points));
    }

    /// Counts one run of a point of the running text.
    #[inline]
    pub(in crate::templating) fn count(&mut self, point: u32) {
        let runs = &mut self.counts[self.source as usize].runs;
        if runs.len() <= point as usize {
            runs.resize(point as usize + 1, 0);
        }
        runs[point as usize] = runs[point as usize].saturating_add(1);
    }

    /// Counts the outcome of a test whose subject depends on `subject`, and returns what stands under it.
    pub(in crate::templating) fn test(&mut self, point: u32, spot: Spot, holds: bool, subject: Cause) -> Cause {
        let reads = self.causes.keys_read(subject);
        let outcomes = self.counts[self.source as usize].tests.entry(point).or_default();
        let count = if holds { &mut outcomes.held } else { &mut outcomes.failed };
        *count = count.saturating_add(1);
        outcomes.reads = self.causes.union(outcomes.reads, reads);
        self.causes.under_test(spot, holds, reads)
    }

    /// What ran of each template file.
    pub fn coverage(&self) -> Vec<Coverage> {
        coverage(&self.sources, &self.counts, &|reads| self.causes.paths_of_conditions(reads))
    }
}

/// Gives the paths of the keys that a test has read.
type PathsOf<'a> = &'a dyn Fn(Cause) -> Vec<Vec<Step>>;

/// How often each part of each text has run.
pub struct Runs {
    pub(super) sources: Vec<Arc<Source>>,
    pub(super) counts: Vec<Counts>,
}

impl Runs {
    /// What each test that has run has read.
    pub fn reads(&self) -> impl Iterator<Item = Cause> {
        self.counts.iter().flat_map(|counts| counts.tests.values()).map(|outcomes| outcomes.reads)
    }

    /// What ran of each template file.
    pub fn coverage(&self, paths_of: PathsOf<'_>) -> Vec<Coverage> {
        coverage(&self.sources, &self.counts, paths_of)
    }
}

fn coverage(sources: &[Arc<Source>], counts: &[Counts], paths_of: PathsOf<'_>) -> Vec<Coverage> {
    sources.iter().zip(counts).filter_map(|(source, counts)| coverage_of(source, counts, paths_of)).collect()
}

fn coverage_of(source: &Arc<Source>, counts: &Counts, paths_of: PathsOf<'_>) -> Option<Coverage> {
    let points = counts.points.as_ref()?();
    let breaks: Vec<usize> = memchr::memchr_iter(b'\n', &source.bytes).collect();

    let mut coverage =
        Coverage { source: source.clone(), lines: Vec::with_capacity(breaks.len() + 1), branches: Vec::new() };
    for Point { index, range, is_test } in points {
        let runs = counts.runs.get(index as usize).copied().unwrap_or(0);
        let lines_before = breaks.partition_point(|at| *at < range.start);
        let line_ends = breaks[lines_before..].iter().copied().take_while(|at| *at < range.end).chain([range.end]);

        let mut start = range.start;
        for (line, end) in (lines_before + 1..).zip(line_ends) {
            match coverage.lines.last_mut() {
                _ if source.bytes[start..end].iter().rev().all(u8::is_ascii_whitespace) => {}
                Some((last, most)) if *last >= line => *most = runs.max(*most),
                _ => coverage.lines.push((line, runs)),
            }
            start = end + 1;
        }

        if is_test {
            let Outcomes { held, failed, reads } = counts.tests.get(&index).copied().unwrap_or_default();
            let reads = if reads == Cause::NONE { Vec::new() } else { paths_of(reads) };
            coverage.branches.push(Branch { line: lines_before + 1, held, failed, reads });
        }
    }
    Some(coverage)
}
