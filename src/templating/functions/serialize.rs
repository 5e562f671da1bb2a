//! To and from YAML and JSON. Unless its name starts with `must`, a function hides a failure as Helm does: an
//! encoder gives nothing, and a decoder gives the message as data.

use super::{Function, functions};
use crate::formats::json::{self, Numbers};
use crate::formats::yaml::{self, Dialect, Reader};
use crate::model::{Error, Map, Result, Text, Value};
use crate::templating::cells::{Dict, DictKind, Encoding, List, ListKind, Val, freeze};
use crate::templating::{Budget, Machine};

const PRETTY: json::Formatting = json::Formatting { pretty: true, ..json::Formatting::GO };

pub const FUNCTIONS: &[Function] = functions! {
    "toYaml" => |machine: &mut Machine, value: Val| to_yaml(&machine.budget, &value, yaml::Emitter::Kubernetes).map(or_nothing),
    "mustToYaml" => |machine: &mut Machine, value: Val| to_yaml(&machine.budget, &value, yaml::Emitter::Kubernetes)?,
    "toYamlPretty" => |machine: &mut Machine, value: Val| to_yaml(&machine.budget, &value, yaml::Emitter::Pretty).map(or_nothing),
    "toJson" => |machine: &mut Machine, value: Val| to_json(machine, &value, json::Formatting::GO).map(or_nothing),
    "mustToJson" => |machine: &mut Machine, value: Val| to_json(machine, &value, json::Formatting::GO)?,
    "toPrettyJson" => |machine: &mut Machine, value: Val| to_json(machine, &value, PRETTY).map(or_nothing),
    "mustToPrettyJson" => |machine: &mut Machine, value: Val| to_json(machine, &value, PRETTY)?,
    "toRawJson" | "mustToRawJson" => |machine: &mut Machine, value: Val| to_json(machine, &value, json::Formatting::RAW)?,
    "fromYaml" => |machine: &mut Machine, text: Text| read_yaml(machine, &text, Map::new().into()).map(|read| as_map(read, YAML_PREFIX)),
    "fromYamlArray" => |machine: &mut Machine, text: Text| read_yaml(machine, &text, Vec::new().into()).map(|read| as_list(read, YAML_PREFIX)),
    "fromJson" => |machine: &mut Machine, text: Text| read_json(machine, &text).map(|read| as_map(read, "")),
    "fromJsonArray" => |machine: &mut Machine, text: Text| read_json(machine, &text).map(|read| as_list(read, "")),
    "mustFromJson" => |machine: &mut Machine, text: Text| read_json(machine, &text)?.map(|value| Val::thaw(&value)).map_err(Error::new),
};

const YAML_PREFIX: &str = "error unmarshaling JSON: while decoding JSON: ";

/// The outer error is a limit, which nothing may hide. The inner one is the encoder's own.
type Encoded = Result<Result<Vec<u8>>>;

fn or_nothing(encoded: Result<Vec<u8>>) -> Vec<u8> {
    encoded.unwrap_or_default()
}

/// Without its last newline, even if that belongs to a block scalar.
pub fn to_yaml(budget: &Budget, value: &Val, layout: yaml::Emitter) -> Encoded {
    let frozen =
        encodable(value, if layout == yaml::Emitter::Pretty { Encoding::Yaml } else { Encoding::Json }, budget)?;
    let mut out = Vec::with_capacity(256);
    Ok(yaml::write(&mut out, &frozen, layout).map(|()| {
        out.pop_if(|last| *last == b'\n');
        out
    }))
}

fn to_json(machine: &mut Machine, value: &Val, layout: json::Formatting) -> Encoded {
    Ok(json::to_bytes(&encodable(value, Encoding::Json, &machine.budget)?, layout))
}

/// Frozen data can share one large part many times, so its size as text is checked before any is written.
pub fn encodable(value: &Val, encoding: Encoding, budget: &Budget) -> Result<Value> {
    fn measure(value: &Value, depth: usize, bytes: &mut usize, budget: &Budget) -> Result<()> {
        budget.visit(depth)?;
        let text = value.as_text().map_or(&[][..], |text| text);
        let lines = if text.len() > 64 { text.len() / 16 } else { 1 };
        *bytes += text.len() + 2 * depth * lines + 2;
        budget.allow(*bytes)?;
        for (key, item) in value.as_map().into_iter().flat_map(Map::iter) {
            *bytes += key.len();
            measure(item, depth + 1, bytes, budget)?;
        }
        value.items().iter().try_for_each(|item| measure(item, depth + 1, bytes, budget))
    }
    let frozen = freeze(value, encoding, budget)?;
    measure(&frozen, 0, &mut 0, budget).map(|()| frozen)
}

/// The outer error is a limit. The inner one is Go's message, which templates can see.
type Decoded = Result<Result<Value, String>>;

/// Data takes up to this many times the bytes of its text.
const GROWTH: usize = 16;

/// A document that is null leaves Helm's `empty` start as it is, where JSON's null makes it nil.
fn read_yaml(machine: &mut Machine, text: &[u8], empty: Value) -> Decoded {
    machine.budget.allocated(text.len().saturating_mul(GROWTH))?;
    match Reader::new(Dialect::Helm, machine.budget.limits()).first(text) {
        Err(fault) if fault.is_limit() => Err(fault.into_error()),
        Ok(Value::Null) => Ok(Ok(empty)),
        read => Ok(read.map_err(|fault| fault.go_message())),
    }
}

fn read_json(machine: &mut Machine, text: &[u8]) -> Decoded {
    machine.budget.allocated(text.len().saturating_mul(GROWTH))?;
    match json::read(text, Numbers::Floats, machine.budget.limits()) {
        Err(error) if error.is_limit() => Err(error),
        read => Ok(read.map_err(|error| error.message().to_owned())),
    }
}

fn cannot_unmarshal(prefix: &str, found: &Value, wanted: &str) -> String {
    let found = match found {
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Str(_) => "string",
        Value::Bool(_) => "bool",
        _ => "number",
    };
    format!("{prefix}json: cannot unmarshal {found} into Go value of type {wanted}")
}

fn as_map(read: Result<Value, String>, prefix: &str) -> Dict {
    let message = match read {
        Ok(Value::Map(map)) => return Dict::view(map),
        Ok(Value::Null) => return Dict::new().as_kind(DictKind::Nil),
        Ok(other) => cannot_unmarshal(prefix, &other, DictKind::Any.type_name()),
        Err(message) => message,
    };
    Dict::from_iter([("Error", message)])
}

fn as_list(read: Result<Value, String>, prefix: &str) -> Val {
    let message = match read {
        Ok(list @ Value::List(_)) => return Val::thaw(&list),
        Ok(Value::Null) => return List::nil(ListKind::Any).into(),
        Ok(other) => cannot_unmarshal(prefix, &other, ListKind::Any.type_name()),
        Err(message) => message,
    };
    vec![Val::from(message)].into()
}
