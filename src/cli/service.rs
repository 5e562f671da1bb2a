//! `cmp generate --url`: an Application's objects from a service.
//!
//! Argo CD prunes what the answer lacks, so anything but a whole list of objects is a failure.

use crate::argocd::Request;
use crate::argocd::output::admit_stream;
use crate::formats::repository_url::redacted;
use crate::formats::yaml;
use crate::manifests::documents::Document;
use crate::manifests::pin_images;
use crate::model::{Annotate, Limits, Map, Result, Source, bail, error};
use crate::patterns::Parameters;
use crate::system::Host;
use crate::system::http::{Address, Origin, Response, escape};

/// The other parameters are about a source's files.
const PARAMETERS: [&str; 2] = ["allowEmpty", "pinImages"];

/// An address with `${NAME}` in its path or query. The host is the operator's choice alone.
#[derive(Clone)]
pub struct ServiceUrl {
    pub origin: Origin,
    template: String,
}

impl ServiceUrl {
    pub fn parse(template: &str) -> Result<ServiceUrl> {
        let after_scheme = template.split_once("://").map_or(template, |(_, rest)| rest);
        if after_scheme.split(['/', '?']).next().is_some_and(|authority| authority.contains("${")) {
            bail!("a `${{NAME}}` may stand in the path or the query, but not in the host");
        }
        Ok(ServiceUrl { origin: Address::parse(template)?.origin, template: template.to_owned() })
    }

    /// `defaults` are the sidecar's flags.
    pub fn objects(&self, host: &Host, request: &Request, defaults: &Parameters) -> Result<Vec<Document>> {
        let parameters = Parameters::read(&request.parameters)?.or(defaults);
        if let Some(name) = parameters.names().find(|name| !PARAMETERS.iter().any(|known| *name == known)) {
            return Err(error!("the parameter `{name}` has no effect on objects from a service").hint("remove it"));
        }
        let response = host.fetch(&self.filled(&request.template_env())?)?;
        let mut objects = read(&response, &host.limits).within(|| format!("the answer of `{}`", response.address))?;
        if parameters.switch("pinImages") == Some(true) {
            objects = pin_images(&objects, host)?;
        }
        parameters.check_count(objects.len()).map(|()| objects)
    }

    fn filled(&self, variables: &Map) -> Result<String> {
        let mut parts = self.template.split("${");
        let mut url = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let unclosed = || error!("a `${{` in `{}` is not closed", redacted(&self.template));
            let (name, rest) = part.split_once('}').ok_or_else(unclosed)?;
            let Some(value) = variables.get(name).and_then(|value| value.as_str()).filter(|text| !text.is_empty())
            else {
                return Err(error!("the Application gives no value for `{name}`, which chooses its objects")
                    .hint(format!("add `{{name: {name}, value: …}}` to its `plugin.env`")));
            };
            // No escape keeps a server from reading these as steps in the path.
            if matches!(value, "." | "..") {
                bail!("the value of `{name}` cannot be `{value}`");
            }
            url = url + &escape(value) + rest;
        }
        Ok(url)
    }
}

fn read(response: &Response, limits: &Limits) -> Result<Vec<Document>> {
    if response.status != 200 {
        return Err(response.refusal().note("only 200 means a whole answer"));
    }
    // The objects may be Secrets, so a report must not quote them.
    let sent = yaml::as_plain_utf8(&Source::generated(response.address.to_string(), response.body.clone()))?;
    let text = &sent.bytes[..];
    if text.trim_ascii().is_empty() {
        return Err(error!("the body is empty").hint("for no objects, send a `List` with no `items`"));
    }
    if !response.marks_its_end() && serde_json::from_slice::<serde::de::IgnoredAny>(text).is_err() {
        return Err(error!("nothing marks the body's end, so it may have been cut off")
            .hint("let the service send `Content-Length`, chunks, or a single JSON value"));
    }
    let mut objects = Vec::new();
    admit_stream(&sent, b"", &mut objects, limits)?;
    objects.iter().try_for_each(check_identity).map(|()| objects)
}

/// An error in a service's own terms can have a `kind` too, as Kubernetes' `Status` has.
fn check_identity(object: &Document) -> Result<()> {
    let has = |path: &str| !object.field(path).is_empty();
    match (has("apiVersion"), has("metadata.name") || has("metadata.generateName")) {
        (false, _) => bail!("a `{}` has no `apiVersion`, so it is no manifest", object.field("kind")),
        (_, false) => bail!("a `{}` has no `metadata.name`, so it is no manifest", object.field("kind")),
        _ => Ok(()),
    }
}
