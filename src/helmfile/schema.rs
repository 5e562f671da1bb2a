//! The fields of a state file, as tables. Checking a document against them gives a [`Spec`], in which every field has
//! its one type. Only values and patches stay as they were written.

use crate::formats::yaml::{Resolved, Schema, resolve_plain, resolve_written};
use crate::model::{Annotate, Error, Map, Result, Span, Text, Value, error};

enum Kind {
    Text,
    Flag,
    Number,
    Texts,
    /// A text or a list of them.
    TextOrTexts,
    Pairs,
    /// A list of paths and maps.
    Entries,
    Record(Table),
    Records(Table),
    RecordOrRecords(Table),
    /// A list in which a text stands for a record with that `path`.
    PathsOrRecords(Table),
    Named(Table),
}

/// Each type with the names of its fields.
type Table = &'static [(Kind, &'static str)];

const STATE: Table = &[
    (Kind::Text, "helmBinary kustomizeBinary kubeContext namespace chart kubeVersion missingFileHandler lockFilePath"),
    (Kind::Texts, "bases apiVersions"),
    (Kind::TextOrTexts, "defaultInherit"),
    (Kind::Pairs, "commonLabels"),
    (Kind::Entries, "values"),
    (Kind::Record(HELM_DEFAULTS), "helmDefaults"),
    (Kind::Record(MISSING_FILES), "missingFileHandlerConfig"),
    (Kind::Records(RELEASE), "releases"),
    (Kind::Records(REPOSITORY), "repositories"),
    (Kind::Records(HOOK), "hooks"),
    (Kind::PathsOrRecords(NESTED), "helmfiles"),
    (Kind::Named(ENVIRONMENT), "environments"),
    (Kind::Named(RELEASE), "templates"),
];
const HELM_DEFAULTS: Table = &[
    (Kind::Text, "kubeContext keyring postRenderer cascade trackMode"),
    (Kind::Texts, "args diffArgs syncArgs postRendererArgs suppressOutputLineRegex"),
    (Kind::Number, "waitRetries timeout historyMax deleteTimeout"),
    (
        Kind::Flag,
        "verify enableDNS skipSchemaValidation devel wait waitForJobs recreatePods force atomic cleanupOnFail \
         forceConflicts createNamespace skipCRDs skipDeps skipRefresh reuseValues disableValidation \
         disableAutoDetectedKubeVersionForDiff disableOpenAPIValidation insecureSkipTLSVerify plainHttp deleteWait \
         syncReleaseLabels takeOwnership",
    ),
];
const RELEASE: Table = &[
    (
        Kind::Text,
        "name namespace chart version condition kubeContext kubeVersion missingFileHandler valuesPathPrefix \
         installedTemplate verifyTemplate waitTemplate forceNamespace postRenderer chartPath directory keyring \
         updateStrategy description cascade trackMode",
    ),
    (Kind::Entries, "values secrets valuesTemplate jsonPatches strategicMergePatches transformers"),
    (Kind::Pairs, "labels"),
    (Kind::Records(ASSIGNMENT), "set setString setTemplate env"),
    (Kind::Texts, "needs apiVersions unitTests adopt postRendererArgs suppressOutputLineRegex trackKinds skipKinds"),
    (Kind::RecordOrRecords(&[(Kind::Text, "template"), (Kind::Texts, "except")]), "inherit"),
    (
        Kind::Flag,
        "installed verify enableDNS devel wait waitForJobs recreatePods force atomic cleanupOnFail forceConflicts \
         createNamespace reuseValues disableOpenAPIValidation disableValidation disableValidationOnInstall \
         insecureSkipTLSVerify plainHttp forceGoGetter skipDeps skipRefresh skipSchemaValidation suppressDiff \
         disableAutoDetectedKubeVersionForDiff deleteWait syncReleaseLabels takeOwnership trackLogs trackFailOnError",
    ),
    (Kind::Number, "waitRetries timeout historyMax deleteTimeout trackTimeout kubedogQPS kubedogBurst"),
    (Kind::Records(&[(Kind::Text, "chart version alias")]), "dependencies"),
    (Kind::Records(&[(Kind::Text, "kind name namespace")]), "trackResources"),
    (Kind::Records(HOOK), "hooks"),
    (Kind::Record(MISSING_FILES), "missingFileHandlerConfig"),
];
const ASSIGNMENT: Table = &[(Kind::Text, "name value file"), (Kind::Texts, "values")];
const ENVIRONMENT: Table = &[
    (Kind::Entries, "values"),
    (Kind::Texts, "secrets"),
    (Kind::Text, "kubeContext missingFileHandler mergeStrategy"),
    (Kind::Record(MISSING_FILES), "missingFileHandlerConfig"),
];
const NESTED: Table =
    &[(Kind::Text, "path"), (Kind::Texts, "selectors"), (Kind::Flag, "selectorsInherited"), (Kind::Entries, "values")];
