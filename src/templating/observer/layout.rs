//! From the pieces of a YAML text to its fields: what wrote each, and what it depends on.

use std::ops::Range;

use super::lineage::{overlapping, piece_at};
use super::verbatim::Verbatim;
use super::{Cause, Causes, Piece, PieceKind, Spot};
use crate::formats::yaml::{Reader, range_of};
use crate::model::{Limits, Text, Value};

/// Each item of a list names what decided about those before it, so that set must stay small.
const MOST_SHIFTING_KEYS: usize = 32;

/// One field, with those below it.
pub struct WrittenField {
    /// What wrote its key, or the dash of a list's item.
    pub spot: Spot,
    pub caller: Spot,
    /// Its conditions and those of the fields above it. For a leaf, also what its content was made from.
    pub cause: Cause,
    /// What decided about earlier items in the lists around it, and so about its position.
    pub shift: Cause,
    pub inner: Inner<WrittenField>,
    /// For a map, the branches that would have given it more entries.
    pub omitted: Box<[Omitted]>,
    /// The fields below it, if they are left out of `inner`. Each has this field's caller, cause and shift.
    pub verbatim: Option<Box<Verbatim>>,
}

/// A branch that did not run.
pub struct Omitted {
    /// What it would have written.
    pub text: Spot,
    /// The conditions that kept it from running.
    pub cause: Cause,
}

/// The fields below a field. An empty map or list is a leaf.
#[derive(Clone, Debug, Default)]
pub enum Inner<T> {
    #[default]
    Leaf,
    Map(Vec<(Text, T)>),
    List(Vec<T>),
}

impl<T> Inner<T> {
    /// The same fields in another form.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Inner<U> {
        match self {
            Inner::Leaf => Inner::Leaf,
            Inner::Map(fields) => Inner::Map(fields.into_iter().map(|(name, field)| (name, convert(field))).collect()),
            Inner::List(items) => Inner::List(items.into_iter().map(convert).collect()),
        }
    }
}

/// The fields of the document at `range` of a file that is no template. Their spots have the index zero.
pub fn layout_of_file(text: &[u8], range: Range<usize>, limits: &Limits) -> Option<WrittenField> {
    let whole = Piece::new(0, PieceKind::Copied, Spot::new(0, 0..text.len()), Cause::NONE);
    read(text, range, &[whole], &mut Causes::default(), limits)
}

/// The fields of the document at `range` of `text`. `None` if it is empty or no YAML.
pub fn read(
    text: &[u8],
    range: Range<usize>,
    pieces: &[Piece],
    causes: &mut Causes,
    limits: &Limits,
) -> Option<WrittenField> {
    Some(Outline::read(text, range, limits)?.layout(pieces, causes))
}

/// A YAML document, with the place of each of its keys and scalars.
pub struct Outline<'a> {
    /// All up to the document's end.
    text: &'a [u8],
    start: usize,
    top: Value,
}

impl<'a> Outline<'a> {
    /// Reads the document at `range` of `text`. `None` if it is empty or no YAML.
    pub fn read(text: &'a [u8], range: Range<usize>, limits: &Limits) -> Option<Outline<'a>> {
        let top = Reader::of_ranges(limits).first(&text[range.clone()]).ok().filter(|top| !top.is_null())?;
        Some(Outline { text: &text[..range.end], start: range.start, top })
    }

    /// Its fields, given the pieces of the whole text.
    pub(super) fn layout(&self, pieces: &[Piece], causes: &mut Causes) -> WrittenField {
        self.lay_out(Fields { text: self.text, base: self.start, pieces, causes, leaves_out_verbatim: false })
    }

    /// The same, but it does not go into the [`Verbatim`] parts.
    pub(super) fn layout_around_verbatim(&self, pieces: &[Piece], causes: &mut Causes) -> WrittenField {
        self.lay_out(Fields { text: self.text, base: self.start, pieces, causes, leaves_out_verbatim: true })
    }

    fn lay_out(&self, mut reader: Fields<'_>) -> WrittenField {
        let mut root = reader.field(&self.top, None, Cause::NONE, Cause::NONE);

        // An object is there if its kind is.
        if let Inner::Map(fields) = &root.inner
            && let Some((_, kind)) = fields.iter().find(|(name, _)| *name == "kind").or(fields.first())
        {
            root.spot = kind.spot;
            root.caller = kind.caller;
            root.cause = reader.causes.as_condition(kind.cause);
        }
        root
    }
}

struct Fields<'a> {
    text: &'a [u8],
    /// Where the document starts, from which the outline counts.
    base: usize,
    pieces: &'a [Piece],
    causes: &'a mut Causes,
    leaves_out_verbatim: bool,
}

