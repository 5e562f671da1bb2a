//! The results of golden tests for a terminal, in colours.

use std::fmt::Write;

use super::{FOLDER, Results, Verdict};
use crate::fleet::counted;
use crate::inspect::diff::text::{ALARM, DIM, GREEN, RED, YELLOW, paint};
use crate::inspect::escape::visible;

/// The report lists this many files of each verdict.
const MOST_FILES: usize = 20;
const FAILURES: [Verdict; 3] = [Verdict::Differs, Verdict::Missing, Verdict::Stale];

impl Results {
    /// The differences, from the golden files to what renders now; then the files at fault.
    pub fn to_text(&self, is_full: bool) -> String {
        let files = counted(self.cases.len(), "golden file");
        let clusters = counted(self.clusters, self.noun);
        let left_out = self.left_out_clause();
        if self.all_match() {
            let verdict = if self.left_out.has_failures() { paint(ALARM, "INCOMPLETE:") } else { paint("1;32", "ok:") };
            let matching = if self.left_out.has_failures() { " match" } else { "" };
            return format!("{}{verdict} {files} of {clusters}{matching}{left_out}\n", self.left_out_list());
        }

        let mut out = self.report.changes_to_text(is_full);
        self.list_files(&mut out, [("differs", YELLOW), ("missing", RED), ("stale", RED)], is_full);
        out += &self.left_out_list();
        let failed = self.cases.len() - self.with(Verdict::Matches).count();
        _ = writeln!(out, "\n{} {failed} of {files} of {clusters}{left_out}", paint(ALARM, "FAILED:"));
        _ = writeln!(
            out,
            "{}",
            paint(DIM, "If this is what you meant, run `pattern test --update` and commit the files.")
        );
        out
    }

    /// What `--update` has done about them.
    pub fn to_update_text(&self, is_full: bool) -> String {
        let mut out = String::new();
        self.list_files(&mut out, [("updated", YELLOW), ("created", GREEN), ("removed", RED)], is_full);
        let files = counted(self.cases.len() - self.with(Verdict::Stale).count(), "golden file");
        let left_out = self.left_out_clause();
        out += &self.left_out_list();
        _ = writeln!(
            out,
            "{} {files} of {}{left_out}",
            paint("1;32", "up to date:"),
            counted(self.clusters, self.noun)
        );
        out
    }

    /// The end of the last line, which counts what was left out.
    fn left_out_clause(&self) -> String {
        self.left_out.summary().map(|summary| format!("; {summary}")).unwrap_or_default()
    }

    /// A line for the applications of each cause and set of clusters. Standard error has the causes in full.
    fn left_out_list(&self) -> String {
        let mut out = String::new();
        for cause in self.left_out.causes() {
            for (applications, clusters) in cause.grouped_places() {
                let places = visible(format!("{} on {}", applications.join(", "), clusters.join(", ")));
                _ = writeln!(out, "{}  {places}", paint(YELLOW, cause.reason.name()));
            }
        }
        out
    }

    fn list_files(&self, out: &mut String, labels: [(&str, &str); 3], is_full: bool) {
        for (verdict, (word, style)) in FAILURES.into_iter().zip(labels) {
            let label = paint(style, &format!("{word:7}"));
            let mut cases = self.with(verdict);
            for case in cases.by_ref().take(if is_full { usize::MAX } else { MOST_FILES }) {
                _ = writeln!(out, "{label}  {FOLDER}/{}", case.path());
            }
            if let rest @ 1.. = cases.count() {
                _ = writeln!(out, "{label}  … and {rest} more");
            }
        }
    }
}
