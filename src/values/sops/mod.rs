//! Files that sops 3 encrypted, decrypted in memory.
//!
//! Every value is checked against the file's MAC, and remembered so that no report shows it. Where the world reveals
//! no secrets nothing is decrypted and no key is needed: each encrypted leaf becomes a stand-in.

mod data_key;
mod dotenv;
mod leaf;
mod rule;
mod text;

use std::sync::Arc;

use data_encoding::HEXUPPER;
use sha2::{Digest, Sha256, Sha512};

use self::data_key::Locked;
use self::leaf::{Cipher, Sealed};
use self::rule::Rule;
pub use self::text::{decrypt_to_text, is_encrypted_file};
use super::go_data;
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Annotate, Code, Map, Result, Source, Text, Value, Warnings, World, bail, error, secrets, warning};

const METADATA: &str = "sops";
/// sops keeps this key of YAML in its tree like any other, so it is a part of each value's path and of the MAC.
const MERGE_KEY: &str = "<<";

/// Whether a file is decrypted.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Decrypt,
    StandIns,
}

impl Access {
    /// What the world says for all files.
    pub fn usual(world: &dyn World) -> Access {
        if world.reveals_secrets() { Access::Decrypt } else { Access::StandIns }
    }

    /// For a file that Argo CD decrypts with a key of its own, which few who preview an application have.
    ///
    /// A user with no key at all gets stand-ins and a warning. One whose key fails gets that error when the file is read.
    pub fn for_preview(source: &Arc<Source>, world: &dyn World, warnings: &mut Warnings) -> Access {
        if !world.reveals_secrets() {
            return Access::StandIns;
        }
        let documents = typed_documents(source, world).unwrap_or_default();
        let Some(first) = documents.first().and_then(Value::as_map).filter(|first| is_encrypted(first)) else {
            return Access::Decrypt;
        };
        let Err(Locked::NoKey(reason)) = data_key::unlock(first.dig(METADATA), world) else { return Access::Decrypt };

        let warning =
            warning!("`{}` is not decrypted: its values are stand-ins, which must not be deployed", source.name);
        let warning = warning.with_code(Code::SecretUnavailable).note(reason.message());
        warnings.push(reason.diagnostic().hints.iter().fold(warning, |warning, hint| warning.hint(hint)));
        Access::StandIns
    }
}

/// What `<<` does to the keys beside it.
#[derive(Clone, Copy, PartialEq)]
pub enum Merging {
    /// A map's own keys win, as in go-yaml v3.
    OwnKeysWin,
    /// It overwrites the keys above it, as in Helm's values.
    InOrder,
}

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
    decrypt_values(source, Access::usual(world), Merging::OwnKeysWin, world)
}

/// The same, with the choices that [`decrypt_file`] makes left to the caller.
pub fn decrypt_values(source: &Arc<Source>, access: Access, merging: Merging, world: &dyn World) -> Result<Vec<Map>> {
    Opened::of(source, access, world)?.into_maps(source, merging, world)
}

/// The same for Kubernetes objects. A boolean's stand-in is a text here, since no observer would tell that it changed.
pub fn decrypt_objects(source: &Arc<Source>, access: Access, world: &dyn World) -> Result<Vec<Map>> {
    Opened::of_file(source, access, Flags::AsText, world)?.into_maps(source, Merging::OwnKeysWin, world)
}

/// The names and the values of an encrypted `.env` file, each value as it is written after the `=`.
pub fn decrypt_variables(source: &Arc<Source>, access: Access, world: &dyn World) -> Result<Vec<(String, String)>> {
    if !dotenv::is_dotenv(&source.bytes) {
        return Err(error!("`{}` is not encrypted as an `.env` file", source.name)
            .hint("encrypt it with `sops encrypt --input-type dotenv --output-type dotenv`"));
    }
    let documents = Opened::of(source, access, world)?.documents;
    let as_pair =
        |(name, value): (&Text, &Value)| (name.to_string(), Text::from(dotenv::as_written(value)).to_string());
    Ok(documents.iter().flat_map(Map::iter).map(as_pair).collect())
}

/// What sops encrypted.
pub enum Plain {
    Documents(Vec<Map>),
    /// A file whose name tells sops no format is encrypted as a whole, and kept in JSON under the key `data`.
    Text(Text),
}

/// The content of an encrypted file.
pub fn open(source: &Arc<Source>, world: &dyn World) -> Result<Plain> {
    let opened = Opened::of(source, Access::usual(world), world)?;
    Ok(opened.whole_text(source).map_or_else(|| Plain::Documents(opened.data(Merging::OwnKeysWin)), Plain::Text))
}

