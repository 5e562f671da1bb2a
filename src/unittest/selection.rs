//! Which templates are rendered for a suite, and which of their documents an assertion is about.

use super::data::Record;
use super::json_path::JsonPath;
use super::suite::Suite;
use crate::formats::regex;
use crate::model::{Limits, Result, Value, error, paths};

/// The whole name of a template that a suite names: `top/templates/service.yaml` for `service.yaml`.
pub fn full_name(route: &str, written: &str) -> String {
    let is_complete = ["templates", "charts", "crds", "**"].iter().any(|start| written.starts_with(start));
    paths::clean(&format!("{route}/{}{written}", if is_complete { "" } else { "templates/" }))
}

/// Tells by a template's whole name whether a suite renders it.
pub fn rendered_by(suite: &Suite) -> Result<impl Fn(&str) -> bool> {
    let patterns = |written: &[String]| -> Result<Vec<NamePattern>> {
        written.iter().map(|name| NamePattern::new(full_name(&suite.route, name))).collect()
    };
    let included =
        if suite.setup.templates.is_empty() { patterns(&["**".into()])? } else { patterns(&suite.setup.templates)? };
    let excluded = patterns(&suite.excluded_templates)?;
    Ok(move |name: &str| included.iter().any(|one| one.is_in(name)) && !excluded.iter().any(|one| one.is_in(name)))
}

/// An entry of a suite's `templates`. helm-unittest searches for it anywhere in a name, and its stars cross folders.
enum NamePattern {
    Plain(String),
    Starred(regex::Regex),
}

impl NamePattern {
    fn new(name: String) -> Result<NamePattern> {
        const CHARACTER: &str = "[0-9a-zA-Z_./-]";
        if !name.contains('*') {
            return Ok(NamePattern::Plain(name));
        }
        let with_stars = |part: &str| part.replace('*', &format!("{CHARACTER}*"));
        let parts: Vec<String> = name.replace('.', r"\.").split("**").map(with_stars).collect();
        regex::compile(&parts.join(&format!("{CHARACTER}+"))).map(NamePattern::Starred)
    }

    fn is_in(&self, name: &str) -> bool {
        match self {
            NamePattern::Plain(plain) => name.contains(plain),
            NamePattern::Starred(pattern) => pattern.is_match(name.as_bytes()),
        }
    }
}

/// Chooses documents by a field of theirs.
pub struct DocumentSelector {
    path: String,
    /// Null if it is enough that the field exists.
    value: Value,
    matches_many: bool,
    pub skips_empty_templates: bool,
}

/// A template that an assertion is about.
pub struct Target<'a> {
    pub template: String,
    /// `None` if it was not rendered.
    pub documents: Option<&'a [Value]>,
    /// The positions of the chosen documents.
    pub chosen: Vec<usize>,
}

impl<'a> Target<'a> {
    /// The template with all its documents chosen.
    pub fn new(template: String, documents: Option<&'a [Value]>) -> Target<'a> {
        Target { template, documents, chosen: (0..documents.unwrap_or_default().len()).collect() }
    }
}

/// Narrows each template to one document. `-1` leaves them all.
pub fn choose_by_index(targets: &mut [Target<'_>], index: i64) -> Result<()> {
    for target in targets.iter_mut().filter(|_| index != -1) {
        let count = target.chosen.len();
        let position = usize::try_from(index).ok().filter(|position| *position < count);
        let too_few =
            || error!("`{}` has no document {index}", target.template).note(format!("it has {count}, counted from 0"));
        target.chosen = vec![position.ok_or_else(too_few)?];
    }
    Ok(())
}

impl DocumentSelector {
    /// The `documentSelector` of a test or an assertion, if it has one.
    pub fn read(owner: &Record) -> Result<Option<DocumentSelector>> {
        let record = owner.record("documentSelector")?;
        if record.0.is_empty() {
            return Ok(None);
        }
        if record.text("path")?.is_empty() {
            return Err(error!("a `documentSelector` needs a `path`").at_span(owner.0.origin("documentSelector")));
        }
        Ok(Some(DocumentSelector {
            path: record.text("path")?,
            value: record.data("value")?,
            matches_many: record.flag("matchMany")?,
            skips_empty_templates: record.flag("skipEmptyTemplates")?,
        }))
    }

    /// Narrows each template to the documents that match.
    pub fn choose(&self, targets: &mut Vec<Target<'_>>, limits: &Limits) -> Result<()> {
        let path = JsonPath::parse(&self.path)?;
        for target in targets.iter_mut() {
            target.chosen.clear();
            for (position, document) in target.documents.unwrap_or_default().iter().enumerate() {
                if path.find(document, limits)?.iter().any(|found| self.value.is_null() || found.value == self.value) {
                    target.chosen.push(position);
                }
            }
            if target.chosen.is_empty() && !self.skips_empty_templates {
                return Err(error!("no document of `{}` matches the `documentSelector`", target.template)
                    .hint("`skipEmptyTemplates: true` passes over such a template"));
            }
        }

        targets.retain(|target| !target.chosen.is_empty());
        let count: usize = targets.iter().map(|target| target.chosen.len()).sum();
        if count > 1 && !self.matches_many {
            return Err(
                error!("{count} documents match the `documentSelector`").hint("narrow it, or set `matchMany: true`")
            );
        }
        Ok(())
    }
}
