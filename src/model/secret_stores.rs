//! The questions that a render can put to a store of secrets. None of them names a server or holds a login.

/// One secret in Vault.
#[derive(Clone, Copy, Debug)]
pub struct SecretQuery<'a> {
    pub path: &'a str,
    /// Empty for the newest.
    pub version: &'a str,
    pub engine: KvEngine,
}

/// The version of the engine that a secret of Vault lies in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KvEngine {
    Version1,
    /// The path holds the API's `data/` already.
    Version2,
    /// Vault is asked, and the path is the one that its own command line takes.
    AsMounted,
}

/// Something that AWS keeps. An empty version or stage means the current one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AwsItem {
    /// A secret of Secrets Manager: its text, or a map that has its bytes under [`AwsItem::BINARY`].
    Secret { id: String, version_id: String, stage: String },
    /// The text of a parameter of Parameter Store.
    Parameter { name: String, version: String },
    /// The parameters below a path, by the rest of their names.
    Parameters { path: String, is_recursive: bool },
}

impl AwsItem {
    /// The key of a secret that is no text.
    pub const BINARY: &str = "SecretBinary";

    /// Its name or path.
    pub fn name(&self) -> &str {
        let (AwsItem::Secret { id: name, .. }
        | AwsItem::Parameter { name, .. }
        | AwsItem::Parameters { path: name, .. }) = self;
        name
    }
}

/// Where and as whom AWS is asked. For what is empty, the operator's own settings count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AwsAccess {
    pub region: String,
    /// One of the operator's profiles.
    pub profile: String,
    /// A role to take on, which must trust the operator's identity.
    pub role: String,
}

impl AwsAccess {
    /// The region in a name such as `arn:aws:kms:eu-west-1:…`. It is empty for a name that is no ARN.
    pub fn region_in(name: &str) -> &str {
        name.strip_prefix("arn:").and_then(|rest| rest.split(':').nth(2)).unwrap_or_default()
    }
}

/// One copy of a sops file's data key, sealed for one recipient.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SealedKey {
    /// For an age key or an SSH key.
    Age {
        recipient: String,
        sealed: String,
    },
    AwsKms {
        arn: String,
        access: AwsAccess,
        context: Vec<(String, String)>,
        sealed: String,
    },
    VaultTransit {
        engine: String,
        name: String,
        sealed: String,
    },
}