/// The text of a file that was encrypted as a whole, for a parser. Its stand-in would not do.
pub fn text_source(encrypted: &Source, text: &[u8], world: &dyn World) -> Result<Arc<Source>> {
    if !world.reveals_secrets() {
        return Err(encrypted_as_whole(encrypted));
    }
    Ok(Source::generated(format!("the decrypted {}", encrypted.name), text.to_vec()))
}

fn encrypted_as_whole(source: &Source) -> crate::model::Error {
    error!("`{}` is encrypted as a whole, so not even its keys can be read here", source.name)
        .hint("encrypt it with `--input-type yaml --output-type yaml`, which leaves the keys readable")
}

fn typed_documents(source: &Arc<Source>, world: &dyn World) -> Result<Vec<Value>> {
    if dotenv::is_dotenv(&source.bytes) {
        return dotenv::read(source);
    }
    let reader = Reader::new(Dialect::Verbatim, world.limits()).keeping_merge_keys();
    let documents = match source.is_generated {
        true => reader.all(&source.bytes).map_err(|fault| fault.locate(source, 0))?,
        false => reader.all_in(source)?,
    };
    documents.iter().map(|document| go_data::typed(&document.value)).collect()
}

/// [`decrypt_file`] for documents that are typed already.
pub fn decrypt(documents: &[Value], world: &dyn World) -> Result<Vec<Map>> {
    let opened = Opened::of_documents(documents, Access::usual(world), Flags::usual(world), world);
    Ok(opened.map_err(|failure| failure.with_code(Code::SecretUnavailable))?.data(Merging::OwnKeysWin))
}

/// What stands in for an encrypted boolean.
#[derive(Clone, Copy)]
enum Flags {
    /// See [`World::stand_in_for_booleans`].
    AsBoolean(Option<bool>),
    AsText,
}

impl Flags {
    fn usual(world: &dyn World) -> Flags {
        Flags::AsBoolean(world.stand_in_for_booleans())
    }
}

/// A file's documents as sops has them after decrypting: `<<` is still a key, and a list still holds its comments.
struct Opened {
    documents: Vec<Map>,
    /// Absent if the values are stand-ins.
    cipher: Option<Cipher>,
}

impl Opened {
    fn of(source: &Arc<Source>, access: Access, world: &dyn World) -> Result<Opened> {
        Opened::of_file(source, access, Flags::usual(world), world)
    }

    fn of_file(source: &Arc<Source>, access: Access, flags: Flags, world: &dyn World) -> Result<Opened> {
        let opened = Opened::of_documents(&typed_documents(source, world)?, access, flags, world);
        opened.map_err(|failure| {
            failure.with_code(Code::SecretUnavailable).within(format!("the encrypted file `{}`", source.name))
        })
    }

