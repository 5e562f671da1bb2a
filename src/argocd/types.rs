//! The Go types of an Application, and how Go's `json.Unmarshal` fills them.
//!
//! What reaches Argo CD through the API server has been checked there. But an override file and a `templatePatch` are
//! read by Go alone, which ignores the case of keys, drops the keys that it does not know, and insists on types.

use crate::model::{Error, Map, Result, Span, Text, Value, Warnings, error};

/// The type of a field.
pub enum Type {
    Text,
    Flag,
    Integer,
    IntegerOrText,
    /// Any data, which Go keeps as its JSON.
    Raw,
    List(&'static Type),
    /// A map with any keys.
    Pairs(&'static Type),
    Struct(&'static [(&'static str, &'static Type)]),
}

const TEXT: &Type = &Type::Text;
const FLAG: &Type = &Type::Flag;
const INTEGER: &Type = &Type::Integer;
const RAW: &Type = &Type::Raw;
const TEXTS: &Type = &Type::List(TEXT);
const PAIRS: &Type = &Type::Pairs(TEXT);
const NAMED_VALUES: &Type = &Type::List(&Type::Struct(&[("name", TEXT), ("value", TEXT)]));

const HELM: &Type = &Type::Struct(&[
    ("valueFiles", TEXTS),
    ("parameters", &Type::List(&Type::Struct(&[("name", TEXT), ("value", TEXT), ("forceString", FLAG)]))),
    ("fileParameters", &Type::List(&Type::Struct(&[("name", TEXT), ("path", TEXT)]))),
    ("releaseName", TEXT),
    ("values", TEXT),
    ("valuesObject", RAW),
    ("version", TEXT),
    ("namespace", TEXT),
    ("kubeVersion", TEXT),
    ("apiVersions", TEXTS),
    ("passCredentials", FLAG),
    ("ignoreMissingValueFiles", FLAG),
    ("skipCrds", FLAG),
    ("skipTests", FLAG),
    ("skipSchemaValidation", FLAG),
]);

const PATCH_TARGET: &Type = &Type::Struct(&[
    ("group", TEXT),
    ("version", TEXT),
    ("kind", TEXT),
    ("name", TEXT),
    ("namespace", TEXT),
    ("annotationSelector", TEXT),
    ("labelSelector", TEXT),
]);
const PATCH: &Type =
    &Type::Struct(&[("path", TEXT), ("patch", TEXT), ("target", PATCH_TARGET), ("options", &Type::Pairs(FLAG))]);
const KUSTOMIZE: &Type = &Type::Struct(&[
    ("namePrefix", TEXT),
    ("nameSuffix", TEXT),
    ("namespace", TEXT),
    ("images", TEXTS),
    ("replicas", &Type::List(&Type::Struct(&[("name", TEXT), ("count", &Type::IntegerOrText)]))),
    ("commonLabels", PAIRS),
    ("forceCommonLabels", FLAG),
    ("labelWithoutSelector", FLAG),
    ("labelIncludeTemplates", FLAG),
    ("commonAnnotations", PAIRS),
    ("forceCommonAnnotations", FLAG),
    ("commonAnnotationsEnvsubst", FLAG),
    ("patches", &Type::List(PATCH)),
    ("components", TEXTS),
    ("ignoreMissingComponents", FLAG),
    ("version", TEXT),
    ("kubeVersion", TEXT),
    ("apiVersions", TEXTS),
]);

const JSONNET_VARIABLES: &Type = &Type::List(&Type::Struct(&[("name", TEXT), ("value", TEXT), ("code", FLAG)]));
const DIRECTORY: &Type = &Type::Struct(&[
    ("recurse", FLAG),
    ("include", TEXT),
    ("exclude", TEXT),
    ("disableExtensionFilter", FLAG),
    ("jsonnet", &Type::Struct(&[("extVars", JSONNET_VARIABLES), ("tlas", JSONNET_VARIABLES), ("libs", TEXTS)])),
]);

const PLUGIN_PARAMETER: &Type = &Type::Struct(&[("name", TEXT), ("string", TEXT), ("array", TEXTS), ("map", PAIRS)]);
const PLUGIN: &Type =
    &Type::Struct(&[("name", TEXT), ("env", NAMED_VALUES), ("parameters", &Type::List(PLUGIN_PARAMETER))]);

/// `spec.source`, and each of `spec.sources`.
pub const SOURCE: &Type = &Type::Struct(&[
    ("repoURL", TEXT),
    ("path", TEXT),
    ("targetRevision", TEXT),
    ("tagPrefix", TEXT),
    ("chart", TEXT),
    ("ref", TEXT),
    ("name", TEXT),
    ("helm", HELM),
    ("kustomize", KUSTOMIZE),
    ("directory", DIRECTORY),
    ("plugin", PLUGIN),
]);

const BACKOFF: &Type = &Type::Struct(&[("duration", TEXT), ("factor", INTEGER), ("maxDuration", TEXT)]);
const SYNC_POLICY: &Type = &Type::Struct(&[
    ("automated", &Type::Struct(&[("prune", FLAG), ("selfHeal", FLAG), ("allowEmpty", FLAG), ("enabled", FLAG)])),
    ("syncOptions", TEXTS),
    ("retry", &Type::Struct(&[("limit", INTEGER), ("backoff", BACKOFF), ("refresh", FLAG)])),
    ("managedNamespaceMetadata", &Type::Struct(&[("labels", PAIRS), ("annotations", PAIRS)])),
]);
const IGNORED_DIFFERENCE: &Type = &Type::Struct(&[
    ("group", TEXT),
    ("kind", TEXT),
    ("name", TEXT),
    ("namespace", TEXT),
    ("jsonPointers", TEXTS),
    ("jqPathExpressions", TEXTS),
    ("managedFieldsManagers", TEXTS),
]);
const SPEC: &Type = &Type::Struct(&[
    ("project", TEXT),
    ("source", SOURCE),
    ("sources", &Type::List(SOURCE)),
    ("sourceHydrator", RAW),
    ("destination", &Type::Struct(&[("server", TEXT), ("name", TEXT), ("namespace", TEXT)])),
    ("syncPolicy", SYNC_POLICY),
    ("ignoreDifferences", &Type::List(IGNORED_DIFFERENCE)),
    ("info", NAMED_VALUES),
    ("revisionHistoryLimit", INTEGER),
]);
const METADATA: &Type = &Type::Struct(&[
    ("name", TEXT),
    ("namespace", TEXT),
    ("labels", PAIRS),
    ("annotations", PAIRS),
    ("finalizers", TEXTS),
]);

/// The parts of an Application that an ApplicationSet can set.
pub const APPLICATION: &Type =
    &Type::Struct(&[("apiVersion", TEXT), ("kind", TEXT), ("metadata", METADATA), ("spec", SPEC), ("operation", RAW)]);

impl Type {
    /// The name and the type of the field that a key stands for, in any case of letters.
    pub fn field(&self, key: &[u8]) -> Option<(&'static str, &'static Type)> {
        let Type::Struct(fields) = self else { return None };
        fields.iter().find(|(name, _)| key.eq_ignore_ascii_case(name.as_bytes())).copied()
    }

    /// Reads `data` over `earlier`, which has this type already or is null. `ignored` gets each unknown key.
    ///
    /// As in Go, whatever `data` does not mention stays as it was, even inside the items of a list.
    pub fn read_over(&self, earlier: &Value, data: &Value, ignored: &mut Warnings) -> Result<Value> {
        self.read_at(earlier, data, &Position { path: String::new(), origin: Span::default() }, ignored)
    }

    fn read_at(&self, earlier: &Value, data: &Value, position: &Position, ignored: &mut Warnings) -> Result<Value> {
        match (self, data) {
            (Type::Text | Type::Flag | Type::Integer, Value::Null) => Ok(earlier.clone()),
            (_, Value::Null)
            | (Type::Raw, _)
            | (Type::Text | Type::IntegerOrText, Value::Str(_))
            | (Type::Integer | Type::IntegerOrText, Value::Int(_))
            | (Type::Flag, Value::Bool(_)) => Ok(data.clone()),
            (Type::List(item_type), Value::List(items)) => {
                let read_item = |(index, item): (usize, &Value)| {
                    let earlier = earlier.items().get(index).unwrap_or(&Value::Null);
                    item_type.read_at(earlier, item, &position.of_item(index), ignored)
                };
                items.iter().enumerate().map(read_item).collect()
            }
            (Type::Pairs(value_type), Value::Map(pairs)) => {
                let mut read = earlier.as_map().cloned().unwrap_or_default();
                for (key, value, origin) in pairs.entries() {
                    let value = value_type.read_at(&Value::Null, value, &position.of_key(key, origin), ignored)?;
                    read.insert_at(key, value, origin);
                }
                Ok(read.into())
            }
            (Type::Struct(fields), Value::Map(given)) => {
                let mut read = earlier.as_map().cloned().unwrap_or_default();
                for (key, value, origin) in in_key_order(given) {
                    let position = position.of_key(key, origin);
                    let Some((name, field_type)) = self.field(key) else {
                        let warning = error!("Argo CD ignores the unknown field `{}`", position.path).at_span(origin);
                        ignored.push(warning.suggest(&key.lossy(), fields.iter().map(|(name, _)| name)));
                        continue;
                    };
                    match field_type.read_at(read.dig(name), value, &position, ignored)? {
                        Value::Null => drop(read.remove(name)),
                        value => read.insert_at(name, value, origin),
                    }
                }
                Ok(read.into())
            }
            _ => Err(self.mismatch(data, position)),
        }
    }

    #[cold]
    fn mismatch(&self, found: &Value, position: &Position) -> Error {
        let wanted = match self {
            Type::Text => "a string",
            Type::Flag => "`true` or `false`",
            Type::Integer | Type::IntegerOrText => "an integer",
            Type::List(_) => "a list",
            Type::Raw | Type::Pairs(_) | Type::Struct(_) => "a map",
        };
        let error = error!("`{}` must be {wanted}, not {}", position.path, found.describe()).at_span(position.origin);
        match (self, found) {
            (Type::Text, Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::Float(_)) => {
                error.hint("put it in quotes")
            }
            _ => error,
        }
    }
}

/// Go writes a map's keys in byte order before it reads them again, so of two spellings the later in that order wins.
fn in_key_order(map: &Map) -> Vec<(&Text, &Value, Span)> {
    let mut entries: Vec<_> = map.entries().collect();
    entries.sort_by_key(|(key, ..)| *key);
    entries
}

/// Where a value stands, for messages.
struct Position {
    path: String,
    origin: Span,
}

impl Position {
    fn of_key(&self, key: &Text, origin: Span) -> Position {
        let dot = if self.path.is_empty() { "" } else { "." };
        Position { path: format!("{}{dot}{key}", self.path), origin }
    }

    fn of_item(&self, index: usize) -> Position {
        Position { path: format!("{}[{index}]", self.path), origin: self.origin }
    }
}
