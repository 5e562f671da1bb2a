//! The results as XML, in the four formats that helm-unittest writes for CI systems.

use std::time::Duration;

use super::results::{Results, Verdict};
use crate::inspect::escape::markup;
use crate::model::Error;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ReportFormat {
    #[value(name = "XUnit")]
    XUnit,
    #[value(name = "JUnit")]
    JUnit,
    #[value(name = "NUnit")]
    NUnit,
    #[value(name = "Sonar")]
    Sonar,
}

/// A suite as a report shows it. A chart that could not be read counts as one too, so that no CI system misses it.
struct Group {
    name: String,
    file: String,
    cases: Vec<Case>,
}

struct Case {
    name: String,
    duration: Duration,
    status: Status,
    /// The first line of what went wrong, or the reason to skip.
    message: String,
    details: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Passed,
    Skipped,
    /// An assertion does not hold.
    Failed,
    /// The test could not be run.
    Broken,
}

/// The report's text. `describe` words an error in full, and `started` is the time of the run.
pub fn to_xml(
    results: &Results,
    format: ReportFormat,
    started: jiff::Timestamp,
    describe: &dyn Fn(&Error) -> String,
) -> String {
    let groups = groups_of(results, describe);
    let date = started.strftime("%Y-%m-%d").to_string();
    let time = started.strftime("%H:%M:%S").to_string();
    let root = match format {
        ReportFormat::JUnit => Element::new("testsuites")
            .with_all(groups.iter().enumerate().map(|(id, group)| junit(group, id, &date, &time))),
        ReportFormat::XUnit => {
            Element::new("assemblies").with_all(groups.iter().map(|group| xunit(group, &date, &time)))
        }
        ReportFormat::NUnit => nunit(&groups, &date, &time),
        ReportFormat::Sonar => Element::new("testExecutions").set("version", 1).with_all(groups.iter().map(sonar)),
    };
    let mut text = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    root.write(&mut text, 0);
    text
}

fn groups_of(results: &Results, describe: &dyn Fn(&Error) -> String) -> Vec<Group> {
    let mut groups = Vec::new();
    for chart in &results.charts {
        if let Some(error) = &chart.error {
            let (message, details) = (error.message().into(), describe(error));
            let case = Case {
                name: "the chart and its suites can be read".into(),
                duration: Duration::ZERO,
                status: Status::Broken,
                message,
                details,
            };
            groups.push(Group { name: chart.path.clone(), file: chart.path.clone(), cases: vec![case] });
        }
        for suite in &chart.suites {
            let cases = suite.tests.iter().map(|test| Case {
                name: test.name.clone(),
                duration: test.duration,
                status: match test.verdict() {
                    Verdict::Passed => Status::Passed,
                    Verdict::Skipped => Status::Skipped,
                    Verdict::Failed if test.error.is_some() => Status::Broken,
                    Verdict::Failed => Status::Failed,
                },
                message: test
                    .problems()
                    .next()
                    .map(Error::message)
                    .or(test.reason_to_skip.as_deref())
                    .unwrap_or_default()
                    .into(),
                details: test.problems().map(describe).collect::<Vec<_>>().join("\n"),
            });
            groups.push(Group { name: suite.name.clone(), file: suite.file.clone(), cases: cases.collect() });
        }
    }
    groups
}

impl Group {
    fn count(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }

    fn has_passed(&self) -> bool {
        self.count(Status::Failed) + self.count(Status::Broken) == 0
    }

    fn seconds(&self) -> String {
        seconds(self.cases.iter().map(|case| case.duration).sum())
    }
}

fn seconds(duration: Duration) -> String {
    format!("{:.3}", duration.as_secs_f64())
}

/// The element by which JUnit and Sonar tell what became of a test that did not pass.
fn problem(case: &Case) -> Option<Element> {
    let name = match case.status {
        Status::Passed => return None,
        Status::Skipped => "skipped",
        Status::Failed => "failure",
        Status::Broken => "error",
    };
    Some(Element::new(name).set("message", &case.message).with_text(&case.details))
}

fn junit(group: &Group, id: usize, date: &str, time: &str) -> Element {
    let case = |case: &Case| {
        let element = Element::new("testcase").set("classname", &group.name).set("name", &case.name);
        element.set("time", seconds(case.duration)).with_all(problem(case))
    };
    Element::new("testsuite")
        .set("id", id)
        .set("name", &group.name)
        .set("package", &group.file)
        .set("tests", group.cases.len())
        .set("failures", group.count(Status::Failed))
        .set("errors", group.count(Status::Broken))
        .set("skipped", group.count(Status::Skipped))
        .set("time", group.seconds())
        .set("timestamp", format!("{date}T{time}"))
        .with_all(group.cases.iter().map(case))
}

