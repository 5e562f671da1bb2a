//! Go's `fmt`: `print`, `printf`, and how an action shows a value. Like Go's, it never fails on a wrong verb or
//! a missing argument, but prints a note such as `%!d(string=a)`, which ends up in manifests and checksums.

mod directive;
mod scalar;

use directive::{Directive, Spec};

use super::Budget;
use super::cells::{Dict, List, Object, UINT8, Val};
use crate::formats::number;
use crate::model::{Result, Text};

/// Appends what `{{ value }}` prints.
#[inline]
pub fn print_in_action(out: &mut Vec<u8>, value: &Val, budget: &Budget) -> Result<()> {
    match value {
        Val::Str(text) => out.extend_from_slice(text),
        Val::Missing | Val::Nil => out.extend_from_slice(b"<no value>"),
        Val::Object(object) => match object.text_in_action() {
            Some(text) => out.extend_from_slice(&text),
            None => Printer::new(out, budget).fields(&**object, 'v', 0)?,
        },
        _ => write_default(out, value, budget)?,
    }
    Ok(())
}

/// Appends `%v`.
pub fn write_default(out: &mut Vec<u8>, value: &Val, budget: &Budget) -> Result<()> {
    match value {
        Val::Str(text) => out.extend_from_slice(text),
        Val::Float(float) => match number::small_integer(*float) {
            Some(whole) => number::write_integer(out, whole),
            None => out.extend_from_slice(number::format_float(*float).as_bytes()),
        },
        _ => Printer::new(out, budget).value(value, 'v', 0)?,
    }
    budget.allow(out.len())
}

/// Sprig's conversion to a string: `%v`, except that bytes are text.
pub fn to_text(value: &Val, budget: &Budget) -> Result<Text> {
    if let Val::Str(text) | Val::Bytes(text) = value {
        return Ok(text.clone());
    }
    let mut out = Vec::new();
    write_default(&mut out, value, budget).map(|()| out.into())
}

/// `fmt.Sprint`: a space goes between two operands when neither is a string.
pub fn sprint(values: &[Val], budget: &Budget) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (index, value) in values.iter().enumerate() {
        if index > 0 && value.as_text().is_none() && values[index - 1].as_text().is_none() {
            out.push(b' ');
        }
        write_default(&mut out, value, budget)?;
    }
    Ok(out)
}

pub fn sprintf(mut format: &[u8], arguments: &[Val], budget: &Budget) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(format.len() + 64);
    let mut printer = Printer::new(&mut out, budget);
    let (mut next, mut reordered) = (0, false);
    while let Some(at) = format.iter().position(|byte| *byte == b'%') {
        printer.put(&format[..at]);
        format = &format[at + 1..];
        let directive = Directive::read(&mut format, arguments, &mut next);
        reordered = directive.reorders;
        printer.put(directive.complaints.as_bytes());
        printer.spec = directive.spec;
        match (directive.verb, arguments.get(next)) {
            (None, _) => printer.put(b"%!(NOVERB)"),
            (Some('%'), _) => printer.put(b"%"),
            (Some(verb), _) if directive.has_bad_index => printer.put(format!("%!{verb}(BADINDEX)").as_bytes()),
            (Some(verb), None) => printer.put(format!("%!{verb}(MISSING)").as_bytes()),
            (Some(verb), Some(argument)) => {
                printer.value(argument, verb, 0)?;
                next += 1;
            }
        }
    }
    printer.put(format);
    if !reordered && next < arguments.len() {
        printer.spec = Spec::default();
        for (index, extra) in arguments[next..].iter().enumerate() {
            printer.put(if index == 0 { b"%!(EXTRA " } else { b", " });
            printer.typed(extra, 0)?;
        }
        printer.put(b")");
    }
    Ok(out)
}

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    budget: &'a Budget,
    spec: Spec,
    /// Inside the note on a wrong verb, `String` methods are not called.
    complaining: bool,
}

