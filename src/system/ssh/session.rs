//! One run of `git-upload-pack` on a server. The asynchronous runtime that russh needs lives only that long.

use std::borrow::Cow;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use russh::client::{self, Handler};
use russh::keys::{Algorithm, PublicKeyOrCertificate};
use russh::{ChannelMsg, Disconnect, Preferred, kex};

use super::Target;
use super::known_hosts::KnownKeys;
use super::login::Keys;
use crate::model::{Error, Limit, error, parallel};
use crate::system::git::fetch::{FLUSH, has_whole_listing};
use crate::system::http::TIMEOUTS_PER_ANSWER;
use crate::system::{Host, resolver};

/// So much of the server's own message is shown.
const MOST_MESSAGE_BYTES: usize = 500;

/// Why a repository could not be read over SSH.
#[derive(Debug)]
pub enum Failure {
    /// The user has no key, so no server was contacted.
    NoKey(Error),
    /// The host key has changed or is revoked. The user must look into that before anything else is tried.
    Distrusted(Error),
    Other(Error),
}

impl Failure {
    pub fn into_error(self) -> Error {
        let (Failure::NoKey(error) | Failure::Distrusted(error) | Failure::Other(error)) = self;
        error
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Other(error)
    }
}

impl From<russh::Error> for Failure {
    fn from(cause: russh::Error) -> Failure {
        Failure::Other(error!("the SSH connection failed: {cause}").into_outage())
    }
}

/// The server's list of references; or, with a `request`, what the server answers to that.
pub fn upload_pack(host: &Host, target: &Target, request: Option<&str>) -> Result<Vec<u8>, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| error!("cannot start the SSH client: {cause}"))?;
    let session = Session { host, target };
    runtime.block_on(session.within(host.timeout * TIMEOUTS_PER_ANSWER, Box::pin(session.run(request))))?
}

struct Session<'a> {
    host: &'a Host,
    target: &'a Target,
}

