//! The structure of a document, by recursive descent straight over the bytes.
//!
//! A scalar is scanned before we know whether it is a key, so nothing is read twice and no token is queued.

mod nodes;
mod shortcuts;

use std::borrow::Cow;

use super::cursor::Cursor;
use super::encoding::Decoded;
use super::{Document, Fault, Parsed, Reader};
use crate::model::{FastMap, Map, Span, Style, Tag, Text, Value, error};

/// A key without `?` must lie on one line and be at most this long.
const LONGEST_KEY: usize = 1024;

pub struct Parser<'a> {
    cursor: Cursor<'a>,
    reader: Reader<'a>,
    /// Whether values are built, or only checked.
    building: bool,
    /// The collections around the cursor, and the most there have been since the innermost anchor.
    depth: usize,
    deepest: usize,
    /// Anchored nodes around the cursor. An alias may need them whole, so the filter rests.
    open_anchors: usize,
    /// Nodes so far with every alias expanded, and how many of them aliases brought.
    nodes: usize,
    aliased_nodes: usize,
    /// The bytes of text that aliases have repeated.
    aliased_bytes: usize,
    anchors: FastMap<&'a [u8], Anchored>,
    tag_handles: Vec<(&'a [u8], &'a [u8])>,
    /// The entries of the open maps, so that each map is allocated once, at its final size.
    entries: Vec<(Text, Value, Span)>,
    documents: usize,
}

struct Anchored {
    value: Value,
    nodes: usize,
    /// The length of its text, with every alias in it expanded.
    bytes: usize,
    height: usize,
}

#[derive(Clone, Copy)]
struct Properties<'a> {
    anchor: Option<&'a [u8]>,
    tag: Option<Tag>,
}

const NO_PROPERTIES: Properties<'static> = Properties { anchor: None, tag: None };

/// A node that has been scanned, and may yet turn out to be a key.
struct Scanned<'a> {
    start: usize,
    properties: Properties<'a>,
    content: Content<'a>,
}

enum Content<'a> {
    Scalar(Cow<'a, [u8]>, Style),
    Built(Value),
}

