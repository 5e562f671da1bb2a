//! A module may import only from the layers before its own.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::project;

const LAYERS: &[&[&str]] = &[
    &["model"],
    &["formats"],
    &["templating", "kube"],
    &["values", "manifests"],
    &["helm"],
    &["kustomize"],
    &["helmfile"],
    &["argocd"],
    &["fleet"],
    // `inspect` sees a fleet, and never how a pattern makes one.
    &["patterns", "inspect"],
    &["system"],
    &["unittest"],
    &["lsp"],
    &["cli", "properties"],
];

fn rank(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// The modules that `code` names and `module` may not use. A grouped `crate::{…}` would hide them, so it counts.
fn forbidden_imports(module: &str, code: &str) -> Vec<String> {
    let own = rank(module).unwrap_or_else(|| panic!("`src/{module}` is in no layer"));
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let named = lines.flat_map(|line| line.split("crate::").skip(1));
    let imported = named.map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap());
    imported.filter(|other| *other != module && rank(other).is_none_or(|rank| rank >= own)).map(String::from).collect()
}

#[test]
fn modules_import_only_from_earlier_layers() {
    let folders = fs::read_dir(project("src")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    for folder in folders {
        let module = folder.file_name().unwrap().to_str().unwrap();
        for file in files_below(&folder).iter().filter(|file| file.extension().is_some_and(|ending| ending == "rs")) {
            let forbidden = forbidden_imports(module, &fs::read_to_string(file).unwrap());
            assert!(forbidden.is_empty(), "{} imports {forbidden:?}", file.display());
        }
    }
}

#[test]
fn an_upward_or_sideways_import_is_noticed() {
    let code = "use crate::model::Text;\nuse crate::helm::Chart;\nlet a = crate::manifests::b;\nuse crate::{cli};";
    assert_eq!(forbidden_imports("values", code), ["helm", "manifests", ""]);
}

/// `diff` would miss a change behind a cache that does not tell what it has read. `src/model/other_side.rs` explains.
#[test]
fn the_layers_that_read_files_cache_them_only_in_memos() {
    for module in ["values", "helm", "kustomize", "helmfile", "argocd", "fleet", "patterns"] {
        for file in files_below(&project("src").join(module)) {
            let code = fs::read_to_string(&file).unwrap_or_default();
            let is_plain_cache = |line: &&str| ["OnceLock<", "LazyLock<"].iter().any(|name| line.contains(name));
            let found = code.lines().filter(|line| !line.contains("static ")).find(is_plain_cache);
            assert_eq!(found, None, "{} needs a `MemoCell` there", file.display());
        }
    }
}
