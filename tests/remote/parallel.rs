//! Downloads do not wait for each other, however few cores there are.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::lock::{chart, write_group};
use super::{archive, assert_version, index, run};
use crate::sandbox::Sandbox;
use crate::web::{Reply, Web};

const VERSIONS: [&str; 8] = ["1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0", "7.0.0", "8.0.0"];

/// Holds answers back until five requests are waiting, and refuses them if that does not happen.
#[derive(Default)]
struct Gate(Mutex<usize>, Condvar);

impl Gate {
    fn pass(&self, reply: Reply) -> Reply {
        let mut count = self.0.lock().unwrap();
        *count += 1;
        self.1.notify_all();
        let waited = self.1.wait_timeout_while(count, Duration::from_secs(20), |count| *count < 5).unwrap().1;
        if waited.timed_out() { Reply::status(400) } else { reply }
    }
}

#[test]
fn applications_fetch_their_charts_together() {
    let gate = Gate::default();
    let web = Web::start(move |request| match request.path.strip_prefix("/app-") {
        None => Reply::ok(index(&VERSIONS, "")),
        // The first download is what tells the run to use more threads.
        Some("1.0.0.tgz") => Reply::ok(archive("1.0.0")),
        Some(file) => gate.pass(Reply::ok(archive(file.trim_end_matches(".tgz")))),
    });
    let (sandbox, names) = (Sandbox::new(), ["a", "b", "c", "d", "e", "f", "g", "h"]);
    let applications: Vec<_> = names.into_iter().zip(VERSIONS.map(|version| chart(&web, version))).collect();
    write_group(&sandbox, "hub", &applications);
    assert_version(&run(&sandbox, "render --cluster hub"), "8.0.0");
    assert_eq!(web.paths().len(), 1 + VERSIONS.len());
}

#[test]
fn a_kustomization_fetches_its_resources_together() {
    let gate = Gate::default();
    let web = Web::start(move |request| {
        gate.pass(Reply::ok(format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app-{}\n",
            &request.path[1..6]
        )))
    });
    let resources = VERSIONS.map(|version| format!("- {}/{version}.yaml\n", web.url)).concat();
    let sandbox = Sandbox::with(&[("kustomization.yaml", &format!("resources:\n{resources}"))]);
    assert_eq!(run(&sandbox, "kustomize").names(), VERSIONS.map(|version| format!("ConfigMap/app-{version}")));
    assert_eq!(web.paths().len(), VERSIONS.len());
}
