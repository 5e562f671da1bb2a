//! Tests against real servers and tools. They are ignored unless asked for, and fail if a tool is missing:
//!
//! ```sh
//! PATH=$(.ci/install-tools):$PATH cargo test -- --ignored
//! ```

mod admission;
mod argocd;
mod aws;
mod browser;
mod certificates;

mod cluster;
mod editor;
mod git;
mod helm_secrets;
mod helmfile;
mod key_services;
mod registry;
mod release;
mod remote_plugin;
mod reports;
mod sops;
mod ssh;
mod submodules;
mod tls;
mod vault;
mod workflow;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::sandbox::{Sandbox, project};

/// A server from `.ci/servers`, on a free loopback port. It stops when this is dropped.
pub struct Server {
    script: Child,
    variables: BTreeMap<String, String>,
}

const EXPORTED: [&str; 5] = ["AWS_ENDPOINT_URL", "REGISTRY", "VAULT_ADDR", "VAULT_TOKEN", "KUBECONFIG"];

impl Server {
    /// `kind` is `registry`, `registry-token`, `vault`, `aws` or `kube`.
    pub fn start(kind: &str) -> Server {
        // The command tells the variables, then waits for the end of its input.
        let tell = EXPORTED.map(|name| format!("echo \"${name}\"")).join("; ");
        let mut command = Command::new(project(".ci/servers"));
        command.args([kind, "--", "sh", "-c", &format!("{tell}; cat")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        for name in EXPORTED {
            command.env_remove(name);
        }
        let mut script = command.spawn().expect("`.ci/servers` needs python3");
        let told = BufReader::new(script.stdout.take().unwrap()).lines().map(Result::unwrap);
        let variables: BTreeMap<_, _> =
            EXPORTED.map(String::from).into_iter().zip(told).filter(|(_, value)| !value.is_empty()).collect();
        let server = Server { script, variables };
        assert!(!server.variables.is_empty(), "the {kind} server did not start; see `.ci/install-tools`");
        server
    }

    /// One of the variables that the server exports, such as `REGISTRY` or `VAULT_ADDR`.
    pub fn variable(&self, name: &str) -> &str {
        &self.variables[name]
    }

    /// A real tool that knows where this server is.
    pub fn tool(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.envs(&self.variables);
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.script.stdin.take());
        self.script.wait().unwrap();
    }
}

/// What a real tool prints. It must be installed, and succeed.
#[track_caller]
pub fn output_of<S: AsRef<OsStr>>(tool: &mut Command, arguments: impl IntoIterator<Item = S>) -> String {
    let output = tool.args(arguments).output();
    let name = tool.get_program().display();
    let output = output.unwrap_or_else(|cause| panic!("cannot run `{name}` ({cause}); see `.ci/install-tools`"));
    assert!(output.status.success(), "`{name}` failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A real tool's command line, run in the sandbox, which is its home too.
pub fn tool_in(sandbox: &Sandbox, line: &str) -> String {
    let words = shlex::split(line).unwrap();
    let mut command = Command::new(&words[0]);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", sandbox.path());
    output_of(command.current_dir(sandbox.path()), &words[1..])
}
