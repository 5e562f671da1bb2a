//! AWS's Signature Version 4, for the one kind of request that we send: a `POST` with no query.
//!
//! This only lays the request out as AWS prescribes; `hmac` and `sha2` do the rest. The crate `aws-sigv4` would bring
//! 27 packages for that.

use data_encoding::HEXLOWER;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::credentials::Credentials;
use super::endpoint::Endpoint;
use crate::system::http::Request;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// What a request says.
pub(super) struct Message<'a> {
    pub content_type: &'a str,
    /// The action, for the services that take it in a header.
    pub target: Option<&'a str>,
    pub body: String,
}

impl Message<'_> {
    pub fn unsigned(self, endpoint: &Endpoint) -> Request {
        let request = Request::to(endpoint.address.clone()).post(self.content_type, self.body);
        self.target.into_iter().fold(request, |request, target| request.header("x-amz-target", target))
    }

    /// `now` must be the real time, and not the clock that `--now` fixes for templates.
    pub fn signed(self, endpoint: &Endpoint, credentials: &Credentials, now: Timestamp) -> Request {
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let host = endpoint.address.origin.to_string();
        let headers = [
            ("content-type", Some(self.content_type)),
            ("host", Some(&*host)),
            ("x-amz-date", Some(&*time)),
            ("x-amz-security-token", credentials.token.as_deref()),
            ("x-amz-target", self.target),
        ];
        let headers: Vec<(&str, &str)> = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        let canonical = format!("POST\n{}\n\n{lines}\n{names}\n{}", endpoint.address.path(), hex_digest(&self.body));

        let scope = [&time[..8], &endpoint.region, endpoint.service, "aws4_request"];
        let key =
            scope.iter().fold(format!("AWS4{}", credentials.secret).into_bytes(), |key, part| keyed_hash(&key, part));
        let scope = scope.join("/");
        let signature = keyed_hash(&key, &format!("{ALGORITHM}\n{time}\n{scope}\n{}", hex_digest(&canonical)));
        let authorization = format!(
            "{ALGORITHM} Credential={}/{scope}, SignedHeaders={names}, Signature={}",
            credentials.key_id,
            HEXLOWER.encode(&signature)
        );

        let request = self.unsigned(endpoint).header("x-amz-date", time).authorization(authorization);
        credentials.token.iter().fold(request, |request, token| request.secret_header("x-amz-security-token", token))
    }
}

fn hex_digest(text: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(text))
}

fn keyed_hash(key: &[u8], text: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}
