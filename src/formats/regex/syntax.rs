//! Go's regular expression syntax (RE2), read into the `regex` family's intermediate form.
//!
//! The two syntaxes differ in too many corners to rewrite one text into the other: `{{`, `a{,2}`, `[a[]` and
//! `\<` are literals in Go, and `\w`, `\d`, `\s` and `\b` are ASCII.

use regex_syntax::hir::{
    Capture, Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition,
};

use crate::model::{Error, Result, error};

const MOST_REPEATS: u32 = 1000;
const DEEPEST: usize = 1000;

pub struct Parsed {
    /// Right only for valid UTF-8.
    pub tree: Hir,
    /// By group number, starting with the whole match; empty where a group has no name.
    pub group_names: Vec<String>,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    fold_case: bool,
    multi_line: bool,
    dot_takes_newline: bool,
    lazy: bool,
}

/// A finished piece, with what Go's limits count in it.
struct Piece {
    tree: Hir,
    /// The product of the nested counted repeats.
    copies: u32,
    height: usize,
}

#[derive(Default)]
struct Group {
    number: Option<u32>,
    outer_flags: Flags,
    alternatives: Vec<Piece>,
    sequence: Vec<Piece>,
}

fn combine(pieces: Vec<Piece>, join: fn(Vec<Hir>) -> Hir) -> Piece {
    let copies = pieces.iter().map(|piece| piece.copies).max().unwrap_or(1);
    let height = pieces.iter().map(|piece| piece.height).max().unwrap_or(1) + usize::from(pieces.len() > 1);
    Piece { tree: join(pieces.into_iter().map(|piece| piece.tree).collect()), copies, height }
}

impl Group {
    fn end_alternative(&mut self) {
        self.alternatives.push(combine(std::mem::take(&mut self.sequence), Hir::concat));
    }

    fn close(mut self) -> Piece {
        self.end_alternative();
        let inner = combine(self.alternatives, Hir::alternation);
        let Some(index) = self.number else { return inner };
        let tree = Hir::capture(Capture { index, name: None, sub: Box::new(inner.tree) });
        Piece { tree, copies: inner.copies, height: inner.height + 1 }
    }
}

fn fault(what: &str, at: &str) -> Error {
    let shown: String = at.chars().take(200).collect();
    error!("error parsing regexp: {what}: `{shown}`")
}

/// How character classes come out.
#[derive(Clone, Copy, PartialEq)]
pub enum Classes {
    Characters,
    /// In bytes where that compiles sooner.
    Quickest,
}

struct Parser<'a> {
    classes: Classes,
    pattern: &'a str,
    rest: &'a str,
    flags: Flags,
    group: Group,
    outer: Vec<Group>,
    group_names: Vec<String>,
    /// Ranges in all classes so far. `\pL` alone has hundreds.
    ranges: usize,
}

