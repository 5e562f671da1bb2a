//! argocd-vault-plugin's placeholders, such as `<path:secret/data/shop#password>`, filled from Vault or from AWS
//! Secrets Manager.
//!
//! They count in the string values of parsed objects, never in keys. An object without any keeps its text.

mod json_path;
mod modifiers;
mod store;

use data_encoding::BASE64;

use self::store::Store;
use super::documents::{self, Document};
use crate::formats::radix::decode_base64;
use crate::formats::{boolean, json, regex};
use crate::model::{Annotate, Code, Error, Map, Result, Text, Value, World, bail, error, secrets};

const ANNOTATION: &str = "avp.kubernetes.io/";
const WITH_PATH: &str = "<path:[^#]+?#[^#]+?(?:#[^#]+?)??>";
/// In an object that names its path, all that stands in angle brackets is a placeholder.
const ANY: &str = "<.*?>";

/// Fills the placeholders, if the operator has set `AVP_TYPE` and the world reveals secrets.
pub fn fill(documents: &mut [Document], world: &dyn World) -> Result<()> {
    if !is_wanted(world)? {
        return Ok(());
    }
    let mut errors = Vec::new();
    for document in documents.iter_mut().filter(|document| may_hold_placeholder(document)) {
        let name = format!("the {} `{}`", document.field("kind"), document.field("metadata.name"));
        errors.extend(fill_one(document, world).within(|| name).err());
    }
    // A failed login would be told once for every placeholder.
    errors.dedup_by(|later, earlier| later.message() == earlier.message());
    Error::gather(errors).map_err(|failure| failure.with_code(Code::SecretUnavailable))
}

/// The same for a YAML stream.
pub fn fill_stream(stream: Vec<u8>, world: &dyn World) -> Result<Vec<u8>> {
    if !is_wanted(world)? {
        return Ok(stream);
    }
    let mut all = documents::read_all(&stream, world.limits())?;
    fill(&mut all, world).map(|()| documents::to_stream(&all))
}

/// Whether a text holds a placeholder with its path, as in `<path:secret/data/db#password>`.
pub fn holds_one(text: &[u8]) -> bool {
    memchr::memmem::find(text, b"<path:").is_some()
        && regex::compile(WITH_PATH).is_ok_and(|pattern| pattern.is_match(text))
}

/// Whether all that stands in angle brackets in an object is a placeholder.
pub fn has_own_path(object: &Value) -> bool {
    object.dig("metadata.annotations").get(format!("{ANNOTATION}path")).is_some()
}

/// Whether the user has asked for placeholders to be filled in.
pub fn is_wanted(world: &dyn World) -> Result<bool> {
    match world.variable("AVP_TYPE").as_deref() {
        None | Some("") => Ok(false),
        Some("vault" | store::AWS_TYPE) => Ok(world.reveals_secrets()),
        Some(other) => {
            Err(error!("`AVP_TYPE={other}` is not supported").hint("only `vault` and `awssecretsmanager` are"))
        }
    }
}

/// JSON writes `<` as an escape, and a Secret can hold it in base64.
fn may_hold_placeholder(document: &Document) -> bool {
    document.field("kind") == "Secret" || memchr::memchr2(b'<', b'\\', &document.text).is_some()
}

fn fill_one(document: &mut Document, world: &dyn World) -> Result<()> {
    let Value::Map(original) = document.object(world.limits())? else { return Ok(()) };
    let Some(mut filler) = Filler::of(&original, world)? else { return Ok(()) };
    let mut object = original.clone();
    filler.map(&mut object);
    filler.errors.dedup_by(|later, earlier| later.message() == earlier.message());
    Error::gather(filler.errors)?;
    if object != original {
        *document = Document::write(&object.into())?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Secret,
    ConfigMap,
    Other,
}

struct Filler<'a> {
    world: &'a dyn World,
    kind: Kind,
    store: Store,
    /// The secret that the object's annotation names.
    own: Option<Map>,
    removes_missing: bool,
    errors: Vec<Error>,
}

/// Why a text could not be filled.
enum Failure {
    /// The secret is there, but not this key.
    NoKey(Error),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Other(error)
    }
}

