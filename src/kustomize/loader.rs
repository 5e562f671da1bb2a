//! Finds the files and folders that a kustomization names, and holds it to the ones it may read.

use std::sync::Arc;

use super::build::Builder;
use super::kustomization::{self, Kustomization, Listed};
use super::provenance::Origin;
use super::remote::{Remote, Target, is_web_address};
use super::{Kustomize, Options, Overrides};
use crate::formats::repository_url::{is_commit, redacted};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{
    Annotate, Checkout, Code, Error, Result, Source, SourceId, Text, TreePath, Value, error, parallel, submodules,
};

/// What a kustomization costs beside its text, so that folders that list each other many times run out of budget.
const KUSTOMIZATION_BYTES: usize = 1024;

/// The folder of one kustomization, with what it inherits from those above it.
#[derive(Clone)]
pub struct Level {
    pub folder: TreePath,
    pub is_restricted: bool,
    pub origin: Origin,
    /// The nearest `namespace` field at or above it.
    pub helm_namespace: Text,
}

impl Level {
    pub fn top(folder: TreePath, options: &Options) -> Level {
        Level {
            folder,
            is_restricted: !options.is_unrestricted,
            origin: Origin::default(),
            helm_namespace: Text::EMPTY,
        }
    }

    pub fn check_reach(&self, file: &TreePath) -> Result<()> {
        if self.is_restricted && file.below(&self.folder).is_none() {
            return Err(error!("the file `{file}` lies outside the kustomization's folder, `{}`", self.folder)
                .with_code(Code::NeedsLoadRestrictor)
                .hint("move it there, or give its folder a kustomization and list that folder")
                .hint("`pattern kustomize --load-restrictor LoadRestrictionsNone` allows it"));
        }
        Ok(())
    }
}

/// A text to parse. `origins` names no source if the text is in no file.
pub struct Loaded {
    pub source: Arc<Source>,
    pub origins: SourceId,
}

impl Loaded {
    pub fn inline(name: &str, text: impl Into<Vec<u8>>) -> Loaded {
        Loaded { source: Source::new(name, text.into()), origins: SourceId::default() }
    }

    fn file(source: Arc<Source>) -> Loaded {
        Loaded { origins: source.register(), source }
    }
}

#[expect(clippy::large_enum_variant, reason = "an entry is only returned, never stored")]
pub enum Entry {
    File(Loaded),
    Folder(Level),
}

