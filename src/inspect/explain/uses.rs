//! The other way round from `why`: the fields that a key reaches, and where it gets its value.

use std::sync::Arc;

use super::print::{FAINT, PLAIN, brief, table};
use super::why::{edit_as_json, location, title_of};
use super::{Explanation, Inquiry};
use crate::fleet::{AppRender, ClusterRender};
use crate::inspect::key::{Key, Step};
use crate::inspect::reporting::with_place;
use crate::manifests::trace::{Edit, FieldTrace, Inner, ValueOrigin};
use crate::model::{Map, Place, Span, Value, Warnings};

/// One field that a key reaches.
pub struct Use {
    pub application: String,
    /// `KIND/NAME`
    pub object: String,
    /// Empty for the whole object.
    pub field: Key,
    /// The template text that wrote the field. For a condition, the test that read the key, if one did.
    pub place: Option<Place>,
    /// The key decides about the field and all below it, but is not its content.
    pub is_condition: bool,
    /// The patch that has put something else in the field.
    pub overridden_by: Option<Edit>,
}

/// What one application's layers make of a key.
pub struct Setting {
    /// The value in a few words, masked as `explain` masks it.
    pub value: String,
    /// `file:line` of the layer that decides, or what else there is to say.
    pub source: String,
    /// Every layer that sets it in a file, the deciding one first.
    pub origins: Vec<Span>,
}

struct Search<'a> {
    key: &'a [Step],
    application: &'a str,
    object: String,
    path: Vec<Step>,
    found: &'a mut Vec<Use>,
}

impl Search<'_> {
    /// `is_decided` tells that the key is a condition of a field above this one.
    fn field(&mut self, field: &FieldTrace, is_decided: bool) {
        // A test of a map is about the map and not its keys, unlike a checksum of it.
        let is_inside = |origin: &Arc<ValueOrigin>| origin.key.starts_with(self.key);
        let is_content =
            field.reasons.values.iter().any(|origin| is_inside(origin) || self.key.starts_with(&origin.key));
        let is_condition = !is_decided && field.reasons.conditions.iter().any(is_inside);
        if is_content || is_condition {
            let test = field.reasons.tests.iter().find(|test| !is_content && test.reads.iter().any(is_inside));
            self.found.push(Use {
                application: self.application.to_owned(),
                object: self.object.clone(),
                field: Key(self.path.clone()),
                place: test.and_then(|test| test.place.clone()).or_else(|| field.place.clone()),
                is_condition: !is_content,
                overridden_by: field.edits.iter().rfind(|edit| edit.replaces && is_content).cloned(),
            });
        }

        let mut below = |step: Step, inner: &FieldTrace| {
            self.path.push(step);
            self.field(inner, is_decided || is_condition);
            self.path.pop();
        };
        match &field.inner {
            Inner::Map(fields) => fields.iter().for_each(|(name, inner)| below(Step::Key(name.clone()), inner)),
            Inner::List(items) => items.iter().enumerate().for_each(|(index, item)| below(Step::Index(index), item)),
            Inner::Leaf => {}
        }
    }
}

/// The fields of an application that a key reaches. Its render must have been traced.
pub fn uses_in(app: &AppRender, key: &Key) -> Vec<Use> {
    let mut found = Vec::new();
    for (document, trace) in app.documents().iter().filter_map(|document| Some((document, document.trace.as_ref()?))) {
        let object = title_of(document);
        Search { key: &key.0, application: app.name(), object, path: Vec::new(), found: &mut found }
            .field(trace, false);
    }
    found
}

impl Inquiry<'_> {
    /// The fields that the explained key reaches: in the application, or with none in all of the cluster's.
    pub fn uses(&self, explanation: &Explanation<'_>) -> Vec<Use> {
        let render = self.fleet.render(self.member, self.application);
        render.rendered().flat_map(|app| uses_in(app, &explanation.key)).collect()
    }

    /// What an application's layers make of a key. `None` if it has no chart, or no layer sets the key.
    pub fn setting(&self, render: &ClusterRender, app: &AppRender, key: &Key) -> Option<Setting> {
        app.uses.charts.first()?;
        let subject = self.of_rendered(render, app, &mut Warnings::new()).ok()?;
        let changes = subject.changes(key);
        Some(Setting {
            value: key.find(&subject.values).map_or_else(|| "not set".into(), brief),
            source: changes.last()?.source(),
            origins: changes.iter().rev().map(|change| change.origin).filter(|origin| origin.is_in_file()).collect(),
        })
    }
}

impl Use {
    /// The object and the field, as `why` takes them.
    pub fn title(&self) -> String {
        format!("{} {}", self.object, self.field).trim_end().to_owned()
    }

    /// What there is to say beyond the field and its line.
    pub fn remark(&self) -> String {
        match &self.overridden_by {
            Some(edit) => format!("overridden by {}, {}", edit.what, location(edit.place.as_ref())),
            None if self.is_condition => "as a condition".into(),
            None => String::new(),
        }
    }

    fn to_json(&self) -> Map {
        let head = Map::for_struct().with("application", &self.application).with("object", &self.object);
        with_place(head.with("field", self.field.to_string()), self.place.as_ref())
            .with("isCondition", self.is_condition)
            .with("overriddenBy", self.overridden_by.as_ref().map_or(Value::Null, |edit| edit_as_json(edit).into()))
    }
}

/// The table of the fields that a patch overrides, and with `lists_all` of all the fields.
pub fn uses_as_text(uses: &[Use], lists_all: bool) -> String {
    let row = |one: &Use| {
        let style = if one.is_condition { FAINT } else { PLAIN };
        (style, vec![one.application.clone(), one.title(), location(one.place.as_ref()), one.remark()])
    };
    let mut out = String::new();
    match (lists_all, uses) {
        (true, []) => out += "\nIt reaches no field.\n",
        (true, _) => table(&mut out, "It reaches:", uses.iter().map(row).collect()),
        (false, _) => {
            let overridden = uses.iter().filter(|one| one.overridden_by.is_some());
            table(&mut out, "A patch overrides it in:", overridden.map(row).collect())
        }
    }
    out
}

/// The explanation's JSON with `overriddenIn`, and with `lists_all` also `uses`.
pub fn with_uses(explanation: Value, uses: &[Use], lists_all: bool) -> Value {
    let overridden = uses.iter().filter(|one| one.overridden_by.is_some()).map(Use::to_json);
    let map = explanation.as_map().cloned().unwrap_or_default().with("overriddenIn", overridden.collect::<Value>());
    if lists_all { map.with("uses", uses.iter().map(Use::to_json).collect::<Value>()) } else { map }.into()
}
