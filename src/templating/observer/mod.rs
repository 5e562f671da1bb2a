//! Follows a release's templates while they run: which text wrote each part of the output, from which values and
//! under which conditions; which values were read; and which lines and branches ran.
//!
//! Each value on the machine has a [`Lineage`] beside it. The evaluator is compiled twice, with and without the
//! calls into this module, so a machine that has no [`Observer`] pays nothing. `docs/trace.md` states the rules.

mod calls;
mod causes;
mod coverage;
mod data;
mod decisions;
mod keys;
mod layout;
mod lineage;
mod text;
mod unsettled;
mod verbatim;

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

pub use causes::{Atom, Cause, Causes, TestId};
pub use coverage::{Coverage, Point, Runs};
pub use decisions::Decision;
pub use keys::{ITEM, KeyId, Reads, Step};
pub use layout::{Inner, Omitted, Outline, WrittenField, layout_of_file};
pub use lineage::{Lineage, Piece, PieceKind, Spot};
pub use text::reshaped;
pub use unsettled::{Call, Unsettled};

use self::coverage::Counts;
use self::data::Maps;
use super::go::Effects;
use crate::model::{FastMap, Limits, OrderedMap, Place, Source};

pub struct Observer {
    /// Without this, only the places of the output are noted.
    pub(super) follows_values: bool,
    pub causes: Causes,
    limits: Limits,
    maps: Maps,
    /// The calls whose result the repository does not settle.
    pub calls: Vec<Call>,
    /// The calls whose result follows from what their arguments say, each with what those were made from.
    comparisons: OrderedMap<(Spot, Cause), ()>,

    /// Every text that has run, and how often each of its parts did. A [`Spot`] has an index into both.
    sources: Vec<Arc<Source>>,
    counts: Vec<Counts>,
    source_indexes: FastMap<usize, u32>,
    /// The index of the text that is running.
    pub(super) source: u32,
    /// The texts that `tpl` is running, innermost last, each with the lineage of the text itself.
    tpl_texts: Vec<(u32, Lineage)>,

    /// The lineage of the value that was evaluated last.
    pub(super) last: Lineage,
    pub(super) dot: Lineage,
    /// One for each of the machine's variables.
    pub(super) variables: Vec<Lineage>,
    /// The lineages of the arguments of the function that is running.
    arguments: Vec<Lineage>,
    /// The conditions under which the running text stands.
    pub(super) guard: Cause,
    /// The conditions of each `break` and `continue` so far in the innermost loop.
    pub(super) exits: Cause,
    /// What the branches of Go templates may do, by their text's index and their first and last node.
    pub(super) effects: FastMap<(u32, u32, u32), Rc<Effects>>,
    /// What has been written, by offsets into the machine's output.
    pieces: Vec<Piece>,
    /// What the `include` or `tpl` that has just returned wrote.
    captured: Option<Lineage>,
}

/// The way back from the output of one file to the templates that wrote it.
#[derive(Default)]
pub struct Trace {
    pieces: Vec<Piece>,
    sources: Vec<Arc<Source>>,
}

impl Trace {
    /// Notes that the output from `offset` on is copied from `place`, or else printed by it.
    pub(super) fn mark(&mut self, offset: usize, place: Place, kind: PieceKind) {
        let known = self.sources.iter().rposition(|source| Arc::ptr_eq(source, &place.source));
        let index = known.unwrap_or_else(|| {
            self.sources.push(place.source);
            self.sources.len() - 1
        });
        self.pieces.push(Piece::new(offset, kind, Spot::new(index as u32, place.range), Cause::NONE));
    }

    /// The part of the file's own template that wrote a byte. For included text, that is the `include`.
    pub fn origin(&self, offset: usize) -> Option<Place> {
        let piece = lineage::piece_at(&self.pieces, offset)?;
        piece.caller.or(piece.spot_at(offset)).place(&self.sources)
    }
}

impl Observer {
    /// An observer that follows the values.
    pub fn new(limits: &Limits) -> Observer {
        Observer { follows_values: true, ..Observer::of_places(limits) }
    }

    /// An observer that only notes which text wrote what.
    pub fn of_places(limits: &Limits) -> Observer {
        Observer {
            follows_values: false,
            causes: Causes::default(),
            limits: limits.clone(),
            maps: Maps::default(),
            calls: Vec::new(),
            comparisons: OrderedMap::default(),
            sources: Vec::new(),
            counts: Vec::new(),
            source_indexes: FastMap::default(),
            source: 0,
            tpl_texts: Vec::new(),
            last: Lineage::default(),
            dot: Lineage::default(),
            variables: Vec::new(),
            arguments: Vec::new(),
            guard: Cause::NONE,
            exits: Cause::NONE,
            effects: FastMap::default(),
            pieces: Vec::new(),
            captured: None,
        }
    }

