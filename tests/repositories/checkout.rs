//! The working tree is what Argo CD will see after the merge.

use super::{HERE, Repo, URL, app, application, chart, map};
use crate::diff::assert_holds;

fn tracking(url: &str, revision: &str) -> Repo {
    Repo::with_web(&[(
        "apps/web.yaml",
        &application("web", &format!("repoURL: '{url}', path: web, targetRevision: '{revision}'"), HERE),
    )])
}

#[test]
fn every_spelling_of_the_address_and_the_branch_is_the_working_tree() {
    for (url, revision) in [
        ("git@git.example.com:team/platform", "main"),
        ("ssh://git@git.example.com:22/Team/Platform.git", "refs/heads/main"),
        ("https://me@git.example.com/team/platform/", ""),
    ] {
        let repo = tracking(url, revision);
        repo.switch_to("topic");
        repo.assert_sees_edit("");
    }
}

#[test]
fn a_fork_and_a_detached_checkout_are_too() {
    let repo = tracking(URL, "main");
    repo.git.remote_set_url("origin", "git@git.example.com:me/fork.git").unwrap();
    assert_holds(&repo.run("apps").stderr, &["no remote of this clone", &format!("repoURLs: [{URL}]")]);

    repo.git.remote("upstream", URL).unwrap();
    repo.git.set_head_detached(repo.head().id()).unwrap();
    repo.git.find_branch("main", git2::BranchType::Local).unwrap().delete().unwrap();
    repo.assert_sees_edit("");
}

#[test]
fn another_repository_with_the_same_folders_is_not() {
    let repo = tracking("https://git.example.com/other/platform.git", "HEAD");
    repo.run("render").refused(&["other/platform", "offline"]);
}

#[test]
fn a_pinned_application_is_read_from_the_clone_and_a_note_says_so() {
    let repo = tracking(URL, "v1");
    repo.git.tag_lightweight("v1", repo.head().as_object(), false).unwrap();
    repo.write("web/map.yaml", map("web", "blue"));
    assert_holds(&repo.run("render").output(), &["colour: red"]);
    assert_holds(
        &repo.run("diff").output(),
        &["`web` is pinned to `v1`, so the change of `web/map.yaml` does not reach it"],
    );
}

#[test]
fn a_pinned_revision_that_the_clone_lacks_is_fetched() {
    let (repo, remote) = (tracking(URL, "v1"), Repo::new(&[("web/map.yaml", &map("web", "green"))]));
    remote.git.tag_lightweight("v1", remote.head().as_object(), false).unwrap();
    assert_holds(
        &repo.run(&format!("render --mirror {URL}={}", crate::sandbox::slashed(remote.path()))).output(),
        &["colour: green"],
    );
}

#[test]
fn a_range_takes_the_highest_tag_of_the_clone() {
    let repo = tracking(URL, "v1.*");
    for (tag, colour) in [("v1.9.0", "grey"), ("v1.10.0", "green"), ("v2.0.0", "black")] {
        repo.write("web/map.yaml", map("web", colour));
        repo.commit();
        repo.git.tag_lightweight(tag, repo.head().as_object(), false).unwrap();
    }
    assert_holds(&repo.run("render").output(), &["colour: green"]);
}

#[test]
fn a_branch_that_changes_are_promoted_to_is_the_working_tree() {
    let on_release =
        |name: &str| application(name, &format!("repoURL: '{URL}', path: {name}, targetRevision: release"), HERE);
    let repo = Repo::new(&[
        ("root.yaml", &on_release("apps")),
        ("apps/web.yaml", &on_release("web")),
        ("web/map.yaml", &map("web", "red")),
    ]);
    repo.assert_sees_edit("");
    assert_holds(&repo.run("diff").differences(), &["promoted to the branch `release`"]);
}

#[test]
fn a_remote_base_and_a_referred_source_that_name_this_repository_are_too() {
    let by_base = Repo::with_web(&[
        ("apps/web.yaml", &app("web", "overlay")),
        ("overlay/kustomization.yaml", &format!("resources: ['{URL}//web?ref=main']")),
        ("web/kustomization.yaml", "resources: [map.yaml]"),
    ]);
    by_base.assert_sees_edit("");

    let sources = format!(
        "sources: [{{repoURL: '{URL}', path: chart, helm: {{valueFiles: [$own/colour.yaml]}}}}, {{repoURL: '{URL}', ref: own}}]"
    );
    let by_reference = Repo::with_web(&[
        ("apps/web.yaml", &application("web", "", HERE).replace("source: {}", &sources)),
        ("chart/Chart.yaml", &chart("web")),
        ("chart/templates/map.yaml", &map("web", "{{ .Values.colour }} ")),
        ("colour.yaml", "colour: red"),
    ]);
    by_reference.write("colour.yaml", "colour: blue");
    assert_holds(&by_reference.run("diff").differences(), &["+   colour: blue"]);
}

#[test]
fn what_git_ignores_is_not_read_and_what_it_does_not_track_yet_is() {
    let generator = format!("{{git: {{repoURL: '{URL}', revision: HEAD, files: [{{path: 'sites/*.yaml'}}]}}}}");
    let repo = Repo::with_web(&[(".gitignore", "scratch*\n"), ("apps/set.yaml", &super::set_of(&generator))]);
    repo.write("web/scratch.yaml", map("scratch", "red"));
    repo.write("sites/scratch.yaml", "name: scratch");
    assert_holds(&repo.run("diff").output(), &["No changes"]);

    repo.write("web/new.yaml", map("new", "red"));
    assert_holds(&repo.run("diff").differences(), &["+ ConfigMap new"]);
}
