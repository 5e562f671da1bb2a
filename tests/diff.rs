//! `pattern diff`, on the pattern that `pattern init` writes. `real/reports.rs` shows the results to a browser.

use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox, commit_all, run_in};
use crate::sops::{IN_BASE64, PASSWORD, example};

pub const GLOBAL: &str = "values/values-global.yaml";
const EXTRA: &str = "charts/storefront/templates/extra.yaml";
/// Each would end, or start, something in one of the formats.
pub const HOSTILE: [&str; 7] = [
    "</script><script>document.title='taken'</script>",
    "```",
    "</details><img src=x onerror=\"document.title='taken'\">",
    "]]><injected/>",
    "` | @team **bold** [link](https://example.com) &amp; '",
    "\x1b[2J\x07\0\r",
    "\u{202e}\u{85}\u{ffff}",
];
/// The same, as reports show them.
pub const SPELT_OUT: [&str; 2] = [r"\u{1b}[2J\u{7}\u{0}\r", r"\u{202e}\u{85}\u{ffff}"];

/// The clusters `hub` and `oslo`, each with `site-config` and `storefront`.
pub fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    commit_all(sandbox.path());
    sandbox
}

pub fn add_store(sandbox: &Sandbox, name: &str) {
    sandbox.write(
        &format!("values/clusters/{name}.yaml"),
        sandbox.read("values/clusters/oslo.yaml").replace("oslo", name),
    );
}

fn config_map(name: &str, data: &Value) -> String {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    let escaped =
        |character: char| if character.is_ascii() { character.into() } else { format!("\\u{:04x}", character as u32) };
    format!("---\n{}\n", object.to_string().chars().map(escaped).collect::<String>())
}

/// Hostile text in a value, a key, a changed and a removed object's name, and a cluster's name.
pub fn hostile_shop() -> Sandbox {
    let (sandbox, name) = (shop(), HOSTILE.concat());
    add_store(&sandbox, "far");
    std::fs::rename(
        sandbox.path().join("values/clusters/far.yaml"),
        sandbox.path().join("values/clusters/<b>`&\"|.yaml"),
    )
    .unwrap();
    sandbox
        .write(EXTRA, config_map(&name, &json!({"text": "a\nb\n"})) + &config_map(&format!("old {name}"), &json!({})));
    sandbox.run("test --update").output();
    commit_all(sandbox.path());
    sandbox.write(EXTRA, config_map(&name, &json!({"text": HOSTILE.join("\n") + "\n", "```": "```"})));
    sandbox
}

fn report(sandbox: &Sandbox, flags: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("diff -o json {flags}")).differences()).unwrap()
}

#[track_caller]
fn assert_failed(run: &Run, words: &[&str]) {
    assert_eq!((run.code, run.stdout.len()), (Some(2), 0), "{run:?}");
    words.iter().for_each(|word| assert!(run.stderr.contains(word), "the message lacks {word:?}:\n{}", run.stderr));
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "this lacks {part:?}:\n{text}"));
}

#[test]
fn a_change_to_many_clusters_shows_once_below_its_consequences() {
    let sandbox = shop();
    sandbox.edit("values/values-global.yaml.j2", "host: shop", "host: store");
    sandbox.edit("values/values-hub.yaml", "replicas: 3", "replicas: 4");
    sandbox.remove("charts/storefront/templates/service.yaml");
    let expected = "\
Consequences
  removal   Service storefront in storefront on hub, oslo: it stays behind until somebody syncs with pruning
  access    Ingress storefront in storefront on hub, oslo: it is reachable from outside, at `store.‹localClusterDomain›`

storefront on hub, oslo
  - Service storefront (removed)  ← charts/storefront/templates/service.yaml:1 (removed)
  ~ Ingress storefront  ← values/values-global.yaml.j2:2
      spec:
        rules:
          - …
    -       host: shop.‹localClusterDomain›
    +       host: store.‹localClusterDomain›

storefront on hub
  ~ Deployment storefront  ← values/values-hub.yaml:18
      spec:
    -   replicas: 3
    +   replicas: 4

3 objects changed, 2 removed across 2 clusters (HEAD → working tree)
";
    assert_eq!(sandbox.run("diff").differences(), expected);
    assert_eq!(sandbox.run("diff -j 1").differences(), expected);
}

