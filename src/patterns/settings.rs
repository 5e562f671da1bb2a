//! What a team states once under `pattern:` in `values-global.yaml`, in place of flags.

use super::layout::scalar_text;
use crate::manifests::{Fields, Strictness};
use crate::model::{HelmVersion, Map, Result, Span, Text, Warnings, error};

/// The last two are values like any other, read for each application.
const KEYS: [&str; 6] = ["helmVersion", "mirrors", "skipApps", "skipRules", "patches", "pinImages"];

#[derive(Clone, Default)]
pub struct Settings {
    pub helm_version: Option<HelmVersion>,
    pub mirrors: Vec<Mirror>,
    pub skipped_apps: Vec<String>,
    /// Of `lint`.
    pub skipped_rules: Vec<String>,
}

#[derive(Clone)]
pub struct Mirror {
    pub url: String,
    /// A folder of the repository, or another URL.
    pub target: String,
    pub origin: Span,
}

impl Settings {
    /// A repository may have used the key `pattern` for its own ends, so what we do not know is no error.
    pub fn read(global: &Map, warnings: &mut Warnings) -> Result<Settings> {
        let Some(settings) = global.dig("pattern").as_map() else { return Ok(Settings::default()) };
        for (key, _, origin) in settings.entries().filter(|(key, ..)| !KEYS.iter().any(|known| *key == known)) {
            warnings.push(error!("there is no setting `pattern.{key}`").at_span(origin).suggest(&key.lossy(), KEYS));
        }
        Fields::read(global.dig("pattern"), Strictness::Pruned, |fields| {
            let version = fields.value("helmVersion").map(|version| scalar_text(version).parse()).transpose();
            let mirrors = fields.map("mirrors")?;
            let mirror = |(url, target): (Text, Text)| Mirror {
                origin: mirrors.origin(&url),
                url: url.to_string(),
                target: target.to_string(),
            };
            Ok(Settings {
                helm_version: version.map_err(|problem| error!("{problem}").at_span(settings.origin("helmVersion")))?,
                mirrors: fields
                    .pairs("mirrors")?
                    .into_iter()
                    .filter(|(_, target)| !target.is_empty())
                    .map(mirror)
                    .collect(),
                skipped_apps: fields.strings("skipApps")?,
                skipped_rules: fields.strings("skipRules")?,
            })
        })
    }
}
