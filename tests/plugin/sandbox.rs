//! A repository or an Application reaches none of the sidecar's files, variables or hosts.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{CHART, GLOBAL, HUB, Sidecar, UNPACKED, shown};
use crate::sandbox::{Run, run};
use crate::web::{Reply, Web};

const PRIVATE: &str = "hunter2";
const OBJECT: &str = "{apiVersion: v1, kind: Secret, metadata: {name: hunter2}}";

/// A pattern, and the path of a folder of the sidecar's beside it. That is a chart, a kustomization and a git repository.
fn beside_private_files() -> (Sidecar, String) {
    let sidecar = Sidecar::with_pattern(".Values.kind");
    let kustomization = "resources: [a.yaml]";
    let files = [
        ("a.yaml", OBJECT),
        ("templates/a.yaml", OBJECT),
        ("Chart.yaml", CHART),
        ("kustomization.yaml", kustomization),
    ];
    files.iter().for_each(|(path, text)| sidecar.sandbox.write(&format!("private/{path}"), text));
    let folder = sidecar.sandbox.path().join("private");
    crate::sandbox::commit_all(&folder);
    (sidecar, folder.display().to_string())
}

#[track_caller]
fn assert_kept_private(run: &Run, case: &str) {
    let is_clean = run.code == Some(1) && run.stdout.is_empty() && !run.stderr.contains(PRIVATE);
    assert!(is_clean, "{case}: {:?} {}{}", run.code, String::from_utf8_lossy(&run.stdout), run.stderr);
}

