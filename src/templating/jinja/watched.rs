//! The `values` of a template that runs under a [`Watch`](crate::templating::watch::Watch): the same data, which
//! notes each key that is looked up.

use std::sync::Arc;

use minijinja::Value as Jinja;
use minijinja::value::{Enumerator, Object};

use super::data::from_data;
use super::session::Session;
use crate::model::{Map, Text, Value};
use crate::templating::watch::{ITEM, Recorder};

#[derive(Debug)]
pub struct Watched {
    map: Map,
    path: Vec<Text>,
    recorder: Recorder,
}

/// A template's variables, with `values` watched if the machine is.
pub fn variables(variables: &Map, session: &Session) -> Jinja {
    let Some(watch) = session.machine.borrow().watch.clone() else { return from_data(&variables.clone().into()) };
    let values = session.dot.as_dict().and_then(|dot| dot.get("Values"));
    let path = values.as_ref().and_then(|values| watch.path(values.as_dict()?)).unwrap_or_default();
    Jinja::from_pairs(variables.iter().map(|(name, value)| {
        let value = if *name == "values" { watched(value, path.to_vec(), &watch.recorder) } else { from_data(value) };
        (name.to_string(), value)
    }))
}

fn watched(value: &Value, path: Vec<Text>, recorder: &Recorder) -> Jinja {
    match value {
        Value::Map(map) => Jinja::from_object(Watched { map: map.clone(), path, recorder: recorder.clone() }),
        Value::List(items) => {
            items.iter().map(|item| watched(item, [&path[..], &[ITEM.into()]].concat(), recorder)).collect()
        }
        scalar => from_data(scalar),
    }
}

impl Object for Watched {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let key = Text::from(key.to_string());
        self.recorder.key(&self.path, &key);
        let value = self.map.get(&key)?;
        // A subchart's `global` is the top chart's.
        let start = if key == "global" { &[] } else { &self.path[..] };
        Some(watched(value, [start, &[key]].concat(), &self.recorder))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.recorder.note(&self.path, |node| node.is_listed = true);
        Enumerator::Values(self.map.keys().map(|key| key.to_string().into()).collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.map.len())
    }
}
