//! Charts that helm pushed and images that crane pushed, in a real registry.

use std::os::unix::fs::PermissionsExt;

use super::{Server, tool_in};
use crate::remote::{archive, assert_version, run};
use crate::sandbox::Sandbox;

fn push(sandbox: &Sandbox, version: &str, repository: &str) {
    sandbox.write("app.tgz", archive(version));
    tool_in(sandbox, &format!("helm push app.tgz oci://{repository} --plain-http"));
}

#[test]
#[ignore = "needs docker-registry, helm and crane"]
fn charts_come_from_a_registry_as_helm_gets_them() {
    let (server, sandbox) = (Server::start("registry"), Sandbox::new());
    let host = server.variable("REGISTRY");
    ["1.9.0", "1.10.0+build.7", "2.0.0"].iter().for_each(|version| push(&sandbox, version, &format!("{host}/charts")));
    // Helm counts neither as a version.
    for tag in ["4718290", "v3"] {
        tool_in(&sandbox, &format!("crane tag {host}/charts/app:1.9.0 {tag}"));
    }
    for version in ["", "--version v3", "--version 1.x", "--version 1.10.0+build.7", "--version 1.9.0"] {
        let arguments = format!("template a oci://{host}/charts/app {version} --plain-http");
        assert_eq!(run(&sandbox, &arguments).output(), tool_in(&sandbox, &format!("helm {arguments}")), "{version}");
    }
    assert_version(&run(&sandbox, &format!("template app --repo {host}/charts --version 1.9.0")), "1.9.0");
    run(&sandbox, &format!("template oci://{host}/charts/app:3.0.0")).refused(&["404"]);

    // In an Application, `oci://` names the chart itself.
    let render = |address: &str, chart: &str| {
        let source = format!("{{repoURL: 'oci://{host}/{address}', path: ., targetRevision: 1.9.0, chart: '{chart}'}}");
        let spec = format!("{{project: default, destination: {{name: in-cluster}}, source: {source}}}");
        let head = "apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}";
        sandbox.write("root.yaml", format!("{{{head}, spec: {spec}}}"));
        run(&sandbox, "render --application root.yaml --app a")
    };
    ["", "other"].iter().for_each(|chart| assert_version(&render("charts/app", chart), "1.9.0"));
    assert!(render("charts", "app").stderr.contains("leave out `oci://`"));

    let line = format!("template oci://{host}/charts/app --version 1.x --offline");
    drop(server);
    assert_version(&run(&sandbox, &line), "1.10.0+build.7");
}

#[test]
#[ignore = "needs docker-registry and helm"]
fn a_registry_with_tokens_takes_each_kind_of_login() {
    let (server, sandbox) = (Server::start("registry-token"), Sandbox::new());
    let host = server.variable("REGISTRY");
    tool_in(&sandbox, &format!("helm registry login {host} -u test -p test --plain-http"));
    ["public", "private"].iter().for_each(|path| push(&sandbox, "1.0.0", &format!("{host}/{path}")));
    assert_version(&run(&sandbox, &format!("template oci://{host}/public/app")), "1.0.0");

    sandbox.write("docker/config.json", format!(r#"{{"auths": {{"{host}/private": {{"auth": "dGVzdDp0ZXN0"}}}}}}"#));
    sandbox.write("helped/config.json", format!(r#"{{"credHelpers": {{"{host}": "own"}}}}"#));
    sandbox.write("bin/docker-credential-own", "#!/bin/sh\necho '{\"Username\": \"test\", \"Secret\": \"test\"}'\n");
    std::fs::set_permissions(sandbox.path().join("bin/docker-credential-own"), PermissionsExt::from_mode(0o755))
        .unwrap();
    let private = format!("template oci://{host}/private/app");
    let kblds = format!("KBLD_REGISTRY_HOSTNAME={host} KBLD_REGISTRY_USERNAME=test KBLD_REGISTRY_PASSWORD=test");
    for (number, login) in
        ["HOME=.", "DOCKER_CONFIG=docker", "DOCKER_CONFIG=helped PATH=bin", &kblds].iter().enumerate()
    {
        assert_version(&sandbox.run(&format!("PATTERN_CACHE_DIR=cache-{number} {login} {private}")), "1.0.0");
    }
    run(&sandbox, &private).refused(&["401", "docker login"]);
    let wrong = run(&sandbox, &format!("{private} --username test --password wr0ng"));
    wrong.refused(&["401"]);
    assert!(!wrong.stderr.contains("wr0ng"));
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn digests_are_cranes() {
    let (server, sandbox) = (Server::start("registry"), Sandbox::with(&[("file", "text")]));
    let app = format!("{}/app", server.variable("REGISTRY"));
    for line in [
        "tar -cf layer.tar file",
        "crane append --oci-empty-base -f layer.tar -t APP:amd",
        "crane mutate --set-platform linux/amd64 APP:amd",
        "crane mutate --set-platform linux/arm64 APP:amd -t APP:arm",
        "crane index append -m APP:amd -m APP:arm -t APP:oci",
        "crane index append --docker-empty-base -m APP:amd -m APP:arm -t APP:docker",
    ] {
        tool_in(&sandbox, &line.replace("APP", &app));
    }
    let on_arm = format!(
        "{{image: '{app}:arm64', newImage: '{app}:oci', platformSelection: {{os: linux, architecture: arm64}}}}"
    );
    sandbox.write("kbld.yaml", format!("apiVersion: kbld.k14s.io/v1alpha1\nkind: Config\noverrides: [{on_arm}]\n"));
    sandbox.write("kustomization.yaml", "resources: [pod.yaml]\n");
    for (tag, same_as) in
        [("amd", "amd"), ("oci", "oci"), ("docker", "docker"), ("arm64", "oci --platform linux/arm64")]
    {
        sandbox.write(
            "pod.yaml",
            format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec: {{image: '{app}:{tag}'}}\n"),
        );
        let output = run(&sandbox, "kustomize --pin-images --kbld-config kbld.yaml").output();
        let digest = tool_in(&sandbox, &format!("crane digest {app}:{same_as}"));
        assert!(output.ends_with(&format!("  image: {app}@{digest}")), "{tag}: {output}");
    }
}
