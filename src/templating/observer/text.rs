//! The pieces of a text: writing them, and keeping them through `indent`, `trim`, `toYaml` and `fromYaml`.

use std::ops::Range;

use bstr::ByteSlice;

use super::layout::{self, Inner, WrittenField};
use super::lineage::overlapping;
use super::{Cause, Causes, Lineage, Observer, Piece, PieceKind, Spot};
use crate::formats::yaml::{Reader, range_of};
use crate::model::{Source, Value};
use crate::templating::cells::Val;

impl Observer {
    /// Notes that a range of the running text is copied to `offset` of the output.
    pub(in crate::templating) fn copy(&mut self, offset: usize, range: Range<usize>) {
        let Some(text) = self.tpl_text().cloned() else {
            return self.pieces.push(Piece::new(offset, PieceKind::Copied, Spot::new(self.source, range), self.guard));
        };

        // What `tpl` copies keeps the origin that it had in its argument.
        let own = self.own_cause(&text);
        let whole = self.causes.union(own, self.guard);
        if text.pieces().is_empty() {
            self.pieces.push(Piece::loose(offset, whole));
        }
        for piece in overlapping(text.pieces(), range.clone()) {
            let rest = piece.rest_from(range.start);
            let cause = self.causes.union(piece.cause, whole);
            self.pieces.push(Piece { cause, ..rest.moved_to(offset + rest.start() - range.start) });
        }
    }

    /// Notes that the action at `range` prints a value, whose lineage is the last, to `offset` of the output.
    pub(in crate::templating) fn print(&mut self, offset: usize, range: Range<usize>, value: &Val) {
        let lineage = std::mem::take(&mut self.last);
        let action = self.cause_of_action(range.clone());
        let around = self.causes.union(action, self.guard);
        let spot = self.spot(range);
        let mut pieces = std::mem::take(&mut self.pieces);
        self.print_into(&mut pieces, offset, spot, value, &lineage, around);
        self.pieces = pieces;
    }

    /// Adds the pieces of a value that the action at `spot` prints to `offset`, under the conditions `around`.
    pub(in crate::templating) fn print_into(
        &mut self,
        pieces: &mut Vec<Piece>,
        offset: usize,
        spot: Spot,
        value: &Val,
        lineage: &Lineage,
        around: Cause,
    ) {
        if lineage.pieces().is_empty() {
            let own = self.whole(value, lineage);
            return pieces.push(Piece::new(offset, PieceKind::Printed, spot, self.causes.union(own, around)));
        }
        let around = self.causes.union(lineage.cause, around);
        for piece in lineage.pieces() {
            let caller = if piece.spot.or(spot) == spot { Spot::NONE } else { spot };
            let cause = self.causes.union(piece.cause, around);
            pieces.push(Piece { spot: piece.spot.or(spot), caller, cause, ..piece.moved_to(offset + piece.start()) });
        }
    }

    /// Notes that under other `conditions` the branch at `range` would have written to `offset` of the output.
    pub(in crate::templating) fn skip(
        &mut self,
        offset: usize,
        range: Range<usize>,
        indent: Option<u16>,
        conditions: Cause,
    ) {
        self.pieces.push(Piece::new(offset, PieceKind::Skipped { indent }, self.spot(range), conditions));
    }

    /// How many pieces have been written, for [`Observer::capture`] and [`Observer::called_by`].
    pub(in crate::templating) fn written(&self) -> usize {
        self.pieces.len()
    }

    /// Notes that the `template` action at `range` wrote the pieces from `first` on.
    pub(in crate::templating) fn called_by(&mut self, first: usize, range: Range<usize>) {
        let spot = self.spot(range);
        self.pieces[first..].iter_mut().for_each(|piece| piece.caller = spot);
    }

    /// Takes back the pieces from `first` on, which started at `offset` of the output and are now `text`.
    pub(in crate::templating) fn capture(
        &mut self,
        first: usize,
        offset: usize,
        text: &[u8],
        deleted: &[Range<usize>],
    ) {
        let mut pieces: Vec<Piece> =
            self.pieces.drain(first..).map(|piece| piece.moved_to(piece.start() - offset)).collect();
        delete(&mut pieces, deleted);
        self.captured = Some(self.of_text(text, pieces));
    }

    /// The lineage of a text with these pieces. A text that cannot hold a field, such as a name, needs none of them.
    pub(in crate::templating) fn of_text(&mut self, text: &[u8], pieces: Vec<Piece>) -> Lineage {
        if memchr::memchr3(b'\n', b':', b',', text).is_some() {
            return Lineage::of_pieces(pieces, Cause::NONE);
        }
        Lineage::of_cause(self.causes.union_of(pieces.iter().map(|piece| piece.cause)))
    }

