//! The README and the docs: their commands print what they show, their links lead somewhere, and their lists are whole.

mod commands;
mod links;
mod lists;

use std::fs;

use crate::sandbox::project;

/// The paths of the entries in one of the project's folders, from the top of the project.
fn entries(folder: &str) -> Vec<String> {
    let names = fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().file_name());
    let mut paths: Vec<String> = names.map(|name| format!("{folder}/{}", name.display())).collect();
    paths.sort();
    paths
}

/// The README and each page of `docs/`.
fn pages() -> Vec<String> {
    let mut pages = vec!["README.md".to_owned()];
    pages.extend(entries("docs").into_iter().filter(|path| path.ends_with(".md")));
    pages
}

/// The text of one of the project's files.
fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}