pub fn parse(pattern: &str, classes: Classes) -> Result<Parsed> {
    const MOST_RANGES: usize = 1 << 20;
    let mut parser = Parser {
        classes,
        pattern,
        rest: pattern,
        flags: Flags::default(),
        group: Group::default(),
        outer: Vec::new(),
        group_names: vec![String::new()],
        ranges: 0,
    };
    let mut previous_repeat = None;
    while !parser.rest.is_empty() {
        let start = parser.rest;
        match (parser.repeat_operator(), previous_repeat) {
            (Some(_), Some(previous)) => {
                parser.eat("?");
                return Err(fault("invalid nested repetition operator", parser.since(previous)));
            }
            (Some((min, max)), None) => {
                parser.repeat(min, max, start)?;
                previous_repeat = Some(start);
            }
            (None, _) => {
                parser.item()?;
                previous_repeat = None;
            }
        }
        if parser.group.sequence.last().is_some_and(|piece| piece.height > DEEPEST) {
            return Err(fault("expression nests too deeply", pattern));
        }
        if parser.ranges > MOST_RANGES {
            return Err(fault("expression too large", pattern));
        }
    }
    if !parser.outer.is_empty() {
        return Err(fault("missing closing )", pattern));
    }
    Ok(Parsed { tree: parser.group.close().tree, group_names: parser.group_names })
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    fn push(&mut self, tree: Hir) {
        self.group.sequence.push(Piece { tree, copies: 1, height: 1 });
    }

    /// A brace that starts no well-formed count is a literal.
    fn repeat_operator(&mut self) -> Option<(u32, Option<u32>)> {
        fn count(text: &str) -> Option<(u32, &str)> {
            let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            (digits == "0" || digits.starts_with(|first| first != '0'))
                .then(|| (digits.parse().unwrap_or(u32::MAX), rest))
        }
        let (bounds, rest) = match self.rest.split_at_checked(1)? {
            ("*", rest) => ((0, None), rest),
            ("+", rest) => ((1, None), rest),
            ("?", rest) => ((0, Some(1)), rest),
            ("{", rest) => {
                let (min, rest) = count(rest)?;
                let (max, rest) = match rest.strip_prefix(',') {
                    None => (Some(min), rest),
                    Some(rest) => count(rest).map_or((None, rest), |(max, rest)| (Some(max), rest)),
                };
                ((min, max), rest.strip_prefix('}')?)
            }
            _ => return None,
        };
        self.rest = rest;
        Some(bounds)
    }

    fn repeat(&mut self, min: u32, max: Option<u32>, start: &'a str) -> Result<()> {
        let most = max.unwrap_or(min);
        if most > MOST_REPEATS || min > most {
            return Err(fault("invalid repeat count", self.since(start)));
        }
        let greedy = self.eat("?") == self.flags.lazy;
        let Some(piece) = self.group.sequence.pop() else {
            return Err(fault("missing argument to repetition operator", self.since(start)));
        };
        let copies = if max == Some(0) { 1 } else { piece.copies * most.max(1) };
        if copies > MOST_REPEATS {
            return Err(fault("invalid repeat count", self.since(start)));
        }
        let tree = Hir::repetition(Repetition { min, max, greedy, sub: Box::new(piece.tree) });
        self.group.sequence.push(Piece { tree, copies, height: piece.height + 1 });
        Ok(())
    }

    fn item(&mut self) -> Result<()> {
        let start = self.rest;
        match self.next().expect("the caller saw more text") {
            '(' => self.open_group(start)?,
            ')' => {
                let outer = self.outer.pop().ok_or_else(|| fault("unexpected )", self.pattern))?;
                let closed = std::mem::replace(&mut self.group, outer);
                self.flags = closed.outer_flags;
                self.group.sequence.push(closed.close());
            }
            '|' => self.group.end_alternative(),
            '^' => self.push(Hir::look(if self.flags.multi_line { Look::StartLF } else { Look::Start })),
            '$' => self.push(Hir::look(if self.flags.multi_line { Look::EndLF } else { Look::End })),
            '.' => {
                let mut class = ascii_class(if self.flags.dot_takes_newline { b"" } else { b"\n\n" });
                class.negate();
                self.push_class(class);
            }
            '[' => {
                let class = self.bracket_class(start)?;
                self.push_class(class);
            }
            '\\' => {
                self.rest = start;
                self.escaped_item()?;
            }
            literal => self.push_literal(literal.into()),
        }
        Ok(())
    }

    fn escaped_item(&mut self) -> Result<()> {
        const LOOKS: [(&str, Look); 4] =
            [(r"\A", Look::Start), (r"\z", Look::End), (r"\b", Look::WordAscii), (r"\B", Look::WordAsciiNegate)];
        if let Some((_, look)) = LOOKS.into_iter().find(|(spelling, _)| self.eat(spelling)) {
            self.push(Hir::look(look));
        } else if self.eat(r"\Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            quoted.chars().for_each(|literal| self.push_literal(literal.into()));
        } else if let Some(class) = self.escaped_class()? {
            self.push_class(class);
        } else {
            let code = self.escaped_character()?;
            self.push_literal(code);
        }
        Ok(())
    }

    fn push_literal(&mut self, code: u32) {
        match char::from_u32(code) {
            Some(literal) if !self.flags.fold_case => {
                self.push(Hir::literal(literal.encode_utf8(&mut [0; 4]).as_bytes()));
            }
            _ => self.push_class(self.finish_class(ClassUnicode::new(code_range(code, code)), false)),
        }
    }

    /// Compiling a Unicode class sets up tables that cost more than a whole typical pattern. So the usual
    /// class, some of ASCII and all else, is spelled out in bytes.
    fn push_class(&mut self, class: ClassUnicode) {
        self.ranges += class.ranges().len();
        let is_usual = class.ranges().last().is_some_and(|last| last.start() <= '\u{80}' && last.end() == char::MAX);
        if !is_usual || self.classes == Classes::Characters {
            return self.push(Hir::class(Class::Unicode(class)));
        }
        let ascii = class.iter().filter(|range| range.start().is_ascii());
        let ascii = ascii.map(|range| ClassBytesRange::new(range.start() as u8, range.end().min('\x7f') as u8));
        let bytes = |low, high| Hir::class(Class::Bytes(ClassBytes::new([ClassBytesRange::new(low, high)])));
        let mut forms = vec![Hir::class(Class::Bytes(ClassBytes::new(ascii)))];
        for (low, high, more) in [(0xc2, 0xdf, 1), (0xe0, 0xef, 2), (0xf0, 0xf4, 3)] {
            let tail = std::iter::repeat_with(|| bytes(0x80, 0xbf)).take(more);
            forms.push(Hir::concat(std::iter::once(bytes(low, high)).chain(tail).collect()));
        }
        self.push(Hir::alternation(forms));
    }

    fn enter(&mut self, name: Option<&str>) {
        let number = name.map(|name| {
            self.group_names.push(name.to_owned());
            self.group_names.len() as u32 - 1
        });
        let inner = Group { number, outer_flags: self.flags, ..Group::default() };
        self.outer.push(std::mem::replace(&mut self.group, inner));
    }

    fn open_group(&mut self, start: &'a str) -> Result<()> {
        if !self.eat("?") {
            self.enter(Some(""));
        } else if self.eat("P<") || self.eat("<") {
            let (name, rest) = self.rest.split_once('>').ok_or_else(|| fault("invalid named capture", start))?;
            self.rest = rest;
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(fault("invalid named capture", self.since(start)));
            }
            self.enter(Some(name));
        } else {
            self.set_flags(start)?;
        }
        Ok(())
    }

    fn set_flags(&mut self, start: &'a str) -> Result<()> {
        let (mut flags, mut on) = (self.flags, true);
        loop {
            let after_minus = self.since(start).ends_with('-');
            match self.next() {
                Some('i') => flags.fold_case = on,
                Some('m') => flags.multi_line = on,
                Some('s') => flags.dot_takes_newline = on,
                Some('U') => flags.lazy = on,
                Some('-') if on => on = false,
                Some(end @ (':' | ')')) if !after_minus => {
                    if end == ':' {
                        self.enter(None);
                    }
                    self.flags = flags;
                    return Ok(());
                }
                _ => return Err(fault("invalid or unsupported Perl syntax", self.since(start))),
            }
        }
    }

    /// Case is folded first, so that a negated class excludes both cases.
    fn finish_class(&self, mut class: ClassUnicode, negated: bool) -> ClassUnicode {
        if self.flags.fold_case {
            class.case_fold_simple();
        }
        if negated {
            class.negate();
        }
        class
    }

    fn bracket_class(&mut self, start: &'a str) -> Result<ClassUnicode> {
        let negated = self.eat("^");
        let (first, mut ranges, mut named) = (self.rest.len(), Vec::new(), ClassUnicode::empty());
        while self.rest.len() == first || !self.eat("]") {
            if let Some(class) = self.posix_class()?.map_or_else(|| self.escaped_class(), |class| Ok(Some(class)))? {
                named.union(&class);
                continue;
            }
            let range_start = self.rest;
            let low = self.class_character(start)?;
            let is_range = self.rest.len() > 1 && !self.rest.starts_with("-]") && self.eat("-");
            let high = if is_range { self.class_character(start)? } else { low };
            if high < low {
                return Err(fault("invalid character class range", self.since(range_start)));
            }
            ranges.extend(code_range(low, high));
        }
        named.union(&self.finish_class(ClassUnicode::new(ranges), false));
        if negated {
            named.negate();
        }
        Ok(named)
    }

    fn class_character(&mut self, class_start: &str) -> Result<u32> {
        if self.rest.starts_with('\\') {
            return self.escaped_character();
        }
        self.next().map(u32::from).ok_or_else(|| fault("missing closing ]", class_start))
    }

    fn posix_class(&mut self) -> Result<Option<ClassUnicode>> {
        let start = self.rest;
        let Some((name, rest)) = start.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) else {
            return Ok(None);
        };
        self.rest = rest;
        let pairs: &[u8] = match name.strip_prefix('^').unwrap_or(name) {
            "alnum" => b"09AZaz",
            "alpha" => b"AZaz",
            "ascii" => b"\0\x7f",
            "blank" => b"\t\t  ",
            "cntrl" => b"\0\x1f\x7f\x7f",
            "digit" => b"09",
            "graph" => b"!~",
            "lower" => b"az",
            "print" => b" ~",
            "punct" => b"!/:@[`{~",
            "space" => b"\t\r  ",
            "upper" => b"AZ",
            "word" => b"09AZ__az",
            "xdigit" => b"09AFaf",
            _ => return Err(fault("invalid character class range", self.since(start))),
        };
        Ok(Some(self.finish_class(ascii_class(pairs), name.starts_with('^'))))
    }

    /// `\d`, `\pL`, `\p{^Greek}` and their like.
    fn escaped_class(&mut self) -> Result<Option<ClassUnicode>> {
        let start = self.rest;
        let [b'\\', letter @ (b'd' | b'D' | b's' | b'S' | b'w' | b'W' | b'p' | b'P'), ..] = *start.as_bytes() else {
            return Ok(None);
        };
        self.rest = &start[2..];
        let mut negated = letter.is_ascii_uppercase();
        let class = match letter.to_ascii_lowercase() {
            b'd' => ascii_class(b"09"),
            b's' => ascii_class(b"\t\n\x0c\r  "),
            b'w' => ascii_class(b"09AZ__az"),
            _ => {
                let name = match self.next() {
                    Some('{') => {
                        let unclosed = || fault("invalid character class range", start);
                        let (name, rest) = self.rest.split_once('}').ok_or_else(unclosed)?;
                        self.rest = rest;
                        name
                    }
                    _ => &self.since(start)[2..],
                };
                negated ^= name.starts_with('^');
                unicode_class(name.strip_prefix('^').unwrap_or(name))
                    .ok_or_else(|| fault("invalid character class range", self.since(start)))?
            }
        };
        Ok(Some(self.finish_class(class, negated)))
    }

    fn escaped_character(&mut self) -> Result<u32> {
        let start = self.rest;
        self.next();
        let octal_digits = |text: &str| text.bytes().take(2).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let code = match self.next().ok_or_else(|| fault("trailing backslash at end of expression", ""))? {
            // A lone digit would be a back reference, which RE2 does not have.
            digit @ '0'..='7' if digit == '0' || octal_digits(self.rest) > 0 => {
                self.rest = &self.rest[octal_digits(self.rest)..];
                u32::from_str_radix(&self.since(start)[1..], 8).ok()
            }
            'x' => self.hexadecimal_escape(),
            'a' => Some(0x07),
            'f' => Some(0x0c),
            'n' => Some(0x0a),
            'r' => Some(0x0d),
            't' => Some(0x09),
            'v' => Some(0x0b),
            other => (other.is_ascii() && !other.is_ascii_alphanumeric()).then_some(other.into()),
        };
        code.ok_or_else(|| fault("invalid escape sequence", self.since(start)))
    }

    fn hexadecimal_escape(&mut self) -> Option<u32> {
        if !self.eat("{") {
            let (high, low) = (self.next()?, self.next()?);
            return Some(high.to_digit(16)? * 16 + low.to_digit(16)?);
        }
        let mut code = self.next()?.to_digit(16)?;
        while !self.eat("}") {
            code = Some(code * 16 + self.next()?.to_digit(16)?).filter(|code| *code <= char::MAX.into())?;
        }
        Some(code)
    }
}

