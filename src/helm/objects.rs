//! What a chart's templates see as `.Chart` and `.Files`.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::Chart;
use super::family::{Family, Listed, MemberId, ROOT};
use crate::model::{Error, HelmVersion, Result, Text, World};
use crate::templating::cells::{Dict, DictKind, Encoding, Field, List, ListKind, Object, Record, Val};

/// Where a file that could not be read is noted, since a map that is filled on demand cannot fail.
pub type ReadFailure = Rc<RefCell<Option<Error>>>;

/// Most charts never look at their files, so these are read at the first look.
pub fn files(chart: &Chart, world: &Arc<dyn World>, failure: &ReadFailure) -> Val {
    let (files, world, failure) = (chart.files.clone(), world.clone(), failure.clone());
    let read_all = move || {
        let read =
            files.iter().map(|file| Ok((Text::from(&file.name), Val::Bytes(file.read(world.limits())?[..].into()))));
        let all = read.collect::<Result<Dict>>().map_err(|error| failure.replace(Some(error)));
        all.map_or_else(|_| Vec::new(), |all| all.entries())
    };
    Dict::deferred(read_all).as_kind(DictKind::Files).into()
}

/// Helm 3 hands templates its structs. Helm 4 turns each into a map under the Go names, and each slice into a list.
#[derive(Clone, Copy)]
struct Shape {
    is_struct: bool,
}

impl Shape {
    fn record(self, type_name: &'static str, fields: Vec<Field>) -> Val {
        if self.is_struct {
            return Val::object(Record { type_name, fields });
        }
        fields.into_iter().map(|field| (field.name, field.value)).collect::<Dict>().into()
    }

    fn list<T>(self, kind: ListKind, items: Option<&Vec<T>>, item: impl Fn(&T) -> Val) -> List {
        match items {
            None if self.is_struct => List::nil(kind),
            _ => List::new(
                if self.is_struct { kind } else { ListKind::Any },
                items.into_iter().flatten().map(item).collect(),
            ),
        }
    }

    fn strings(self, items: &Option<Vec<String>>) -> List {
        self.list(ListKind::Strings, items.as_ref(), |item| item.into())
    }

    fn dependency(self, listed: &Listed) -> Val {
        let entry = &listed.requirement;
        let import = |value: &_| match Val::thaw(value) {
            Val::Dict(paths) if listed.has_imported => paths.as_kind(DictKind::Strings).into(),
            other => other,
        };
        let fields = vec![
            Field::tagged("Name", "name", &entry.name),
            Field::tagged("Version", "version,omitempty", &entry.version),
            Field::tagged("Repository", "repository", &entry.repository),
            Field::tagged("Condition", "condition,omitempty", &entry.condition),
            Field::tagged("Tags", "tags,omitempty", self.strings(&entry.tags)),
            Field::tagged("Enabled", "enabled,omitempty", entry.enabled),
            Field::tagged(
                "ImportValues",
                "import-values,omitempty",
                self.list(ListKind::Any, entry.import_values.as_ref(), import),
            ),
            Field::tagged("Alias", "alias,omitempty", &entry.alias),
        ];
        self.record("*chart.Dependency", fields)
    }
}

pub fn chart(family: &Family, id: MemberId, helm: HelmVersion) -> Val {
    let shape = Shape { is_struct: helm.chart_is_a_struct() };
    let fields = metadata_fields(family, id, shape);
    let is_root = Field::new("IsRoot", id == ROOT);
    if shape.is_struct {
        return Val::object(ChartStruct { metadata: Rc::new(Record { type_name: "chart.Metadata", fields }), is_root });
    }
    shape.record("", fields.into_iter().chain([is_root]).collect())
}

/// For Jinja: the keys as `Chart.yaml` spells them, all of them present.
pub fn chart_as_written(family: &Family, id: MemberId) -> Dict {
    let fields = metadata_fields(family, id, Shape { is_struct: true }).into_iter();
    fields.map(|field| (field.json.trim_end_matches(",omitempty"), field.value)).collect()
}

fn metadata_fields(family: &Family, id: MemberId, shape: Shape) -> Vec<Field> {
    let metadata = &family[id].chart.metadata;
    let maintainers = shape.list(ListKind::Of("[]*chart.Maintainer"), metadata.maintainers.as_ref(), |maintainer| {
        let fields = vec![
            Field::tagged("Name", "name,omitempty", &maintainer.name),
            Field::tagged("Email", "email,omitempty", &maintainer.email),
            Field::tagged("URL", "url,omitempty", &maintainer.url),
        ];
        shape.record("*chart.Maintainer", fields)
    });
    let annotations = match &metadata.annotations {
        Some(pairs) => pairs.iter().cloned().collect::<Dict>().as_kind(DictKind::Strings),
        None => Dict::new().as_kind(DictKind::NilStrings),
    };
    let dependencies = shape
        .list(ListKind::Of("[]*chart.Dependency"), family.requirements(id).as_ref(), |entry| shape.dependency(entry));
    vec![
        Field::tagged("Name", "name,omitempty", &family[id].name),
        Field::tagged("Home", "home,omitempty", &metadata.home),
        Field::tagged("Sources", "sources,omitempty", shape.strings(&metadata.sources)),
        Field::tagged("Version", "version,omitempty", &metadata.version),
        Field::tagged("Description", "description,omitempty", &metadata.description),
        Field::tagged("Keywords", "keywords,omitempty", shape.strings(&metadata.keywords)),
        Field::tagged("Maintainers", "maintainers,omitempty", maintainers),
        Field::tagged("Icon", "icon,omitempty", &metadata.icon),
        Field::tagged("APIVersion", "apiVersion,omitempty", &metadata.api_version),
        Field::tagged("Condition", "condition,omitempty", &metadata.condition),
        Field::tagged("Tags", "tags,omitempty", &metadata.tags),
        Field::tagged("AppVersion", "appVersion,omitempty", &metadata.app_version),
        Field::tagged("Deprecated", "deprecated,omitempty", metadata.deprecated),
        Field::tagged("Annotations", "annotations,omitempty", annotations),
        Field::tagged("KubeVersion", "kubeVersion,omitempty", &metadata.kube_version),
        Field::tagged("Dependencies", "dependencies,omitempty", dependencies),
        Field::tagged("Type", "type,omitempty", &metadata.kind),
    ]
}

/// Helm 3's `.Chart`. It embeds the metadata, whose fields templates and JSON see as its own.
struct ChartStruct {
    metadata: Rc<Record>,
    is_root: Field,
}

impl Object for ChartStruct {
    fn type_name(&self) -> &'static str {
        "struct { chart.Metadata; IsRoot bool }"
    }

    fn fields(&self) -> Result<Vec<Field>> {
        Ok(vec![Field::new("Metadata", Val::Object(self.metadata.clone())), self.is_root.clone()])
    }

    fn field(&self, name: &[u8]) -> Result<Option<Val>> {
        match name {
            b"Metadata" => Ok(Some(Val::Object(self.metadata.clone()))),
            b"IsRoot" => Ok(Some(self.is_root.value.clone())),
            _ => self.metadata.field(name),
        }
    }

    fn encoded(&self, encoding: Encoding) -> Result<Option<Val>> {
        let fields = self.metadata.fields.iter().chain([&self.is_root]).cloned().collect();
        Ok((encoding == Encoding::Json).then(|| Val::object(Record { type_name: "", fields })))
    }
}
