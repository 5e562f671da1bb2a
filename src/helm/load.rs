//! Loads a chart from a folder or an archive: which file has which role, and which folders are subcharts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

use super::chart::{Chart, ChartFile, FILES_WORTH_A_THREAD, TemplateFile};
use super::copies::Copies;
use super::ignore::IgnoreRules;
use super::metadata::{Metadata, read_lock};
use super::schema::Schema;
use super::{Helm, archive};
use crate::model::{Annotate, HelmVersion, Limit, Limits, OrderedMap, Result, TreePath, bail, error, parallel};
use crate::templating::functions::Library;
use crate::values;

/// Archives inside archives may together unpack to this many times the limit for one.
const NESTED_ARCHIVES: usize = 4;
/// Links to folders can multiply a few files into any number.
const BYTES_PER_ENTRY: usize = 512;

/// What a packaged subchart is taken to hold, before it is opened.
const FILES_PER_ARCHIVE: usize = 32;

pub fn load(path: &TreePath, helm: &Helm) -> Result<Arc<Chart>> {
    let limits = helm.world.limits();
    let loader = Loader { helm: helm.version, limits, copies: &helm.copies, unpacked: AtomicUsize::new(0) };
    if path.is_file() {
        return loader.packaged(&path.to_string(), &path.read()?, 0);
    }
    if !path.exists() {
        return Err(error!("there is no chart at `{path}`").hint("give the path of a chart's folder or `.tgz` file"));
    }
    if !path.join("Chart.yaml")?.exists() {
        return Err(error!("`{path}` has no `Chart.yaml`").hint(match path.join("Chart.yml")?.exists() {
            true => "rename `Chart.yml`: Helm reads only the ending `.yaml`",
            false => "give the folder that holds the chart's `Chart.yaml`",
        }));
    }
    let ignore_file = ChartFile { name: ".helmignore".into(), path: path.join(".helmignore")? };
    let rules = if ignore_file.path.exists() {
        IgnoreRules::parse(&ignore_file.source(limits)?)?
    } else {
        IgnoreRules::default()
    };
    let mut walk = Walk { rules, limits, files: Vec::new(), open: Vec::new(), entries: 0 };
    walk.folder(path, "")?;
    loader.chart(&path.to_string(), walk.files, 0).map(Arc::new)
}

struct Walk<'a> {
    rules: IgnoreRules,
    limits: &'a Limits,
    files: Vec<ChartFile>,
    /// The folders around the current one.
    open: Vec<TreePath>,
    entries: usize,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &TreePath, prefix: &str) -> Result<()> {
        if self.open.contains(folder) {
            return Err(error!("`{prefix}` in the chart `{}` links to a folder that holds it", self.open[0])
                .hint("remove the link"));
        }
        self.limits.check(Limit::Depth, self.open.len(), "folders are nested")?;
        self.open.push(folder.clone());
        for (base, kind) in folder.list()? {
            self.entries += 1;
            self.limits.check(
                Limit::ArchiveBytes,
                self.entries * BYTES_PER_ENTRY,
                "the chart's list of files grows",
            )?;
            let (name, path) = ([prefix, &base].concat(), folder.enter(&base, kind)?);
            if !path.exists() {
                bail!("the link `{name}` in the chart `{}` leads to `{path}`, which does not exist", self.open[0]);
            }
            if self.rules.ignores(&name, path.is_folder()) {
                continue;
            }
            if path.is_folder() {
                self.folder(&path, &(name + "/"))?;
            } else if path.is_file() {
                self.files.push(ChartFile { name, path });
            } else {
                return Err(error!("`{path}` is not a regular file").hint("remove it, or list it in `.helmignore`"));
            }
        }
        self.open.pop();
        Ok(())
    }
}

struct Loader<'a> {
    helm: HelmVersion,
    limits: &'a Limits,
    copies: &'a Arc<Copies>,
    unpacked: AtomicUsize,
}

