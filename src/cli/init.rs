//! `pattern init`: a working pattern, with its golden files and a workflow.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use clap::Args;

use super::world_args::WorldArgs;
use crate::helm::Helm;
use crate::inspect::diff::counted;
use crate::inspect::golden::{Mode, Tester};
use crate::inspect::subject::Subject;
use crate::model::{HelmVersion, MemoryTree, Result, Warnings, error};
use crate::patterns::{Layout, Options, Repository, Scope, Selection, starter};
use crate::system::{disk, workspace};

/// A new repository often has one already, and the pattern works without ours.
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
        if disk::is_taken(&self.folder) {
            disk::confined(&self.folder)?;
        }
        let mut files: Vec<(String, Bytes)> = starter::files().collect();
        files.extend(golden_files(&files)?);
        self.leave_out_present(&mut files, warnings)?;
        for (path, bytes) in &files {
            disk::write_new(&self.folder.join(path), bytes)?;
        }
        let (_, folder) = disk::confined(&self.folder)?;
        let top = workspace::git_top(&folder);
        if top.is_some_and(|top| top != folder) {
            let error = error!("`{}` lies inside a git repository, below its root", self.folder.display());
            warnings
                .push(error.hint("Argo CD and GitHub look only at the root: run `git init` in it, or move it there"));
        }
        Ok(self.welcome(files.len(), top == Some(&folder)).into())
    }

    /// Fails, with nothing written, unless every file is either absent or as we would write it.
    fn leave_out_present(&self, files: &mut Vec<(String, Bytes)>, warnings: &mut Warnings) -> Result<()> {
        let foreign_marks = Layout::marks().filter(|mark| files.iter().all(|(path, _)| path != mark));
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
            [only] if only == OPTIONAL => warnings.push(error!("`{OPTIONAL}` is there already, and stays as it is")),
            _ => {
                in_the_way.retain(|path| path != OPTIONAL);
                return Err(error!(
                    "`{}` holds files that are in the way: `{}`",
                    self.folder.display(),
                    in_the_way.join("`, `")
                )
                .note("nothing was written")
                .hint("name a new folder; to give an existing pattern golden files, run `pattern test --update`"));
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

/// They are rendered here and now, so that they always fit this version.
fn golden_files(files: &[(String, Bytes)]) -> Result<Vec<(String, Bytes)>> {
    let mut host = WorldArgs::default().repeatable_host()?;
    host.reveals_secrets = false;
    let root = MemoryTree::root("the new pattern", files.iter().cloned());
    let layout = Layout::find(&root, &host.limits)?;
    let (helm, options) =
        (Helm::new(Arc::new(host), HelmVersion::default()), Options { ignores_git: true, ..Options::default() });
    let repository = Repository::new(Arc::new(helm), root, layout, Arc::new(options))?;
    let subject = Subject { repository: &repository, selection: Selection::default(), scope: Scope::default() };
    Tester::new(&subject, Mode::default())?.all_files()
}