impl<'a> Printer<'a> {
    fn new(out: &'a mut Vec<u8>, budget: &'a Budget) -> Self {
        Printer { out, budget, spec: Spec::default(), complaining: false }
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    fn value(&mut self, value: &Val, verb: char, depth: usize) -> Result<()> {
        self.budget.visit(depth)?;
        self.budget.allow(self.out.len())?;
        if let Some(text) = self.own_text(value, verb) {
            self.string(&text, verb);
            return Ok(());
        }
        let fits = match value {
            Val::Missing | Val::Nil if verb == 'T' => self.padded(b"<nil>"),
            _ if verb == 'T' => self.string(value.type_name().as_bytes(), 's'),
            Val::Missing | Val::Nil if depth > 0 => {
                self.put(if self.spec.go_syntax { b"interface {}(nil)" } else { b"<nil>" });
                true
            }
            Val::Missing | Val::Nil => verb == 'v' && self.padded(b"<nil>"),
            Val::Bool(flag) => matches!(verb, 'v' | 't') && self.padded(if *flag { b"true" } else { b"false" }),
            Val::Int(bits, int_type) => self.integer(int_type.widen(*bits), int_type.is_unsigned(), verb),
            Val::Float(float) => self.float(*float, verb),
            Val::Str(text) => self.string(text, verb),
            Val::Bytes(bytes) if matches!(verb, 's' | 'q' | 'x' | 'X') => self.string(bytes, verb),
            Val::Bytes(bytes) => {
                let items = bytes.iter().map(|byte| (None, Val::Int((*byte).into(), &UINT8)));
                return self.sequence(if depth == 0 { "[]byte" } else { "[]uint8" }, ("[", "]"), items, verb, depth);
            }
            Val::List(list) => return self.list(list, verb, depth),
            Val::Dict(dict) => return self.dict(dict, verb, depth),
            Val::Object(object) => {
                self.put(if object.is_pointer() { b"&" } else { b"" });
                return self.fields(&**object, verb, depth);
            }
        };
        if !fits {
            self.put(format!("%!{verb}(").as_bytes());
            self.complaining = true;
            self.typed(value, depth)?;
            self.complaining = false;
            self.put(b")");
        }
        Ok(())
    }

    /// What the value's `String` method gives, where Go would call it.
    fn own_text(&self, value: &Val, verb: char) -> Option<Text> {
        let applies = || matches!(verb, 'v' | 's' | 'q' | 'x' | 'X') && !self.spec.go_syntax && !self.complaining;
        match value {
            Val::Int(bits, int_type) => int_type.display.filter(|_| applies()).map(|display| display(*bits).into()),
            Val::Object(object) if applies() => object.text(),
            _ => None,
        }
    }

    /// `float64=1.5`
    fn typed(&mut self, value: &Val, depth: usize) -> Result<()> {
        self.put(value.type_name().as_bytes());
        if value.is_nil() {
            return Ok(());
        }
        self.put(b"=");
        self.value(value, 'v', depth)
    }

    fn list(&mut self, list: &List, verb: char, depth: usize) -> Result<()> {
        if self.spec.go_syntax && list.is_nil() {
            self.put(format!("{}(nil)", list.kind().type_name()).as_bytes());
            return Ok(());
        }
        self.sequence(
            list.kind().type_name(),
            ("[", "]"),
            list.items().iter().map(|item| (None, item.clone())),
            verb,
            depth,
        )
    }

    fn dict(&mut self, dict: &Dict, verb: char, depth: usize) -> Result<()> {
        if self.spec.go_syntax && dict.kind().is_nil() {
            self.put(format!("{}(nil)", dict.kind().type_name()).as_bytes());
            return Ok(());
        }
        let entries = dict.sorted_entries().into_iter().map(|(key, item)| (Some(Label::Key(key)), item));
        self.sequence(dict.kind().type_name(), ("map[", "]"), entries, verb, depth)
    }

    fn fields(&mut self, object: &dyn Object, verb: char, depth: usize) -> Result<()> {
        let is_named = self.spec.go_syntax || self.spec.field_names;
        let fields =
            object.fields()?.into_iter().map(|field| (is_named.then_some(Label::Field(field.name)), field.value));
        self.sequence(object.type_name().trim_start_matches('*'), ("{", "}"), fields, verb, depth)
    }

    /// A verb applies to each item, and to each key.
    fn sequence(
        &mut self,
        type_name: &str,
        brackets: (&str, &str),
        items: impl Iterator<Item = (Option<Label>, Val)>,
        verb: char,
        depth: usize,
    ) -> Result<()> {
        let (name, (open, close), separator) = match self.spec.go_syntax {
            true => (type_name, ("{", "}"), ", "),
            false => ("", brackets, " "),
        };
        self.put(name.as_bytes());
        self.put(open.as_bytes());
        for (index, (label, item)) in items.enumerate() {
            self.put(if index > 0 { separator.as_bytes() } else { b"" });
            match &label {
                Some(Label::Key(key)) => self.value(&Val::Str(key.clone()), verb, depth + 1)?,
                Some(Label::Field(name)) => self.put(name.as_bytes()),
                None => {}
            }
            self.put(if label.is_some() { b":" } else { b"" });
            self.value(&item, verb, depth + 1)?;
        }
        self.put(close.as_bytes());
        Ok(())
    }
}

enum Label {
    Key(Text),
    Field(&'static str),
}
