//! Findings for programs: JSON, and GitHub's workflow commands. The command line words them for people.

use std::collections::BTreeSet;

use super::{Finding, Report};
use crate::fleet::{Cause, Reason, counted, listed_with};
use crate::inspect::escape::visible;
use crate::model::secrets::Scrubber;
use crate::model::{Map, Severity, Value};

const FORMAT_VERSION: i64 = 1;
/// A longer list of clusters is cut.
const MOST_NAMED: usize = 5;

/// The way to a failure, then the facts about it.
fn notes(finding: &Finding) -> Vec<String> {
    let diagnostic = finding.report.diagnostic();
    diagnostic.frames.iter().map(|frame| format!("in {}", frame.what)).chain(diagnostic.notes.clone()).collect()
}

fn escaped_data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escaped_property(text: &str) -> String {
    escaped_data(text).replace(':', "%3A").replace(',', "%2C")
}

impl Report {
    pub fn errors(&self) -> usize {
        self.findings.iter().filter(|finding| finding.report.severity() == Severity::Error).count()
    }

    /// Which clusters have a finding, where that tells something.
    pub fn reach(&self, finding: &Finding) -> Option<String> {
        match &finding.clusters[..] {
            [] => None,
            _ if self.clusters.len() == 1 => None,
            all if all.len() == self.clusters.len() => Some(format!("on all {} clusters", all.len())),
            [only] => Some(format!("on the cluster `{only}`")),
            all => {
                let named = listed_with(all, MOST_NAMED, |name| format!("`{name}`"));
                Some(format!("on {} clusters: {named}", all.len()))
            }
        }
    }

    /// A line for each reason why objects could not be wholly judged.
    pub fn unchecked_lines(&self) -> Vec<String> {
        let line = |(reason, objects): (&String, &BTreeSet<String>)| {
            // Each entry is a kind and a name.
            let mut kinds: Vec<&str> = objects.iter().filter_map(|object| object.split(' ').next()).collect();
            kinds.dedup();
            visible(format!("unchecked, since {reason}: {} ({})", counted(objects.len(), "object"), kinds.join(", ")))
        };
        self.unchecked.iter().map(line).collect()
    }

    pub fn summary(&self) -> String {
        let counts = [(self.errors(), "error"), (self.findings.len() - self.errors(), "warning")];
        let found: Vec<String> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| counted(*count, what)).collect();
        let found = if found.is_empty() { "no findings".into() } else { found.join(" and ") };
        let mut summary = format!("{found} in {}", counted(self.clusters.len(), "cluster"));
        let mut rules: Vec<_> = self.findings.iter().map(|finding| finding.rule).collect();
        rules.sort_unstable();
        let by_rule: Vec<String> =
            rules.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), same[0].name())).collect();
        if !by_rule.is_empty() {
            summary += &format!(": {}", by_rule.join(", "));
        }
        if self.silenced > 0 {
            summary += &format!(" ({} skipped by comments)", self.silenced);
        }
        if let Some(left_out) = self.left_out.summary() {
            summary += &format!("; {left_out}");
        }
        for cause in self.left_out.causes().into_iter().filter(|cause| cause.reason == Reason::Skipped) {
            let mut names: Vec<&str> = cause.each_place().map(|(_, application)| application).collect();
            names.sort_unstable();
            names.dedup();
            summary += &format!("\nskipped: {}", visible(names.join(", ")));
        }
        let unchecked: BTreeSet<&String> = self.unchecked.values().flatten().collect();
        if !unchecked.is_empty() {
            summary += &format!("; {} not wholly checked", counted(unchecked.len(), "object"));
        }
        if self.has_gaps {
            summary += "\nnot every application of the fleet was rendered, so unused keys and files show only if they \
                look misspelt, and unmatched patches not at all";
        }
        summary
    }

    pub fn to_json(&self) -> Value {
        let secrets = Scrubber::of_remembered();
        let texts = |all: &[String]| all.iter().map(|text| secrets.scrub(text)).collect::<Value>();
        let finding = |finding: &Finding| {
            Map::new()
                .with("rule", finding.rule.name())
                .with("severity", finding.severity())
                .with("message", secrets.scrub(finding.report.message()))
                .with("file", finding.place().map_or(Value::Null, |place| place.source.name.as_str().into()))
                .with("line", finding.place().map_or(Value::Null, |place| Value::Int(place.line() as i64)))
                .with("notes", texts(&notes(finding)))
                .with("fixes", texts(&finding.report.diagnostic().hints))
                .with("clusters", finding.clusters.iter().collect::<Value>())
        };
        let unchecked = |(reason, objects): (&String, &BTreeSet<String>)| {
            Map::new().with("reason", reason).with("objects", objects.iter().collect::<Value>())
        };
        Map::new()
            .with("formatVersion", FORMAT_VERSION)
            .with("clusters", self.clusters.iter().collect::<Value>())
            .with("isComplete", !self.has_gaps)
            .with("leftOut", self.left_out.causes().into_iter().map(Cause::to_json).collect::<Value>())
            .with("unchecked", self.unchecked.iter().map(unchecked).collect::<Value>())
            .with("findings", self.findings.iter().map(finding).collect::<Value>())
            .into()
    }

    pub fn to_github(&self) -> String {
        let secrets = Scrubber::of_remembered();
        let annotation = |finding: &Finding| {
            let place = finding
                .place()
                .map(|place| format!("file={},line={},", escaped_property(&place.source.name), place.line()));
            let fixes = finding.report.diagnostic().hints.iter().map(|hint| format!("hint: {hint}"));
            let lines =
                std::iter::once(finding.report.message().to_owned()).chain(notes(finding)).chain(self.reach(finding));
            let text = escaped_data(&secrets.scrub(&lines.chain(fixes).collect::<Vec<_>>().join("\n")));
            format!("::{} {}title={}::{text}\n", finding.severity(), place.unwrap_or_default(), finding.rule.name())
        };
        let notices = self
            .unchecked_lines()
            .into_iter()
            .map(|line| format!("::notice title=unchecked::{}\n", escaped_data(&line)));
        self.findings.iter().map(annotation).chain(notices).collect()
    }
}
