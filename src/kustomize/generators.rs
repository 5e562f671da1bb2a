//! `configMapGenerator` and `secretGenerator`, and how a generated object joins or replaces the others.

use std::sync::Arc;

use data_encoding::BASE64;

use super::build::Builder;
use super::loader::Level;
use super::provenance::{self, Origin};
use crate::manifests::trace::{Editor, FieldTrace};
use crate::manifests::{Fields, History, Object, Objects, Pairs, note_nearest, scalar};
use crate::model::{FastMap, Map, Place, Result, Span, Style, Tag, Text, Value, bail, error, paths};

const BASE64_LINE: usize = 70;
/// At a line of this length kustomize stops reading an env file, and says nothing.
const LONGEST_ENV_LINE: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum GeneratorKind {
    ConfigMap,
    Secret,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Behavior {
    Create,
    Merge,
    Replace,
}

#[derive(Clone, Default)]
pub struct GeneratorOptions {
    labels: Pairs,
    annotations: Pairs,
    has_no_hash: bool,
    is_immutable: bool,
}

impl GeneratorOptions {
    pub fn read(fields: &Fields<'_>) -> Result<GeneratorOptions> {
        Ok(GeneratorOptions {
            labels: fields.pairs("labels")?,
            annotations: fields.pairs("annotations")?,
            has_no_hash: fields.flag("disableNameSuffixHash")?,
            is_immutable: fields.flag("immutable")?,
        })
    }

    /// A generator's own options over the kustomization's. It cannot turn a flag off again.
    fn over(self, shared: &GeneratorOptions) -> GeneratorOptions {
        GeneratorOptions {
            labels: shared.labels.clone().into_iter().chain(self.labels).collect(),
            annotations: shared.annotations.clone().into_iter().chain(self.annotations).collect(),
            has_no_hash: self.has_no_hash || shared.has_no_hash,
            is_immutable: self.is_immutable || shared.is_immutable,
        }
    }
}

pub struct Generator {
    kind: GeneratorKind,
    pub name: Text,
    pub namespace: Text,
    behavior: Behavior,
    secret_type: Text,
    envs: Vec<String>,
    literals: Vec<String>,
    files: Vec<String>,
    options: GeneratorOptions,
    origin: Span,
}

impl Generator {
    pub fn read(fields: &Fields<'_>, kind: GeneratorKind, shared: &GeneratorOptions) -> Result<Generator> {
        let mut envs = fields.strings("envs")?;
        envs.extend(Some(fields.string("env")?).filter(|path| !path.is_empty()));
        Ok(Generator {
            kind,
            name: fields.text("name")?,
            namespace: fields.text("namespace")?,
            behavior: match &*fields.text("behavior")? {
                b"merge" => Behavior::Merge,
                b"replace" => Behavior::Replace,
                _ => Behavior::Create,
            },
            secret_type: if kind == GeneratorKind::Secret { fields.text("type")? } else { Text::EMPTY },
            envs,
            literals: fields.strings("literals")?,
            files: fields.strings("files")?,
            options: fields.child("options", GeneratorOptions::read)?.unwrap_or_default().over(shared),
            origin: fields.origin(),
        })
    }

    pub fn plugin_name(&self) -> &'static str {
        if self.kind == GeneratorKind::Secret { "SecretGenerator" } else { "ConfigMapGenerator" }
    }

    pub fn run(
        &self,
        builder: &mut Builder<'_>,
        level: &Level,
        origin: Option<&Origin>,
        objects: &mut Objects,
    ) -> Result<()> {
        let mut run = || {
            let mut object = self.object(self.data(builder, level)?)?;
            if builder.is_tracing() {
                self.trace(&mut object, builder, level);
            }
            absorb(objects, builder.admit(object, origin), self.behavior)
        };
        // A frame and not a place, because the line may hold a secret.
        run().map_err(|error| error.within_at(format!("the generator `{}`", self.name), self.origin.place()))
    }

    /// Each entry that comes from a file is placed there, and all else at the generator.
    fn trace(&self, object: &mut Object, builder: &Builder<'_>, level: &Level) {
        let source = |path: &str| builder.load(level, path).ok().map(|loaded| loaded.source);
        let mut places = FastMap::<Text, Place>::default();
        for source in self.envs.iter().filter_map(|path| source(path)) {
            let mut start = 0;
            for line in source.bytes.split_inclusive(|byte| *byte == b'\n') {
                let key = line.trim_ascii().split(|byte| *byte == b'=').next().unwrap_or_default();
                places.insert(key.into(), source.place(start..start + line.trim_ascii_end().len()));
                start += line.len();
            }
        }
        for file in &self.files {
            let (key, path) = file.split_once('=').unwrap_or_else(|| (paths::base(file), file));
            places.extend(source(path).map(|source| (key.into(), source.place(0..source.bytes.len()))));
        }

        let mut trace = FieldTrace::of_value(&object.body, self.origin.place().as_ref());
        for (_, data) in Arc::make_mut(&mut trace).entries_mut().filter(|(name, _)| **name != "metadata") {
            for (key, entry) in data.entries_mut() {
                entry.place = places.remove(key).or(entry.place.take());
            }
        }
        object.start_trace(trace);
    }

    fn data(&self, builder: &Builder<'_>, level: &Level) -> Result<Pairs> {
        let mut pairs: Vec<(Text, Text)> = Vec::new();
        for path in &self.envs {
            pairs.extend(
                parse_env_file(&builder.load(level, path)?.source.bytes)
                    .map_err(|error| error.prefixed(format_args!("`{path}`")))?,
            );
        }
        for (index, literal) in self.literals.iter().enumerate() {
            let Some((key, value)) = literal.split_once('=').filter(|(key, _)| !key.is_empty()) else {
                let name = if self.kind == GeneratorKind::Secret {
                    format!("number {}", index + 1)
                } else {
                    format!("`{literal}`")
                };
                return Err(error!("the literal {name} is not of the form `KEY=VALUE`"));
            };
            let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
            pairs.push((key.into(), unquoted.unwrap_or(value).into()));
        }
        for file in &self.files {
            let (key, path) = file.split_once('=').unwrap_or_else(|| (paths::base(file), file));
            if key.is_empty() || path.is_empty() || path.contains('=') {
                bail!("the file `{file}` is not of the form `PATH` or `KEY=PATH`");
            }
            pairs.push((key.into(), Text::from(&*builder.load(level, path)?.source.bytes)));
        }
        let mut data = Pairs::new();
        for (key, value) in pairs {
            if data.insert(key.clone(), value).is_some() {
                return Err(
                    error!("the key `{key}` is given twice").hint("keep one; name a file's key with `KEY=PATH`")
                );
            }
        }
        Ok(data)
    }

    fn object(&self, pairs: Pairs) -> Result<Object> {
        if self.name.is_empty() {
            bail!("a generator needs a `name`");
        }
        let is_secret = self.kind == GeneratorKind::Secret;
        let (mut data, mut binary) = (Map::new(), Map::new());
        for (key, value) in pairs {
            match (is_secret, value.as_str()) {
                (false, Some(_)) => data.insert(key, scalar::string(value)),
                (false, None) => binary.insert(key, scalar::string(base64_lines(&value))),
                (true, _) => data.insert(key, scalar::string(base64_lines(&value))),
            }
        }
        let quoted = |pairs: &Pairs| -> Map {
            pairs.iter().map(|(key, text)| (key, scalar::make(text.clone(), Tag::Str, Style::SingleQuoted))).collect()
        };
        let mut metadata = Map::new().with("name", scalar::string(&self.name));
        if !self.namespace.is_empty() {
            metadata.insert("namespace", scalar::string(&self.namespace));
        }
        set_unless_empty(&mut metadata, "labels", quoted(&self.options.labels));
        set_unless_empty(&mut metadata, "annotations", quoted(&self.options.annotations));
        let mut body = Map::new().with("apiVersion", "v1").with("metadata", metadata);
        body.insert_at("kind", if is_secret { "Secret" } else { "ConfigMap" }, self.origin);
        if is_secret {
            body.insert(
                "type",
                scalar::string(if self.secret_type.is_empty() { "Opaque".into() } else { self.secret_type.clone() }),
            );
            scalar::note_typed_keys(&mut data);
            body.insert("data", data);
        } else {
            set_unless_empty(&mut body, "data", data);
            set_unless_empty(&mut body, "binaryData", binary);
        }
        if self.options.is_immutable {
            body.insert("immutable", true);
        }
        let mut object = Object::new(body.into());
        object.history = History { is_generated: true, needs_hash: !self.options.has_no_hash, ..History::default() };
        Ok(object)
    }
}

