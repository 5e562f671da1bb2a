//! Certificates as people make them, served by OpenSSL. Each verdict is compared with Helm's, which is Go's.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use super::git::{commit, http_backend};
use super::tool_in;
use crate::remote::{assert_version, publish, run};
use crate::sandbox::Sandbox;
use crate::web::{Reply, Web};

const P256: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";
const P521: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-521 -sha512";
const OWN_NAME: &str = "-addext subjectAltName=IP:127.0.0.1";
const SIGNED: &str = "-CA ca.crt -CAkey ca.key";
const LEAF: &str = "-addext basicConstraints=CA:FALSE";

/// `openssl s_server` with the sandbox's chart repository.
struct OpenSsl(Child);

impl Drop for OpenSsl {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn make(sandbox: &Sandbox, name: &str, flags: &str) {
    tool_in(sandbox, &format!("openssl req -x509 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {flags}"));
}

/// A certificate of version 1, which has no extensions. Newer releases of OpenSSL make one only when they are asked.
fn make_version_1(sandbox: &Sandbox, name: &str, signer: &str) {
    tool_in(sandbox, &format!("openssl req -new {P256} -nodes -subj /CN={name} -keyout {name}.key -out {name}.csr"));
    let has_flag = tool_in(sandbox, "sh -c 'openssl req -help 2>&1'").contains("-x509v1");
    let command = if has_flag { "req -x509v1 -config /dev/null" } else { "x509 -req" };
    tool_in(sandbox, &format!("openssl {command} -in {name}.csr {signer} -out {name}.crt"));
    assert!(tool_in(sandbox, &format!("openssl x509 -in {name}.crt -noout -text")).contains("Version: 1"));
}

/// Asserts that Helm and we both get the chart, or that both refuse.
#[track_caller]
fn assert_verdict(sandbox: &Sandbox, server_flags: &str, client_flags: &str, is_accepted: bool) {
    publish(sandbox, &["1.0.0"]);
    let line = format!("s_server -accept 127.0.0.1:0 -WWW -cert server.crt -key server.key {server_flags}");
    let mut command = Command::new("openssl");
    command.args(line.split_whitespace()).current_dir(sandbox.path()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = OpenSsl(command.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let host = lines.find_map(|line| line.strip_prefix("ACCEPT ").map(String::from)).unwrap();

    let arguments = format!("template a https://{host}/repository/app-1.0.0.tgz {client_flags}");
    let of_helm = tool_in(sandbox, &format!("sh -c 'helm {arguments} 2>&1 || true'"));
    assert_eq!(of_helm.contains("app-1.0.0\n"), is_accepted, "{of_helm}");
    match run(sandbox, &arguments) {
        ours if is_accepted => assert_version(&ours, "1.0.0"),
        ours => ours.refused(&["certificate"]),
    }
}

#[test]
#[ignore = "needs openssl and helm"]
fn a_trusted_certificate_still_needs_the_right_name_purpose_and_date() {
    let sandbox = Sandbox::new();
    for (flags, is_accepted) in [
        (OWN_NAME.to_owned(), true),
        ("-addext subjectAltName=DNS:other.example".into(), false),
        (String::new(), false),
        (format!("{OWN_NAME} -addext extendedKeyUsage=clientAuth"), false),
    ] {
        make(&sandbox, "server", &format!("{P256} {flags}"));
        assert_verdict(&sandbox, "", "--ca-file server.crt", is_accepted);
    }

    make(&sandbox, "server", &format!("{P256} {OWN_NAME}"));
    sandbox.write("ca.cnf", "[ca]\ndefault_ca=own\n[own]\ndatabase=index\nserial=serial\nnew_certs_dir=.\npolicy=any\ncopy_extensions=copy\n[any]\ncommonName=supplied\n");
    sandbox.write("index", "");
    tool_in(
        &sandbox,
        &format!(
            "openssl req -new -key server.key -subj /CN=server {OWN_NAME} -addext basicConstraints=CA:TRUE -out old.csr"
        ),
    );
    let dates = "-startdate 20000101000000Z -enddate 20010101000000Z";
    tool_in(
        &sandbox,
        &format!(
            "openssl ca -config ca.cnf -batch -selfsign -create_serial -md sha256 -keyfile server.key -in old.csr {dates} -out server.crt"
        ),
    );
    assert_verdict(&sandbox, "", "--ca-file server.crt", false);
}

#[test]
#[ignore = "needs openssl and helm"]
fn chains_that_go_accepts_are_accepted_and_forged_ones_are_not() {
    let sandbox = Sandbox::new();
    for (authority, server) in
        [(P521, format!("{P521} {LEAF}")), (P256, format!("{P256} -sha512 {LEAF}")), ("-newkey rsa:2048", P256.into())]
    {
        make(&sandbox, "ca", authority);
        make(&sandbox, "server", &format!("{server} {SIGNED} {OWN_NAME}"));
        for protocol in ["-tls1_2", "-tls1_3", "-groups P-521"] {
            assert_verdict(&sandbox, protocol, "--ca-file ca.crt", true);
        }
        assert_verdict(&sandbox, "", "--ca-file server.crt", true);

        // This authority has the same name and another key.
        make(&sandbox, "ca", authority);
        assert_verdict(&sandbox, "", "--ca-file ca.crt", false);
    }

    // A trusted certificate that is no authority vouches for nothing else.
    make(&sandbox, "ca", &format!("{P256} {LEAF}"));
    make(&sandbox, "server", &format!("{P256} {SIGNED} {OWN_NAME}"));
    assert_verdict(&sandbox, "", "--ca-file ca.crt", false);
}

#[test]
#[ignore = "needs openssl and helm"]
fn authorities_and_clients_may_have_version_1_or_p521() {
    let sandbox = Sandbox::new();
    make_version_1(&sandbox, "ca", "-key ca.key");
    make(&sandbox, "server", &format!("{P256} {SIGNED} {OWN_NAME} {LEAF} -config /dev/null"));
    let as_client = "--ca-file ca.crt --cert-file client.crt --key-file client.key";

    make_version_1(&sandbox, "client", SIGNED);
    assert_verdict(&sandbox, "-Verify 1 -verify_return_error -CAfile ca.crt", as_client, true);
    make(&sandbox, "client", &format!("{P521} {SIGNED} {LEAF} -config /dev/null"));
    assert_verdict(&sandbox, "-Verify 1 -verify_return_error -CAfile ca.crt", as_client, true);

    // A server's certificate of version 1 can list no name.
    make_version_1(&sandbox, "server", SIGNED);
    assert_verdict(&sandbox, "", "--ca-file ca.crt", false);
    assert_verdict(&sandbox, "", "--insecure-skip-tls-verify", true);
}

#[test]
#[ignore = "needs openssl"]
fn vault_and_a_kubeconfig_can_name_the_authorities_and_the_server() {
    let sandbox = Sandbox::with(&[("kustomization.yaml", "resources: [a.yaml]")]);
    sandbox.write("a.yaml", "{apiVersion: v1, kind: Thing, metadata: {name: a}, word: '<path:secret/data/a#word>'}");
    make(&sandbox, "server", &format!("{P256} -addext subjectAltName=DNS:inner.example"));
    sandbox.write("authorities/own.pem", sandbox.read("server.crt"));
    let answer = r#"{"data": {"data": {"word": "found"}}, "gitVersion": "v1.33.1"}"#;
    let web = Web::with_tls((sandbox.read("server.crt") + &sandbox.read("server.key")).as_bytes(), move |_| {
        Reply::ok(answer)
    });

    let fill = |variables: &str| {
        sandbox.run(&format!("AVP_TYPE=vault VAULT_ADDR={} VAULT_TOKEN=made-up {variables} kustomize .", web.url))
    };
    for variables in ["VAULT_CAPATH=authorities VAULT_TLS_SERVER_NAME=inner.example", "VAULT_SKIP_VERIFY=True"] {
        assert!(fill(variables).output().contains("word: found"));
    }
    fill("VAULT_CAPATH=authorities").refused(&["certificate", "subjectAltName"]);
    fill("VAULT_TLS_SERVER_NAME=inner.example VAULT_SKIP_VERIFY=False").refused(&["certificate"]);

    publish(&sandbox, &["1.0.0"]);
    let live = |name: &str| {
        let cluster = format!("{{server: '{}', certificate-authority: server.crt, tls-server-name: {name}}}", web.url);
        sandbox.write("config", format!("{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], clusters: [{{name: a, cluster: {cluster}}}]}}"));
        sandbox.run("template repository/app-1.0.0.tgz --live --kubeconfig config")
    };
    assert_version(&live("inner.example"), "1.0.0");
    live("other.example").refused(&["certificate"]);
}

#[test]
#[ignore = "needs openssl"]
fn https_goes_through_a_proxys_tunnel() {
    let sandbox = Sandbox::new();
    make(&sandbox, "server", &format!("{P256} -addext subjectAltName=DNS:charts.example"));
    let pem = sandbox.read("server.crt") + &sandbox.read("server.key");
    let web = Web::with_tls(pem.as_bytes(), |_| Reply::ok(crate::remote::archive("1.0.0")));

    let (proxy, heads) = tunnel_to(&web);
    let line =
        format!("HTTPS_PROXY=http://me:s3cret@{proxy} template https://charts.example/app.tgz --ca-file server.crt");
    assert_version(&run(&sandbox, &line), "1.0.0");
    let head = heads.recv().unwrap();
    assert!(head.starts_with("CONNECT charts.example:443 ") && head.contains("Basic bWU6czNjcmV0"), "{head}");
}

#[test]
#[ignore = "needs git and openssl"]
fn a_user_with_no_ssh_key_gets_an_ssh_address_over_https() {
    let sandbox = Sandbox::new();
    commit(&sandbox, "1.0.0");
    make(&sandbox, "server", &format!("{P256} -addext subjectAltName=DNS:git.example"));
    let pem = sandbox.read("server.crt") + &sandbox.read("server.key");
    let top = sandbox.path().to_owned();
    let web = Web::with_tls(pem.as_bytes(), move |request| http_backend(&top, request));
    let (proxy, _heads) = tunnel_to(&web);

    sandbox.write("top/kustomization.yaml", "resources: ['git@git.example:team/base//app?ref=main']");
    let network = format!("HTTPS_PROXY={proxy} PATTERN_ALLOW_HOSTS=git.example:443");
    assert_version(&run(&sandbox, &format!("{network} kustomize top --ca-file server.crt")), "1.0.0");
}

/// A proxy that leads every connection to `web`, whatever is asked. Returns its address, and the head of each request.
fn tunnel_to(web: &Web) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (heads, receiver) = mpsc::channel();
    let host = web.host.clone();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            heads.send(lines.take_while(|line| !line.is_empty()).collect()).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();

            let mut server = TcpStream::connect(&host).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            thread::spawn(move || io::copy(&mut server, &mut client));
        }
    });
    (address, receiver)
}
