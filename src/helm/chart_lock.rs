//! `Chart.lock`, and whether it still belongs to the dependencies that `Chart.yaml` lists.

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

use super::metadata::{Metadata, Requirement};
use crate::formats::json::{self, Formatting};
use crate::model::{Result, Span, Value, error};

#[derive(Clone)]
pub struct ChartLock {
    pub dependencies: Vec<Requirement>,
    /// Covers the two lists of dependencies, and no chart's content.
    pub digest: String,
    pub origin: Span,
}

impl ChartLock {
    /// Fails where `helm dependency build` does. Otherwise a new version in `Chart.yaml` would have no effect.
    pub fn check(&self, metadata: &Metadata) -> Result<()> {
        let listed = metadata.dependencies.as_deref().unwrap_or_default();
        let resolved: Vec<Requirement> = listed.iter().enumerate().map(|(at, one)| self.resolved(at, one)).collect();
        let current = format!("[{},{}]", as_json(&resolved)?, as_json(&self.dependencies)?);
        let of_helm_2 = format!("{{\"dependencies\":{}}}", as_json(listed)?);
        let fits = |text: &str| self.digest == format!("sha256:{}", HEXLOWER.encode(&Sha256::digest(text)));
        if fits(&current) || (metadata.api_version == "v1" && fits(&of_helm_2)) {
            return Ok(());
        }
        Err(error!("the lock file of the chart `{}` is out of sync with its dependencies", metadata.name)
            .at_span(self.origin)
            .hint("run `helm dependency update`, or delete the lock file"))
    }

    /// Helm replaces a repository's alias by its address, which the lock remembers.
    fn resolved(&self, position: usize, listed: &Requirement) -> Requirement {
        let is_alias = listed.repository.starts_with('@') || listed.repository.starts_with("alias:");
        let locked = self.dependencies.get(position).filter(|_| is_alias).unwrap_or(listed);
        Requirement { repository: locked.repository.clone(), ..listed.clone() }
    }
}

/// As Go writes the structs, whose keys keep their order.
fn as_json(dependencies: &[Requirement]) -> Result<String> {
    let object = |one: &Requirement| {
        let unless_empty = |text: &String| (!text.is_empty()).then(|| Value::from(text));
        let fields = [
            ("name", Some(Value::from(&one.name))),
            ("version", unless_empty(&one.version)),
            ("repository", Some(Value::from(&one.repository))),
            ("condition", unless_empty(&one.condition)),
            ("tags", one.tags.as_ref().filter(|tags| !tags.is_empty()).map(|tags| tags.iter().collect())),
            ("enabled", one.enabled.then_some(Value::Bool(true))),
            ("import-values", one.import_values.clone().filter(|values| !values.is_empty()).map(Value::from)),
            ("alias", unless_empty(&one.alias)),
        ];
        let mut members = Vec::new();
        for (key, value) in fields.iter().filter_map(|(key, value)| Some((key, value.as_ref()?))) {
            members.push(format!("\"{key}\":{}", String::from_utf8_lossy(&json::to_bytes(value, Formatting::GO)?)));
        }
        Ok(format!("{{{}}}", members.join(",")))
    };
    Ok(format!("[{}]", dependencies.iter().map(object).collect::<Result<Vec<_>>>()?.join(",")))
}
