//! Files that sops 3 encrypted for an age key, decrypted in memory.
//!
//! Every value is checked against the file's MAC, and remembered so that no report shows it. Where the world reveals
//! no secrets nothing is decrypted and no key is needed: each encrypted leaf becomes a stand-in.

mod data_key;
mod leaf;
mod rule;

use std::sync::Arc;

use data_encoding::HEXUPPER;
use sha2::{Digest, Sha256, Sha512};

use self::leaf::{Cipher, Sealed};
use self::rule::Rule;
use super::go_data;
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Annotate, Code, Map, Result, Source, Text, Value, World, bail, error, secrets};

const METADATA: &str = "sops";

/// Whether sops wrote the file that these values come from. A chart may have settings of its own under `sops`.
pub fn is_encrypted(values: &Map) -> bool {
    values.get(METADATA).is_some_and(|metadata| metadata.get("mac").or(metadata.get("lastmodified")).is_some())
}

/// What an encrypted value holds, by how little its stand-in tells of how a test of it goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    /// It is not empty, since sops leaves an empty text as it is.
    Text,
    /// A number or a time.
    Quantity,
    Flag,
}

/// That of an encrypted value as its file has it, or the least telling one in a list. `None` if nothing is encrypted.
pub fn least_telling_content(written: &Value) -> Option<Content> {
    match written {
        Value::Map(map) => map.values().filter_map(least_telling_content).max(),
        Value::List(items) => items.iter().filter_map(least_telling_content).max(),
        leaf => Sealed::parse(leaf.as_str()?)?.content(),
    }
}

/// The last check on values that are about to be used, so that no ciphertext is deployed in place of its secret.
pub fn refuse_encrypted(values: &Map) -> Result<()> {
    if !is_encrypted(values) {
        return Ok(());
    }
    Err(error!("these values are encrypted with sops, and stand where nothing is decrypted")
        .at_span(values.origin(METADATA))
        .note("a chart's own `values.yaml`, inline values, `.j2` files and those of `helmCharts` are read as they are")
        .hint("move them to a values file of their own, and pass it with `-f`, `extraValueFiles` or `secrets`"))
}

/// Each document of an encrypted file, as [`go_data`]. The origins of its keys lie in the encrypted text.
pub fn decrypt_file(source: &Arc<Source>, world: &dyn World) -> Result<Vec<Map>> {
    let text = match open(source, world)? {
        Plain::Documents(documents) => return Ok(documents),
        Plain::Text(text) => text_source(source, &text, world)?,
    };
    let as_map = |document: &Value| {
        secrets::remember(document);
        match document {
            Value::Null => Ok(Map::new()),
            Value::Map(map) => Ok(map.clone()),
            other => bail!("`{}` holds {}, not a map", source.name, other.describe()),
        }
    };
    let documents = typed_documents(&text, world)?;
    if documents.is_empty() { Ok(vec![Map::new()]) } else { documents.iter().map(as_map).collect() }
}

/// What sops encrypted.
pub enum Plain {
    Documents(Vec<Map>),
    /// A file whose name tells sops no format is encrypted as a whole, and kept in JSON under the key `data`.
    Text(Text),
}

pub fn open(source: &Arc<Source>, world: &dyn World) -> Result<Plain> {
    let documents = decrypt(&typed_documents(source, world)?, world);
    let documents = documents.within(|| format!("the encrypted file `{}`", source.name))?;
    let may_be_whole = source.bytes.trim_ascii_start().starts_with(b"{") && !source.name.ends_with(".json");
    Ok(match &documents[..] {
        [only]
            if may_be_whole
                && only.len() == 1
                && let Value::Str(text) = only.dig("data") =>
        {
            Plain::Text(text.clone())
        }
        _ => Plain::Documents(documents),
    })
}

/// The text of a file that was encrypted as a whole, for a parser. Its stand-in would not do.
pub fn text_source(encrypted: &Source, text: &[u8], world: &dyn World) -> Result<Arc<Source>> {
    if !world.reveals_secrets() {
        return Err(error!("`{}` is encrypted as a whole, so not even its keys can be read here", encrypted.name)
            .hint("encrypt it with `--input-type yaml --output-type yaml`, which leaves the keys readable"));
    }
    Ok(Source::generated(format!("the decrypted {}", encrypted.name), text.to_vec()))
}

fn typed_documents(source: &Arc<Source>, world: &dyn World) -> Result<Vec<Value>> {
    let reader = Reader::new(Dialect::Verbatim, world.limits());
    let documents = match source.is_generated {
        true => reader.all(&source.bytes).map_err(|fault| fault.locate(source, 0))?,
        false => reader.all_in(source)?,
    };
    documents.iter().map(|document| go_data::typed(&document.value)).collect()
}

/// The same for documents that are typed already.
pub fn decrypt(documents: &[Value], world: &dyn World) -> Result<Vec<Map>> {
    decrypt_and_check(documents, world).map_err(|failure| failure.with_code(Code::SecretUnavailable))
}

