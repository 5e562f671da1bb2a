//! Where facts come from, and `pattern facts`.

use serde_json::{Value, json};

use crate::render::{colour, small_pattern};
use crate::sandbox::Sandbox;

#[track_caller]
fn facts(sandbox: &Sandbox, variables: &str, flags: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("{variables} facts -o json {flags}")).output()).unwrap()
}

#[test]
fn a_flag_beats_a_file_which_beats_a_variable_which_beats_the_default() {
    let sandbox = small_pattern();
    sandbox.write("mine.yaml", "clusterPlatform: GCP\n");
    let platform = |variables, flags| facts(&sandbox, variables, flags)["clusterPlatform"].clone();
    let variable = "PATTERN_FACT_CLUSTER_PLATFORM=Azure";
    assert_eq!(platform("", ""), "None");
    assert_eq!(platform(variable, ""), "Azure");
    assert_eq!(platform(variable, "--facts mine.yaml"), "GCP");
    assert_eq!(platform(variable, "--facts mine.yaml --fact clusterPlatform=AWS"), "AWS");
}

#[test]
fn facts_follow_from_one_another() {
    let all = facts(&small_pattern(), "", "--fact localClusterDomain=apps.oslo.example.net --fact kubeVersion=v1.32.7");
    let derived = ["clusterDomain", "localClusterName", "hubClusterDomain", "clusterVersion"].map(|name| &all[name]);
    assert_eq!(json!(derived), json!(["oslo.example.net", "oslo", "apps.oslo.example.net", "4.19"]));
}

#[test]
fn the_operators_namespace_follows_the_values() {
    let sandbox = Sandbox::with(&[
        (
            "values-global.yaml",
            "main: {clusterGroupName: hub, patternsOperator: {subscriptionNamespace: openshift-operators}}",
        ),
        ("values-hub.yaml", "clusterGroup: {name: hub}"),
    ]);
    assert_eq!(facts(&sandbox, "", "")["gitOpsSubNamespace"], "openshift-operators");
}

#[test]
fn two_versions_of_openshift_share_one_of_kubernetes() {
    let sandbox = small_pattern();
    for version in ["4.23", "5.0"] {
        assert_eq!(facts(&sandbox, "", &format!("--fact clusterVersion={version}"))["kubeVersion"], "1.36.0");
    }
    let origin = |version: &str| {
        let listed = sandbox.run(&format!("facts --fact kubeVersion={version}")).output();
        listed.lines().find(|line| line.contains("clusterVersion:")).unwrap().to_owned()
    };
    assert!(origin("1.36.4").contains("made up") && !origin("1.35.4").contains("made up"));
}

#[test]
fn helm_3_reads_global_values_that_are_utf_16() {
    let sandbox = Sandbox::new();
    sandbox.run("init").output();
    let render = || sandbox.run("render --cluster oslo --app storefront --helm-version 3").output();
    let before = render();
    let text = format!("\u{feff}{}", sandbox.read("values/values-global.yaml"));
    sandbox.write("values/values-global.yaml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    assert_eq!(render(), before);
}

#[test]
fn git_gives_the_remote_without_its_password_and_the_branch() {
    let sandbox = small_pattern();
    let repository = git2::Repository::init(sandbox.path()).unwrap();
    repository.set_head("refs/heads/staging").unwrap();
    repository.remote("origin", "https://robot:hunter2@git.example.org/team/demo.git").unwrap();
    let all = facts(&sandbox, "", "");
    assert_eq!(all["repoURL"], "https://git.example.org/team/demo.git");
    assert_eq!(all["targetRevision"], "staging");
}

#[test]
fn the_printed_facts_are_a_facts_file_that_freezes_no_default() {
    let (sandbox, flags) = (small_pattern(), "--fact clusterVersion=4.20 --fact 'extra.note=no: #1'");
    sandbox.write("saved.yaml", sandbox.run(&format!("facts {flags}")).output());
    assert_eq!(facts(&sandbox, "", "--facts saved.yaml"), facts(&sandbox, "", flags));
    let saved: Value = serde_yaml::from_str(&sandbox.read("saved.yaml")).unwrap();
    assert_eq!(saved, json!({"clusterVersion": "4.20", "extra": {"note": "no: #1"}}));
}

#[test]
fn a_cluster_file_reads_the_same_however_it_was_saved() {
    let clean = "clusterGroup: hub\nclusterPlatform: AWS\nclusterVersion: \"4.20\"\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [(&str, Vec<u8>); 8] = [
        ("yaml", clean.into()),
        ("yml", clean.into()),
        ("yaml", format!("\u{feff}{clean}").into()),
        ("yaml", clean.replace('\n', "\r\n").into()),
        ("yaml", utf16),
        ("yaml", clean.trim_end().replace('"', "").into()),
        ("yaml", clean.replace("AWS", "aws").into()),
        ("yaml", clean.replace(": ", ":\t").into()),
    ];
    for (extension, bytes) in forms {
        let sandbox = small_pattern();
        sandbox.write("values-AWS-4.20.yaml", "colour: orange\n");
        sandbox.write(&format!("clusters/tromsø one.{extension}"), &bytes);
        assert_eq!(colour(&sandbox, "--cluster 'tromsø one'"), "orange", "{bytes:?}");
    }
}

#[test]
fn a_wrong_fact_is_refused_with_its_line_and_the_nearest_name() {
    let sandbox = small_pattern();
    sandbox.write("mine.yaml", "clusterPlatform: AWS\nclusterVerison: 4.20\n");
    sandbox.run("render --facts mine.yaml").refused(&["mine.yaml:2", "`clusterVersion`"]);
    sandbox.write("mine.yaml", "clusterVersion: latest\n");
    sandbox.run("render --facts mine.yaml").refused(&["mine.yaml:1", "MAJOR.MINOR"]);
    sandbox.run("PATTERN_FACT_PLATFORM=AWS render").refused(&["PATTERN_FACT_PLATFORM"]);
}

#[test]
fn made_up_facts_earn_one_warning_and_stated_ones_none() {
    let sandbox = small_pattern();
    assert_eq!(sandbox.run("render").stderr.matches("made-up facts").count(), 1);
    let stated = "--fact localClusterDomain=apps.a.example.net --fact clusterPlatform=AWS --fact clusterVersion=4.20";
    assert_eq!(sandbox.run(&format!("render {stated}")).stderr, "");
}

#[test]
fn an_empty_cluster_file_is_a_cluster_of_the_hubs_group_and_says_so() {
    let sandbox = small_pattern();
    for text in ["", "# nothing yet\n"] {
        sandbox.write("clusters/new.yaml", text);
        let run = sandbox.run("render --cluster new");
        assert!(run.output().contains("# Application: demo-hub") && run.stderr.contains("`new` states no facts"));
    }
}
