//! Work that is done once: for both sides of a `diff`, and for many clusters. The result must be that of doing it all.

mod edits;

use serde_json::Value;

use self::edits::Editor;
use crate::diff::{add_store, shop};
use crate::sandbox::{Sandbox, commit_all, packed};

const URL: &str = "https://git.example.com/platform";
const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}\n";

fn application(name: &str, sources: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\nspec:\n  \
         project: default\n  destination: {{server: https://kubernetes.default.svc, namespace: {name}}}\n  {sources}\n"
    )
}

fn own_source(name: &str, fields: &str) -> String {
    application(name, &format!("source: {{repoURL: {URL}, {fields}}}"))
}

/// A set with one Application of the same source for each cluster.
fn on_every_cluster(fields: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: web, namespace: argocd}}\nspec:\n  \
         generators: [{{list: {{elements: [{{name: a}}, {{name: b}}, {{name: c}}, {{name: d}}]}}}}]\n  template:\n    \
         metadata: {{name: 'web-{{{{name}}}}'}}\n    spec:\n      project: default\n      \
         destination: {{name: '{{{{name}}}}', namespace: web}}\n      source: {{repoURL: {URL}, {fields}}}\n"
    )
}

fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  text: {data}\n")
}

/// A repository whose applications share files, and read them in every way that Argo CD allows.
fn entangled() -> Sandbox {
    let reference = format!(
        "sources:\n  - {{repoURL: {URL}, ref: own}}\n  - {{repoURL: {URL}, path: charts/web, helm: {{valueFiles: [$own/values/*.yaml]}}}}"
    );
    let by_folder = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: teams, namespace: argocd}}\nspec:\n  \
         generators: [{{git: {{repoURL: {URL}, revision: HEAD, directories: [{{path: teams/*}}]}}}}]\n  template:\n    \
         metadata: {{name: '{{{{path.basename}}}}'}}\n    spec:\n      project: default\n      \
         destination: {{name: edge, namespace: teams}}\n      source: {{repoURL: {URL}, path: '{{{{path}}}}'}}\n"
    );
    let definition = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: things.example.com\n\
        spec:\n  group: example.com\n  scope: Namespaced\n  names: {kind: Thing, plural: things}\n  versions:\n  - name: v1\n    \
        served: true\n    storage: true\n    schema: {openAPIV3Schema: {type: object}}\n";
    let argo_cd = "apiVersion: argoproj.io/v1beta1\nkind: ArgoCD\nmetadata: {name: argocd}\nspec:\n  version: v3.1\n";
    let web = config_map(
        "web",
        "{{ list .Values.text (.Files.Glob \"files/*\").AsConfig (include \"shared.text\" .) \
         (.Capabilities.APIVersions.Has \"example.com/v1\") .Capabilities.HelmVersion.Version | toJson | quote }}",
    );

    let sandbox = Sandbox::with(&[
        ("pattern.yaml", &format!("repoURLs: [{URL}]\n")),
        ("root.yaml", &own_source("root", "path: apps")),
        (
            "apps/one.yaml",
            &own_source(
                "one",
                "path: charts/web, helm: {valueFiles: [/values/one.yaml, optional.yaml], ignoreMissingValueFiles: true}",
            ),
        ),
        ("apps/two.yaml", &application("two", &reference)),
        ("apps/nested.yaml", &own_source("nested", "path: charts/apps")),
        ("apps/platform.yaml", &own_source("platform", "path: platform, directory: {recurse: true}")),
        ("apps/teams.yaml", &by_folder),
        ("charts/apps/Chart.yaml", CHART),
        ("charts/apps/values.yaml", "overlay: overlays/a\n"),
        ("charts/apps/templates/app.yaml", &own_source("deep", "path: {{ .Values.overlay }}")),
        (
            "charts/web/Chart.yaml",
            "apiVersion: v2\nname: web\nversion: 1.0.0\ndependencies: [{name: shared, version: 1.0.0, repository: 'file://../shared'}]\n",
        ),
        ("charts/web/values.yaml", "text: default\n"),
        ("charts/web/files/a.txt", "first\n"),
        ("charts/web/templates/web.yaml", &web),
        ("charts/shared/Chart.yaml", "{apiVersion: v2, name: shared, version: 1.0.0, type: library}\n"),
        ("charts/shared/templates/_text.tpl", "{{ define \"shared.text\" -}}\nshared\n{{- end }}\n"),
        ("values/one.yaml", "text: one\n"),
        ("values/two.yaml", "text: two\n"),
        ("platform/definitions/thing.yaml", definition),
        ("platform/argocd.yaml", argo_cd),
        ("base/kustomization.yaml", "resources: [base.yaml]\nconfigMapGenerator: [{name: made, files: [made.txt]}]\n"),
        ("base/base.yaml", &config_map("base", "base")),
        ("base/made.txt", "made\n"),
        ("overlays/a/kustomization.yaml", "resources: [../../base]\nnamePrefix: a\n"),
        ("teams/red/kustomization.yaml", "resources: [../../base]\nnameSuffix: red\n"),
        ("teams/blue/map.yaml", &config_map("blue", "blue")),
        ("teams/green/main.jsonnet", "(import '../../lib/map.libsonnet')('green')\n"),
        (
            "lib/map.libsonnet",
            "function(name) {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name},\n data: {text: 'made'}}\n",
        ),
    ]);
    #[cfg(unix)]
    std::os::unix::fs::symlink("../../../base/made.txt", sandbox.path().join("charts/web/files/linked.txt")).unwrap();
    commit_all(sandbox.path());
    sandbox
}

fn committed_copy_of(folder: &str) -> Sandbox {
    let sandbox = Sandbox::copy_of(folder);
    commit_all(sandbox.path());
    sandbox
}

/// Makes a few random edits to a fresh repository for each seed, and holds `diff` against `diff --render-both`.
/// `PATTERN_TEST_ROUNDS` multiplies the number of seeds.
fn compare_after_edits(make: fn() -> Sandbox, seeds: u64) {
    let rounds: u64 = std::env::var("PATTERN_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut statuses = Vec::new();
    for seed in 0..seeds * rounds {
        let sandbox = make();
        let mut editor = Editor::new(&sandbox, seed);

        // The old side may be broken too, and the new one may be a commit.
        let mut story = Vec::new();
        if editor.below(4) == 0 {
            story.extend([editor.edit(), "committed".into()]);
            commit_all(sandbox.path());
        }
        story.extend((0..=editor.below(2)).map(|_| editor.edit()));
        let mut command = "diff -o json".to_owned();
        if editor.below(4) == 0 {
            commit_all(sandbox.path());
            command += " HEAD~1..HEAD";
        }

        let quick = sandbox.run(&command);
        let full = sandbox.run(&format!("{command} --render-both"));
        let [quick_report, full_report] = [&quick, &full].map(|run| String::from_utf8_lossy(&run.stdout));
        assert_eq!((quick.code, quick_report), (full.code, full_report), "seed {seed}, {command}: {story:#?}");
        statuses.push(full.code);
    }
    assert!(statuses.contains(&Some(1)), "no edit led to a change: {statuses:?}");
}

#[test]
fn no_edit_of_an_argo_cd_repository_is_missed() {
    compare_after_edits(entangled, 24);
}

#[test]
fn no_edit_of_a_pattern_is_missed() {
    compare_after_edits(shop, 10);
}

#[test]
fn no_edit_of_a_fleet_with_dimensions_is_missed() {
    compare_after_edits(|| committed_copy_of("examples/fleet"), 4);
}

#[test]
fn no_edit_of_a_validated_pattern_is_missed() {
    compare_after_edits(|| committed_copy_of("tests/manual/validated-pattern"), 8);
}

/// Takes a file's content out of git's store, so that the old side fails if it reads the file.
fn lose_committed_content(sandbox: &Sandbox, path: &str) {
    let id = git2::Oid::hash_object(git2::ObjectType::Blob, sandbox.read(path).as_bytes()).unwrap().to_string();
    sandbox.remove(&format!(".git/objects/{}/{}", &id[..2], &id[2..]));
}

#[test]
fn the_old_side_renders_only_what_the_change_reaches() {
    let in_pattern = shop();
    in_pattern.edit("charts/storefront/templates/service.yaml", "port: 80", "port: 81");
    lose_committed_content(&in_pattern, "charts/site-config/templates/configmap.yaml.j2");

    let in_repository = entangled();
    in_repository.edit("teams/blue/map.yaml", "text: blue", "text: navy");
    lose_committed_content(&in_repository, "charts/web/values.yaml");

    for sandbox in [in_pattern, in_repository] {
        assert!(!sandbox.run("diff").differences().contains("left out"));
        assert!(sandbox.run("diff --render-both").differences().contains("repaired by this change"));
    }
}

#[test]
fn an_edit_of_one_cluster_leaves_the_old_side_of_the_others_unread() {
    let sandbox = shop();
    add_store(&sandbox, "lima");
    commit_all(sandbox.path());
    sandbox.edit("values/clusters/oslo.yaml", "apps.oslo", "apps.norway");
    sandbox.write("values/values-lima.yaml", "storefront: {replicas: 2}\n");
    sandbox.write("values/values-oslo.yaml", "");
    commit_all(sandbox.path());
    sandbox.edit("values/clusters/oslo.yaml", "apps.norway", "apps.bergen");
    lose_committed_content(&sandbox, "values/values-lima.yaml");

    assert!(!sandbox.run("diff").differences().contains("lima"));
    assert!(sandbox.run("diff --render-both").differences().contains("lima"));
}

/// The search for roots reads no values file itself, but it renders the charts that may lead to other candidates.
#[test]
fn the_old_side_finds_its_own_roots_if_a_values_file_decides_them() {
    let sandbox = entangled();
    sandbox.write("loose/app.yaml", own_source("loose", "path: teams/blue"));
    commit_all(sandbox.path());

    for (file, before, after) in
        [("charts/web/values.yaml", "default", "other"), ("charts/apps/values.yaml", "overlays/a", "loose")]
    {
        sandbox.edit(file, before, after);
        let [quick, full] = ["diff -o json", "diff -o json --render-both"].map(|command| sandbox.run(command));
        assert_eq!((quick.code, &quick.stdout), (full.code, &full.stdout), "{file}");
    }
    let report = sandbox.run("diff").differences();
    assert!(report.contains("Roots on in-cluster") && report.contains("- Application argocd/loose"), "{report}");
}

/// The `data.text` of each cluster's ConfigMap, where four clusters get one chart with this template.
fn texts_on_four_clusters(source: &str, text: &str) -> Vec<Value> {
    let sandbox = Sandbox::with(&[
        ("pattern.yaml", &format!("repoURLs: [{URL}]\n")),
        ("set.yaml", &on_every_cluster(&format!("path: web, {source}"))),
        ("web/Chart.yaml", CHART),
        ("web/templates/map.yaml", &config_map("web", text)),
    ]);
    let objects = sandbox.run("render --all --seed s -j 1").objects();
    objects.iter().filter(|object| object["kind"] == "ConfigMap").map(|object| object["data"]["text"].clone()).collect()
}

/// Two applications, each with a chart that carries its own copy of one packaged library.
fn with_copies_of_library(definitions: &str) -> Sandbox {
    let library = "{apiVersion: v2, name: shared, version: 1.0.0, type: library}\n";
    let sandbox = Sandbox::with(&[("pattern.yaml", &format!("repoURLs: [{URL}]\n"))]);
    for name in ["one", "two"] {
        sandbox.write(&format!("apps/{name}.yaml"), own_source(name, &format!("path: {name}")));
        sandbox.write(&format!("{name}/Chart.yaml"), CHART);
        sandbox.write(&format!("{name}/templates/map.yaml"), config_map(name, "own\n  {{ include \"shared\" . }}"));
        let archive = packed(
            tar::Header::new_gnu,
            &[("shared/Chart.yaml", library), ("shared/templates/_shared.tpl", definitions)],
        );
        sandbox.write(&format!("{name}/charts/shared.tgz"), archive);
    }
    sandbox
}

#[test]
fn each_copy_of_a_library_keeps_its_own_name() {
    let sandbox = with_copies_of_library("{{ define \"shared\" -}}\nrelease: {{ .Release.Name }}\n{{- end }}\n");
    for name in ["one", "two"] {
        let story = sandbox.run(&format!("why ConfigMap/{name} data.release -o json")).output();
        assert!(
            story.contains(&format!("\"value\": \"{name}\"")) && story.contains(&format!("{name}/charts/shared.tgz")),
            "{story}"
        );
    }

    // The first fails when it is parsed, and the second when it runs.
    for broken in ["{{ define \"shared\" }}", "{{ define \"shared\" }}{{ fail \"no\" }}{{ end }}"] {
        with_copies_of_library(broken).run("render").refused(&["one/charts/shared.tgz", "two/charts/shared.tgz"]);
    }
}

/// This is why the new side is rendered in full: no file of an application tells whether it leads to others.
#[test]
fn a_change_is_found_below_an_application_whose_own_files_are_untouched() {
    let hidden = own_source("hidden", "path: deep").replace("kind: Application", "kind: {{ .Values.kind | title }}");
    let sandbox = Sandbox::with(&[
        ("pattern.yaml", &format!("repoURLs: [{URL}]\n")),
        ("apps/web.yaml", &own_source("web", "path: web")),
        ("apps/plain.yaml", &own_source("plain", "path: deep")),
        ("web/Chart.yaml", CHART),
        ("web/values.yaml", "kind: application\n"),
        ("web/templates/extra.yaml", &hidden),
        ("deep/map.yaml", &config_map("deep", "first")),
    ]);
    commit_all(sandbox.path());
    sandbox.edit("deep/map.yaml", "first", "later");

    let report: Value = serde_json::from_str(&sandbox.run("diff -o json").differences()).unwrap();
    let places = report["changes"][0]["places"].as_array().unwrap();
    assert_eq!(places.iter().map(|place| &place["application"]).collect::<Vec<_>>(), ["plain", "hidden"]);
}

/// And this is why every cluster is: two of one group, with the same layers, can still read different files.
#[test]
fn an_edit_of_one_clusters_facts_can_change_another_cluster() {
    let sandbox = shop();
    ["bern", "lima"].iter().for_each(|name| add_store(&sandbox, name));
    let source =
        "source: {repoURL: {{ .Values.global.repoURL }}, path: peer, helm: {valueFiles: [/values/clusters/oslo.yaml]}}";
    let test = "{{ if hasPrefix \"apps.l\" .Values.global.localClusterDomain }}";
    sandbox.write(
        "charts/storefront/templates/peer.yaml",
        format!("{test}\n{}{{{{ end }}}}", application("peer", source)),
    );
    sandbox.write("peer/Chart.yaml", CHART);
    sandbox.write("peer/templates/map.yaml", config_map("peer", "{{ .Values.localClusterDomain }}"));
    commit_all(sandbox.path());
    sandbox.edit("values/clusters/oslo.yaml", "apps.oslo", "apps.norway");

    let report = sandbox.run("diff").differences();
    assert!(report.contains("peer on lima") && !report.contains("bern"), "{report}");
}

#[test]
fn clusters_share_a_release_only_if_nothing_tells_them_apart() {
    let same_name = "helm: {releaseName: web}";
    assert_eq!(texts_on_four_clusters(same_name, "{{ .Release.Name }}"), ["web"; 4]);
    assert_eq!(texts_on_four_clusters("helm: {}", "{{ .Release.Name }}"), ["web-a", "web-b", "web-c", "web-d"]);

    let own_value = "helm: {releaseName: web, parameters: [{name: site, value: '{{name}}'}]}";
    assert_eq!(texts_on_four_clusters(own_value, "{{ .Values.site }}"), ["a", "b", "c", "d"]);

    let mut passwords = texts_on_four_clusters(same_name, "{{ randAlpha 20 }}");
    passwords.dedup();
    assert_eq!(passwords.len(), 4);
}

#[test]
fn clusters_share_a_kustomization_only_without_overrides() {
    for (overrides, names) in
        [("", ["web"; 4]), (", kustomize: {nameSuffix: '{{name}}'}", ["weba", "webb", "webc", "webd"])]
    {
        let sandbox = Sandbox::with(&[
            ("pattern.yaml", &format!("repoURLs: [{URL}]\n")),
            ("set.yaml", &on_every_cluster(&format!("path: web{overrides}"))),
            ("web/kustomization.yaml", "resources: [map.yaml]\n"),
            ("web/map.yaml", &config_map("web", "same")),
        ]);
        let objects = sandbox.run("render --all").objects();
        let maps = objects.iter().filter(|object| object["kind"] == "ConfigMap");
        assert_eq!(maps.map(|object| object["metadata"]["name"].clone()).collect::<Vec<_>>(), names);
    }
}

#[test]
fn keys_are_real_wherever_somebody_may_deploy_or_compare_them() {
    let sandbox = shop();
    let template = config_map(
        "keys",
        "{{ list ((genCA \"ca\" 1).Key | substr 0 20) (bcrypt \"a\" | substr 0 7) | join \" \" | quote }}",
    );
    sandbox.write("charts/storefront/templates/keys.yaml", template);

    let real = "-----BEGIN RSA PRIVA $2a$10$";
    let quick = "-----BEGIN PRIVATE K $2a$04$";
    for (command, expected) in [
        ("render --cluster hub", real),
        ("get ConfigMap/keys data.text --cluster hub", quick),
        ("get ConfigMap/keys data.text --cluster hub --seed s", real),
        ("diff --cluster hub", quick),
        ("diff --cluster hub --seed s", real),
    ] {
        let shown = String::from_utf8(sandbox.run(command).stdout).unwrap();
        assert!(shown.contains(expected), "{command}: {shown}");
    }

    sandbox.run("test --update --cluster hub").output();
    assert!(sandbox.read("tests/golden/hub/storefront.yaml").contains(real));
}

#[test]
fn a_chart_learns_of_a_definition_however_it_asks() {
    for question in [
        "{{ .Capabilities.APIVersions.Has \"example.com/v1/Thing\" }}",
        "{{ .Capabilities.APIVersions.Has (print \"exam\" \"ple.com/v1\") }}",
        "{{ has \"example.com/v1\" .Capabilities.APIVersions }}",
        "{{ $all := .Capabilities.APIVersions }}{{ $_ := $all.Has \"v1\" }}{{ contains \"example.com/v1\" (toJson $all) }}",
        "{{ if not (.Capabilities.APIVersions.Has \"example.com/v1\") }}{{ fail \"install it\" }}{{ end }}true",
    ] {
        let sandbox = entangled();
        sandbox.write("charts/web/templates/web.yaml", config_map("web", &format!("'{question}'")));
        let objects = sandbox.run("render --cluster in-cluster --app one").objects();
        assert_eq!(objects[0]["data"]["text"], "true", "{question}");
    }
}
