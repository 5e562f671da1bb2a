//! One failure hides nothing else, and what was left out is named in every format.

use super::{HERE, Repo, URL, app, application, chart, map};
use crate::diff::{assert_holds, shop};
use crate::sandbox::{Sandbox, commit_all};

/// An Application for the folder of its name, which only another plugin can render.
fn by_foreign_plugin(name: &str) -> String {
    application(name, &format!("repoURL: '{URL}', path: {name}, plugin: {{name: tanka}}"), HERE)
}

/// Beside `web`, the application `legacy` needs another plugin.
fn with_foreign_plugin() -> Repo {
    let legacy = by_foreign_plugin("legacy");
    Repo::with_web(&[("apps/legacy.yaml", &legacy), ("legacy/main.jsonnet", "{}")])
}

#[test]
fn render_prints_the_rest_only_if_asked_to() {
    let repo = with_foreign_plugin();
    repo.run("render").refused(&["`legacy`", "`tanka`"]);
    let run = repo.run("render --keep-going");
    assert_holds(&(run.differences() + &run.stderr), &["colour: red", "1 application left out (1 unavailable)"]);

    let skipped = repo.run("render --skip-app 'leg*' --skip-app nothing");
    assert_holds(
        &(skipped.output() + &skipped.stderr),
        &["colour: red", "`--skip-app nothing` matches no application"],
    );
}

#[test]
fn every_report_names_it() {
    let repo = with_foreign_plugin();
    repo.write("web/map.yaml", map("web", "blue"));
    for format in ["text", "markdown", "html", "json"] {
        assert_holds(&repo.run(&format!("diff -o {format}")).differences(), &["legacy", "unavailable", "blue"]);
    }
    for line in ["lint", "lint -o json", "lint -o github", "test --junit out.xml", "images", "apps -o json"] {
        let run = repo.run(line);
        assert_eq!(run.code, Some(1), "{line}");
        assert_holds(&(String::from_utf8_lossy(&run.stdout).into_owned() + &run.stderr), &["legacy"]);
    }
    assert_holds(&repo.read("out.xml"), &["name=\"legacy\">\n      <error"]);
    assert_eq!(repo.json("diff")["isComplete"], false);
}

#[test]
fn diff_fails_if_the_change_touches_it() {
    for (path, text) in [
        ("legacy/lib.libsonnet", "{}".to_owned()),
        ("apps/legacy.yaml", application("legacy", "chart: a, repoURL: 'https://example.com'", HERE)),
    ] {
        let repo = with_foreign_plugin();
        repo.run("diff").output();
        repo.write(path, text);
        assert_eq!(repo.run("diff").code, Some(2), "{path}");
        assert_eq!(repo.json("diff")["leftOut"][0]["effect"], "touches");
    }
}

#[test]
fn it_may_lead_to_a_changed_manifest_that_no_known_application_reads() {
    let more = by_foreign_plugin("more");
    let (hidden, red) = (app("hidden", "hidden"), map("hidden", "red"));
    let repo = Repo::with_web(&[("apps/more.yaml", &more), ("more/hidden.yaml", &hidden), ("hidden/map.yaml", &red)]);
    repo.write("README.md", "new");
    repo.assert_sees_edit("");

    repo.write("hidden/map.yaml", map("hidden", "blue"));
    assert_eq!(repo.json("diff")["leftOut"][0]["touched"], "hidden/map.yaml, which it may lead to");

    for file in ["hidden/map.json", "hidden/parts.libsonnet", "hidden/helmfile.yaml.gotmpl"] {
        repo.commit();
        repo.write(file, "{}");
        assert_eq!(repo.json("diff")["leftOut"][0]["touched"], format!("{file}, which it may lead to"));
    }
}

/// Edits `edited` among the files, and gives what the report says of the one application that is left out.
fn touched_by_edit(files: &[(&str, &str)], edited: &str) -> serde_json::Value {
    let repo = Repo::with_web(files);
    repo.write("README.md", "new");
    repo.assert_sees_edit("");
    repo.commit();

    repo.edit(edited, "red", "blue");
    assert_eq!(repo.run("diff").code, Some(2), "{edited}");
    repo.json("diff")["leftOut"][0]["touched"].clone()
}