fn set_unless_empty(parent: &mut Map, key: &str, mut map: Map) {
    scalar::note_typed_keys(&mut map);
    if map.is_empty() {
        parent.remove(key);
    } else {
        parent.insert(key, map);
    }
}

fn base64_lines(bytes: &[u8]) -> Vec<u8> {
    let encoded = BASE64.encode(bytes).into_bytes();
    if encoded.len() < BASE64_LINE {
        return encoded;
    }
    encoded.chunks(BASE64_LINE).flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat()
}

/// Quotes and trailing comments are part of a value.
fn parse_env_file(bytes: &[u8]) -> Result<Vec<(Text, Text)>> {
    let text = std::str::from_utf8(bytes).map_err(|_| error!("an env file must be UTF-8"))?;
    let mut pairs = Vec::new();
    for (index, line) in text.strip_prefix('\u{feff}').unwrap_or(text).split('\n').enumerate() {
        if line.len() >= LONGEST_ENV_LINE {
            return Err(error!("line {} is too long; kustomize would drop it and all that follow", index + 1)
                .hint("move the value into a file of its own, under `files`"));
        }
        let line = line.strip_suffix('\r').unwrap_or(line).trim_start();
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        if !key.is_empty() && !key.starts_with('#') {
            pairs.push((key.into(), value.into()));
        }
    }
    Ok(pairs)
}

