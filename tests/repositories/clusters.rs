//! Which clusters a repository has, and what is assumed about them.

use super::{HERE, Repo, URL, app, application, chart, map, set_of};
use crate::diff::assert_holds;

fn cluster_secret(name: &str, server: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n  labels: {{argocd.argoproj.io/secret-type: cluster, env: prod}}\n\
         stringData: {{name: {name}, server: '{server}'}}\n"
    )
}

fn sent_to(name: &str, path: &str, destination: &str) -> String {
    application(name, &format!("repoURL: '{URL}', path: {path}"), destination)
}

/// A repository whose application `web` is a chart with this template.
fn with_template(template: &str, more: &[(&str, &str)]) -> Repo {
    let (web, metadata) = (app("web", "chart"), chart("web"));
    Repo::with_web(
        &[&[("apps/web.yaml", &*web), ("chart/Chart.yaml", &metadata), ("chart/templates/a.yaml", template)], more]
            .concat(),
    )
}

#[test]
fn every_destination_is_a_cluster() {
    let others = sent_to("a", "web", "name: prod") + &sent_to("b", "web", "server: 'https://dev.example.com:6443'");
    let repo = Repo::with_web(&[("apps/others.yaml", &others)]);
    assert_eq!(repo.apps(""), ["a@prod", "b@dev.example.com", "root@in-cluster", "web@in-cluster"]);
    assert_eq!(repo.run("render --cluster prod").names(), ["ConfigMap/web"]);
    repo.run("render --cluster in-cluster --app a").refused(&["`prod` has it"]);
}

#[test]
fn the_cluster_that_all_applications_land_on_is_argo_cds_own() {
    let repo = Repo::new(&[
        ("root.yaml", &sent_to("root", "apps", "name: hub")),
        ("apps/web.yaml", &sent_to("web", "web", "name: prod")),
        ("web/map.yaml", &map("web", "red")),
    ]);
    assert_eq!(repo.apps(""), ["root@hub", "web@prod"]);
}

#[test]
fn a_generator_sees_the_clusters_of_secrets_and_of_the_settings() {
    let set = set_of("{clusters: {selector: {matchLabels: {env: prod}}}}");
    let repo = Repo::with_web(&[("apps/web.yaml", &set)]);
    assert_holds(
        &repo.run("render").stderr,
        &["`web` generates no Application", "\"env\":\"prod\"", "under `clusters`"],
    );

    repo.write("apps/hub.yaml", cluster_secret("hub", "https://kubernetes.default.svc"));
    repo.write("apps/east.yaml", cluster_secret("east", "https://east.example.com"));
    repo.write("pattern.yaml", "clusters:\n  west: {server: 'https://west.example.com', labels: {env: prod}}\n");
    assert_eq!(repo.apps("--where env=prod")[2..], ["web-east@east", "web-hub@hub", "web-west@west"]);
}

#[test]
fn a_change_that_only_unknown_clusters_would_get_does_not_pass() {
    let repo = Repo::with_web(&[("apps/web.yaml", &set_of("{clusters: {selector: {matchLabels: {env: prod}}}}"))]);
    repo.write("web/map.yaml", map("web", "blue"));
    let run = repo.run("diff");
    assert_eq!(run.code, Some(2));
    assert_holds(&run.stderr, &["none is known here", "touches web/map.yaml"]);
}

#[test]
fn a_folder_named_clusters_may_be_the_repositorys_own() {
    let repo = Repo::with_web(&[("apps/web.yaml", &app("web", "clusters")), ("clusters/map.yaml", &map("own", "red"))]);
    assert_eq!(repo.run("render --app web").names(), ["ConfigMap/own"]);
}

#[test]
fn namesakes_in_two_namespaces_stay_apart() {
    let elsewhere = app("web", "chart").replace("namespace: argocd", "namespace: team");
    let elsewhere = elsewhere.replace("HEAD", "HEAD, helm: {parameters: [{name: own, value: $ARGOCD_APP_NAME}]}");
    let repo = with_template(&map("web", "{{ .Values.own }} "), &[("apps/x.yaml", &elsewhere)]);
    assert_eq!(repo.apps(""), ["root@in-cluster", "team_web@in-cluster", "web@in-cluster"]);
    assert_eq!(repo.run("render --app team_web").objects()[0]["data"]["colour"], "team_web");
}

#[test]
fn of_an_object_that_two_sources_give_only_the_later_counts() {
    let sources = format!("sources: [{{repoURL: '{URL}', path: web}}, {{repoURL: '{URL}', path: later}}]");
    let web = application("web", "", HERE).replace("source: {}", &sources);
    let run =
        Repo::with_web(&[("apps/web.yaml", &web), ("later/map.yaml", &map("web", "blue"))]).run("render --app web");
    assert_eq!(run.objects().iter().map(|object| &object["data"]["colour"]).collect::<Vec<_>>(), ["blue"]);
    assert_holds(&run.stderr, &["two sources give the ConfigMap `web`"]);
}

#[test]
fn a_chart_sees_the_default_kinds_and_those_of_the_clusters_definitions() {
    let has = |api: &str| format!("{{{{ .Capabilities.APIVersions.Has \"{api}\" }}}}");
    let template = map("web", &format!("'{} {}'", has("apps/v1/Deployment"), has("example.com/v1/Widget")));
    let repo = with_template(&template, &[]);
    let shown = || repo.run("render --app web").objects()[0]["data"]["colour"].clone();
    assert_eq!(shown(), "true false");

    let definition = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n\
        spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, served: true}]}\n";
    repo.write("apps/widgets.yaml", definition);
    assert_eq!(shown(), "true true");
}

#[test]
fn helms_version_is_that_of_the_repositorys_argo_cd_or_else_earns_a_warning() {
    let repo = with_template(&map("web", "{{ .Capabilities.HelmVersion.Version }} "), &[]);
    let run = repo.run("render --app web");
    assert_holds(&(run.output() + &run.stderr), &["colour: v4.", "Helm 3 would render the ConfigMap `web`"]);

    let server = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: argocd-repo-server}\n\
        spec: {template: {spec: {containers: [{image: 'quay.io/argoproj/argocd:v3.1.0'}]}}}\n";
    repo.write("apps/argo.yaml", server);
    let run = repo.run("render --app web");
    assert!(run.output().contains("colour: v3.") && !run.stderr.contains("warning"), "{run:?}");
}
