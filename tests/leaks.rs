//! What must stay out of reports, messages, stored files and other repositories' hands.

use data_encoding::BASE32_NOPAD;

use crate::helmfile::with_echo_chart;
use crate::remote::{self, archive, assert_version, files_in, index, sha256};
use crate::sandbox::{Run, Sandbox, command, commit_all, run, run_in};
use crate::sops::{PASSWORD, example};
use crate::web::{Reply, Web};
use crate::writing::with_remote_file;

const TEMPLATE: &str = "charts/storefront/templates/more.yaml";

fn committed_starter() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    commit_all(sandbox.path());
    sandbox
}

fn everything(run: &Run) -> String {
    format!("{}{}", String::from_utf8_lossy(&run.stdout), run.stderr)
}

#[test]
fn nothing_below_dot_git_can_be_read() {
    let sandbox = committed_starter();
    sandbox.write(".git/token", "a: made-up-token");
    sandbox.write("kustomization.yaml", "configMapGenerator: [{name: a, files: [.git/token]}]");
    sandbox.run("kustomize .").refused(&["`.git` belongs to git"]);

    let link = sandbox.path().join("charts/storefront/settings");
    sandbox.write(TEMPLATE, "{kind: A, a: {{ .Files.Get \"settings\" | quote }}}");
    for target in ["../../.git/token".into(), "../../.git".into(), sandbox.path().join(".git/token")] {
        crate::sandbox::symlink(target, &link).unwrap();
        sandbox.run("render").refused(&["belongs to git"]);
        sandbox.run("template charts/storefront").refused(&["belongs to git"]);
        std::fs::remove_file(&link).unwrap();
    }
}

#[test]
fn a_chart_at_the_root_of_a_checkout_has_no_files_of_git() {
    let sandbox = with_echo_chart(&[]);
    sandbox.write("echo/templates/echo.yaml", "{kind: A, a: {{ len (.Files.Glob \".git/**\") }}}");
    commit_all(&sandbox.path().join("echo"));
    assert_eq!(sandbox.run("template echo").objects()[0]["a"], 0);
}

#[test]
fn no_report_lets_a_reader_test_guesses() {
    let sandbox = committed_starter();
    sandbox.write(
        TEMPLATE,
        "{apiVersion: v1, kind: Secret, metadata: {name: till}, stringData: {pin: '{{ .Values.pin }}'}}",
    );
    sandbox.run("test --update --set-string pin=1111").output();

    let secret = "--set-json 'a={\"kind\": \"Secret\", \"data\": {\"pin\": \"7305\"}}'";
    let lines = ["diff", "diff -o markdown", "diff -o json", "diff -o html", "test"]
        .map(|line| format!("{line} --set-string pin=7305"));
    for line in
        lines.into_iter().chain(["values", "explain a", "explain a.data.pin"].map(|line| format!("{line} {secret}")))
    {
        let shown = everything(&sandbox.run(&line));
        assert!(shown.contains("masked-"), "{line}: {shown}");
        assert!(!shown.contains(&sha256("7305")[..8]) && !shown.contains(&sha256("1111")[..8]), "{line}: {shown}");
    }
    let failed_test = sandbox.run("test --set-string pin=7305").differences();
    assert!(failed_test.contains("pin: masked-1") && failed_test.contains("pin: masked-2"), "{failed_test}");
}

const POLICY: &str = "apiVersion: policy.open-cluster-management.io/v1
kind: ConfigurationPolicy
metadata: {name: database}
spec:
  object-templates-raw: |
    {{`{{ range $name := list 1 2 }}`}}
    - objectDefinition:
        kind: Secret
        stringData:
          password: PASSWORD
    {{`{{ end }}`}}
";

#[test]
fn a_secret_inside_text_is_masked_and_an_older_golden_file_still_passes() {
    let sandbox = committed_starter();
    sandbox.write(TEMPLATE, POLICY.replace("PASSWORD", "made-up-password"));
    let report = sandbox.run("diff").differences();
    assert!(report.contains("password: masked-1") && !report.contains("made-up-password"), "{report}");

    // Release 0.1.0 stored the text as it is.
    sandbox.run("test --update").output();
    let mask = format!("masked-{}", &sha256("made-up-password")[..12]);
    sandbox.run("test").output();
    sandbox.edit("tests/golden/hub/storefront.yaml", &mask, "made-up-password");
    sandbox.run("test").output();

    sandbox.write(TEMPLATE, POLICY.replace("PASSWORD", "another-password"));
    assert!(!sandbox.run("test").differences().contains("-password"));
}

