//! AWS's Secrets Manager, Parameter Store and KMS, through their JSON protocol and our own HTTP client.
//!
//! A repository can name a secret, a region, a role and one of the operator's profiles. It can never name a server:
//! the endpoint is the operator's, or else AWS's own for the region. The instance metadata service is never asked.

mod credentials;
mod endpoint;
mod profiles;
mod signature;

use std::sync::Arc;

use data_encoding::BASE64;
use serde_json::{Value as Json, json};

use self::credentials::Credentials;
use self::endpoint::{Endpoint, KMS, PARAMETER_STORE, SECRETS_MANAGER, Service};
use self::profiles::Profiles;
use super::http::{Client, Response};
use super::{Host, vault};
use crate::model::{AwsAccess, AwsItem, Error, Map, Memo, Result, Text, Value, bail, error, secrets};

/// Parameter Store sends ten parameters on a page.
const MOST_PAGES: usize = 1000;

/// What a run has learnt from AWS. Nothing is read or contacted before the first question.
#[derive(Default)]
pub struct Aws {
    profiles: Memo<(), Result<Arc<Profiles>>>,
    /// By the endpoint's address.
    clients: Memo<String, Result<Arc<Client>>>,
    credentials: Memo<AwsAccess, Result<Option<Credentials>>>,
    answers: Memo<(AwsItem, AwsAccess), Result<Value>>,
}

/// One identity in one region.
struct Caller<'a> {
    host: &'a Host,
    profiles: Arc<Profiles>,
    access: &'a AwsAccess,
}

impl Aws {
    /// See [`World::aws_secret`](crate::model::World::aws_secret).
    pub fn read(&self, host: &Host, item: &AwsItem, access: &AwsAccess) -> Result<Value> {
        vault::check_allowed(item.name())?;
        self.answers.get((item.clone(), access.clone()), || {
            let caller = self.caller(host, access)?;
            let found = match item {
                AwsItem::Secret { id, version_id, stage } => caller.secret(id, version_id, stage),
                AwsItem::Parameter { name, version } => caller.parameter(name, version),
                AwsItem::Parameters { path, is_recursive } => caller.parameters_below(path, *is_recursive),
            };
            found.inspect(secrets::remember)
        })
    }

    /// What KMS makes of a sealed data key. `None` if the user has no credentials at all.
    pub fn decrypt(
        &self,
        host: &Host,
        arn: &str,
        access: &AwsAccess,
        context: &[(String, String)],
        sealed: &str,
    ) -> Result<Option<Vec<u8>>> {
        let caller = self.caller(host, access)?;
        if caller.credentials()?.is_none() {
            return Ok(None);
        }
        let mut request = json!({"KeyId": arn, "CiphertextBlob": sealed});
        if !context.is_empty() {
            request["EncryptionContext"] = context.iter().cloned().collect();
        }
        decoded(&caller.call(&KMS, "Decrypt", &request, arn)?["Plaintext"]).map(Some)
    }

    fn caller<'a>(&self, host: &'a Host, access: &'a AwsAccess) -> Result<Caller<'a>> {
        Ok(Caller { host, access, profiles: self.profiles.get((), || Profiles::read().map(Arc::new))? })
    }
}

