//! The flags that helmfile hands on to `helm template`: some of its own, and the words of `--args` and
//! `helmDefaults.args`.

use crate::helm::Hooks;
use crate::model::{Result, error};
use crate::values::{Assignments, SetKind};

const SET_KINDS: [SetKind; 5] = [SetKind::Typed, SetKind::String, SetKind::Json, SetKind::File, SetKind::Literal];
/// These change nothing that `helm template` prints.
const IGNORED_SWITCHES: &str = "--debug --skip-crds --wait --wait-for-jobs --atomic --force --create-namespace \
    --disable-openapi-validation --hide-notes --render-subchart-notes --take-ownership --dry-run";
const IGNORED_OPTIONS: &str = "--timeout --kube-context --kubeconfig --description --burst-limit --qps";

#[derive(Clone, Default)]
pub struct HelmFlags {
    pub values_files: Vec<String>,
    pub assignments: Assignments,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub show_only: Vec<String>,
    pub include_crds: bool,
    pub skip_tests: bool,
    pub no_hooks: bool,
    pub skip_schema_validation: bool,
    pub is_upgrade: bool,
}

impl HelmFlags {
    pub(super) fn hooks(&self) -> Hooks {
        match (self.no_hooks, self.skip_tests) {
            (true, _) => Hooks::None,
            (_, true) => Hooks::WithoutTests,
            _ => Hooks::All,
        }
    }

    /// Adds the flags in `line`, whose words are parted by spaces.
    pub(super) fn add_words(&mut self, line: &str) -> Result<()> {
        let mut words = line.split_whitespace();
        while let Some(word) = words.next() {
            let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let mut value =
                || attached.or_else(|| words.next()).ok_or_else(|| error!("Helm's flag `{flag}` lacks its value"));
            let is_on = attached != Some("false");
            let is_among = |flags: &str| flags.split(' ').any(|known| known == flag);
            match flag {
                "--values" | "-f" => self.values_files.extend(value()?.split(',').map(String::from)),
                "--api-versions" | "-a" => self.api_versions.extend(value()?.split(',').map(String::from)),
                "--show-only" | "-s" => self.show_only.push(value()?.into()),
                "--kube-version" => self.kube_version = value()?.into(),
                "--include-crds" => self.include_crds = is_on,
                "--skip-tests" => self.skip_tests = is_on,
                "--no-hooks" => self.no_hooks = is_on,
                "--skip-schema-validation" => self.skip_schema_validation = is_on,
                "--is-upgrade" => self.is_upgrade = is_on,
                _ if is_among(IGNORED_SWITCHES) && attached != Some("server") => {}
                _ if is_among(IGNORED_OPTIONS) => drop(value()?),
                _ => match SET_KINDS.into_iter().find(|kind| kind.flag() == flag) {
                    Some(kind) => self.assignments.0.push((kind, value()?.into())),
                    None => {
                        return Err(error!("Helm's flag `{flag}` is not supported")
                            .hint("remove it from `--args` or `helmDefaults.args`"));
                    }
                },
            }
        }
        Ok(())
    }
}
