//! What the observer knows about one value, and about each stretch of a text.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::{Cause, KeyId};
use crate::model::{Place, Source};
use crate::templating::cells::drop_nested;

/// Where a value came from. The entries of maps are in [`Maps`](super::data::Maps), since templates change them.
#[derive(Clone, Default)]
pub struct Lineage {
    /// The key whose value this is, or a copy of.
    pub key: Option<KeyId>,
    /// What else it depends on. That holds for all its parts too.
    pub cause: Cause,
    pub(super) parts: Parts,
}

#[derive(Clone, Default)]
pub(super) enum Parts {
    #[default]
    None,
    Text(Rc<Pieces>),
    Items(Rc<Items>),
}

/// The stretches of a text, in order. The first starts at its beginning.
pub(super) struct Pieces {
    pub list: Vec<Piece>,
    /// The union of their causes, once it was needed.
    pub all: Cell<Option<Cause>>,
}

/// One lineage for each item of a list that a template made.
pub(super) struct Items(pub Vec<Lineage>);

impl Drop for Items {
    fn drop(&mut self) {
        drop_nested(std::mem::take(&mut self.0));
    }
}

impl Lineage {
    pub fn of_key(key: KeyId) -> Lineage {
        Lineage { key: Some(key), ..Lineage::default() }
    }

    pub fn of_cause(cause: Cause) -> Lineage {
        Lineage { cause, ..Lineage::default() }
    }

    pub fn of_pieces(list: Vec<Piece>, cause: Cause) -> Lineage {
        Lineage { key: None, cause, parts: Parts::Text(Rc::new(Pieces { list, all: Cell::new(None) })) }
    }

    pub(super) fn of_items(items: Vec<Lineage>, cause: Cause) -> Lineage {
        Lineage { key: None, cause, parts: Parts::Items(Rc::new(Items(items))) }
    }

    /// None for a text that is all of one origin, and for anything that is no text.
    pub fn pieces(&self) -> &[Piece] {
        if let Parts::Text(pieces) = &self.parts { &pieces.list } else { &[] }
    }
}

/// A range of a template. The observer knows the text by its index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Spot {
    source: u32,
    start: u32,
    end: u32,
}

impl Spot {
    pub const NONE: Spot = Spot { source: u32::MAX, start: 0, end: 0 };

    pub fn new(source: u32, range: Range<usize>) -> Spot {
        Spot { source, start: range.start as u32, end: range.end as u32 }
    }

    pub fn or(self, other: Spot) -> Spot {
        if self.source == Spot::NONE.source { other } else { self }
    }

    /// `sources` are the texts that the index counts in.
    pub fn place(self, sources: &[Arc<Source>]) -> Option<Place> {
        Some(sources.get(self.source as usize)?.place(self.start as usize..self.end as usize))
    }

    /// The rest of the range after `bytes`, of which at least the last byte stays.
    fn advanced(self, bytes: usize) -> Spot {
        Spot { start: (self.start + bytes as u32).min(self.end.saturating_sub(1)).max(self.start), ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum PieceKind {
    /// The template's own text, byte for byte.
    Copied,
    /// What an action printed.
    Printed,
    /// Nothing, where a branch that did not run would have written. It has the indentation of that branch's first
    /// line, unless the branch may continue the line before it.
    Skipped { indent: Option<u16> },
}

/// A stretch of a text, which reaches to the start of the next.
#[derive(Clone, Copy)]
pub struct Piece {
    pub(super) start: u32,
    pub kind: PieceKind,
    /// The template text that wrote it. What `toYaml` makes of a value has none until it is printed.
    pub spot: Spot,
    /// The outermost action that printed it, if that is not `spot`.
    pub caller: Spot,
    pub cause: Cause,
}

impl Piece {
    pub fn new(start: usize, kind: PieceKind, spot: Spot, cause: Cause) -> Piece {
        Piece { start: start as u32, kind, spot, caller: Spot::NONE, cause }
    }

    /// A stretch that no template has printed yet.
    pub fn loose(start: usize, cause: Cause) -> Piece {
        Piece::new(start, PieceKind::Printed, Spot::NONE, cause)
    }

    pub fn start(&self) -> usize {
        self.start as usize
    }

    pub fn moved_to(self, start: usize) -> Piece {
        Piece { start: start as u32, ..self }
    }

    /// What is left of it from `offset` of its text on.
    pub fn rest_from(self, offset: usize) -> Piece {
        let skipped = offset.saturating_sub(self.start());
        let spot = if self.kind == PieceKind::Copied { self.spot.advanced(skipped) } else { self.spot };
        Piece { spot, ..self.moved_to(self.start() + skipped) }
    }

    /// What wrote the byte at `offset` of its text.
    pub fn spot_at(&self, offset: usize) -> Spot {
        let spot = self.rest_from(offset).spot;
        if self.kind == PieceKind::Copied { Spot { end: spot.start + 1, ..spot } } else { spot }
    }
}

/// The piece that holds a byte.
pub fn piece_at(pieces: &[Piece], offset: usize) -> Option<&Piece> {
    let before = &pieces[..pieces.partition_point(|piece| piece.start() <= offset)];
    before.iter().rfind(|piece| !matches!(piece.kind, PieceKind::Skipped { .. }))
}

/// The piece that holds the first byte of the range, and those that start inside it.
pub fn overlapping(pieces: &[Piece], range: Range<usize>) -> &[Piece] {
    let first = pieces.partition_point(|piece| piece.start() <= range.start).saturating_sub(1);
    &pieces[first..pieces.partition_point(|piece| piece.start() < range.end).max(first)]
}
