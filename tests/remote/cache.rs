//! Whatever goes wrong, the cache holds only what is sound.

use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use super::{archive, assert_version, files_in, index, run, sha256, with_charts};
use crate::sandbox::{Sandbox, command};
use crate::web::{Answer, Ending, Reply, Web};

const CONTENT: &str = "cache/sources-v1/content";

/// A repository whose first `count` answers for the archive are `fault`'s.
fn faulty(count: usize, fault: impl Fn() -> Reply + Send + Sync + 'static) -> Web {
    let asked = AtomicUsize::new(0);
    Web::start(move |request| match &*request.path {
        "/index.yaml" => Reply::ok(index(&["1.0.0"], "")),
        _ if asked.fetch_add(1, Ordering::SeqCst) < count => fault(),
        _ => Reply::ok(archive("1.0.0")),
    })
}

fn cut_off() -> Reply {
    Reply::ok(archive("1.0.0")).ending(Ending::CutOff)
}

fn stalled() -> Reply {
    Reply::ok(archive("1.0.0")).ending(Ending::Stalled)
}

fn start(sandbox: &Sandbox, web: &Web) -> Child {
    let mut command = command(sandbox.path());
    command.env("PATTERN_CACHE_DIR", "cache").args(["template", "app", "--repo", &web.url]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_passing_fault_is_retried() {
    let faults: [Answer; 4] =
        [cut_off, stalled, || Reply::status(503), || Reply::status(429).header("retry-after", "0")];
    for fault in faults {
        let web = faulty(1, fault);
        assert_version(&run(&Sandbox::new(), &format!("template app --repo {} --http-timeout 1", web.url)), "1.0.0");
        assert_eq!(web.paths(), ["/index.yaml", "/app-1.0.0.tgz", "/app-1.0.0.tgz"]);
    }
}

#[test]
fn a_lasting_fault_is_told_and_leaves_nothing_behind() {
    let faults: [(usize, Answer, &str); 8] = [
        (1, || Reply::ok(archive("6.6.6")), "does not have the digest that its repository lists"),
        (1, || cut_off().ending(Ending::Whole).header("content-length", "x"), "cannot reach"),
        (1, || Reply::ok(&archive("1.0.0")[..40]), "in 40 bytes"),
        (4, cut_off, "was cut off"),
        (2, stalled, "timed out"),
        (4, || Reply::status(429).header("retry-after", "0"), "429 Too Many Requests"),
        (1, || Reply::status(429).header("retry-after", "3600"), "it asks to wait 3600 s"),
        (1, || Reply::ok(vec![0; 5000]).ending(Ending::Unannounced), "download-bytes=4000"),
    ];
    for (count, fault, words) in faults {
        let (sandbox, web) = (Sandbox::new(), faulty(count, fault));
        let line = format!("template app --repo {} --http-timeout 1 --limit download-bytes=4K", web.url);
        run(&sandbox, &line).refused(&[words]);
        assert_eq!(files_in(&sandbox.path().join(CONTENT)), [""; 0]);
        assert_version(&run(&sandbox, &line), "1.0.0");
    }
}

#[test]
fn a_kill_in_the_middle_of_a_download_does_no_harm() {
    let (sender, started) = mpsc::channel();
    let (sandbox, web) = (Sandbox::new(), faulty(1, move || sender.send(()).map(|()| stalled()).unwrap()));
    let mut first = start(&sandbox, &web);
    started.recv().unwrap();
    first.kill().and_then(|()| first.wait()).unwrap();
    assert_eq!(files_in(&sandbox.path().join(CONTENT)), [""; 0]);
    assert_version(&run(&sandbox, &format!("template app --repo {}", web.url)), "1.0.0");
}

#[test]
fn eight_processes_fill_one_cold_cache() {
    let (sandbox, web) = (Sandbox::new(), faulty(0, cut_off));
    for child in [(); 8].map(|()| start(&sandbox, &web)) {
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(String::from_utf8_lossy(&output.stdout).contains("app-1.0.0"));
    }
    assert_eq!(files_in(&sandbox.path().join(CONTENT)), [sha256(archive("1.0.0"))]);
}

#[test]
fn a_damaged_entry_is_fetched_again() {
    let (sandbox, web) = (Sandbox::new(), faulty(0, cut_off));
    let entry = format!("{CONTENT}/{}", sha256(archive("1.0.0")));
    sandbox.write(&entry, archive("6.6.6"));
    assert_version(&run(&sandbox, &format!("template app --repo {}", web.url)), "1.0.0");
    assert_eq!(std::fs::read(sandbox.path().join(entry)).unwrap(), archive("1.0.0"));
}

#[test]
fn the_last_answer_serves_when_the_server_is_gone_until_the_cache_is_cleared() {
    let (sandbox, web) = (Sandbox::with(&[("cache/mine", "kept")]), faulty(0, cut_off));
    let line = format!("template app --repo {}", web.url);
    run(&sandbox, &format!("{line} --offline")).refused(&["offline", "--mirror"]);
    assert_version(&run(&sandbox, &line), "1.0.0");
    web.stop();
    let (stale, offline) = (run(&sandbox, &line), run(&sandbox, &format!("{line} --offline")));
    assert_version(&stale, "1.0.0");
    assert!(stale.stderr.contains("is taken as it last was"), "{}", stale.stderr);
    assert_eq!((offline.output(), &*offline.stderr), (stale.output(), ""));

    assert!(run(&sandbox, "cache").output().contains("content       1"));
    run(&sandbox, "cache clear").output();
    assert_eq!(files_in(&sandbox.path().join("cache")), ["mine"]);
    run(&sandbox, &format!("{line} --offline")).refused(&["offline"]);
}

#[test]
#[cfg_attr(windows, ignore = "Windows does not find its folders by HOME")]
fn no_home_and_nowhere_to_write_are_no_obstacle() {
    let sandbox = with_charts(&["1.0.0"]);
    let web = Web::serving(sandbox.path().join("repository"));
    let (line, top) = (format!("template app --repo {}", web.url), crate::sandbox::slashed(sandbox.path()));
    // Nobody, root included, can make a folder below a file.
    let unwritable = format!("{top}/repository/index.yaml");
    assert_version(&sandbox.run(&format!("HOME={unwritable} TMPDIR={top} {line}")), "1.0.0");
    assert_version(&sandbox.run(&format!("TMPDIR={top} {line} --offline")), "1.0.0");
    let uncached = sandbox.run(&format!("TMPDIR={unwritable} {line}"));
    assert_version(&uncached, "1.0.0");
    assert_eq!(uncached.stderr.matches("downloads are not kept").count(), 1);
}
