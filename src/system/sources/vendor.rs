//! A mirror folder with the sources that a run used, in the layout that `--mirror '*=DIR'` reads. It only grows, so
//! several patterns can share one.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::digest::Digest;
use super::lock::{Pin, Section, Wanted};
use super::mirrors::path_in_vendor;
use super::repositories::REVISIONS_FILE;
use super::{Content, Used};
use crate::formats::yaml::{self, Dialect, Emitter, Reader};
use crate::model::{
    Annotate, Kind, Limit, Limits, Map, Result, Source, TreePath, Value, Warnings, bail, error, paths, warning,
};
use crate::system::changes::Changes;
use crate::system::disk;
use crate::system::file_names;

/// Copies all of the sources or none, and returns a line for each.
pub fn vendor(used: &Used, top: &Path, limits: &Limits, warnings: &mut Warnings) -> Result<Vec<String>> {
    let mirror = Changes::in_folder(top)?;
    let mut lines = Vec::new();
    for (wanted, (pin, content)) in &used.0 {
        let place = path_in_vendor(&wanted.source);
        let written = match content {
            Content::Nothing => continue,
            Content::Bytes(archive) if wanted.section == Section::Charts => {
                add_chart(&mirror, &place, pin, archive, limits)
            }
            Content::Bytes(bytes) => add_file(&mirror, &place, bytes),
            Content::Tree(root) => add_revision(&mirror, &place, wanted, pin, &mut Copier { limits, warnings }, root),
        };
        written.within(|| format!("the {wanted}"))?;
        lines.push(format!("copied the {wanted}: {pin}"));
    }
    mirror.commit().map(|()| lines)
}

/// The name under which a file's earlier content stays, once the server has another at the same address.
fn superseded_name(name: &str, content: &Digest) -> String {
    format!("{name}@{}", &content.hex()[..16])
}

/// The vendored file, or the earlier content beside it if the lock names that.
pub(super) fn as_locked(file: TreePath, locked: Option<&Pin>) -> TreePath {
    let earlier = |pin: &Pin| file.parent()?.join(&superseded_name(file.name(), &pin.content())).ok();
    locked.and_then(earlier).filter(TreePath::is_file).unwrap_or(file)
}

/// Another repository's lock may name what the file holds now, so that is kept too.
fn add_file(mirror: &Changes, path: &str, bytes: &[u8]) -> Result<()> {
    if let Some(earlier) = mirror.read(path)?.filter(|earlier| earlier != bytes) {
        mirror.write(&superseded_name(path, &Digest::of(&earlier)), &earlier)?;
    }
    mirror.write(path, bytes)
}

/// `place` is the repository's folder with the chart's name added.
fn add_chart(mirror: &Changes, place: &str, pin: &Pin, archive: &[u8], limits: &Limits) -> Result<()> {
    let (folder, name) = place.rsplit_once('/').unwrap_or(("", place));
    let file = format!("{name}-{}.tgz", pin.version).replace('/', "_");
    add_file(mirror, &paths::child(folder, &file), archive)?;

    let path = paths::child(folder, "index.yaml");
    let index = Source::new(mirror.label(&path).display().to_string(), mirror.read(&path)?.unwrap_or_default());
    let index = Reader::new(Dialect::Kubernetes, limits).first_in(&index)?;
    let mut entries = index.dig("entries").as_map().cloned().unwrap_or_default();

    let others = entries.get(name).map_or(&[][..], Value::items).iter();
    let mut releases: Vec<Value> =
        others.filter(|other| other.dig("version").as_str() != Some(&pin.version)).cloned().collect();
    let release = Map::new().with("apiVersion", "v2").with("name", name).with("version", &*pin.version);
    releases.push(release.with("digest", pin.content().hex()).with("urls", Value::from_iter([file])).into());
    releases.sort_by(|a, b| a.dig("version").as_str().cmp(&b.dig("version").as_str()));
    entries.insert(name, Value::from_iter(releases));

    let index = Map::new().with("apiVersion", "v1").with("entries", entries);
    mirror.write(&path, &yaml::to_bytes(&index.into(), Emitter::Kubernetes)?)
}

fn add_revision(
    mirror: &Changes,
    folder: &str,
    wanted: &Wanted,
    pin: &Pin,
    copier: &mut Copier<'_>,
    root: &TreePath,
) -> Result<()> {
    mirror.add_folder(&paths::child(folder, &pin.digest), |draft| copier.copy(root, draft, 0))?;

    let listing = paths::child(folder, REVISIONS_FILE);
    let damaged = |cause| error!("`{}` is damaged: {cause}", mirror.label(&listing).display());
    let mut revisions: BTreeMap<String, String> = match mirror.read(&listing)? {
        Some(text) => serde_json::from_slice(&text).map_err(damaged)?,
        None => BTreeMap::new(),
    };
    revisions.insert(wanted.selector.clone(), pin.digest.clone());
    let text = serde_json::to_string_pretty(&revisions).expect("strings can be written") + "\n";
    mirror.write(&listing, text.as_bytes())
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
            // The names come from a server.
            if !file_names::can_be_written(&name) {
                bail!("`{name}` in `{from}` cannot be a path in the mirror");
            }
            let path = to.join(&name);
            let written = match (kind, from.enter(&name, kind)) {
                (Kind::File, file) => {
                    let bytes = file?.read()?;
                    fs::File::create_new(&path).and_then(|mut file| std::io::Write::write_all(&mut file, &bytes))
                }
                (Kind::Folder, Ok(folder)) if folder.list().is_ok() => Ok(self.copy(&folder, &path, depth + 1)?),
                (Kind::Link, Ok(target)) => link(&format!("./{}{}", "../".repeat(depth), target.path()), &path),
                _ => {
                    self.warnings.push(warning!(
                        "`{name}` in `{from}` is left out: it leads outside, or is a submodule that cannot be read"
                    ));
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
