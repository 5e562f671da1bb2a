//! The generator ksops (viaduct-ai/kustomize-sops), built in: objects from files that sops encrypted.

use std::sync::Arc;

use bstr::ByteSlice;
use data_encoding::BASE64;

use super::build::Builder;
use super::generators::Behavior;
use super::loader::Level;
use crate::formats::yaml::{self, Emitter};
use crate::formats::{boolean, regex};
use crate::manifests::{Fields, Object, Strictness, stream};
use crate::model::{
    Annotate, Map, Result, Source, SourceId, Text, Value, World, bail, error, paths, secrets, stand_ins, warning,
};
use crate::values::sops::{self, Access};

/// By these annotations, a generator plugin asks kustomize for what a built-in one has options for.
const NEEDS_HASH: &str = "kustomize.config.k8s.io/needs-hash";
const BEHAVIOR: &str = "kustomize.config.k8s.io/behavior";
/// How godotenv finds `$NAME`, `${NAME}` and `\$` in a value.
const VARIABLE: &str = r"(\\)?\$\(?\{?([A-Z0-9_]+)?\}?";

/// Whether an entry of `generators` is for ksops.
pub fn is_generator(plugin: &Object) -> bool {
    let gvk = &plugin.id().gvk;
    gvk.kind == "ksops" && gvk.api_version() == "viaduct.ai/v1"
}

/// The objects of `files` and then of `secretFrom`, each with what it does to an object of the same name.
pub fn generate(builder: &mut Builder<'_>, level: &Level, settings: &Value) -> Result<Vec<(Object, Behavior)>> {
    let (files, secrets) = Fields::read(settings, Strictness::Lenient, |fields| {
        if fields.value("files").is_none() && fields.value("secretFrom").is_none() {
            bail!("it needs `files` or `secretFrom`");
        }
        Ok((fields.strings("files")?, fields.list("secretFrom", SecretFrom::read)?))
    })?;

    let world = &*builder.run.helm.world;
    let mut generator = Generator { builder, level, world };
    let mut objects = Vec::new();
    for path in &files {
        objects.extend(generator.objects_in(path)?);
    }
    for secret in &secrets {
        objects.extend(read_objects("the Secret of `secretFrom`", &[generator.secret(secret)?], world)?);
    }
    objects.into_iter().map(take_options).collect()
}

/// An entry of `secretFrom`: a Secret whose values are whole files.
struct SecretFrom {
    metadata: Map,
    kind: Text,
    files: Vec<String>,
    binary_files: Vec<String>,
    envs: Vec<String>,
}

impl SecretFrom {
    fn read(fields: &Fields<'_>) -> Result<SecretFrom> {
        let mut metadata = fields.map("metadata")?;
        metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].iter().any(|known| key == known));
        Ok(SecretFrom {
            metadata,
            kind: fields.text("type")?,
            files: fields.strings("files")?,
            binary_files: fields.strings("binaryFiles")?,
            envs: fields.strings("envs")?,
        })
    }
}

struct Generator<'a, 'b> {
    builder: &'a mut Builder<'b>,
    level: &'a Level,
    world: &'a dyn World,
}

impl Generator<'_, '_> {
    /// ksops reads its files itself, so kustomize's rule about the kustomization's folder does not hold for them.
    fn load(&mut self, path: &str) -> Result<(Arc<Source>, Access)> {
        let anywhere = Level { is_restricted: false, ..self.level.clone() };
        let source = self.builder.load_file(&anywhere, &self.level.folder.join(path)?)?.source;
        let access = match self.builder.run.options.is_preview {
            true => Access::for_preview(&source, self.world, self.builder.warnings),
            false => Access::usual(self.world),
        };
        Ok((source, access))
    }

    fn objects_in(&mut self, path: &str) -> Result<Vec<Object>> {
        let (source, access) = self.load(path)?;
        let mut documents = sops::decrypt_objects(&source, access, self.world)?;
        if access == Access::StandIns {
            let is_hidden =
                |object: &Map, field: &str| object.dig(field).as_str().is_some_and(stand_ins::appear_in_text);
            if documents.iter().any(|object| is_hidden(object, "kind") || is_hidden(object, "metadata.name")) {
                let warning = warning!(
                    "the kind or the name of an object in `{}` is encrypted, so it is shown as a stand-in",
                    source.name
                );
                self.builder
                    .warnings
                    .push(warning.hint("encrypt the file with `--encrypted-regex '^(data|stringData)$'`"));
            }
            documents.iter_mut().for_each(encode_stand_ins);
        }
        read_objects(&format!("the decrypted {}", source.name), &documents, self.world)
    }

