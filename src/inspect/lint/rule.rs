//! The rules, and what one of them finds. Users' settings and scripts hold the names, so they never change.

use std::str::FromStr;

use crate::model::{Error, Place, Result, Severity, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rule {
    RenderFailure,
    UnusedKey,
    UnusedFile,
    RepeatedKey,
    UnquotedValue,
    UndeclaredProject,
    UndeclaredNamespace,
    SharedObject,
    UnmatchedPatch,
    MissingSidecar,
    FloatingVersion,
    UnstableOutput,
    RemovedApi,
    InvalidResource,
    DuplicateApplication,
    OverriddenKey,
    UnknownSetting,
    MissingFile,
    DoubtfulCluster,
    UnencryptedSecrets,
    MissingReference,
    ForbiddenByProject,
    AdmissionPolicy,
    Team,
}

const NAMES: &[(Rule, &str)] = &[
    (Rule::RenderFailure, "render-failure"),
    (Rule::UnusedKey, "unused-key"),
    (Rule::UnusedFile, "unused-file"),
    (Rule::RepeatedKey, "repeated-key"),
    (Rule::UnquotedValue, "unquoted-value"),
    (Rule::UndeclaredProject, "undeclared-project"),
    (Rule::UndeclaredNamespace, "undeclared-namespace"),
    (Rule::SharedObject, "shared-object"),
    (Rule::UnmatchedPatch, "unmatched-patch"),
    (Rule::MissingSidecar, "missing-sidecar"),
    (Rule::FloatingVersion, "floating-version"),
    (Rule::UnstableOutput, "unstable-output"),
    (Rule::RemovedApi, "removed-api"),
    (Rule::InvalidResource, "invalid-resource"),
    (Rule::DuplicateApplication, "duplicate-application"),
    (Rule::OverriddenKey, "overridden-key"),
    (Rule::UnknownSetting, "unknown-setting"),
    (Rule::MissingFile, "missing-file"),
    (Rule::DoubtfulCluster, "doubtful-cluster"),
    (Rule::UnencryptedSecrets, "unencrypted-secrets"),
    (Rule::MissingReference, "missing-reference"),
    (Rule::ForbiddenByProject, "forbidden-by-project"),
    (Rule::AdmissionPolicy, "admission-policy"),
    (Rule::Team, "team-rule"),
];

/// Followed by names of rules, in a comment on a finding's line or alone on the line above.
const SKIP_COMMENT: &str = "pattern: skip-rule ";

impl Rule {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// What cannot be rendered cannot be checked, so that must not pass in silence.
    pub fn skippable() -> impl Iterator<Item = &'static str> {
        NAMES[1..].iter().map(|(_, name)| *name)
    }

    pub(super) fn warning(self, report: Error) -> Finding {
        Finding { rule: self, report: report.into_warning(), clusters: Vec::new() }
    }

    /// For what is sure to fail on a cluster.
    pub(super) fn error(self, report: Error) -> Finding {
        Finding { rule: self, report: report.with_severity(Severity::Error), clusters: Vec::new() }
    }
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Rule> {
        match NAMES.iter().find(|(_, name)| *name == text) {
            Some((Rule::RenderFailure, _)) => {
                Err(error!("`{text}` cannot be skipped").hint("leave the application out with `skipApps`"))
            }
            Some((rule, _)) => Ok(*rule),
            None => Err(error!("there is no rule `{text}`")
                .suggest(text, Rule::skippable())
                .note(format!("the rules are {}", Rule::skippable().collect::<Vec<_>>().join(", ")))),
        }
    }
}

pub struct Finding {
    pub rule: Rule,
    /// The severity, the message, the place, and the fix as a hint.
    pub report: Error,
    /// Those that have it. Empty if it is about the repository's files as such.
    pub clusters: Vec<String>,
}

impl Finding {
    pub fn place(&self) -> Option<&Place> {
        self.report.diagnostic().place.as_ref()
    }

    pub fn severity(&self) -> &'static str {
        self.report.severity().name()
    }

    pub(super) fn is_skipped_by_comment(&self) -> bool {
        let Some(place) = self.place().filter(|_| self.rule != Rule::RenderFailure) else { return false };
        let text = String::from_utf8_lossy(&place.source.bytes);
        let line = place.line();
        let own = text.lines().nth(line - 1);
        let above = line.checked_sub(2).and_then(|index| text.lines().nth(index));
        let is_comment = |line: &&str| ["#", "{#", "{{/*", "{{- /*"].iter().any(|start| line.trim().starts_with(start));
        let lists = own.into_iter().chain(above.filter(is_comment)).filter_map(|line| line.split_once(SKIP_COMMENT));
        lists.flat_map(|(_, names)| names.split([' ', ',', ':'])).any(|name| name == self.rule.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_its_own_name() {
        assert!(NAMES.iter().all(|(rule, name)| rule.name() == *name));
    }
}
