//! The one HTTP client. Every hop of every request passes the run's [`Policy`]; credentials stay with the origin
//! that they were meant for; an answer is whole or an error. Nothing is built before the first request.

mod address;
mod connection;
mod curves;
mod hosts;
mod message;
mod progress;
mod tls;
mod verifier;

use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use rustls::{CertificateError, ClientConfig};
use ureq::Agent;
use ureq::http::Method;
use ureq::unversioned::resolver::DefaultResolver;

pub use self::address::{Address, Origin, escape, split_port};
use self::connection::Route;
pub use self::hosts::{AllowedHosts, DOCKER_HUB, is_docker_hub};
pub use self::message::{Request, Response, basic};
pub use self::tls::Tls;
use super::{resolver, variable};
use crate::model::{Error, Limit, Limits, Memo, Result, error, parallel};

const MOST_REDIRECTS: usize = 10;
const MOST_ATTEMPTS: u32 = 4;
/// The pause before the first retry; it doubles each time.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A server that keeps sending gets this many time-outs for its whole answer.
pub(super) const TIMEOUTS_PER_ANSWER: u32 = 20;

/// What a run may contact, and how patiently.
#[derive(Clone)]
pub struct Policy {
    pub offline: bool,
    /// Allows HTTP without TLS beyond loopback.
    pub plain_http: bool,
    /// `None` allows all.
    pub allowed_hosts: Option<AllowedHosts>,
    /// How long a server may stay silent, or ask us to wait.
    pub timeout: Duration,
    pub limits: Limits,
}

pub struct Client {
    policy: Policy,
    /// An origin that the operator named, which need not be among the allowed hosts too.
    service: Option<Origin>,
    /// The service is Vault or the like: see [`Client::for_secret_store`].
    is_for_secret_store: bool,
    /// Replaces the proxy variables.
    proxy: Option<String>,
    tls: Tls,
    tls_config: OnceLock<Result<Arc<ClientConfig>>>,
    agents: Memo<Origin, Result<(Agent, Route)>>,
}

/// Why an attempt gave no answer.
enum Failure {
    Lasting(Error),
    Passing(Error),
    Silence(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Lasting(error)
    }
}

impl Client {
    pub fn new(policy: Policy, tls: Tls) -> Client {
        Client {
            policy,
            service: None,
            is_for_secret_store: false,
            proxy: None,
            tls,
            tls_config: OnceLock::new(),
            agents: Memo::default(),
        }
    }

    pub(super) fn for_service(self, origin: Origin) -> Client {
        Client { service: Some(origin), ..self }
    }

    /// Marks the service as Vault or the like. If its address says `http://`, the operator has chosen that for this one
    /// service. And a standby server may send a request on, with its login, to a host that the operator named or allowed.
    pub(super) fn for_secret_store(self) -> Client {
        Client { is_for_secret_store: true, ..self }
    }

    pub(super) fn through(self, proxy: Option<String>) -> Client {
        Client { proxy, ..self }
    }

    /// The answer, of any status, after redirects and retries.
    pub fn send(&self, request: &Request) -> Result<Response> {
        let mut request = request.clone();
        let first = request.address.clone();
        for hop in 0..=MOST_REDIRECTS {
            let on_the_way = |error: Error| if hop == 0 { error } else { error.note(format!("`{first}` leads there")) };
            self.permit(&request.address).map_err(on_the_way)?;
            let response = self.with_retries(&request).map_err(on_the_way)?;
            let is_redirect = matches!(response.status, 301..=303 | 307 | 308);
            let Some(location) = response.header("location").filter(|_| is_redirect) else { return Ok(response) };
            let next = request.address.follow(location)?;
            if next.origin != request.address.origin && self.is_for_secret_store {
                self.check_active_server(&first, &next)?;
            } else if next.origin != request.address.origin {
                // A body can be a login.
                if request.method == Method::POST {
                    return Err(error!("`{first}` redirects to `{}`, where its request is not sent", next.origin));
                }
                request.secret_headers.clear();
            }
            if response.status == 303 && request.method == Method::POST {
                (request.method, request.body) = (Method::GET, Bytes::new());
            }
            request.address = next;
        }
        Err(error!("`{first}` redirects more than {MOST_REDIRECTS} times"))
    }