    /// The index by which spots name a text.
    pub(super) fn index_of(&mut self, source: &Arc<Source>) -> u32 {
        *self.source_indexes.entry(Arc::as_ptr(source).addr()).or_insert_with(|| {
            self.sources.push(source.clone());
            self.counts.push(Counts::default());
            self.sources.len() as u32 - 1
        })
    }

    pub fn place(&self, spot: Spot) -> Option<Place> {
        spot.place(&self.sources)
    }

    /// The lineage of the running text itself, if it is one that `tpl` was given.
    fn tpl_text(&self) -> Option<&Lineage> {
        self.tpl_texts.iter().rfind(|(source, _)| *source == self.source).map(|(_, lineage)| lineage)
    }

    /// Where a range of the running text was written. For a text that `tpl` runs, that is where the text came from.
    pub(super) fn spot(&self, range: Range<usize>) -> Spot {
        match self.tpl_text() {
            Some(text) => {
                lineage::piece_at(text.pieces(), range.start).map_or(Spot::NONE, |at| at.spot_at(range.start))
            }
            None => Spot::new(self.source, range),
        }
    }

    /// What an action of the running text was itself made from, which is something only under `tpl`.
    pub(super) fn cause_of_action(&mut self, range: Range<usize>) -> Cause {
        let Some(text) = self.tpl_text().cloned() else { return Cause::NONE };
        let parts = lineage::overlapping(text.pieces(), range).iter().map(|piece| piece.cause);
        let whole = self.own_cause(&text);
        self.causes.union_of(parts.chain([whole]))
    }

    /// The conditions of a subchart that is switched on at `place`, by one of these keys.
    pub fn switch(&mut self, place: Option<Place>, keys: &[KeyId]) -> Cause {
        let spot = place.map_or(Spot::NONE, |place| Spot::new(self.index_of(&place.source), place.range));
        let reads: Vec<Cause> = keys.iter().map(|key| self.causes.of(Atom::Condition(*key))).collect();
        let reads = self.causes.union_of(reads);
        self.causes.under_test(spot, true, reads)
    }

    /// Starts a file, whose objects all stand under `conditions`.
    pub fn begin_file(&mut self, conditions: Cause) {
        self.pieces.clear();
        self.last = Lineage::default();
        self.guard = conditions;
    }

    /// Ends a file. `deleted` are the ranges that were taken out of its output, in order.
    pub(super) fn end_file(&mut self, deleted: &[Range<usize>]) -> Trace {
        text::delete(&mut self.pieces, deleted);

        // Where values are followed, the record has the sources.
        let sources = if self.follows_values { Vec::new() } else { self.sources.clone() };
        Trace { pieces: std::mem::take(&mut self.pieces), sources }
    }

    /// Ends a file whose pieces were put together elsewhere.
    pub(super) fn end_file_with(&mut self, pieces: Vec<Piece>) -> Trace {
        self.pieces = pieces;
        self.end_file(&[])
    }

    /// Takes over a trace that has only places, and lets all of it depend on all that lies below `values`.
    pub(super) fn adopt(&mut self, trace: &mut Trace, values: Option<KeyId>) {
        let cause = self.own_cause(&Lineage { key: values, ..Lineage::of_cause(self.guard) });
        if let Some(key) = values {
            self.causes.keys.usage(key).is_whole = true;
        }
        for piece in &trace.pieces {
            let place = piece.spot.place(&trace.sources);
            let spot = place.map_or(Spot::NONE, |place| Spot::new(self.index_of(&place.source), place.range));
            self.pieces.push(Piece { spot, cause, ..*piece });
        }
        *trace = self.end_file(&[]);
    }

    /// What is still needed once the templates have run. Unlike the observer, both can go to another thread.
    pub fn into_record(self) -> (Record, Runs) {
        let runs = Runs { sources: self.sources.clone(), counts: self.counts };
        (Record { causes: self.causes, calls: self.calls, sources: self.sources }, runs)
    }
}

/// What an observer has seen.
pub struct Record {
    pub causes: Causes,
    pub calls: Vec<Call>,
    sources: Vec<Arc<Source>>,
}

impl Record {
    pub fn place(&self, spot: Spot) -> Option<Place> {
        spot.place(&self.sources)
    }

    /// The fields of a YAML document in the output of the file that has this `trace`.
    pub fn layout(&mut self, outline: &Outline<'_>, trace: &Trace) -> WrittenField {
        outline.layout_around_verbatim(&trace.pieces, &mut self.causes)
    }
}
