//! `Chart.yaml` and `Chart.lock`, read as Helm reads them: keys in any case, numbers as text, unknown keys passed over.

use std::sync::Arc;

use super::chart_lock::ChartLock;
use crate::formats::semver::Version;
use crate::formats::yaml::{Dialect, Reader};
use crate::formats::{number, unicode};
use crate::model::{Annotate, Error, FastSet, Limits, Map, Result, Source, Span, Text, Value, error};

/// A list that is `None` was absent, which templates can tell from an empty one.
#[derive(Clone)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    pub api_version: String,
    pub app_version: String,
    pub kube_version: String,
    pub kind: String,
    pub description: String,
    pub home: String,
    pub icon: String,
    pub condition: String,
    pub tags: String,
    pub deprecated: bool,
    pub sources: Option<Vec<String>>,
    pub keywords: Option<Vec<String>>,
    pub maintainers: Option<Vec<Maintainer>>,
    pub annotations: Option<Vec<(Text, Text)>>,
    pub dependencies: Option<Vec<Requirement>>,
    /// The file's own data, for the places of its keys.
    pub written: Map,
}

#[derive(Clone)]
pub struct Maintainer {
    pub name: String,
    pub email: String,
    pub url: String,
}

/// An entry of `dependencies`.
#[derive(Clone)]
pub struct Requirement {
    pub name: String,
    pub version: String,
    pub repository: String,
    pub condition: String,
    pub tags: Option<Vec<String>>,
    pub enabled: bool,
    pub import_values: Option<Vec<Value>>,
    pub alias: String,
    pub origin: Span,
}

/// A Go struct's field, which JSON finds in any case of letters. Of several spellings the last in byte order wins.
pub fn struct_field<'a>(map: &'a Map, name: &str) -> Option<(&'a Value, Span)> {
    let spellings =
        map.entries().filter(|(key, value, _)| key.eq_ignore_ascii_case(name.as_bytes()) && !value.is_null());
    spellings.max_by_key(|(key, ..)| *key).map(|(_, value, origin)| (value, origin))
}

/// What sigs.k8s.io/yaml puts into a string field: `1.10` becomes `1.1`.
pub fn as_string_field(value: &Value) -> Option<Text> {
    Some(match value {
        Value::Null => Text::EMPTY,
        Value::Str(text) => text.clone(),
        Value::Bool(flag) => flag.to_string().into(),
        Value::Int(integer) => integer.to_string().into(),
        Value::Uint(integer) => integer.to_string().into(),
        Value::Float(float) => number::format_single(*float).into(),
        Value::Written(_) | Value::List(_) | Value::Map(_) => return None,
    })
}

struct Fields<'a>(&'a Map);

impl Fields<'_> {
    fn get<T>(&self, name: &str, wanted: &str, convert: impl FnOnce(&Value) -> Option<T>) -> Result<Option<T>> {
        let Some((value, origin)) = struct_field(self.0, name) else { return Ok(None) };
        convert(value).map(Some).ok_or_else(|| error!("`{name}` must be {wanted}").at_span(origin))
    }

    fn raw_text(&self, name: &str) -> Result<String> {
        Ok(self.get(name, "a string", as_string_field)?.unwrap_or_default().to_string())
    }

    fn text(&self, name: &str) -> Result<String> {
        self.raw_text(name).map(|text| sanitize(&text))
    }

    fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.get(name, "`true` or `false`", Value::as_bool)?.unwrap_or(false))
    }

    fn texts(&self, name: &str) -> Result<Option<Vec<String>>> {
        let item = |value: &Value| as_string_field(value).map(|text| sanitize(&text.lossy()));
        self.get(name, "a list of strings", |list| list.as_list()?.iter().map(item).collect())
    }

    fn records<T>(&self, name: &str, read: fn(&Fields<'_>) -> Result<T>) -> Result<Option<Vec<T>>> {
        let maps = |list: &Value| list.as_list()?.iter().map(|item| item.as_map().cloned()).collect::<Option<Vec<_>>>();
        self.get(name, "a list of maps", maps)?
            .map(|maps| maps.iter().map(|map| read(&Fields(map))).collect())
            .transpose()
    }
}

/// White space becomes a space, and what cannot be printed goes.
fn sanitize(text: &str) -> String {
    let spaced = text.chars().map(|character| if character.is_whitespace() { ' ' } else { character });
    spaced.filter(|character| unicode::is_print(*character)).collect()
}