    /// Runs from now on the text that the `tpl` which is being called was given.
    pub(in crate::templating) fn enter_tpl(&mut self, source: &std::sync::Arc<Source>) {
        let index = self.index_of(source);
        self.tpl_texts.push((index, self.arguments.first().cloned().unwrap_or_default()));
    }

    pub(in crate::templating) fn leave_tpl(&mut self) {
        self.tpl_texts.pop();
    }

    /// The lineage of a YAML or JSON text that was written from `value`.
    pub(in crate::templating) fn encoded(&mut self, text: &[u8], value: &Val, lineage: &Lineage) -> Lineage {
        let whole = self.whole(value, lineage);
        let is_collection = matches!(value, Val::Dict(_) | Val::List(_)) && value.is_true();
        let outline = is_collection.then(|| Reader::of_ranges(&self.limits).first(text).ok()).flatten();
        let Some(outline) = outline else { return Lineage::of_cause(whole) };

        let mut pieces = vec![Piece::loose(0, Cause::NONE)];
        self.encode(&mut pieces, text, &outline, value, lineage, Spot::NONE);
        pieces.sort_by_key(Piece::start);
        Lineage::of_pieces(pieces, Cause::NONE)
    }

    fn encode(
        &mut self,
        pieces: &mut Vec<Piece>,
        text: &[u8],
        node: &Value,
        value: &Val,
        lineage: &Lineage,
        spot: Spot,
    ) {
        let piece =
            |start: usize, spot: Spot, cause: Cause| Piece::new(start.min(text.len()), PieceKind::Printed, spot, cause);
        match (node, value) {
            (Value::Map(map), Val::Dict(dict)) => {
                let shape = self.shape(dict);
                if let Some((.., first)) = map.entries().next().filter(|_| shape != Cause::NONE) {
                    let kind = PieceKind::Skipped { indent: Some(0) };
                    pieces.push(Piece { kind, ..piece(first.offset(), Spot::NONE, shape) });
                }
                for (name, inner, origin) in map.entries() {
                    let entry = self.entry(dict, lineage, name);
                    let spot = entry.spot.or(spot);
                    pieces.push(piece(origin.offset(), spot, self.causes.only_conditions(entry.lineage.cause)));
                    self.encode(pieces, text, inner, &dict.get(name).unwrap_or_default(), &entry.lineage, spot);
                }
            }
            (Value::List(items), Val::List(list)) => {
                for (index, inner) in items.iter().enumerate() {
                    let item = self.item(lineage, index);
                    pieces.push(piece(layout::item_start(text, inner), spot, self.causes.only_conditions(item.cause)));
                    self.encode(pieces, text, inner, &list.get(index).unwrap_or_default(), &item, spot);
                }
            }
            // A struct, whose fields all have one origin.
            (Value::Map(_) | Value::List(_), _) => {
                pieces.push(piece(layout::item_start(text, node), spot, self.whole(value, lineage)));
            }
            _ => pieces.push(piece(range_of(node).start, spot, self.surface(value, lineage))),
        }
    }

    /// The lineage of a value that was read from a YAML or JSON text.
    pub(super) fn decoded(&mut self, text: &Val, lineage: &Lineage, value: &Val) -> Lineage {
        let all = self.surface(text, lineage);
        let bytes = text.as_text().filter(|_| !lineage.pieces().is_empty());
        let read = |bytes: &[u8]| layout::read(bytes, 0..bytes.len(), lineage.pieces(), &mut self.causes, &self.limits);
        let Some(mut layout) = bytes.map(|bytes| &**bytes).and_then(read) else { return Lineage::of_cause(all) };
        if matches!(layout.inner, Inner::Leaf) {
            layout.cause = all;
        }

        let shape = self.causes.only_conditions(all);
        let decoded = self.decode(layout, value, shape, all);
        self.joined(decoded, lineage.cause)
    }