const REPOSITORY: Table = &[
    (Kind::Text, "name url caFile certFile keyFile username password registryConfig managed keyring"),
    (Kind::Flag, "oci verify passCredentials skipTLSVerify plainHttp"),
];
const HOOK: Table = &[
    (Kind::Text, "name command"),
    (Kind::Texts, "events args"),
    (Kind::Pairs, "kubectlApply"),
    (Kind::Flag, "showlogs"),
];
const MISSING_FILES: Table = &[(Kind::Flag, "ignoreMissingGitBranch")];

/// A checked record. A field that is absent or null reads as empty.
#[derive(Clone, Default, PartialEq)]
pub struct Spec(pub Map);

#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    Join,
    Replace,
}

impl Spec {
    /// From a document that was read verbatim.
    pub fn of_state(document: &Value) -> Result<Spec> {
        if is_null(document) { Ok(Spec::default()) } else { record(document, STATE).map(Spec) }
    }

    pub fn of(value: &Value) -> Spec {
        Spec(value.as_map().cloned().unwrap_or_default())
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains(key)
    }

    pub fn origin(&self, key: &str) -> Span {
        self.0.origin(key)
    }

    /// `path` may have dots.
    pub fn text(&self, path: &str) -> &str {
        self.0.str_at(path)
    }

    pub fn flag(&self, path: &str) -> Option<bool> {
        self.0.dig(path).as_bool()
    }

    pub fn is_on(&self, path: &str) -> bool {
        self.flag(path) == Some(true)
    }

    pub fn list(&self, path: &str) -> &[Value] {
        self.0.dig(path).items()
    }

    pub fn texts(&self, path: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.list(path).iter().filter_map(Value::as_str)
    }

    pub fn records(&self, key: &str) -> impl Iterator<Item = Spec> + use<'_> {
        self.list(key).iter().map(Spec::of)
    }

    pub fn map(&self, key: &str) -> Map {
        self.0.dig(key).as_map().cloned().unwrap_or_default()
    }

    /// Changes a field, which keeps its place in the file.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let origin = self.origin(key);
        self.0.insert_at(key, value, origin);
    }

    /// Lays `above` over this as mergo does with Go's structs: what is empty changes nothing, and neither does `false`.
    pub fn merge(&mut self, above: &Spec, lists: Lists) {
        for (key, value, origin) in above.0.entries() {
            let merged = match (self.0.get(key), value) {
                (None, _) => value.clone(),
                (Some(below), Value::List(items)) if lists == Lists::Join => [below.items(), items].concat().into(),
                (Some(below), Value::Map(_)) if *key == "helmDefaults" => {
                    let mut inner = Spec::of(below);
                    inner.merge(&Spec::of(value), lists);
                    inner.0.into()
                }
                (Some(below), Value::Map(entries)) => {
                    let mut inner = Spec::of(below).0;
                    entries.entries().for_each(|(key, value, origin)| inner.insert_at(key, value.clone(), origin));
                    inner.into()
                }
                (_, Value::Bool(false)) => continue,
                (_, Value::List(items)) if items.is_empty() => continue,
                (_, Value::Str(text)) if text.is_empty() => continue,
                _ => value.clone(),
            };
            self.0.insert_at(key, merged, origin);
        }
    }
}

