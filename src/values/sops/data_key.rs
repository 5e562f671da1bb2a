//! The key that a file's values are encrypted with. The file holds a copy for each recipient.
//!
//! With several key groups, each group's copies hold one share of the key, and enough of the shares give the key.

use vsss_rs::Gf256;

use crate::model::{AwsAccess, Error, Result, SealedKey, Text, Value, World, error};

/// The key services that we do not support, by their key in the metadata.
const OTHER_SERVICES: [(&str, &str); 4] =
    [("pgp", "PGP"), ("gcp_kms", "GCP KMS"), ("azure_kv", "Azure Key Vault"), ("hckms", "HuaweiCloud KMS")];
const ADD_RECIPIENT: &str = "add an age recipient with `sops rotate --in-place --add-age RECIPIENT FILE`";
/// Each copy can cost a request, and shares are numbered by one byte.
const MOST_COPIES: usize = 255;

/// Why a file's key could not be had.
pub enum Locked {
    /// The user has nothing to try it with.
    NoKey(Error),
    /// A key or a login was tried, and failed.
    Refused(Error),
}

impl Locked {
    pub fn into_error(self) -> Error {
        let (Locked::NoKey(error) | Locked::Refused(error)) = self;
        error
    }
}

/// The data key of a file with this metadata.
pub fn unlock(metadata: &Value, world: &dyn World) -> Result<[u8; 32], Locked> {
    let groups = metadata.dig("key_groups").items();
    if groups.iter().chain([metadata]).map(|group| copies_in(group).len()).sum::<usize>() > MOST_COPIES {
        return Err(Locked::Refused(error!("the file has more than {MOST_COPIES} recipients")));
    }
    let key = match groups {
        [] => open_group(metadata, world)?,
        [only] => open_group(only, world)?,
        _ => join_shares(groups, metadata, world)?,
    };
    key.try_into().map_err(|_| Locked::Refused(error!("the file's data key is damaged")))
}

fn join_shares(groups: &[Value], metadata: &Value, world: &dyn World) -> Result<Vec<u8>, Locked> {
    let threshold = metadata.dig("shamir_threshold").as_text().and_then(|text| text.lossy().parse().ok());
    let needed = threshold.filter(|count| *count >= 2).unwrap_or(groups.len());

    let mut shares = Vec::new();
    let mut failures = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        match open_group(group, world) {
            Ok(mut share) => {
                // sops writes a share's number last, and the library wants it first.
                let moved = share.len().min(1);
                share.rotate_right(moved);
                shares.push(share);
            }
            Err(failure) => failures.push((index + 1, failure)),
        }
        if shares.len() == needed {
            return Gf256::combine_bytes(shares)
                .map_err(|_| Locked::Refused(error!("the shares of the file's key are damaged")));
        }
    }

    let is_refused = failures.iter().any(|(_, failure)| matches!(failure, Locked::Refused(_)));
    let mut error =
        error!("{needed} of the file's {} key groups must be opened, and only {} can be", groups.len(), shares.len());
    for (number, failure) in failures {
        let failure = failure.into_error();
        let details =
            failure.diagnostic().notes.iter().fold(failure.message().to_owned(), |all, note| format!("{all}; {note}"));
        error = error.note(format!("group {number}: {details}"));
    }
    Err(if is_refused { Locked::Refused(error) } else { Locked::NoKey(error) })
}

