//! The reports of `diff` and `test`, as a real browser and GitHub's Markdown parser read them.

use serde_json::json;

use super::browser::Browser;
use super::tool_in;
use crate::diff::{GLOBAL, HOSTILE, SPELT_OUT, add_store, assert_holds, hostile_shop, shop};
use crate::sandbox::{Sandbox, commit_all};

fn open(sandbox: &Sandbox, page: &str) -> Browser {
    sandbox.write("page.html", page);
    Browser::open(&sandbox.path().join("page.html"))
}

/// Every hostile text is there to read, and none of them has become an element.
#[track_caller]
fn assert_only_text(browser: &mut Browser, scripts: usize) {
    let text = browser.texts("body").concat();
    assert_holds(&text, &HOSTILE[..5]);
    assert_holds(&text, &[SPELT_OUT[0], SPELT_OUT[1], "<b>`&\"|"]);
    assert_eq!(browser.evaluate("document.querySelectorAll('img, injected, a[href^=http]').length"), 0);
    assert_eq!(browser.evaluate("[document.scripts.length, document.title == 'taken']"), json!([scripts, false]));
    assert!(browser.complaints().is_empty(), "{:?}", browser.complaints());
}

#[test]
#[ignore = "needs chromium"]
fn the_grid_opens_into_the_diffs() {
    let sandbox = shop();
    ["bergen", "lund", "turku"].iter().for_each(|name| add_store(&sandbox, name));
    commit_all(sandbox.path());
    sandbox.edit(GLOBAL, "2.4.1", "2.5.0");
    sandbox.edit("values/clusters/lund.yaml", "NOK", "SEK");
    sandbox.remove("charts/storefront/templates/service.yaml");
    let mut browser = open(&sandbox, &sandbox.run("diff -o html").differences());
    assert_eq!(browser.texts("h1"), ["6 objects changed, 5 removed across 5 clusters"]);
    assert_eq!(
        browser.texts("aside li"),
        [
            "removal Service storefront in storefront on bergen, hub, lund, oslo, turku: it stays behind until somebody syncs with pruning",
            "restart Deployment storefront in storefront on bergen, lund, oslo, turku: its pods are replaced all at once, for a change of image",
            "restart Deployment storefront in storefront on hub: its pods are replaced, for a change of image",
        ]
    );
    assert_eq!(browser.texts("thead th"), ["cluster", "site-config", "storefront", "(root)"]);
    assert_eq!(browser.texts("tbody tr"), ["bergen, hub and 2 more·~1-1·", "lund~1~1-1·"]);
    let all = ["Service storefront", "Deployment storefront", "ConfigMap site-config"];
    assert_eq!(browser.texts(".object b"), all);

    browser.follow("tbody tr:last-child td a");
    assert_eq!(browser.texts(".object b"), ["ConfigMap site-config"]);
    assert_eq!(browser.texts("mark"), ["NOK", "SEK"]);
    assert_eq!(browser.texts("#shown"), ["1 of 3 distinct changes: site-config on lund"]);
    browser.follow("thead th:nth-child(3) a");
    assert_eq!(browser.texts(".object b"), all[..2]);
    assert_eq!(browser.texts("del").len(), 1);
    browser.click("section summary");
    assert_holds(&browser.texts("del").concat(), &["kind: Service"]);

    browser.follow("#all");
    assert_eq!(browser.texts(".object b"), all);
    browser.click("input");
    browser.type_text("2.5.0");
    assert_eq!(browser.texts(".object b"), ["Deployment storefront"]);
    assert!(browser.complaints().is_empty(), "{:?}", browser.complaints());
}

#[test]
#[ignore = "needs chromium"]
fn hostile_text_stays_text_in_the_page() {
    let sandbox = hostile_shop();
    assert_only_text(&mut open(&sandbox, &sandbox.run("diff -o html").differences()), 1);
}

#[test]
#[ignore = "needs chromium and cmark-gfm"]
fn hostile_text_stays_text_in_markdown_and_junit() {
    let sandbox = hostile_shop();
    sandbox.edit("values/values-hub.yaml", "replicas: 3", "replicas: 4");
    sandbox.write("comment.md", sandbox.run("diff -o markdown").differences());
    let page = tool_in(&sandbox, "cmark-gfm --unsafe -e table -e autolink -e strikethrough comment.md");
    let mut browser = open(&sandbox, &format!("<!DOCTYPE html><meta charset=utf-8>{page}"));
    assert_only_text(&mut browser, 0);
    assert_eq!(browser.texts("tbody tr:first-child td"), ["storefront", "<b>`&\"|, hub, oslo", "1", "", "1"]);
    assert_eq!(browser.texts("strong"), ["Consequences:", "refused", "removal", "removed", "changed", "changed"]);
    assert_eq!(browser.texts("details > pre").len(), 2);

    sandbox.run("test --junit results.xml").differences();
    let xml = json!(sandbox.read("results.xml"));
    browser.evaluate(&format!("void (window.xml = new DOMParser().parseFromString({xml}, 'text/xml'))"));
    let elements = browser.evaluate("[...new Set([...xml.querySelectorAll('*')].map(element => element.localName))]");
    assert_eq!(elements, json!(["testsuites", "testsuite", "testcase", "failure"]));
    assert_eq!(browser.evaluate("xml.querySelector('testsuite').getAttribute('name')"), "<b>`&\"|");
    assert_holds(browser.evaluate("xml.querySelector('failure').textContent").as_str().unwrap(), &HOSTILE[..5]);
}