fn is_null(value: &Value) -> bool {
    match value {
        Value::Written(written) => written.text.len() <= 4 && resolve_written(written).is_ok_and(|it| it.is_null()),
        other => other.is_null(),
    }
}

fn mistyped(value: &Value, wanted: &str) -> Error {
    error!("found {} where {wanted} belongs", value.describe())
}

fn record(value: &Value, table: Table) -> Result<Map> {
    let fields = || table.iter().flat_map(|(kind, names)| names.split(' ').map(move |name| (kind, name)));
    let mut checked = Map::new();
    for (key, value, origin) in value.as_map().ok_or_else(|| mistyped(value, "a map"))?.entries() {
        let Some((kind, _)) = fields().find(|(_, name)| key == name) else {
            let error = error!("unknown field `{key}`").at_span(origin);
            return Err(error.suggest(&key.lossy(), fields().map(|(_, name)| name)));
        };
        if !is_null(value) {
            let name = |error: Error| {
                if error.diagnostic().place.is_none() { error.prefixed(format!("`{key}`")) } else { error }
            };
            checked.insert_at(key, field(value, kind, origin).map_err(name).at_span(origin)?, origin);
        }
    }
    Ok(checked)
}

fn field(value: &Value, kind: &Kind, origin: Span) -> Result<Value> {
    let each = |convert: &dyn Fn(&Value) -> Result<Value>| {
        let items = value.as_list().ok_or_else(|| mistyped(value, "a list"))?;
        items.iter().filter(|item| !is_null(item)).map(convert).collect::<Result<Value>>()
    };
    let named = |convert: &dyn Fn(&Value) -> Result<Value>| {
        let entries = value.as_map().ok_or_else(|| mistyped(value, "a map"))?.entries();
        let entries = entries.map(|(key, value, origin)| Ok((key.clone(), convert(value).at_span(origin)?, origin)));
        Ok(Map::from_entries(entries.collect::<Result<Vec<_>>>()?.into_iter()).into())
    };
    match kind {
        Kind::Text => text(value),
        Kind::Flag => flag(value.as_text().ok_or_else(|| mistyped(value, "`true` or `false`"))?).map(Value::Bool),
        Kind::Number => match value.as_text().map(|text| resolve_plain(text, Schema::Yaml12)) {
            Some(Resolved::Int(_) | Resolved::Float(_)) => Ok(value.clone()),
            _ => Err(error!("it must be a number")),
        },
        Kind::TextOrTexts if value.as_list().is_none() => Ok(vec![text(value)?].into()),
        Kind::Texts | Kind::TextOrTexts => each(&text),
        Kind::Pairs => named(&text),
        Kind::Entries => each(&|item| match item {
            Value::Map(_) => Ok(item.clone()),
            _ => text(item).map_err(|_| mistyped(item, "a path or a map")),
        }),
        Kind::Record(table) => record(value, table).map(Value::Map),
        Kind::RecordOrRecords(table) if value.as_list().is_none() => Ok(vec![record(value, table)?.into()].into()),
        Kind::Records(table) | Kind::RecordOrRecords(table) => each(&|item| record(item, table).map(Value::Map)),
        Kind::PathsOrRecords(table) => each(&|item| match item {
            Value::Map(_) => record(item, table).map(Value::Map),
            _ => Ok(Map::from_entries([("path".into(), text(item)?, origin)].into_iter()).into()),
        }),
        Kind::Named(table) => {
            named(&|item| if is_null(item) { Ok(Map::new()) } else { record(item, table) }.map(Value::Map))
        }
    }
}

/// A scalar as it is spelled, so that `version: 1.10` keeps its zero.
pub fn text(value: &Value) -> Result<Value> {
    let spelled = value.as_text().ok_or_else(|| mistyped(value, "a string"))?;
    Ok(if is_null(value) { Text::EMPTY } else { spelled.clone() }.into())
}

/// go-yaml takes `yes` and `off` too, where it knows that a boolean belongs.
pub fn flag(text: &[u8]) -> Result<bool> {
    match resolve_plain(text, Schema::Yaml11) {
        Resolved::Bool(flag) => Ok(flag),
        _ => Err(error!("it must be `true` or `false`")),
    }
}
