//! Submodules and credential helpers, with real git on both ends.

use super::git::{certificate, commit, http_backend, server};
use super::ssh::Ssh;
use super::tool_in;
use crate::remote::{assert_version, run};
use crate::sandbox::Sandbox;
use crate::web::{Reply, Web};

fn git(sandbox: &Sandbox, folder: &str, line: &str) {
    let settings = "-c user.name=a -c user.email=a@example.com -c protocol.file.allow=always";
    tool_in(sandbox, &format!("git -C {folder} {settings} {line}"));
}

/// Makes `team/NAME`, whose kustomization `app` takes all from the submodule `inner`.
fn wrap(sandbox: &Sandbox, name: &str, inner: &str) {
    sandbox.write(&format!("team/{name}/app/kustomization.yaml"), "resources: [../inner/app]\n");
    for line in ["init -q -b main", &format!("submodule add -q ../{inner} inner"), "add .", "commit -qm wrap"] {
        git(sandbox, &format!("team/{name}"), line);
    }
}

#[test]
#[ignore = "needs OpenSSH, git and openssl"]
fn submodules_are_fetched_at_the_commits_that_their_parent_names() {
    let ssh = Ssh::ready();
    let sandbox = &ssh.sandbox;
    wrap(sandbox, "middle", "base");
    wrap(sandbox, "outer", "middle");
    commit(sandbox, "2.0.0");
    let web = server(sandbox);

    sandbox.write("top/kustomization.yaml", format!("resources: ['{}//app']", ssh.url("team/outer")));
    assert_version(&ssh.run("kustomize top"), "1.0.0");

    sandbox.write("top/kustomization.yaml", format!("resources: ['{}/team/outer//app?ref=main']", web.url));
    assert_version(&run(sandbox, "kustomize top --ca-file ca.pem"), "1.0.0");
    run(sandbox, "vendor copy --path top --ca-file ca.pem").output();
    assert_version(&sandbox.run("PATTERN_CACHE_DIR=empty kustomize top --offline --mirror '*=copy'"), "1.0.0");

    // kustomize leaves them empty if the address says so, and passes over a word that is no boolean.
    sandbox.edit("top/kustomization.yaml", "ref=main", "ref=main&submodules=no");
    assert_version(&run(sandbox, "kustomize top --ca-file ca.pem"), "1.0.0");
    sandbox.edit("top/kustomization.yaml", "submodules=no", "submodules=false");
    run(sandbox, "kustomize top --ca-file ca.pem").refused(&["inner/app` does not exist"]);
    sandbox.edit("top/kustomization.yaml", "&submodules=false", "");

    // One that is out of reach fails only what looks into it.
    git(sandbox, "team/outer", "config -f .gitmodules submodule.inner.url ../absent");
    sandbox.write("team/outer/own/kustomization.yaml", "resources: []\n");
    ["add .", "commit -qm move"].iter().for_each(|line| git(sandbox, "team/outer", line));
    run(sandbox, "kustomize top --ca-file ca.pem").refused(&["the submodule `inner`", "404"]);
    sandbox.edit("top/kustomization.yaml", "//app", "//own");
    assert_eq!(run(sandbox, "kustomize top --ca-file ca.pem").output(), "");
}

#[test]
#[ignore = "needs git"]
fn a_diff_looks_into_the_submodules_of_the_clone_and_says_when_it_cannot() {
    let sandbox = Sandbox::new();
    commit(&sandbox, "1.0.0");
    let source = "{repoURL: 'https://git.example.com/outer', path: inner/app}";
    let head = "apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}";
    sandbox.write(
        "team/outer/a.yaml",
        format!("{{{head}, spec: {{destination: {{name: in-cluster}}, source: {source}}}}}"),
    );
    wrap(&sandbox, "outer", "base");
    commit(&sandbox, "2.0.0");
    git(&sandbox, "team/outer/inner", "pull -q origin main");
    git(&sandbox, "team/outer", "remote add origin https://git.example.com/outer");
    let pattern = |line: &str| crate::sandbox::run_in(&sandbox.path().join("team/outer"), &format!("{line} --offline"));

    let report = pattern("diff HEAD").differences();
    assert!(report.contains("app-1.0.0") && report.contains("app-2.0.0"), "{report}");

    git(&sandbox, "team/outer", "commit -qam update");
    git(&sandbox, "team/outer", "submodule deinit -q inner");
    let absent = pattern("render");
    assert!(absent.stderr.contains("git submodule update --init"), "{absent:?}");
    assert_eq!(pattern("diff HEAD").code, Some(0));
    let bumped = pattern("diff HEAD~1");
    assert!(
        bumped.code == Some(2) && String::from_utf8_lossy(&bumped.stdout).contains("the submodule inner"),
        "{bumped:?}"
    );
}

#[test]
#[ignore = "needs git and openssl"]
fn the_users_credential_helper_is_asked_once_the_server_wants_a_login() {
    let sandbox = Sandbox::new();
    commit(&sandbox, "1.0.0");
    let top = sandbox.path().to_owned();
    let web = Web::with_tls(&certificate(&sandbox), move |request| match request.header("authorization") {
        "Basic bWU6bWFkZS11cA==" => http_backend(&top, request),
        _ => Reply::status(401),
    });
    sandbox.write("top/kustomization.yaml", format!("resources: ['{}/team/base//app?ref=main']", web.url));
    sandbox.write("logins", format!("https://me:made-up@{}\n", web.host));
    let build = |config: &str| {
        sandbox.write(".gitconfig", config);
        let variables = format!("HOME=. GIT_CONFIG_NOSYSTEM=1 'PATH={}'", std::env::var("PATH").unwrap());
        run(&sandbox, &format!("{variables} kustomize top --ca-file ca.pem"))
    };

    let in_shell = r#"helper = "!f() { grep -q host=127 && echo username=me && echo password=made-up; }; f""#;
    assert_version(&build("[credential]\nhelper = !false\nhelper = store --file logins\n"), "1.0.0");
    assert_version(&build(&format!("[credential \"{}\"]\n{in_shell}\n", web.url)), "1.0.0");
    build(&format!("[credential \"https://other.example\"]\n{in_shell}\n")).refused(&["401"]);
    build(&format!("[credential]\n{in_shell}\nhelper =\n")).refused(&["401"]);

    let wrong = build(&format!("[credential]\n{}\n", in_shell.replace("made-up", "not-the-word")));
    wrong.refused(&["401"]);
    assert!(!wrong.stderr.contains("not-the-word"));
}
