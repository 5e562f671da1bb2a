//! What a company's network has: proxies, credential stores, registries with scopes of their own, and a standby Vault.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use super::{archive, assert_version, run, sha256};
use crate::sandbox::{Run, Sandbox};
use crate::web::{Reply, Request, Web};

fn manifest(version: &str) -> String {
    let layer = json!({"mediaType": "application/tar+gzip", "digest": format!("sha256:{}", sha256(archive(version)))});
    json!({"layers": [layer]}).to_string()
}

/// Answers as a registry that has two versions of the chart `app`.
fn registry(request: &Request) -> Reply {
    let last = request.path.rsplit(['/', ':']).next().unwrap();
    for version in ["1.0.0", "2.0.0"] {
        if last == version || last == sha256(manifest(version)) {
            return Reply::ok(manifest(version));
        }
        if last == sha256(archive(version)) {
            return Reply::ok(archive(version));
        }
    }
    Reply::status(if request.path == "/v2/" { 200 } else { 404 })
}

#[test]
fn a_chart_is_found_by_its_digest_which_a_tag_beside_it_must_have() {
    let (web, sandbox) = (Web::start(registry), Sandbox::new());
    let (chart, digest) = (format!("oci://{}/charts/app", web.host), format!("sha256:{}", sha256(manifest("1.0.0"))));
    for tag in ["", ":1.0.0", ":0.9.0"] {
        assert_version(&run(&sandbox, &format!("template {chart}{tag}@{digest}")), "1.0.0");
    }
    run(&sandbox, &format!("template {chart}:2.0.0@{digest}")).refused(&["the tag `2.0.0` does not have the digest"]);

    for release in [format!("chart: '{chart}@{digest}'"), format!("chart: '{chart}', version: '1.0.0@{digest}'")] {
        sandbox.write("helmfile.yaml", format!("releases: [{{name: a, {release}}}]"));
        assert_version(&run(&sandbox, "helmfile template"), "1.0.0");
    }
}

