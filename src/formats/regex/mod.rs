//! Regular expressions with the syntax and the results of Go's `regexp`.
//!
//! A render lasts milliseconds and most patterns meet a few short strings, so compiling is what costs. Short
//! texts go to a backtracker that needs only the bare automaton; the full engine is built when a long one comes.

mod portable;
mod syntax;

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use regex_automata::nfa::thompson::{self, backtrack};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};
use unicode_general_category::get_general_category;

pub use self::portable::portable;
use crate::model::{FastMap, Result, bail, error};

const LONGEST_PATTERN: usize = 1 << 20;
const LARGEST_AUTOMATON: usize = 32 << 20;
/// The backtracker clears a bit for each state and position before every search.
const MOST_BACKTRACKING_BITS: usize = 1 << 18;
/// The cache is emptied when its automata reach this many bytes.
const CACHE_BYTES: usize = 16 << 20;

/// A compiled pattern. Clones share it.
#[derive(Clone)]
pub struct Regex(Arc<Compiled>);

struct Compiled {
    parsed: syntax::Parsed,
    quick: backtrack::BoundedBacktracker,
    full: OnceLock<meta::Regex>,
}

#[derive(Default)]
struct Cache {
    patterns: FastMap<Box<str>, Regex>,
    bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// Compiles `pattern`, or finds it in this thread's cache. Errors have Go's wording.
pub fn compile(pattern: &str) -> Result<Regex> {
    if let Some(known) = CACHE.with_borrow(|cache| cache.patterns.get(pattern).cloned()) {
        return Ok(known);
    }
    if pattern.len() > LONGEST_PATTERN {
        bail!("error parsing regexp: expression too large");
    }
    let parsed = syntax::parse(pattern, syntax::Classes::Quickest)?;
    let automaton = thompson::Compiler::new()
        .configure(thompson::Config::new().utf8(false).nfa_size_limit(Some(LARGEST_AUTOMATON)))
        .build_from_hir(&parsed.tree)
        .map_err(|_| error!("error parsing regexp: expression too large"))?;
    let bytes = automaton.memory_usage() + pattern.len();
    let quick = backtrack::Builder::new().build_from_nfa(automaton).expect("word boundaries are ASCII");
    let regex = Regex(Arc::new(Compiled { parsed, quick, full: OnceLock::new() }));
    CACHE.with_borrow_mut(|cache| {
        if cache.bytes > CACHE_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += bytes;
        cache.patterns.insert(pattern.into(), regex.clone());
    });
    Ok(regex)
}

/// Whether [`compile`] would do no work.
pub fn is_cached(pattern: &str) -> bool {
    CACHE.with_borrow(|cache| cache.patterns.contains_key(pattern))
}

/// `regexp.QuoteMeta`
pub fn escape(text: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len());
    for byte in text {
        if br"\.+*?()|[]{}^$".contains(byte) {
            escaped.push(b'\\');
        }
        escaped.push(*byte);
    }
    escaped
}

impl std::fmt::Debug for Regex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Regex({})", self.0.parsed.tree)
    }
}

impl Regex {
    /// The states of the automaton. A search costs at most this much for each byte.
    pub fn size(&self) -> usize {
        self.0.quick.get_nfa().states().len()
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.find_all(text).next().is_some()
    }

    /// The matches from left to right. An empty one that touches the match before it does not count.
    pub fn find_all<'a>(&'a self, text: &'a [u8]) -> Matches<'a> {
        self.matches(text, 1)
    }

    /// The same with the groups, which cost more to find.
    pub fn captures_all<'a>(&'a self, text: &'a [u8]) -> Matches<'a> {
        self.matches(text, self.0.parsed.group_names.len())
    }

    fn matches<'a>(&'a self, original: &'a [u8], groups: usize) -> Matches<'a> {
        let mut replaced = Vec::new();
        let text = str::from_utf8(original).map(Cow::Borrowed).unwrap_or_else(|_| {
            let mut text = String::with_capacity(original.len());
            for chunk in original.utf8_chunks() {
                text.push_str(chunk.valid());
                for _ in chunk.invalid() {
                    replaced.push(text.len());
                    text.push(char::REPLACEMENT_CHARACTER);
                }
            }
            Cow::Owned(text)
        });
        let is_short = self.size().saturating_mul(text.len() + 1) <= MOST_BACKTRACKING_BITS;
        let scratch = is_short.then(|| self.0.quick.create_cache());
        Matches { regex: self, original, text, replaced, scratch, groups, position: 0, previous_end: None }
    }

    fn full(&self) -> &meta::Regex {
        self.0.full.get_or_init(|| {
            let config = meta::Config::new().utf8_empty(false).nfa_size_limit(None).dfa(false);
            meta::Builder::new().configure(config).build_from_hir(&self.0.parsed.tree).expect("it compiled before")
        })
    }
}

pub struct Matches<'a> {
    regex: &'a Regex,
    original: &'a [u8],
    /// Go reads each byte that is not UTF-8 as U+FFFD.
    text: Cow<'a, str>,
    /// Where in `text` those stand.
    replaced: Vec<usize>,
    scratch: Option<backtrack::Cache>,
    groups: usize,
    position: usize,
    previous_end: Option<usize>,
}

impl<'a> Iterator for Matches<'a> {
    type Item = Match<'a>;