#[test]
fn key_order_formatting_and_comments_are_no_change() {
    let sandbox = shop();
    sandbox.edit(
        "charts/storefront/templates/service.yaml",
        "apiVersion: v1\nkind: Service",
        "kind: 'Service' # yes\napiVersion: v1",
    );
    sandbox.edit(
        "charts/storefront/templates/service.yaml",
        "- port: 80\n      targetPort: http",
        "- {targetPort: http, port: 80}",
    );
    assert_eq!(sandbox.run("diff").output(), "No changes on 2 clusters (HEAD → working tree)\n");
    for format in ["markdown", "html"] {
        assert_holds(&sandbox.run(&format!("diff -o {format}")).output(), &["No changes on 2 clusters"]);
    }
}

#[test]
fn random_values_the_clock_and_the_commit_are_no_change() {
    let sandbox = shop();
    sandbox.write(EXTRA, config_map("a", &json!({"a": "{{ randAlphaNum 20 }} {{ uuidv4 }} {{ now }}"})));
    commit_all(sandbox.path());
    sandbox.write("notes.txt", "");
    commit_all(sandbox.path());
    sandbox.run("diff HEAD~1").output();
}

#[test]
fn clusters_and_applications_may_be_on_one_side_only() {
    let sandbox = shop();
    add_store(&sandbox, "bergen");
    sandbox.remove("values/clusters/oslo.yaml");
    sandbox.edit("values/values-hub.yaml", "site-config:\n      name: site-config", "settings:\n      name: settings");
    let text = sandbox.run("diff").differences();
    let headings = [
        "storefront on bergen (new cluster)\n",
        "storefront on oslo (removed cluster)\n",
        "settings on hub (new application)\n",
        "site-config on hub (removed application)\n",
    ];
    assert_holds(&text, &headings);
    assert_holds(&text, &["listed at the top: 2 removal\n", "\n1 cluster added: bergen\n1 cluster removed: oslo\n"]);
    let clusters = report(&sandbox, "")["clusters"].take();
    assert_eq!([0, 1, 2].map(|index| &clusters[index]["status"]), ["added", "changed", "removed"]);
    assert_holds(&sandbox.run("diff --cluster oslo").differences(), &["removed on 1 cluster"]);
}

#[test]
fn the_first_commit_of_a_pattern_adds_everything() {
    let sandbox = Sandbox::with(&[("notes.txt", "")]);
    commit_all(sandbox.path());
    sandbox.run("init").output();
    assert_holds(&sandbox.run("diff").differences(), &["2 clusters added: hub, oslo"]);
}

#[test]
fn an_object_is_the_same_across_api_versions_but_not_across_namespaces() {
    let sandbox = shop();
    sandbox.edit("charts/storefront/templates/ingress.yaml", "k8s.io/v1", "k8s.io/v2");
    assert_holds(
        &sandbox.run("diff").differences(),
        &[
            "~ Ingress storefront  ← charts/storefront/templates/ingress.yaml:1\n    - apiVersion: networking.k8s.io/v1\n",
        ],
    );
    sandbox.edit("values/values-hub.yaml", "namespace: shop", "namespace: mall");
    assert_holds(
        &sandbox.run("diff").differences(),
        &["- Service shop/storefront (removed)", "+ Service mall/storefront (added)"],
    );
}

#[test]
fn a_removal_says_when_the_object_will_stay() {
    let sandbox = shop();
    let kept = "apiVersion: v1\nkind: Secret\nmetadata: {name: b, annotations: {argocd.argoproj.io/sync-options: 'A=b, Prune=false'}}";
    sandbox.write(EXTRA, config_map("a", &json!({})) + "---\n" + kept);
    commit_all(sandbox.path());
    sandbox.remove(EXTRA);
    sandbox.write("charts/site-config/templates/extra.yaml", config_map("a", &json!({})));
    assert_holds(
        &sandbox.run("diff").differences(),
        &["ConfigMap a (moves to site-config)", "Secret b (stays: it has Prune=false)"],
    );
}