/// The offset of a node's first key or scalar in the text that its outline was read from.
fn first_offset(node: &Value) -> usize {
    match node {
        Value::Map(map) => map.entries().next().map_or(0, |(.., origin)| origin.offset()),
        Value::List(items) => items.first().map_or(0, first_offset),
        leaf => range_of(leaf).start,
    }
}

/// The offset of the token after a node, in the same text.
fn end_offset(node: &Value) -> usize {
    match node {
        Value::Map(map) => map.iter().next_back().map_or(0, |(_, last)| end_offset(last)),
        Value::List(items) => items.last().map_or(0, end_offset),
        leaf => range_of(leaf).end,
    }
}

/// Where the content of a scalar ends, given the range up to the next token.
pub fn content_end(text: &[u8], range: Range<usize>) -> usize {
    let is_block = matches!(text.get(range.start), Some(b'|' | b'>'));
    let mut content = text[range.clone()].trim_ascii_end();
    while let Some(line_break) = memchr::memrchr(b'\n', content).filter(|_| !is_block) {
        if !content[line_break..].trim_ascii_start().starts_with(b"#") {
            break;
        }
        content = content[..line_break].trim_ascii_end();
    }
    range.start + content.len()
}

/// The offset of a list item's dash, or of the item itself if it has none, in the text of its outline.
pub fn item_start(text: &[u8], item: &Value) -> usize {
    let start = first_offset(item).min(text.len());
    let before = text[..start].trim_ascii_end();
    if before.ends_with(b"-") { before.len() - 1 } else { start }
}