impl<'a> Filler<'a> {
    /// `None` for an object that asks to be left alone.
    fn of(object: &Map, world: &'a dyn World) -> Result<Option<Filler<'a>>> {
        let annotation = |name: &str| object.dig("metadata.annotations").get(format!("{ANNOTATION}{name}"))?.as_str();
        let is_on = |name: &str| annotation(name).and_then(boolean::parse) == Some(true);
        if is_on("ignore") {
            return Ok(None);
        }
        let kind = match object.dig("kind").as_str() {
            Some("Secret") => Kind::Secret,
            Some("ConfigMap") => Kind::ConfigMap,
            _ => Kind::Other,
        };
        if is_on("remove-missing") && kind == Kind::Other {
            bail!("`{ANNOTATION}remove-missing` is only for a Secret or a ConfigMap");
        }
        let store = Store::chosen(annotation("kv-version"), world)?;
        let version = annotation("secret-version").unwrap_or_default();
        let read = |path| store.read(path, version, world);
        let own = annotation("path").map(read).transpose()?;
        Ok(Some(Filler { world, kind, store, own, removes_missing: is_on("remove-missing"), errors: Vec::new() }))
    }

    fn map(&mut self, map: &mut Map) {
        map.retain(|key, value| match value {
            Value::List(_) => {
                // A list directly inside a list is left as it is, and no item is ever removed.
                for item in value.as_list_mut().into_iter().flatten() {
                    self.entry(key, item, false);
                }
                true
            }
            _ => self.entry(key, value, self.removes_missing),
        });
    }

    /// False if the entry is to be removed.
    fn entry(&mut self, key: &Text, value: &mut Value, may_remove: bool) -> bool {
        match value {
            Value::Map(map) => self.map(map),
            Value::Str(text) => match self.field(text) {
                Ok(filled) => *value = filled,
                Err(Failure::NoKey(_)) if may_remove => return false,
                Err(Failure::NoKey(error) | Failure::Other(error)) => {
                    self.errors.push(error.within(format!("`{key}`")))
                }
            },
            _ => {}
        }
        true
    }

    fn field(&self, text: &Text) -> Result<Value, Failure> {
        let decoded = (self.kind == Kind::Secret).then(|| decode_base64(text).ok()).flatten();
        if let Some(decoded) = decoded.filter(|decoded| decoded.contains(&b'<')) {
            let filled = as_text(self.text(&decoded)?)?;
            return Ok(if *filled == *decoded { text.into() } else { BASE64.encode(&filled).into() });
        }
        let filled = if text.contains(&b'<') { self.text(text)? } else { text.into() };
        Ok(if self.kind == Kind::ConfigMap { as_text(filled)?.into() } else { filled })
    }

    /// A secret that is no string replaces the whole text, which is how `replicas: <count>` gets a number.
    fn text(&self, text: &[u8]) -> Result<Value, Failure> {
        let pattern = regex::compile(if self.own.is_some() { ANY } else { WITH_PATH })?;
        let (mut filled, mut copied, mut whole) = (Vec::new(), 0, None);
        for range in pattern.find_all(text).map(|found| found.range()) {
            filled.extend_from_slice(&text[copied..range.start]);
            copied = range.end;
            match self.resolve(String::from_utf8_lossy(&text[range]).trim_matches(['<', '>']))? {
                Value::Str(part) => filled.extend_from_slice(&part),
                other => whole = Some(other),
            }
        }
        filled.extend_from_slice(&text[copied..]);
        Ok(whole.unwrap_or_else(|| Value::Str(filled.into())))
    }

    fn resolve(&self, placeholder: &str) -> Result<Value, Failure> {
        let mut steps = placeholder.split('|');
        let name = steps.next().unwrap_or_default().trim_matches(' ');
        let (secret, key) = match name.split_once("path:").and_then(|(_, rest)| rest.split_once('#')) {
            Some((path, rest)) => {
                let (key, version) = rest.split_once('#').unwrap_or((rest, ""));
                (self.store.read(path, version, self.world)?, key.trim())
            }
            None => (self.own.clone().unwrap_or_default(), name),
        };
        let Some(value) = secret.get(key).filter(|value| !value.is_null()) else {
            let error = error!("{} has no value for the placeholder `<{name}>`", self.store.title());
            return Err(Failure::NoKey(error.suggest(key, secret.keys().filter_map(Text::as_str))));
        };
        let modified = steps.try_fold(value.clone(), |value, step| {
            modifiers::apply(step, &value, self.world.limits()).inspect(secrets::remember)
        });
        Ok(modified.within(|| format!("the placeholder `<{name}>`"))?)
    }
}

/// For fields that only hold strings.
fn as_text(value: Value) -> Result<Text> {
    match value {
        Value::Str(text) => Ok(text),
        Value::Map(_) | Value::List(_) | Value::Null => {
            Err(error!("the secret is {}, where only a string can stand", value.describe())
                .hint("pick a part of it with `| jsonPath {.KEY}`"))
        }
        scalar => json::to_bytes(&scalar, json::Formatting::RAW).map(Text::from),
    }
}
