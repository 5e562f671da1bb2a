//! Git sources from `git http-backend`, and a chart repository, over TLS.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::tool_in;
use crate::remote::lock::write_group;
use crate::remote::{assert_version, files_in, run, with_charts};
use crate::sandbox::Sandbox;
use crate::web::{Reply, Request, Web};

/// Leaves an authority in `ca.pem`, and returns a certificate that it signed for this machine, with its key.
pub fn certificate(sandbox: &Sandbox) -> Vec<u8> {
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    tool_in(sandbox, &format!("{make} -subj /CN=authority -keyout ca.key -out ca.pem"));
    let extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    tool_in(
        sandbox,
        &format!("{make} -subj /CN=server -CA ca.pem -CAkey ca.key {extensions} -keyout key.pem -out server.pem"),
    );
    (sandbox.read("server.pem") + &sandbox.read("key.pem")).into()
}

pub fn http_backend(top: &Path, request: &Request) -> Reply {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let mut git = Command::new("git");
    git.env("GIT_PROTOCOL", request.header("git-protocol"));
    git.arg("http-backend").env("GIT_PROJECT_ROOT", top).env("GIT_HTTP_EXPORT_ALL", "1").env("PATH_INFO", path);
    git.env("QUERY_STRING", query)
        .env("REQUEST_METHOD", &request.method)
        .env("CONTENT_TYPE", request.header("content-type"));
    let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(&request.body).unwrap();
    let output = git.wait_with_output().unwrap().stdout;
    let (head, body) = output.split_at(output.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8_lossy(head);
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    headers.fold(Reply::ok(body), |reply, (name, value)| match name {
        "Status" => Reply::status(value[..3].parse().unwrap()),
        _ => reply.header(name, value),
    })
}

/// A commit to `team/base` whose one object is `app-VERSION`. Returns its name.
pub fn commit(sandbox: &Sandbox, version: &str) -> String {
    sandbox.write("team/base/app/kustomization.yaml", "resources: [a.yaml]\n");
    sandbox
        .write("team/base/app/a.yaml", format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app-{version}\n"));
    let git =
        |line: &str| tool_in(sandbox, &format!("git -C team/base -c user.name=a -c user.email=a@example.com {line}"));
    for line in ["init -q -b main", "add .", "commit -q -m change", &format!("tag -a v{version} -m release")] {
        git(line);
    }
    git("rev-parse HEAD").trim().to_owned()
}

/// Serves the sandbox's repositories; `/moved/…` leads to `/team/…`.
pub fn server(sandbox: &Sandbox) -> Web {
    let top = sandbox.path().to_owned();
    Web::with_tls(&certificate(sandbox), move |request| match request.path.strip_prefix("/moved") {
        Some(rest) if request.method == "GET" => Reply::redirect(&format!("/team{rest}")),
        _ => http_backend(&top, request),
    })
}

#[test]
#[ignore = "needs git and openssl"]
fn argo_cd_and_kustomize_each_read_a_revision_in_their_own_order() {
    let sandbox = Sandbox::new();
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        commit(&sandbox, version);
    }
    tool_in(&sandbox, "git -C team/base branch 1.x");
    tool_in(&sandbox, "git -C team/base branch v1.0.0");
    let web = server(&sandbox);
    let url = format!("{}/team/base", web.url);

    for (revision, for_argo_cd, for_kustomize) in [("1.x", "1.1.0", "2.0.0"), ("v1.0.0", "2.0.0", "1.0.0")] {
        let spec = format!(
            "{{destination: {{name: in-cluster}}, source: {{repoURL: '{url}', path: app, targetRevision: {revision}}}}}"
        );
        sandbox.write(
            "top/app.yaml",
            format!("{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: a}}, spec: {spec}}}"),
        );
        sandbox.write("top/kustomization.yaml", format!("resources: ['{url}//app?ref={revision}']"));
        // The cache keeps the two answers apart too.
        for flags in ["--ca-file ca.pem", "--offline"] {
            assert_version(&run(&sandbox, &format!("render top --application top/app.yaml {flags}")), for_argo_cd);
            assert_version(&run(&sandbox, &format!("kustomize top {flags}")), for_kustomize);
        }
    }
}

#[test]
#[ignore = "needs git and openssl"]
fn a_pack_that_unpacks_past_the_limit_is_refused() {
    let sandbox = Sandbox::new();
    // Two files that are nearly the same make git send one as a change to the other.
    sandbox.write("team/base/big.txt", "line\n".repeat(200_000));
    sandbox.write("team/base/bigger.txt", "line\n".repeat(200_001));
    commit(&sandbox, "1.0.0");
    let web = server(&sandbox);
    sandbox.write("top/kustomization.yaml", format!("resources: ['{}/team/base//app?ref=main']", web.url));
    let build = |flags: &str| run(&sandbox, &format!("kustomize top --ca-file ca.pem {flags}"));
    build("--limit archive-bytes=500K").refused(&["a file of the git repository unpacks", "`archive-bytes=500000`"]);
    build("--limit download-bytes=50K").refused(&["what the git server sent unpacks far"]);
    assert_version(&build(""), "1.0.0");
}

#[test]
#[ignore = "needs git, openssl and kustomize"]
fn a_remote_base_is_fetched_at_each_kind_of_revision() {
    let sandbox = Sandbox::new();
    let [_, second, third, _] = ["1.0.0", "1.1.0", "2.0.0", "3.0.0"].map(|version| commit(&sandbox, version));
    tool_in(&sandbox, "git -C team/base branch old v1.0.0^{}");
    let web = server(&sandbox);
    let build = |path: &str, revision: &str, flags: &str| {
        sandbox.write("top/kustomization.yaml", format!("resources:\n- {}/{path}//app?ref={revision}\n", web.url));
        run(&sandbox, &format!("kustomize top --ca-file ca.pem {flags}"))
    };
    for revision in ["", "old", "v1.1.0", &third] {
        let ours = build("team/base", revision, "").output();
        assert_eq!(
            ours,
            tool_in(&sandbox, &format!("env GIT_SSL_CAINFO={}/ca.pem kustomize build top", sandbox.path().display()))
        );
    }
    assert_eq!(files_in(&sandbox.path().join("cache/sources-v1/commits")).len(), 4);
    run(&sandbox, "cache clear").output();
    assert_version(&build("moved/base", "main", ""), "3.0.0");
    assert_version(&build("team/base", "v1.1.0", ""), "1.1.0");
    build("team/base", "v1.*", "").refused(&["no branch or tag of that name"]);
    assert_version(&build("team/base", &third[..9], ""), "2.0.0");
    build("team/base", "mian", "").refused(&["no revision `mian`", "did you mean `main`"]);
    build("team/base", &"1".repeat(40), "").refused(&["no commit `1111"]);
    build("team/absent", "main", "").refused(&["404"]);

    for entry in std::fs::read_dir(sandbox.path().join("cache/sources-v1/commits")).unwrap() {
        let pack = entry.unwrap().path().join("pack");
        files_in(&pack).iter().for_each(|name| std::fs::remove_file(pack.join(name)).unwrap());
    }
    assert_version(&build("team/base", &second, ""), "1.1.0");
    web.requests();
    assert_version(&build("team/base", &second, ""), "1.1.0");
    assert_version(&build("team/base", "v1.1.0", "--offline"), "1.1.0");
    assert_eq!(web.paths(), [""; 0]);
}

#[test]
#[ignore = "needs git and openssl"]
fn eight_processes_fetch_one_commit() {
    let sandbox = Sandbox::new();
    commit(&sandbox, "1.0.0");
    let web = server(&sandbox);
    let line = format!("kustomize {}/team/base//app --ca-file ca.pem", web.url);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_version(&run(&sandbox, &line), "1.0.0"));
        }
    });
    assert_eq!(files_in(&sandbox.path().join("cache/sources-v1/commits")).len(), 1);
}

