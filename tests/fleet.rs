//! Many clusters in one run: `--all`, `--shard` and `--output-dir`.

use std::fs;

use serde_json::Value;

use crate::render::{items, small_pattern};
use crate::sandbox::Sandbox;

/// Clusters `c00`, `c01`, …, each of which has its own colour.
fn fleet(count: usize) -> Sandbox {
    let sandbox = small_pattern();
    sandbox.write("values-hub.yaml.j2", "colour: {{ facts.extra.colour }}\n");
    for number in 0..count {
        let facts = format!("clusterGroup: hub\nextra: {{colour: colour-{number}}}\n");
        sandbox.write(&format!("clusters/c{number:02}.yaml"), facts);
    }
    sandbox
}

#[test]
fn the_fleet_is_each_cluster_alone_and_the_shards_are_the_fleet() {
    let sandbox = fleet(40);
    let clusters = |flag: &str| {
        let output: Value = serde_json::from_str(&sandbox.run(&format!("render -o json {flag}")).output()).unwrap();
        output["clusters"].as_object().unwrap().clone()
    };
    let all = clusters("--all");
    assert_eq!(all.len(), 40);
    for name in ["c00", "c17", "c39"] {
        assert_eq!(all[name]["items"], Value::from(items(&sandbox, &format!("--cluster {name}"))));
    }
    let shards = [1, 2, 3].map(|index| clusters(&format!("--shard {index}/3")));
    assert_eq!(shards.each_ref().map(|shard| shard.len()), [14, 13, 13]);
    assert_eq!(shards.into_iter().flatten().collect::<serde_json::Map<_, _>>(), all);
}

#[test]
fn without_cluster_files_each_group_is_a_cluster() {
    let sandbox = small_pattern();
    sandbox.write("values-edge.yaml", "clusterGroup: {name: edge, namespaces: [a]}\n");
    sandbox.write("values-AWS.yaml", "colour: orange\n");
    let output = sandbox.run("render --all").output();
    let mut names: Vec<&str> = output.lines().filter_map(|line| line.strip_prefix("# Cluster: ")).collect();
    names.dedup();
    assert_eq!(names, ["edge", "hub"]);
}

#[test]
fn one_failing_cluster_prints_nothing_and_writes_nothing() {
    let sandbox = fleet(40);
    sandbox.run("render --all --output-dir out").output();
    let before = sandbox.read("out/c00/web.yaml");
    sandbox.write("clusters/c00.yaml", "clusterGroup: hub\nextra: {colour: changed}\n");
    sandbox.write("clusters/c39.yaml", "clusterGroup: hub\n");
    sandbox.run("render --all").refused(&["cluster `c39`", "values-hub.yaml.j2:1"]);
    sandbox.run("render --all --output-dir out").refused(&["cluster `c39`"]);
    assert_eq!(sandbox.read("out/c00/web.yaml"), before);
    assert_eq!(fs::read_dir(sandbox.path().join("out")).unwrap().count(), 40);
}

#[test]
fn an_output_folder_loses_only_the_stale_files_that_we_wrote() {
    let sandbox = fleet(3);
    let exists = |path: &str| sandbox.path().join(path).exists();
    sandbox.run("render --all --output-dir out").output();
    assert!(sandbox.read("out/c01/web.yaml").contains("colour: colour-1"));
    sandbox.write("out/c01/notes.yaml", "mine: true\n");
    sandbox.write("out/c01/copy.yaml", sandbox.read("out/c01/web.yaml"));
    for gone in ["c01", "c02"] {
        fs::remove_file(sandbox.path().join(format!("clusters/{gone}.yaml"))).unwrap();
    }
    sandbox.run("render --cluster c00 --output-dir out").output();
    assert!(exists("out/c02/web.yaml"));
    sandbox.run("render --all --output-dir out").output();
    let files = ["c00/web.yaml", "c01/notes.yaml", "c01/copy.yaml", "c01/web.yaml", "c02"];
    assert_eq!(files.map(|file| exists(&format!("out/{file}"))), [true, true, true, false, false]);

    sandbox.write("out/c00/web.yaml", "mine: true\n");
    sandbox.run("render --all --output-dir out").refused(&["web.yaml", "not written by pattern"]);
}
