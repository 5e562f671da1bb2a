//! The grammar of `--set` and its family.
//!
//! ```text
//! line = pair ("," pair)* [","]        path = key ("[" int "]")* ("." path)?
//! pair = path "=" (text | "{" text ("," text)* "}")
//! ```

use bytes::Bytes;

use super::merge;
use crate::formats::json::{self, Numbers};
use crate::model::{Error, HelmVersion, Limit, Limits, Map, Result, Value, bail, error};

/// Helm's own bounds.
const LARGEST_INDEX: usize = 65_536;
const MOST_DOTS: usize = 30;

/// In the order in which Helm applies them, whatever their order on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SetKind {
    Json,
    Typed,
    String,
    File,
    Literal,
}

impl SetKind {
    pub fn flag(self) -> &'static str {
        match self {
            SetKind::Json => "--set-json",
            SetKind::Typed => "--set",
            SetKind::String => "--set-string",
            SetKind::File => "--set-file",
            SetKind::Literal => "--set-literal",
        }
    }
}

pub type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Bytes>;

/// The lines of all the flags.
#[derive(Clone, Default)]
pub struct Assignments(pub Vec<(SetKind, String)>);

impl Assignments {
    pub fn apply(&self, values: &mut Map, helm: HelmVersion, limits: &Limits, read_file: ReadFile<'_>) -> Result<()> {
        let mut ordered: Vec<_> = self.0.iter().collect();
        ordered.sort_by_key(|(kind, _)| *kind);
        for (kind, line) in ordered {
            if *kind == SetKind::Json && helm.set_json_takes_an_object() && line.trim_start().starts_with('{') {
                let object = json::read(line.as_bytes(), Numbers::Floats, limits);
                let object = object.map_err(|error| error.prefixed("cannot read `--set-json`"))?;
                merge(values, object.as_map().unwrap_or(&Map::new()));
            } else {
                assign(values, *kind, line, limits, read_file)?;
            }
        }
        Ok(())
    }
}

/// Applies one flag's line. A message names keys, never values.
pub fn assign(values: &mut Map, kind: SetKind, line: &str, limits: &Limits, read_file: ReadFile<'_>) -> Result<()> {
    let mut parser = Parser { rest: line, kind, limits, read_file, key: String::new(), dots: 0, depth: 0, padding: 0 };
    while !parser.rest.is_empty() {
        (parser.dots, parser.depth) = (0, 0);
        parser.key.clear();
        parser.in_map(values).map_err(|error| error.prefixed(format!("cannot read `{}`", kind.flag())))?;
    }
    Ok(())
}

struct Parser<'a> {
    rest: &'a str,
    kind: SetKind,
    limits: &'a Limits,
    read_file: ReadFile<'a>,
    /// The path so far, for messages.
    key: String,
    dots: usize,
    depth: usize,
    /// The nulls that indexes have added.
    padding: usize,
}

/// How a pair ended. Helm keeps less of one that the end of the line cut short.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Whole,
    Cut,
}

