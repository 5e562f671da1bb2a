//! `pattern get KIND[/NAME] [FIELD]`: objects, or one of their fields, across the fleet.

use super::{Answer, Answers, Question, optional};
use crate::fleet::{AppRender, ClusterRender, Fleet};
use crate::formats::glob::Glob;
use crate::formats::json::on_one_line;
use crate::inspect::cluster::namespace_of;
use crate::inspect::key::{Key, Step, nearest_key};
use crate::inspect::mask;
use crate::kube;
use crate::manifests::documents::Document;
use crate::model::{Error, Map, Result, Value, error};

/// The short names that `kubectl get` knows for the most common kinds.
const SHORT_NAMES: [(&str, &str); 14] = [
    ("cj", "CronJob"),
    ("cm", "ConfigMap"),
    ("crd", "CustomResourceDefinition"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("hpa", "HorizontalPodAutoscaler"),
    ("ing", "Ingress"),
    ("netpol", "NetworkPolicy"),
    ("ns", "Namespace"),
    ("pdb", "PodDisruptionBudget"),
    ("pvc", "PersistentVolumeClaim"),
    ("sa", "ServiceAccount"),
    ("sts", "StatefulSet"),
    ("svc", "Service"),
];
/// In a field, this stands for every item of a list.
const EVERY_ITEM: &str = "[*]";

/// The question "where are these objects, and what does this field of theirs hold?".
pub struct Fields {
    /// As it was typed: `KIND[.GROUP][/NAME]`.
    written: String,
    kind: String,
    group: Option<String>,
    name: Option<Glob>,
    /// The parts of the field between each `[*]`. Empty if no field is asked for.
    field: Vec<Key>,
    shows_secrets: bool,
}

impl Fields {
    pub fn new(objects: &str, field: Option<&str>, shows_secrets: bool) -> Result<Fields> {
        let (kind, name) = objects.split_once('/').map_or((objects, None), |(kind, name)| (kind, Some(name)));
        let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group.to_owned())));
        let kind = SHORT_NAMES.iter().find(|(short, _)| *short == kind).map_or(kind, |(_, long)| long);

        let part = |text: &str| if text.is_empty() { Ok(Key::default()) } else { Key::parse(text) };
        Ok(Fields {
            written: objects.to_owned(),
            kind: kind.to_lowercase(),
            group,
            name: name.map(|name| Glob::new(name, None)).transpose()?,
            field: field.into_iter().flat_map(|field| field.split(EVERY_ITEM)).map(part).collect::<Result<_>>()?,
            shows_secrets,
        })
    }

    fn has_kind(&self, document: &Document) -> bool {
        let kind = document.field("kind").to_lowercase();
        let is_plural = || {
            let stems = [("s", ""), ("es", ""), ("ies", "y")];
            stems.iter().any(|(plural, singular)| {
                self.kind.strip_suffix(plural).is_some_and(|stem| Some(stem) == kind.strip_suffix(singular))
            })
        };
        let group = kube::group_of(document.field("apiVersion"));
        (kind == self.kind || is_plural()) && self.group.as_ref().is_none_or(|wanted| wanted == group)
    }

    fn objects<'a>(&'a self, render: &'a ClusterRender) -> impl Iterator<Item = (&'a AppRender, &'a Document)> {
        let all = render.rendered().flat_map(|app| app.documents().iter().map(move |document| (app, document)));
        let has_name =
            |document: &Document| self.name.as_ref().is_none_or(|name| name.matches(document.field("metadata.name")));
        all.filter(move |(_, document)| self.has_kind(document) && has_name(document))
    }

    fn read(&self, document: &Document, fleet: &Fleet) -> Result<Value> {
        let mut object = document.object(fleet.limits())?;
        if !self.shows_secrets {
            mask::secrets_in(&mut object);
        }
        Ok(object)
    }

    /// The error for objects that no cluster has. The first cluster tells what may have been meant.
    fn no_such_object(&self, first: &ClusterRender) -> Error {
        let error = error!("no cluster has a `{}`", self.written);
        let of_kind = first.documents().filter(|document| self.has_kind(document));
        let names: Vec<&str> = of_kind.map(|document| document.field("metadata.name")).collect();
        match self.written.split_once('/') {
            Some((kind, name)) if !names.is_empty() => {
                error.suggest(name, names).hint(format!("`pattern get {kind}` lists them"))
            }
            _ => error.suggest(&self.kind, first.documents().map(|document| document.field("kind"))),
        }
    }

    fn no_such_field(&self, first: &ClusterRender, fleet: &Fleet) -> Result<Error> {
        let mut known = Vec::new();
        for (_, document) in self.objects(first) {
            add_keys(&self.read(document, fleet)?, &Key::default(), &mut known);
        }
        let wanted = Key(self.field.iter().map(|part| &part.0[..]).collect::<Vec<_>>().join(&Step::Index(0)));
        let error = error!("no `{}` has the field `{wanted}` on any cluster", self.written);
        Ok(match nearest_key(&wanted, known.iter()) {
            Some(nearest) => error.hint(format!("did you mean `{nearest}`?")),
            None => error,
        })
    }
}

