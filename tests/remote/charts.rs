//! Chart repositories, files by URL, and mirrors.

use super::{archive, assert_version, index, publish, run, sha256, with_charts};
use crate::sandbox::Sandbox;
use crate::web::{Reply, Web};

#[test]
fn a_range_gets_the_highest_version_that_the_server_has_now() {
    let sandbox = with_charts(&["1.9.0", "1.10.0", "2.0.0"]);
    let web = Web::serving(sandbox.path());
    let line = format!("template app --repo {}/repository --version 1.*", web.url);
    assert_version(&run(&sandbox, &line), "1.10.0");
    assert_eq!(web.paths(), ["/repository/index.yaml", "/repository/app-1.10.0.tgz"]);
    assert_version(&run(&sandbox, &line), "1.10.0");
    assert_eq!(web.paths(), ["/repository/index.yaml"]);
    publish(&sandbox, &["1.10.0", "1.11.0"]);
    assert_version(&run(&sandbox, &line), "1.11.0");
    run(&sandbox, &line.replace("1.*", "3.*")).refused(&["no version of chart `app` matches `3.*`", "1.11.0"]);
    run(&sandbox, &line.replace(" app ", " ap ")).refused(&["no chart `ap`", "did you mean `app`"]);
}

/// A statically linked program looks names up in a way of its own.
#[test]
fn a_server_is_found_by_its_name() {
    let sandbox = with_charts(&["1.0.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    let port = web.url.rsplit(':').next().unwrap();
    assert_version(&run(&sandbox, &format!("template app --repo http://localhost:{port}")), "1.0.0");
}

#[test]
fn an_unchanged_index_is_not_sent_again() {
    let web = Web::start(|request| match (&*request.path, request.header("if-none-match")) {
        ("/index.yaml", "\"one\"") => Reply::status(304),
        ("/index.yaml", _) => {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            std::io::Write::write_all(&mut packed, index(&["1.0.0"], "").as_bytes()).unwrap();
            Reply::ok(packed.finish().unwrap()).header("etag", "\"one\"").header("content-encoding", "gzip")
        }
        // Some object stores say this of every `.tgz`.
        _ => Reply::ok(archive("1.0.0")).header("content-encoding", "gzip"),
    });
    let sandbox = Sandbox::new();
    for expected in ["", "\"one\""] {
        assert_version(&run(&sandbox, &format!("template app --repo {}", web.url)), "1.0.0");
        assert_eq!(web.requests()[0].header("if-none-match"), expected);
    }
}

#[test]
fn helms_repository_names_work_and_a_charts_folder_is_left_alone() {
    let sandbox = with_charts(&["1.0.0", "1.1.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    sandbox.write("helm/repositories.yaml", format!("repositories:\n- {{name: own, url: '{}'}}\n", web.url));
    let dependency = "dependencies:\n- {name: app, version: 1.x, repository: '@own'}\n";
    sandbox.write("top/Chart.yaml", format!("apiVersion: v2\nname: top\nversion: 1.0.0\n{dependency}"));
    assert_version(&run(&sandbox, "HELM_CONFIG_HOME=helm template top --dependency-update"), "1.1.0");
    assert_version(&run(&sandbox, "HELM_CONFIG_HOME=helm template own/app --version 1.0.0"), "1.0.0");
    assert_eq!(super::files_in(&sandbox.path().join("top")), ["Chart.yaml"]);
    run(&sandbox, "template top --dependency-update").refused(&["`@own`", "helm repo add"]);
}

#[test]
fn a_stale_chart_lock_stops_a_helmfile_unless_that_changes_the_chart() {
    let sandbox = with_charts(&["1.0.0", "1.1.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    let listed =
        |version: &str| format!("dependencies: [{{name: app, version: {version}, repository: '{}'}}]\n", web.url);
    sandbox.write("top/Chart.yaml", format!("apiVersion: v2\nname: top\nversion: 1.0.0\n{}", listed("1.1.0")));
    sandbox.write("top/Chart.lock", format!("{}digest: sha256:{}\n", listed("1.0.0"), sha256("earlier")));
    sandbox.write("helmfile.yaml", "releases: [{name: a, chart: ./top}]\n");
    run(&sandbox, "helmfile template").refused(&["out of sync", "Chart.lock:2"]);
    sandbox.write("helmfile.yaml", "releases: [{name: a, chart: ./top, forceNamespace: b}]\n");
    assert_version(&run(&sandbox, "helmfile template"), "1.1.0");
}

#[test]
fn archives_values_and_resources_come_by_url() {
    let sandbox = with_charts(&["1.0.0"]);
    let web = Web::serving(sandbox.path());
    sandbox.write("values.yaml", "a: 1\n");
    let line = format!("template {0}/repository/app-1.0.0.tgz -f {0}/values.yaml", web.url);
    assert_version(&run(&sandbox, &line), "1.0.0");
    sandbox.write("object.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app-7\n");
    sandbox.write("kustomization.yaml", format!("resources:\n- {}/object.yaml\n", web.url));
    assert_version(&run(&sandbox, "kustomize"), "7");
    web.requests();
    assert_version(&run(&sandbox, "kustomize --offline"), "7");
    assert_eq!(web.paths(), [""; 0]);
}

#[test]
fn a_mirror_stands_in_for_the_original_and_for_what_lies_below_it() {
    let (sandbox, original) = (with_charts(&["1.0.0"]), Web::start(|_| Reply::status(404)));
    sandbox.write("repository/index.yaml", index(&["1.0.0"], &format!("{}/releases/", original.url)));
    let (copy, url) = (Web::serving(sandbox.path()), &original.url);
    for mirror in
        [format!("{url}/repository={}/repository", copy.url), format!("{url}={}", copy.url), format!("{url}=.")]
    {
        let line = format!("template app --repo {url}/repository --mirror {mirror}");
        assert_version(&sandbox.run(&format!("PATTERN_CACHE_DIR=cache-{} {line}", sha256(&mirror))), "1.0.0");
    }
    assert_eq!(original.paths(), [""; 0]);
}

fn lock(url: &str, version: &str, digest: &str) -> String {
    let entry = format!("{{source: '{url}/app', wanted: 1.*, version: {version}, digest: 'sha256:{digest}'}}");
    format!("formatVersion: 1\nsources:\n  charts:\n  - {entry}\n")
}

#[test]
fn the_lock_decides_and_a_warm_run_asks_nobody() {
    let sandbox = with_charts(&["1.0.0", "1.1.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    sandbox.write("pattern.lock", lock(&web.url, "1.0.0", &sha256(archive("1.0.0"))));
    let line = format!("template app --repo {} --version 1.*", web.url);
    assert_version(&run(&sandbox, &line), "1.0.0");
    web.requests();
    assert_version(&run(&sandbox, &line), "1.0.0");
    assert_version(&run(&sandbox, &format!("{line} --mirror {}=repository", web.url)), "1.0.0");
    assert_eq!(web.paths(), [""; 0]);

    let unlocked = run(&sandbox, &line.replace("1.*", "1.x"));
    assert_version(&unlocked, "1.1.0");
    assert!(unlocked.stderr.contains("is not in `pattern.lock`"), "{}", unlocked.stderr);
}

#[test]
fn a_version_that_was_published_again_is_refused() {
    let sandbox = with_charts(&["1.0.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    sandbox.write("pattern.lock", lock(&web.url, "1.0.0", &sha256("the first archive")));
    for mirror in [String::new(), format!("--mirror {}=repository", web.url)] {
        let line = format!("template app --repo {} --version 1.* {mirror}", web.url);
        run(&sandbox, &line).refused(&["does not have the digest in `pattern.lock`", "pattern lock --update app"]);
    }
}

#[test]
fn a_bad_lock_is_refused() {
    let sandbox = Sandbox::new();
    for (text, words) in [
        ("formatVersion: 2\nsources: []\n", "has format 2"),
        ("<<<<<<< ours\n", "invalid lock file"),
        ("formatVersion: 1\nsources:\n  chart: []\n", "pattern.lock:3"),
        ("formatVersion: 1\nsources:\n  git:\n  - {source: a, commit: ../x}\n", "incomplete"),
    ] {
        sandbox.write("pattern.lock", text);
        run(&sandbox, "kustomize").refused(&[words]);
    }
}
