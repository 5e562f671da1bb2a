//! The key that a file's values are encrypted with. The file holds a copy for each recipient.

use std::io::Read;

use age::armor::ArmoredReader;
use age::{Decryptor, Identity, IdentityFile};

use crate::model::{Error, Result, Value, World, error};

/// The other key services, by their key in the metadata.
const SERVICES: [(&str, &str); 6] = [
    ("pgp", "PGP"),
    ("kms", "AWS KMS"),
    ("gcp_kms", "GCP KMS"),
    ("azure_kv", "Azure Key Vault"),
    ("hc_vault", "Vault's transit engine"),
    ("hckms", "HuaweiCloud KMS"),
];
const ADD_RECIPIENT: &str = "add an age recipient with `sops rotate --in-place --add-age RECIPIENT FILE`";

type Identities = Vec<Box<dyn Identity + Send + Sync>>;

pub fn unlock(metadata: &Value, world: &dyn World) -> Result<[u8; 32]> {
    let group = match metadata.dig("key_groups").items() {
        [] => metadata,
        [only] => only,
        _ => {
            return Err(error!("the key is split between several `key_groups`, which is not supported")
                .hint("encrypt the file for one group"));
        }
    };
    let copies = group.dig("age").items();
    if copies.is_empty() {
        return Err(no_age_recipient(group));
    }
    let identities = identities(&world.age_keys()?);
    let sealed = copies.iter().filter_map(|copy| copy.dig("enc").as_text());
    sealed.into_iter().find_map(|sealed| open(sealed, &identities)).ok_or_else(|| no_identity(copies, &identities))
}

/// Lines that are no native age key, such as those of plugins, cannot open anything here and are passed over.
fn identities(keys: &str) -> Identities {
    let words = keys.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
    words.filter_map(|word| IdentityFile::from_buffer(word.as_bytes()).ok()?.into_identities().ok()).flatten().collect()
}

fn open(sealed: &[u8], identities: &Identities) -> Option<[u8; 32]> {
    let decryptor = Decryptor::new_buffered(ArmoredReader::new(sealed)).ok()?;
    let mut key = Vec::new();
    let identities = identities.iter().map(|identity| &**identity as &dyn Identity);
    decryptor.decrypt(identities).ok()?.read_to_end(&mut key).ok()?;
    key.try_into().ok()
}

fn no_age_recipient(group: &Value) -> Error {
    let used: Vec<&str> =
        SERVICES.iter().filter(|(key, _)| !group.dig(key).items().is_empty()).map(|(_, name)| *name).collect();
    match &used[..] {
        [] => error!("the file names no recipient").hint(ADD_RECIPIENT),
        _ => error!("the file is encrypted with {}, and only age is supported", used.join(" and ")).hint(ADD_RECIPIENT),
    }
}

fn no_identity(copies: &[Value], identities: &Identities) -> Error {
    let recipients: Vec<&str> = copies.iter().filter_map(|copy| copy.dig("recipient").as_str()).collect();
    let error = match identities.len() {
        0 => error!("there is no age key to decrypt the file with"),
        _ => error!("no age key that was given decrypts the file"),
    };
    let error = error.note(format!("it is encrypted for {}", recipients.join(", ")));
    match recipients.iter().all(|recipient| recipient.starts_with("ssh-")) {
        true => error.note("SSH keys are not supported").hint(ADD_RECIPIENT),
        false => error.hint("set `SOPS_AGE_KEY_FILE` to the key's file, or `SOPS_AGE_KEY` to the key"),
    }
}