/// A map that is being read.
struct OpenMap {
    first_entry: usize,
    /// What `<<` brought, in the dialect where a map's own keys win.
    merged: Vec<Map>,
    has_merge_key: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a Decoded<'a>, reader: Reader<'a>) -> Self {
        Parser {
            cursor: Cursor::new(text),
            reader,
            building: true,
            depth: 0,
            deepest: 0,
            open_anchors: 0,
            nodes: 0,
            aliased_nodes: 0,
            aliased_bytes: 0,
            anchors: FastMap::default(),
            tag_handles: Vec::new(),
            entries: Vec::new(),
            documents: 0,
        }
    }

    /// The next document, or `None` at the end of the stream.
    pub fn document(&mut self) -> Parsed<Option<Document>> {
        self.cursor.skip_to_token();
        while self.documents > 0 && self.cursor.at_marker(b"...") {
            self.pass_marker();
        }
        if self.cursor.peek() == 0 {
            return Ok(None);
        }
        let has_directives = self.directives()?;
        if self.cursor.at_marker(b"---") {
            self.pass_marker();
        } else if has_directives || self.documents > 0 {
            return Err(self.unexpected("did not find expected <document start>"));
        } else if self.cursor.at_marker(b"...") {
            return Err(self.unexpected("did not find expected node content"));
        }
        self.documents += 1;
        let start = self.cursor.at;
        let value = self.block_node(-1, false, NO_PROPERTIES)?;
        if let Some(fault) = self.stray_character() {
            return Err(fault);
        }
        Ok(Some(Document { value, start }))
    }

    fn pass_marker(&mut self) {
        self.cursor.at += 3;
        self.cursor.fresh = false;
        self.cursor.skip_to_token();
    }

    fn directives(&mut self) -> Parsed<bool> {
        self.tag_handles.clear();
        let start = self.cursor.at;
        while self.cursor.peek() == b'%' && self.cursor.column() == 0 {
            let at = self.cursor.at;
            let words = self.cursor.rest_of_line().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            match words.take_while(|word| word[0] != b'#').collect::<Vec<_>>()[..] {
                // libyaml needs no space between the version and a comment.
                [b"%YAML", b"1.1"] | [b"%YAML", [b'1', b'.', b'1', b'#', ..], ..] => {}
                [b"%YAML", ..] => return Err(self.cursor.bad_token_from(at, "found incompatible YAML document")),
                [b"%TAG", handle, prefix] => self.tag_handles.push((handle, prefix)),
                _ => return Err(self.cursor.bad_token_from(at, "found unknown directive name")),
            }
            self.cursor.skip_to_token();
        }
        Ok(self.cursor.at > start)
    }

    /// The fault, if what is next cannot be a token here whatever the grammar expects.
    fn stray_character(&self) -> Option<Fault> {
        let cursor = &self.cursor;
        let crowded = !cursor.fresh && !cursor.in_flow && cursor.is_separator(cursor.at + 1);
        Some(cursor.bad_token(match cursor.peek() {
            b'\t' | b'@' | b'`' => "found character that cannot start any token",
            b'%' if cursor.column() > 0 => "found character that cannot start any token",
            b'|' | b'>' if cursor.in_flow => "found character that cannot start any token",
            b':' if crowded => "mapping values are not allowed in this context",
            b'-' if crowded => "block sequence entries are not allowed in this context",
            b'?' if crowded => "mapping keys are not allowed in this context",
            _ => return None,
        }))
    }

    #[cold]
    fn unexpected(&self, problem: &str) -> Fault {
        self.stray_character().unwrap_or_else(|| self.cursor.misplaced(problem))
    }

    /// A node inside a block at `indent`, from its first token to the token after it. A list that is a map's
    /// value may stand at the map's own indentation.
    fn block_node(&mut self, indent: isize, in_map: bool, outer: Properties<'a>) -> Parsed<Value> {
        let (start, column, line) = (self.cursor.at, self.cursor.column(), self.cursor.line_start);
        let fresh = self.cursor.fresh;
        let is_inside = match self.cursor.peek() {
            _ if self.cursor.at_document_end() => false,
            _ if column != indent => column > indent,
            b'-' => in_map && self.cursor.at_indicator(b'-'),
            byte => matches!(byte, b'|' | b'>'),
        };
        if !is_inside {
            return self.value_of(empty(start, outer));
        }
        if fresh && self.cursor.at_indicator(b'-') {
            return self.collection(outer, |parser| parser.block_list(column, column == indent));
        }
        if fresh && self.cursor.at_indicator(b'?') {
            return self.collection(outer, |parser| parser.block_map(column, None));
        }
        let own = self.properties()?;
        if self.cursor.line_start != line || self.cursor.peek() == 0 {
            return self.block_node(indent, in_map, self.combine(outer, own)?);
        }
        if matches!(self.cursor.peek(), b'[' | b'{') {
            let value = self.flow_collection(indent, self.combine(outer, own)?)?;
            return if fresh && self.at_value_of_key(start, line) { Err(collection_as_key(start)) } else { Ok(value) };
        }
        let mut scanned = self.scalar_or_alias(start, indent, own)?;
        if fresh && self.at_value_of_key(start, line) {
            return self.collection(outer, |parser| parser.block_map(column, Some(scanned)));
        }
        scanned.properties = self.combine(outer, own)?;
        self.value_of(scanned)
    }

    fn combine(&self, outer: Properties<'a>, own: Properties<'a>) -> Parsed<Properties<'a>> {
        if (outer.anchor.is_some() && own.anchor.is_some()) || (outer.tag.is_some() && own.tag.is_some()) {
            return Err(self.unexpected("did not find expected key"));
        }
        Ok(Properties { anchor: outer.anchor.or(own.anchor), tag: outer.tag.or(own.tag) })
    }

    /// Whether a `:` is next that makes a key of the node from `start`.
    #[inline]
    fn at_value_of_key(&self, start: usize, line: usize) -> bool {
        let cursor = &self.cursor;
        let is_short = || {
            let key = &cursor.text[start..cursor.at];
            key.len() <= LONGEST_KEY || bstr::ByteSlice::chars(key).count() <= LONGEST_KEY
        };
        cursor.peek() == b':'
            && (cursor.in_flow || cursor.is_separator(cursor.at + 1))
            && cursor.line_start == line
            && is_short()
    }

    /// Steps over a one-byte indicator, to the next token.
    #[inline]
    fn pass_indicator(&mut self, fresh: bool) {
        self.cursor.at += 1;
        self.cursor.fresh = fresh;
        self.cursor.skip_to_token();
    }

    fn block_list(&mut self, column: isize, shares_indent: bool) -> Parsed<Value> {
        let mut items = Vec::new();
        loop {
            self.pass_indicator(true);
            let item = self.inner_node(column, false)?;
            if self.building {
                items.push(item);
            }
            if self.cursor.at_document_end() || self.cursor.column() < column {
                break;
            }
            if self.cursor.column() > column || !self.cursor.at_indicator(b'-') || !self.cursor.fresh {
                if shares_indent {
                    break;
                }
                return Err(self.unexpected("did not find expected '-' indicator"));
            }
        }
        Ok(if self.building { items.into() } else { Value::Null })
    }

    fn block_map(&mut self, column: isize, mut first_key: Option<Scanned<'a>>) -> Parsed<Value> {
        let mut map = self.open_map();
        loop {
            match first_key.is_none().then(|| self.simple_key()).flatten() {
                Some(key) => self.simple_entry(key, column)?,
                None => self.block_entry(&mut map, column, first_key.take())?,
            }
            if self.cursor.at_document_end() || self.cursor.column() < column {
                return self.close_map(map);
            }
            if self.cursor.column() > column || !self.cursor.fresh {
                return Err(self.unexpected("did not find expected key"));
            }
        }
    }

    #[inline(never)]
    fn block_entry(&mut self, map: &mut OpenMap, column: isize, scanned_key: Option<Scanned<'a>>) -> Parsed<()> {
        let key = match scanned_key {
            Some(key) => key,
            None if self.cursor.at_indicator(b'?') => return self.explicit_entry(map, column),
            None => self.block_key(column)?,
        };
        self.pass_indicator(false);
        self.entry(map, key, |parser| parser.inner_node(column, true))
    }

    /// A key at the start of a line; the cursor ends on its `:`.
    #[inline]
    fn block_key(&mut self, column: isize) -> Parsed<Scanned<'a>> {
        let (start, line) = (self.cursor.at, self.cursor.line_start);
        let properties = self.properties()?;
        let key = match self.cursor.peek() {
            b'[' | b'{' => return Err(collection_as_key(start)),
            b'"' | b'\'' | b'*' => self.scalar_or_alias(start, column, properties)?,
            _ if self.cursor.at > start || self.cursor.at_plain_scalar() => {
                self.scalar_or_alias(start, column, properties)?
            }
            _ => return Err(self.unexpected("did not find expected key")),
        };
        if !self.at_value_of_key(start, line) {
            return Err(self.cursor.bad_token_from(start, "could not find expected ':'"));
        }
        Ok(key)
    }

    fn explicit_entry(&mut self, map: &mut OpenMap, column: isize) -> Parsed<()> {
        let start = self.cursor.at;
        self.pass_indicator(true);
        let building = std::mem::replace(&mut self.building, true);
        let key = self.block_node(column, true, NO_PROPERTIES)?;
        self.building = building;
        self.entry(map, Scanned { start, properties: NO_PROPERTIES, content: Content::Built(key) }, |parser| {
            if parser.cursor.column() == column && parser.cursor.at_indicator(b':') {
                parser.pass_indicator(true);
                return parser.block_node(column, true, NO_PROPERTIES);
            }
            parser.value_of(empty(start, NO_PROPERTIES))
        })
    }

    fn flow_collection(&mut self, indent: isize, properties: Properties<'a>) -> Parsed<Value> {
        let was_in_flow = std::mem::replace(&mut self.cursor.in_flow, true);
        let value = match self.cursor.peek() {
            b'[' => self.collection(properties, |parser| parser.flow_list(indent))?,
            _ => self.collection(properties, |parser| parser.flow_map(indent))?,
        };
        self.cursor.in_flow = was_in_flow;
        self.pass_indicator(false);
        Ok(value)
    }

    /// Moves to the next item of a flow collection; false at its closing bracket.
    fn next_flow_item(&mut self, is_first: bool, closing: u8) -> Parsed<bool> {
        if is_first || self.cursor.peek() == b',' {
            self.pass_indicator(true);
        } else if self.cursor.peek() != closing {
            return Err(self.unexpected(&format!("did not find expected ',' or '{}'", char::from(closing))));
        }
        Ok(self.cursor.peek() != closing)
    }

    fn flow_list(&mut self, indent: isize) -> Parsed<Value> {
        let (mut items, mut is_first) = (Vec::new(), true);
        while self.next_flow_item(std::mem::take(&mut is_first), b']')? {
            let item = match self.flow_item(indent)? {
                (key, true) => self.collection(NO_PROPERTIES, |parser| {
                    let mut pair = parser.open_map();
                    parser.entry(&mut pair, key, |parser| parser.flow_value(indent, true))?;
                    parser.close_map(pair)
                })?,
                (node, false) => self.value_of(node)?,
            };
            if self.building {
                items.push(item);
            }
        }
        Ok(if self.building { items.into() } else { Value::Null })
    }

    fn flow_map(&mut self, indent: isize) -> Parsed<Value> {
        let (mut map, mut is_first) = (self.open_map(), true);
        while self.next_flow_item(std::mem::take(&mut is_first), b'}')? {
            let start = self.cursor.at;
            let is_collection = matches!(self.cursor.peek(), b'[' | b'{');
            let (key, is_key) = self.flow_item(indent)?;
            if is_collection {
                return Err(collection_as_key(start));
            }
            self.entry(&mut map, key, |parser| parser.flow_value(indent, is_key))?;
        }
        self.close_map(map)
    }

    /// An item of a flow collection, and whether `?` or `:` marks it as a key.
    fn flow_item(&mut self, indent: isize) -> Parsed<(Scanned<'a>, bool)> {
        let is_explicit = self.cursor.peek() == b'?';
        if is_explicit {
            self.pass_indicator(false);
        }
        let (start, line) = (self.cursor.at, self.cursor.line_start);
        let node = self.flow_node(indent)?;
        Ok((node, is_explicit || self.at_value_of_key(start, line)))
    }

    fn flow_value(&mut self, indent: isize, after_key: bool) -> Parsed<Value> {
        if after_key && self.cursor.peek() == b':' {
            self.pass_indicator(false);
            if !matches!(self.cursor.peek(), b',' | b']' | b'}') {
                let node = self.flow_node(indent)?;
                return self.value_of(node);
            }
        }
        self.value_of(empty(self.cursor.at, NO_PROPERTIES))
    }

    fn flow_node(&mut self, indent: isize) -> Parsed<Scanned<'a>> {
        let start = self.cursor.at;
        if self.cursor.at_document_end() {
            return Err(self.unexpected("did not find expected node content"));
        }
        let properties = self.properties()?;
        if matches!(self.cursor.peek(), b'[' | b'{') {
            let content = Content::Built(self.flow_collection(indent, properties)?);
            return Ok(Scanned { start, properties: NO_PROPERTIES, content });
        }
        self.scalar_or_alias(start, indent, properties)
    }

    #[inline]
    fn scalar_or_alias(&mut self, start: usize, indent: isize, properties: Properties<'a>) -> Parsed<Scanned<'a>> {
        let cursor = &mut self.cursor;
        let content = match cursor.peek() {
            b'"' => Content::Scalar(cursor.quoted_scalar()?, Style::DoubleQuoted),
            b'\'' => Content::Scalar(cursor.quoted_scalar()?, Style::SingleQuoted),
            indicator @ (b'|' | b'>') if !cursor.in_flow => {
                let wanted = self.building || cursor.at > start;
                let style = if indicator == b'|' { Style::Literal } else { Style::Folded };
                Content::Scalar(cursor.block_scalar(indent, wanted)?.into(), style)
            }
            _ if cursor.at_plain_scalar() => Content::Scalar(cursor.plain_scalar(indent)?, Style::Plain),
            _ if cursor.at > start => return Ok(empty(start, properties)),
            b'*' => Content::Built(self.alias()?),
            _ => return Err(self.unexpected("did not find expected node content")),
        };
        self.cursor.skip_to_token();
        Ok(Scanned { start, properties, content })
    }

    /// An anchor and a tag, in either order. In a block they end with the line.
    #[inline]
    fn properties(&mut self) -> Parsed<Properties<'a>> {
        let (mut properties, line) = (NO_PROPERTIES, self.cursor.line_start);
        while self.cursor.in_flow || self.cursor.line_start == line {
            match self.cursor.peek() {
                b'&' if properties.anchor.is_none() => properties.anchor = Some(self.cursor.anchor_name()?),
                b'!' if properties.tag.is_none() => properties.tag = Some(self.cursor.tag(&self.tag_handles)?),
                _ => break,
            }
            self.cursor.skip_to_token();
        }
        Ok(properties)
    }
}

fn empty(start: usize, properties: Properties<'_>) -> Scanned<'_> {
    Scanned { start, properties, content: Content::Scalar(Cow::Borrowed(b""), Style::Plain) }
}

#[cold]
fn collection_as_key(offset: usize) -> Fault {
    Fault::new(error!("a map or a list cannot be a key").hint("quote a value that starts with `{{`"), offset)
}
