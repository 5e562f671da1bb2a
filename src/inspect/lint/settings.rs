//! `unknown-setting`: a key under `pattern:` that is no setting, or that does nothing in its file.

use super::{Finding, Rule};
use crate::fleet::{KEYS_OF_ANY_LAYER, Settings, ValuesFolder, check_setting};
use crate::model::{Map, TreePath, error};

/// Checks one version of a values file.
pub fn check(file: &TreePath, values: &Map, folder: &ValuesFolder) -> Vec<Finding> {
    let global = &folder.global_file()[1..];
    let is_global = file.path().trim_end_matches(".j2") == global;

    let mut findings = Vec::new();
    for (key, _, origin) in values.dig("pattern").as_map().into_iter().flat_map(Map::entries) {
        if let Some(unknown) = check_setting(&key.lossy(), origin) {
            findings.push(Rule::UnknownSetting.warning(unknown));
        } else if !is_global && !KEYS_OF_ANY_LAYER.iter().any(|known| key == known) {
            let report = error!("the setting `{key}` does nothing in this file").at_span(origin);
            findings.push(Rule::UnknownSetting.warning(report.hint(format!("move it to `{global}`"))));
        }
    }
    findings
}

/// Finds the settings that belong to the other kind of repository, and so do nothing in this one.
pub fn check_kind(settings: &Settings, is_pattern: bool) -> Option<Finding> {
    let (key, place, hint) = match is_pattern {
        true => ("clusters", "in a pattern", "describe each cluster in a facts file under `clusters/`"),
        false => ("dimensions", "outside a pattern", "remove it"),
    };
    settings.written.get(key)?;
    let report = error!("the setting `{key}` does nothing {place}").at_span(settings.written.origin(key));
    Some(Rule::UnknownSetting.warning(report.hint(hint)))
}