impl Session<'_> {
    async fn run(&self, request: Option<&str>) -> Result<Vec<u8>, Failure> {
        let target = self.target;
        let mut keys =
            self.promptly(Keys::find(target)).await.map_err(|error| error.note("the SSH agent is silent"))?;
        if let Some(error) = keys.lack() {
            return Err(Failure::NoKey(error));
        }
        self.permit()?;

        let known = KnownKeys::of(target)?;
        let mut config = client::Config::default();
        config.preferred = algorithms(&known);
        let mut connection = self.promptly(client::connect_stream(Arc::new(config), self.connect()?, known)).await??;
        self.promptly(keys.log_in(&mut connection, target)).await???;

        let channel = self.promptly(connection.channel_open_session()).await??;
        let answer = self.converse(channel, request).await;
        // The answer is whole, whether or not the server hears our goodbye.
        connection.disconnect(Disconnect::ByApplication, "", "").await.ok();
        answer
    }

    fn permit(&self) -> Result<(), Error> {
        let target = self.target;
        if self.host.offline {
            return Err(error!("`{target}` is not contacted, because this run is offline").into_outage());
        }
        let origins = target.origins();
        if self.host.allowed_hosts.as_ref().is_some_and(|hosts| !origins.iter().any(|origin| hosts.allows(origin))) {
            return Err(error!("the host `{}` is not allowed, so `{target}` is not contacted", origins[0])
                .into_unavailable()
                .hint(format!("the operator can add `{}` to `PATTERN_ALLOW_HOSTS`", target.host)));
        }
        Ok(())
    }

    fn connect(&self) -> Result<tokio::net::TcpStream, Error> {
        parallel::expect_waiting();
        resolver::prepare();
        let connect = || {
            let mut connected = Err(std::io::ErrorKind::NotFound.into());
            for address in (&*self.target.host, self.target.port).to_socket_addrs()? {
                connected =
                    connected.or_else(|_: std::io::Error| TcpStream::connect_timeout(&address, self.host.timeout));
            }
            let socket = connected?;
            socket.set_nodelay(true)?;
            socket.set_nonblocking(true)?;
            tokio::net::TcpStream::from_std(socket)
        };
        connect().map_err(|cause| error!("cannot reach `{}`: {cause}", self.target).into_outage())
    }

    /// Reads the list of references, sends the request if there is one, and reads until the command ends.
    async fn converse(
        &self,
        mut channel: russh::Channel<client::Msg>,
        request: Option<&str>,
    ) -> Result<Vec<u8>, Failure> {
        let target = self.target;
        self.promptly(channel.exec(true, target.command())).await??;

        let mut output = Vec::new();
        let mut message = Vec::new();
        let mut has_asked = false;
        let mut status = None;
        while let Some(event) = self.promptly(channel.wait()).await? {
            match event {
                ChannelMsg::Data { data } => output.extend_from_slice(&data),
                ChannelMsg::ExtendedData { data, .. } if message.len() < MOST_MESSAGE_BYTES => {
                    message.extend_from_slice(&data)
                }
                ChannelMsg::ExitStatus { exit_status } => status = Some(exit_status),
                ChannelMsg::Failure | ChannelMsg::Close => break,
                _ => {}
            }
            self.host.limits.check(Limit::DownloadBytes, output.len(), &format!("the answer of `{target}` grows"))?;

            if !has_asked && has_whole_listing(&output) {
                self.promptly(channel.data(request.unwrap_or(FLUSH).as_bytes())).await??;
                if request.is_none() {
                    return Ok(output);
                }
                output.clear();
                has_asked = true;
            }
        }

        if has_asked && (status == Some(0) || message.is_empty()) {
            return Ok(output);
        }
        message.truncate(MOST_MESSAGE_BYTES);
        let words: Vec<_> = message.fields().map(|word| word.to_str_lossy().replace(char::is_control, "")).collect();
        let error = error!("`{target}` does not hand out the repository `{}`", target.path).into_unavailable();
        Err(if words.is_empty() { error } else { error.note(format!("it says: {}", words.join(" "))) }.into())
    }

    /// Waits for one step, as long as a server may be silent.
    async fn promptly<T>(&self, step: impl Future<Output = T>) -> Result<T, Error> {
        self.within(self.host.timeout, step).await
    }

    async fn within<T>(&self, time: Duration, step: impl Future<Output = T>) -> Result<T, Error> {
        tokio::time::timeout(time, step).await.map_err(|_| {
            error!("`{}` timed out", self.target).into_outage().hint(format!(
                "a server may be silent for {} s; `--http-timeout` or `PATTERN_HTTP_TIMEOUT` changes that",
                self.host.timeout.as_secs_f64()
            ))
        })
    }
}

/// russh's algorithms, with the kinds of host key first that we can check, and with the key exchanges on NIST's curves.
fn algorithms(known: &KnownKeys) -> Preferred {
    let usual = Preferred::DEFAULT;
    // `Rsa` with no hash signs with SHA-1, which OpenSSH no longer accepts either.
    let mut host_keys: Vec<Algorithm> =
        usual.key.iter().filter(|kind| **kind != Algorithm::Rsa { hash: None }).cloned().collect();
    host_keys.sort_by_key(|kind| !known.has_kind(kind));

    let mut exchanges = usual.kex.to_vec();
    let after_curve25519 = exchanges.iter().position(|name| *name == kex::DH_GEX_SHA256).unwrap_or(0);
    let on_nist_curves = [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521];
    exchanges.splice(after_curve25519..after_curve25519, on_nist_curves);
    Preferred { key: Cow::Owned(host_keys), kex: Cow::Owned(exchanges), ..usual }
}

impl Handler for KnownKeys {
    type Error = Failure;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => self.check(key).map(|()| true),
            PublicKeyOrCertificate::Certificate(_) => Ok(false),
        }
    }
}
