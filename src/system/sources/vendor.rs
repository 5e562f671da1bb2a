//! A mirror folder with the sources that a run used, in the layout that `--mirror '*=DIR'` reads. It only grows, so
//! several patterns can share one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::lock::{Pin, Section, Wanted};
use super::mirrors::path_in_vendor;
use super::repositories::REVISIONS_FILE;
use super::{Content, Used};
use crate::formats::yaml::{self, Dialect, Layout, Reader};
use crate::model::{Annotate, Kind, Limit, Limits, Map, Result, Source, TreePath, Value, Warnings, bail, error};
use crate::system::disk;

/// Returns a line for each source.
pub fn vendor(used: &Used, top: &Path, limits: &Limits, warnings: &mut Warnings) -> Result<Vec<String>> {
    fs::create_dir_all(top).map_err(|cause| disk::failure("write", top, &cause))?;
    let mut lines = Vec::new();
    for (wanted, (pin, content)) in &used.0 {
        let place = || inside(top, &path_in_vendor(&wanted.source));
        let written = match content {
            Content::Nothing => continue,
            Content::Bytes(archive) if wanted.section == Section::Charts => add_chart(&place()?, pin, archive, limits),
            Content::Bytes(bytes) => disk::write_atomically(&place()?, bytes),
            Content::Tree(root) => add_revision(&place()?, wanted, pin, &mut Copier { limits, warnings }, root),
        };
        written.within(|| format!("the {wanted}"))?;
        lines.push(format!("copied the {wanted}: {pin}"));
    }
    Ok(lines)
}

/// Names come from repositories and servers, and must not lead out of the folder.
fn inside(folder: &Path, path: &str) -> Result<PathBuf> {
    if path
        .split('/')
        .any(|part| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git") || part.contains(['\\', '\0']))
    {
        bail!("`{path}` cannot be a path in the mirror");
    }
    Ok(folder.join(path))
}

/// `place` is the repository's folder with the chart's name added.
fn add_chart(place: &Path, pin: &Pin, archive: &[u8], limits: &Limits) -> Result<()> {
    let (folder, name) = (place.parent().unwrap_or(place), place.file_name().unwrap_or_default().to_string_lossy());
    let file = format!("{name}-{}.tgz", pin.version).replace('/', "_");
    disk::write_atomically(&inside(folder, &file)?, archive)?;
    let path = folder.join("index.yaml");
    let index = Source::new(path.display().to_string(), disk::read_if_present(&path)?.unwrap_or_default());
    let index = Reader::new(Dialect::Kubernetes, limits).first_in(&index)?;
    let mut entries = index.dig("entries").as_map().cloned().unwrap_or_default();
    let others = entries.get(&*name).map_or(&[][..], Value::items).iter();
    let mut releases: Vec<Value> =
        others.filter(|other| other.dig("version").as_str() != Some(&pin.version)).cloned().collect();
    let release = Map::new().with("apiVersion", "v2").with("name", &*name).with("version", &*pin.version);
    releases.push(release.with("digest", pin.content().hex()).with("urls", Value::from_iter([file])).into());
    releases.sort_by(|a, b| a.dig("version").as_str().cmp(&b.dig("version").as_str()));
    entries.insert(&*name, Value::from_iter(releases));
    let index = Map::new().with("apiVersion", "v1").with("entries", entries);
    disk::write_atomically(&path, &yaml::to_bytes(&index.into(), Layout::Kubernetes)?)
}

fn add_revision(folder: &Path, wanted: &Wanted, pin: &Pin, copier: &mut Copier<'_>, root: &TreePath) -> Result<()> {
    let (files, listing) = (folder.join(&pin.digest), folder.join(REVISIONS_FILE));
    if !files.is_dir() {
        let draft =
            fs::create_dir_all(folder).and_then(|()| tempfile::Builder::new().prefix(".pattern-").tempdir_in(folder));
        let draft = draft.map_err(|cause| disk::failure("write", folder, &cause))?;
        copier.copy(root, &draft.path().join("files"), 0)?;
        fs::rename(draft.path().join("files"), &files).map_err(|cause| disk::failure("write", &files, &cause))?;
    }
    let mut revisions: BTreeMap<String, String> = match disk::read_if_present(&listing)? {
        Some(text) => {
            serde_json::from_slice(&text).map_err(|cause| error!("`{}` is damaged: {cause}", listing.display()))?
        }
        None => BTreeMap::new(),
    };
    revisions.insert(wanted.selector.clone(), pin.digest.clone());
    let text = serde_json::to_string_pretty(&revisions).expect("strings can be written") + "\n";
    disk::write_atomically(&listing, text.as_bytes())
}

struct Copier<'a> {
    limits: &'a Limits,
    warnings: &'a mut Warnings,
}

impl Copier<'_> {
    /// Everything is made anew, so that no name is written twice, or through a link.
    fn copy(&mut self, from: &TreePath, to: &Path, depth: usize) -> Result<()> {
        self.limits.check(Limit::Depth, depth, "folders are nested")?;
        let entries = from.list()?;
        fs::create_dir(to).map_err(|cause| disk::failure("write", to, &cause))?;
        for (name, kind) in entries.into_iter().filter(|(name, _)| name != ".git") {
            if name.contains('/') {
                bail!("`{from}` has an entry with a slash in its name");
            }
            let path = inside(to, &name)?;
            let written = match (kind, from.enter(&name, kind)) {
                (Kind::File, file) => {
                    let bytes = file?.read()?;
                    fs::File::create_new(&path).and_then(|mut file| std::io::Write::write_all(&mut file, &bytes))
                }
                (Kind::Folder, Ok(folder)) if folder.list().is_ok() => Ok(self.copy(&folder, &path, depth + 1)?),
                (Kind::Link, Ok(target)) => link(&format!("./{}{}", "../".repeat(depth), target.path()), &path),
                _ => {
                    self.warnings.push(error!("`{name}` in `{from}` is left out: it is a submodule or leads outside"));
                    Ok(())
                }
            };
            written.map_err(|cause| disk::failure("write", &path, &cause))?;
        }
        Ok(())
    }
}

#[cfg(unix)]
fn link(target: &str, path: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
fn link(_: &str, _: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
