//! `unencrypted-secrets`: a values file that is meant to be encrypted with sops, and is not.

use super::{Finding, Rule};
use crate::fleet::Repository;
use crate::formats::regex::{self, Regex};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Source, TreePath, Value, error, paths};
use crate::values::sops;

/// sops takes its rules from this file.
const SOPS_CONFIG: &str = ".sops.yaml";
/// A rule of sops that matches this path matches any file, and so says nothing about one.
const ORDINARY_PATH: &str = "values/values-global.yaml";

/// Checks the values files that were loaded. A finding shows no line, which would be a secret.
pub fn check<'a>(repository: &Repository, files: impl Iterator<Item = &'a TreePath>) -> Vec<Finding> {
    let (encrypted, plain): (Vec<&TreePath>, Vec<_>) = files.partition(|file| is_encrypted(repository, file));
    let config = repository.root.join(SOPS_CONFIG).ok().filter(TreePath::is_file);
    let rules = config.as_ref().map(|config| rules_in(repository, config)).unwrap_or_default();
    let uses_sops = config.is_some() || !encrypted.is_empty();

    let world = &repository.helm.world;
    let last_commit = world.pinned_revision(&repository.root, &repository.own.checkout.commit).ok().flatten();
    let was_encrypted = |file: &TreePath| {
        let committed = last_commit.as_ref().and_then(|commit| commit.root.join(file.path()).ok());
        committed.is_some_and(|committed| is_encrypted(repository, &committed))
    };

    let finding = |file: &TreePath| {
        let stem = paths::yaml_stem(file.name()).unwrap_or(file.name());
        let reason = if rules.iter().any(|rule| rule.is_match(file.path().as_bytes())) {
            format!("a rule in `{SOPS_CONFIG}` names it")
        } else if was_encrypted(file) {
            "it is encrypted in the last commit".into()
        } else if stem.ends_with(".enc") || stem.ends_with(".sops") || (uses_sops && is_named_for_secrets(file, stem)) {
            "its name says that it holds secrets".into()
        } else {
            return None;
        };
        let report = error!("`{}` is not encrypted", file.path())
            .at(Source::generated(file.to_string(), file.read().ok()?).place(0..0))
            .note(reason)
            .hint("run `sops encrypt --in-place` on it; if it was ever pushed like this, replace the secrets too");
        Some(Rule::UnencryptedSecrets.error(report))
    };
    plain.into_iter().filter(|file| !file.name().ends_with(".j2")).filter_map(finding).collect()
}

fn read(repository: &Repository, file: &TreePath) -> Value {
    let source = file.source().and_then(|source| Reader::new(Dialect::Helm, repository.limits()).first_in(&source));
    source.unwrap_or_default()
}

fn is_encrypted(repository: &Repository, file: &TreePath) -> bool {
    let has_word = file.read().is_ok_and(|text| memchr::memmem::find(&text, b"sops").is_some() || text.contains(&0));
    has_word && read(repository, file).as_map().is_some_and(sops::is_encrypted)
}

fn rules_in(repository: &Repository, config: &TreePath) -> Vec<Regex> {
    let config = read(repository, config);
    let patterns = config.dig("creation_rules").items().iter().filter_map(|rule| rule.dig("path_regex").as_str());
    patterns
        .filter_map(|pattern| regex::compile(pattern).ok())
        .filter(|rule| !rule.is_match(ORDINARY_PATH.as_bytes()))
        .collect()
}

/// As `secrets.yaml`, `prod.secrets.yaml` and `secrets/prod.yaml` are, and `external-secrets.yaml` is not.
fn is_named_for_secrets(file: &TreePath, stem: &str) -> bool {
    let is_the_word = |word: &str| matches!(word, "secret" | "secrets");
    let first_word = stem.trim_start_matches("values-").split('-').next().unwrap_or(stem);
    let is_in_folder = file.name() != "values.yaml" && file.parent().is_some_and(|folder| is_the_word(folder.name()));
    stem.split('.').any(is_the_word) || is_the_word(first_word) || is_in_folder
}
