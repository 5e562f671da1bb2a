//! Git over SSH, against OpenSSH's own server and agent.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::git::{commit, server};
use super::{output_of, tool_in};
use crate::remote::assert_version;
use crate::sandbox::{Run, Sandbox};

/// The sandbox's repositories behind `sshd`. The sandbox is the user's home too.
pub struct Ssh {
    pub sandbox: Sandbox,
    port: u16,
    user: String,
}

impl Ssh {
    /// The server has three host keys, and accepts the keys that [`Ssh::add_key`] makes.
    pub fn start(more_settings: &str) -> Ssh {
        let sandbox = Sandbox::with(&[(".ssh/config", "GlobalKnownHostsFile none\n"), ("authorized", "")]);
        let top = sandbox.path().display().to_string();
        let mut settings =
            format!("{more_settings}\nAuthorizedKeysFile {top}/authorized\nStrictModes no\nPermitUserRC no\n");
        settings += &format!("SetEnv \"PATH={}\"\n", std::env::var("PATH").unwrap());
        for kind in ["ed25519", "ecdsa", "rsa"] {
            tool_in(&sandbox, &format!("ssh-keygen -q -t {kind} -N '' -f host-{kind}"));
            settings += &format!("HostKey {top}/host-{kind}\n");
        }
        sandbox.write("sshd_config", settings);

        // Each connection gets a server of its own, as from inetd, so that no port is handed over and nothing lingers.
        let program = PathBuf::from(tool_in(&sandbox, "sh -c 'command -v sshd'").trim());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().map(OwnedFd::from) {
                let mut sshd = Command::new(&program);
                sshd.args(["-i", "-f", &format!("{top}/sshd_config"), "-E", &format!("{top}/sshd.log")]);
                sshd.stdin(socket.try_clone().unwrap()).stdout(socket).stderr(Stdio::null());
                std::thread::spawn(move || sshd.status().unwrap());
            }
        });

        let user = tool_in(&sandbox, "id -un").trim().to_owned();
        commit(&sandbox, "1.0.0");
        Ssh { sandbox, port, user }
    }

    /// A server that the user knows, and has a key for.
    pub fn ready() -> Ssh {
        let ssh = Ssh::start("");
        ssh.trust("host-ed25519");
        ssh.add_key(".ssh/id_ed25519", "-t ed25519 -N ''");
        ssh
    }

    fn add_key(&self, path: &str, flags: &str) {
        tool_in(&self.sandbox, &format!("ssh-keygen -q {flags} -f {path}"));
        self.sandbox.write("authorized", self.sandbox.read("authorized") + &self.sandbox.read(&format!("{path}.pub")));
    }

    fn trust(&self, key: &str) {
        let line = format!("[127.0.0.1]:{} {}", self.port, self.sandbox.read(&format!("{key}.pub")));
        self.sandbox.write(".ssh/known_hosts", line);
    }

    pub fn url(&self, repository: &str) -> String {
        format!("ssh://{}@127.0.0.1:{}{}/{repository}", self.user, self.port, self.sandbox.path().display())
    }

    /// Runs a command with an empty cache. Only this server is allowed, so that HTTPS is not tried in its place.
    pub fn run(&self, line: &str) -> Run {
        let (home, cache) = (self.sandbox.path().display(), tempfile::tempdir().unwrap());
        let network =
            format!("PATTERN_CACHE_DIR={} PATTERN_ALLOW_HOSTS=127.0.0.1:{}", cache.path().display(), self.port);
        self.sandbox.run(&format!("HOME={home} {network} {line}"))
    }

    fn build(&self, variables: &str, url: &str) -> Run {
        self.sandbox.write("top/kustomization.yaml", format!("resources: [\"{url}//app?ref=main\"]"));
        self.run(&format!("{variables} kustomize top"))
    }

    fn build_base(&self, variables: &str) -> Run {
        self.build(variables, &self.url("team/base"))
    }
}

struct Agent(Child);

