//! Go's structs: values with fields and methods.

use std::any::Any;

use super::{Encoding, Val};
use crate::model::{Result, Text};
use crate::templating::functions::Function;

#[derive(Clone)]
pub struct Field {
    /// As in Go. One that starts in lower case is printed, but templates and encoders do not see it.
    pub name: &'static str,
    /// As in a `json:"…"` tag, so it may end in `,omitempty`.
    pub json: &'static str,
    pub value: Val,
}

impl Field {
    /// A field that JSON calls by its Go name.
    pub fn new(name: &'static str, value: impl Into<Val>) -> Field {
        Field { name, json: name, value: value.into() }
    }

    pub fn tagged(name: &'static str, json: &'static str, value: impl Into<Val>) -> Field {
        Field { name, json, value: value.into() }
    }

    pub fn is_exported(&self) -> bool {
        self.name.starts_with(|first: char| first.is_ascii_uppercase())
    }
}

pub trait Object: Any {
    /// What `typeOf` says; a pointer's starts with `*`.
    fn type_name(&self) -> &'static str;

    fn is_pointer(&self) -> bool {
        self.type_name().starts_with('*')
    }

    fn fields(&self) -> Result<Vec<Field>> {
        Ok(Vec::new())
    }

    fn field(&self, name: &[u8]) -> Result<Option<Val>> {
        let found = self.fields()?.into_iter().find(|field| field.name.as_bytes() == name && field.is_exported());
        Ok(found.map(|field| field.value))
    }

    /// Each takes the receiver as its first argument.
    fn methods(&self) -> &'static [Function] {
        &[]
    }

    /// What Go's `String` method gives, if the type has one.
    fn text(&self) -> Option<Text> {
        None
    }

    /// The same where an action prints the value. Go then also finds a `String` that is declared on the pointer.
    fn text_in_action(&self) -> Option<Text> {
        self.text()
    }

    /// What `deepCopy` makes of it, if that differs: Go's copy skips private fields.
    fn deep_copy(&self) -> Option<Val> {
        None
    }

    /// What an encoder writes in place of the fields, if the type marshals itself.
    fn encoded(&self, _encoding: Encoding) -> Result<Option<Val>> {
        Ok(None)
    }
}

/// A struct that is only data.
pub struct Record {
    pub type_name: &'static str,
    pub fields: Vec<Field>,
}

impl Object for Record {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn fields(&self) -> Result<Vec<Field>> {
        Ok(self.fields.clone())
    }

    fn field(&self, name: &[u8]) -> Result<Option<Val>> {
        let found = self.fields.iter().find(|field| field.name.as_bytes() == name && field.is_exported());
        Ok(found.map(|field| field.value.clone()))
    }
}