    /// `shape` holds the conditions of the whole text, any of which may have decided which keys a map has.
    fn decode(&mut self, layout: WrittenField, value: &Val, shape: Cause, all: Cause) -> Lineage {
        match (layout.inner, value) {
            (Inner::Map(fields), Val::Dict(dict)) => {
                self.reshape(dict, shape);
                for (name, field) in fields {
                    let spot = field.spot;
                    let lineage = self.decode(field, &dict.get(&name).unwrap_or_default(), shape, all);
                    self.put(dict, name, lineage, spot);
                }
                Lineage::default()
            }
            (Inner::List(fields), Val::List(list)) => {
                let mut items = Vec::with_capacity(fields.len());
                for (index, field) in fields.into_iter().enumerate() {
                    let shift = field.shift;
                    let item = self.decode(field, &list.get(index).unwrap_or_default(), shape, all);
                    items.push(self.joined(item, shift));
                }
                Lineage::of_items(items, shape)
            }
            (Inner::Leaf, _) => Lineage::of_cause(layout.cause),
            // The text was of another type than was asked for, and the value is a message.
            _ => Lineage::of_cause(all),
        }
    }
}

/// Moves pieces to where they are once the `deleted` ranges, which are in order, are out of their text.
pub fn delete(pieces: &mut [Piece], deleted: &[Range<usize>]) {
    let mut passed = 0;
    let mut removed = 0;
    for piece in pieces.iter_mut().filter(|_| !deleted.is_empty()) {
        while let Some(range) = deleted.get(passed).filter(|range| range.end <= piece.start()) {
            removed += range.len();
            passed += 1;
        }
        let start = deleted.get(passed).map_or(piece.start(), |range| range.start.min(piece.start()));
        *piece = piece.moved_to(start - removed);
    }
}

/// The pieces of `new`, which a function made from `old` by indenting it, trimming it or changing its lines.
/// `None` if the two cannot be lined up.
pub fn reshaped(old: &[u8], pieces: &[Piece], new: &[u8], causes: &mut Causes) -> Option<Vec<Piece>> {
    let breaks = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
    let (before, after) = (breaks(old), breaks(new));
    let has_line_in_front = after == before + 1 && new.starts_with(b"\n") && (before == 0 || !new.ends_with(old));
    if after == before || has_line_in_front {
        return Some(line_by_line(old, pieces, new, after - before, causes));
    }
    if let Some(start) = new.find(old) {
        let moved = pieces.iter().map(|piece| piece.moved_to(start + piece.start()));
        let ending = Piece::loose(start + old.len(), Cause::NONE);
        return Some([Piece::loose(0, Cause::NONE)].into_iter().chain(moved).chain([ending]).collect());
    }
    let start = old.find(new)?;
    let cut = |piece: &Piece| piece.rest_from(start).moved_to(piece.start().saturating_sub(start).min(new.len()));
    Some(pieces.iter().map(cut).collect())
}

/// For two texts that have the same lines, from `lead` bytes into the new one on.
fn line_by_line(old: &[u8], pieces: &[Piece], new: &[u8], lead: usize, causes: &mut Causes) -> Vec<Piece> {
    let mut moved = Vec::with_capacity(2 * pieces.len());
    moved.push(Piece::loose(0, Cause::NONE));
    let mut old_start = 0;
    let mut new_start = lead;
    let mut next = 0;
    let mut running: Option<Piece> = None;
    for (old_line, new_line) in old.split(|byte| *byte == b'\n').zip(new[lead..].split(|byte| *byte == b'\n')) {
        let count = pieces[next..].iter().take_while(|piece| piece.start() <= old_start + old_line.len()).count();
        let own = &pieces[next..next + count];
        let continued = running.filter(|_| own.first().is_none_or(|first| first.start() > old_start));
        let line = continued.map(|piece| piece.rest_from(old_start)).into_iter().chain(own.iter().copied());

        if new_line.ends_with(old_line) {
            let padding = new_line.len() - old_line.len();
            moved.extend(
                line.map(|piece| indented(piece, padding).moved_to(new_start + padding + piece.start() - old_start)),
            );
        } else {
            let content = old_start + old_line.len() - old_line.trim_ascii_start().len();
            let spot = super::lineage::piece_at(pieces, content).map_or(Spot::NONE, |piece| piece.spot_at(content));
            moved.push(Piece::new(new_start, PieceKind::Printed, spot, causes.union_of(line.map(|piece| piece.cause))));
        }

        running = own.last().copied().or(running);
        next += count;
        old_start += old_line.len() + 1;
        new_start += new_line.len() + 1;
    }
    moved
}

fn indented(piece: Piece, padding: usize) -> Piece {
    let PieceKind::Skipped { indent: Some(indent) } = piece.kind else { return piece };
    let indent = u16::try_from(usize::from(indent) + padding).ok();
    Piece { kind: PieceKind::Skipped { indent }, ..piece }
}
