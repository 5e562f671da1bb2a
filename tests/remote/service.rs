//! `cmp generate --url`: whole answers pass, and nothing else does.

use crate::sandbox::{Run, Sandbox, objects};
use crate::web::{Answer, Ending, Reply, Web};

const ONE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
const AS_JSON: &str = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}"#;
const NONE: &str = r#"{"apiVersion": "v1", "kind": "List", "items": []}"#;

fn generate(web: &Web, variables: &str, flags: &str) -> Run {
    Sandbox::new().run(&format!("{variables} cmp generate --url '{}/objects/${{SERVICE}}' {flags}", web.url))
}

fn answered(reply: impl Fn() -> Reply + Send + Sync + 'static, flags: &str) -> Run {
    generate(&Web::start(move |_| reply()), "ARGOCD_ENV_SERVICE=a", flags)
}

#[test]
fn yaml_json_and_lists_are_objects() {
    let replies: [Answer; 6] = [
        || Reply::ok(ONE),
        || Reply::ok(format!("\u{feff}---\n{ONE}---\n").replace('\n', "\r\n")),
        || Reply::ok(AS_JSON),
        || Reply::ok(AS_JSON).ending(Ending::Unannounced),
        || Reply::ok(NONE.replace("[]", &format!("[{AS_JSON}]"))),
        || chunked("0\r\n\r\n"),
    ];
    for reply in replies {
        assert_eq!(answered(reply, "").objects(), objects(ONE));
    }
    assert_eq!(answered(|| Reply::ok(NONE), "--allow-empty").output(), "");
}

fn chunked(ending: &str) -> Reply {
    let body = format!("{:x}\r\n{ONE}\r\n{ending}", ONE.len());
    Reply::ok(body).header("transfer-encoding", "chunked").ending(Ending::Unannounced)
}

#[test]
fn anything_less_fails_so_that_nothing_is_pruned() {
    let faults: [(Answer, &str); 13] = [
        (|| Reply::status(404), "404 Not Found"),
        (|| Reply::status(500), "500 Internal Server Error"),
        (|| Reply::status(204), "only 200"),
        (|| Reply::ok(" \n"), "the body is empty"),
        (|| Reply::ok("# nothing today\n"), "gives no objects"),
        (|| Reply::ok(NONE), "gives no objects"),
        // The half that arrives is a manifest.
        (|| Reply::ok(format!("{ONE}---\n").repeat(2)).ending(Ending::CutOff), "was cut off"),
        (|| chunked(""), "was cut off"),
        (|| Reply::ok(ONE).ending(Ending::Unannounced), "may have been cut off"),
        (|| Reply::ok("<html>Please log in</html>"), "where an object with a `kind` belongs"),
        (|| Reply::ok(format!("{ONE}---\nerror: the database is down\n")), "has no `kind`"),
        (|| Reply::ok(r#"{"apiVersion": "v1", "kind": "Status", "metadata": {}}"#), "has no `metadata.name`"),
        (|| Reply::ok("kind: Error\n"), "has no `apiVersion`"),
    ];
    for (reply, words) in faults {
        answered(reply, "").refused(&[words]);
    }
    answered(|| Reply::ok(""), "--allow-empty").refused(&["the body is empty"]);
}

#[test]
fn a_value_stays_one_step_of_the_path() {
    let web = Web::start(|_| Reply::ok(ONE));
    generate(&web, "'ARGOCD_ENV_SERVICE=../é b?c#%2F${X}'", "").output();
    assert_eq!(web.paths(), ["/objects/..%2F%C3%A9%20b%3Fc%23%252F%24%7BX%7D"]);
    generate(&web, "ARGOCD_ENV_SERVICE=..", "").refused(&["cannot be `..`"]);
    generate(&web, "SERVICE=own", "").refused(&["no value for `SERVICE`", "plugin.env"]);
    let parameters = r#"'ARGOCD_APP_PARAMETERS=[{"name": "values", "string": "a: 1"}]' ARGOCD_ENV_SERVICE=a"#;
    generate(&web, parameters, "").refused(&["`values` has no effect"]);
    let in_host = format!("ARGOCD_ENV_HOST={} cmp generate --url 'http://${{HOST}}/a'", web.host);
    Sandbox::new().run(&in_host).refused(&["not in the host"]);
    assert_eq!(web.paths(), [""; 0]);
}

#[test]
fn only_the_named_service_is_allowed_and_gets_the_login() {
    let other = Web::start(|_| Reply::ok(ONE));
    let target = other.url.clone();
    let web = Web::start(move |_| Reply::redirect(&target));
    let variables = format!("ARGOCD_ENV_SERVICE=a PATTERN_AUTH_HOSTNAME={} PATTERN_AUTH_USERNAME=me", web.host);
    generate(&web, &variables, "").refused(&[&format!("`{}` is not allowed", other.host)]);
    generate(&web, &format!("{variables} PATTERN_ALLOW_HOSTS={}", other.host), "").output();
    assert_eq!(web.requests()[0].header("authorization"), "Basic bWU6");
    assert_eq!(other.requests().iter().map(|request| request.header("authorization")).collect::<Vec<_>>(), [""]);
}
