//! What every edit of one build shares: the schema, and the account of how much has been read or copied.

use std::cell::Cell;

use super::Schema;
use crate::model::{Limit, Limits, Result, Value};

/// What a node costs beside its text.
const NODE_BYTES: usize = 8;

pub struct Context<'a> {
    pub limits: &'a Limits,
    pub schema: Schema,
    bytes: Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Context { limits, schema: Schema::default(), bytes: Cell::new(0) }
    }

    /// Roughly the size of all objects.
    pub fn bytes(&self) -> usize {
        self.bytes.get()
    }

    pub fn charge(&self, bytes: usize) -> Result<()> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        self.limits.check(Limit::Bytes, self.bytes.get(), "the objects grow")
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
