//! The addresses of the Helm plugin helm-secrets, such as `secrets://FILE`.
//!
//! Some of them also say where the key lies. That is a place on Argo CD's own disk or in its cluster, and a repository
//! must not choose what we read there, so the user's keys are used in its place.

use bytes::Bytes;

use super::sops::{self, Access};
use crate::model::{Result, Source, World, error};

const SCHEMES_WITH_KEY: [&str; 4] =
    ["secrets+age-import", "secrets+age-import-kubernetes", "secrets+gpg-import", "secrets+gpg-import-kubernetes"];

/// The file that an address of helm-secrets names.
pub struct SecretsFile<'a> {
    /// A path or a URL.
    pub path: &'a str,
    /// With a `?` in front, the file may be absent.
    pub is_optional: bool,
}

impl SecretsFile<'_> {
    /// `None` for a path or an address of any other kind.
    pub fn parse(address: &str) -> Result<Option<SecretsFile<'_>>> {
        let Some((scheme, rest)) = address.split_once("://") else { return Ok(None) };
        let has_key = SCHEMES_WITH_KEY.contains(&scheme);
        if scheme != "secrets" && !has_key {
            return match scheme.starts_with("secrets+") {
                true => Err(error!("`{scheme}://` of helm-secrets is not supported").into_unavailable()),
                false => Ok(None),
            };
        }

        let is_optional = rest.starts_with('?');
        let rest = match rest[usize::from(is_optional)..].split_once('!') {
            Some(("sops", rest)) => rest,
            Some((other, _)) => {
                return Err(error!("the back end `{other}` of helm-secrets is not supported")
                    .into_unavailable()
                    .hint("only `sops` is"));
            }
            None => &rest[usize::from(is_optional)..],
        };
        let path = if has_key { rest.split_once('?').map(|(_, path)| path) } else { Some(rest) };
        let path =
            path.ok_or_else(|| error!("the address names no file").hint(format!("write `{scheme}://KEY?FILE`")))?;
        Ok(Some(SecretsFile { path, is_optional }))
    }
}

/// What a file gives to `--set-file`: its text, decrypted if sops wrote it.
pub fn text_for_set_file(name: &str, bytes: Bytes, world: &dyn World) -> Result<Bytes> {
    let source = Source::new(name, bytes.clone());
    if !sops::is_encrypted_file(&source, world) {
        return Ok(bytes);
    }
    Ok(sops::decrypt_to_text(&source, Access::usual(world), world)?.to_vec().into())
}