/// From the two ends of each range.
fn ascii_class(pairs: &[u8]) -> ClassUnicode {
    ClassUnicode::new(pairs.chunks(2).map(|pair| ClassUnicodeRange::new(pair[0].into(), pair[1].into())))
}

/// Surrogates may be named, and match nothing.
fn code_range(low: u32, high: u32) -> Option<ClassUnicodeRange> {
    let (low, high) = (char::from_u32(low).unwrap_or('\u{e000}'), char::from_u32(high).unwrap_or('\u{d7ff}'));
    (low <= high).then(|| ClassUnicodeRange::new(low, high))
}

/// Go knows general categories and scripts, and no other properties.
fn unicode_class(name: &str) -> Option<ClassUnicode> {
    if !name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_- ".contains(&byte)) {
        return None;
    }
    if name.eq_ignore_ascii_case("cs") || name.eq_ignore_ascii_case("surrogate") {
        return Some(ClassUnicode::empty());
    }
    let tree =
        ["gc", "sc"].iter().find_map(|property| regex_syntax::parse(&format!(r"\p{{{property}={name}}}")).ok())?;
    match tree.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(only) => {
            Some(ClassUnicode::new(str::from_utf8(&only.0).ok()?.chars().map(|one| ClassUnicodeRange::new(one, one))))
        }
        _ => None,
    }
}
