//! The clusters of a pattern: the files in `clusters/`, else one for each cluster group.

use std::str::FromStr;

use super::facts::{Facts, Origin};
use super::{Repository, Selection};
use crate::model::{Error, Kind, Result, TreePath, error, parallel, paths};
use crate::values::sops;

/// Clusters are rendered this many at a time, which bounds the output that is held in memory.
const BATCH: usize = 32;

#[derive(Clone)]
pub struct Member {
    pub name: String,
    /// `None` for the one cluster that stands for a group.
    pub file: Option<TreePath>,
}

/// One of several equal parts of the fleet, counted from one.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard = numbers.map(|(index, count)| Shard { index, count });
        shard.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("write it as I/N, with I from 1 to N")
    }
}

impl Shard {
    /// The names must be in the same order in every job.
    pub fn pick<T>(self, all: Vec<T>) -> Vec<T> {
        all.into_iter().skip(self.index - 1).step_by(self.count).collect()
    }
}

impl Repository {
    /// In the order of their names.
    pub fn fleet(&self) -> Result<&[Member]> {
        self.fleet.get_or_init(|| self.list_fleet()).as_deref().map_err(Clone::clone)
    }

    fn list_fleet(&self) -> Result<Vec<Member>> {
        let recorded = self.recorded_clusters()?;
        if !recorded.is_empty() {
            return Ok(recorded);
        }
        let members: Vec<Member> = self.groups()?.into_iter().map(|name| Member { name, file: None }).collect();
        if members.is_empty() {
            return Err(error!("`{}` has no clusters", self.root)
                .hint("add `clusters/NAME.yaml`, or a `values-GROUP.yaml` that sets `clusterGroup.name` to GROUP"));
        }
        Ok(members)
    }

    /// The clusters that have a file.
    pub fn recorded_clusters(&self) -> Result<Vec<Member>> {
        let folder = self.layout.as_ref().map_or(&self.root, |layout| &layout.folder).join("clusters")?;
        let mut members = Vec::new();
        for (file_name, kind) in if folder.is_folder() { folder.list()? } else { Vec::new() } {
            let name = paths::yaml_stem(&file_name);
            if let Some(name) = name.filter(|_| kind != Kind::Folder && !file_name.starts_with('.')) {
                members.push(Member { name: name.to_owned(), file: Some(folder.enter(&file_name, kind)?) });
            }
        }
        members.sort_by(|a, b| a.name.cmp(&b.name));
        match members.windows(2).find(|pair| pair[0].name == pair[1].name) {
            Some(pair) => {
                Err(error!("`{folder}` has both `{0}.yaml` and `{0}.yml`", pair[0].name).hint("keep one of them"))
            }
            None => Ok(members),
        }
    }

    /// Each G whose `values-G.yaml` sets `clusterGroup.name` to G.
    pub fn groups(&self) -> Result<Vec<String>> {
        let layout = self.pattern()?;
        let listed =
            if layout.has_variants { layout.folder.join("variants")? } else { layout.folder.clone() }.list()?;
        let mut names: Vec<&str> = listed
            .iter()
            .filter_map(|(name, _)| match layout.has_variants {
                true => Some(name.as_str()),
                false => name.strip_prefix("values-")?.trim_end_matches(".j2").strip_suffix(".yaml"),
            })
            .filter(|name| *name != "global" && !name.contains(['*', '?', '[', '$']))
            .collect();
        names.sort_unstable();
        names.dedup();
        let mut groups = Vec::new();
        for name in names {
            if self.declared_group(name)?.as_deref() == Some(name) {
                groups.push(name.to_owned());
            }
        }
        Ok(groups)
    }

    fn declared_group(&self, name: &str) -> Result<Option<String>> {
        let layout = self.pattern()?;
        let path = layout.layer_file(name, name);
        let (plain, twin) = (self.root.join(&path)?, self.root.join(&format!("{path}.j2"))?);
        let file = if plain.is_file() { &plain } else { &twin };
        // Other files may be no YAML at all, such as the templates for secrets that patterns keep beside these.
        if !file.is_file()
            || memchr::memmem::find(&file.read()?, b"clusterGroup").is_none() && !file.read()?.contains(&0)
        {
            return Ok(None);
        }
        let as_written = plain.is_file().then(|| self.helm.values_file(&plain)).transpose()?;
        let values = if let Some(values) = as_written.filter(|values| !sops::is_encrypted(values)) {
            values
        } else {
            let mut given = Facts::default();
            given.replace("clusterGroup", name, Origin::Flag);
            let facts = self.complete(given, &Selection::default(), false)?;
            self.read_layers(&self.site(name, &facts), vec![layout.global_file(), path])?.merged
        };
        Ok(values.dig("clusterGroup.name").as_str().map(String::from))
    }

    /// The selection with the facts of the fleet's cluster that it names, or with the group that this stands for.
    pub(super) fn with_fleet_file(&self, selection: &Selection) -> Result<Selection> {
        let mut selection = selection.clone();
        let Some(name) = &selection.cluster else { return Ok(selection) };
        let fleet = self.fleet()?;
        let Ok(position) = fleet.binary_search_by(|member| member.name.cmp(name)) else {
            let names: Vec<&str> = fleet.iter().map(|member| member.name.as_str()).collect();
            return Err(error!("there is no cluster `{name}`")
                .suggest(name, &names)
                .note(format!("the clusters are {}", names.join(", "))));
        };
        match &fleet[position].file {
            Some(file) => selection.recorded = Facts::read(&file.source()?, self.helm.world.limits())?,
            None => selection.group = selection.cluster.take(),
        }
        Ok(selection)
    }
}

/// Runs `task` for each cluster on all cores, and hands the results to `consume` in order. It reports every
/// cluster's failure, but a failure that many share only once.
pub fn for_each_cluster<T: Send>(
    names: &[String],
    task: impl Fn(&str) -> Result<T> + Sync,
    mut consume: impl FnMut(&str, T) -> Result<()>,
) -> Result<()> {
    let mut failures: Vec<(String, Error, Vec<&str>)> = Vec::new();
    for batch in names.chunks(BATCH) {
        for (name, result) in batch.iter().zip(parallel::map(batch, |name| task(name))) {
            let all = match result {
                Ok(done) => {
                    consume(name, done)?;
                    continue;
                }
                Err(all) => all,
            };
            for error in all.into_parts() {
                let frames = error.diagnostic().frames.iter().map(|frame| frame.what.as_str());
                let key = frames.fold(error.to_string(), |key, frame| key + frame);
                match failures.iter_mut().find(|(known, ..)| *known == key) {
                    Some((.., clusters)) => clusters.push(name),
                    None => failures.push((key, error, vec![name])),
                }
            }
        }
    }
    Error::gather(failures.into_iter().map(|(_, error, clusters)| match clusters[..] {
        [only] => error.within(format!("cluster `{only}`")),
        _ => error.within(format!("{} clusters: `{}`", clusters.len(), clusters.join("`, `"))),
    }))
}