fn read_map(source: &Arc<Source>, limits: &Limits) -> Result<Map> {
    match Reader::new(Dialect::Struct, limits).first_in(source)? {
        Value::Map(map) => Ok(map),
        Value::Null => Ok(Map::new()),
        other => Err(error!("this file must hold a map, not {}", other.describe()).at(source.place(0..1))),
    }
}

pub fn read_lock(source: &Arc<Source>, limits: &Limits) -> Result<ChartLock> {
    let written = read_map(source, limits)?;
    let dependencies = Fields(&written).records("dependencies", Requirement::read)?.unwrap_or_default();
    Ok(ChartLock { dependencies, digest: Fields(&written).raw_text("digest")?, origin: written.origin("digest") })
}

impl Metadata {
    /// An old chart's `requirements.yaml` is read over its `Chart.yaml`.
    pub fn read(source: &Arc<Source>, requirements: Option<&Arc<Source>>, limits: &Limits) -> Result<Metadata> {
        let mut written = read_map(source, limits)?;
        if let Some(requirements) = requirements {
            for (key, value, origin) in read_map(requirements, limits)?.entries() {
                written.insert_at(key, value.clone(), origin);
            }
        }
        let fields = Fields(&written);
        let annotation = |(key, value): (&Text, &Value)| Some((key.clone(), as_string_field(value)?));
        let maintainer = |entry: &Fields<'_>| {
            Ok(Maintainer { name: entry.text("name")?, email: entry.text("email")?, url: entry.text("url")? })
        };
        let metadata = Metadata {
            name: fields.text("name")?,
            version: fields.raw_text("version")?,
            api_version: Some(fields.raw_text("apiVersion")?).filter(|given| !given.is_empty()).unwrap_or("v1".into()),
            app_version: fields.text("appVersion")?,
            kube_version: fields.text("kubeVersion")?,
            kind: fields.raw_text("type")?,
            description: fields.text("description")?,
            home: fields.text("home")?,
            icon: fields.text("icon")?,
            condition: fields.text("condition")?,
            tags: fields.text("tags")?,
            deprecated: fields.flag("deprecated")?,
            sources: fields.texts("sources")?,
            keywords: fields.texts("keywords")?,
            maintainers: fields.records("maintainers", maintainer)?,
            annotations: fields
                .get("annotations", "a map of strings", |map| map.as_map()?.iter().map(annotation).collect())?,
            dependencies: fields.records("dependencies", Requirement::read)?,
            written: written.clone(),
        };
        metadata.check().map_err(|error| error.at(source.place(0..0)))?;
        Ok(metadata)
    }

    pub fn is_library(&self) -> bool {
        self.kind == "library"
    }

    fn check(&self) -> Result<()> {
        let at = |key: &str, error: Error| Err(error.at_span(self.written.origin(key)));
        for (key, value) in [("name", &self.name), ("version", &self.version)] {
            if value.is_empty() {
                return at(key, error!("the chart has no `{key}`").hint(format!("add `{key}:` to this file")));
            }
        }
        if self.name.contains('/') || matches!(&*self.name, "." | "..") {
            return at(
                "name",
                error!("`{}` cannot be a chart's name", self.name).hint("use a name that could be a folder's"),
            );
        }
        Version::parse(&self.version)
            .at_span(self.written.origin("version"))
            .hint("write a version such as `1.0.0`")?;
        if !matches!(&*self.kind, "" | "application" | "library") {
            return at("type", error!("a chart's `type` is `application` or `library`, not `{}`", self.kind));
        }
        let mut names = FastSet::default();
        for entry in self.dependencies.iter().flatten() {
            if !entry.alias.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')) {
                return Err(error!("the alias `{}` may hold only letters, digits, `-` and `_`", entry.alias)
                    .at_span(entry.origin));
            }
            if !names.insert(entry.final_name()) {
                let error = error!("two dependencies are called `{}`", entry.final_name());
                return Err(error.at_span(entry.origin).hint("give one of them an `alias`"));
            }
        }
        Ok(())
    }
}

impl Requirement {
    fn read(entry: &Fields<'_>) -> Result<Requirement> {
        Ok(Requirement {
            name: entry.text("name")?,
            version: entry.text("version")?,
            repository: entry.text("repository")?,
            condition: entry.text("condition")?,
            tags: entry.texts("tags")?,
            enabled: entry.flag("enabled")?,
            import_values: entry.get("import-values", "a list", |list| list.as_list().map(<[Value]>::to_vec))?,
            alias: entry.raw_text("alias")?,
            origin: entry.0.origin("name"),
        })
    }

    pub fn final_name(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }
}
