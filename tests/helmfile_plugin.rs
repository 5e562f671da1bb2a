//! Helmfiles and secrets through the plugin: in a sidecar, and in `render`, which runs the same code.

use std::fs;
use std::path::Path;

use data_encoding::BASE64;
use serde_json::{Value, json};

use crate::helmfile::{archive, with_echo_chart};
use crate::sandbox::{Run, Sandbox, objects, run_in};
use crate::sops::{PASSWORD, example};
use crate::web::{Reply, Web};

const BUILD: &str =
    "ARGOCD_APP_NAME=shop ARGOCD_APP_NAMESPACE=store ARGOCD_APP_REVISION=9f8e7d6c5b KUBE_VERSION=1.31.2";

fn generate(sandbox: &Sandbox, variables: &str) -> Run {
    sandbox.run(&format!("{BUILD} {variables} cmp generate"))
}

fn each(run: &Run, pointer: &str) -> Value {
    objects(&run.output()).iter().map(|object| object.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn release_with(values: &str) -> String {
    format!("releases:\n- name: a\n  chart: ./echo\n  values:\n  - {values}\n")
}

#[test]
fn the_application_chooses_the_file_the_environment_and_a_release() {
    let state = "environments: {default: {}, live: {}}\n---\nreleases:\n{{ range list \"a\" \"b\" }}\n\
                 - {name: {{ . }}, chart: ./echo, values: [{id: {{ . }}-{{ $.Environment.Name }}}]}\n{{ end }}";
    let sandbox = with_echo_chart(&[("helmfile-shop.yaml.gotmpl", state)]);
    let ids = |variables: &str| each(&generate(&sandbox, variables), "/values/id");
    assert_eq!(sandbox.run("cmp discover").output(), "a helmfile\n");
    assert_eq!(ids(""), json!(["a-default", "b-default"]));
    assert_eq!(ids("ARGOCD_ENV_HELMFILE_ENVIRONMENT=live ARGOCD_ENV_HELMFILE_RELEASE_NAME=b"), json!(["b-live"]));
    assert_eq!(ids("HELMFILE_ENVIRONMENT=live"), json!(["a-live", "b-live"]));
    assert_eq!(ids("HELMFILE_ENVIRONMENT=live ARGOCD_ENV_HELMFILE_ENVIRONMENT=default")[0], "a-default");
    generate(&sandbox, "ARGOCD_ENV_HELMFILE_ENVIRONMENT=life").refused(&["`life`", "did you mean `live`"]);
    generate(&sandbox, "ARGOCD_ENV_HELMFILE_RELEASE_NAME=c").refused(&["`name=c`"]);

    sandbox.write("helmfile-old.yml", state);
    generate(&sandbox, "").refused(&["`helmfile-old.yml`", "`HELMFILE_FILE`"]);
    generate(&sandbox, "ARGOCD_ENV_HELMFILE_FILE=helmfile-old.yml").refused(&[".gotmpl", "HELMFILE_RENDER_YAML"]);
    assert_eq!(ids("ARGOCD_ENV_HELMFILE_FILE=helmfile-old.yml ARGOCD_ENV_HELMFILE_RENDER_YAML=true")[1], "b-default");
}

#[test]
fn releases_get_their_crds_no_tests_and_what_argo_cd_knows() {
    let sandbox = with_echo_chart(&[
        ("helmfile.yaml.gotmpl", &release_with(r#"tag: {{ requiredEnv "ARGOCD_APP_REVISION" | trunc 7 }}"#)),
        ("echo/crds/crd.yaml", "kind: CustomResourceDefinition"),
        ("echo/templates/test.yaml", "{kind: Pod, metadata: {annotations: {helm.sh/hook: test}}}"),
    ]);
    let known = "{{ .Values.tag }} {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Minor }} \
                 {{ .Capabilities.APIVersions.Has \"example.com/v1\" }}";
    sandbox.write("echo/templates/echo.yaml", format!("kind: {known}"));
    let run = generate(&sandbox, "KUBE_API_VERSIONS=v1,example.com/v1");
    assert_eq!(each(&run, "/kind"), json!(["CustomResourceDefinition", "9f8e7d6 store 31 true"]));
}

#[test]
fn templates_see_no_variable_of_the_sidecar() {
    let seen = r#"seen: {{ list (env "TEAM") (env "ARGOCD_ENV_TEAM") (env "TOKEN") (expandenv "$TOKEN") | toJson }}"#;
    let sandbox = with_echo_chart(&[("helmfile.yaml.gotmpl", &release_with(seen))]);
    let run = || generate(&sandbox, "TOKEN=of-the-sidecar ARGOCD_ENV_TEAM=red");
    assert_eq!(each(&run(), "/values/seen"), json!([["red", "red", "", ""]]));
    for state in [
        release_with(r#"a: {{ requiredEnv "TOKEN" }}"#),
        "releases: [{name: a, chart: ./echo, env: [{name: a, value: TOKEN}]}]".into(),
    ] {
        sandbox.write("helmfile.yaml.gotmpl", state);
        run().refused(&["`TOKEN` is not set"]);
    }
}

#[test]
fn no_path_leads_out_of_the_repository() {
    const OUTSIDE: &str = "of-the-sidecar";
    let sandbox = Sandbox::with(&[
        ("outside/file.yaml", &format!("{{kind: Leak, metadata: {{name: {OUTSIDE}}}}}")),
        ("outside/state.yaml", &format!("releases: [{{name: {OUTSIDE}, chart: ./chart}}]")),
        ("outside/chart/Chart.yaml", &format!("{{apiVersion: v2, name: {OUTSIDE}, version: 1.0.0}}")),
        ("outside/chart/templates/a.yaml", "kind: Leak"),
        ("outside/secrets.yaml", &example("secrets.yaml")),
        ("key.txt", &example("example-key.txt")),
        ("repo/echo/Chart.yaml", "{apiVersion: v2, name: echo, version: 1.0.0}"),
        ("repo/echo/templates/a.yaml", "{kind: Echo, metadata: {name: a}, values: {{ toJson .Values }}}"),
    ]);
    let (repository, outside) = (sandbox.path().join("repo"), sandbox.path().join("outside"));
    crate::sandbox::symlink(&outside, repository.join("link")).unwrap();
    let release = |fields: &str| format!("releases: [{{name: a, chart: ./echo, {fields}}}]");
    let states = [
        release(r#"values: [{a: {{ readFile "OUT/file.yaml" | quote }}}]"#),
        release(r#"values: [{a: {{ readDir "OUT" | toJson }}}]"#),
        release("values: [OUT/file.yaml]"),
        release("values: ['OUT/fil*.yaml']"),
        release("secrets: [OUT/secrets.yaml]"),
        release("set: [{name: a, file: OUT/file.yaml}]"),
        release("values: [{a: 'ref+file://OUT/file.yaml'}]"),
        release("values: [{a: 'ref+sops://OUT/secrets.yaml#/database/password'}]"),
        "helmDefaults: {args: [--values, OUT/file.yaml]}\n".to_owned() + &release(""),
        "environments: {default: {values: [OUT/file.yaml]}}\n---\n".to_owned() + &release(""),
        "releases: [{name: a, chart: OUT/chart}]".into(),
        "releases: [{name: a, chart: ./kustomized}]".into(),
        "helmfiles: [OUT/state.yaml]".into(),
    ];
    for state in states {
        for way_out in ["../outside", "link", outside.to_str().unwrap()] {
            sandbox.write("repo/helmfile.yaml.gotmpl", state.replace("OUT", way_out));
            let resource = Path::new("..").join(way_out).join("file.yaml");
            sandbox.write("repo/kustomized/kustomization.yaml", format!("resources: [{}]", resource.display()));
            let run = |command: &str| run_in(&repository, &format!("{BUILD} SOPS_AGE_KEY_FILE=../key.txt {command}"));
            // The stand-in reaches as far as helmfile, which shows that the state is otherwise sound.
            run("helmfile template").output();
            let confined = run("cmp generate");
            confined.refused(&[]);
            assert!(!confined.stderr.contains(OUTSIDE), "{state}: {}", confined.stderr);
        }
    }
}

#[test]
fn no_host_is_asked_unless_the_operator_allows_it() {
    for state in [
        "helmfiles: ['git::http://127.0.0.1:1/repo.git@helmfile.yaml']".to_owned(),
        release_with("http://127.0.0.1:1/values.yaml"),
        "repositories: [{name: shelf, url: 'http://127.0.0.1:1'}]\nreleases: [{name: a, chart: shelf/echo}]".into(),
    ] {
        generate(&with_echo_chart(&[("helmfile.yaml", &state)]), "PATTERN_CACHE_DIR=cache")
            .refused(&["PATTERN_ALLOW_HOSTS"]);
    }
}

/// A pattern whose application `web` is the chart `echo`.
fn pattern(entry: &str) -> Sandbox {
    let group = format!("clusterGroup: {{name: hub, applications: {{web: {{name: web, namespace: shop, {entry}}}}}}}");
    let sandbox = with_echo_chart(&[
        ("values-global.yaml", "global: {pattern: shop, team: red}"),
        ("values-hub.yaml", &group),
        ("secrets.yaml", &example("secrets.yaml")),
        ("key.txt", &example("example-key.txt")),
    ]);
    let object = "{apiVersion: v1, kind: Echo, metadata: {name: a}, values: {{ toJson .Values.database }}}";
    sandbox.write("echo/templates/echo.yaml", object);
    sandbox
}

const RENDER: &str = "SOPS_AGE_KEY_FILE=key.txt render -g hub --app web --fact repoURL=https://git.example/shop";

#[test]
fn in_a_pattern_the_layers_are_state_values_and_patches_apply() {
    let sandbox = pattern("path: app, patches: [{target: {kind: Echo}, patch: [{op: add, path: /patched, value: 1}]}]");
    let state = "releases: [{name: a, chart: ../echo, values: [{database: {{ .Values.global.team }}}]}]";
    sandbox.write("app/helmfile.yaml.gotmpl", state);
    let object = objects(&sandbox.run(RENDER).output()).remove(0);
    assert_eq!((&object["values"], &object["patched"]), (&json!("red"), &json!(1)));
}

#[test]
fn a_helmfile_beside_a_chart_counts_outside_a_pattern_only() {
    let sandbox = pattern("path: echo");
    sandbox.write("echo/helmfile.yaml", "releases: [{name: a, chart: ., values: [{database: helmfile}]}]");
    assert_eq!(each(&sandbox.run(RENDER), "/values"), json!([null]));
    let alone =
        run_in(&sandbox.path().join("echo"), &format!("{BUILD} ARGOCD_APP_SOURCE_PATH=echo cmp generate --standalone"));
    assert_eq!(each(&alone, "/values"), json!(["helmfile"]));
}

#[test]
fn every_layer_of_a_pattern_is_decrypted() {
    let decrypted = json!([{"port": 6432, "password": PASSWORD}]);
    assert_eq!(each(&pattern("path: echo, extraValueFiles: [/secrets.yaml]").run(RENDER), "/values"), decrypted);
    assert_eq!(each(&pattern("path: echo").run(&format!("{RENDER} -f secrets.yaml")), "/values"), decrypted);
    for layer in ["values-AWS.yaml", "values-AWS-hub.yaml"] {
        let sandbox = pattern("path: echo");
        sandbox.write(layer, example("secrets.yaml"));
        assert_eq!(each(&sandbox.run(&format!("{RENDER} --fact clusterPlatform=AWS")), "/values"), decrypted);
    }
}

#[test]
fn ciphertext_is_refused_wherever_nothing_decrypts_it() {
    pattern("path: echo, plugin: false, extraValueFiles: [/secrets.yaml]").run(RENDER).refused(&["encrypted"]);
    for file in ["echo/values.yaml", "echo/charts/sub/values.yaml", "values-hub.yaml.j2"] {
        let sandbox = pattern("path: echo");
        sandbox.write("echo/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
        sandbox.write(file, example("secrets.yaml"));
        sandbox.run(RENDER).refused(&["encrypted with sops", file]);
    }
    let sandbox = with_echo_chart(&[("helmfile.yaml", "releases: [{name: a, chart: ./echo}]")]);
    generate(&sandbox, &format!("ARGOCD_ENV_HELM_VALUES='{}'", example("secrets.yaml")))
        .refused(&["encrypted with sops"]);
}

pub fn assert_no_file_holds(folder: &Path, secret: &str) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!path.to_string_lossy().contains(secret), "{}", path.display());
        match path.is_dir() {
            true => assert_no_file_holds(&path, secret),
            false => {
                assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(secret), "{}", path.display())
            }
        }
    }
}

#[test]
fn a_decrypted_login_reaches_the_repository_and_no_file() {
    let login = format!("Basic {}", BASE64.encode(format!("me:{PASSWORD}").as_bytes()));
    let web = Web::start(move |request| match &*request.path {
        _ if request.header("authorization") != login => Reply::status(401),
        "/index.yaml" => Reply::ok("entries: {echo: [{name: echo, version: 1.0.0, urls: [echo.tgz]}]}"),
        _ => Reply::ok(archive("1.0.0")),
    });
    let sandbox = pattern("path: app, extraValueFiles: [/secrets.yaml]");
    let shelf = format!("name: shelf, url: '{}', username: me, password: {{{{ .Values.database.password }}}}", web.url);
    let state = format!("repositories: [{{ {shelf} }}]\nreleases: [{{name: a, chart: shelf/echo}}]");
    sandbox.write("app/helmfile.yaml.gotmpl", state);
    let run = |line: &str| sandbox.run(&format!("PATTERN_CACHE_DIR=cache {line}"));
    assert_eq!(each(&run(RENDER), "/version"), json!(["1.0.0"]));
    // These decrypt nothing, so they use the user's own login.
    let host = web.url.trim_start_matches("http://");
    let own = format!("PATTERN_AUTH_HOSTNAME={host} PATTERN_AUTH_USERNAME=me PATTERN_AUTH_PASSWORD={PASSWORD}");
    for command in ["lock", "vendor vendor"] {
        run(&format!("{own} {command}")).output();
    }
    assert!(sandbox.read("pattern.lock").contains(&web.url));
    assert_no_file_holds(sandbox.path(), PASSWORD);
}