fn decrypt_and_check(documents: &[Value], world: &dyn World) -> Result<Vec<Map>> {
    let Some(first) = documents.first().and_then(Value::as_map).filter(|first| is_encrypted(first)) else {
        return Err(error!("the file is not encrypted: it has no `sops` key with a `mac`")
            .hint("encrypt it with `sops encrypt --in-place`, or list it under `values`"));
    };
    let (metadata, origin) = (first.dig(METADATA), first.origin(METADATA));
    let key = world.reveals_secrets().then(|| data_key::unlock(metadata, world)).transpose().at_span(origin)?;
    let mut walk = Walk {
        cipher: key.as_ref().map(Cipher::new),
        flag: world.stand_in_for_booleans(),
        rule: Rule::read(metadata).at_span(origin)?,
        counts_only_encrypted: metadata.dig("mac_only_encrypted").as_bool() == Some(true),
        hash: Sha512::new(),
        path: Vec::new(),
    };
    if walk.counts_only_encrypted {
        walk.hash.update(Sha256::digest(b"sops"));
    }
    let mut decrypted = Vec::new();
    for document in documents.iter().filter(|document| !document.is_null()) {
        let Some(mut map) = document.as_map().cloned() else {
            bail!("a document is {}, not a map", document.describe())
        };
        map.remove(METADATA);
        walk.map(&mut map)?;
        decrypted.push(map);
    }
    walk.check_mac(metadata).at_span(first.origin_at("sops.mac"))?;
    Ok(decrypted)
}

struct Walk {
    /// Absent where secrets stay hidden.
    cipher: Option<Cipher>,
    /// See [`World::stand_in_for_booleans`].
    flag: Option<bool>,
    rule: Rule,
    counts_only_encrypted: bool,
    hash: Sha512,
    path: Vec<Text>,
}

impl Walk {
    fn map(&mut self, map: &mut Map) -> Result<()> {
        for (key, value, origin) in map.entries_mut() {
            self.path.push(key.clone());
            self.value(value).at_span(origin)?;
            self.path.pop();
        }
        Ok(())
    }

    /// False for a comment, which sops keeps in a list as an encrypted item.
    fn value(&mut self, value: &mut Value) -> Result<bool> {
        match value {
            Value::Null => {}
            Value::Map(map) => self.map(map)?,
            Value::List(items) => {
                let mut kept = Vec::with_capacity(items.len());
                for mut item in items.iter().cloned() {
                    kept.extend(self.value(&mut item)?.then_some(item));
                }
                *value = kept.into();
            }
            leaf => return self.leaf(leaf),
        }
        Ok(true)
    }

    fn leaf(&mut self, value: &mut Value) -> Result<bool> {
        let sealed = value.as_str().and_then(Sealed::parse);
        let is_empty = value.as_str() == Some("");
        if is_empty || !self.rule.covers(&self.path).unwrap_or(sealed.is_some()) {
            if !self.counts_only_encrypted {
                self.hash.update(leaf::hashed_form(value));
            }
            return Ok(true);
        }
        let name = || self.path.iter().map(Text::lossy).collect::<Vec<_>>().join(".");
        let Some(sealed) = sealed else {
            // The line may hold a secret that somebody pasted in.
            secrets::remember(value);
            return Err(
                error!("`{}` is not an encrypted value, as the file's rule demands", name()).hint(EDIT_WITH_SOPS)
            );
        };
        if sealed.is_comment() {
            return Ok(false);
        }
        let Some(cipher) = &self.cipher else {
            *value = sealed.stand_in(self.flag);
            return Ok(true);
        };
        let bound_to: Vec<u8> = self.path.iter().flat_map(|key| key.iter().chain(b":")).copied().collect();
        *value = cipher.open(&sealed, &bound_to).ok_or_else(|| {
            error!("`{}` cannot be decrypted: it was changed, or moved to another key", name()).hint(EDIT_WITH_SOPS)
        })?;
        self.hash.update(leaf::hashed_form(value));
        secrets::remember(value);
        Ok(true)
    }

    fn check_mac(self, metadata: &Value) -> Result<()> {
        let Some(cipher) = &self.cipher else { return Ok(()) };
        let modified = metadata.dig("lastmodified").as_text().cloned().unwrap_or_default();
        let recorded =
            metadata.dig("mac").as_str().and_then(Sealed::parse).and_then(|mac| cipher.open(&mac, &modified));
        if recorded == Some(HEXUPPER.encode(&self.hash.finalize()).into()) {
            return Ok(());
        }
        Err(error!("the MAC does not match: the file was changed after it was encrypted").hint(EDIT_WITH_SOPS))
    }
}

const EDIT_WITH_SOPS: &str = "restore the file, and change it only with `sops edit` or `sops set`";
