//! The user's SSH keys, from the agent and from files, and the login with them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::client::{Handle, Handler};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::{AgentClient, AgentStream};
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, decode_secret_key};

use super::Target;
use crate::model::{Error, error};
use crate::system::variable;

const USUAL_KEY_FILES: [&str; 3] = ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"];

type Agent = AgentClient<Box<dyn AgentStream + Send + Unpin>>;

/// The keys to offer to one server, in the order in which they are tried.
pub(super) struct Keys {
    agent: Option<Agent>,
    keys: Vec<Key>,
    /// What was found and cannot be used, for the message if no key is accepted.
    remarks: Vec<String>,
}

enum Key {
    InAgent(PublicKey),
    InFile(PathBuf, Arc<PrivateKey>),
}

impl Keys {
    pub async fn find(target: &Target) -> Keys {
        let mut found = Keys { agent: None, keys: Vec::new(), remarks: Vec::new() };
        let mut in_agent = found.ask_agent(target).await;

        let named = target.config.all("identityfile");
        let mut in_files = Vec::new();
        for written in if named.is_empty() { &USUAL_KEY_FILES[..] } else { &named } {
            let path = target.expand(written);
            let public = public_key_beside(&path);
            let held = in_agent.iter().position(|key| Some(key.key_data()) == public.as_ref().map(PublicKey::key_data));
            match held {
                Some(index) => found.keys.push(Key::InAgent(in_agent.remove(index))),
                None if named.is_empty() && !path.exists() => {}
                None => in_files.extend(found.read_file(path)),
            }
        }

        // A server takes only a few attempts, so the keys that the user named for it come before the agent's others.
        if !named.is_empty() {
            found.keys.append(&mut in_files);
        }
        if !target.config.first("identitiesonly").is_some_and(|value| value.eq_ignore_ascii_case("yes")) {
            found.keys.extend(in_agent.into_iter().map(Key::InAgent));
        }
        found.keys.append(&mut in_files);

        if target.config.first("certificatefile").is_some() {
            found.remarks.push("`CertificateFile` is not supported".into());
        }
        for name in ["GIT_SSH_COMMAND", "GIT_SSH"].into_iter().filter(|name| variable(name).is_some()) {
            found.remarks.push(format!("`{name}` is not supported, since it names a program; use `~/.ssh/config`"));
        }
        found
    }

    async fn ask_agent(&mut self, target: &Target) -> Vec<PublicKey> {
        let socket = match target.config.first("identityagent") {
            Some("none") => None,
            None | Some("SSH_AUTH_SOCK") => variable("SSH_AUTH_SOCK").map(PathBuf::from).or_else(usual_agent),
            Some(written) => match written.strip_prefix('$') {
                Some(name) => variable(name.trim_matches(['{', '}'])).map(PathBuf::from),
                None => Some(target.expand(written)),
            },
        };
        let Some(socket) = socket else { return Vec::new() };

        let identities = match connect_to_agent(&socket).await {
            Ok(agent) => self.agent.insert(agent).request_identities().await,
            Err(cause) => Err(cause),
        };
        let mut keys = Vec::new();
        match identities {
            Err(cause) => self.remarks.push(format!("the agent at `{}` does not answer: {cause}", socket.display())),
            Ok(identities) => {
                for identity in identities {
                    match identity {
                        AgentIdentity::PublicKey { key, .. } => keys.push(key),
                        _ => self.remarks.push("the agent holds a certificate, which is not supported".into()),
                    }
                }
            }
        }
        keys
    }

    fn read_file(&mut self, path: PathBuf) -> Option<Key> {
        let problem = match std::fs::read_to_string(&path) {
            Err(cause) => format!("cannot be read: {cause}"),
            Ok(text) => match decode_secret_key(text.trim_start_matches('\u{feff}'), None) {
                Ok(key) => return Some(Key::InFile(path, Arc::new(key))),
                Err(cause) if matches!(cause, russh::keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") => {
                    "has a passphrase; add it to the agent with `ssh-add`".into()
                }
                Err(_) => "is no private key in the format of OpenSSH or PEM".into(),
            },
        };
        self.remarks.push(format!("`{}` {problem}", path.display()));
        None
    }

    /// The error for a user who has no key that we can offer, if that is so.
    pub fn lack(&self) -> Option<Error> {
        self.keys.is_empty().then(|| self.explained(error!("there is no SSH key to log in with")))
    }

    /// Offers each key until the server accepts one. The inner error says that it accepted none.
    pub async fn log_in<H: Handler>(
        &mut self,
        session: &mut Handle<H>,
        target: &Target,
    ) -> Result<Result<(), Error>, russh::Error> {
        let mut tried = Vec::new();
        for key in std::mem::take(&mut self.keys) {
            // After a few refusals the server hangs up.
            if session.is_closed() {
                break;
            }
            let is_rsa = match &key {
                Key::InAgent(key) => key.algorithm().is_rsa(),
                Key::InFile(_, key) => key.algorithm().is_rsa(),
            };
            let hash = if is_rsa {
                session.best_supported_rsa_hash().await?.flatten().or(Some(HashAlg::Sha256))
            } else {
                None
            };

            let is_accepted = match key {
                Key::InAgent(key) => {
                    tried.push(format!("{} from the agent", key.fingerprint(HashAlg::Sha256)));
                    let agent = self.agent.as_mut().expect("the key came from the agent");
                    let verdict = session.authenticate_publickey_with(&target.user, key, hash, agent).await;
                    verdict.is_ok_and(|verdict| verdict.success())
                }
                Key::InFile(path, key) => {
                    tried.push(format!("`{}`", path.display()));
                    let verdict =
                        session.authenticate_publickey(&target.user, PrivateKeyWithHashAlg::new(key, hash)).await;
                    verdict.is_ok_and(|verdict| verdict.success())
                }
            };
            if is_accepted {
                return Ok(Ok(()));
            }
        }
        let error =
            error!("`{target}` accepts none of the SSH keys").note(format!("these were tried: {}", tried.join(", ")));
        Ok(Err(self.explained(error)))
    }

    fn explained(&self, error: Error) -> Error {
        let error = self.remarks.iter().fold(error, |error, remark| error.note(remark));
        error
            .into_unavailable()
            .hint("add a key to the agent with `ssh-add`, or name it as `IdentityFile` in `~/.ssh/config`")
    }
}

/// The public half of a key file, which tells whether the agent holds that key. `IdentityFile` may name either half.
fn public_key_beside(path: &Path) -> Option<PublicKey> {
    let read = |path: &Path| std::fs::read_to_string(path).ok();
    let in_own_file = |path: &Path| PublicKey::from_openssh(read(path)?.trim()).ok();
    // OpenSSH's format keeps the public half outside of what a passphrase encrypts.
    let in_private_file = || Some(PrivateKey::from_openssh(read(path)?).ok()?.public_key().clone());
    in_own_file(&path.with_added_extension("pub")).or_else(|| in_own_file(path)).or_else(in_private_file)
}

/// Windows has an agent at a fixed place, and no variable for it.
fn usual_agent() -> Option<PathBuf> {
    cfg!(windows).then(|| PathBuf::from(r"\\.\pipe\openssh-ssh-agent"))
}

#[cfg(unix)]
async fn connect_to_agent(socket: &Path) -> Result<Agent, russh::keys::Error> {
    Ok(AgentClient::connect_uds(socket).await?.dynamic())
}

#[cfg(windows)]
async fn connect_to_agent(pipe: &Path) -> Result<Agent, russh::keys::Error> {
    Ok(AgentClient::connect_named_pipe(pipe).await?.dynamic())
}
