//! What every edit of one build shares: the schema, and the account of how much has been read or copied.

use std::cell::Cell;

use super::{Objects, Schema};
use crate::model::{Limit, Limits, Result, Value};

/// What a node costs beside its text.
const NODE_BYTES: usize = 8;

/// About how many bytes a value takes when it is written out, with every shared part repeated.
pub fn written_size(value: &Value) -> usize {
    NODE_BYTES
        + match value {
            Value::Map(map) => map.iter().map(|(key, child)| key.len() + written_size(child)).sum(),
            Value::List(items) => items.iter().map(written_size).sum(),
            scalar => scalar.as_text().map_or(0, |text| text.len()),
        }
}

pub struct Context<'a> {
    pub limits: &'a Limits,
    pub schema: Schema,
    bytes: Cell<usize>,
    steps: Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Context { limits, schema: Schema::default(), bytes: Cell::new(0), steps: Cell::new(0) }
    }

    /// Roughly the size of all objects.
    pub fn bytes(&self) -> usize {
        self.bytes.get()
    }

    pub fn charge(&self, bytes: usize) -> Result<()> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        self.limits.check(Limit::Bytes, self.bytes.get(), "the objects grow")
    }

    /// Accounts for what has been done to the objects. Each of many transformers may visit each of many objects.
    pub fn pay_for_work(&self, objects: &Objects) -> Result<()> {
        self.spend(objects.take_steps())
    }

    /// Accounts for work against the limit `steps`.
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.steps.update(|spent| spent + steps);
        self.limits.check(Limit::Steps, self.steps.get(), "the transformers run")
    }

    /// Fails if the objects are too large to be written. What aliases, namespaces and references have put into them
    /// is shared until then, and has cost nothing.
    pub fn check_size(&self, objects: &Objects) -> Result<()> {
        let mut bytes = 0;
        objects.iter().try_for_each(|(_, object)| {
            bytes += written_size(&object.body);
            self.limits.check(Limit::Bytes, bytes, "the objects grow")
        })
    }

    /// Accounts for a value that goes into an object at that depth. Copies of copies would grow without bound.
    pub fn placed(&self, value: Value, depth: usize) -> Result<Value> {
        self.charge_tree(&value, depth).map(|()| value)
    }

    fn charge_tree(&self, value: &Value, depth: usize) -> Result<()> {
        self.limits.check(Limit::Depth, depth, "an object is nested")?;
        self.charge(NODE_BYTES + value.as_text().map_or(0, |text| text.len()))?;
        for (key, child) in value.as_map().into_iter().flat_map(|map| map.iter()) {
            self.charge(key.len())?;
            self.charge_tree(child, depth + 1)?;
        }
        value.items().iter().try_for_each(|item| self.charge_tree(item, depth + 1))
    }
}
