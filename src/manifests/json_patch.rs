//! JSON patches (RFC 6902), as lenient as the library in kustomize: `replace` may name a missing key, and an index
//! may count from the end.

use super::trace::Step;
use super::{Context, scalar};
use crate::formats::pointer;
use crate::model::{Error, Result, Span, Text, Value, error};

const VERBS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];
/// Go prints a float in full below this, and with an exponent from here on.
const FIRST_SCIENTIFIC: u64 = 1_000_000;

#[derive(Clone)]
pub struct JsonPatch(Vec<Operation>);

/// What is missing or wrong in one is an error only if it is applied.
#[derive(Clone)]
struct Operation {
    verb: Text,
    path: Option<String>,
    from: Option<String>,
    value: Option<Value>,
    origin: Span,
}

impl JsonPatch {
    /// From a list of plain data.
    pub fn new(operations: &[Value]) -> Result<JsonPatch> {
        let read = |operation: &Value| {
            let Some(map) = operation.as_map() else {
                return Err(error!("found {} in a JSON patch", operation.describe())
                    .hint("each operation is a map, such as `{op: remove, path: /spec/replicas}`"));
            };
            let pointer = |key| operation.dig(key).as_str().map(str::to_owned);
            let mut value = map.get("value").cloned();
            value.iter_mut().for_each(|value| scalar::for_each(value, &as_float));
            let origin = map.entries().next().map_or_else(Span::default, |(.., origin)| origin);
            Ok(Operation {
                verb: scalar::text(map.dig("op")),
                path: pointer("path"),
                from: pointer("from"),
                value,
                origin,
            })
        };
        operations.iter().map(read).collect::<Result<_>>().map(JsonPatch)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where the last operation is written that may have changed the field at `path`. A position in a list counts
    /// as any position, since operations move items.
    pub(super) fn origin_of_change(&self, path: &[Step]) -> Option<Span> {
        let fits = |(written, step): (&str, &Step)| match step {
            Step::Key(name) => *name == *pointer::unescape(written),
            Step::Index(_) => true,
        };
        let is_exact =
            |(written, step): (&str, &Step)| !matches!(step, Step::Index(index) if written != index.to_string());
        let meets = |operation: &Operation, test: &dyn Fn((&str, &Step)) -> bool| {
            operation.path.as_ref().is_some_and(|pointer| pointer.split('/').skip(1).zip(path).all(test))
        };
        let mut related = self.0.iter().rev().filter(|operation| operation.verb != "test" && meets(operation, &fits));
        related
            .clone()
            .find(|operation| meets(operation, &is_exact))
            .or(related.next())
            .map(|operation| operation.origin)
    }

    /// The body becomes plain data on the way.
    pub fn apply(&self, body: &mut Value, context: &Context<'_>) -> Result<()> {
        scalar::resolve(body)?;
        scalar::for_each(body, &as_float);
        for (index, operation) in self.0.iter().enumerate() {
            operation.apply(body, context).map_err(|error| {
                let (verb, path) = (&operation.verb, operation.path.as_deref().unwrap_or_default());
                // A frame and not a place, because the line may hold a secret.
                let frame = format!("operation {}", index + 1);
                error.prefixed(format_args!("cannot {verb} `{path}`")).within_at(frame, operation.origin.place())
            })?;
        }
        Ok(())
    }
}

/// kustomize reads the patched object back with every number as a float, which shows only in large ones.
fn as_float(value: &mut Value) {
    match *value {
        Value::Int(integer) if integer.unsigned_abs() >= FIRST_SCIENTIFIC => *value = Value::Float(integer as f64),
        Value::Uint(integer) => *value = Value::Float(integer as f64),
        Value::Float(float) if float.fract() == 0.0 && float.abs() < FIRST_SCIENTIFIC as f64 => {
            *value = Value::Int(float as i64);
        }
        _ => {}
    }
}

impl Operation {
    fn apply(&self, body: &mut Value, context: &Context<'_>) -> Result<()> {
        let path = self.path.as_deref().ok_or_else(|| error!("the operation has no `path`"))?;
        let from = || self.from.as_deref().ok_or_else(|| error!("the operation has no `from`"));
        let value = || self.value.clone().unwrap_or_default();
        let depth = path.matches('/').count();
        match &*self.verb {
            b"replace" if path.is_empty() && value().as_map().is_some() => *body = value(),
            b"test" if path.is_empty() && *body == value() => {}
            b"add" => Slot::find(body, path)?.add(context.placed(value(), depth)?)?,
            b"replace" => Slot::find(body, path)?.replace(context.placed(value(), depth)?)?,
            b"remove" => drop(Slot::find(body, path)?.remove()?),
            b"move" => {
                let moved = Slot::find(body, from()?)?.remove()?;
                Slot::find(body, path)?.add(context.placed(moved, depth)?)?;
            }
            b"copy" => {
                let copied = Slot::find(body, from()?)?.get()?;
                Slot::find(body, path)?.add(context.placed(copied, depth)?)?;
            }
            b"test" if Slot::find(body, path)?.get()? == value() => {}
            b"test" => return Err(error!("the object has another value")),
            _ => {
                let error = error!("unknown operation `{}`", self.verb);
                return Err(error.hint(format!("`op` is one of {}", VERBS.join(", "))));
            }
        }
        Ok(())
    }
}

/// The place that a pointer names: a key of a map or an index of a list, which need not exist.
struct Slot<'a> {
    parent: &'a mut Value,
    key: String,
}