#[test]
fn it_is_touched_by_a_file_however_its_kustomization_comes_to_read_it() {
    let remote = "resources: ['https://git.example.org/other//base?ref=v1']\n";
    let transformer = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: patch.yaml}";
    let patches = "kustomize: {patches: [{path: patch.yaml}]}";
    for (in_source, in_kustomization, overrides) in [
        ("", "transformers: [transformer.yaml]", "{}"),
        ("", "transformers: [../shared]", "{}"),
        (patches, "", "{}"),
        ("", "", patches),
    ] {
        let files = [
            ("apps/far.yaml", &*application("far", &format!("repoURL: '{URL}', path: far, {in_source}"), HERE)),
            ("far/kustomization.yaml", &format!("{remote}{in_kustomization}")),
            ("far/.argocd-source.yaml", overrides),
            ("far/transformer.yaml", transformer),
            ("far/patch.yaml", &map("far", "red")),
            ("shared/kustomization.yaml", "resources: [transformer.yaml]"),
            ("shared/transformer.yaml", transformer),
        ];
        assert_eq!(touched_by_edit(&files, "far/patch.yaml"), "far/patch.yaml");
    }
}

#[test]
fn it_is_touched_by_a_values_file_that_only_an_override_or_a_template_names() {
    let needs_server = chart("far") + "\ndependencies: [{name: a, version: 1.0.0, repository: 'https://example.org'}]";
    let set = |path: &str| {
        format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: far}}\nspec:\n  \
             generators: [{{pullRequest: {{}}}}]\n  template:\n    metadata: {{name: far}}\n    \
             spec: {{source: {{repoURL: '{URL}', path: '{path}', helm: {{valueFiles: [../../values/far]}}}}}}\n"
        )
    };
    for declaration in [app("far", "charts/far"), set("charts/far"), set("charts/{{branch}}")] {
        let overrides = if declaration.contains("valueFiles") { "{}" } else { "helm: {valueFiles: [/values/far]}" };
        let files = [
            ("apps/far.yaml", &*declaration),
            ("charts/far/Chart.yaml", &needs_server),
            ("charts/far/.argocd-source.yaml", overrides),
            ("values/far", "colour: red"),
        ];
        assert_eq!(touched_by_edit(&files, "values/far"), "values/far");
    }
}

#[test]
fn it_may_lead_to_any_file_that_a_chart_or_a_kustomization_embeds() {
    let more = by_foreign_plugin("more");
    for source in [
        ("hidden/Chart.yaml", &*chart("hidden")),
        ("hidden/kustomization.yaml", "configMapGenerator: [{name: a, files: [files/app.conf]}]"),
    ] {
        let files = [
            ("apps/more.yaml", &*more),
            ("more/hidden.yaml", &app("hidden", "hidden")),
            source,
            ("hidden/files/app.conf", "red"),
        ];
        assert_eq!(touched_by_edit(&files, "hidden/files/app.conf"), "hidden/files/app.conf, which it may lead to");
    }
}

#[test]
fn it_may_lead_to_a_values_file_of_a_chart_that_another_application_deploys_without_it() {
    let more = by_foreign_plugin("more");
    let test =
        application("test", &format!("repoURL: '{URL}', path: shop, helm: {{valueFiles: [values-test.yaml]}}"), HERE);
    let files = [
        ("apps/more.yaml", &*more),
        ("more/hidden.yaml", &app("prod", "shop")),
        ("apps/test.yaml", &test),
        ("shop/Chart.yaml", &chart("shop")),
        ("shop/templates/map.yaml", &map("shop", "{{ .Values.colour }}{{ .Values.shade }}")),
        ("shop/values.yaml", "shade: red"),
        ("shop/values-test.yaml", "colour: red"),
        ("shop/values-prod.yaml", "colour: red"),
    ];
    assert_eq!(touched_by_edit(&files, "shop/values-prod.yaml"), "shop/values-prod.yaml, which it may lead to");

    let repo = Repo::with_web(&files);
    ["shop/values.yaml", "shop/values-test.yaml"].iter().for_each(|file| repo.edit(file, "red", "blue"));
    assert_holds(&repo.run("diff").differences(), &["blueblue"]);
}

#[test]
fn another_plugin_may_read_a_file_outside_its_folder() {
    let legacy = by_foreign_plugin("legacy");
    let files =
        [("apps/legacy.yaml", &*legacy), ("legacy/main.jsonnet", "import 'a.libsonnet'"), ("lib/a.libsonnet", "'red'")];
    assert_eq!(touched_by_edit(&files, "lib/a.libsonnet"), "lib/a.libsonnet, which its plugin may read");
}

