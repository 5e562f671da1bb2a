//! The results of golden tests as JUnit XML: a suite for each cluster, and a test for each golden file.

use std::fmt::Write;

use anstream::adapter::strip_str;

use super::{Case, FOLDER, Results, Verdict};
use crate::inspect::escape::markup;

impl Results {
    /// `errors` holds the clusters that did not render, each with its report. There are no times, so that equal
    /// runs give equal files.
    pub fn to_junit(&self, errors: &[(String, String)]) -> String {
        let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        _ = writeln!(out, "<testsuites name=\"pattern test\" {}>", totals(&self.cases, errors.len()));
        for cases in self.cases.chunk_by(|a, b| a.cluster == b.cluster) {
            _ = writeln!(out, "  <testsuite name=\"{}\" {}>", markup(&cases[0].cluster), totals(cases, 0));
            cases.iter().for_each(|case| write_case(&mut out, case));
            out += "  </testsuite>\n";
        }
        for (cluster, report) in errors {
            let (cluster, message) = (markup(cluster), markup(report.lines().next().unwrap_or_default()));
            _ = writeln!(out, "  <testsuite name=\"{cluster}\" {}>", totals(&[], 1));
            _ = writeln!(out, "    <testcase classname=\"{cluster}\" name=\"render\">");
            _ = writeln!(out, "      <error message=\"{message}\">{}</error>", lines(report));
            out += "    </testcase>\n  </testsuite>\n";
        }
        out + "</testsuites>\n"
    }
}

fn totals(cases: &[Case], errors: usize) -> String {
    let failures = cases.iter().filter(|case| case.verdict != Verdict::Matches).count();
    format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\"", cases.len() + errors)
}

fn lines(text: &str) -> String {
    text.lines().map(|line| markup(line) + "\n").collect()
}

fn write_case(out: &mut String, case: &Case) {
    let (cluster, application) = (markup(&case.cluster), markup(&case.application));
    let file = format!("{FOLDER}/{}", case.path());
    _ = write!(out, "    <testcase classname=\"{cluster}\" name=\"{application}\" file=\"{file}\"");
    let (kind, message) = match case.verdict {
        Verdict::Matches => return out.push_str("/>\n"),
        Verdict::Differs => ("differs", "differs from what renders now"),
        Verdict::Missing => ("missing", "is missing"),
        Verdict::Stale => ("stale", "is stale: nothing renders it any more"),
    };
    let details = lines(&strip_str(&case.details).to_string());
    _ = writeln!(
        out,
        ">\n      <failure type=\"{kind}\" message=\"{file} {message}\">{details}</failure>\n    </testcase>"
    );
}
