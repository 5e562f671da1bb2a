//! The manual's reference tables name all that the program accepts, and nothing else.
//!
//! The program lists the names that it knows when it is given an unknown one, and makes that list from the table that
//! it checks names against. So no list is repeated here.

use std::collections::BTreeSet;

use super::{entries, read};
use crate::sandbox::{Sandbox, project};

type Names = BTreeSet<String>;

/// The first name in backticks of each table row below a heading, up to the next heading of the second level.
fn documented(page: &str, heading: &str) -> Names {
    let text = read(page);
    let (_, below) = text.split_once(&format!("\n{heading}\n")).unwrap_or_else(|| panic!("{page} lacks {heading:?}"));
    let section = below.lines().take_while(|line| !line.starts_with("## "));
    section.filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0.to_owned())).collect()
}

/// The names that a command lists after "the `plural` are", when it fails in the starter pattern with these settings.
fn accepted(plural: &str, settings: &str, command: &str) -> Names {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    sandbox.write("pattern.yaml", settings);

    let message = sandbox.run(command).stderr;
    let (_, list) = message.split_once(&format!("the {plural} are ")).unwrap_or_else(|| panic!("no list in {message}"));
    list.lines().next().unwrap().split(", ").map(String::from).collect()
}

#[test]
fn the_settings_page_has_every_setting() {
    assert_eq!(documented("docs/settings.md", "## All settings"), accepted("settings", "unknown: 1", "lint"));
}

#[test]
fn the_lint_page_has_every_rule() {
    let mut rules = accepted("rules", "skipRules: [unknown]", "lint");
    // It is the one rule that cannot be skipped.
    rules.insert("render-failure".to_owned());
    assert_eq!(documented("docs/lint.md", "## Rules"), rules);
}

#[test]
fn the_limits_page_has_every_limit() {
    let limits = accepted("limits", "", "PATTERN_LIMITS=unknown=1 render");
    assert_eq!(documented("docs/limits.md", "## All limits"), limits);
}

#[test]
fn the_facts_page_has_every_fact() {
    let facts = accepted("facts", "", "facts --fact unknown=1");
    assert_eq!(documented("docs/values-and-facts.md", "### All facts"), facts);
}

#[test]
fn the_plugin_page_has_every_parameter() {
    let command = r#"ARGOCD_APP_NAME=web 'ARGOCD_APP_PARAMETERS=[{"name": "unknown", "string": "1"}]' cmp generate"#;
    assert_eq!(documented("docs/plugin.md", "## Parameters"), accepted("parameters", "", command));
}

/// Each string in the Rust files below a folder that starts with `PATTERN_`, up to the end of that name.
fn variables_in_source(folder: &str) -> Names {
    let is_in_name = |character: &char| character.is_ascii_uppercase() || *character == '_';
    let mut names = Names::new();
    for path in entries(folder) {
        if project(&path).is_dir() {
            names.extend(variables_in_source(&path));
        } else if path.ends_with(".rs") {
            for rest in read(&path).split("\"PATTERN_").skip(1) {
                names.insert(format!("PATTERN_{}", rest.chars().take_while(is_in_name).collect::<String>()));
            }
        }
    }
    names
}

/// No message lists the variables, so this looks for them in the source. A family such as `PATTERN_FACT_*` is
/// compared by its prefix.
#[test]
fn the_settings_page_has_every_variable() {
    let prefixes = |names: Names| names.iter().map(|name| name.trim_end_matches(['_', '*']).to_owned()).collect();
    let on_page: Names = prefixes(documented("docs/settings.md", "## Environment variables"));
    assert_eq!(on_page, prefixes(variables_in_source("src")));
}
