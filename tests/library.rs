//! The public surface.

use pattern::{Pattern, check_golden_files};

use crate::diff::{GLOBAL, assert_holds, shop};
use crate::sandbox::Sandbox;

#[test]
fn it_renders_what_the_program_prints() {
    let sandbox = shop();
    let pattern = Pattern::open(sandbox.path()).unwrap();
    let (group, cluster) = std::thread::scope(|scope| {
        let group = scope.spawn(|| pattern.render_group("edge"));
        (group.join().unwrap().unwrap(), pattern.render_cluster("oslo").unwrap())
    });
    assert_eq!(group.yaml(), sandbox.run("render -g edge").output());
    assert_eq!(cluster.yaml(), sandbox.run("render --cluster oslo").output());
    assert_eq!(cluster.warnings().count(), 0);

    sandbox.remove("values/clusters/oslo.yaml");
    let made_up = Pattern::open(sandbox.path()).unwrap().render_group("edge").unwrap();
    assert!(made_up.warnings().next().unwrap().starts_with("made-up facts stand in"));
}

#[test]
fn an_error_reads_like_the_programs_report() {
    let sandbox = shop();
    let error = Pattern::open(sandbox.path()).unwrap().render_cluster("olso").err().unwrap();
    assert_holds(&format!("{error:?}"), &["there is no cluster `olso`\n", "did you mean `oslo`"]);
    assert_holds(&Pattern::open(Sandbox::new().path()).err().unwrap().to_string(), &["neither a pattern nor a chart"]);
    sandbox.edit(GLOBAL, "2.4.1", "2.5.0");
    let report = check_golden_files(sandbox.path()).unwrap_err().to_string();
    assert_holds(&report, &["+           image: registry.example.com/shop/storefront:2.5.0\n", "FAILED: 2 of 6"]);
}
