//! The store that placeholders are filled from, as `AVP_TYPE` says.

use data_encoding::BASE64;

use crate::formats::json::{self, Numbers};
use crate::model::{AwsAccess, AwsItem, Code, KvEngine, Map, Result, SecretQuery, Value, World, bail, error, secrets};

/// The value of `AVP_TYPE` for Secrets Manager.
pub(super) const AWS_TYPE: &str = "awssecretsmanager";
/// argocd-vault-plugin takes any other version for the id of one.
const AWS_STAGES: [&str; 2] = ["AWSCURRENT", "AWSPREVIOUS"];

#[derive(Clone, Copy)]
pub(super) enum Store {
    Vault(KvEngine),
    AwsSecretsManager,
}

impl Store {
    /// `kv_version` is what an object's annotation says, which wins over `AVP_KV_VERSION`.
    pub fn chosen(kv_version: Option<&str>, world: &dyn World) -> Result<Store> {
        if world.variable("AVP_TYPE").as_deref() == Some(AWS_TYPE) {
            return Ok(Store::AwsSecretsManager);
        }
        let usual_version = world.variable("AVP_KV_VERSION").filter(|version| !version.is_empty());
        match kv_version.or(usual_version.as_deref()) {
            None | Some("2") => Ok(Store::Vault(KvEngine::Version2)),
            Some("1") => Ok(Store::Vault(KvEngine::Version1)),
            Some(other) => bail!("there is no KV engine of version `{other}`"),
        }
    }

    /// What messages call it.
    pub fn title(self) -> &'static str {
        match self {
            Store::Vault(_) => "Vault",
            Store::AwsSecretsManager => "AWS Secrets Manager",
        }
    }

    /// The keys and values of a secret. An empty version means the newest.
    pub fn read(self, path: &str, version: &str, world: &dyn World) -> Result<Map> {
        match self {
            Store::Vault(engine) => world.vault_secret(SecretQuery { path, version, engine }),
            Store::AwsSecretsManager => read_from_aws(path, version, world),
        }
    }
}

fn read_from_aws(id: &str, version: &str, world: &dyn World) -> Result<Map> {
    let (stage, version_id) = if AWS_STAGES.contains(&version) { (version, "") } else { ("", version) };
    let item = AwsItem::Secret { id: id.into(), version_id: version_id.into(), stage: stage.into() };
    let access = AwsAccess { region: AwsAccess::region_in(id).into(), ..AwsAccess::default() };

    let secret = world.aws_secret(&item, &access)?;
    let pairs = match secret.dig(AwsItem::BINARY).as_text() {
        // The plugin puts the bytes into the object, and Go writes bytes as base64.
        Some(bytes) => Some(Map::new().with(AwsItem::BINARY, BASE64.encode(bytes)).into()),
        None => secret.as_text().and_then(|text| json::read(text, Numbers::Exact, world.limits()).ok()),
    };
    match pairs.inspect(secrets::remember) {
        Some(Value::Map(pairs)) => Ok(pairs),
        _ => Err(error!("the secret `{id}` is no JSON object")
            .with_code(Code::SecretUnavailable)
            .hint("store it as pairs of keys and values")),
    }
}