/// Adds a generated object, or lets it take the place of the one that has had its id.
pub fn absorb(objects: &mut Objects, new: Object, behavior: Behavior) -> Result<()> {
    let id = new.id().clone();
    match (&objects.once_identified_as(&id)[..], behavior) {
        ([], Behavior::Create) => objects.push(new),
        ([], _) => {
            Err(note_nearest(error!("there is no {id} to merge into or replace"), &id.gvk.kind, &id.name, objects)
                .hint("give the generator the object's name and namespace, or drop its `behavior`"))
        }
        ([_], Behavior::Create) => Err(error!("{id} exists already")
            .hint("give it another name, or its generator `behavior: merge` or `behavior: replace`")),
        ([position], _) => objects.edit(*position, |old| {
            let successor = new.trace.clone();
            let was = old.trace.take();
            *old = succeed(old, new, behavior);
            old.trace = was;
            if let Some(made) = successor {
                old.note(Some(&Editor::generating(&made.1)));
            }
            Ok(())
        }),
        (several, _) => Err(error!("{} objects have been {id}, so it is unclear which is meant", several.len())),
    }
}

/// The new object with the old one's name, history, labels and annotations, and in a merge with its data.
fn succeed(old: &Object, mut new: Object, behavior: Behavior) -> Object {
    let joined = |old: &Value, new: &Value, text: fn(&Value) -> Text| -> Map {
        let entries = [old, new].into_iter().filter_map(Value::as_map).flat_map(Map::iter);
        entries
            .filter(|(key, _)| !scalar::is_key_note(key))
            .map(|(key, value)| (key, scalar::string(text(value))))
            .collect()
    };
    let mut metadata = Map::new().with("name", scalar::string(&old.id().name));
    if !old.id().namespace.is_empty() {
        metadata.insert("namespace", scalar::string(&old.id().namespace));
    }
    for key in ["labels", "annotations"] {
        let [before, after] = [old, &new].map(|object| object.body.dig("metadata").dig(key));
        set_unless_empty(&mut metadata, key, joined(before, after, scalar::spelling));
    }
    if let Some(body) = new.body.as_map_mut() {
        body.insert("metadata", metadata);
        for key in ["data", "binaryData"].into_iter().filter(|_| behavior == Behavior::Merge) {
            set_unless_empty(body, key, joined(old.body.dig(key), body.dig(key), scalar::text));
        }
    }
    if behavior == Behavior::Merge {
        provenance::inherit_origin(&mut new, old);
    }
    new.history = History { needs_hash: new.history.needs_hash && super::hash::is_wanted(old), ..old.history.clone() };
    new
}
