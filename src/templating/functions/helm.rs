//! The functions that Helm's engine adds: calling templates, failing, and asking the cluster.

use super::{Function, functions};
use crate::model::{Error, ObjectQuery, Result, Text};
use crate::templating::Machine;
use crate::templating::cells::{Dict, Val};

pub const FUNCTIONS: &[Function] = functions! {
    "include" => Machine::include,
    "tpl" => Machine::tpl,
    "required" => required,
    "fail" => |message: Text| Err::<Val, _>(Error::new(message.lossy())),
    "lookup" => lookup,
    "getHostByName" => |_: Text| Text::EMPTY,
};

/// Refuses only nil and the empty string; `false` and `0` are values.
fn required(message: Text, value: Val) -> Result<Val> {
    if value.is_nil() || value.as_text().is_some_and(|text| text.is_empty()) {
        return Err(Error::new(message.lossy()).hint("set this value in a values file, or with `--set`"));
    }
    Ok(value)
}

fn lookup(machine: &mut Machine, api_version: String, kind: String, namespace: String, name: String) -> Result<Dict> {
    let query = ObjectQuery { api_version: &api_version, kind: &kind, namespace: &namespace, name: &name };
    match &machine.lookup {
        Some(stand_in) => stand_in(query).map(Dict::view),
        None => machine.world.lookup(query).map(Dict::view),
    }
}