    fn of_documents(documents: &[Value], access: Access, flags: Flags, world: &dyn World) -> Result<Opened> {
        let Some(first) = documents.first().and_then(Value::as_map).filter(|first| is_encrypted(first)) else {
            return Err(error!("the file is not encrypted: it has no `sops` key with a `mac`")
                .hint("encrypt it with `sops encrypt --in-place`, or list it among the plain files"));
        };
        let metadata = first.dig(METADATA);
        let origin = first.origin(METADATA);
        let key = (access == Access::Decrypt).then(|| data_key::unlock(metadata, world).map_err(Locked::into_error));
        let only_encrypted = metadata.dig("mac_only_encrypted");
        let mut walk = Walk {
            cipher: key.transpose().at_span(origin)?.as_ref().map(Cipher::new),
            flags,
            rule: Rule::read(metadata).at_span(origin)?,
            counts_only_encrypted: only_encrypted.as_bool() == Some(true) || only_encrypted.as_str() == Some("true"),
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
        Ok(Opened { documents: decrypted, cipher: walk.cipher })
    }

    /// The text of a file that was encrypted as a whole.
    fn whole_text(&self, source: &Source) -> Option<Text> {
        let may_be_whole = source.bytes.trim_ascii_start().starts_with(b"{") && !source.name.ends_with(".json");
        match &self.documents[..] {
            [only]
                if may_be_whole
                    && only.len() == 1
                    && let Value::Str(text) = only.dig("data") =>
            {
                Some(text.clone())
            }
            _ => None,
        }
    }

    /// The documents as a program gets them that reads the decrypted text.
    fn data(&self, merging: Merging) -> Vec<Map> {
        self.documents.iter().map(|document| map_as_data(document, merging)).collect()
    }

    /// The same, also for a file that was encrypted as a whole.
    fn into_maps(self, source: &Source, merging: Merging, world: &dyn World) -> Result<Vec<Map>> {
        let Some(text) = self.whole_text(source) else { return Ok(self.data(merging)) };
        if self.cipher.is_none() {
            return Err(encrypted_as_whole(source));
        }
        let as_map = |document: &Value| {
            secrets::remember(document);
            match document {
                Value::Null => Ok(Map::new()),
                Value::Map(map) => Ok(map_as_data(map, merging)),
                other => bail!("`{}` holds {}, not a map", source.name, other.describe()),
            }
        };
        let documents = typed_documents(&text_source(source, &text, world)?, world)?;
        if documents.is_empty() { Ok(vec![Map::new()]) } else { documents.iter().map(as_map).collect() }
    }
}

/// A copy without the comments in its lists, and with the maps under `<<` joined to the map around them.
fn map_as_data(map: &Map, merging: Merging) -> Map {
    let mut data = Map::new();
    for (key, value, origin) in map.entries() {
        let value = as_data(value, merging);
        let merged = if value.as_map().is_some() { std::slice::from_ref(&value) } else { value.items() };
        if *key != MERGE_KEY || merged.is_empty() {
            data.insert_at(key, value, origin);
            continue;
        }
        // Of several maps the first wins, so it comes last.
        for (key, value, origin) in merged.iter().rev().filter_map(Value::as_map).flat_map(Map::entries) {
            if merging == Merging::InOrder || !map.contains(key) {
                data.insert_at(key, value.clone(), origin);
            }
        }
    }
    data
}

fn as_data(value: &Value, merging: Merging) -> Value {
    match value {
        Value::Map(map) => map_as_data(map, merging).into(),
        Value::List(items) => {
            items.iter().filter(|item| !is_comment(item)).map(|item| as_data(item, merging)).collect()
        }
        leaf => leaf.clone(),
    }
}

/// sops keeps a comment in a list as an encrypted item.
fn is_comment(item: &Value) -> bool {
    item.as_str().and_then(Sealed::parse).is_some_and(|sealed| sealed.is_comment())
}

/// What a value below these keys is sealed for, so that it cannot be moved to others.
fn bound_to(path: &[Text]) -> Vec<u8> {
    let mut joined = path.iter().map(|key| &key[..]).collect::<Vec<_>>().join(&b':');
    joined.push(b':');
    joined
}

struct Walk {
    /// Absent where secrets stay hidden.
    cipher: Option<Cipher>,
    flags: Flags,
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

    fn value(&mut self, value: &mut Value) -> Result<()> {
        match value {
            Value::Null => Ok(()),
            Value::Map(map) => self.map(map),
            Value::List(_) => {
                let items = value.as_list_mut().into_iter().flatten();
                items.filter(|item| !is_comment(item)).try_for_each(|item| self.value(item))
            }
            leaf => self.leaf(leaf),
        }
    }

    fn leaf(&mut self, value: &mut Value) -> Result<()> {
        let sealed = value.as_str().and_then(Sealed::parse);
        let is_empty = value.as_str() == Some("");
        if is_empty || !self.rule.covers(&self.path).unwrap_or(sealed.is_some()) {
            if !self.counts_only_encrypted {
                self.hash.update(leaf::hashed_form(value));
            }
            return Ok(());
        }
        let name = || self.path.iter().map(Text::lossy).collect::<Vec<_>>().join(".");
        let Some(sealed) = sealed.filter(|sealed| !sealed.is_comment()) else {
            // The line may hold a secret that somebody pasted in.
            secrets::remember(value);
            return Err(
                error!("`{}` is not an encrypted value, as the file's rule demands", name()).hint(EDIT_WITH_SOPS)
            );
        };
        let Some(cipher) = &self.cipher else {
            *value = sealed.stand_in(self.flags);
            return Ok(());
        };
        *value = cipher.open(&sealed, &bound_to(&self.path)).ok_or_else(|| {
            error!("`{}` cannot be decrypted: it was changed, or moved to another key", name()).hint(EDIT_WITH_SOPS)
        })?;
        self.hash.update(leaf::hashed_form(value));
        secrets::remember(value);
        Ok(())
    }

    fn check_mac(&self, metadata: &Value) -> Result<()> {
        let Some(cipher) = &self.cipher else { return Ok(()) };
        let modified = metadata.dig("lastmodified").as_text().cloned().unwrap_or_default();
        let recorded =
            metadata.dig("mac").as_str().and_then(Sealed::parse).and_then(|mac| cipher.open(&mac, &modified));
        if recorded == Some(HEXUPPER.encode(&self.hash.clone().finalize()).into()) {
            return Ok(());
        }
        Err(error!("the MAC does not match: the file was changed after it was encrypted").hint(EDIT_WITH_SOPS))
    }
}

const EDIT_WITH_SOPS: &str = "restore the file, and change it only with `sops edit` or `sops set`";