impl Caller<'_> {
    fn secret(&self, id: &str, version_id: &str, stage: &str) -> Result<Value> {
        let mut request = json!({"SecretId": id});
        for (key, value) in [("VersionId", version_id), ("VersionStage", stage)] {
            if !value.is_empty() {
                request[key] = value.into();
            }
        }
        let answer = self.call(&SECRETS_MANAGER, "GetSecretValue", &request, id)?;
        Ok(match answer["SecretString"].as_str() {
            Some(text) => text.into(),
            None => Map::new().with(AwsItem::BINARY, Text::from(decoded(&answer["SecretBinary"])?)).into(),
        })
    }

    fn parameter(&self, name: &str, version: &str) -> Result<Value> {
        let selected = if version.is_empty() { name.to_owned() } else { format!("{name}:{version}") };
        let request = json!({"Name": selected, "WithDecryption": true});
        let answer = self.call(&PARAMETER_STORE, "GetParameter", &request, &selected)?;
        answer["Parameter"]["Value"].as_str().map(Value::from).ok_or_else(unexpected_answer)
    }

    fn parameters_below(&self, path: &str, is_recursive: bool) -> Result<Value> {
        let mut request = json!({"Path": path, "Recursive": is_recursive, "WithDecryption": true});
        let mut found = Map::new();
        for _ in 0..MOST_PAGES {
            let answer = self.call(&PARAMETER_STORE, "GetParametersByPath", &request, path)?;
            for parameter in answer["Parameters"].as_array().ok_or_else(unexpected_answer)? {
                let (name, value) =
                    parameter["Name"].as_str().zip(parameter["Value"].as_str()).ok_or_else(unexpected_answer)?;
                // The rule on paths holds for each parameter, and not only for the folder that was asked for.
                if vault::check_allowed(name).is_ok() {
                    found.insert(name.strip_prefix(path).unwrap_or(name).trim_start_matches('/'), value);
                }
            }
            match answer["NextToken"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => request["NextToken"] = token.into(),
                None => return Ok(found.into()),
            }
        }
        bail!("the parameters below `{path}` fill more than {MOST_PAGES} pages")
    }

    /// Runs one action of a service. `subject` is what messages say that it was about.
    fn call(&self, service: &Service, action: &str, request: &Json, subject: &str) -> Result<Json> {
        let credentials = self.credentials()?.ok_or_else(credentials::lack)?;
        let region = self.region()?.ok_or_else(|| error!("no AWS region is set").hint("set `AWS_REGION`"))?;
        let endpoint = Endpoint::of(service, &region, &self.profiles)?;

        let target = format!("{}.{action}", service.target);
        let message = signature::Message {
            content_type: "application/x-amz-json-1.1",
            target: Some(&target),
            body: request.to_string(),
        };
        let response =
            self.client(&endpoint)?.send(&message.signed(&endpoint, &credentials, jiff::Timestamp::now()))?;
        if response.is_success() {
            return response.json();
        }
        let code = response
            .json::<Json>()
            .ok()
            .and_then(|fault| Some(fault["__type"].as_str()?.rsplit('#').next()?.to_owned()));
        Err(refusal(service, action, subject, code.as_deref(), &response))
    }

    fn region(&self) -> Result<Option<String>> {
        let named = Some(self.access.region.clone()).filter(|region| !region.is_empty());
        let in_variables = || ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(super::variable);
        let profile = self.profiles.chosen(&self.access.profile)?;
        Ok(named.or_else(in_variables).or_else(|| profile.get("region").map(String::from)))
    }

    fn client(&self, endpoint: &Endpoint) -> Result<Arc<Client>> {
        self.host.aws.clients.get(endpoint.address.full(), || endpoint.client(self.host, &self.profiles).map(Arc::new))
    }
}

/// Names the error's code and never its message, which can repeat the request with its token.
fn refusal(service: &Service, action: &str, subject: &str, code: Option<&str>, response: &Response) -> Error {
    let Some(code) = code.filter(|code| code.len() < 80 && code.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    else {
        return response.refusal().prefixed(format!("{} refuses `{action}` for `{subject}`", service.title));
    };
    let error = error!("{} refuses `{action}` for `{subject}`: {code}", service.title);
    if code.contains("NotFound") {
        error.hint("check the name, the version and the region")
    } else if code.starts_with("AccessDenied") {
        error.hint(format!("a policy must allow `{}:{action}` there", service.name))
    } else if ["Signature", "Token", "UnrecognizedClient"].iter().any(|word| code.contains(word)) {
        error.hint("the credentials are wrong or have expired")
    } else {
        error
    }
}

fn decoded(field: &Json) -> Result<Vec<u8>> {
    field.as_str().and_then(|text| BASE64.decode(text.as_bytes()).ok()).ok_or_else(unexpected_answer)
}

fn unexpected_answer() -> Error {
    error!("the answer of AWS lacks the value that was asked for")
}