impl<'a> Slot<'a> {
    fn find(body: &'a mut Value, pointer: &str) -> Result<Slot<'a>> {
        let mut keys = pointer.split('/').skip(1).map(pointer::unescape);
        let first = keys.next().ok_or_else(|| error!("a path starts with `/`"))?;
        let mut slot = Slot { parent: body, key: first };
        for key in keys {
            slot = Slot { parent: slot.enter()?, key };
        }
        Ok(slot)
    }

    fn enter(self) -> Result<&'a mut Value> {
        let child = match self.parent.as_map() {
            Some(map) if !map.contains(&self.key) => return Err(self.missing().hint("add the parent first")),
            Some(_) => self.parent.as_map_mut().and_then(|map| map.get_mut(&self.key)),
            None => {
                let index = self.index(0)?;
                self.parent.as_list_mut().map(|items| &mut items[index])
            }
        };
        child
            .filter(|child| !scalar::is_scalar(child))
            .ok_or_else(|| error!("`{}` is neither a map nor a list", self.key))
    }

    #[cold]
    fn missing(&self) -> Error {
        let keys = self.parent.as_map().into_iter().flat_map(|map| map.keys()).map(Text::lossy);
        error!("there is no `{}`", self.key).suggest(&self.key, keys)
    }

    /// The key as an index of the list, if that were longer by `extra`.
    fn index(&self, extra: usize) -> Result<usize> {
        let (length, key) = (self.parent.items().len(), &self.key);
        let index: i64 = key.parse().map_err(|_| error!("`{key}` is no index of a list"))?;
        let counted = if index < 0 { index + (length + extra) as i64 } else { index };
        let within = usize::try_from(counted).ok().filter(|index| *index < length + extra);
        within.ok_or_else(|| error!("the list has no item {index}; its length is {length}"))
    }

    /// Null for a missing key.
    fn get(&self) -> Result<Value> {
        match &*self.parent {
            Value::Map(map) => Ok(map.get(&self.key).cloned().unwrap_or_default()),
            list => Ok(list.items()[self.index(0)?].clone()),
        }
    }

    fn add(self, value: Value) -> Result<()> {
        if self.parent.as_map().is_some() {
            return self.replace(value);
        }
        let index = if self.key == "-" { self.parent.items().len() } else { self.index(1)? };
        if let Some(items) = self.parent.as_list_mut() {
            items.insert(index, value);
        }
        Ok(())
    }

    fn replace(self, value: Value) -> Result<()> {
        if let Value::Map(map) = self.parent {
            map.insert(self.key, value);
            return Ok(());
        }
        let index = self.index(0)?;
        if let Some(items) = self.parent.as_list_mut() {
            items[index] = value;
        }
        Ok(())
    }

    fn remove(self) -> Result<Value> {
        if let Value::Map(map) = self.parent {
            return map.remove(&self.key).ok_or_else(|| self.missing());
        }
        let index = self.index(0)?;
        Ok(self.parent.as_list_mut().map(|items| items.remove(index)).unwrap_or_default())
    }
}
