//! Which part of a template wrote each part of a file's output, so that invalid YAML can be blamed on its line.

use std::ops::Range;

use crate::model::Place;

#[derive(Default)]
pub struct Trace {
    marks: Vec<Mark>,
    /// What was taken out of the output after it was traced, in order.
    deleted: Vec<Range<usize>>,
}

struct Mark {
    output: usize,
    place: Place,
    is_copy: bool,
}

impl Trace {
    /// The output from this offset on is copied from `place`, or else printed by it.
    pub(super) fn mark(&mut self, output: usize, place: Place, is_copy: bool) {
        self.marks.push(Mark { output, place, is_copy });
    }

    pub(super) fn with_deletions(self, deleted: impl Iterator<Item = Range<usize>>) -> Trace {
        Trace { deleted: deleted.collect(), ..self }
    }

    pub fn origin(&self, mut offset: usize) -> Option<Place> {
        for gap in &self.deleted {
            offset += if gap.start <= offset { gap.len() } else { 0 };
        }
        let mark = self.marks[..self.marks.partition_point(|mark| mark.output <= offset)].last()?;
        let copied_from = (mark.place.range.start + offset - mark.output).min(mark.place.range.end.saturating_sub(1));
        Some(if mark.is_copy { mark.place.source.place(copied_from..copied_from + 1) } else { mark.place.clone() })
    }
}
