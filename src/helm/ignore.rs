//! `.helmignore`. It looks like git's, but `!` and `**` do not mean what they mean there.

use std::sync::Arc;

use crate::formats::glob::Glob;
use crate::model::{Result, Source, error};

#[derive(Default)]
pub struct IgnoreRules(Vec<Rule>);

struct Rule {
    glob: Glob,
    /// It ignores all that does *not* match.
    is_inverted: bool,
    folders_only: bool,
    /// It is matched against the whole path, and not the last name.
    is_anchored: bool,
}

impl IgnoreRules {
    pub fn parse(source: &Arc<Source>) -> Result<IgnoreRules> {
        let (mut rules, mut offset) = (Vec::new(), 0);
        for line in source.bytes.split_inclusive(|byte| *byte == b'\n') {
            let rule = Rule::parse(String::from_utf8_lossy(line).trim());
            rules.extend(rule.map_err(|error| error.at(source.place(offset..offset + line.len())))?);
            offset += line.len();
        }
        Ok(IgnoreRules(rules))
    }

    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let base = path.rsplit('/').next().unwrap_or(path);
        let is_hidden_template =
            base.len() > 1 && base.starts_with('.') && path.strip_suffix(base) == Some("templates/");
        is_hidden_template
            || self.0.iter().any(|rule| {
                let matches =
                    (is_folder || !rule.folders_only) && rule.glob.matches(if rule.is_anchored { path } else { base });
                matches != rule.is_inverted
            })
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Option<Rule>> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(None);
        }
        if line.contains("**") {
            return Err(
                error!("`.helmignore` does not support `**`").hint("a pattern without a slash matches at any depth")
            );
        }
        let positive = line.strip_prefix('!').unwrap_or(line);
        let pattern = positive.strip_suffix('/').unwrap_or(positive);
        Ok(Some(Rule {
            glob: Glob::for_paths(pattern.strip_prefix('/').unwrap_or(pattern))?,
            is_inverted: positive.len() < line.len(),
            folders_only: pattern.len() < positive.len(),
            is_anchored: pattern.contains('/'),
        }))
    }
}