impl Fields<'_> {
    fn start_of(&self, node: &Value) -> usize {
        self.base + item_start(&self.text[self.base..], node)
    }

    /// Lines of JSON can be very long, and their columns mean nothing.
    fn column(&self, offset: usize) -> usize {
        const WIDEST: usize = 1_000;
        let before = &self.text[offset.saturating_sub(WIDEST)..offset];
        memchr::memrchr(b'\n', before).map_or(before.len(), |line_break| before.len() - line_break - 1)
    }

    /// The pieces that start in a range, each with its end.
    fn starting_in(&self, range: Range<usize>) -> impl Iterator<Item = (Piece, usize)> {
        let first = self.pieces.partition_point(|piece| piece.start() < range.start);
        let end_of = |index: usize| self.pieces.get(index + 1).map_or(usize::MAX, Piece::start).min(self.text.len());
        let indexes = (first..self.pieces.len()).take_while(move |index| self.pieces[*index].start() < range.end);
        indexes.map(move |index| (self.pieces[index], end_of(index)))
    }

    /// The field whose key or dash is at `key`, below fields that stand under `above`. A document has no key.
    fn field(&mut self, node: &Value, key: Option<usize>, above: Cause, shift: Cause) -> WrittenField {
        let start = key.unwrap_or(self.base).min(self.text.len());
        let opening =
            key.and_then(|_| piece_at(self.pieces, start)).copied().unwrap_or(Piece::loose(start, Cause::NONE));
        let own = match node {
            // An item in brackets has no dash, so what opens it is its content.
            Value::Uint(_) if self.base + range_of(node).start == start => self.causes.only_conditions(opening.cause),
            _ => self.causes.as_condition(opening.cause),
        };
        let mut cause = self.causes.union(above, own);

        let mut omitted = Box::default();
        let verbatim = key.filter(|_| own == opening.cause).and_then(|_| self.verbatim(node, start));
        let inner = match node {
            _ if verbatim.is_some() => Inner::Leaf,
            Value::Map(map) => {
                omitted = self.omitted_entries(node, key.map_or(0, |_| start + 1).max(self.base));
                let entries = map.entries().map(|(name, entry, origin)| {
                    (name.clone(), self.field(entry, Some(self.base + origin.offset()), cause, shift))
                });
                Inner::Map(entries.collect())
            }
            Value::List(items) => Inner::List(self.items(items, start, cause, shift)),
            leaf => {
                let range = range_of(leaf);
                let end = (self.base + range.end).min(self.text.len());
                let content = self.content(start, (self.base + range.start).min(end)..end);
                cause = self.causes.union(cause, content);
                Inner::Leaf
            }
        };
        WrittenField { spot: opening.spot_at(start), caller: opening.caller, cause, shift, inner, omitted, verbatim }
    }

    /// The map or list whose key is at `start`, if one piece of a template's own text holds both.
    fn verbatim(&self, node: &Value, start: usize) -> Option<Box<Verbatim>> {
        if !self.leaves_out_verbatim || !matches!(node, Value::Map(_) | Value::List(_)) {
            return None;
        }
        let (before, after) = self.pieces.split_at(self.pieces.partition_point(|piece| piece.start() <= start));
        let piece = before.last().filter(|piece| piece.kind == PieceKind::Copied)?;
        let end = after.first().map_or(usize::MAX, Piece::start);

        // A look at its last scalar rules most nodes out.
        if self.base + end_offset(node) >= end {
            return None;
        }
        Verbatim::of(node, *piece, start + 1..end, self.base).map(Box::new)
    }

    /// The branches from `start` to the end of a map that would have written at the indentation of its entries.
    fn omitted_entries(&self, map: &Value, start: usize) -> Box<[Omitted]> {
        let pieces = &self.pieces[self.pieces.partition_point(|piece| piece.start() < start)..];
        let Some(first) = pieces.first() else { return Box::default() };

        // If its last value is written in brackets, the map reaches past those.
        let last = (self.base + end_offset(map)).min(self.text.len());
        let end = last + self.text[last..].iter().take_while(|byte| b"]}, \r\n".contains(byte)).count();
        if first.start() > end {
            return Box::default();
        }

        let indent = u16::try_from(self.column((self.base + first_offset(map)).min(self.text.len()))).ok();
        let inside = pieces.iter().take_while(|piece| piece.start() <= end);
        let skipped = inside.filter(|piece| piece.kind == PieceKind::Skipped { indent });
        skipped.map(|piece| Omitted { text: piece.spot, cause: piece.cause }).collect()
    }

    fn items(&mut self, items: &[Value], mut previous: usize, above: Cause, mut shift: Cause) -> Vec<WrittenField> {
        let mut fields = Vec::with_capacity(items.len());
        for item in items {
            let start = self.start_of(item);
            let column = self.column(start);

            // Text that came out blank, or did not run, may have added items here.
            let may_add_items = |(piece, end): &(Piece, usize)| match piece.kind {
                PieceKind::Skipped { indent } => indent.is_none_or(|indent| usize::from(indent) <= column),
                PieceKind::Printed => self.text[piece.start().min(*end)..*end].trim_ascii().is_empty(),
                PieceKind::Copied => false,
            };
            let absent = self.starting_in(previous + 1..start + 1).filter(may_add_items).map(|(piece, _)| piece.cause);
            let earlier = piece_at(self.pieces, previous).filter(|_| !fields.is_empty()).map(|piece| piece.cause);
            let mut deciding: Vec<Cause> = absent.collect();
            deciding.extend(earlier.map(|cause| self.causes.only_conditions(cause)));
            let deciding = self.causes.union_of(deciding);
            let deciding = self.causes.keys_read(deciding);
            shift = self.causes.union(shift, deciding);
            shift = self.causes.at_most(shift, MOST_SHIFTING_KEYS);

            fields.push(self.field(item, Some(start), above, shift));
            previous = start;
        }
        fields
    }

    /// What the content of a leaf depends on. `range` reaches from the scalar to the next token.
    fn content(&mut self, key: usize, range: Range<usize>) -> Cause {
        // Most fields of a large document lie well inside one stretch of plain text.
        if let [only] = overlapping(self.pieces, key..range.end + 1)
            && only.kind == PieceKind::Copied
            && only.start() < key
        {
            let is_empty = content_end(self.text, range.clone()) == range.start;
            return if is_empty { Cause::NONE } else { only.cause };
        }

        let end = content_end(self.text, range.clone());
        let is_empty = end == range.start;
        let written = if is_empty { &[][..] } else { overlapping(self.pieces, range.start..end) };
        let mut causes: smallvec::SmallVec<[Cause; 8]> = written.iter().map(|piece| piece.cause).collect();

        // Around the scalar lie the pieces that wrote nothing this time, but could add to it.
        let column = self.column(key);
        let is_open =
            is_empty || matches!(self.text[range.start], b'|' | b'>') || self.text[range.start..end].contains(&b'\n');
        let line_end = memchr::memchr(b'\n', &self.text[end..range.end]).map_or(range.end, |length| end + length);
        let before = self.starting_in(key + 1..range.start + usize::from(!is_empty));
        for (piece, piece_end) in before.chain(self.starting_in(end..range.end + 1)) {
            let is_near = is_open || piece.start() <= line_end;
            let counts = match piece.kind {
                PieceKind::Skipped { indent: Some(indent) } => usize::from(indent) + usize::from(is_empty) > column,
                PieceKind::Skipped { indent: None } => is_near,
                _ if piece.start() < range.start => piece_end <= range.end,
                _ => is_near && piece_end <= if is_open { range.end } else { line_end },
            };
            if counts {
                causes.push(piece.cause);
            }
        }
        self.causes.union_of(causes)
    }
}