impl Builder<'_> {
    pub fn top_level(&self, base: &TreePath, target: &str) -> Result<Level> {
        let level = Level::top(base.clone(), self.run.options);
        if let Some(remote) = Remote::parse(target) {
            return Ok(Level { folder: self.check_out(&remote)?, is_restricted: true, ..level });
        }
        let folder = base.join(target)?;
        expect_folder(&folder)?;
        Ok(Level { folder, ..level })
    }

    pub fn read_kustomization(&self, folder: &TreePath, overrides: Option<&Overrides>) -> Result<Kustomization> {
        let (file_name, file) = kustomization::find(folder)?;
        Level::top(folder.clone(), self.run.options).check_reach(&file)?;
        let source = file.source()?;
        self.context.charge(source.bytes.len() + KUSTOMIZATION_BYTES)?;
        let document = Reader::new(Dialect::Kubernetes, self.context.limits).first_in(&source)?;
        let read = Kustomization::read(&document).map_err(|error| error.at(source.place(0..0)))?;
        let mut kustomization = Kustomization { file_name, ..read };
        if let Some(overrides) = overrides {
            overrides.apply(&mut kustomization, folder, self.context.limits)?;
        }
        if kustomization.is_empty {
            return Err(
                error!("`{file}` is empty").hint("list its manifests under `resources`, or write `resources: []`")
            );
        }
        Ok(kustomization)
    }

    /// A file by its path from the kustomization, or by its URL.
    pub fn load(&self, level: &Level, path: &str) -> Result<Loaded> {
        if is_web_address(path) {
            self.floats.set(true);
            return self.account(Source::new(redacted(path), self.run.helm.world.download(path)?));
        }
        self.load_file(level, &level.folder.join(path)?)
    }

    pub fn load_file(&self, level: &Level, file: &TreePath) -> Result<Loaded> {
        if !file.exists() {
            return Err(absent(file));
        }
        level.check_reach(file)?;
        self.account(file.source()?)
    }

    fn account(&self, source: Arc<Source>) -> Result<Loaded> {
        self.context.charge(source.bytes.len())?;
        Ok(Loaded::file(source))
    }

    /// A file of settings, as Kubernetes reads YAML.
    pub fn load_data(&self, level: &Level, path: &str) -> Result<Value> {
        Reader::new(Dialect::Kubernetes, self.context.limits).first_in(&self.load(level, path)?.source)
    }

    /// Downloads the remote entries together. The world keeps each result, failures too, for [`Builder::resolve`].
    pub fn fetch_ahead(&self, entries: &[Listed]) {
        let remote: Vec<&str> = entries.iter().map(|entry| &*entry.path).filter(|path| is_web_address(path)).collect();
        if remote.len() > 1 {
            let run = self.run;
            parallel::map_waiting(&remote, |path| match Target::of(path) {
                Target::Repository(remote) => drop(run.checkout(&remote)),
                Target::File | Target::Either => drop(run.helm.world.download(path)),
            });
        }
    }

    /// An entry of `resources`.
    pub fn resolve(&self, level: &Level, path: &str) -> Result<Entry> {
        if is_web_address(path) {
            return match Target::of(path) {
                Target::File => self.load(level, path).map(Entry::File),
                Target::Repository(_) => self.enter(level, path).map(Entry::Folder),
                Target::Either => self
                    .load(level, path)
                    .ok()
                    .filter(|loaded| self.holds_objects(loaded))
                    .map_or_else(|| self.enter(level, path).map(Entry::Folder), |loaded| Ok(Entry::File(loaded))),
            };
        }
        let found = level.folder.join(path)?;
        if let Some(output) = self.run.chart_output.filter(|output| output.file == found) {
            self.context.charge(output.manifests.bytes.len())?;
            return Ok(Entry::File(Loaded { source: output.manifests.clone(), origins: SourceId::default() }));
        }
        if found.is_file() {
            return self.load_file(level, &found).map(Entry::File);
        }
        self.enter_found(level, path, found).map(Entry::Folder)
    }

    fn holds_objects(&self, loaded: &Loaded) -> bool {
        crate::manifests::stream::read(&loaded.source, loaded.origins, self.context.limits).is_ok()
    }

    /// The level of a base or a component.
    pub fn enter(&self, level: &Level, path: &str) -> Result<Level> {
        let found = if is_web_address(path) { level.folder.clone() } else { level.folder.join(path)? };
        self.enter_found(level, path, found)
    }

    fn enter_found(&self, level: &Level, path: &str, found: TreePath) -> Result<Level> {
        let origin = if self.provenance.is_some() { level.origin.join(path) } else { Origin::default() };
        let entered = Level { folder: found, origin, ..level.clone() };
        if let Some(remote) = Remote::parse(path) {
            return Ok(Level { folder: self.check_out(&remote)?, is_restricted: true, ..entered });
        }
        if path.is_empty() || is_web_address(path) {
            return Err(error!("`{}` names no folder", redacted(path)));
        }
        expect_folder(&entered.folder)?;
        if path.starts_with('/') {
            return Err(error!("the folder `{path}` is named by an absolute path")
                .hint("write it relative to the kustomization"));
        }
        Ok(entered)
    }

    fn check_out(&self, remote: &Remote) -> Result<TreePath> {
        let is_own = self.run.options.own.as_ref().is_some_and(|own| own.has_address(&remote.repository));
        self.floats.update(|floats| floats || !(is_own || is_commit(&remote.revision)));
        let root = self.run.checkout(remote)?.root;
        let root = if remote.has_submodules { root } else { submodules::emptied(root) };
        let folder = root.join(&remote.folder)?;
        expect_folder(&folder).within(|| format!("the repository `{}`", redacted(&remote.repository)))?;
        Ok(folder)
    }
}

impl Kustomize<'_> {
    /// The files of a remote base's repository.
    fn checkout(&self, remote: &Remote) -> Result<Checkout> {
        let world = &*self.helm.world;
        match self.options.own.as_ref().filter(|own| own.has_address(&remote.repository)) {
            Some(own) => own.resolve(&remote.repository, &remote.revision, world),
            None => world.git_reference(&remote.repository, &remote.revision),
        }
    }
}

fn expect_folder(found: &TreePath) -> Result<()> {
    match found {
        _ if found.is_folder() => Ok(()),
        _ if found.exists() => {
            Err(error!("`{found}` is not a folder").hint("name the folder that holds the kustomization"))
        }
        _ => Err(absent(found)),
    }
}

#[cold]
fn absent(missing: &TreePath) -> Error {
    let siblings = missing.parent().and_then(|parent| parent.list().ok()).unwrap_or_default();
    error!("`{missing}` does not exist").suggest(missing.name(), siblings.iter().map(|(name, _)| name))
}
