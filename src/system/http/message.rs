//! Requests and answers, whole and in memory.

use bytes::Bytes;
use data_encoding::BASE64;
use ureq::http::{HeaderMap, Method, StatusCode};

use super::Address;
use crate::model::{Error, Result, error};

#[derive(Clone)]
pub struct Request {
    pub(super) method: Method,
    pub(super) address: Address,
    pub(super) headers: Vec<(&'static str, String)>,
    /// Sent to the first origin only.
    pub(super) secret_headers: Vec<(&'static str, String)>,
    pub(super) body: Bytes,
    pub(super) is_compressed: bool,
}

impl Request {
    /// A user and password in the URL become Basic credentials.
    pub fn get(url: &str) -> Result<Request> {
        Address::parse(url).map(Request::to)
    }

    pub fn to(address: Address) -> Request {
        let login = address.login().map(Vec::from);
        let (headers, secret_headers, body) = Default::default();
        let request = Request { method: Method::GET, address, headers, secret_headers, body, is_compressed: false };
        match login {
            Some(login) if login.contains(&b':') => request.authorization(basic(&login)),
            Some(user) => request.authorization(basic(&[&user[..], b":"].concat())),
            None => request,
        }
    }

    pub fn head(self) -> Request {
        Request { method: Method::HEAD, ..self }
    }

    /// It may be sent again after a failure.
    pub fn post(self, content_type: &str, body: impl Into<Bytes>) -> Request {
        Request { method: Method::POST, body: body.into(), ..self }.header("content-type", content_type)
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Request {
        self.headers.push((name, value.into()));
        self
    }

    /// A header that never follows a redirect to another host, port or scheme.
    pub fn secret_header(mut self, name: &'static str, value: impl Into<String>) -> Request {
        self.secret_headers.retain(|(other, _)| *other != name);
        self.secret_headers.push((name, value.into()));
        self
    }

    pub fn authorization(self, value: impl Into<String>) -> Request {
        self.secret_header("authorization", value)
    }

    /// Lets the server compress its answer. Not for archives, which some servers wrongly call compressed.
    pub fn compressed(self) -> Request {
        Request { is_compressed: true, ..self }.header("accept-encoding", "gzip")
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn is_authorized(&self) -> bool {
        !self.secret_headers.is_empty()
    }
}

/// The value of `Authorization` for `user:password`.
pub fn basic(login: &[u8]) -> String {
    format!("Basic {}", BASE64.encode(login))
}

pub struct Response {
    pub status: u16,
    pub body: Bytes,
    /// Who answered, after redirects.
    pub address: Address,
    pub(super) headers: HeaderMap,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// If not, the body ended with the connection, and that looks the same when a server dies halfway.
    pub fn marks_its_end(&self) -> bool {
        let is_chunked = self.header("transfer-encoding").is_some_and(|name| name.eq_ignore_ascii_case("chunked"));
        is_chunked || self.header("content-length").is_some()
    }

    /// The server may well answer later.
    pub(super) fn is_outage(&self) -> bool {
        matches!(self.status, 408 | 429 | 500 | 502..=504)
    }

    /// The answer if it is a success, and otherwise [`Response::refusal`].
    pub fn success(self) -> Result<Response> {
        if self.is_success() { Ok(self) } else { Err(self.refusal()) }
    }

    /// Names the address and the status. The body is left out: it may repeat the request.
    pub fn refusal(&self) -> Error {
        let reason = StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        let error = error!(
            "`{}` answered {}",
            self.address,
            format!("{} {}", self.status, reason.unwrap_or_default()).trim_end()
        );
        if self.is_outage() { error.into_outage() } else { error }
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        // serde's message can quote a value, and values can be secret.
        serde_json::from_slice(&self.body)
            .map_err(|cause| error!("`{}` did not answer with the expected JSON (line {})", self.address, cause.line()))
    }
}
