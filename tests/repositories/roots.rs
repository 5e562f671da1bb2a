//! The search for roots, and the settings that replace it.

use super::{HERE, Repo, URL, app, application, chart, map};
use crate::diff::assert_holds;

const WEB: [&str; 2] = ["root@in-cluster", "web@in-cluster"];

#[test]
fn a_root_file_is_found_and_what_it_leads_to_is_no_root() {
    let repo = Repo::with_web(&[]);
    let run = repo.run("render");
    assert_eq!(run.names(), ["Application/web", "ConfigMap/web"]);
    assert_eq!(run.stderr, "note: found 1 root: root.yaml\n");
    let chain = "On in-cluster:\nthe root `root.yaml`\n└─ application `root`, at root.yaml:4\n   └─ application `web`, at apps/web.yaml:4\n";
    assert_eq!(repo.run("apps --why web").output(), chain);
}

#[test]
fn examples_templates_patches_and_our_own_output_are_no_roots() {
    let (other, unfilled) = (app("other", "web"), app("unfilled", "'${FOLDER}'"));
    let patch = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}\nspec: {project: other}\n";
    let repo = Repo::with_web(&[("docs/app.yaml", &other), ("script/app.yaml", &unfilled), ("patch.yaml", patch)]);
    repo.run("render --all --output-dir out").output();
    assert_eq!(repo.apps(""), WEB);
}

#[test]
fn a_file_that_its_kustomization_does_not_list_is_switched_off() {
    let repo =
        Repo::with_web(&[("apps/kustomization.yaml", "resources: [web.yaml]"), ("apps/old.yaml", &app("old", "web"))]);
    assert_eq!(repo.apps(""), WEB);
}

#[test]
fn a_source_that_may_read_any_file_hides_no_other_root() {
    let by_plugin = application("any", &format!("repoURL: '{URL}', path: ., plugin: {{name: tanka}}"), HERE);
    for source in [app("any", "any"), by_plugin] {
        let repo = Repo::with_web(&[
            ("apps/any.yaml", &source),
            ("any/main.jsonnet", "[]"),
            ("second.yaml", &app("second", "second")),
            ("second/map.yaml", &map("second", "red")),
            ("pattern.yaml", "skipApps: [any]"),
        ]);
        repo.write("second/map.yaml", map("second", "blue"));
        assert_holds(&repo.run("diff").differences(), &["second on in-cluster", "colour: blue"]);
    }
}

#[test]
fn a_root_that_manages_itself_is_rendered_once() {
    let repo = Repo::new(&[
        ("argo/kustomization.yaml", "resources: [self.yaml, web.yaml]"),
        ("argo/self.yaml", &app("argo", "argo")),
        ("argo/web.yaml", &app("web", "web")),
        ("web/map.yaml", &map("web", "red")),
    ]);
    assert_eq!(repo.apps(""), ["argo@in-cluster", "web@in-cluster"]);
}

#[test]
fn of_two_that_reach_each_other_the_one_that_leads_further_stays() {
    // `argo` needs a server, so the way from `a` back to `z` is known but cannot be rendered.
    let repo = Repo::new(&[
        ("argo/kustomization.yaml", "resources: ['https://git.example.org/argo/install.yaml', ../z]"),
        ("z/kustomization.yaml", "resources: [apps.yaml]"),
        ("z/apps.yaml", &(app("infra", "a") + &app("web", "web"))),
        ("a/kustomization.yaml", "resources: [argo.yaml]"),
        ("a/argo.yaml", &app("argo", "argo")),
        ("web/map.yaml", &map("web", "red")),
    ]);
    assert_eq!(repo.apps(""), ["argo@in-cluster", "infra@in-cluster", "web@in-cluster"]);
}

