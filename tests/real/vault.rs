//! argocd-vault-plugin's placeholders and helmfile's `ref+vault://`, against a real Vault.

use serde_json::{Value, json};

use super::{Server, output_of};
use crate::helmfile::with_echo_chart;
use crate::sandbox::{Run, Sandbox, objects, project, run_in};

use crate::sops::{IN_BASE64, PASSWORD};

struct Vault {
    server: Server,
    sandbox: Sandbox,
}

impl Vault {
    /// `secret/shop/database` has two versions, and `old/shop` lies in an engine of version 1.
    fn start() -> Vault {
        let vault = Vault { server: Server::start("vault"), sandbox: with_echo_chart(&[]) };
        let newest = json!({
            "password": PASSWORD, "port": 5432, "on": true, "map": {"a": [1, {"b.c": "d"}]}, "encoded": "aGk=",
            "json": "{\"a\": [\"x\", \"y\"]}", "yaml": "a: [1]", "lines": " one\n\n  two\nthree",
        });
        vault.sandbox.write("newest.json", newest.to_string());
        vault.sandbox.write("policy.hcl", r#"path "secret/data/shop/*" { capabilities = ["read"] }"#);
        vault.cli("kv put secret/shop/database password=first");
        vault.cli("kv put secret/shop/database @newest.json");
        vault.cli("secrets enable -path=old -version=1 kv");
        vault.cli("kv put old/shop user=legacy");
        vault.cli("policy write shop policy.hcl");
        vault
    }

    fn cli(&self, line: &str) -> String {
        output_of(self.server.tool("vault").current_dir(self.sandbox.path()), line.split(' ')).trim().into()
    }

    fn variables(&self) -> String {
        let (address, token) = (self.server.variable("VAULT_ADDR"), self.server.variable("VAULT_TOKEN"));
        format!("AVP_TYPE=vault VAULT_ADDR={address} VAULT_TOKEN={token}")
    }

    fn fill_with(&self, variables: &str, kind: &str, annotations: &Value, data: &Value) -> Run {
        let object = json!({"kind": kind, "metadata": {"name": "a", "annotations": annotations}, "data": data});
        self.sandbox.write("echo/templates/echo.yaml", "{{ .Files.Get \"object.json\" }}");
        self.sandbox.write("echo/object.json", object.to_string());
        self.sandbox.run(&format!("{} {variables} template echo", self.variables()))
    }

    fn fill(&self, variables: &str, text: &str) -> Run {
        self.fill_with(variables, "Other", &json!({}), &json!(text))
    }
}

fn data(run: &Run) -> Value {
    objects(&run.output())[0]["data"].take()
}

fn at(rest: &str) -> String {
    format!("<path:secret/data/shop/database#{rest}>")
}

#[test]
#[ignore = "needs vault"]
fn placeholders_follow_the_rules_of_argocd_vault_plugin() {
    let vault = Vault::start();
    let (written, filled): (Vec<Value>, Vec<Value>) = [
        (format!("{}@host:{} <b>", at("password#1"), at("password")), json!(format!("first@host:{PASSWORD} <b>"))),
        (format!("lost {}", at("port")), json!(5432)),
        (at("map"), json!({"a": [1, {"b.c": "d"}]})),
        (at("password | base64encode"), json!(IN_BASE64)),
        (
            at("encoded | base64decode | sha256sum"),
            json!("8f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa4"),
        ),
        (at("json | jsonParse"), json!({"a": ["x", "y"]})),
        (at("yaml | yamlParse"), json!({"a": [1]})),
        (at("json | jsonPath {.a[*]}-{.a[-1]} {.a}"), json!("x y-y [\"x\",\"y\"]")),
        (at(r"map | jsonPath {.a[1].b\.c}"), json!("d")),
        (at("lines | indent 1"), json!("one\n two\n three")),
    ]
    .into_iter()
    .map(|(written, filled)| (json!(written), filled))
    .unzip();
    let untouched = json!({at("password"): [[at("password")]]});
    let run = vault.fill_with("", "Other", &json!({}), &json!([untouched, {"all": written}]));
    assert_eq!(data(&run), json!([untouched, {"all": filled}]));

    let annotated = |more: Value| {
        let mut all = json!({"avp.kubernetes.io/path": "secret/data/shop/database"});
        for (name, value) in more.as_object().unwrap() {
            all[format!("avp.kubernetes.io/{name}")] = value.clone();
        }
        all
    };
    let encoded = data_encoding::BASE64.encode(b"<password>");
    for (kind, more, written, filled) in [
        ("ConfigMap", json!({}), json!({"a": "<port>", "b": "<on>"}), json!({"a": "5432", "b": "true"})),
        ("Secret", json!({}), json!({"a": encoded, "b": "<password>"}), json!({"a": IN_BASE64, "b": PASSWORD})),
        ("Secret", json!({"remove-missing": "true"}), json!({"a": "<absent>", "b": "b"}), json!({"b": "b"})),
        ("Other", json!({"secret-version": "1"}), json!("<password>"), json!("first")),
        ("Other", json!({"path": "old/shop", "kv-version": "1"}), json!("<user>"), json!("legacy")),
        ("Other", json!({"ignore": "true"}), json!("<password>"), json!("<password>")),
    ] {
        assert_eq!(data(&vault.fill_with("", kind, &annotated(more), &written)), filled);
    }
    assert_eq!(data(&vault.fill("AVP_KV_VERSION=1", "<path:old/shop#user>")), "legacy");
    assert_eq!(data(&vault.fill("AVP_TYPE=", &at("password"))), at("password"));

    let example = format!("{} template shop chart -f from-vault.yaml", vault.variables());
    assert_eq!(data(&run_in(&project("examples/secrets"), &example))["password"], IN_BASE64);
}

#[test]
#[ignore = "needs vault"]
fn what_is_missing_or_not_allowed_fails_and_shows_no_secret() {
    let vault = Vault::start();
    for (variables, text, words) in [
        ("", at("pasword"), "did you mean `password`"),
        ("", at("password#9"), "version `9`"),
        ("", "<path:secret/data/absent#a>".into(), "no secret `secret/data/absent`"),
        ("", "<path:secret/shop/database#password>".into(), "ENGINE/data/NAME"),
        ("", "<path:old/shop#user>".into(), "AVP_KV_VERSION=1"),
        ("", at("password | jsonParse"), "takes JSON"),
        ("", at("password | shout"), "no modifier `shout`"),
        ("", at("json | jsonPath {..a}"), "not supported"),
        ("AVP_PATH_VALIDATION=^secret/data/team/", at("password"), "is not allowed"),
        (
            "AVP_PATH_VALIDATION=^secret/data/team/",
            "<path:secret/data/team/../shop/database#password>".into(),
            "not a path",
        ),
        ("AVP_KV_VERSION=1", "<path:auth/token/lookup-self#id>".into(), "a part of Vault itself"),
        ("VAULT_TOKEN=wrong", at("password"), "denies"),
        ("VAULT_TOKEN=", at("password"), "`VAULT_TOKEN` is not set"),
        ("AVP_TYPE=gcpsecretmanager", at("password"), "gcpsecretmanager"),
        ("AVP_AUTH_TYPE=github", at("password"), "github"),
    ] {
        let run = vault.fill(variables, &text);
        run.refused(&[words]);
        assert!(!run.stderr.contains(PASSWORD), "{}", run.stderr);
    }
}

#[test]
#[ignore = "needs vault"]
fn a_helmfile_reads_references_and_each_path_once() {
    let vault = Vault::start();
    vault.cli(&format!("audit enable file file_path={}", vault.sandbox.path().join("audit.log").display()));
    let values = json!({
        "key": "ref+vault://secret/shop/database#/password", "last": "ref+vault://secret/shop/database/port",
        "typed": "ref+vault://secret/data/shop/database#/port", "old": "a-ref+vault://old/shop#user+-b",
        "first": "ref+vault://secret/shop/database?version=1#/password", "placeholder": at("password"),
    });
    let releases: Vec<Value> =
        ["a", "b", "c"].map(|name| json!({"name": name, "chart": "./echo", "values": [values]})).into();
    vault.sandbox.write("helmfile.yaml", format!("releases: {}", json!(releases)));
    let run = || vault.sandbox.run(&format!("{} helmfile template", vault.variables()));
    assert_eq!(
        objects(&run().output())[2]["values"],
        json!({"key": PASSWORD, "last": "5432", "typed": 5432, "old": "a-legacy-b", "first": "first", "placeholder": PASSWORD})
    );
    let log = vault.sandbox.read("audit.log");
    let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let reads =
        entries.filter(|entry| entry["type"] == "request" && entry["request"]["path"] == "secret/data/shop/database");
    assert_eq!(reads.count(), 2, "the newest version and the first");

    vault.sandbox.write("echo/templates/echo.yaml", "{{ fail (print \"got \" .Values.key) }}");
    let failed = run();
    failed.refused(&["got ref+vault://secret/shop/database#/password", "from a run with stand-ins"]);
    assert!(!failed.stderr.contains(PASSWORD), "{}", failed.stderr);
}

#[test]
#[ignore = "needs vault"]
fn an_approle_logs_in_and_reads_what_its_policy_allows() {
    let vault = Vault::start();
    vault.cli("auth enable approle");
    vault.cli("write auth/approle/role/shop token_policies=shop");
    let role = vault.cli("read -field=role_id auth/approle/role/shop/role-id");
    let secret = vault.cli("write -f -field=secret_id auth/approle/role/shop/secret-id");
    let login = format!("VAULT_TOKEN= AVP_AUTH_TYPE=approle AVP_ROLE_ID={role} AVP_SECRET_ID=");
    assert_eq!(data(&vault.fill(&format!("{login}{secret}"), &at("password"))), PASSWORD);
    vault.fill(&format!("{login}{secret}"), "<path:secret/data/other#a>").refused(&["denies"]);
    vault.fill(&format!("{login}wrong"), &at("password")).refused(&["refuses the `approle` login"]);
}

#[test]
#[ignore = "needs vault, kube-apiserver, etcd and kubectl"]
fn a_service_account_logs_in() {
    let (vault, cluster) = (Vault::start(), Server::start("kube"));
    let kubectl = |line: &str| output_of(&mut cluster.tool("kubectl"), line.split(' '));
    kubectl("create serviceaccount repo");
    kubectl("create clusterrolebinding repo --clusterrole=system:auth-delegator --serviceaccount=default:repo");
    let authority = kubectl("config view --raw -o jsonpath={..certificate-authority-data}");
    vault.sandbox.write("ca.crt", data_encoding::BASE64.decode(authority.as_bytes()).unwrap());
    vault.sandbox.write("token", kubectl("create token repo"));
    let host = kubectl("config view -o jsonpath={..server}");
    vault.cli("auth enable kubernetes");
    vault.cli(&format!(
        "write auth/kubernetes/config kubernetes_ca_cert=@ca.crt disable_local_ca_jwt=true kubernetes_host={host}"
    ));
    vault.cli("write auth/kubernetes/role/shop bound_service_account_names=repo bound_service_account_namespaces=default token_policies=shop");
    let login = "VAULT_TOKEN= AVP_AUTH_TYPE=k8s AVP_K8S_TOKEN_PATH=token AVP_K8S_ROLE=";
    assert_eq!(data(&vault.fill(&format!("{login}shop"), &at("password"))), PASSWORD);
    vault.fill(&format!("{login}other"), &at("password")).refused(&["refuses the `k8s` login"]);

    let as_vals = "VAULT_TOKEN= VAULT_AUTH_METHOD=kubernetes VAULT_KUBERNETES_JWT_TOKEN_PATH=token VAULT_ROLE_ID=shop";
    assert_eq!(data(&vault.fill(as_vals, &at("password"))), PASSWORD);
}
