//! The fields that `--ignore` and the setting `ignore` keep out of a report.

use crate::formats::glob::Glob;
use crate::model::{Result, Text, Value, error};

/// A set of fields, each as a pattern over a field's keys joined by dots.
#[derive(Default)]
pub struct Ignored(Vec<Pattern>);

struct Pattern {
    /// Any kind if empty.
    kind: String,
    path: Glob,
    /// A JSON pointer starts at the top of an object, and any other form at any key.
    is_anchored: bool,
}

impl Ignored {
    /// Adds `helm.sh/chart`, `metadata.labels["a.b/c"]`, `/spec/replicas` or any of those after `KIND:`.
    pub fn add(&mut self, written: &str) -> Result<()> {
        let is_kind = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_uppercase()) && word.chars().all(char::is_alphanumeric)
        };
        let (kind, field) = written.split_once(':').filter(|(kind, _)| is_kind(kind)).unwrap_or(("", written));
        let dotted = match field.strip_prefix('/') {
            Some(pointer) => pointer.replace('/', ".").replace("~1", "/").replace("~0", "~"),
            None => field.replace("[]", "[*]").replace('[', ".").replace([']', '"', '\'', '\\'], ""),
        };
        let dotted = dotted.trim_matches('.').replace("..", ".");
        if dotted.trim_matches(['*', '.', ' ']).is_empty() {
            return Err(error!("`{written}` names no field to ignore")
                .hint("write a key such as `helm.sh/chart`, or a path such as `spec.replicas`"));
        }
        self.0.push(Pattern {
            kind: kind.to_owned(),
            path: Glob::new(&dotted, None)?,
            is_anchored: field.starts_with('/'),
        });
        Ok(())
    }

    /// Gives `before` the new side's value in each ignored field. Returns how many of them differed.
    pub fn hide(&self, before: &mut Value, after: &Value) -> usize {
        let kind = after.str_at("kind");
        let patterns: Vec<&Pattern> =
            self.0.iter().filter(|pattern| pattern.kind.is_empty() || pattern.kind == kind).collect();
        if patterns.is_empty() { 0 } else { Walk { patterns, steps: Vec::new() }.hide_inside(before, after) }
    }
}

struct Walk<'a> {
    patterns: Vec<&'a Pattern>,
    steps: Vec<String>,
}

impl Walk<'_> {
    fn is_ignored(&self) -> bool {
        let fits = |pattern: &Pattern, start: usize| pattern.path.matches(&self.steps[start..].join("."));
        self.patterns.iter().any(|pattern| {
            (0..if pattern.is_anchored { 1 } else { self.steps.len() }).any(|start| fits(pattern, start))
        })
    }

    /// The same for one field, which may be absent on either side.
    fn hide(&mut self, step: String, before: &mut Option<Value>, after: Option<&Value>) -> usize {
        if before.as_ref() == after {
            return 0;
        }
        self.steps.push(step);
        let empty = Value::from(crate::model::Map::new());
        let hidden = if self.is_ignored() {
            *before = after.cloned();
            1
        } else {
            // A map that only one side has may hold nothing but ignored keys.
            let mut inner = before.clone().unwrap_or_else(|| empty.clone());
            let hidden = self.hide_inside(&mut inner, after.unwrap_or(&empty));
            if hidden > 0 {
                *before = Some(inner).filter(|inner| after.is_some() || *inner != empty);
            }
            hidden
        };
        self.steps.pop();
        hidden
    }

    fn hide_inside(&mut self, before: &mut Value, after: &Value) -> usize {
        let mut hidden = 0;
        if let (Some(old), Some(new)) = (before.as_map_mut(), after.as_map()) {
            let keys: Vec<Text> = old.keys().chain(new.keys().filter(|key| !old.contains(key))).cloned().collect();
            for key in keys {
                let mut value = old.get(&key).cloned();
                let count = self.hide(key.to_string(), &mut value, new.get(&key));
                match value {
                    _ if count == 0 => {}
                    Some(value) => old.insert(key, value),
                    None => _ = old.remove(&key),
                }
                hidden += count;
            }
        } else if let (Some(old), Some(new)) = (before.as_list_mut(), after.as_list()) {
            let is_aligned = old.len() == new.len();
            for (index, item) in old.iter_mut().enumerate() {
                let partner = match item.get("name") {
                    Some(name) if new.get(index).is_none_or(|other| other.get("name") != Some(name)) => {
                        new.iter().position(|other| other.get("name") == Some(name))
                    }
                    named => (named.is_some() || is_aligned).then_some(index),
                };
                if let Some(partner) = partner {
                    let mut value = Some(std::mem::take(item));
                    hidden += self.hide(partner.to_string(), &mut value, Some(&new[partner]));
                    *item = value.unwrap_or_default();
                }
            }
        }
        hidden
    }
}
