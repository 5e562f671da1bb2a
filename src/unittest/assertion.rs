//! One entry of a test's `asserts`, as it is written.

use super::data::Record;
use super::selection::DocumentSelector;
use crate::model::{Map, Result, Span, error};

/// What an assertion checks, whichever of its names it is written under.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Equal,
    Exists,
    IsEmpty,
    IsKind,
    IsApiVersion,
    IsType,
    MatchRegex,
    Contains,
    IsSubset,
    LengthEqual,
    GreaterOrEqual,
    LessOrEqual,
    HasDocuments,
    ContainsDocument,
    EqualRaw,
    MatchRegexRaw,
    MatchSnapshot,
    MatchSnapshotRaw,
    FailedTemplate,
}

/// Each check with its names, and the names of its opposite.
const NAMES: [(Check, &[&str], &[&str]); 19] = [
    (Check::Equal, &["equal"], &["notEqual"]),
    (Check::Exists, &["exists", "isNotNull"], &["notExists", "isNull"]),
    (Check::IsEmpty, &["isNullOrEmpty", "isEmpty"], &["isNotNullOrEmpty", "isNotEmpty"]),
    (Check::IsKind, &["isKind"], &[]),
    (Check::IsApiVersion, &["isAPIVersion"], &[]),
    (Check::IsType, &["isType"], &["isNotType"]),
    (Check::MatchRegex, &["matchRegex"], &["notMatchRegex"]),
    (Check::Contains, &["contains"], &["notContains"]),
    (Check::IsSubset, &["isSubset"], &["isNotSubset"]),
    (Check::LengthEqual, &["lengthEqual"], &["notLengthEqual"]),
    (Check::GreaterOrEqual, &["greaterOrEqual"], &["notGreaterOrEqual"]),
    (Check::LessOrEqual, &["lessOrEqual"], &["notLessOrEqual"]),
    (Check::HasDocuments, &["hasDocuments"], &[]),
    (Check::ContainsDocument, &["containsDocument"], &[]),
    (Check::EqualRaw, &["equalRaw"], &["notEqualRaw"]),
    (Check::MatchRegexRaw, &["matchRegexRaw"], &["notMatchRegexRaw"]),
    (Check::MatchSnapshot, &["matchSnapshot"], &[]),
    (Check::MatchSnapshotRaw, &["matchSnapshotRaw"], &[]),
    (Check::FailedTemplate, &["failedTemplate"], &["notFailedTemplate"]),
];

/// The options of all checks. helm-unittest reads them in any case of letters.
#[rustfmt::skip]
const OPTIONS: [&str; 19] = [
    "path", "paths", "value", "decodeBase64", "of", "type", "pattern", "content", "count", "any", "filterAware", "kind",
    "apiVersion", "name", "namespace", "matchRegex", "notMatchRegex", "errorMessage", "errorPattern",
];
const MODIFIERS: [&str; 4] = ["not", "template", "documentIndex", "documentSelector"];

pub struct Assertion {
    pub check: Check,
    /// As it is written, such as `notEqual`.
    pub name: &'static str,
    /// By the opposite's name or by `not`, but not by both.
    pub is_negated: bool,
    /// Whether the name is that of the opposite.
    pub is_opposite: bool,
    /// Under the spellings of [`OPTIONS`].
    pub options: Record,
    pub template: String,
    pub document_index: Option<i64>,
    pub document_selector: Option<DocumentSelector>,
    pub origin: Span,
}

fn all_names() -> impl Iterator<Item = (&'static str, Check, bool)> {
    NAMES.iter().flat_map(|(check, plain, opposite)| {
        let plain = plain.iter().map(|name| (*name, *check, false));
        plain.chain(opposite.iter().map(|name| (*name, *check, true)))
    })
}

impl Assertion {
    pub fn read(record: &Record) -> Result<Assertion> {
        let mut named = record.0.keys().filter_map(|key| all_names().find(|(name, ..)| key == name));
        let (name, check, is_opposite) = match (named.next(), named.next()) {
            (Some(only), None) => only,
            (Some((first, ..)), Some((second, ..))) => {
                return Err(error!("one assertion has both `{first}` and `{second}`")
                    .at_span(record.0.origin(second))
                    .hint("start each with a `-` of its own"));
            }
            _ => {
                let unknown = record.0.entries().find(|(key, ..)| !MODIFIERS.iter().any(|modifier| *key == modifier));
                let Some((key, _, origin)) = unknown else {
                    return Err(error!("the assertion names no check, such as `equal`").at_span(record.origin()));
                };
                let names = all_names().map(|(name, ..)| name);
                return Err(error!("there is no assertion `{key}`").at_span(origin).suggest(&key.lossy(), names));
            }
        };

        let mut options = Map::new();
        for (key, value, origin) in record.record(name)?.0.entries() {
            if let Some(option) = OPTIONS.iter().find(|option| key.eq_ignore_ascii_case(option.as_bytes())) {
                options.insert_at(*option, value.clone(), origin);
            }
        }
        Ok(Assertion {
            check,
            name,
            is_negated: is_opposite != record.flag("not")?,
            is_opposite,
            options: Record(options),
            template: record.text("template")?,
            document_index: record.integer("documentIndex")?,
            document_selector: DocumentSelector::read(record)?,
            origin: record.0.origin(name),
        })
    }

    /// Whether it needs the render to have failed. `not: true` does not change that, but the opposite's name does.
    pub fn expects_failure(&self) -> bool {
        self.check == Check::FailedTemplate && !self.is_opposite
    }
}