    fn next(&mut self) -> Option<Match<'a>> {
        while self.position <= self.text.len() {
            let mut bounds = Bounds::from_elem(None, self.groups * 2);
            let input = Input::new(self.text.as_bytes()).range(self.position..);
            match &mut self.scratch {
                Some(scratch) => {
                    self.regex.0.quick.try_search_slots(scratch, &input, &mut bounds).expect("the text is short")?
                }
                None => self.regex.full().search_slots(&input, &mut bounds)?,
            };
            let (start, end) = (bounds[0]?.get(), bounds[1]?.get());
            self.position = end + usize::from(start == end);
            if start == end && (self.previous_end == Some(end) || !self.text.is_char_boundary(end)) {
                continue;
            }
            self.previous_end = Some(end);
            for bound in bounds.iter_mut() {
                let original = |at: usize| at - 2 * self.replaced.partition_point(|replaced| *replaced < at);
                *bound = bound.and_then(|at| NonMaxUsize::new(original(at.get())));
            }
            return Some(Match { text: self.original, names: &self.regex.0.parsed.group_names, bounds });
        }
        None
    }
}

/// The start and the end of each group.
type Bounds = smallvec::SmallVec<[Option<NonMaxUsize>; 8]>;

pub struct Match<'a> {
    text: &'a [u8],
    names: &'a [String],
    bounds: Bounds,
}

impl<'a> Match<'a> {
    fn group_range(&self, number: usize) -> Option<Range<usize>> {
        let bounds = self.bounds.chunks(2).nth(number)?;
        Some(bounds[0]?.get()..bounds[1]?.get())
    }

    pub fn range(&self) -> Range<usize> {
        self.group_range(0).expect("a match has bounds")
    }

    /// `None` if the group took no part in the match.
    pub fn group(&self, number: usize) -> Option<&'a [u8]> {
        self.group_range(number).map(|range| &self.text[range])
    }

    /// The pieces of `template` with `$1`, `${name}` and `$$` filled in. `$1x` names the group `1x`.
    pub fn expand<'t>(&'t self, mut template: &'t [u8]) -> impl Iterator<Item = &'t [u8]> {
        std::iter::from_fn(move || {
            let (piece, rest) = match template {
                [] => return None,
                [b'$', b'$', rest @ ..] => (&b"$"[..], rest),
                [b'$', after @ ..] => match reference(after) {
                    Some((name, rest)) => (self.named_group(name).unwrap_or_default(), rest),
                    None => template.split_at(1),
                },
                _ => template.split_at(memchr::memchr(b'$', template).unwrap_or(template.len())),
            };
            template = rest;
            Some(piece)
        })
    }

    fn named_group(&self, name: &[u8]) -> Option<&'a [u8]> {
        match str::from_utf8(name).ok()?.parse() {
            Ok(number) if name == b"0" || name[0] != b'0' => self.group(number),
            _ => (0..self.names.len()).filter(|at| self.names[*at].as_bytes() == name).find_map(|at| self.group(at)),
        }
    }
}

/// The name after a `$`, and the text after that.
fn reference(text: &[u8]) -> Option<(&[u8], &[u8])> {
    use bstr::ByteSlice;
    let braced = text.strip_prefix(b"{");
    let text = braced.unwrap_or(text);
    let in_name =
        |next| next == '_' || matches!(get_general_category(next).abbreviation().as_bytes(), [b'L', _] | b"Nd");
    let end = text.char_indices().find(|(.., next)| !in_name(*next));
    let (name, rest) = text.split_at(end.map_or(text.len(), |(at, ..)| at));
    (!name.is_empty()).then_some((name, if braced.is_some() { rest.strip_prefix(b"}")? } else { rest }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(pattern: &str, text: &[u8], template: &str) -> bstr::BString {
        let (regex, mut out, mut done) = (compile(pattern).unwrap(), Vec::new(), 0);
        for found in regex.captures_all(text) {
            out.extend(text[done..found.range().start].iter().chain(found.expand(template.as_bytes()).flatten()));
            done = found.range().end;
        }
        [&out, &text[done..]].concat().into()
    }

    #[test]
    fn what_go_takes_literally() {
        for (pattern, text) in [("{{", "{{"), ("a{,2}", "a{,2}"), ("[a[]", "["), (r"[\w-.]", "-"), (r"\<\101", "<A")] {
            assert_eq!(replace(pattern, text.as_bytes(), "!"), "!", "{pattern}");
        }
    }

    #[test]
    fn what_go_refuses() {
        for pattern in ["(?x)a", r"\u0061", "a**", "a{1001}", "(a{50}){50}", "(", ")", "[", "[z-a]", r"\1", "(?=a)"] {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
        assert!(compile(&format!("{}{}", "(".repeat(5000), ")".repeat(5000))).is_err());
    }

    #[test]
    fn empty_matches_and_broken_text() {
        assert_eq!(replace("a*", "baéa".as_bytes(), "-"), "-b-é-");
        assert_eq!(replace("(.)", b"a\xe2\x82b", "[$1]"), &b"[a][\xe2][\x82][b]"[..]);
        assert_eq!(replace("(?P<n>a)(b)?", b"a", "$n${1}x$1x$2$$$"), "aax$$");
    }

    #[test]
    fn both_engines_agree() {
        let line = "Straße 12, é😀 a_b\n";
        for pattern in [r"(?i)(s+)\w", r"[^a-z\s]+?", r"(?m)^(.)", r"(\pL)\b", r"(a|a_)(b)?"] {
            let long = replace(pattern, line.repeat(5000).as_bytes(), "<$1>");
            assert!(long == replace(pattern, line.as_bytes(), "<$1>").repeat(5000), "{pattern}");
        }
    }
}