#[test]
#[ignore = "needs git and openssl"]
fn a_cached_commit_serves_only_the_address_and_login_that_fetched_it() {
    let sandbox = Sandbox::new();
    let commit = commit(&sandbox, "1.0.0");
    let web = server(&sandbox);
    let build = |variables: &str, server: &str, flags: &str| {
        let base = format!("https://{server}/team/base//app?ref={commit}");
        run(&sandbox, &format!("{variables} kustomize {base} --ca-file ca.pem {flags}"))
    };
    let with_login = format!("one:login@{}", web.host);
    assert_version(&build("", &with_login, ""), "1.0.0");
    assert_version(&build("", &with_login, "--offline"), "1.0.0");

    build("", &web.host, "--offline").refused(&["offline"]);
    build("", "git.example.com", "--offline").refused(&["offline"]);
    build("PATTERN_ALLOW_HOSTS=git.example.com", &with_login, "").refused(&["not allowed"]);
}

#[test]
#[ignore = "needs helm and openssl"]
fn a_chart_repository_over_tls_needs_its_authority() {
    let sandbox = with_charts(&["1.0.0", "1.1.0"]);
    tool_in(&sandbox, "helm repo index repository");
    let folder = sandbox.path().join("repository");
    let web = Web::with_tls(&certificate(&sandbox), move |request| Reply::file(&folder, request));
    let line = format!("template a app --repo {}", web.url);
    let helms = tool_in(&sandbox, &format!("helm {line} --ca-file ca.pem"));
    tool_in(&sandbox, &format!("helm repo add own {} --ca-file ca.pem", web.url));
    for trusting in [
        format!("{line} --ca-file ca.pem"),
        format!("{line} --insecure-skip-tls-verify"),
        format!("SSL_CERT_FILE=ca.pem {line}"),
        "HOME=. template a own/app".into(),
    ] {
        let ours = run(&sandbox, &trusting);
        assert_eq!((ours.output(), &*ours.stderr), (helms.clone(), ""), "{trusting}");
    }
    // Though the cache has it by now: a bad certificate is no outage.
    run(&sandbox, &line).refused(&["invalid peer certificate", "--ca-file"]);
}

