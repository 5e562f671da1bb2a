//! The changes that Argo CD makes with `kustomize edit` before it builds, applied in memory.

use std::collections::BTreeMap;

use super::kustomization::{Kustomization, Labels, Listed};
use super::patches::PatchEntry;
use super::remote::Remote;
use super::transformers::{ImageRule, ReplicaRule, split_image};
use crate::formats::glob::FileSearch;
use crate::manifests::Pairs;
use crate::model::{FastSet, Limits, Map, Result, Span, Text, TreePath, error};

/// An Application's `kustomize` block, with its variables substituted.
#[derive(Clone, Default)]
pub struct Overrides {
    /// These two replace the cluster's for the kustomization's charts, unless they are empty.
    pub kube_version: String,
    pub api_versions: Vec<String>,
    /// The block's fields, for the places where they are written.
    pub written: Map,
    pub name_prefix: Text,
    pub name_suffix: Text,
    /// `name=new:tag`, `name:tag` or `name@digest`.
    pub images: Vec<String>,
    pub replicas: Vec<(Text, i64)>,
    pub labels: Pairs,
    pub forces_labels: bool,
    pub labels_skip_selectors: bool,
    pub labels_include_templates: bool,
    pub annotations: Pairs,
    pub forces_annotations: bool,
    pub namespace: Text,
    pub patches: Vec<PatchEntry>,
    pub components: Vec<String>,
    pub ignores_missing_components: bool,
}

impl Overrides {
    pub(super) fn apply(&self, file: &mut Kustomization, folder: &TreePath, limits: &Limits) -> Result<()> {
        // The block calls its fields as a kustomization does.
        for (field, value, origin) in self.written.entries() {
            file.written.insert_at(field, value.clone(), origin);
        }

        let texts = [
            (&mut file.name_prefix, &self.name_prefix),
            (&mut file.name_suffix, &self.name_suffix),
            (&mut file.namespace, &self.namespace),
        ];
        for (own, given) in texts.into_iter().filter(|(_, given)| !given.is_empty()) {
            (*own, file.is_empty) = (given.clone(), false);
        }
        self.set_images(&mut file.images)?;
        if !self.replicas.is_empty() {
            let given = self.replicas.iter().map(|(name, count)| ReplicaRule {
                name: name.clone(),
                count: *count,
                origin: Span::default(),
            });
            let by_name: BTreeMap<_, _> =
                file.replicas.drain(..).rev().chain(given).map(|rule| (rule.name.clone(), rule)).collect();
            file.replicas = by_name.into_values().collect();
        }
        self.add_labels(file)?;
        add_pairs(&mut file.common_annotations, &self.annotations, self.forces_annotations, "forceCommonAnnotations")?;
        file.patches.extend(self.patches.iter().cloned());
        self.add_components(&mut file.components, folder, limits)?;
        let counts = [
            file.images.len(),
            file.replicas.len(),
            self.labels.len(),
            self.annotations.len(),
            file.patches.len(),
            file.components.len(),
        ];
        file.is_empty &= counts.iter().all(|count| *count == 0);
        Ok(())
    }

    /// `kustomize edit add component` expands a glob. Argo CD looks for a missing component before that, by its name.
    fn add_components(&self, components: &mut Vec<Listed>, folder: &TreePath, limits: &Limits) -> Result<()> {
        let search = FileSearch::new(limits);
        let mut listed: FastSet<String> = components.iter().map(|entry| entry.path.clone()).collect();
        for written in &self.components {
            if self.ignores_missing_components && !folder.join(written).is_ok_and(|found| found.exists()) {
                continue;
            }
            let mut paths = Vec::new();
            if written.contains(['*', '?', '[']) && Remote::parse(written).is_none() {
                let matches = search.glob(folder, written)?.into_iter();
                paths.extend(matches.filter(|(_, found)| found.exists()).map(|(path, _)| path));
            }
            if paths.is_empty() {
                paths.push(written.clone());
            }
            paths.retain(|path| listed.insert(path.clone()));
            components.extend(paths.into_iter().map(|path| Listed { path, origin: Span::default() }));
        }
        Ok(())
    }

    /// One rule for each name, in the order of the names. `*` keeps what the file's rule has.
    fn set_images(&self, rules: &mut Vec<ImageRule>) -> Result<()> {
        if self.images.is_empty() {
            return Ok(());
        }
        let mut by_name: BTreeMap<String, ImageRule> =
            rules.drain(..).rev().map(|rule| (rule.name.clone(), rule)).collect();
        let in_file = by_name.clone();
        for argument in &self.images {
            let (key, image) = argument.split_once('=').unwrap_or(("", argument));
            let (new_name, tag, digest) = split_image(image);
            if new_name == argument {
                return Err(error!("the image override `{argument}` changes nothing")
                    .hint("write `NAME=NEW_NAME:TAG`, `NAME:TAG` or `NAME@DIGEST`"));
            }
            let (name, new_name) = if key.is_empty() { (new_name, "") } else { (key, new_name) };
            let old = in_file.get(name).cloned().unwrap_or_default();
            let pick = |given: &str, old| if given == "*" { old } else { given.to_owned() };
            let (new_name, new_tag, digest) =
                (pick(new_name, old.new_name), pick(tag, old.new_tag), pick(digest, old.digest));
            by_name.insert(
                name.into(),
                ImageRule { name: name.into(), new_name, new_tag, digest, ..ImageRule::default() },
            );
        }
        rules.extend(by_name.into_values());
        Ok(())
    }

    fn add_labels(&self, file: &mut Kustomization) -> Result<()> {
        let includes_templates = self.labels_include_templates;
        let pairs = match (self.labels_skip_selectors, includes_templates) {
            _ if self.labels.is_empty() => return Ok(()),
            (false, true) => return Err(error!("`labelIncludeTemplates` needs `labelWithoutSelector: true`")),
            (false, false) => &mut file.common_labels,
            (true, _) => {
                let is_alike =
                    |entry: &Labels| !entry.includes_selectors && entry.includes_templates == includes_templates;
                let position = file.labels.iter().position(is_alike).unwrap_or(file.labels.len());
                if position == file.labels.len() {
                    file.labels.push(Labels {
                        pairs: Pairs::new(),
                        includes_selectors: false,
                        includes_templates,
                        fields: Vec::new(),
                    });
                }
                &mut file.labels[position].pairs
            }
        };
        add_pairs(pairs, &self.labels, self.forces_labels, "forceCommonLabels")
    }
}

fn add_pairs(pairs: &mut Pairs, added: &Pairs, is_forced: bool, switch: &str) -> Result<()> {
    for (key, value) in added {
        let unquoted = value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(value);
        if pairs.insert(key.clone(), unquoted.into()).is_some() && !is_forced {
            return Err(
                error!("the kustomization sets `{key}` already").hint(format!("set `{switch}: true` to override it"))
            );
        }
    }
    Ok(())
}
