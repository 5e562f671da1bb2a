//! The results of golden tests as JUnit XML: a suite for each cluster, and a test for each golden file.

use std::collections::BTreeMap;
use std::fmt::Write;

use anstream::adapter::strip_str;

use super::{Case, FOLDER, Results, Verdict};
use crate::inspect::escape::markup;
use crate::model::Error;

const XML_START: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

/// An application that was not tested. With a report it is an error, and without one it was skipped.
struct Untested<'a> {
    application: &'a str,
    report: Option<&'a str>,
}

/// One cluster's tests.
#[derive(Default)]
struct Suite<'a> {
    cases: Vec<&'a Case>,
    untested: Vec<Untested<'a>>,
}

impl Results {
    /// `describe` words a failure. There are no times, so that equal runs give equal files.
    pub fn to_junit(&self, describe: &dyn Fn(&Error) -> String) -> String {
        let mut suites = BTreeMap::<&str, Suite<'_>>::new();
        self.cases.iter().for_each(|case| suites.entry(&case.cluster).or_default().cases.push(case));

        let causes = self.left_out.causes();
        let reports: Vec<Option<String>> = causes.iter().map(|cause| cause.failure().map(describe)).collect();
        for (cause, report) in causes.iter().zip(&reports) {
            for (cluster, application) in cause.each_place() {
                suites.entry(cluster).or_default().untested.push(Untested { application, report: report.as_deref() });
            }
        }
        write_suites(&suites)
    }
}

/// The file for a run that could not even list the clusters.
pub fn junit_of_failure(report: &str) -> String {
    let suite = Suite { cases: Vec::new(), untested: vec![Untested { application: "render", report: Some(report) }] };
    write_suites(&BTreeMap::from([("repository", suite)]))
}

fn write_suites(suites: &BTreeMap<&str, Suite<'_>>) -> String {
    let mut out =
        format!("{XML_START}<testsuites name=\"pattern test\" {}>\n", totals(&suites.values().collect::<Vec<_>>()));
    for (cluster, suite) in suites {
        let cluster = markup(cluster);
        _ = writeln!(out, "  <testsuite name=\"{cluster}\" {}>", totals(&[suite]));
        suite.cases.iter().for_each(|case| write_case(&mut out, case));

        for Untested { application, report } in &suite.untested {
            let name = if *application == crate::fleet::ROOTS { "render" } else { application };
            _ = writeln!(out, "    <testcase classname=\"{cluster}\" name=\"{}\">", markup(name));
            match report {
                Some(report) => {
                    let message = markup(report.lines().next().unwrap_or_default());
                    _ = writeln!(out, "      <error message=\"{message}\">{}</error>", lines(report));
                }
                None => out += "      <skipped/>\n",
            }
            out += "    </testcase>\n";
        }
        out += "  </testsuite>\n";
    }
    out + "</testsuites>\n"
}

fn totals(suites: &[&Suite<'_>]) -> String {
    let cases = || suites.iter().flat_map(|suite| &suite.cases);
    let untested = || suites.iter().flat_map(|suite| &suite.untested);

    let tests = cases().count() + untested().count();
    let failures = cases().filter(|case| case.verdict != Verdict::Matches).count();
    let errors = untested().filter(|one| one.report.is_some()).count();
    let skipped = untested().count() - errors;
    let skipped = if skipped == 0 { String::new() } else { format!(" skipped=\"{skipped}\"") };
    format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\"{skipped}")
}

fn lines(text: &str) -> String {
    text.lines().map(|line| markup(line) + "\n").collect()
}

fn write_case(out: &mut String, case: &Case) {
    let cluster = markup(&case.cluster);
    let application = markup(&case.application);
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
