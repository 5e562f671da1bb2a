//! `unknown-setting`: a key under `pattern:` that is no setting, or that does nothing in its file.

use super::{Finding, Rule};
use crate::fleet::{Fleet, KEYS_OF_ANY_LAYER, LayoutKind, ValuesFolder, check_setting};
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

/// Finds a setting that belongs to the other kind of repository, and so does nothing in this one.
pub fn check_kind(fleet: &Fleet) -> Option<Finding> {
    let (key, place, hint) = match (&fleet.repository.values, fleet.kind()) {
        (None, _) => ("dimensions", "outside a pattern", "remove it"),
        (_, LayoutKind::Pattern) => ("clusters", "in a pattern", "give each cluster a facts file in `clusters/`"),
        _ => return None,
    };
    let settings = &fleet.repository.settings.written;
    let report = error!("the setting `{key}` does nothing {place}").at_span(settings.origin(key));
    settings.contains(key).then(|| Rule::UnknownSetting.warning(report.hint(hint)))
}