#[test]
fn clusters_that_the_hub_serves_share_their_changes() {
    let sandbox = shop();
    for name in ["bergen", "lund"] {
        sandbox.write(
            &format!("values/clusters/{name}.yaml"),
            format!("clusterGroup: edge\ndestination: {{name: {name}}}\nlocalClusterDomain: apps.{name}.example.com\n"),
        );
    }
    commit_all(sandbox.path());
    sandbox.edit("values/values-edge.yaml", "offlineCheckout: true", "offlineCheckout: false");
    assert_holds(&sandbox.run("diff").differences(), &["site-config on bergen, lund, oslo\n"]);
    assert_eq!(
        report(&sandbox, "")["changes"][0]["places"][0],
        json!({"cluster": "bergen", "application": "bergen-site-config"})
    );
}

#[test]
fn json_has_exact_values_and_a_version() {
    let sandbox = shop();
    sandbox.edit(GLOBAL, "2.4.1", "2.5.0");
    sandbox.edit("values/values-global.yaml.j2", "host: shop", "host: store");
    let report = report(&sandbox, "");
    assert_eq!(
        [&report["formatVersion"], &report["from"], &report["to"]],
        [&json!(1), &json!("HEAD"), &json!("working tree")]
    );
    assert_eq!(report["objects"], json!({"changed": 4, "added": 0, "removed": 0}));
    let unchanged =
        json!({"name": "shop-hub", "status": "unchanged", "objects": {"changed": 0, "added": 0, "removed": 0}});
    assert_eq!(report["clusters"][0]["applications"][0], unchanged);
    let image = |version| format!("registry.example.com/shop/storefront:{version}");
    let expected = json!({
        "action": "changed", "apiVersion": "apps/v1", "kind": "Deployment", "namespace": "", "name": "storefront",
        "places": [{"cluster": "hub", "application": "storefront"}, {"cluster": "oslo", "application": "storefront"}],
        "fields": [{"path": "/spec/template/spec/containers/0/image", "before": image("2.4.1"), "after": image("2.5.0")}],
        "causes": [{"file": GLOBAL, "line": 15, "isRemoved": false}],
        "diff": format!(
            "  spec:\n    template:\n      spec:\n        containers:\n          - name: web\n-           image: {}\n+           image: {}\n",
            image("2.4.1"), image("2.5.0")
        ),
    });
    assert_eq!(report["changes"][0], expected);
    let hosts = [1, 2].map(|index| &report["changes"][index]["fields"][0]["after"]);
    assert_eq!(hosts, ["store.apps.hub.example.com", "store.apps.oslo.example.com"]);
}

#[test]
fn revisions_ranges_and_what_ifs_choose_the_sides() {
    let sandbox = shop();
    let git = git2::Repository::open(sandbox.path()).unwrap();
    let head = || git.head().unwrap().peel_to_commit().unwrap();
    git.branch("topic", &head(), false).unwrap();
    sandbox.edit(GLOBAL, "2.4.1", "trunk");
    commit_all(sandbox.path());
    git.branch("trunk", &head(), false).unwrap();
    git.set_head("refs/heads/topic").unwrap();
    sandbox.edit(GLOBAL, "trunk", "topic");
    commit_all(sandbox.path());
    sandbox.edit(GLOBAL, "topic", "draft");
    let cases = [
        ("", "topic draft"),
        ("trunk", "trunk draft"),
        ("trunk...", "2.4.1 draft"),
        ("trunk..topic", "trunk topic"),
        ("topic...trunk", "2.4.1 trunk"),
        ("HEAD~1 --rev trunk", "2.4.1 trunk"),
        ("HEAD . --set storefront.version=dream", "topic dream"),
    ];
    for (flags, expected) in cases {
        let field = report(&sandbox, flags)["changes"][0]["fields"][0].take();
        let tags = ["before", "after"].map(|side| field[side].as_str().unwrap().rsplit(':').next().unwrap());
        assert_eq!(tags.join(" "), expected, "{flags}");
    }
}

