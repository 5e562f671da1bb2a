//! Opens the copies of a sops file's data key, with the keys and the logins of the user or the operator.

use std::io::Read;
use std::path::Path;

use age::armor::ArmoredReader;
use age::{Decryptor, Identity, IdentityFile};

use super::{Host, disk, folders, in_home, read_file, variable};
use crate::model::{Annotate, Result, SealedKey, error};

const SSH_KEY_VARIABLE: &str = "SOPS_AGE_SSH_PRIVATE_KEY_FILE";

type Identities = Vec<Box<dyn Identity + Send + Sync>>;

/// See [`World::unwrap_data_key`](crate::model::World::unwrap_data_key).
pub fn unwrap(host: &Host, copy: &SealedKey) -> Result<Option<Vec<u8>>> {
    match copy {
        SealedKey::Age { recipient, sealed } if recipient.starts_with("ssh-") => with_ssh_keys(sealed),
        SealedKey::Age { sealed, .. } => with_age_keys(sealed),
        SealedKey::AwsKms { arn, access, context, sealed } => host.aws.decrypt(host, arn, access, context, sealed),
        SealedKey::VaultTransit { engine, name, sealed } => host.vault.decrypt(host, engine, name, sealed),
    }
}

fn with_age_keys(sealed: &str) -> Result<Option<Vec<u8>>> {
    let identities = age_identities(&age_key_files()?);
    if identities.is_empty() {
        return Ok(None);
    }
    open(sealed, &identities).map(Some).ok_or_else(|| error!("no age key that was given decrypts the file"))
}

/// The texts of all key files, from the places where sops looks for them.
fn age_key_files() -> Result<String> {
    let mut texts: Vec<Vec<u8>> = Vec::from_iter(variable("SOPS_AGE_KEY").map(String::into_bytes));
    if let Some(path) = variable("SOPS_AGE_KEY_FILE") {
        texts.push(read_file(&path).within(|| "`SOPS_AGE_KEY_FILE`")?);
    }
    if let Some(folder) = folders::sops_configuration() {
        texts.extend(disk::read_if_present(&folder.join("age/keys.txt"))?);
    }
    if texts.is_empty() && variable("SOPS_AGE_KEY_CMD").is_some() {
        return Err(error!("`SOPS_AGE_KEY_CMD` is not supported: it runs another program")
            .hint("put that program's output into `SOPS_AGE_KEY`"));
    }
    Ok(String::from_utf8_lossy(&texts.join(&b'\n')).into_owned())
}

/// Lines that are no native age key, such as those of plugins, cannot open anything here and are passed over.
fn age_identities(keys: &str) -> Identities {
    let words = keys.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
    words.filter_map(|word| IdentityFile::from_buffer(word.as_bytes()).ok()?.into_identities().ok()).flatten().collect()
}

/// Nearly everybody has a key in `~/.ssh`, so only the one that the variable names counts as a wrong key.
fn with_ssh_keys(sealed: &str) -> Result<Option<Vec<u8>>> {
    let named = variable(SSH_KEY_VARIABLE).map(|path| with_ssh_key(sealed, Path::new(&path)));
    let usual = [".ssh/id_ed25519", ".ssh/id_rsa"].into_iter().filter_map(in_home);
    match (named, usual.into_iter().find_map(|path| with_ssh_key(sealed, &path).ok())) {
        (_, Some(key)) => Ok(Some(key)),
        (None, None) if variable("SOPS_AGE_SSH_PRIVATE_KEY_CMD").is_some() => {
            Err(error!("`SOPS_AGE_SSH_PRIVATE_KEY_CMD` is not supported: it runs another program"))
        }
        (named, None) => named.transpose().within(|| format!("`{SSH_KEY_VARIABLE}`")),
    }
}

fn with_ssh_key(sealed: &str, path: &Path) -> Result<Vec<u8>> {
    let text = std::fs::read(path).map_err(|cause| disk::failure("read", path, &cause))?;
    let problem = match age::ssh::Identity::from_buffer(&text[..], None) {
        Ok(identity @ age::ssh::Identity::Unencrypted(_)) => match open(sealed, &vec![Box::new(identity) as _]) {
            Some(key) => return Ok(key),
            None => "does not decrypt the file",
        },
        Ok(age::ssh::Identity::Encrypted(_)) => "has a passphrase, which is not supported",
        _ => "is no Ed25519 or RSA private key without a passphrase",
    };
    Err(error!("the SSH key `{}` {problem}", path.display()))
}

fn open(sealed: &str, identities: &Identities) -> Option<Vec<u8>> {
    let decryptor = Decryptor::new_buffered(ArmoredReader::new(sealed.as_bytes())).ok()?;
    let identities = identities.iter().map(|identity| &**identity as &dyn Identity);
    let mut key = Vec::new();
    decryptor.decrypt(identities).ok()?.read_to_end(&mut key).ok()?;
    Some(key)
}
