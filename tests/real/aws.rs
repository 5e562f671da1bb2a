//! AWS's Secrets Manager and Parameter Store as moto plays them, beside the real helmfile.

use std::process::Command;

use serde_json::{Value, json};

use super::{Server, output_of};
use crate::helmfile::with_echo_chart;
use crate::sandbox::{Run, Sandbox, objects};
use crate::sops::PASSWORD;
use crate::web::{Reply, Web};

pub const KEYS: &str = "AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=made-up-key";
pub const ROLE: &str = "arn:aws:iam::123456789012:role/reader";

pub struct Aws {
    server: Server,
    /// It is the proxy of the real tools and refuses all, in case one of them does not obey the endpoint.
    dead_end: Web,
    pub sandbox: Sandbox,
}

impl Aws {
    pub fn start() -> Aws {
        Aws {
            server: Server::start("aws"),
            dead_end: Web::start(|_| Reply::status(403)),
            sandbox: with_echo_chart(&[]),
        }
    }

    fn post(&self, path: &str, service: &str, headers: &[(&str, &str)], body: &str) -> String {
        let login = format!(
            "AWS4-HMAC-SHA256 Credential=test/20250101/eu-west-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let request = agent.post(format!("{}{path}", self.url())).header("authorization", login);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        request.send(body).unwrap().body_mut().read_to_string().unwrap()
    }

    /// Runs an action in the region `eu-west-1`.
    pub fn call(&self, service: &str, target: &str, body: &Value) -> Value {
        let headers = [("x-amz-target", target), ("content-type", "application/x-amz-json-1.1")];
        serde_json::from_str(&self.post("/", service, &headers, &body.to_string())).unwrap()
    }

    fn iam(&self, action: &str) -> String {
        self.post(
            "/",
            "iam",
            &[("content-type", "application/x-www-form-urlencoded")],
            &format!("Version=2010-05-08&Action={action}"),
        )
    }

    fn url(&self) -> &str {
        self.server.variable("AWS_ENDPOINT_URL")
    }

    /// Runs us, with no host allowed but the endpoint that is named.
    pub fn run(&self, line: &str) -> Run {
        self.sandbox.run(&format!("HOME=. PATTERN_ALLOW_HOSTS= AWS_ENDPOINT_URL={} {line}", self.url()))
    }

    /// Runs a real tool, which can reach nothing but moto. Leading `NAME=value` words are variables.
    pub fn tool(&self, line: &str) -> String {
        let mut command = Command::new("env");
        command.current_dir(self.sandbox.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.sandbox.path()).env("AWS_ENDPOINT_URL", self.url());
        command
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("HTTPS_PROXY", &self.dead_end.url)
            .env("HTTP_PROXY", &self.dead_end.url);
        command.env("HELMFILE_UPGRADE_NOTICE_DISABLED", "1").env("SOPS_DISABLE_VERSION_CHECK", "1");
        output_of(&mut command, shlex::split(&format!("{KEYS} {line}")).unwrap())
    }

    /// Stores two versions of the secret `shop/database`, and returns the answer for the first.
    fn add_secret(&self) -> Value {
        let put = |action: &str, body: Value| self.call("secretsmanager", &format!("secretsmanager.{action}"), &body);
        let first = put("CreateSecret", json!({"Name": "shop/database", "SecretString": r#"{"password": "first"}"#}));
        let newest = json!({"password": PASSWORD, "port": 5432, "on": true, "inner": {"name": "shop"}});
        put("PutSecretValue", json!({"SecretId": "shop/database", "SecretString": newest.to_string()}));
        put("CreateSecret", json!({"Name": "binary", "SecretBinary": "aGk="}));
        put("CreateSecret", json!({"Name": "plain", "SecretString": "only: [a word"}));
        first
    }

    fn write_helmfile(&self, values: &Value) {
        let releases = json!([{"name": "a", "chart": "./echo", "values": [values]}]);
        self.sandbox.write("helmfile.yaml", format!("releases: {releases}"));
    }

    fn reference(&self, variables: &str, reference: &str) -> Run {
        self.write_helmfile(&json!({"word": reference}));
        self.run(&format!("{variables} helmfile template"))
    }
}

#[test]
#[ignore = "needs moto, helmfile and helm"]
fn references_equal_those_of_helmfile() {
    let aws = Aws::start();
    let first = aws.add_secret();
    let put = |name: &str, value: &str| {
        aws.call(
            "ssm",
            "AmazonSSM.PutParameter",
            &json!({"Name": name, "Value": value, "Type": "SecureString", "Overwrite": true}),
        );
    };
    put("/shop/password", "first");
    put("/shop/password", PASSWORD);
    put("/shop/deep/er", "deeper");
    put("/shop/document", "inner: {port: 5432}");
    // These fill more than one page.
    (0..12).for_each(|index| put(&format!("/shop/item{index}"), &index.to_string()));
    aws.sandbox.write(
        ".aws/config",
        "[profile work]\nregion = eu-west-1\naws_access_key_id = a\naws_secret_access_key = made-up\n",
    );

    let references = [
        "awsssm://shop/password".to_owned(),
        "awsssm:///shop/password?region=eu-west-1".into(),
        "awsssm://shop/password?version=1".into(),
        "awsssm://shop/password?profile=work".into(),
        format!("awsssm://shop/password?role_arn={ROLE}"),
        "awsssm://shop#/item11".into(),
        "awsssm://shop?recursive=true#/deep/er".into(),
        "awsssm://shop/document?mode=singleparam#/inner/port".into(),
        "awssecrets://shop/database".into(),
        "awssecrets://shop/database#/password".into(),
        "awssecrets://shop/database#/port".into(),
        "awssecrets://shop/database#/on".into(),
        "awssecrets://shop/database#/inner/name".into(),
        "awssecrets://shop/database?version_stage=AWSPREVIOUS#/password".into(),
        format!("awssecrets://shop/database?version_id={}#/password", first["VersionId"].as_str().unwrap()),
        format!("awssecrets://{}#/password", first["ARN"].as_str().unwrap()),
        "awssecrets://binary".into(),
        "awssecrets://plain".into(),
    ];
    let mut values: Vec<String> = references.iter().map(|reference| format!("ref+{reference}")).collect();
    values.push("user:ref+awssecrets://shop/database#/password+@host".into());
    aws.write_helmfile(&json!({"all": values}));

    let ours = aws.run(&format!("{KEYS} AWS_REGION=eu-west-1 helmfile template")).objects();
    assert_eq!(ours, objects(&aws.tool("AWS_REGION=eu-west-1 helmfile template --skip-deps")));
    assert_eq!(ours[0]["values"]["all"][0], PASSWORD);
}

#[test]
#[ignore = "needs moto"]
fn a_bad_reference_names_its_cause_and_no_secret() {
    let aws = Aws::start();
    aws.add_secret();
    let variables = format!("{KEYS} AWS_REGION=eu-west-1");
    for (reference, words) in [
        ("awssecrets://absent", &["ResourceNotFoundException", "`absent`"][..]),
        ("awsssm://absent", &["ParameterNotFound", "`/absent`"]),
        ("awssecrets://shop/database#/absent", &["no value at `absent`"]),
        ("awssecrets://plain#/only", &["not YAML or JSON"]),
        ("awssecrets://plain?region=us-east-2", &["ResourceNotFoundException"]),
        ("awssecrets://plain?region=s3-us-west-2", &["not a region"]),
        ("awssecrets://plain?endpoint=x", &["the parameter `endpoint`"]),
        ("awssecrets://plain?profile=absent", &["no AWS profile `absent`"]),
    ] {
        let run = aws.reference(&variables, &format!("ref+{reference}"));
        run.refused(words);
        assert!(
            ![PASSWORD, "made-up-key", "a word"].iter().any(|secret| run.stderr.contains(secret)),
            "{}",
            run.stderr
        );
    }
    let plain = "ref+awssecrets://plain";
    aws.reference(KEYS, plain).refused(&["AWS_REGION"]);
    aws.reference("AWS_REGION=eu-west-1", plain).refused(&["no credentials for AWS"]);
    aws.reference(&format!("{variables} AVP_PATH_VALIDATION=^shop/"), plain).refused(&["is not allowed"]);
    // With no endpoint it would be AWS's own, and this run may contact no host.
    aws.reference(&format!("{variables} AWS_ENDPOINT_URL= PATTERN_OFFLINE=1"), plain)
        .refused(&["https://secretsmanager.eu-west-1.amazonaws.com/"]);

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("AWS_ENDPOINT_URL_SECRETS_MANAGER=http://{}", silent.local_addr().unwrap());
    aws.reference(&format!("{variables} {endpoint} PATTERN_HTTP_TIMEOUT=0.2"), plain).refused(&["timed out"]);
}

#[test]
#[ignore = "needs moto"]
fn placeholders_are_filled_from_secrets_manager() {
    let aws = Aws::start();
    let arn = aws.add_secret()["ARN"].as_str().unwrap().to_owned();
    let fill = |variables: &str, data: Value| {
        let metadata = json!({"name": "a", "annotations": {"avp.kubernetes.io/path": arn}});
        aws.sandbox.write(
            "app/a.json",
            json!({"apiVersion": "v1", "kind": "Thing", "metadata": metadata, "data": data}).to_string(),
        );
        aws.sandbox.write("app/kustomization.yaml", "resources: [a.json]");
        aws.run(&format!("AVP_TYPE=awssecretsmanager {KEYS} {variables} kustomize app"))
    };

    // An ARN brings its own region.
    assert_eq!(fill("", json!(["<password>", "<port>"])).objects()[0]["data"], json!([PASSWORD, 5432]));
    let by_name = json!(["<path:shop/database#password#AWSPREVIOUS>", "<path:binary#SecretBinary>"]);
    assert_eq!(fill("AWS_REGION=eu-west-1", by_name).objects()[0]["data"], json!(["first", "aGk="]));
    fill("", json!("<absent>")).refused(&["AWS Secrets Manager has no value"]);
    fill("AWS_REGION=eu-west-1", json!("<path:plain#only>")).refused(&["no JSON object"]);
}

#[test]
#[ignore = "needs moto"]
fn every_source_of_credentials_signs_requests_that_moto_verifies() {
    let aws = Aws::start();
    aws.add_secret();
    let policy = |action: &str| json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]});
    // The user may only take on the role, and only the role may read.
    aws.iam("CreateUser&UserName=me");
    aws.iam(&format!("PutUserPolicy&UserName=me&PolicyName=p&PolicyDocument={}", policy("sts:AssumeRole")));
    let trust = json!({"Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}]});
    aws.iam(&format!("CreateRole&RoleName=reader&AssumeRolePolicyDocument={trust}"));
    aws.iam(&format!("PutRolePolicy&RoleName=reader&PolicyName=p&PolicyDocument={}", policy("secretsmanager:*")));
    let made = aws.iam("CreateAccessKey&UserName=me");
    let element = |name: &str| made.split(&format!("<{name}>")).nth(1).unwrap().split('<').next().unwrap();
    let (id, secret) = (element("AccessKeyId"), element("SecretAccessKey"));

    let printed = json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": secret}).to_string();
    aws.sandbox.write("printed.json", &printed);
    aws.sandbox.write("token", "made-up-token\n");
    aws.sandbox.write(
        ".aws/credentials",
        format!("[me]\r\naws_access_key_id={id}\r\naws_secret_access_key = {secret} # mine\r\n"),
    );
    aws.sandbox.write(
        ".aws/config",
        format!(
            "[profile chained]\nrole_arn = {ROLE}\nsource_profile = me\n[profile helped]\ncredential_process = /bin/cat printed.json\n\
             [profile web]\nrole_arn = {ROLE}\nweb_identity_token_file = token\n[profile sso]\nsso_session = work\n\
             [profile circle]\nrole_arn = {ROLE}\nsource_profile = circle\n"
        ),
    );
    let agent = Web::start(move |request| {
        if request.header("authorization") == "made-up-token" { Reply::ok(&*printed) } else { Reply::status(403) }
    });

    // moto lets this many requests pass unchecked. One for a web identity has no signature.
    let read = |unchecked: usize, variables: &str, query: &str| {
        aws.post("/moto-api/reset-auth", "", &[("content-type", "text/plain")], &unchecked.to_string());
        aws.reference(
            &format!("AWS_REGION=eu-west-1 {variables}"),
            &format!("ref+awssecrets://shop/database?{query}#/password"),
        )
    };
    let own_keys = format!("AWS_ACCESS_KEY_ID={id} AWS_SECRET_ACCESS_KEY={secret}");
    let as_role = format!("role_arn={ROLE}");
    let in_pod =
        format!("AWS_CONTAINER_CREDENTIALS_FULL_URI={} AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token", agent.url);
    for (unchecked, variables, query) in [
        (0, &*own_keys, &*as_role),
        (0, "AWS_PROFILE=chained", ""),
        (0, KEYS, "profile=chained"),
        (0, "AWS_PROFILE=helped", &as_role),
        (0, &in_pod, &as_role),
        (1, &format!("AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN={ROLE}"), ""),
        (1, "AWS_PROFILE=web", ""),
    ] {
        assert_eq!(read(unchecked, variables, query).objects()[0]["values"]["word"], PASSWORD, "{variables}");
    }

    read(0, &own_keys, "").refused(&["AWS Secrets Manager refuses `GetSecretValue`", "403"]);
    read(0, &format!("{own_keys}x"), &as_role).refused(&["AWS STS refuses `AssumeRole`", "SignatureDoesNotMatch"]);
    read(0, "AWS_PROFILE=sso", "").refused(&["`sso_session`", "credential_process"]);
    read(0, "AWS_PROFILE=circle", "").refused(&["in a circle"]);
}
