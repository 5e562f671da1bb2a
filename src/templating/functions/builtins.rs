//! Go's own functions, but for the comparisons and for `and` and `or`, which are syntax to us.

use std::io::Write;

use super::{Function, Int, Rest, functions};
use crate::formats::unicode;
use crate::model::{Result, Text, bail, error};
use crate::templating::cells::{UINT8, Val};
use crate::templating::{Machine, printf};

pub const FUNCTIONS: &[Function] = functions! {
    "not" => |value: Val| !value.is_true(),
    "len" => length,
    "index" => index,
    "print" => |machine: &mut Machine, values: Rest<Val>| printf::sprint(&values.0, &machine.budget),
    "printf" => |machine: &mut Machine, format: Text, values: Rest<Val>| printf::sprintf(&format, &values.0, &machine.budget),
    "println" => print_line,
    "html" => |machine: &mut Machine, values: Rest<Val>| escaped(machine, values, escape_html),
    "js" => |machine: &mut Machine, values: Rest<Val>| escaped(machine, values, escape_script),
    "urlquery" => |machine: &mut Machine, values: Rest<Val>| escaped(machine, values, escape_query),
    "call" => |callee: Val, _: Rest<Val>| Err::<Val, _>(error!("`call` needs a function, but got {}", callee.describe())),
};

fn length(value: Val) -> Result<Int> {
    Ok(Int(match &value {
        Val::Str(text) | Val::Bytes(text) => text.len(),
        Val::List(list) => list.len(),
        Val::Dict(dict) => dict.len(),
        Val::Nil => return Err(error!("`len` got no value").hint("set the value, or write `len (default list VALUE)`")),
        other => bail!("{} has no length", other.describe()),
    } as i64))
}

fn index(mut value: Val, keys: Rest<Val>) -> Result<Val> {
    let no_value = || error!("`index` reached a value that is not set").hint("set it, or use `dig` with a default");
    if value.is_nil() {
        return Err(no_value());
    }
    for key in keys.0 {
        let position = |length: usize| match key {
            Val::Int(at, _) => usize::try_from(at)
                .ok()
                .filter(|at| *at < length)
                .ok_or_else(|| error!("the index {at} is out of range for a length of {length}")),
            _ => Err(error!("a list's index must be an integer, not {}", key.describe()).hint("convert it with `int`")),
        };
        value = match (&value, &key) {
            (Val::Dict(dict), Val::Str(name)) => dict.get(name).unwrap_or_else(|| dict.kind().zero()),
            (Val::Dict(_), _) => bail!("a map's key must be a string, not {}", key.describe()),
            (Val::List(list), _) => list.items()[position(list.len())?].clone(),
            (Val::Str(text) | Val::Bytes(text), _) => Val::Int(text[position(text.len())?].into(), &UINT8),
            (Val::Nil, _) => return Err(no_value()),
            _ => bail!("cannot index {}", value.describe()),
        };
    }
    Ok(value)
}

fn print_line(machine: &mut Machine, values: Rest<Val>) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (index, value) in values.0.iter().enumerate() {
        out.extend((index > 0).then_some(b' '));
        printf::write_default(&mut out, value, &machine.budget)?;
    }
    out.push(b'\n');
    Ok(out)
}

type Escape = fn(&mut Vec<u8>, Option<char>, &[u8]) -> std::io::Result<()>;

fn escaped(machine: &mut Machine, mut values: Rest<Val>, escape: Escape) -> Result<Vec<u8>> {
    values.0.iter_mut().filter(|value| value.is_nil()).for_each(|value| *value = "<no value>".into());
    let mut out = Vec::new();
    for (character, bytes) in unicode::runes(&printf::sprint(&values.0, &machine.budget)?) {
        escape(&mut out, character, bytes).expect("a vector accepts any bytes");
        machine.budget.allow(out.len())?;
    }
    Ok(out)
}

fn escape_html(out: &mut Vec<u8>, _: Option<char>, bytes: &[u8]) -> std::io::Result<()> {
    out.write_all(match bytes {
        b"\"" => b"&#34;",
        b"'" => b"&#39;",
        b"&" => b"&amp;",
        b"<" => b"&lt;",
        b">" => b"&gt;",
        b"\0" => "\u{fffd}".as_bytes(),
        _ => bytes,
    })
}

fn escape_script(out: &mut Vec<u8>, character: Option<char>, bytes: &[u8]) -> std::io::Result<()> {
    match character {
        Some(quote @ ('\\' | '\'' | '"')) => write!(out, "\\{quote}"),
        Some(special) if "<>&=".contains(special) || (special != '\x7f' && !unicode::is_print(special)) => {
            write!(out, "\\u{:04X}", u32::from(special))
        }
        _ => out.write_all(bytes),
    }
}

fn escape_query(out: &mut Vec<u8>, _: Option<char>, bytes: &[u8]) -> std::io::Result<()> {
    match bytes {
        b" " => out.write_all(b"+"),
        [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'~'] => out.write_all(bytes),
        _ => bytes.iter().try_for_each(|byte| write!(out, "%{byte:02X}")),
    }
}
