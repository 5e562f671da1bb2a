//! Jinja templates.

use std::sync::Arc;

use super::cells::Val;
use super::{Machine, Trace};
use crate::model::{FastMap, Limits, Map, Result, Source, Text, bail};

pub struct Jinja;

impl Jinja {
    pub fn new(_: FastMap<String, Arc<Source>>, _: &Limits) -> Jinja {
        Jinja
    }

    pub fn render(&self, name: &str, _: &mut Machine, _: &Map, _: Val, _: Option<&mut Trace>) -> Result<Text> {
        bail!("`{name}`: Jinja templates are not supported")
    }
}
