//! The files under `__snapshot__`: for each test's name and each count, a value as YAML text.

use std::collections::BTreeMap;

use super::Options;
use super::checks::difference;
use super::job::{Outcome, TakenSnapshot, in_template};
use super::results::{SnapshotCounts, TestResult};
use super::suite::Suite;
use crate::formats::yaml::{self, Dialect, Emitter, Reader};
use crate::manifests::scalar;
use crate::model::{Error, Limits, Map, OrderedMap, Result, TreePath, Value, Warnings, error, warning};

const FOLDER: &str = "__snapshot__";

type Entries = BTreeMap<String, BTreeMap<u64, String>>;

/// The snapshot files of a run, as they were on the disk and as they are now.
#[derive(Default)]
pub struct Snapshots {
    files: OrderedMap<TreePath, SnapshotFile>,
    pub counts: SnapshotCounts,
}

struct SnapshotFile {
    on_disk: Entries,
    current: Entries,
    /// The latest suite of this run that took a snapshot into it.
    last_user: Option<String>,
}

/// Fails unless the file lies beside the suite, since it may be written.
fn file_of(suite: &Suite) -> Result<TreePath> {
    let id = if suite.snapshot_id.is_empty() { String::new() } else { format!("_{}", suite.snapshot_id) };
    let file = suite.folder().join(&format!("{FOLDER}/{}{id}.snap", suite.file.name()))?;
    if !file.below(&suite.folder()).is_some_and(|path| path.starts_with(FOLDER) && path.ends_with(".snap")) {
        return Err(error!("the snapshots of `{}` would lie in `{file}`, outside its `{FOLDER}`", suite.file)
            .hint("remove the link, or the slashes of `snapshotId`"));
    }
    Ok(file)
}

impl Snapshots {
    /// Reads the suite's file, unless another suite has.
    pub fn load(&mut self, suite: &Suite, limits: &Limits) -> Result<()> {
        let file = file_of(suite)?;
        if !self.files.contains_key(&file) {
            let entries = if file.exists() { read(&file, limits)? } else { Entries::new() };
            self.files.insert(file, SnapshotFile { on_disk: entries.clone(), current: entries, last_user: None });
        }
        Ok(())
    }

    /// Completes the results of a suite's tests with their snapshots, and notes what its file must hold from now on.
    pub fn compare(
        &mut self,
        suite: &Suite,
        outcomes: Vec<Outcome>,
        options: &Options,
        warnings: &mut Warnings,
    ) -> Vec<TestResult> {
        let path = file_of(suite).expect("`load` has found the file");
        let file = &mut self.files[&path];
        let stored = std::mem::take(&mut file.current);
        let mut results = Vec::new();
        let mut took_any = false;

        for Outcome { mut result, snapshots } in outcomes {
            for (count, taken) in (1..).zip(snapshots) {
                let before = stored.get(&result.name).and_then(|texts| texts.get(&count));
                let (kept, failure) = self.counts.judge(&taken, before, options.updates_snapshots);
                result.failures.extend(failure);
                file.current.entry(result.name.clone()).or_default().insert(count, kept);
                took_any = true;
            }
            let stops = options.stops_at_first_failure && !result.failures.is_empty();
            results.push(result);
            if stops {
                break;
            }
        }

        // A test that did not get to its snapshots says nothing about them, so they stay.
        for (index, test) in suite.tests.iter().enumerate() {
            let is_complete = results.get(index).is_some_and(|result| {
                result.error.is_none()
                    && result.failures.is_empty()
                    && (result.reason_to_skip.is_none() || options.updates_snapshots)
            });
            for (count, text) in stored.get(&test.name).into_iter().flatten().filter(|_| !is_complete) {
                file.current.entry(test.name.clone()).or_default().entry(*count).or_insert_with(|| text.clone());
            }
        }

        if let Some(earlier) = std::mem::replace(&mut file.last_user, took_any.then(|| suite.name.clone())) {
            let warning = warning!(
                "the snapshots of the suite `{earlier}` are never compared, as `{}` replaces them",
                suite.name
            );
            warnings.push(warning.note(format!("both use `{path}`")).hint("give each suite a `snapshotId`"));
        }
        results
    }

    /// Each file that has changed, with its new text.
    pub fn into_changed_files(self) -> Vec<(TreePath, Vec<u8>)> {
        let changed = self.files.into_iter().filter(|(_, file)| file.current != file.on_disk);
        changed.map(|(path, file)| (path, write(&file.current))).collect()
    }
}

impl SnapshotCounts {
    /// Counts one snapshot. Gives the text to store for it, and the failure if it is one.
    fn judge(&mut self, taken: &TakenSnapshot, stored: Option<&String>, updates: bool) -> (String, Option<Error>) {
        let text = &taken.snapshot.text;
        let differs = stored.filter(|stored| *stored != text && !taken.snapshot.is_judged);
        let failure = match differs {
            _ if taken.snapshot.is_judged => None,
            Some(stored) if !updates && !taken.is_negated => Some(
                error!("the snapshot differs")
                    .note(difference(stored, text))
                    .hint("if that is meant, run again with `--update-snapshot`"),
            ),
            None if taken.is_negated => Some(error!("the snapshot should differ, and does not")),
            _ => None,
        };

        match (&failure, stored) {
            (Some(_), _) => self.failed += 1,
            (None, None) => self.added += 1,
            (None, Some(stored)) if updates && stored != text => self.updated += 1,
            (None, Some(_)) => self.passed += 1,
        }
        let kept = stored.filter(|_| !updates).unwrap_or(text).clone();
        let locate = |error| in_template(error, &taken.template, Some(taken.snapshot.document)).at_span(taken.origin);
        (kept, failure.map(locate))
    }
}

fn read(file: &TreePath, limits: &Limits) -> Result<Entries> {
    let content = Reader::new(Dialect::Verbatim, limits).first_in(&file.source()?)?;
    let invalid =
        || error!("`{file}` is not a file of snapshots").hint("restore it, or delete it to have it written anew");
    if scalar::is_blank(&content) {
        return Ok(Entries::new());
    }

    let mut entries = Entries::new();
    for (name, texts, origin) in content.as_map().ok_or_else(invalid)?.entries() {
        for (count, text, origin) in texts.as_map().ok_or_else(|| invalid().at_span(origin))?.entries() {
            let entry = count.lossy().parse().ok().zip(text.as_text());
            let (count, text) = entry.ok_or_else(|| invalid().at_span(origin))?;
            entries.entry(name.to_string()).or_default().insert(count, text.to_string());
        }
    }
    Ok(entries)
}

fn write(entries: &Entries) -> Vec<u8> {
    // Our writer has only keys of text. These stand for the counts, whose order they keep, and lose their prefix below.
    const PREFIX: &str = "count";
    let counted = |texts: &BTreeMap<u64, String>| -> Map {
        texts.iter().map(|(count, text)| (format!("{PREFIX}{count}"), text)).collect()
    };
    let content = Value::Map(entries.iter().map(|(name, texts)| (name, counted(texts))).collect());
    let written = yaml::to_bytes(&content, Emitter::Pretty).expect("maps of strings can be written");

    // The texts lie deeper, so only such a key starts a line in this way. After a long name, the first follows a colon.
    let written = String::from_utf8_lossy(&written).replace(&format!("\n  {PREFIX}"), "\n  ");
    written.replace(&format!("\n: {PREFIX}"), "\n: ").into_bytes()
}