fn failing_with(template: &str) -> Run {
    let template = format!("{{{{ $secret := .Values.database.password }}}}\n{template}");
    let sandbox = with_echo_chart(&[("secrets.yaml", &example("secrets.yaml"))]);
    sandbox.write("echo/templates/echo.yaml", template);

    // The values come through a pipe, which the run with stand-ins cannot read again.
    let mut command = command(sandbox.path());
    command.env("SOPS_AGE_KEY", example("example-key.txt"));
    command.stdin(std::fs::File::open(sandbox.path().join("secrets.yaml")).unwrap());
    let run = run(&mut command, ["template", "echo", "-f", "-", "--output-dir", "out"]);
    assert!(!sandbox.path().join("out").exists());
    run
}

#[test]
fn an_error_shows_a_decrypted_value_in_no_form() {
    let base32 = BASE32_NOPAD.encode(PASSWORD.as_bytes());
    let forms = [("upper", PASSWORD.to_uppercase()), ("b32enc", base32), ("sha256sum", sha256(PASSWORD))];
    for (function, form) in forms {
        let computed = format!("({function} $secret)");
        let always = format!("{{{{ fail (print \"got \" {computed}) }}}}");
        let only_with_the_secret = format!("{{{{ if hasPrefix \"correct\" $secret }}}}{always}{{{{ end }}}}");
        let as_invalid_yaml = format!("{{{{ {computed} }}}}: a: b");
        for (template, words) in [(&always, "got "), (&only_with_the_secret, "withheld"), (&as_invalid_yaml, "YAML")] {
            let run = failing_with(template);
            run.refused(&[words, "echo.yaml:2"]);
            assert!(!run.stderr.contains(&form[..7]), "{template}: {}", run.stderr);
        }
    }
}

#[test]
fn a_message_that_the_template_spells_out_is_not_withheld() {
    failing_with("{{ if hasPrefix \"correct\" $secret }}{{ fail \"choose a better one\" }}{{ end }}")
        .refused(&["error: choose a better one"]);
}

#[test]
fn the_lock_and_the_mirror_hold_no_token() {
    let sandbox = Sandbox::new();
    let web = Web::serving(sandbox.path().join("www"));
    let url = format!("{}/objects.yaml?token=made-up-token", web.url);
    with_remote_file(&sandbox, "one", &url);
    let printed = ["lock one", "vendor mirror one"].map(|line| everything(&remote::run(&sandbox, line))).concat();

    let folder = sandbox.path().join("mirror").join(web.host.replace(':', "_"));
    let lock = sandbox.read("one/pattern.lock");
    let [name] = &files_in(&folder)[..] else { panic!("one file is vendored") };
    assert!(![&printed, &lock, name].iter().any(|text| text.contains("made-up-token")), "{printed}{lock}{name}");
    let offline = || run_in(&sandbox.path().join("one"), "kustomize . --offline --mirror '*=../mirror'");
    assert_eq!(offline().names(), ["ConfigMap/one"]);

    // What release 0.1.0 stored still serves, and `lock` takes the token out.
    std::fs::rename(folder.join(name), folder.join("objects.yaml?token=made-up-token")).unwrap();
    sandbox.edit("one/pattern.lock", name, "objects.yaml?token=made-up-token");
    assert_eq!((offline().names(), &*offline().stderr), (vec!["ConfigMap/one".into()], ""));
    remote::run(&sandbox, "lock one --check").output();
    remote::run(&sandbox, "lock one").output();
    assert_eq!(sandbox.read("one/pattern.lock"), lock);
}

#[test]
fn the_cache_serves_a_chart_only_for_the_address_and_login_that_fetched_it() {
    let sandbox = Sandbox::new();
    let private = Web::start(|request| match (&*request.path, request.header("authorization")) {
        (_, "") => Reply::status(401),
        ("/index.yaml", _) => Reply::ok(index(&["1.0.0"], "")),
        _ => Reply::ok(archive("1.0.0")),
    });
    let with_login = format!("template app --repo http://one:login@{}", private.host);
    assert_version(&remote::run(&sandbox, &with_login), "1.0.0");
    assert_version(&remote::run(&sandbox, &format!("{with_login} --offline")), "1.0.0");

    remote::run(&sandbox, &format!("template app --repo {} --offline", private.url)).refused(&["offline"]);
    remote::run(&sandbox, &format!("PATTERN_ALLOW_HOSTS=example.com {with_login} --offline")).refused(&["offline"]);

    // This server knows the chart's digest, and does not have the chart.
    let other = Web::start(|request| match &*request.path {
        "/index.yaml" => Reply::ok(index(&["1.0.0"], "")),
        _ => Reply::status(404),
    });
    remote::run(&sandbox, &format!("template app --repo {}", other.url)).refused(&["404"]);
}