impl Agent {
    /// It listens on `agent` in the sandbox.
    fn holding(sandbox: &Sandbox, key: &str) -> Agent {
        let socket = sandbox.path().join("agent");
        let mut agent = Agent(
            Command::new("ssh-agent").args(["-D", "-s", "-a"]).arg(&socket).stdout(Stdio::piped()).spawn().unwrap(),
        );
        BufReader::new(agent.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        output_of(Command::new("ssh-add").env("SSH_AUTH_SOCK", socket), [sandbox.path().join(key)]);
        agent
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs OpenSSH, git and openssl"]
fn a_render_over_ssh_equals_the_one_over_https() {
    let ssh = Ssh::ready();
    // It is larger than the window of an SSH channel.
    tool_in(&ssh.sandbox, "openssl rand -out team/base/noise 3000000");
    let middle = commit(&ssh.sandbox, "1.1.0");
    commit(&ssh.sandbox, "2.0.0");
    let web = server(&ssh.sandbox);

    for (revision, version) in [("HEAD", "2.0.0"), ("v1.0.0", "1.0.0"), ("1.*", "1.1.0"), (&middle[..8], "1.1.0")] {
        let render = |url: &str, variables: &str| {
            let source = format!("{{repoURL: '{url}', path: app, targetRevision: '{revision}'}}");
            let head = "apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}";
            ssh.sandbox.write(
                "top/a.yaml",
                format!("{{{head}, spec: {{destination: {{name: in-cluster}}, source: {source}}}}}"),
            );
            ssh.run(&format!("{variables} render top --application top/a.yaml --app a --ca-file ca.pem"))
        };
        let over_ssh = render(&ssh.url("team/base"), "");
        let over_https = render(&format!("{}/team/base", web.url), &format!("PATTERN_ALLOW_HOSTS={}", web.host));
        assert_version(&over_ssh, version);
        assert_eq!(over_ssh.output(), over_https.output(), "{revision}");
    }

    ssh.sandbox.write(
        "helmfile.yaml",
        format!("releases: [{{name: a, chart: 'git::{}@app?ref=v1.1.0'}}]", ssh.url("team/base")),
    );
    assert_version(&ssh.run("helmfile template"), "1.1.0");

    assert_version(&ssh.build_base("PATTERN_CACHE_DIR=kept"), "2.0.0");
    assert_version(&ssh.build_base("PATTERN_CACHE_DIR=kept PATTERN_OFFLINE=1"), "2.0.0");
    ssh.build_base("PATTERN_CACHE_DIR=kept PATTERN_ALLOW_HOSTS=").refused(&["is not allowed", "PATTERN_ALLOW_HOSTS"]);
    ssh.build_base("PATTERN_LIMITS=download-bytes=1M").refused(&["download-bytes"]);
    ssh.build("", &ssh.url("team/it's;absent"))
        .refused(&["does not hand out", "it's;absent' does not appear to be a git"]);
}

#[test]
#[ignore = "needs OpenSSH and git"]
fn keys_come_from_files_and_from_the_agent() {
    let ssh = Ssh::start("");
    ssh.trust("host-ed25519");
    ssh.build_base("").refused(&["there is no SSH key"]);

    for (index, flags) in
        ["-t ed25519", "-t ecdsa -b 521", "-t rsa", "-t rsa -m PEM", "-t ecdsa -m PKCS8"].iter().enumerate()
    {
        ssh.add_key(&format!("key-{index}"), &format!("{flags} -N ''"));
        ssh.sandbox.write(".ssh/config", format!("IdentityFile ~/key-{index}\n"));
        assert_version(&ssh.build_base(""), "1.0.0");
    }

    tool_in(&ssh.sandbox, "ssh-keygen -q -t ed25519 -N '' -f stranger");
    ssh.sandbox.write(".ssh/config", "IdentityFile ~/stranger\n");
    let refusal = ssh.build_base("");
    refusal.refused(&["accepts none of the SSH keys", "stranger`"]);
    assert!(!refusal.stderr.contains(&ssh.sandbox.read("stranger").lines().nth(2).unwrap()[..20]));

    let _agent = Agent::holding(&ssh.sandbox, "key-2");
    assert_version(&ssh.build_base("SSH_AUTH_SOCK=agent"), "1.0.0");
    ssh.sandbox.write(".ssh/config", "IdentityFile ~/stranger\nIdentitiesOnly yes\n");
    ssh.build_base("SSH_AUTH_SOCK=agent").refused(&["accepts none"]);

    tool_in(&ssh.sandbox, "ssh-keygen -q -p -N passphrase -f key-2");
    ssh.sandbox.write(".ssh/config", "IdentityFile ~/key-2\nIdentitiesOnly yes\n");
    ssh.build_base("").refused(&["key-2` has a passphrase", "ssh-add"]);
    assert_version(&ssh.build_base("SSH_AUTH_SOCK=agent"), "1.0.0");
}

#[test]
#[ignore = "needs OpenSSH and git"]
fn only_a_listed_host_key_is_accepted() {
    let ssh = Ssh::ready();
    for kind in ["ed25519", "ecdsa", "rsa"] {
        ssh.trust(&format!("host-{kind}"));
        assert_version(&ssh.build_base(""), "1.0.0");
    }
    tool_in(&ssh.sandbox, "ssh-keygen -q -H -f .ssh/known_hosts");
    assert!(ssh.sandbox.read(".ssh/known_hosts").starts_with("|1|"));
    assert_version(&ssh.build_base(""), "1.0.0");

    ssh.sandbox.write(".ssh/known_hosts", format!("@revoked * {0}* {0}", ssh.sandbox.read("host-ed25519.pub")));
    ssh.build_base("").refused(&["is revoked", "known_hosts:1"]);

    ssh.trust(".ssh/id_ed25519");
    let changed = ssh.build_base("");
    changed.refused(&["has changed", "known_hosts:1"]);
    assert!(!changed.stderr.contains("HTTPS"), "{}", changed.stderr);

    // The key is listed for the usual port only.
    ssh.sandbox.write(".ssh/known_hosts", format!("127.0.0.1 {}", ssh.sandbox.read("host-ed25519.pub")));
    ssh.sandbox.write(".ssh/config", "GlobalKnownHostsFile none\nStrictHostKeyChecking no\n");
    let fingerprint = tool_in(&ssh.sandbox, "ssh-keygen -l -f host-ed25519.pub");
    ssh.build_base("").refused(&["is unknown", fingerprint.split(' ').nth(1).unwrap(), "ssh-keyscan"]);
}

#[test]
#[ignore = "needs OpenSSH and git"]
fn the_configuration_names_the_host_the_user_the_port_and_the_key() {
    // It has only what Azure DevOps offers.
    let ssh = Ssh::start("KexAlgorithms diffie-hellman-group-exchange-sha256\nCiphers aes256-ctr\nMACs hmac-sha2-256");
    ssh.trust("host-rsa");
    ssh.add_key("work-key", "-t ed25519 -N ''");
    let block =
        format!("Host wo?k !other\r\n  HostName=127.0.0.1\r\n\tuser {}\r\n  Port {} # ours\r\n", ssh.user, ssh.port);
    ssh.sandbox.write(".ssh/hosts/work", block + "  IdentityFile \"~/%n-key\"\r\n");
    let config = "Include hosts/*\nHost other\n  ProxyCommand false\nHost *\n  User nobody\n";
    ssh.sandbox.write(".ssh/config", config);

    let path = ssh.sandbox.path().join("team/base").display().to_string();
    assert_version(&ssh.build("", &format!("ssh://work{path}")), "1.0.0");
    assert_version(&ssh.build("", &format!("{}@work:{path}", ssh.user)), "1.0.0");

    for (lines, words) in [
        ("ProxyCommand nc %h %p", ["`ProxyCommand`", "config:7"]),
        ("ProxyJump gate", ["`ProxyJump`", "config:7"]),
        ("Match exec true\nProxyJump gate", ["`Match exec`", "config:8"]),
    ] {
        ssh.sandbox.write(".ssh/config", format!("{config}Match host 127.*\n{lines}\n"));
        ssh.build("", &format!("ssh://work{path}")).refused(&words);
    }
}

#[test]
#[ignore = "needs OpenSSH and git"]
fn a_silent_server_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let ssh = Ssh { port: silent.local_addr().unwrap().port(), ..Ssh::ready() };
    ssh.build_base("PATTERN_HTTP_TIMEOUT=0.3").refused(&["timed out", "PATTERN_HTTP_TIMEOUT"]);
}