#[test]
fn flags_narrow_the_fleet_and_the_applications() {
    let sandbox = shop();
    sandbox.edit("values/values-hub.yaml", "replicas: 3", "replicas: 4");
    let codes = |lines: &[&str]| {
        lines.iter().map(|flags| sandbox.run(&format!("diff {flags}")).code.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(codes(&["--all", "--cluster hub", "-g hub", "--shard 1/2", "--app storefront"]), [1; 5]);
    assert_eq!(
        codes(&["--cluster oslo", "-g edge", "--shard 2/2", "--app site-config", "--skip-app storefront"]),
        [0; 5]
    );
    assert_holds(
        &sandbox.run("diff --facts values/clusters/hub.yaml").differences(),
        &["1 object changed on 1 cluster"],
    );
    assert_holds(&run_in(&sandbox.path().join("charts/storefront"), "diff").differences(), &["on 1 of 2 clusters"]);
}

#[test]
fn breaking_an_application_fails_and_repairing_it_does_not() {
    let sandbox = shop();
    sandbox.write(EXTRA, "{{ fail \"broken\" }}");
    let run = sandbox.run("diff");
    assert_eq!(run.code, Some(2));
    assert_holds(&run.stderr, &["broken", "extra.yaml:1", "2 clusters"]);
    assert_holds(&String::from_utf8_lossy(&run.stdout), &["broken by this change", "storefront on hub, oslo"]);

    commit_all(sandbox.path());
    assert_holds(&sandbox.run("diff").output(), &["broken, and not touched by the change"]);
    sandbox.remove(EXTRA);
    assert_holds(&sandbox.run("diff").differences(), &["repaired by this change", "storefront on hub, oslo"]);
}

#[test]
fn a_comparison_that_cannot_start_exits_with_2_and_prints_nothing() {
    let sandbox = shop();
    assert_failed(&sandbox.run("diff no-such-branch"), &["no revision `no-such-branch`"]);
    assert_failed(&sandbox.run("diff --cluster olso"), &["did you mean `oslo`"]);
    assert_failed(&sandbox.run("diff --app nothing"), &["no cluster has an application `nothing`"]);
    assert_failed(&sandbox.run("diff ../shop"), &["the revision comes first"]);
    let bare = Sandbox::new();
    assert_failed(&bare.run("diff"), &["git repository"]);
    commit_all(bare.path());
    assert_failed(&bare.run("diff"), &["neither a pattern nor a chart"]);
}

#[test]
fn a_plain_chart_is_compared_case_by_case() {
    let sandbox = shop();
    sandbox.write("charts/storefront/ci/small-values.yaml", "");
    sandbox.write("charts/storefront/ci/large-values.yaml", "storefront: {replicas: 9}");
    commit_all(sandbox.path());
    sandbox.edit("charts/storefront/values.yaml", "replicas: 1", "replicas: 2");
    assert_holds(
        &sandbox.run("diff HEAD charts/storefront").differences(),
        &["storefront on small\n", "on 1 of 2 cases"],
    );
}

#[test]
fn secrets_are_masked_unless_they_are_asked_for() {
    let sandbox = shop();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: hunter2}\n";
    sandbox.write(EXTRA, secret);
    commit_all(sandbox.path());
    sandbox.write("values/values-oslo.yaml", example("secrets.yaml"));
    sandbox.write("key.txt", example("example-key.txt"));
    let leak = json!({"a": "{{ (.Values.database).password }} {{ (.Values.database).password | toString | b64enc }}"});
    sandbox.write(EXTRA, secret.replace("hunter2", "hunter3") + &config_map("leak", &leak));
    for format in ["text", "markdown", "json", "html"] {
        let output = sandbox.run(&format!("SOPS_AGE_KEY_FILE=key.txt diff --full -o {format}")).differences();
        assert_holds(&output, &["masked-", "encrypted-"]);
        assert!(
            ["hunter", "f52fbd32b2b3", PASSWORD, IN_BASE64].iter().all(|secret| !output.contains(secret)),
            "{output}"
        );
    }
    assert_holds(&sandbox.run("SOPS_AGE_KEY_FILE=key.txt diff --show-secrets").differences(), &["hunter3", PASSWORD]);
}

#[test]
#[cfg_attr(windows, ignore = "needs a file name that Windows forbids")]
fn colour_is_for_terminals_and_only_ours() {
    let sandbox = hostile_shop();
    let text = |variables| sandbox.run(&format!("{variables} diff")).differences();
    assert_eq!(
        ["", "CLICOLOR_FORCE=1", "CLICOLOR_FORCE=1 NO_COLOR=1"].map(|variables| text(variables).contains('\x1b')),
        [false, true, false]
    );
    let coloured = text("CLICOLOR_FORCE=1");
    assert_holds(&coloured, &SPELT_OUT);
    assert!(!coloured.contains("\x1b[2J") && !coloured.contains(['\r', '\0', '\x07', '\u{202e}', '\u{85}']));
}

#[test]
#[cfg_attr(windows, ignore = "needs a file name that Windows forbids")]
fn hostile_text_opens_no_tag() {
    let sandbox = hostile_shop();
    let page = sandbox.run("diff -o html").differences();
    assert_eq!(
        [page.matches("<script").count(), page.matches("</script").count(), page.matches("<img").count()],
        [1, 1, 0]
    );
    let comment = sandbox.run("diff -o markdown").differences();
    let outside_fences: String = comment.split("\n```").step_by(2).collect();
    assert!(
        ["<script", "<img", "<b>`", "@team", "**bold", "]]>"].iter().all(|part| !outside_fences.contains(part)),
        "{comment}"
    );
    assert_eq!(report(&sandbox, "")["changes"][1]["name"], HOSTILE.concat());
}

#[test]
fn markdown_fits_a_comment_and_says_what_it_cut() {
    let sandbox = shop();
    let objects = |prefix: &str, count: usize, text: &str| {
        (0..count).map(|number| config_map(&format!("{prefix}-{number}"), &json!({"text": text}))).collect::<String>()
    };
    let cases = [
        (objects("a", 1, &"line\n".repeat(20_000)), "Cut to fit a comment: 19806 lines of long diffs."),
        (objects("a", 1, &"é".repeat(70_000)), " bytes … é"),
        (objects("a", 600, "short"), "Cut to fit a comment: the diffs of "),
    ];
    for (template, note) in cases {
        sandbox.write(EXTRA, template);
        let comment = sandbox.run("diff --cluster hub -o markdown").differences();
        assert!(
            comment.len() <= 65_000
                && comment.starts_with("<!-- pattern diff -->\n")
                && comment.ends_with("</details>\n\n")
        );
        assert_holds(&comment, &[note]);
    }
    assert!(sandbox.run("diff --cluster hub -o markdown --full").differences().len() > 65_536);
    commit_all(sandbox.path());
    sandbox.write(EXTRA, objects("b", 600, "short"));
    let comment = sandbox.run("diff -o markdown").differences();
    assert!(comment.len() <= 65_000);
    assert_holds(&comment, &["> **Consequences:** 1200 removal\n", " and 597 more in "]);
}

#[test]
fn a_change_to_the_whole_fleet_is_the_last_to_be_cut() {
    let sandbox = shop();
    let crowd: String = (0..600).map(|number| config_map(&format!("a-{number}"), &json!({}))).collect();
    sandbox.write(
        "charts/site-config/templates/crowd.yaml",
        format!("{{{{ if .Values.isCrowded }}}}\n{crowd}{{{{ end }}}}"),
    );
    sandbox.write("values/values-oslo.yaml", "isCrowded: true");
    sandbox.edit(GLOBAL, "2.4.1", "2.5.0");
    assert_holds(
        &sandbox.run("diff -o markdown").differences(),
        &["Cut to fit a comment: the diffs of", "storefront:2.5.0"],
    );
}
