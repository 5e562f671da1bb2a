//! The patterns of gobwas/glob, which Argo CD's `include` and Helm's `Files.Glob` take.

use super::{Glob, Pattern, Step};
use crate::model::{Result, error};

/// Choices are read by recursion.
const DEEPEST_CHOICE: usize = 100;

/// One part of a pattern.
#[derive(PartialEq)]
enum Piece {
    Text(String),
    /// A `*`, a `**`, a `?` or a class.
    Wildcard(Step),
    /// `{a,b}`
    Choice(Vec<Vec<Piece>>),
}

impl Glob {
    /// A pattern in gobwas/glob's syntax. `*` and `?` stop at the separator, and `**` does not.
    pub fn new(pattern: &str, separator: Option<char>) -> Result<Glob> {
        Compiler { steps: Vec::new(), separator, copies_overlap: false }.compile(pattern)
    }

    /// The same, with gobwas/glob's habit of letting a pattern's two ends overlap.
    ///
    /// For a text, a `**` and another text, its `PrefixSuffix` asks only how a name starts and how it ends. So
    /// `team/**/job.yaml` matches `team/job.yaml`, although `team/**/*.yaml` does not.
    pub fn as_gobwas(pattern: &str, separator: Option<char>) -> Result<Glob> {
        Compiler { steps: Vec::new(), separator, copies_overlap: true }.compile(pattern)
    }
}

/// Reads up to the end of the pattern, or of an alternative if `depth` choices are open.
fn read_pieces(rest: &mut Pattern<'_>, depth: usize) -> Result<Vec<Piece>> {
    if depth > DEEPEST_CHOICE {
        return Err(error!("braces nested more than {DEEPEST_CHOICE} deep"));
    }
    let mut pieces = Vec::new();
    while let Some(next) = rest.next_if(|next| depth == 0 || !matches!(next, ',' | '}')) {
        match next {
            '*' => pieces.push(Piece::Wildcard(Step::Run { crosses_separator: rest.next_if_eq(&'*').is_some() })),
            '?' => pieces.push(Piece::Wildcard(Step::One)),
            '[' => pieces.push(Piece::Wildcard(glob_class(rest).ok_or_else(|| error!("bad `[...]`"))?)),
            '{' => {
                // The end of the pattern closes what is open.
                let mut alternatives = vec![read_pieces(rest, depth + 1)?];
                while rest.next() == Some(',') {
                    alternatives.push(read_pieces(rest, depth + 1)?);
                }
                pieces.push(Piece::Choice(alternatives));
            }
            _ => {
                let Some(literal) = (if next == '\\' { rest.next() } else { Some(next) }) else { break };
                match pieces.last_mut() {
                    Some(Piece::Text(text)) => text.push(literal),
                    _ => pieces.push(Piece::Text(literal.into())),
                }
            }
        }
    }
    Ok(pieces)
}

/// `[!a-z]` or `[!abc]`: one range or a list, never both.
fn glob_class(rest: &mut Pattern<'_>) -> Option<Step> {
    let negated = rest.next_if_eq(&'!').is_some();
    if rest.clone().nth(1) == Some('-') {
        let (low, high) = (rest.next()?, rest.nth(1)?);
        return (low <= high && rest.next()? == ']').then(|| Step::Class { negated, ranges: vec![low..=high] });
    }
    let mut ranges = Vec::new();
    loop {
        let member = match rest.next()? {
            ']' => return (!ranges.is_empty()).then_some(Step::Class { negated, ranges }),
            '\\' => rest.next()?,
            other => other,
        };
        ranges.push(member..=member);
    }
}

/// Whether all alternatives start with the same piece, or end with one. gobwas/glob moves it out of the braces.
fn share_an_end(alternatives: &[Vec<Piece>]) -> bool {
    let [first, others @ ..] = alternatives else { return false };
    let share_start = others.iter().all(|other| other.first() == first.first());
    let share_end = others.iter().all(|other| other.last() == first.last());
    !others.is_empty() && (share_start || share_end)
}

struct Compiler {
    steps: Vec<Step>,
    separator: Option<char>,
    /// See [`Glob::as_gobwas`].
    copies_overlap: bool,
}

impl Compiler {
    fn compile(mut self, pattern: &str) -> Result<Glob> {
        let pieces = read_pieces(&mut pattern.chars().peekable(), 0)
            .map_err(|error| error!("{} in pattern `{pattern}`", error.message()))?;
        self.add_sequence(&pieces, self.copies_overlap);
        Ok(Glob { steps: self.steps, separator: self.separator, ending: String::new() })
    }

    fn add_sequence(&mut self, pieces: &[Piece], may_overlap: bool) {
        if let [Piece::Text(start), between @ .., Piece::Text(end)] = pieces
            && may_overlap
            && !between.is_empty()
            && between.iter().all(|piece| self.matches_anything(piece))
        {
            return self.add_overlapping(start, end);
        }
        for piece in pieces {
            match piece {
                Piece::Text(text) => self.steps.extend(text.chars().map(Step::Literal)),
                Piece::Wildcard(step) => self.steps.push(step.clone()),
                Piece::Choice(alternatives) => self.add_choice(alternatives),
            }
        }
    }

    fn matches_anything(&self, piece: &Piece) -> bool {
        matches!(piece, Piece::Wildcard(Step::Run { crosses_separator }) if *crosses_separator || self.separator.is_none())
    }

    /// Adds `start`, anything, and `end`, with a short cut past each beginning of `end` that `start` ends with.
    fn add_overlapping(&mut self, start: &str, end: &str) {
        let beginnings = end.char_indices().map(|(at, character)| &end[..at + character.len_utf8()]);
        let overlaps: Vec<usize> =
            (1..).zip(beginnings).filter(|(_, beginning)| start.ends_with(beginning)).map(|(count, _)| count).collect();

        self.steps.extend(start.chars().map(Step::Literal));
        let end_at = self.steps.len() + overlaps.len() + 1;
        self.steps.extend(overlaps.iter().map(|count| Step::Fork(end_at + count)));
        self.steps.push(Step::Run { crosses_separator: true });
        self.steps.extend(end.chars().map(Step::Literal));
    }

    /// Each alternative starts with a fork to the next one, and ends with a jump past the last.
    fn add_choice(&mut self, alternatives: &[Vec<Piece>]) {
        let may_overlap = self.copies_overlap && !share_an_end(alternatives);
        let mut jumps = Vec::new();
        for (index, alternative) in alternatives.iter().enumerate() {
            let fork = self.steps.len();
            self.steps.push(Step::Jump(fork + 1));
            self.add_sequence(alternative, may_overlap);
            if index + 1 < alternatives.len() {
                jumps.push(self.steps.len());
                self.steps.push(Step::Jump(0));
                self.steps[fork] = Step::Fork(self.steps.len());
            }
        }
        for jump in jumps {
            self.steps[jump] = Step::Jump(self.steps.len());
        }
    }
}