#[test]
fn a_token_is_asked_for_the_scope_that_the_registry_names() {
    let web = Web::start(|request| match (&*request.path, request.header("authorization")) {
        ("/token?service=s&scope=repository%3Aupstream%2Fapp%3Apull", _) => Reply::ok(r#"{"token": "right"}"#),
        (_, "Bearer right") => registry(request),
        _ => {
            let realm = format!("http://{}/token", request.header("host"));
            let challenge = format!(r#"Bearer realm="{realm}",service="s",scope="repository:upstream/app:pull""#);
            Reply::status(401).header("www-authenticate", &challenge)
        }
    });
    assert_version(&run(&Sandbox::new(), &format!("template oci://{}/mirror/app:1.0.0", web.host)), "1.0.0");
}

#[cfg(unix)]
#[test]
fn dockers_store_is_asked_for_every_registry_unless_an_empty_helper_says_no() {
    use std::os::unix::fs::PermissionsExt;

    let web = Web::start(|request| match request.header("authorization") {
        "Basic bWU6bWFkZS11cA==" => registry(request),
        _ => Reply::status(401).header("www-authenticate", "Basic realm=\"a\""),
    });
    let helper = format!(
        "#!/bin/sh\nread -r host; [ \"$host\" = {} ] && echo '{{\"Username\": \"me\", \"Secret\": \"made-up\"}}'\n",
        web.host
    );
    let sandbox = Sandbox::with(&[("bin/docker-credential-own", &helper)]);
    std::fs::set_permissions(sandbox.path().join("bin/docker-credential-own"), PermissionsExt::from_mode(0o755))
        .unwrap();
    let pull = |config: serde_json::Value| {
        sandbox.write("config.json", config.to_string());
        run(&sandbox, &format!("PATH=bin DOCKER_CONFIG=. template oci://{}/charts/app:1.0.0", web.host))
    };

    assert_version(&pull(json!({"credsStore": "own"})), "1.0.0");
    assert_version(
        &pull(json!({"auths": {&web.host: {"auth": "bWU6bWFkZS11cA=="}}, "credHelpers": {&web.host: ""}})),
        "1.0.0",
    );
    pull(json!({"credsStore": "own", "credHelpers": {&web.host: ""}})).refused(&["401"]);
    pull(json!({"credsStore": "not-installed"})).refused(&["401"]);
}

/// An object with a placeholder, filled by the Vault at `address`.
fn fill(address: &str, variables: &str) -> Run {
    let object = "{apiVersion: v1, kind: Thing, metadata: {name: a}, word: '<path:secret/data/a#word>'}";
    let sandbox = Sandbox::with(&[("kustomization.yaml", "resources: [a.yaml]"), ("a.yaml", object)]);
    sandbox.run(&format!("AVP_TYPE=vault VAULT_ADDR={address} VAULT_TOKEN=made-up {variables} kustomize ."))
}

fn vault() -> Web {
    Web::start(|request| match (&*request.method, request.header("x-vault-token")) {
        ("POST", _) if !request.body.is_empty() => Reply::ok(r#"{"auth": {"client_token": "made-up"}}"#),
        (_, "made-up") => Reply::ok(r#"{"data": {"data": {"word": "from-vault"}}}"#),
        _ => Reply::status(403),
    })
}

#[test]
fn a_standby_vault_hands_the_login_only_to_a_host_that_is_named_or_allowed() {
    let active = vault();
    let standby_for = |url: String| {
        Web::start(move |request| Reply::status(307).header("location", &format!("{url}{}", request.path)))
    };
    let by_role = "AVP_AUTH_TYPE=approle AVP_ROLE_ID=a AVP_SECRET_ID=b";
    assert!(fill(&standby_for(active.url.clone()).url, by_role).output().contains("from-vault"));
    active.requests();

    let standby = standby_for(active.url.replace("127.0.0.1", "localhost"));
    fill(&standby.url, "").refused(&["the login is not sent", "PATTERN_ALLOW_HOSTS"]);
    assert!(active.requests().is_empty());
    assert!(fill(&standby.url, "PATTERN_ALLOW_HOSTS=localhost").output().contains("from-vault"));
}

#[test]
fn vault_may_speak_plain_http_and_a_proxy_gets_such_a_request_as_it_is() {
    let proxy = vault();
    // The short spelling is this machine too, but is not known as loopback.
    let host = proxy.host.replace("127.0.0.1", "127.1");
    let variables = format!("HTTP_PROXY=me:p%40ss@{} AVP_AUTH_TYPE=approle AVP_ROLE_ID=a AVP_SECRET_ID=b", proxy.host);
    assert!(fill(&format!("http://{host}"), &variables).output().contains("from-vault"));

    let requests = proxy.requests();
    let paths: Vec<&str> = requests.iter().map(|request| &*request.path).collect();
    assert_eq!(paths, [format!("http://{host}/v1/auth/approle/login"), format!("http://{host}/v1/secret/data/a")]);
    assert_eq!((requests[1].header("host"), requests[1].header("proxy-authorization")), (&*host, "Basic bWU6cEBzcw=="));
}

#[test]
fn a_socks_proxy_looks_the_name_up() {
    let (server, listener) = (vault(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (proxy, host) = (listener.local_addr().unwrap(), server.host.clone());
    let relay = thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        let mut asked = [0; 300];
        assert!(client.read(&mut asked).unwrap() > 0);
        client.write_all(&[5, 0]).unwrap();
        let length = client.read(&mut asked).unwrap();
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();

        let mut far = TcpStream::connect(host).unwrap();
        let (mut from, mut to) = (client.try_clone().unwrap(), far.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut far, &mut client).unwrap();
        client.shutdown(Shutdown::Both).ok();
        asked[5..length - 2].to_vec()
    });
    let filled = fill(&server.url.replace("127.0.0.1", "localhost"), &format!("VAULT_PROXY_ADDR=socks5://{proxy}"));
    assert!(filled.output().contains("from-vault"));
    assert_eq!(relay.join().unwrap(), b"localhost");
}

#[test]
fn an_api_group_that_forbids_discovery_earns_a_warning() {
    let cluster = Web::start(|request| match &*request.path {
        "/version" => Reply::ok(r#"{"gitVersion": "v1.33.1"}"#),
        "/apis" => Reply::ok(r#"{"groups": [{"versions": [{"groupVersion": "metrics.example.com/v1"}]}]}"#),
        "/apis/metrics.example.com/v1" => Reply::status(403),
        _ => Reply::status(404),
    });
    let config = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": cluster.url}}],
    });
    let sandbox = Sandbox::with(&[("config", &config.to_string())]);
    sandbox.write("app.tgz", archive("1.0.0"));
    let rendered = sandbox.run("template app.tgz --live --kubeconfig config");
    assert_version(&rendered, "1.0.0");
    assert!(rendered.stderr.contains("the kinds of `metrics.example.com/v1` are unknown"), "{}", rendered.stderr);
}