#[test]
fn an_address_out_of_reach_may_be_that_of_this_repository() {
    let far = application("far", "repoURL: 'https://git.example.org/upstream', path: far", HERE);
    let files = [("apps/far.yaml", &*far), ("far/map.yaml", &map("far", "red"))];
    assert_eq!(touched_by_edit(&files, "far/map.yaml"), "far/map.yaml, if its address means this repository");
}

#[test]
fn an_application_for_the_hydrator_is_a_root_and_reads_its_dry_source() {
    let dry = app("dry", "dry").replace("source: {", "sourceHydrator:\n    drySource: {");
    assert_eq!(
        touched_by_edit(&[("dry.yaml", &dry), ("dry/map.yaml", &map("dry", "red"))], "dry/map.yaml"),
        "dry/map.yaml"
    );
}

/// Each neighbour may read any file as far as its Application tells, and really reads only `inputs/a.yaml`.
#[test]
fn a_neighbour_accounts_only_for_the_files_that_it_has_read() {
    let from_files = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: all, namespace: argocd}}\nspec:\n  \
         generators: [{{git: {{repoURL: '{URL}', revision: HEAD, files: [{{path: '*/a.yaml'}}]}}}}]\n  template:\n    \
         metadata: {{name: '{{{{colour}}}}'}}\n    spec:\n      project: default\n      destination: {{{HERE}}}\n      \
         source: {{repoURL: '{URL}', path: '{{{{folder}}}}'}}\n"
    );
    let by_glob =
        application("all", &format!("repoURL: '{URL}', path: chart, helm: {{valueFiles: ['/*/a.yaml']}}"), HERE);
    let jsonnet =
        "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: std.parseYaml(importstr '../inputs/a.yaml').colour}}";

    for neighbour in [from_files, by_glob, app("all", "jsonnet")] {
        let more = by_foreign_plugin("more");
        let repo = Repo::with_web(&[
            ("apps/more.yaml", &more),
            ("more/hidden.yaml", &app("hidden", "hidden")),
            ("hidden/map.yaml", &map("hidden", "red")),
            ("apps/neighbour.yaml", &neighbour),
            ("inputs/a.yaml", "{colour: red, folder: web}"),
            ("jsonnet/main.jsonnet", jsonnet),
            ("chart/Chart.yaml", &chart("all")),
            ("chart/templates/map.yaml", &map("all", "{{ .Values.colour }}")),
        ]);
        repo.edit("inputs/a.yaml", "red", "blue");
        let report = repo.run("diff").differences();
        assert!(report.contains("blue") && !report.contains("no application reads"), "{report}");

        repo.commit();
        repo.edit("hidden/map.yaml", "red", "blue");
        assert_eq!(repo.run("diff").code, Some(2), "{neighbour}");
        assert_eq!(repo.json("diff")["leftOut"][0]["touched"], "hidden/map.yaml, which it may lead to");
    }
}

#[test]
fn a_new_version_of_kubernetes_touches_it() {
    let repo = with_foreign_plugin();
    repo.write("pattern.yaml", "clusters: {in-cluster: {kubeVersion: '1.30'}}");
    assert_eq!(repo.json("diff")["leftOut"][0]["touched"], "its cluster's `kubeVersion`");
}

#[test]
fn skipping_an_application_does_not_hide_the_change_that_comes_with_it() {
    let repo = Repo::with_web(&[]);
    repo.write("pattern.yaml", "skipApps: [web]");
    repo.write("web/map.yaml", map("web", "blue"));
    assert_eq!(repo.run("diff").code, Some(2));

    repo.commit();
    repo.write("web/map.yaml", map("web", "green"));
    assert_holds(&repo.run("diff").output(), &["skipped on both sides", "web on in-cluster"]);
}

#[test]
fn what_was_broken_before_does_not_fail_another_change() {
    let repo = Repo::with_web(&[("apps/gone.yaml", &app("gone", "absent"))]);
    repo.assert_sees_edit("");
    assert_holds(&repo.run("diff").stderr, &["broken before this change too", "apps/gone.yaml:8"]);
}

