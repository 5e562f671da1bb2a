//! Finds the strings that name images, by kbld's search rules.

use super::config::Matcher;
use crate::formats::json::{self, Numbers};
use crate::formats::yaml::{self, Dialect, Reader};
use crate::model::{Limits, Result, Text, Value};

#[derive(Clone)]
pub struct Rule {
    pub path: Vec<Step>,
    pub value: Option<Matcher>,
    pub strategy: Strategy,
}

#[derive(Clone, PartialEq)]
pub enum Step {
    Key(Text),
    Index(usize),
    AnyIndex,
    /// Only at the start of a rule's path.
    AnyDepth,
}

#[derive(Clone)]
pub enum Strategy {
    Leave,
    Whole,
    /// The string is a document, to be searched by these rules alone.
    Json(Vec<Rule>),
    Yaml(Vec<Rule>),
}

impl Rule {
    pub fn for_key(name: String) -> Rule {
        Rule { path: vec![Step::AnyDepth, Step::Key(name.into())], value: None, strategy: Strategy::Whole }
    }

    fn matches(&self, path: &[Step], text: &str) -> bool {
        let fits = |(wanted, step): (&Step, &Step)| {
            wanted == step || matches!((wanted, step), (Step::AnyIndex, Step::Index(_)))
        };
        let is_there = match &self.path[..] {
            [Step::AnyDepth, ending @ ..] => path.ends_with(ending),
            whole => whole.len() == path.len() && whole.iter().zip(path).all(fits),
        };
        is_there && self.value.as_ref().is_none_or(|matcher| matcher.matches(text))
    }
}

pub struct Search<'a> {
    pub limits: &'a Limits,
    /// Gives each image's new name.
    pub visit: &'a mut dyn FnMut(&str) -> String,
}

impl Search<'_> {
    pub fn run(&mut self, document: &mut Value, rules: &[Rule]) -> Result<()> {
        self.descend(document, rules, &mut Vec::new())
    }

    fn descend(&mut self, value: &mut Value, rules: &[Rule], path: &mut Vec<Step>) -> Result<()> {
        let mut enter = |step: Step, child: &mut Value| {
            path.push(step);
            self.descend(child, rules, path).map(|()| drop(path.pop()))
        };
        if let Some(map) = value.as_map_mut() {
            return map.iter_mut().try_for_each(|(key, child)| enter(Step::Key(key.clone()), child));
        }
        if let Some(list) = value.as_list_mut() {
            return list.iter_mut().enumerate().try_for_each(|(index, child)| enter(Step::Index(index), child));
        }
        let Some(text) = value.as_str().filter(|_| !path.is_empty()) else { return Ok(()) };
        let replacement = match rules.iter().find(|rule| rule.matches(path, text)).map(|rule| &rule.strategy) {
            None | Some(Strategy::Leave) => None,
            Some(Strategy::Whole) => Some((self.visit)(text).into_bytes()),
            Some(Strategy::Json(inner)) => self.in_json(text, inner)?,
            Some(Strategy::Yaml(inner)) => match self.in_json(text, inner)? {
                None => self.in_yaml(text, inner)?,
                json => json,
            },
        };
        if let Some(replacement) = replacement {
            *value = Text::from(replacement).into();
        }
        Ok(())
    }

    /// As in kbld, a string that does not parse stays as it is.
    fn in_json(&mut self, text: &str, rules: &[Rule]) -> Result<Option<Vec<u8>>> {
        let Ok(mut document) = json::read(text.as_bytes(), Numbers::Floats, self.limits) else { return Ok(None) };
        self.run(&mut document, rules)?;
        json::to_bytes(&document, json::Formatting::GO).map(Some)
    }

    fn in_yaml(&mut self, text: &str, rules: &[Rule]) -> Result<Option<Vec<u8>>> {
        let Ok(documents) = Reader::new(Dialect::Helm, self.limits).all(text.as_bytes()) else { return Ok(None) };
        let mut out = Vec::new();
        for mut document in documents.into_iter().map(|document| document.value).filter(|value| !value.is_null()) {
            self.run(&mut document, rules)?;
            out.extend(b"---\n");
            yaml::write(&mut out, &document, yaml::Emitter::Kubernetes)?;
        }
        Ok(Some(out))
    }
}