    /// Fails unless a secret store's standby server may hand our login on to `next`.
    fn check_active_server(&self, first: &Address, next: &Address) -> Result<()> {
        if first.origin.is_secure && !next.origin.is_secure {
            return Err(error!("`{first}` redirects to `{next}`, which has no TLS, so the login is not sent there"));
        }
        let is_listed = self.policy.allowed_hosts.as_ref().is_some_and(|hosts| hosts.allows(&next.origin));
        if is_listed || next.origin.host == first.origin.host {
            return Ok(());
        }
        Err(error!("`{first}` redirects to `{}`, where the login is not sent", next.origin).hint(format!(
            "if that is the active server, name it in the address, or add `{}` to `PATTERN_ALLOW_HOSTS`",
            next.origin.host
        )))
    }

    /// Fails if this run may not contact the address.
    pub fn permit(&self, address: &Address) -> Result<()> {
        let (origin, policy) = (&address.origin, &self.policy);
        let is_allowed = policy.allowed_hosts.as_ref().is_none_or(|hosts| hosts.allows(origin));
        let is_service = self
            .service
            .as_ref()
            .is_some_and(|own| own == origin || (self.is_for_secret_store && own.host == origin.host));
        let is_plain_by_choice = self.is_for_secret_store && self.service.as_ref().is_some_and(|own| !own.is_secure);
        if policy.offline {
            Err(error!("`{address}` is not contacted, because this run is offline").into_outage())
        } else if !is_allowed && !is_service {
            Err(error!("the host `{origin}` is not allowed, so `{address}` is not contacted")
                .into_unavailable()
                .hint(format!("the operator can add `{}` to `PATTERN_ALLOW_HOSTS`", origin.host)))
        } else if !origin.is_secure && !origin.is_loopback() && !policy.plain_http && !is_plain_by_choice {
            Err(error!("`{address}` is plain HTTP, which anyone on the way can read and change")
                .into_unavailable()
                .hint("use `https://`, or accept that with `--plain-http` or `PATTERN_PLAIN_HTTP=1`"))
        } else {
            Ok(())
        }
    }

