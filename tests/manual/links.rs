//! Each link leads to a file and a heading, and the README leads to each page.

use std::fs;
use std::path::Path;

use super::{entries, pages, read};
use crate::sandbox::project;

/// The targets of a page's links, without those that leave the project.
fn links(page: &str) -> Vec<String> {
    let text = read(page);
    let prose: String = text.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2)).collect();
    let targets = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
    targets.filter(|target| !target.starts_with("https://")).map(String::from).collect()
}

/// The names that GitHub gives the headings of a page.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let prose: String = text.split("```").step_by(2).collect();
    let headings = prose.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    headings.map(|heading| heading.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")).collect()
}

#[test]
fn links_lead_to_files_and_headings() {
    let mut all_pages = pages();
    all_pages.push("CHANGELOG.md".to_owned());
    let of_examples = entries("examples").into_iter().map(|example| format!("{example}/README.md"));
    all_pages.extend(of_examples.filter(|page| project(page).is_file()));

    let mut broken = Vec::new();
    for page in all_pages {
        for link in links(&page) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { project(&page) } else { project(&page).with_file_name(file) };
            if !target.exists() || !(heading.is_empty() || anchors(&target).iter().any(|anchor| anchor == heading)) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_leads_to_every_page() {
    let linked = links("README.md");
    let mut unlisted = pages();
    unlisted.retain(|page| page != "README.md" && !linked.contains(page));
    assert_eq!(unlisted, [""; 0]);
}