#[test]
fn the_children_of_a_broken_parent_are_not_called_removed() {
    let repo = Repo::with_web(&[]);
    for path in ["apps/web.yaml", "root.yaml"] {
        repo.write(path, repo.read(path) + "  broken: [");
        let report = repo.json("diff");
        assert_eq!(
            (&report["objects"]["removed"], &report["leftOut"][0]["effect"]),
            (&0.into(), &"breaks".into()),
            "{path}"
        );
    }
}

#[test]
fn a_changed_manifest_that_nothing_reads_earns_a_note() {
    let repo = Repo::with_web(&[]);
    repo.write("elsewhere/map.yaml", map("lost", "red"));
    assert_holds(&repo.run("diff").output(), &["no application reads 1 changed file: `elsewhere/map.yaml`"]);
}

#[test]
fn clusters_says_that_what_was_left_out_may_lead_to_more() {
    let repo = with_foreign_plugin();
    let run = repo.run("clusters");
    assert_holds(&run.differences(), &["in-cluster"]);
    assert_holds(&run.stderr, &["the answer may be incomplete", "`legacy` on `in-cluster`", "`tanka`"]);
    let answer = repo.json("clusters");
    assert_eq!(answer["isComplete"], false);
    assert_eq!(answer["leftOut"][0]["places"][0]["application"], "legacy");

    let skipped = repo.run("clusters --skip-app legacy");
    assert_holds(&(skipped.output() + &skipped.stderr), &["warning: the answer may be incomplete"]);
    assert_eq!(Repo::with_web(&[]).json("clusters")["isComplete"], true);
}

#[test]
fn choosing_a_cluster_does_not_hide_what_may_lead_to_it() {
    let sandbox = Sandbox::copy_of("examples/app-of-apps");
    sandbox.edit("apps/web.yaml", "- clusters: {}", "- pullRequest: {github: {owner: a, repo: b}}");
    commit_all(sandbox.path());
    sandbox.edit("services/web/templates/deployment.yaml", "kind: Deployment", "kind: StatefulSet");

    for choice in ["--cluster prod", "--shard 2/2"] {
        for (command, status) in [("render", 1), ("lint", 1), ("test --update", 1), ("diff", 2)] {
            let run = sandbox.run(&format!("{command} {choice}"));
            let said = format!("{}{}", String::from_utf8_lossy(&run.stdout), run.stderr);
            assert!(run.code == Some(status) && said.contains("pullRequest"), "{command} {choice}: {said}");
        }
    }
}

#[test]
fn an_application_that_a_pattern_sends_to_another_cluster_is_left_out() {
    let sandbox = shop();
    let source = "repoURL: {{ .Values.global.repoURL }}, path: far";
    sandbox.write("charts/storefront/templates/far.yaml", application("far", source, "server: 'https://far.example'"));
    sandbox.write("far/map.yaml", map("far", "red"));
    commit_all(sandbox.path());

    let run = sandbox.run("render --cluster hub");
    assert!(!run.output().contains("colour: red"));
    assert_holds(&run.stderr, &["leaves out 1 Application for other clusters: `far`"]);
    assert_holds(&sandbox.run("diff").output(), &["it deploys to `https://far.example`", "left out"]);

    sandbox.edit("far/map.yaml", "red", "blue");
    let run = sandbox.run("diff");
    assert_eq!(run.code, Some(2));
    assert_holds(&String::from_utf8_lossy(&run.stdout), &["touches far/map.yaml"]);

    assert_holds(&sandbox.run("diff --skip-app far").output(), &["skipped on both sides"]);
    assert!(!sandbox.run("render --cluster hub --skip-app far").stderr.contains("far"));
}

#[test]
fn a_file_of_a_pattern_that_no_cluster_loads_earns_a_note() {
    let sandbox = shop();
    sandbox.edit("values/values-edge.yaml", "Recreate", "RollingUpdate");
    assert!(!sandbox.run("diff").differences().contains("no application reads"));

    sandbox.remove("values/clusters/oslo.yaml");
    commit_all(sandbox.path());
    sandbox.edit("values/values-edge.yaml", "RollingUpdate", "Recreate");
    sandbox.write("charts/spare/Chart.yaml", "{apiVersion: v2, name: spare, version: 1.0.0}");
    let note = "no application reads 2 changed files: `charts/spare/Chart.yaml`, `values/values-edge.yaml`";
    assert_holds(&sandbox.run("diff").output(), &[note]);
}
