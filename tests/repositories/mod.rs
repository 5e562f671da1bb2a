//! Ordinary Argo CD repositories, with no configuration. Every run is offline, so a source that is fetched in place of
//! being read from the working tree fails.

mod checkout;
mod clusters;
mod commands;
mod left_out;
mod plugins;
mod roots;

use std::ops::Deref;

use serde_json::Value;

use crate::sandbox::{Run, Sandbox};

const URL: &str = "https://git.example.com/team/platform.git";
const HERE: &str = "name: in-cluster";

/// A clone of [`URL`], on the branch `main`.
struct Repo {
    sandbox: Sandbox,
    git: git2::Repository,
}

impl Deref for Repo {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Repo {
    /// With these files committed.
    fn new(files: &[(&str, &str)]) -> Repo {
        let sandbox = Sandbox::with(files);
        let git = git2::Repository::init_opts(sandbox.path(), git2::RepositoryInitOptions::new().initial_head("main"))
            .unwrap();
        git.remote("origin", URL).unwrap();
        let repo = Repo { sandbox, git };
        repo.commit();
        repo
    }

    /// A root file that leads to `apps/`, with one Application for the red ConfigMap in `web/`, and more files.
    fn with_web(more: &[(&str, &str)]) -> Repo {
        let (root, web, red) = (app("root", "apps"), app("web", "web"), map("web", "red"));
        Repo::new(&[&[("root.yaml", &*root), ("apps/web.yaml", &web), ("web/map.yaml", &red)], more].concat())
    }

    fn commit(&self) {
        crate::sandbox::commit_all(self.path());
    }

    fn head(&self) -> git2::Commit<'_> {
        self.git.head().unwrap().peel_to_commit().unwrap()
    }

    fn switch_to(&self, branch: &str) {
        self.git.branch(branch, &self.head(), false).unwrap();
        self.git.set_head(&format!("refs/heads/{branch}")).unwrap();
    }

    fn run(&self, line: &str) -> Run {
        self.sandbox.run(&format!("PATTERN_OFFLINE=1 {line}"))
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let run = self.run(&format!("{line} -o json"));
        serde_json::from_slice(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr))
    }

    /// Each application as `NAME@CLUSTER`, without what is applied by hand.
    #[track_caller]
    fn apps(&self, flags: &str) -> Vec<String> {
        let mut all = Vec::new();
        for row in self.json(&format!("apps {flags}"))["applications"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["name"] != "Roots")
        {
            let clusters = row["clusters"].as_array().unwrap().iter();
            all.extend(
                clusters.map(|cluster| format!("{}@{}", row["name"].as_str().unwrap(), cluster.as_str().unwrap())),
            );
        }
        all
    }

    /// Asserts that `diff` sees the ConfigMap turn from red to blue.
    #[track_caller]
    fn assert_sees_edit(&self, flags: &str) {
        self.write("web/map.yaml", map("web", "blue"));
        let run = self.run(&format!("diff {flags}"));
        assert!(run.differences().contains("+   colour: blue"), "{run:?}");
    }
}

fn map(name: &str, colour: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{colour: {colour}}}\n")
}

/// An Application for a folder of this repository. Its `source` is on line 8.
fn app(name: &str, path: &str) -> String {
    application(name, &format!("repoURL: '{URL}', path: {path}, targetRevision: HEAD"), HERE)
}

fn application(name: &str, source: &str, destination: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\nspec:\n  \
         project: default\n  destination: {{namespace: default, {destination}}}\n  source: {{{source}}}\n"
    )
}

fn chart(name: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
}

/// A set that puts `web/` on each cluster that `generator` gives.
fn set_of(generator: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: web, namespace: argocd}}\nspec:\n  \
         generators: [{generator}]\n  template:\n    metadata: {{name: 'web-{{{{name}}}}'}}\n    spec:\n      project: default\n      \
         destination: {{namespace: default, name: '{{{{name}}}}'}}\n      source: {{repoURL: '{URL}', path: web}}\n"
    )
}