    fn with_retries(&self, request: &Request) -> Result<Response> {
        let mut attempt = 1;
        loop {
            let is_last = attempt == MOST_ATTEMPTS;
            let usual_pause = FIRST_PAUSE * (1 << (attempt - 1));
            let pause = match self.attempt(request) {
                Ok(response) if !is_last && response.is_outage() => {
                    let asked = response.header("retry-after").and_then(retry_after);
                    if let Some(asked) = asked.filter(|asked| *asked > self.policy.timeout) {
                        return Err(response.refusal().note(format!("it asks to wait {} s", asked.as_secs())));
                    }
                    asked.unwrap_or(usual_pause)
                }
                Ok(response) => return Ok(response),
                Err(Failure::Passing(_)) if !is_last => usual_pause,
                // Each silence costs a whole time-out, and Argo CD's own is not long.
                Err(Failure::Silence(_)) if attempt == 1 => usual_pause,
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(error) | Failure::Silence(error)) => {
                    return Err(error.note(format!("it was tried {attempt} times")).into_outage());
                }
            };
            std::thread::sleep(pause);
            attempt += 1;
        }
    }

    fn attempt(&self, request: &Request) -> Result<Response, Failure> {
        parallel::expect_waiting();
        let address = &request.address;
        let (agent, route) = self.agents.get(address.origin.clone(), || self.agent(&address.origin))?;
        let mut builder = route.request_for(address)?.method(request.method.clone());
        for (name, value) in request.headers.iter().chain(&request.secret_headers) {
            builder = builder.header(*name, value);
        }
        let unsendable = |_| error!("a header for `{address}` holds a line break or another control character");
        let answer = match request.method {
            Method::POST => agent.run(builder.body(&request.body[..]).map_err(unsendable)?),
            _ => agent.run(builder.body(()).map_err(unsendable)?),
        };
        let (head, body) = answer.map_err(|cause| self.failure(address, cause))?.into_parts();
        let is_gzip = request.is_compressed && head.headers.get("content-encoding").is_some_and(|name| name == "gzip");
        let body = match request.method {
            Method::HEAD => Bytes::new(),
            _ => self.read(address, body, is_gzip && head.status == 200)?,
        };
        Ok(Response { status: head.status.as_u16(), headers: head.headers, body, address: address.clone() })
    }

    fn read(&self, address: &Address, body: ureq::Body, is_gzip: bool) -> Result<Bytes, Failure> {
        let limits = &self.policy.limits;
        let within_limit = |size: usize| limits.check(Limit::DownloadBytes, size, &format!("`{address}` grows"));
        let length = body.content_length();
        let announced = usize::try_from(length.unwrap_or(0)).unwrap_or(usize::MAX);
        within_limit(announced)?;
        let sent = progress::bar(address, length).wrap_read(body.into_reader());
        let reader: Box<dyn Read> =
            if is_gzip { Box::new(flate2::read::MultiGzDecoder::new(sent)) } else { Box::new(sent) };
        let mut bytes = Vec::with_capacity(announced);
        let read = reader.take((limits.get(Limit::DownloadBytes) as u64).saturating_add(1)).read_to_end(&mut bytes);
        read.map_err(|cause| self.failure(address, cause.into()))?;
        within_limit(bytes.len())?;
        Ok(bytes.into())
    }

    fn agent(&self, origin: &Origin) -> Result<(Agent, Route)> {
        resolver::prepare();
        let route = Route::to(origin, self.proxy.clone().or_else(|| hosts::proxy_for(origin, variable)))?;
        let needs_tls = origin.is_secure || route.has_secure_proxy();
        let tls = needs_tls.then(|| self.tls_config.get_or_init(|| self.tls.config()).clone()).transpose()?;
        let is_service = self.is_for_secret_store || self.service.as_ref() == Some(origin);
        let server_name = self.tls.server_name.as_deref().filter(|_| is_service);
        let connector = connection::connector(origin, &route, tls, server_name)?;

        let timeout = Some(self.policy.timeout);
        let config = Agent::config_builder()
            .user_agent(concat!("pattern/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(route.tunnel())
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout)
            .timeout_global(Some(self.policy.timeout * TIMEOUTS_PER_ANSWER));
        Ok((Agent::with_parts(config.build(), connector, DefaultResolver::default()), route))
    }

    fn failure(&self, address: &Address, cause: ureq::Error) -> Failure {
        let unreachable = |why: &dyn std::fmt::Display| error!("cannot reach `{address}`: {why}");
        match cause {
            ureq::Error::Timeout(_) => Failure::Silence(error!("`{address}` timed out").hint(format!(
                "a server may be silent for {} s; `--http-timeout` or `PATTERN_HTTP_TIMEOUT` changes that",
                self.policy.timeout.as_secs_f64()
            ))),
            ureq::Error::Io(cause) if is_cut_off(&cause) => {
                Failure::Passing(error!("the answer of `{address}` was cut off"))
            }
            ureq::Error::Io(cause) => Failure::Lasting(match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(fault)) => unreachable(&cause).hint(advice_for(fault)),
                Some(_) => unreachable(&cause),
                None => unreachable(&cause).into_outage(),
            }),
            cause
            @ (ureq::Error::HostNotFound | ureq::Error::ConnectionFailed | ureq::Error::ConnectProxyFailed(_)) => {
                Failure::Lasting(unreachable(&cause).into_outage())
            }
            other => Failure::Lasting(unreachable(&other)),
        }
    }
}

/// What to do about a certificate that was refused.
fn advice_for(fault: &CertificateError) -> &'static str {
    use CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext};
    match fault {
        Expired | ExpiredContext { .. } => "the server's owner must renew its certificate",
        NotValidForName | NotValidForNameContext { .. } => "use a name that the certificate lists in `subjectAltName`",
        _ => "if a private authority signed its certificate, name that with `--ca-file`",
    }
}

fn is_cut_off(cause: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(cause.kind(), UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe)
}

/// Seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    value.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(until.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    })
}
