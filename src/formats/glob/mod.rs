//! File name patterns as Go's tools have them: `filepath.Match`, the shell's classes that git and doublestar take, and
//! gobwas/glob with `**` and `{a,b}`.
//!
//! All compile to a small automaton that is run on all paths at once, so no pattern takes exponential time.

pub mod doublestar;
mod gobwas;
mod search;

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

pub use search::FileSearch;

use crate::model::{Result, error};

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Literal(char),
    /// Any character but the separator.
    One,
    Class {
        negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
    Run {
        crosses_separator: bool,
    },
    /// Go on both with the next step and with this one.
    Fork(usize),
    Jump(usize),
}

#[derive(Clone, Debug)]
pub struct Glob {
    steps: Vec<Step>,
    separator: Option<char>,
    /// What every match ends with. It spares the automaton for most names, as in `*.bak`.
    ending: String,
}

type Pattern<'a> = Peekable<Chars<'a>>;

/// Go's `filepath.Match`, except that a bad pattern is refused whatever the name.
pub fn path_match(pattern: &str, name: &str) -> Result<bool> {
    Ok(Glob::for_paths(pattern)?.matches(name))
}

impl Glob {
    /// A pattern of Go's `filepath.Match`, for use on many names.
    pub fn for_paths(pattern: &str) -> Result<Glob> {
        Glob::without_choices(pattern, "^", Some('/'))
    }

    /// A pattern as the shell, git and doublestar read it, where `[!a]` is a negated class too.
    pub fn of_shell(pattern: &str, separator: Option<char>) -> Result<Glob> {
        Glob::without_choices(pattern, "^!", separator)
    }

    /// `negations` are the characters that negate a class.
    fn without_choices(pattern: &str, negations: &str, separator: Option<char>) -> Result<Glob> {
        let (mut steps, mut rest) = (Vec::new(), pattern.chars().peekable());
        while let Some(next) = rest.next() {
            let step = match next {
                '*' => Some(Step::Run { crosses_separator: false }),
                '?' => Some(Step::One),
                '[' => path_class(&mut rest, negations),
                '\\' => rest.next().map(Step::Literal),
                literal => Some(Step::Literal(literal)),
            };
            steps.push(step.ok_or_else(|| error!("syntax error in pattern `{pattern}`"))?);
        }
        let literal = |step: &Step| if let Step::Literal(literal) = step { Some(*literal) } else { None };
        let start = steps.iter().rposition(|step| literal(step).is_none()).map_or(0, |last| last + 1);
        Ok(Glob { ending: steps[start..].iter().filter_map(literal).collect(), steps, separator })
    }

    /// Whether the whole name fits the pattern.
    pub fn matches(&self, name: &str) -> bool {
        // Most names fail on the pattern's literal start or end, before anything is allocated.
        if !name.ends_with(&self.ending) {
            return false;
        }
        let (mut start, mut rest) = (0, name.chars());
        while let Some(Step::Literal(wanted)) = self.steps.get(start) {
            if rest.next() != Some(*wanted) {
                return false;
            }
            start += 1;
        }
        let (mut live, mut following) = (vec![false; self.steps.len() + 1], vec![false; self.steps.len() + 1]);
        live[start] = true;
        loop {
            let next = rest.next();
            let is_inside = next != self.separator;
            // Forks and jumps only lead forwards, so one pass follows them all.
            for (at, step) in self.steps.iter().enumerate() {
                match step {
                    _ if !live[at] => {}
                    Step::Literal(wanted) => following[at + 1] |= next == Some(*wanted),
                    Step::One => following[at + 1] |= is_inside,
                    Step::Class { negated, ranges } => {
                        let is_listed = |next| ranges.iter().any(|range| range.contains(&next));
                        following[at + 1] |= next.is_some_and(|next| is_listed(next) != *negated);
                    }
                    Step::Run { crosses_separator } => {
                        live[at + 1] = true;
                        following[at] |= is_inside || *crosses_separator;
                    }
                    Step::Fork(other) => (live[at + 1], live[*other]) = (true, true),
                    Step::Jump(target) => live[*target] = true,
                }
            }
            if next.is_none() {
                return live[self.steps.len()];
            }
            if !following.contains(&true) {
                return false;
            }
            std::mem::swap(&mut live, &mut following);
            following.fill(false);
        }
    }
}

/// `[^a-z0]`: any number of ranges, in which `-` and `]` must be escaped.
fn path_class(rest: &mut Pattern<'_>, negations: &str) -> Option<Step> {
    let member = |rest: &mut Pattern<'_>| match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next(),
        other => Some(other),
    };
    let negated = rest.next_if(|first| negations.contains(*first)).is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
        let low = member(rest)?;
        ranges.push(low..=if rest.next_if_eq(&'-').is_some() { member(rest)? } else { low });
    }
    Some(Step::Class { negated, ranges })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_patterns() {
        for (pattern, inside, outside) in [
            ("*.txt", "é.txt", "d/a.txt"),
            ("a?[^0-9x]", "abc", "a/c"),
            (r"\*{a,b}", "*{a,b}", "*a"),
            ("**", "a", "a/b"),
        ] {
            assert!(path_match(pattern, inside).unwrap() && !path_match(pattern, outside).unwrap(), "{pattern}");
        }
        for pattern in ["[", "[]a]", "[a-]", "a\\"] {
            assert!(path_match(pattern, "a").is_err(), "{pattern}");
        }
    }

    #[test]
    fn the_ending_changes_no_verdict() {
        let texts = |letters: &'static str| {
            let longer = move |all: &Vec<String>| {
                Some(all.iter().flat_map(|text| letters.chars().map(move |next| format!("{text}{next}"))).collect())
            };
            std::iter::successors(Some(vec![String::new()]), longer).take(5).flatten()
        };
        for glob in texts("aé*?/").map(|pattern| Glob::for_paths(&pattern).unwrap()) {
            let plain = Glob { ending: String::new(), ..glob.clone() };
            assert!(texts("aé/").all(|name| glob.matches(&name) == plain.matches(&name)), "{glob:?}");
        }
    }

    #[test]
    fn glob_patterns() {
        for (pattern, inside, outside) in [
            ("d/**/*.txt", "d/e/f/a.txt", "d/a.txt"),
            ("{a,b{c,},}.y*", "b.yaml", "c.yaml"),
            ("[!a-c]?", "dd", "d/"),
            ("x{a,b", "xb", "x"),
        ] {
            let glob = Glob::new(pattern, Some('/')).unwrap();
            assert!(glob.matches(inside) && !glob.matches(outside), "{pattern}");
        }
        assert!(Glob::new("*", None).unwrap().matches("a/b"));
        assert!(Glob::new("[a-z0-9]", None).is_err());
    }

    #[test]
    fn only_gobwas_lets_the_two_ends_overlap() {
        assert!(Glob::as_gobwas("d/**/a.txt", Some('/')).unwrap().matches("d/a.txt"));
        assert!(!Glob::as_gobwas("d/*/a.txt", Some('/')).unwrap().matches("d/a.txt"));
        assert!(!Glob::new("d/**/a.txt", Some('/')).unwrap().matches("d/a.txt"));
        assert!(!Glob::of_shell("d/**/a.txt", None).unwrap().matches("d/a.txt"));
    }

    #[test]
    fn many_stars_do_not_multiply() {
        let glob = Glob::new(&format!("{}b", "{*a,**a}".repeat(100)), Some('/')).unwrap();
        assert!(!glob.matches(&"a".repeat(1000)));
    }
}