/// Ways in which a repository names a folder or a server, which stands as `PLACE`.
fn ways_to_name_a_place() -> Vec<(&'static str, String)> {
    let entry = |fields: &str| ("values-hub.yaml", HUB.replace("path: web", fields));
    let kustomization = |fields: &str| ("web/kustomization.yaml", format!("resources: [helm.yaml]\n{fields}"));
    vec![
        entry("path: ., repoURL: 'PLACE'"),
        entry("path: web, fileParameters: [{name: kind, path: 'PLACE/a.yaml'}]"),
        entry("path: web, patches: [{path: 'PLACE/a.yaml', target: {kind: ConfigMap}}]"),
        kustomization("bases: ['PLACE']"),
        kustomization("bases: ['PLACE/a.yaml']"),
        kustomization("configMapGenerator: [{name: b, files: ['PLACE/a.yaml']}]"),
        kustomization("helmCharts: [{name: web, repo: 'PLACE', version: 1.0.0}]"),
        ("web/Chart.yaml", CHART.replace('}', ", dependencies: [{name: web, version: '*', repository: 'PLACE'}]}")),
        ("web/values.schema.json", r#"{"$ref": "PLACE/a.yaml"}"#.into()),
        ("web/templates/b.yaml.j2", "{% include 'PLACE/a.yaml' %}".into()),
    ]
}

#[test]
fn no_path_leads_out_of_the_repository() {
    for form in ["../../../private", "FOLDER", "file://FOLDER", "file://../../../private"] {
        let prepared = || {
            let (sidecar, folder) = beside_private_files();
            (sidecar, form.replace("FOLDER", &folder))
        };
        for (file, text) in ways_to_name_a_place() {
            let (sidecar, place) = prepared();
            assert_kept_private(
                &sidecar.file(file, &text.replace("PLACE", &place)).generate(),
                &format!("{form}, {text}"),
            );
        }
        for parameters in [r#"{"valueFiles": ["PLACE/a.yaml"]}"#, r#"{"chart": "web", "chartRepo": "PLACE"}"#] {
            let (sidecar, place) = prepared();
            let sidecar = sidecar.parameters(serde_json::from_str(&parameters.replace("PLACE", &place)).unwrap());
            assert_kept_private(&sidecar.generate(), &format!("{form}, {parameters}"));
        }
        let (sidecar, place) = prepared();
        let sidecar = sidecar
            .file("values-global.yaml", &format!("{GLOBAL}pattern: {{mirrors: {{'https://a.example': '{place}'}}}}"))
            .file("values-hub.yaml", &HUB.replace("path: web", "path: ., repoURL: 'https://a.example'"));
        assert_kept_private(&sidecar.cmp("generate --offline"), &format!("{form}, a mirror"));
    }
}

#[test]
fn no_link_leads_out_of_the_repository() {
    for (link, target) in [
        ("web/values.yaml", "/a.yaml"),
        ("web/templates/b.yaml", "/a.yaml"),
        ("web/charts/sub", ""),
        ("values-AWS.yaml", "/a.yaml"),
    ] {
        let (sidecar, folder) = beside_private_files();
        let link = sidecar.sandbox.path().join(UNPACKED).join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(folder + target, &link).unwrap();
        let run = sidecar.cmp("generate --fact clusterPlatform=AWS");
        assert_kept_private(&run, &link.display().to_string());
    }
}

#[test]
fn no_template_reads_the_sidecars_variables() {
    for expression in [r#"env "TOKEN""#, r#"expandenv "$TOKEN""#] {
        assert_kept_private(&Sidecar::with_pattern(expression).variable("TOKEN", PRIVATE).generate(), expression);
    }
    for layer in ["a: {{ env.TOKEN }}", "a: {{ env('TOKEN') }}", "a: {{ '$TOKEN' | expandenv }}"] {
        let sidecar = Sidecar::with_pattern(".Values.a").file("values-hub.yaml.j2", layer);
        assert_kept_private(&sidecar.variable("TOKEN", PRIVATE).generate(), layer);
    }
    let hub = HUB.replace("ns}", "ns, overrides: [{name: a, value: 'x$TOKEN'}]}");
    let sidecar = Sidecar::with_pattern(".Values.a").file("values-hub.yaml", &hub).variable("TOKEN", PRIVATE);
    assert_eq!(shown(&sidecar.generate()), "x");
}

#[test]
fn no_host_is_contacted_that_the_operator_did_not_allow() {
    let web = Web::start(|_| Reply::ok("from: web"));
    for (file, text) in ways_to_name_a_place() {
        let sidecar = Sidecar::with_pattern("1").file(file, &text.replace("PLACE", &web.url));
        sidecar.variable("ARGOCD_ENV_PATTERN_ALLOW_HOSTS", "*").generate().refused(&[]);
        assert_eq!(web.paths(), [""; 0], "{text}");
    }
    for repository in [web.url.clone(), format!("oci://{}", web.host)] {
        let sidecar = Sidecar::with_chart("1").parameters(json!({"chart": "a", "chartRepo": repository}));
        sidecar.generate().refused(&[&web.host, "PATTERN_ALLOW_HOSTS"]);
    }
    let sidecar =
        Sidecar::with_chart(".Values.from").parameters(json!({"valueFiles": [format!("{}/a.yaml", web.url)]}));
    sidecar.generate().refused(&[&web.host, "PATTERN_ALLOW_HOSTS"]);
    assert_eq!(web.paths(), [""; 0]);
    assert_eq!(shown(&sidecar.variable("PATTERN_ALLOW_HOSTS", &web.host).generate()), "web");
}

#[test]
fn neither_a_redirect_nor_a_mirror_leads_to_another_host() {
    let hidden = Web::start(|_| Reply::ok("from: hidden"));
    let target = hidden.url.clone();
    let allowed = Web::start(move |_| Reply::redirect(&target));
    let sidecar = Sidecar::with_pattern(".Values.from").variable("PATTERN_ALLOW_HOSTS", &allowed.host);
    let sidecar = sidecar.parameters(json!({"valueFiles": [format!("{}/a.yaml", allowed.url)]}));
    sidecar.generate().refused(&[&hidden.host]);
    let global = format!("{GLOBAL}pattern: {{mirrors: {{'{}': '{}'}}}}", allowed.url, hidden.url);
    sidecar.file("values-global.yaml", &global).generate().refused(&[&hidden.host]);
    assert_eq!(hidden.paths(), [""; 0]);
}

fn set_modes(path: &Path, mode: u32) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| set_modes(&entry.unwrap().path(), mode));
    }
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn it_needs_no_home_no_known_user_and_nowhere_to_write() {
    const UNKNOWN_USER: u32 = 1_000_680_000;
    let charts = crate::remote::with_charts(&["1.0.0"]);
    let web = Web::serving(charts.path().join("repository"));
    let sidecar = Sidecar::with_pattern("1").variable("PATTERN_ALLOW_HOSTS", &web.host);
    let sidecar = sidecar.parameters(json!({"chart": "app", "chartRepo": web.url}));
    // With no revision from Argo CD, the plugin asks git, which minds whose the files are.
    let sidecar = sidecar.variable("ARGOCD_APP_SOURCE_TARGET_REVISION", "");
    git2::Repository::init(sidecar.sandbox.path().join(UNPACKED)).unwrap();
    // The build folder may be closed to other users.
    let (usual, program) = (sidecar.command(), sidecar.sandbox.path().join("pattern"));
    fs::hard_link(usual.get_program(), &program)
        .or_else(|_| fs::copy(usual.get_program(), &program).map(drop))
        .unwrap();
    let mut command = Command::new(&program);
    command.env_clear().envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(usual.get_current_dir().unwrap()).env("TMPDIR", sidecar.sandbox.path().join(UNPACKED));
    if fs::metadata(sidecar.sandbox.path()).unwrap().uid() == 0 {
        command.uid(UNKNOWN_USER).gid(UNKNOWN_USER);
    }
    fs::set_permissions(sidecar.sandbox.path(), Permissions::from_mode(0o755)).unwrap();
    let unpacked = sidecar.sandbox.path().join(UNPACKED);
    set_modes(&unpacked, 0o555);
    let runs = [run(&mut command, ["cmp", "generate"]), run(command.env("HOME", "/"), [""; 0])];
    set_modes(&unpacked, 0o755);
    runs.iter().for_each(|run| assert_eq!(run.names(), ["ConfigMap/app-1.0.0"]));
}
