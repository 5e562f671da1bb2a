//! `std`: jrsonnet's, but with the `parseYaml` of go-jsonnet, which Argo CD uses.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use jrsonnet_evaluator::function::{CallLocation, builtin};
use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::trace::PathResolver;
use jrsonnet_evaluator::{
    ContextInitializer, IStr, InitialContextBuilder, ObjValue, ObjValueBuilder, Source, Thunk, Val,
};
use jrsonnet_gcmodule::{Acyclic, Cc, Trace};
use jrsonnet_stdlib::{Settings, TracePrinter, builtin_parse_json, stdlib_uncached};

use super::{into_jsonnet, name_of};
use crate::formats::json;
use crate::formats::yaml::{Dialect, Fault, Reader};
use crate::model::{Limits, Result, Value, error};

#[derive(Trace)]
pub struct Library(ObjValue);

impl Library {
    #[expect(clippy::mutable_key_type, reason = "an interned string changes only its count of references")]
    pub fn new(ext_vars: HashMap<IStr, TlaArg>) -> Library {
        let (trace_printer, path_resolver) = (Rc::new(Silent), PathResolver::FileName);
        let settings = Settings { ext_vars, ext_natives: HashMap::new(), trace_printer, path_resolver };
        Library(stdlib_uncached(Cc::new(RefCell::new(settings))))
    }
}

impl ContextInitializer for Library {
    fn populate(&self, file: Source, builder: &mut InitialContextBuilder) {
        let mut std = ObjValueBuilder::new();
        std.with_super(self.0.clone());
        std.field("thisFile").hide().value(name_of(file.source_path()));
        std.method("parseYaml", parse_yaml {});
        builder.bind("std", Thunk::evaluated(Val::Obj(std.build())));
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

/// `std.trace` writes to Argo CD's log, and has no part in the objects.
#[derive(Acyclic)]
struct Silent;

impl TracePrinter for Silent {
    fn print_trace(&self, _: CallLocation<'_>, _: IStr) {}
}

#[builtin]
fn parse_yaml(str: IStr) -> jrsonnet_evaluator::Result<Val> {
    let json = read_stream(&str).and_then(|value| json::to_bytes(&value, json::Layout::RAW)).map_err(into_jsonnet)?;
    builtin_parse_json((*String::from_utf8_lossy(&json)).into())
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
