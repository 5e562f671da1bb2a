//! `pattern init`: a working pattern with its golden files and a workflow, or just the workflow for a repository that
//! already has Applications or a pattern.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use clap::Args;

use super::world_args::WorldArgs;
use crate::fleet::{Fleet, LayoutKind, Options, Repository, SETTINGS_FILE, Selection, Settings, ValuesFolder, counted};
use crate::helm::Helm;
use crate::inspect::golden::{Mode, Tester};
use crate::model::{Checkout, Code, HelmVersion, MemoryTree, OwnRepository, Result, Warnings, error, warning};
use crate::patterns::{PatternLayout, Plugin, starter};
use crate::system::changes::Changes;
use crate::system::workspace::Opening;
use crate::system::{disk, workspace};

/// The one file that may be in the way. A new repository often has a README, and the pattern works without ours.
const OPTIONAL: &str = "README.md";

#[derive(Args)]
#[command(after_help = "Example:\n  pattern init shop && cd shop && pattern render")]
pub struct InitArgs {
    /// Where to put it. No file that is there is changed
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl InitArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let mut files: Vec<(String, Bytes)> = starter::files().collect();
        if disk::is_taken(&self.folder)
            && let Some(fleet) = self.existing_fleet(&files, warnings)?
        {
            return self.adopt(&fleet, warnings);
        }

        files.extend(golden_files(&files)?);
        self.leave_out_present(&mut files, warnings)?;
        let changes = Changes::in_folder(&self.folder)?;
        files.iter().try_for_each(|(path, bytes)| changes.write(path, bytes))?;
        changes.commit()?;

