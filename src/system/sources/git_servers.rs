//! Reaches a git server over HTTPS or SSH, with the login that the user keeps for it.

use crate::formats::repository_url::ssh_as_https;
use crate::model::{Result, bail};
use crate::system::git::credential_helpers;
use crate::system::git::fetch::{self, HTTP_GREETING, Listing};
use crate::system::http::{Address, Request, Response};
use crate::system::{Host, ssh};

const LISTING_PATH: &str = "/info/refs?service=git-upload-pack";
/// Some servers speak the protocol only to a client that calls itself git.
const USER_AGENT: &str = "git/2.0 (pattern)";

/// A repository on a server that has answered.
pub struct GitServer {
    pub listing: Listing,
    transport: Transport,
}

enum Transport {
    Http {
        /// After redirects.
        url: String,
        /// The `Authorization` from a credential helper, if the server asked for one.
        authorization: Option<String>,
    },
    Ssh(ssh::Target),
}

impl GitServer {
    /// Lists a repository's references.
    ///
    /// Where SSH does not work, the same host and path are tried over HTTPS, which most servers offer too. So a job that
    /// has only a token can read a repository whose Applications name it by SSH.
    pub fn contact(host: &Host, url: &str) -> Result<GitServer> {
        let over_https = ssh_as_https(url);
        let Some(address) = ssh::Address::parse(url) else {
            return GitServer::over_http(host, over_https.as_deref().unwrap_or(url));
        };

        match (GitServer::over_ssh(host, address), over_https) {
            (Ok(server), _) => Ok(server),
            (Err(ssh::Failure::NoKey(lack)), Some(url)) => GitServer::over_http(host, &url).map_err(|failure| {
                let failure = failure.note(format!("HTTPS was tried, because {}", lack.message()));
                lack.diagnostic().notes.iter().fold(failure, |failure, note| failure.note(note))
            }),
            (Err(ssh::Failure::Other(failure)), Some(url)) => GitServer::over_http(host, &url)
                .map_err(|second| failure.note(format!("HTTPS was tried too: {}", second.message()))),
            (Err(failure), _) => Err(failure.into_error()),
        }
    }

    fn over_ssh(host: &Host, address: ssh::Address) -> Result<GitServer, ssh::Failure> {
        let target = ssh::Target::of(address).map_err(|failure| failure.into_unavailable())?;
        let listing = Listing::read(&ssh::upload_pack(host, &target, None)?)?;
        Ok(GitServer { listing, transport: Transport::Ssh(target) })
    }

    fn over_http(host: &Host, url: &str) -> Result<GitServer> {
        let ask = |url: &str| -> Result<Request> {
            Ok(Request::get(&format!("{url}{LISTING_PATH}"))?.header("user-agent", USER_AGENT).compressed())
        };
        // The address that answered. Unless the server redirected, it keeps the login that is written in it.
        let answering = |asked: &str, response: &Response| -> Result<String> {
            let answered = response.address.full();
            let is_moved = answered != Address::parse(&format!("{asked}{LISTING_PATH}"))?.full();
            Ok(answered.strip_suffix(LISTING_PATH).filter(|_| is_moved).unwrap_or(asked).to_owned())
        };

        let asked = url.trim_end_matches('/');
        let mut response = host.send(ask(asked)?)?;
        let mut url = answering(asked, &response)?;
        let mut authorization = None;
        if response.status == 401
            && let Some(login) = credential_helpers::login_for(&Address::parse(&url)?)?
        {
            response = host.send(ask(&url)?.authorization(login.basic()))?;
            // The login is for the origin that asked for it, and stays behind if the server now redirects to another.
            authorization = (response.address.origin == Address::parse(&url)?.origin).then(|| login.basic());
            url = answering(&url, &response)?;
        }

        let response = host.expect_success(response)?;
        if !response.body.get(4..).is_some_and(|first| first.starts_with(HTTP_GREETING)) {
            bail!("`{}` does not answer as a git server", response.address);
        }
        Ok(GitServer { listing: Listing::read(&response.body)?, transport: Transport::Http { url, authorization } })
    }

    /// A pack with one commit and its files.
    pub fn pack_of(&self, host: &Host, commit: &str) -> Result<Vec<u8>> {
        self.pack(host, self.listing.request_for(commit))
    }

    /// A pack with the history of every branch and tag.
    pub fn whole_pack(&self, host: &Host) -> Result<Vec<u8>> {
        self.pack(host, self.listing.request_for_all())
    }

    fn pack(&self, host: &Host, request: String) -> Result<Vec<u8>> {
        match &self.transport {
            Transport::Ssh(target) => {
                let answer = ssh::upload_pack(host, target, Some(&request)).map_err(ssh::Failure::into_error)?;
                fetch::read_pack(&answer, target)
            }
            Transport::Http { url, authorization } => {
                let request = Request::get(&format!("{url}/git-upload-pack"))?
                    .post("application/x-git-upload-pack-request", request)
                    .header("accept", "application/x-git-upload-pack-result")
                    .header("user-agent", USER_AGENT);
                let response =
                    host.expect_success(host.send(authorization.iter().fold(request, Request::authorization))?)?;
                fetch::read_pack(&response.body, &response.address)
            }
        }
    }
}