impl Parser<'_> {
    /// The text up to one of `stops`, and that character, which is consumed.
    fn until(&mut self, stops: &[char]) -> (String, Option<char>) {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        let stop = loop {
            match characters.next() {
                Some('\\') if self.kind != SetKind::Literal => text.extend(characters.next()),
                Some(character) if !stops.contains(&character) => text.push(character),
                stop => break stop,
            }
        };
        self.rest = characters.as_str();
        (text, stop)
    }

    fn in_map(&mut self, map: &mut Map) -> Result<Ending> {
        let (key, stop) =
            self.until(if self.kind == SetKind::Literal { &['=', '[', '.'] } else { &['=', '[', '.', ','] });
        self.key += &key;
        let (value, ending) = match (stop, map.get(&key).cloned()) {
            (None, _) if key.is_empty() => return Ok(Ending::Cut),
            (None | Some(','), _) => {
                return Err(error!("the key `{}` has no value", self.key)
                    .hint("write `key=value`, and `\\,` for a comma in a value"));
            }
            (Some('='), _) => self.value()?,
            (Some('['), present @ (None | Some(Value::List(_)))) => {
                let mut items = present.map_or_else(Vec::new, |list| list.items().to_vec());
                let ending = self.in_list(&mut items)?;
                (items.into(), ending)
            }
            (Some('.'), present @ (None | Some(Value::Map(_)))) => {
                // Taking the map out of its place lets it change without a copy.
                drop(present);
                let mut inner = match map.get_mut(&key).map(std::mem::take) {
                    Some(Value::Map(inner)) => inner,
                    _ => Map::new(),
                };
                self.dots += 1;
                if self.dots > MOST_DOTS {
                    bail!("a key has more than {MOST_DOTS} dots");
                }
                self.key.push('.');
                match (self.in_map(&mut inner)?, inner.is_empty()) {
                    (Ending::Whole, true) => bail!("the key `{}` is incomplete", self.key),
                    (Ending::Cut, true) if !map.contains(&key) => return Ok(Ending::Cut),
                    (ending, _) => (inner.into(), ending),
                }
            }
            (_, present) => return Err(self.blocked(&present.unwrap_or_default())),
        };
        if !key.is_empty() {
            map.insert(key, value);
        }
        Ok(ending)
    }

    fn blocked(&self, present: &Value) -> Error {
        error!("`{}` is already {}, so nothing can be set inside it", self.key, present.describe())
            .hint("change it in the values file or the earlier flag that sets it")
    }

    /// From behind a `[`.
    fn in_list(&mut self, items: &mut Vec<Value>) -> Result<Ending> {
        self.depth += 1;
        self.limits.check(Limit::Depth, self.depth, "a key is nested")?;
        let (digits, closing) = self.until(&[']']);
        // Helm takes the end of the line in an index for the end of its work.
        if closing.is_none() {
            return Ok(Ending::Cut);
        }
        let index = digits.parse::<i64>().ok().and_then(|index| usize::try_from(index).ok());
        let Some(index) = index.filter(|index| *index <= LARGEST_INDEX) else {
            bail!("the index `{digits}` of `{}` is not a number from 0 to {LARGEST_INDEX}", self.key);
        };
        self.key += &format!("[{index}]");
        let (value, ending) = match (self.until(&['[', '.', '=']), items.get(index).cloned()) {
            ((stray, _), _) if !stray.is_empty() => bail!("`=`, `.` or `[` must follow `{}`", self.key),
            ((_, None), _) => return Ok(Ending::Cut),
            ((_, Some('=')), _) => (self.value()?.0, Ending::Whole),
            ((_, Some('.')), present) => {
                let mut inner = present.and_then(|item| item.as_map().cloned()).unwrap_or_default();
                self.key.push('.');
                let ending = self.in_map(&mut inner)?;
                (inner.into(), ending)
            }
            (_, present @ (None | Some(Value::Null | Value::List(_)))) => {
                let mut inner = present.map_or_else(Vec::new, |list| list.items().to_vec());
                let ending = self.in_list(&mut inner)?;
                (inner.into(), ending)
            }
            (_, Some(present)) => return Err(self.blocked(&present)),
        };
        if index >= items.len() && ending == Ending::Whole {
            self.padding += index - items.len();
            self.limits.check(Limit::Bytes, self.padding * size_of::<Value>(), "lists grow")?;
            items.resize(index + 1, Value::Null);
        }
        if let Some(item) = items.get_mut(index) {
            *item = value;
        }
        Ok(ending)
    }

    /// From behind an `=`.
    fn value(&mut self) -> Result<(Value, Ending)> {
        let value = match self.kind {
            SetKind::Literal => std::mem::take(&mut self.rest).into(),
            SetKind::Json => self.json()?,
            _ if self.rest.is_empty() => return Ok(("".into(), Ending::Cut)),
            _ if self.rest.starts_with('{') => self.braced_list()?,
            _ => {
                let (text, _) = self.until(&[',']);
                self.scalar(text)?
            }
        };
        Ok((value, Ending::Whole))
    }

    fn braced_list(&mut self) -> Result<Value> {
        self.rest = &self.rest[1..];
        let mut items = Vec::new();
        loop {
            let (text, Some(stop)) = self.until(&[',', '}']) else {
                return Err(error!("the list for `{}` does not end with `}}`", self.key)
                    .hint("write `\\{` for text that starts with a brace"));
            };
            items.push(self.scalar(text)?);
            if stop == '}' {
                self.rest = self.rest.strip_prefix(',').unwrap_or(self.rest);
                return Ok(items.into());
            }
        }
    }

    fn scalar(&self, text: String) -> Result<Value> {
        Ok(match self.kind {
            SetKind::File => Value::Str((self.read_file)(&text)?[..].into()),
            SetKind::Typed if text.eq_ignore_ascii_case("true") => true.into(),
            SetKind::Typed if text.eq_ignore_ascii_case("false") => false.into(),
            SetKind::Typed if text.eq_ignore_ascii_case("null") => Value::Null,
            SetKind::Typed if text == "0" || !text.starts_with('0') => text.parse().map_or(text.into(), Value::Int),
            _ => text.into(),
        })
    }

    fn json(&mut self) -> Result<Value> {
        if self.take_separator() {
            return Ok(Value::Null);
        }
        let (value, length) =
            json::read_prefix(self.rest.as_bytes(), Numbers::Floats, self.limits).map_err(|error| {
                // A bare word is a string that lacks its quotes. Anything longer is left out, as it may be a secret.
                let word = self
                    .rest
                    .split(',')
                    .next()
                    .filter(|word| word.len() <= 8 && word.bytes().all(|byte| byte.is_ascii_lowercase()));
                let hint = format!("put a string in double quotes: `{}=\"{}\"`", self.key, word.unwrap_or("…"));
                error.prefixed(format!("the value of `{}` is not JSON", self.key)).hint(hint)
            })?;
        self.rest = &self.rest[length..];
        self.take_separator();
        Ok(value)
    }

    /// Skips white space, and tells whether a comma or the end came next.
    fn take_separator(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(',').map(|rest| self.rest = rest).is_some() || self.rest.is_empty()
    }
}