        let (_, folder) = disk::confined(&self.folder)?;
        let top = workspace::git_top(&folder);
        if top.is_some_and(|top| top != folder) {
            let warning = warning!("`{}` lies inside a git repository, below its root", self.folder.display());
            warnings
                .push(warning.hint("Argo CD and GitHub look only at the root: run `git init` in it, or move it there"));
        }
        Ok(self.welcome(files.len(), top == Some(&folder)).into())
    }

    /// The fleet that the folder has already, unless that is just what an earlier `init` wrote.
    fn existing_fleet(&self, starter: &[(String, Bytes)], warnings: &mut Warnings) -> Result<Option<Fleet>> {
        disk::confined(&self.folder)?;
        let is_present = |(path, bytes): &(String, Bytes)| {
            disk::read_if_present(&self.folder.join(path))
                .is_ok_and(|present| present.is_some_and(|present| present == *bytes))
        };
        if starter.iter().filter(|(path, _)| path.starts_with("values/")).all(is_present) {
            return Ok(None);
        }

        // Finding the roots needs no server, and this command should not start downloads.
        let mut host = WorldArgs::default().host()?;
        host.offline = true;
        host.reveals_secrets = false;
        let workspace = Opening::of(&self.folder, Options::default()).open(host, warnings)?;
        let fleet = workspace.fleet(Selection::default(), workspace.skips(&[])?, Vec::new())?;

        let is_empty = fleet.layout.names().is_err_and(|failure| failure.code() == Code::NothingFound);
        Ok((fleet.kind() != LayoutKind::Chart && !is_empty).then_some(fleet))
    }

    /// Adds the workflow to an existing repository, and a file of settings if something about it had to be guessed.
    fn adopt(&self, fleet: &Fleet, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let clusters = counted(fleet.layout.names()?.len(), "cluster");
        let mut files = vec![starter::workflow()];
        if let Some(settings) = fleet.layout.suggested_settings() {
            files.push((SETTINGS_FILE.to_owned(), settings.into()));
        }
        warnings.extend(fleet.layout.remarks());

        let changes = Changes::in_folder(&self.folder)?;
        let mut written = Vec::new();
        for (path, bytes) in files {
            if disk::is_taken(&self.folder.join(&path)) {
                warnings.push(warning!("`{path}` is there already, and stays as it is"));
            } else {
                changes.write(&path, &bytes)?;
                written.push(format!("`{path}`"));
            }
        }
        changes.commit()?;

        let what = if fleet.kind() == LayoutKind::Pattern { "a pattern" } else { "Argo CD Applications" };
        let written = if written.is_empty() { "nothing".to_owned() } else { written.join(" and ") };
        Ok(format!(
            "Found {what} for {clusters}, and wrote {written}.\n\nNext:\n  \
             pattern apps            # what each cluster gets\n  \
             pattern diff            # what your edits do to all of them\n  \
             pattern lint            # mistakes\n  \
             pattern test --update   # golden files, if you want the workflow to check them too\n"
        )
        .into())
    }

    /// Fails, with nothing written, unless every file is either absent or as we would write it.
    fn leave_out_present(&self, files: &mut Vec<(String, Bytes)>, warnings: &mut Warnings) -> Result<()> {
        let foreign_marks = ValuesFolder::marks().filter(|mark| files.iter().all(|(path, _)| path != mark));
        let mut in_the_way: Vec<String> =
            foreign_marks.filter(|mark| disk::is_taken(&self.folder.join(mark))).collect();
        files.retain(|(path, bytes)| {
            let target = self.folder.join(path);
            let is_taken = disk::is_taken(&target);
            if is_taken && disk::read_if_present(&target).ok().flatten().is_none_or(|present| present != *bytes) {
                in_the_way.push(path.clone());
            }
            !is_taken
        });
        match &in_the_way[..] {
            [] => {}
            [only] if only == OPTIONAL => warnings.push(warning!("`{OPTIONAL}` is there already, and stays as it is")),
            _ => {
                in_the_way.retain(|path| path != OPTIONAL);
                return Err(error!(
                    "`{}` holds files that are in the way: `{}`",
                    self.folder.display(),
                    in_the_way.join("`, `")
                )
                .note("nothing was written")
                .hint("name a new folder"));
            }
        }
        Ok(())
    }

    fn welcome(&self, written: usize, is_repository: bool) -> String {
        let folder = self.folder.display().to_string();
        let is_plain = folder.chars().all(|character| character.is_alphanumeric() || "-_./".contains(character));
        let quoted = if is_plain { folder.clone() } else { format!("'{}'", folder.replace('\'', r"'\''")) };
        let enter = if folder == "." { String::new() } else { format!("  cd {quoted}\n") };
        let written = counted(written, "file");
        let start_git = if is_repository { "" } else { "git init && " };
        format!(
            "Wrote {written} to `{folder}`: a pattern with two clusters, its golden files and a GitHub workflow.\n\
             \nNext:\n{enter}  {start_git}git add . && git commit -m 'Start the pattern'\n  \
             pattern render --cluster oslo                 # what one cluster gets\n  \
             pattern diff --set storefront.version=2.5.0   # what a change does to all of them\n  \
             pattern test                                  # the fleet against its golden files\n"
        )
    }
}

/// The golden files of the new pattern. They are rendered here and now, so that they always fit this version.
fn golden_files(files: &[(String, Bytes)]) -> Result<Vec<(String, Bytes)>> {
    let mut host = WorldArgs::default().repeatable_host()?;
    host.reveals_secrets = false;
    let root = MemoryTree::root("the new pattern", files.iter().cloned());
    let values = ValuesFolder::find(&root, &host.limits)?;
    let settings = Settings::read(&root, values.as_ref(), &host.limits, &mut Warnings::new())?;

    let own = OwnRepository::new(Checkout { root, commit: workspace::NO_COMMIT.into() }, false);
    let helm = Arc::new(Helm::new(Arc::new(host), HelmVersion::default()));
    let options = Arc::new(Options { ignores_git: true, ..Options::default() });
    let repository = Arc::new(Repository::new(helm, own, values, settings, options)?);

    let layout = PatternLayout::new(Plugin::new(repository.clone()), Arc::default()).expect("the starter is a pattern");
    let fleet = Fleet::new(repository, Box::new(layout), Selection::default(), Arc::default());
    Tester::new(&fleet, Mode::default())?.all_files()
}
