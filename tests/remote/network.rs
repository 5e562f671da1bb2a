//! Who is contacted, and who sees a login.

use super::{archive, assert_version, index, run};
use crate::sandbox::Sandbox;
use crate::web::{Reply, Web};

/// `me:s3cret`
const LOGIN: &str = "Basic bWU6czNjcmV0";

/// A repository behind a login. `archive` answers for its archive, which the index places at `base`.
fn private(base: &str, archive: impl Fn() -> Reply + Send + Sync + 'static) -> Web {
    let index = index(&["1.0.0"], base);
    Web::start(move |request| match &*request.path {
        _ if request.header("authorization") != LOGIN => Reply::status(401),
        "/index.yaml" => Reply::ok(index.clone()),
        _ => archive(),
    })
}

fn storage() -> Web {
    Web::start(|_| Reply::ok(archive("1.0.0")))
}

#[test]
fn a_login_comes_from_flags_variables_files_or_the_address() {
    let web = private("", || Reply::ok(archive("1.0.0")));
    let (url, host) = (&web.url, &web.host);
    let helms = format!("repositories:\n- {{name: a, url: '{url}/', username: me, password: s3cret}}\n");
    let gits = format!("http://me:s3cret@{host}\n");
    for line in [
        format!("template app --repo {url} --username me --password s3cret"),
        format!("template app --repo http://me:s3cret@{host}"),
        format!(
            "PATTERN_AUTH_HOSTNAME_2={host} PATTERN_AUTH_USERNAME_2=me PATTERN_AUTH_PASSWORD_2=s3cret template app --repo {url}"
        ),
        format!("HOME=helm template app --repo {url}"),
        format!("HOME=git template app --repo {url}"),
    ] {
        let sandbox =
            Sandbox::with(&[("helm/.config/helm/repositories.yaml", &helms), ("git/.git-credentials", &gits)]);
        assert_version(&run(&sandbox, &line), "1.0.0");
    }
    let wrong = run(&Sandbox::new(), &format!("template app --repo http://me:wr0ng@{host}?token=t0ken"));
    wrong.refused(&["401", "PATTERN_AUTH_HOSTNAME"]);
    assert!(!wrong.stderr.contains("wr0ng") && !wrong.stderr.contains("t0ken"), "{}", wrong.stderr);
}

#[test]
fn a_login_stays_with_its_server() {
    let storage = storage();
    let elsewhere = format!("{}/", storage.url);
    let (linking, redirecting) =
        (private(&elsewhere, || Reply::status(404)), private("", move || Reply::redirect(&elsewhere)));
    for (web, flag, seen) in [
        (&linking, "", ""),
        (&redirecting, "", ""),
        (&redirecting, "--pass-credentials", ""),
        (&linking, "--pass-credentials", LOGIN),
    ] {
        let line = format!("template app --repo {} --username me --password s3cret {flag}", web.url);
        assert_version(&run(&Sandbox::new(), &line), "1.0.0");
        assert_eq!(storage.requests()[0].header("authorization"), seen);
    }
}

#[test]
fn the_allowed_hosts_hold_for_redirects_and_token_services() {
    let storage = storage();
    let (target, challenge) = (storage.url.clone(), format!("Bearer realm=\"{}/token\"", storage.url));
    let web = Web::start(move |request| match &*request.path {
        "/index.yaml" => Reply::ok(index(&["1.0.0"], "")),
        "/app-1.0.0.tgz" => Reply::redirect(&target),
        _ => Reply::status(401).header("www-authenticate", &challenge),
    });
    let (sandbox, chart) = (Sandbox::new(), format!("template app --repo {}", web.url));
    run(&sandbox, &format!("PATTERN_ALLOW_HOSTS= {chart}")).refused(&[&format!("`{}` is not allowed", web.host)]);
    assert_eq!(web.paths(), [""; 0]);
    for line in [&chart, &format!("template oci://{}/app", web.host)] {
        let refused = run(&sandbox, &format!("PATTERN_ALLOW_HOSTS={} {line}", web.host));
        refused.refused(&[&format!("`{}` is not allowed", storage.host), "PATTERN_ALLOW_HOSTS"]);
    }
    assert_eq!(storage.paths(), [""; 0]);
    assert_version(&run(&sandbox, &format!("PATTERN_ALLOW_HOSTS=127.0.0.1 {chart}")), "1.0.0");
}

#[test]
fn redirects_in_a_circle_end() {
    let web = Web::start(|_| Reply::redirect("index.yaml"));
    run(&Sandbox::new(), &format!("template app --repo {}", web.url)).refused(&["redirects more than 10 times"]);
}

#[test]
fn plain_http_beyond_loopback_needs_the_flag_and_goes_through_the_proxy() {
    let proxy = storage();
    // The short spelling is this machine too, but is not known as loopback.
    let host = proxy.host.replace("127.0.0.1", "127.1");
    let line = format!("HTTP_PROXY=http://me:s3cret@{} template http://{host}/app.tgz", proxy.host);
    run(&Sandbox::new(), &line).refused(&["plain HTTP", "--plain-http"]);
    assert_version(&run(&Sandbox::new(), &format!("{line} --plain-http")), "1.0.0");
    let request = proxy.requests().remove(0);
    assert_eq!((request.header("proxy-authorization"), &request.path), (LOGIN, &format!("http://{host}/app.tgz")));
}