#[test]
#[ignore = "needs git and openssl"]
fn a_branch_is_locked_and_vendored() {
    let sandbox = Sandbox::new();
    let (first, web) = (commit(&sandbox, "1.0.0"), server(&sandbox));
    write_group(
        &sandbox,
        "hub",
        &[("base", format!("repoURL: '{}/team/base', path: app, targetRevision: main", web.url))],
    );
    let online = |line: &str| run(&sandbox, &format!("{line} --ca-file ca.pem"));
    online("lock").output();
    assert!(sandbox.read("pattern.lock").ends_with(&format!("wanted: main\n    commit: {first}\n")));
    commit(&sandbox, "2.0.0");
    run(&sandbox, "cache clear").output();
    assert_version(&online("render"), "1.0.0");
    online("vendor copy").output();
    let isolated = || sandbox.run("PATTERN_CACHE_DIR=empty render --offline --mirror *=copy");
    assert_version(&isolated(), "1.0.0");
    online("lock --update base").output();
    isolated().refused(&["run `pattern vendor` again"]);
    online("vendor copy").output();
    assert_version(&isolated(), "2.0.0");
}

#[test]
#[ignore = "needs helm"]
fn a_chart_lock_counts_where_helm_accepts_it() {
    let sandbox = with_charts(&["1.0.0"]);
    tool_in(&sandbox, "helm repo index repository");
    let web = Web::serving(sandbox.path().join("repository"));
    tool_in(&sandbox, &format!("helm repo add own {}", web.url));
    let rich = "condition: a.on, tags: [x], enabled: true, import-values: [{parent: p, child: c}, d], alias: b";
    let chart = |api: &str, range: &str| {
        let first = format!("{{name: app, version: '{range}', repository: '{}', {rich}}}", web.url);
        let dependencies = format!("dependencies: [{first}, {{name: app, version: 1.x, repository: '@own'}}]\n");
        let file = if api == "v1" { "requirements.yaml" } else { "Chart.yaml" };
        let head = format!("apiVersion: {api}\nname: top\nversion: 1.0.0\n");
        sandbox.write(&format!("{api}/Chart.yaml"), &head);
        sandbox.write(&format!("{api}/{file}"), if api == "v1" { dependencies } else { head + &dependencies });
    };
    for api in ["v1", "v2"] {
        chart(api, ">=1.0.0 <2.0.0");
        tool_in(&sandbox, &format!("helm dependency update {api}"));
        std::fs::remove_dir_all(sandbox.path().join(api).join("charts")).unwrap();
    }
    crate::remote::publish(&sandbox, &["1.0.0", "1.1.0"]);
    for api in ["v1", "v2"] {
        let line = format!("PATTERN_CACHE_DIR=../cache PATTERN_ALLOW_HOSTS={} cmp generate", web.host);
        let generate = || crate::sandbox::run_in(&sandbox.path().join(api), &line);
        assert_eq!(generate().output().matches("name: app-1.0.0").count(), 2);
        chart(api, "1.1.0");
        generate().refused(&["out of sync", "helm dependency update"]);
        let helms = format!("sh -c '! helm dependency build {api} 2>&1'");
        assert!(tool_in(&sandbox, &helms).contains("out of sync"));
    }
}
