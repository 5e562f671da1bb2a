//! Replacements in a text, and how offsets move under them.

use std::ops::Range;

/// In the order of the text, and without overlap.
#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        // Nearly all come in order, so the search starts at the end.
        let position = self.0.iter().rposition(|(earlier, _)| earlier.start <= range.start).map_or(0, |at| at + 1);
        self.0.insert(position, (range, text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    pub fn apply(&self, text: &str) -> String {
        let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
        for (range, replacement) in &self.0 {
            out.extend([&text[copied..range.start], replacement]);
            copied = range.end;
        }
        out + &text[copied..]
    }

    pub fn offsets(&self) -> Offsets {
        let (mut old_end, mut new_end) = (0, 0);
        let pairs = self.0.iter().map(|(old, replacement)| {
            let start = new_end + old.start - old_end;
            (old_end, new_end) = (old.end, start + replacement.len());
            [old.clone(), start..new_end]
        });
        Offsets(pairs.collect())
    }
}

/// Each edit's range before and after. An offset inside an edit moves to that edit's start.
pub struct Offsets(Vec<[Range<usize>; 2]>);

impl Offsets {
    pub fn after(&self, offset: usize) -> usize {
        self.translate(offset, 0, 1)
    }

    pub fn before(&self, offset: usize) -> usize {
        self.translate(offset, 1, 0)
    }

    fn translate(&self, offset: usize, from: usize, to: usize) -> usize {
        match self.0[..self.0.partition_point(|edit| edit[from].start <= offset)].last() {
            None => offset,
            Some(edit) if offset < edit[from].end => edit[to].start,
            Some(edit) => edit[to].end + offset - edit[from].end,
        }
    }
}