/// What the first copy that opens holds.
fn open_group(group: &Value, world: &dyn World) -> Result<Vec<u8>, Locked> {
    let copies = copies_in(group);
    let mut failures: Vec<Error> = Vec::new();
    for copy in &copies {
        match world.unwrap_data_key(copy) {
            Ok(Some(key)) => return Ok(key),
            Ok(None) => {}
            Err(failure) if failures.iter().any(|earlier| earlier.message() == failure.message()) => {}
            Err(failure) => failures.push(failure),
        }
    }

    let others = OTHER_SERVICES.iter().filter(|(key, _)| !group.dig(key).items().is_empty());
    let others = others.map(|(_, name)| *name).collect::<Vec<_>>().join(" and ");
    if copies.is_empty() {
        let error = match &*others {
            "" => error!("the file names no recipient"),
            _ => error!("the file is encrypted with {others}, which is not supported")
                .note("age, SSH keys, AWS KMS and Vault's transit engine are"),
        };
        return Err(Locked::NoKey(error.hint(ADD_RECIPIENT)));
    }

    let explained = |error: Error| {
        let recipients: Vec<String> = copies.iter().map(recipient_of).collect();
        let mut error = error.note(format!("it is encrypted for {}", recipients.join(", ")));
        if !others.is_empty() {
            error = error.note(format!("its copy for {others} is not tried, since that is not supported"));
        }
        let mut advice: Vec<&str> = copies.iter().map(advice_for).collect();
        advice.dedup();
        advice.into_iter().fold(error, Error::hint)
    };
    let mut failures = failures.into_iter();
    Err(match failures.next() {
        Some(first) => Locked::Refused(explained(failures.fold(first, |first, next| first.note(next.message())))),
        None if copies.iter().all(|copy| matches!(copy, SealedKey::Age { .. })) => {
            Locked::NoKey(explained(error!("there is no age key to decrypt the file with")))
        }
        None => Locked::NoKey(explained(error!("there is no key or login to decrypt the file with"))),
    })
}

/// The copies that we can open. Those that need no request come first, as in sops.
fn copies_in(group: &Value) -> Vec<SealedKey> {
    let text = |entry: &Value, key: &str| entry.dig(key).as_text().map(Text::lossy).unwrap_or_default().into_owned();
    let mut copies = Vec::new();
    for entry in group.dig("age").items() {
        copies.push(SealedKey::Age { recipient: text(entry, "recipient"), sealed: text(entry, "enc") });
    }
    for entry in group.dig("kms").items() {
        let arn = text(entry, "arn");
        let access = AwsAccess {
            region: AwsAccess::region_in(&arn).to_owned(),
            profile: text(entry, "aws_profile"),
            role: text(entry, "role"),
        };
        let pairs = entry.dig("context").as_map().into_iter().flat_map(|context| context.iter());
        let context = pairs.filter_map(|(key, value)| Some((key.to_string(), value.as_text()?.to_string()))).collect();
        copies.push(SealedKey::AwsKms { arn, access, context, sealed: text(entry, "enc") });
    }
    // The entry's `vault_address` is not read: a repository must not choose where the operator's token goes.
    for entry in group.dig("hc_vault").items() {
        copies.push(SealedKey::VaultTransit {
            engine: text(entry, "engine_path"),
            name: text(entry, "key_name"),
            sealed: text(entry, "enc"),
        });
    }
    copies
}

fn recipient_of(copy: &SealedKey) -> String {
    match copy {
        SealedKey::Age { recipient, .. } => recipient.clone(),
        SealedKey::AwsKms { arn, .. } => arn.clone(),
        SealedKey::VaultTransit { engine, name, .. } => format!("Vault's key {engine}/keys/{name}"),
    }
}

fn advice_for(copy: &SealedKey) -> &'static str {
    match copy {
        SealedKey::Age { recipient, .. } if recipient.starts_with("ssh-") => {
            "set `SOPS_AGE_SSH_PRIVATE_KEY_FILE` to the SSH key's file, which must have no passphrase"
        }
        SealedKey::Age { .. } => "set `SOPS_AGE_KEY_FILE` to the key's file, or `SOPS_AGE_KEY` to the key",
        SealedKey::AwsKms { .. } => "for KMS, set `AWS_PROFILE`, or `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`",
        SealedKey::VaultTransit { .. } => {
            "for Vault, set `VAULT_ADDR` and a login; the address in the file is never used"
        }
    }
}