fn sonar(group: &Group) -> Element {
    let case = |case: &Case| {
        Element::new("testCase")
            .set("name", &case.name)
            .set("duration", case.duration.as_millis())
            .with_all(problem(case))
    };
    Element::new("file").set("path", &group.file).with_all(group.cases.iter().map(case))
}

/// The element in which xUnit and NUnit tell why a test failed.
fn failure(case: &Case) -> Element {
    Element::new("failure").with_all([
        Element::new("message").with_text(&case.message),
        Element::new("stack-trace").with_text(&case.details),
    ])
}

fn xunit(group: &Group, date: &str, time: &str) -> Element {
    let with_totals = |element: Element| {
        element
            .set("time", group.seconds())
            .set("total", group.cases.len())
            .set("passed", group.count(Status::Passed))
            .set("failed", group.count(Status::Failed) + group.count(Status::Broken))
            .set("skipped", group.count(Status::Skipped))
    };
    let case = |case: &Case| {
        let test = Element::new("test").set("name", &case.name).set("type", &group.name);
        let test = test.set("method", "Helm-Validation").set("time", seconds(case.duration));
        match case.status {
            Status::Passed => test.set("result", "Pass"),
            Status::Skipped => test.set("result", "Skip").with_all([Element::new("reason").with_text(&case.message)]),
            Status::Failed | Status::Broken => test.set("result", "Fail").with_all([failure(case)]),
        }
    };
    let collection =
        with_totals(Element::new("collection").set("name", &group.name)).with_all(group.cases.iter().map(case));
    let assembly = Element::new("assembly").set("name", &group.file).set("test-framework", "helm-unittest");
    with_totals(assembly.set("run-date", date).set("run-time", time)).set("errors", 0).with_all([collection])
}

fn nunit(groups: &[Group], date: &str, time: &str) -> Element {
    let case = |case: &Case| {
        let test = Element::new("test-case").set("name", &case.name).set("time", seconds(case.duration));
        let test = test.set("executed", case.status != Status::Skipped).set("success", case.status == Status::Passed);
        match case.status {
            Status::Passed => test.set("result", "Success"),
            Status::Skipped => {
                let reason = Element::new("reason").with_all([Element::new("message").with_text(&case.message)]);
                test.set("result", "Ignored").with_all([reason])
            }
            Status::Failed => test.set("result", "Failure").with_all([failure(case)]),
            Status::Broken => test.set("result", "Error").with_all([failure(case)]),
        }
    };
    let suite = |group: &Group| {
        Element::new("test-suite")
            .set("type", "TestFixture")
            .set("name", &group.name)
            .set("description", &group.file)
            .set("executed", true)
            .set("success", group.has_passed())
            .set("result", if group.has_passed() { "Success" } else { "Failure" })
            .set("time", group.seconds())
            .with_all([Element::new("results").with_all(group.cases.iter().map(case))])
    };
    let count = |status| groups.iter().map(|group| group.count(status)).sum::<usize>();
    Element::new("test-results")
        .set("name", "helm-unittest")
        .set("total", groups.iter().map(|group| group.cases.len()).sum::<usize>())
        .set("errors", count(Status::Broken))
        .set("failures", count(Status::Failed))
        .set("not-run", count(Status::Skipped))
        .set("ignored", count(Status::Skipped))
        .set("inconclusive", 0)
        .set("skipped", 0)
        .set("invalid", 0)
        .set("date", date)
        .set("time", time)
        .with_all(groups.iter().map(suite))
}

/// An element with either text or other elements inside.
struct Element {
    name: &'static str,
    /// Escaped, and each after a space.
    attributes: String,
    /// Escaped.
    text: String,
    children: Vec<Element>,
}

impl Element {
    fn new(name: &'static str) -> Element {
        Element { name, attributes: String::new(), text: String::new(), children: Vec::new() }
    }

    fn set(mut self, attribute: &str, value: impl ToString) -> Element {
        self.attributes += &format!(" {attribute}=\"{}\"", markup(&value.to_string()));
        self
    }

    fn with_text(self, text: &str) -> Element {
        Element { text: text.lines().map(markup).collect::<Vec<_>>().join("\n"), ..self }
    }

    fn with_all(mut self, children: impl IntoIterator<Item = Element>) -> Element {
        self.children.extend(children);
        self
    }

    fn write(&self, out: &mut String, depth: usize) {
        let Element { name, attributes, text, children } = self;
        let margin = "  ".repeat(depth);
        *out += &format!("{margin}<{name}{attributes}>{text}");
        if !children.is_empty() {
            out.push('\n');
            children.iter().for_each(|child| child.write(out, depth + 1));
            *out += &margin;
        }
        *out += &format!("</{name}>\n");
    }
}
