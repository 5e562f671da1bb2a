//! `std`: rsjsonnet's, with go-jsonnet's behaviour where the two differ, since Argo CD uses go-jsonnet.

use rsjsonnet_lang::program::{Program, Value as JsonnetValue};

use crate::formats::json;
use crate::formats::yaml::{Dialect, Fault, Reader};
use crate::model::{Limits, Result, Value, bail, error};

/// The name under which [`CHANGES`] is imported.
pub const CHANGES_NAME: &str = "<std>";
/// The fields of `std` that we replace.
pub const CHANGES: &str = include_str!("std.libsonnet");
/// Stands before the text of each file, since rsjsonnet has no other way to change `std`.
pub const PRELUDE: &str = "local __std = std; local std = __std + import '<std>'; ";

/// Declares the functions that [`CHANGES`] reaches through `std.native`.
pub fn register(program: &mut Program<'_>) {
    program.register_native_func(program.intern_str("yamlToJson"), &[program.intern_str("str")]);
}

/// Runs a function that [`register`] has declared.
pub fn call<'p>(name: &str, arguments: &[JsonnetValue<'p>]) -> Result<JsonnetValue<'p>> {
    match (name, arguments) {
        ("yamlToJson", [text]) => {
            let text = text.to_string().ok_or_else(|| error!("`std.parseYaml` takes a string"))?;
            let json = json::to_bytes(&read_stream(&text)?, json::Formatting::RAW)?;
            Ok(JsonnetValue::string(&String::from_utf8_lossy(&json)))
        }
        _ => bail!("there is no native function `{name}`"),
    }
}

/// One bare `---` anywhere makes the result a list. Comments before it count as a document.
fn read_stream(text: &str) -> Result<Value> {
    let (mut documents, mut current, mut is_stream) = (Vec::new(), String::new(), false);
    for line in text.lines() {
        let is_separator = line.trim_end() == "---";
        is_stream |= is_separator;
        if is_separator && !current.is_empty() {
            documents.push(std::mem::take(&mut current));
        } else {
            current.extend([line, "\n"]);
        }
    }
    documents.extend(Some(current).filter(|last| !last.is_empty()));
    let limits = Limits::DEFAULT;
    let read =
        |text: &String| Reader::new(Dialect::Kubernetes, &limits).first(text.as_bytes()).map_err(Fault::into_error);
    match &documents[..] {
        [] => Err(error!("`std.parseYaml` was given no text")),
        [only] if !is_stream => read(only),
        all => all.iter().map(read).collect(),
    }
}