impl Loader<'_> {
    fn packaged(&self, label: &str, packed: &Bytes, depth: usize) -> Result<Arc<Chart>> {
        let tar = self.copies.unpacked(packed, || archive::decompress(label, packed, self.limits))?;
        let files = archive::files(label, &tar)?;
        let total = self.unpacked.fetch_add(tar.len(), Ordering::Relaxed) + tar.len();
        self.limits.check(Limit::ArchiveBytes, total / NESTED_ARCHIVES, "the chart's archives together unpack far")?;
        let unpacked = files.first().map(|file| file.path.root());
        Ok(Arc::new(Chart { is_packaged: true, unpacked, ..self.chart(label, files, depth)? }))
    }

    fn chart(&self, label: &str, all: Vec<ChartFile>, depth: usize) -> Result<Chart> {
        self.limits.check(Limit::Depth, depth * 10, "subcharts are nested")?;
        let source =
            |name: &str| all.iter().rfind(|file| file.name == name).map(|file| file.source(self.limits)).transpose();
        let Some(chart_file) = source("Chart.yaml")? else { bail!("`{label}` has no `Chart.yaml`") };
        let metadata = Metadata::read(&chart_file, source("requirements.yaml")?.as_ref(), self.limits)?;
        let lock = source("requirements.lock")?.or(source("Chart.lock")?);
        let locked = lock.map(|lock| read_lock(&lock, self.limits)).transpose()?;
        let schema = source("values.schema.json")?.map(|schema| Arc::new(Schema::new(schema)));
        let values_file = source("values.yaml")?;

        let is_archive = |file: &ChartFile| file.name.ends_with(".tgz");
        let weight = all.len() + all.iter().filter(|file| is_archive(file)).count() * FILES_PER_ARCHIVE;
        let is_worth_a_thread = weight >= FILES_WORTH_A_THREAD;
        let (mut templates, mut files) = (Vec::new(), Vec::new());
        let mut groups: OrderedMap<String, Vec<ChartFile>> = OrderedMap::default();
        for file in all {
            match file.name.as_str() {
                "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json" => {}
                "requirements.yaml" | "requirements.lock" if metadata.api_version != "v1" => {}
                name if name.starts_with("templates/") => templates.push(TemplateFile::new(file, self.copies)),
                name if name.starts_with("charts/") && !name.ends_with(".prov") => {
                    let inside = &name["charts/".len()..];
                    let (group, rest) = inside.split_once('/').unwrap_or((inside, ""));
                    if !group.starts_with(['_', '.']) {
                        groups
                            .entry(group.to_owned())
                            .or_default()
                            .push(ChartFile { name: rest.to_owned(), path: file.path });
                    }
                }
                _ => file.check_size(self.limits).map(|()| files.push(file))?,
            }
        }
        let groups: Vec<_> = groups.into_iter().collect();
        let read_defaults = || values_file.as_ref().map(|file| values::read(file, self.helm, self.limits)).transpose();
        let load_subcharts = || {
            parallel::map_if(is_worth_a_thread, &groups, |(name, files)| {
                self.subchart(&format!("{label}/charts/{name}"), files, depth + 1)
                    .within(|| format!("the subchart `{name}` of `{}`", metadata.name))
            })
        };
        let next_template = AtomicUsize::new(0);
        let (defaults, subcharts) = match is_worth_a_thread && depth == 0 {
            true => parallel::beside(
                || (read_defaults(), self.parse_ahead(&templates, &next_template)).0,
                || (load_subcharts(), self.parse_ahead(&templates, &next_template)).0,
            ),
            false => (read_defaults(), load_subcharts()),
        };
        Ok(Chart {
            defaults: defaults?.unwrap_or_default(),
            subcharts: subcharts.into_iter().collect::<Result<_>>()?,
            metadata,
            locked,
            schema,
            templates: templates.into(),
            files: files.into(),
            jinja: Arc::default(),
            is_packaged: false,
            unpacked: None,
        })
    }

    /// The top chart's templates always run, so a thread that has nothing else to load starts on them.
    fn parse_ahead(&self, templates: &[TemplateFile], next: &AtomicUsize) {
        let unclaimed = std::iter::from_fn(|| templates.get(next.fetch_add(1, Ordering::Relaxed)));
        for file in unclaimed.filter(|file| !file.is_jinja()) {
            drop(file.parsed(Library::helm(self.helm), self.limits));
        }
    }

    fn subchart(&self, label: &str, files: &[ChartFile], depth: usize) -> Result<Arc<Chart>> {
        match files {
            [only] if only.name.is_empty() && label.ends_with(".tgz") => {
                self.packaged(label, &only.read(self.limits)?, depth)
            }
            [only] if only.name.is_empty() => Err(error!("`{label}` is neither a chart's folder nor a `.tgz` file")
                .hint("move it out of `charts/`, or list it in `.helmignore`")),
            _ => self.chart(label, files.to_vec(), depth).map(Arc::new),
        }
    }
}
