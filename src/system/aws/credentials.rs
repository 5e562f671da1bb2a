//! Who we are to AWS, in the order of AWS's own SDK for Go: the variables, a web identity, a profile, a pod's agent.

use serde::Deserialize;

use super::endpoint::{Endpoint, TOKEN_SERVICE};
use super::profiles::Profile;
use super::signature::Message;
use super::{Caller, refusal};
use crate::model::{Annotate, Error, Result, Value, bail, error, secrets};
use crate::system::http::{Request, Tls, escape};
use crate::system::{helper, read_token, variable};

/// A longer chain of `source_profile` is taken for a circle.
const MOST_SOURCES: usize = 10;
/// STS answers in every region, and this one serves if none is set.
const FALLBACK_REGION: &str = "us-east-1";

/// The names are those in the JSON of a `credential_process` and of a pod's agent.
#[derive(Clone, Deserialize)]
pub(super) struct Credentials {
    #[serde(rename = "AccessKeyId")]
    pub key_id: String,
    #[serde(rename = "SecretAccessKey")]
    pub secret: String,
    #[serde(rename = "SessionToken", alias = "Token")]
    pub token: Option<String>,
}

/// The error for a user who has no credentials.
pub(super) fn lack() -> Error {
    error!("there are no credentials for AWS")
        .note("the instance metadata service is not asked")
        .hint("set `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, or `AWS_PROFILE`, or give the pod a role")
}

impl Credentials {
    fn in_variables() -> Option<Credentials> {
        // A Secret that was made from a file ends in a line break.
        let part = |name: &str| variable(name).map(|value| value.trim().to_owned());
        Some(Credentials {
            key_id: part("AWS_ACCESS_KEY_ID")?,
            secret: part("AWS_SECRET_ACCESS_KEY")?,
            token: part("AWS_SESSION_TOKEN"),
        })
    }

    fn in_profile(profile: &Profile) -> Option<Credentials> {
        let part = |key: &str| profile.get(key).map(String::from);
        Some(Credentials {
            key_id: part("aws_access_key_id")?,
            secret: part("aws_secret_access_key")?,
            token: part("aws_session_token"),
        })
    }
}