/// What the parts of a field lead to. After a `[*]` that is a list of what each item has.
fn find(value: &Value, parts: &[Key]) -> Option<Value> {
    let (first, rest) = parts.split_first()?;
    let found = first.fitted(value)?.find(value)?;
    if rest.is_empty() {
        return Some(found.clone());
    }
    let of_items: Vec<Value> = found.items().iter().filter_map(|item| find(item, rest)).collect();
    (!of_items.is_empty()).then(|| of_items.into())
}

fn add_keys(value: &Value, start: &Key, keys: &mut Vec<Key>) {
    let entries = value.as_map().into_iter().flat_map(Map::iter).map(|(name, inner)| (Step::Key(name.clone()), inner));
    for (step, inner) in entries.chain(value.items().iter().map(|item| (Step::Index(0), item))) {
        let key = start.with(step);
        add_keys(inner, &key, keys);
        keys.push(key);
    }
}

impl Question for Fields {
    fn name(&self) -> &'static str {
        "objects"
    }

    fn headings(&self) -> &'static [&'static str] {
        &["OBJECT", "NAMESPACE", "APPLICATION", "VALUE"]
    }

    fn ask(&self, fleet: &Fleet, render: &ClusterRender) -> Result<Vec<Answer>> {
        let answer = |(app, document): (&AppRender, &Document)| {
            let kind = document.field("kind");
            let name = document.field("metadata.name");
            let scope = kube::scope_of(kube::group_of(document.field("apiVersion")), kind);
            let namespace = namespace_of(document, scope, &app.application().destination.namespace);
            let application = render.common_name(app);

            let mut data = Map::for_struct().with("kind", kind).with("name", name);
            data = data.with("namespace", optional(namespace)).with("application", application);
            let mut shown = String::new();
            if !self.field.is_empty() {
                let value = find(&self.read(document, fleet)?, &self.field);
                shown = value.as_ref().map_or_else(|| "not set".into(), on_one_line);
                data = data.with("isSet", value.is_some()).with("value", value.unwrap_or_default());
            }
            Ok(Answer {
                cells: vec![format!("{kind}/{name}"), namespace.to_owned(), application.to_owned(), shown],
                data,
            })
        };
        self.objects(render).map(answer).collect()
    }

    fn check(&self, answers: &Answers, fleet: &Fleet) -> Result<()> {
        let is_unset = |answer: &Answer| answer.data.dig("isSet").as_bool() == Some(false);
        if !answers.all().all(is_unset) || answers.left_out.has_failures() {
            return Ok(());
        }
        let Some(first) = answers.example_cluster().map(|member| fleet.render(member, None)) else { return Ok(()) };
        Err(if answers.rows.is_empty() { self.no_such_object(&first) } else { self.no_such_field(&first, fleet)? })
    }
}