    fn secret(&mut self, from: &SecretFrom) -> Result<Map> {
        let mut texts = Map::new();
        let mut encoded = Map::new();
        for entry in &from.files {
            let (key, text) = self.keyed_text(entry)?;
            texts.insert(key, text);
        }
        for entry in &from.binary_files {
            let (key, text) = self.keyed_text(entry)?;
            encoded.insert(key, BASE64.encode(&text));
        }
        for path in &from.envs {
            let (source, access) = self.load(path)?;
            let mut variables = Map::new();
            for (key, written) in sops::decrypt_variables(&source, access, self.world)? {
                let key = key.trim().strip_prefix("export ").unwrap_or(&key).trim();
                let value =
                    variable_value(written.trim(), &variables).within(|| format!("`{key}` in `{}`", source.name))?;
                if access == Access::Decrypt {
                    secrets::remember(&Value::from(&value));
                }
                variables.insert(key, value);
            }
            variables.iter().for_each(|(key, value)| texts.insert(key, value.clone()));
        }

        let mut secret =
            Map::new().with("apiVersion", "v1").with("kind", "Secret").with("metadata", from.metadata.clone());
        if !from.kind.is_empty() {
            secret.insert("type", &from.kind);
        }
        for (field, entries) in [("stringData", texts), ("data", encoded)] {
            if !entries.is_empty() {
                secret.insert(field, entries);
            }
        }
        Ok(secret)
    }

    /// The key and the text for `KEY=PATH`, or for a bare path, whose last part is then the key.
    fn keyed_text<'e>(&mut self, entry: &'e str) -> Result<(&'e str, Text)> {
        let (key, path) = entry.split_once('=').unwrap_or((paths::base(entry), entry));
        let (source, access) = self.load(path)?;
        if !sops::is_encrypted_file(&source, self.world) {
            return Err(error!("`{}` is not encrypted", source.name).hint("encrypt it with `sops encrypt --in-place`"));
        }
        Ok((key, sops::decrypt_to_text(&source, access, self.world)?))
    }
}

fn read_objects(name: &str, documents: &[Map], world: &dyn World) -> Result<Vec<Object>> {
    let texts = documents.iter().map(|document| yaml::to_bytes(&document.clone().into(), Emitter::Pretty));
    let text = texts.collect::<Result<Vec<_>>>()?.join(&b"---\n"[..]);
    stream::read(&Source::generated(name, text), SourceId::default(), world.limits())
}

/// Makes the stand-ins under a Secret's `data` base64, as the real values are.
fn encode_stand_ins(object: &mut Map) {
    if object.dig("kind").as_str() != Some("Secret") {
        return;
    }
    for (_, value) in object.get_mut("data").and_then(Value::as_map_mut).into_iter().flat_map(Map::iter_mut) {
        if let Some(text) = value.as_str().filter(|text| text.contains('-') && stand_ins::appear_in_text(text)) {
            *value = BASE64.encode(text.as_bytes()).into();
        }
    }
}

/// Moves the two annotations into what they ask for.
fn take_options(mut object: Object) -> Result<(Object, Behavior)> {
    let behavior = match object.annotation(BEHAVIOR).as_deref() {
        Some(b"merge") => Behavior::Merge,
        Some(b"replace") => Behavior::Replace,
        _ => Behavior::Create,
    };
    object.history.is_generated = true;
    object.history.needs_hash = match object.annotation(NEEDS_HASH).as_deref() {
        None => false,
        Some(text) if let Some(is_on) = boolean::parse(text) => is_on,
        // Whether the name gets a hash cannot be known without the key.
        Some(other) if stand_ins::appear_in_text(&other.to_str_lossy()) => false,
        Some(_) => bail!("`{NEEDS_HASH}` of {} is neither `true` nor `false`", object.id()),
    };
    object.tidy_metadata("annotations", |key| key != NEEDS_HASH.as_bytes() && key != BEHAVIOR.as_bytes());
    Ok((object, behavior))
}

/// A value of an `.env` file as godotenv reads it for ksops, with its quotes, its comment and its variables.
fn variable_value(written: &str, earlier: &Map) -> Result<String> {
    let text = match written.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let end = written.match_indices(quote).skip(1).find(|(at, _)| !written[..*at].ends_with('\\'));
            let inside = &written[1..end.ok_or_else(|| error!("its quotes are not closed"))?.0];
            if quote == '\'' {
                return Ok(inside.to_owned());
            }
            without_escapes(inside)
        }
        _ => {
            let comment = written.rmatch_indices('#').find(|(at, _)| written[..*at].ends_with([' ', '\t']));
            written[..comment.map_or(written.len(), |(at, _)| at)].trim_end().to_owned()
        }
    };

    let mut expanded = String::new();
    let mut copied = 0;
    for found in regex::compile(VARIABLE)?.captures_all(text.as_bytes()) {
        let range = found.range();
        expanded += &text[copied..range.start];
        expanded += match (found.group(1), found.group(2)) {
            (Some([_]), _) => &text[range.start + 1..range.end],
            (_, Some(name @ [_, ..])) => earlier.get(name).and_then(Value::as_str).unwrap_or_default(),
            _ => &text[range.clone()],
        };
        copied = range.end;
    }
    Ok(expanded + &text[copied..])
}

/// Inside double quotes, `\n` and `\r` are line breaks. Any other backslash goes, except before `$`.
fn without_escapes(text: &str) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('$') => plain += "\\$",
            escaped => plain.push(escaped.unwrap_or(character)),
        }
    }
    plain
}