impl Caller<'_> {
    /// `None` if the user has set up none.
    pub(super) fn credentials(&self) -> Result<Option<Credentials>> {
        self.host.aws.credentials.get(self.access.clone(), || {
            let Some(mut credentials) = self.own_credentials()? else { return Ok(None) };
            if !self.access.role.is_empty() {
                credentials = self.assume(&self.access.role, &Profile::default(), &credentials)?;
            }
            credentials
                .token
                .iter()
                .chain([&credentials.secret])
                .for_each(|secret| secrets::remember(&Value::from(secret)));
            Ok(Some(credentials))
        })
    }

    fn own_credentials(&self) -> Result<Option<Credentials>> {
        // A profile that the file names wins over the variables, and one from `AWS_PROFILE` does not.
        if self.access.profile.is_empty() {
            if let Some(credentials) = Credentials::in_variables() {
                return Ok(Some(credentials));
            }
            if let Some(file) = variable("AWS_WEB_IDENTITY_TOKEN_FILE") {
                let role = variable("AWS_ROLE_ARN")
                    .ok_or_else(|| error!("`AWS_WEB_IDENTITY_TOKEN_FILE` needs `AWS_ROLE_ARN`"))?;
                return self.by_web_identity(&role, &file, variable("AWS_ROLE_SESSION_NAME").as_deref()).map(Some);
            }
        }
        self.by_profile(self.profiles.chosen(&self.access.profile)?, 0)
    }

    fn by_profile(&self, profile: &Profile, depth: usize) -> Result<Option<Credentials>> {
        if depth > MOST_SOURCES {
            bail!("the AWS profiles name each other as `source_profile` in a circle");
        }
        if let (Some(role), Some(file)) = (profile.get("role_arn"), profile.get("web_identity_token_file")) {
            return self.by_web_identity(role, file, profile.get("role_session_name")).map(Some);
        }

        let base = match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(name), _) => {
                let source = self.profiles.chosen(name)?;
                Credentials::in_profile(source)
                    .map_or_else(|| self.by_profile(source, depth + 1), |own| Ok(Some(own)))?
            }
            (_, Some("Environment")) => Credentials::in_variables(),
            (_, Some("EcsContainer")) => self.by_pod_agent()?,
            (_, Some(other)) => bail!("`credential_source = {other}` is not supported"),
            (None, None) => self.without_role(profile)?,
        };
        match (profile.get("role_arn"), base) {
            (Some(role), Some(base)) => self.assume(role, profile, &base).map(Some),
            (_, base) => Ok(base),
        }
    }

    fn without_role(&self, profile: &Profile) -> Result<Option<Credentials>> {
        if let Some(credentials) = Credentials::in_profile(profile) {
            return Ok(Some(credentials));
        }
        if let Some(line) = profile.get("credential_process") {
            return helper::run(&mut helper::command_line(line), None)?.json().map(Some);
        }
        if let Some(key) =
            ["sso_session", "sso_start_url", "login_session"].into_iter().find(|key| profile.get(key).is_some())
        {
            return Err(unsupported(key));
        }
        self.by_pod_agent()
    }

    /// EKS Pod Identity gives a pod the address of an agent, and a token for it.
    fn by_pod_agent(&self) -> Result<Option<Credentials>> {
        let Some(url) = variable("AWS_CONTAINER_CREDENTIALS_FULL_URI") else { return Ok(None) };
        let in_file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").map(|file| read_token(&file)).transpose()?;
        let token = in_file.or_else(|| variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));

        let client = self.host.service_client(&url, Tls::default())?.for_secret_store();
        let response = client.send(&token.into_iter().fold(Request::get(&url)?, Request::authorization));
        response.and_then(|response| response.success()?.json()).within(|| "`AWS_CONTAINER_CREDENTIALS_FULL_URI`")
    }

    fn by_web_identity(&self, role: &str, token_file: &str, session: Option<&str>) -> Result<Credentials> {
        let token = read_token(token_file).within(|| "the web identity for AWS")?;
        self.ask_for_role("AssumeRoleWithWebIdentity", role, session, &[("WebIdentityToken", &token)], None)
    }

    /// Takes on a role, with the settings that `profile` has for that.
    fn assume(&self, role: &str, profile: &Profile, base: &Credentials) -> Result<Credentials> {
        if profile.get("mfa_serial").is_some() {
            return Err(unsupported("mfa_serial"));
        }
        let external_id = profile.get("external_id").map(|id| ("ExternalId", id));
        self.ask_for_role("AssumeRole", role, profile.get("role_session_name"), external_id.as_slice(), Some(base))
    }

    fn ask_for_role(
        &self,
        action: &str,
        role: &str,
        session: Option<&str>,
        more: &[(&str, &str)],
        signer: Option<&Credentials>,
    ) -> Result<Credentials> {
        let fields = [
            ("Action", action),
            ("Version", "2011-06-15"),
            ("RoleArn", role),
            ("RoleSessionName", session.unwrap_or("pattern")),
        ];
        let pairs: Vec<String> =
            fields.iter().chain(more).map(|(name, value)| format!("{name}={}", escape(value))).collect();
        let message =
            Message { content_type: "application/x-www-form-urlencoded", target: None, body: pairs.join("&") };

        let endpoint =
            Endpoint::of(&TOKEN_SERVICE, self.region()?.as_deref().unwrap_or(FALLBACK_REGION), &self.profiles)?;
        let request = match signer {
            Some(signer) => message.signed(&endpoint, signer, jiff::Timestamp::now()),
            None => message.unsigned(&endpoint),
        };
        let response = self.client(&endpoint)?.send(&request)?;

        // STS answers only in XML. None of the texts that we need can hold markup.
        let text = String::from_utf8_lossy(&response.body);
        let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split('<').next()?.trim().to_owned());
        match (element("AccessKeyId"), element("SecretAccessKey")) {
            (Some(key_id), Some(secret)) if response.is_success() => {
                Ok(Credentials { key_id, secret, token: element("SessionToken") })
            }
            _ => Err(refusal(&TOKEN_SERVICE, action, role, element("Code").as_deref(), &response)),
        }
    }
}

fn unsupported(setting: &str) -> Error {
    error!("`{setting}` in the AWS profile is not supported")
        .hint("add a profile with `credential_process = aws configure export-credentials --profile NAME`, and use that")
}
