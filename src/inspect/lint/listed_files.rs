//! `missing-file`: a values file that a list names and that is absent, beside one with nearly that name.
//!
//! Argo CD passes over an absent file in silence, and patterns rely on that. So absence alone is no finding.

use super::places::View;
use super::{Finding, Rule};
use crate::fleet::entries;
use crate::model::{Map, OrderedMap, Span, TreePath, Value, error, nearest, paths};

const SHARED_LISTS: [&str; 2] = ["global.extraValueFiles", "clusterGroup.sharedValueFiles"];

/// Each path from the repository's root, with the list that names it.
#[derive(Default)]
pub struct Listed(OrderedMap<(String, Span), ()>);

impl Listed {
    pub fn note(&mut self, view: &View<'_>) {
        for list in SHARED_LISTS {
            self.note_list(&view.values, list, "");
        }
        for entry in entries(&view.values) {
            self.note_list(&entry.fields, "extraValueFiles", &entry.text("path"));
        }
    }

    fn note_list(&mut self, owner: &Map, list: &str, folder: &str) {
        let written = owner.dig(list).items().iter().filter_map(Value::as_str).filter(|path| !path.contains("://"));
        for path in written.map(|path| path.trim_start_matches("$patternref")) {
            let from_root = if path.starts_with('/') { path.to_owned() } else { format!("/{folder}/{path}") };
            self.0.insert((paths::clean(&from_root), owner.origin_at(list)), ());
        }
    }

    pub fn add(&mut self, other: Listed) {
        self.0.extend(other.0);
    }

    /// A namesake that `is_loaded` is there for its own sake, as `values-dev2.yaml` is beside `values-dev1.yaml`.
    pub fn findings(&self, root: &TreePath, is_loaded: impl Fn(&TreePath) -> bool) -> Vec<Finding> {
        let finding = |(path, origin): &(String, Span)| {
            let (absent, namesake) = first_slip(root, path, &is_loaded)?;
            let place = origin.place().map(|list| {
                let mention = memchr::memmem::find(&list.source.bytes[list.range.start..], absent.as_bytes());
                mention.map_or(list.clone(), |at| {
                    list.source.place(list.range.start + at..list.range.start + at + absent.len())
                })
            });
            let report = error!("the values file `{}` does not exist, and is passed over", &path[1..])
                .at(place)
                .hint(format!("did you mean `{namesake}`, for `{absent}`?"));
            Some(Rule::MissingFile.warning(report))
        };
        self.0.keys().filter_map(finding).collect()
    }
}

/// The first part of the path that does not exist, with the name that is near it. A template ends the search.
fn first_slip<'a>(root: &TreePath, path: &'a str, is_loaded: impl Fn(&TreePath) -> bool) -> Option<(&'a str, String)> {
    let mut here = root.clone();
    for part in path.split('/').skip(1).take_while(|part| !part.contains(['{', '*', '$'])) {
        let next = here.join(part).ok()?;
        if !next.exists() && !here.join(&format!("{part}.j2")).ok()?.exists() {
            let stem = |name: &str| paths::yaml_stem(name).unwrap_or(name).trim_start_matches("values-").to_owned();
            let is_near = |name: &String| nearest(&stem(part), [stem(name.trim_end_matches(".j2"))]).is_some();
            let is_free = |name: &String| here.join(name).is_ok_and(|other| other.is_folder() || !is_loaded(&other));

            let names = here.list().ok()?.into_iter().map(|(name, _)| name).filter(is_near).filter(is_free);
            return names.min_by_key(|name| strsim::osa_distance(name, part)).map(|name| (part, name));
        }
        here = next;
    }
    None
}