#[test]
fn each_values_file_of_a_chart_and_each_overlay_is_an_argo_cd() {
    let (red, template) = (map("web", "red"), app("'web-{{ .Values.site }}'", "web"));
    let by_values = Repo::new(&[
        ("sites/Chart.yaml", &chart("sites")),
        ("sites/templates/web.yaml", &template),
        ("sites/values-east.yaml", "site: a"),
        ("sites/values-west.yaml", "site: b"),
        ("web/map.yaml", &red),
    ]);
    assert_eq!(by_values.apps(""), ["web-a@east", "web-b@west"]);

    let overlay = "resources: [../../base]";
    let by_overlays = Repo::new(&[
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", &app("web", "web")),
        ("overlays/prod/kustomization.yaml", overlay),
        ("overlays/test/kustomization.yaml", overlay),
        ("web/map.yaml", &red),
    ]);
    assert_eq!(by_overlays.apps(""), ["web@prod", "web@test"]);
    by_overlays.assert_sees_edit("--cluster test");
}

#[test]
fn a_destination_with_the_name_of_its_root_is_no_second_cluster() {
    let to = |cluster: &str| application("web", &format!("repoURL: '{URL}', path: web"), &format!("name: {cluster}"));
    let repo = Repo::new(&[
        ("clusters/east/kustomization.yaml", "resources: [web.yaml]"),
        ("clusters/east/web.yaml", &to("east")),
        ("clusters/west/kustomization.yaml", "resources: [web.yaml]"),
        ("clusters/west/web.yaml", &to("west")),
        ("web/map.yaml", &map("web", "red")),
    ]);
    assert_eq!(repo.run("clusters").output(), "CLUSTER\neast\nwest\n");
}

#[test]
fn a_chart_that_depends_on_argocd_apps_is_a_candidate() {
    let metadata = chart("seed")
        + "dependencies:\n  - name: argocd-apps\n    version: 2.0.0\n    repository: https://charts.example.com\n";
    Repo::new(&[("seed/Chart.yaml", &metadata)])
        .run("render")
        .refused(&["`seed` holds Applications but does not render"]);
}

#[test]
fn stated_roots_replace_the_search() {
    let repo = Repo::with_web(&[("docs/a.yaml", &app("a", "web")), ("docs/more/b.yaml", &app("b", "web"))]);
    assert_eq!(repo.apps("--application docs/a.yaml --application docs/more"), ["a@in-cluster", "b@in-cluster"]);
    repo.write("pattern.yaml", "roots:\n  - docs/a.yaml\n  - {name: staging, path: docs/more}\n");
    assert_eq!(repo.apps(""), ["a@in-cluster", "b@staging"]);
}

#[test]
fn bad_settings_and_an_empty_repository_are_refused_with_a_way_out() {
    Repo::new(&[("README.md", "")]).run("render").refused(&["found no Argo CD Application", "roots:"]);
    let repo = Repo::with_web(&[]);
    for (settings, words) in [
        ("skipApp: [a]", &["pattern.yaml:1", "did you mean `skipApps`?"][..]),
        ("roots: [rot.yaml]", &["pattern.yaml:1", "did you mean `root.yaml`?"]),
        ("roots: root.yaml", &["must be a list"]),
        ("pattern: {skipApps: [a]}", &["with no `pattern:` above them"]),
        ("clusters: {prod: {kubeVersion: 1.30}}", &["put it in quotes"]),
    ] {
        repo.write("pattern.yaml", settings);
        repo.run("render").refused(words);
    }
}

#[test]
fn build_options_are_taken_from_argo_cds_own_configuration() {
    let repo = Repo::with_web(&[
        ("web/kustomization.yaml", "resources: [../shared.yaml]"),
        ("shared.yaml", &map("shared", "red")),
    ]);
    repo.run("render").refused(&["lies outside"]);
    repo.write("argocd-cm.yaml", "data:\n  kustomize.buildOptions: --load-restrictor LoadRestrictionsNone\n");
    assert_holds(&repo.run("render").output(), &["name: shared"]);
}
