//! Word case, abbreviation and wrapping. Sprig takes these from goutils and xstrings, whose quirks are kept.

use bstr::ByteSlice;
use unicode_general_category::get_general_category;

use super::{Function, Int, functions};
use crate::formats::unicode::{runes, to_lower, to_upper};
use crate::model::{Result, Text};
use crate::templating::Machine;

pub const FUNCTIONS: &[Function] = functions! {
    "title" => |text: Text| at_word_starts(&text, separates_titles, to_title),
    "untitle" => |text: Text| at_word_starts(&text, char::is_whitespace, to_lower),
    "swapcase" => swap_case,
    "snakecase" => |machine: &mut Machine, text: Text| join_words(machine, &text, '_'),
    "kebabcase" => |machine: &mut Machine, text: Text| join_words(machine, &text, '-'),
    "camelcase" => pascal_case,
    "initials" => initials,
    "nospace" => without_space,
    "abbrev" => |width: Int, text: Text| abbreviate(Int(0), width, text),
    "abbrevboth" => abbreviate,
    "wrap" => |machine: &mut Machine, width: Int, text: Text| wrap(machine, width, b"\n", &text, LongWords::Keep),
    "wrapWith" => |machine: &mut Machine, width: Int, line_break: Text, text: Text| {
        wrap(machine, width, if line_break.is_empty() { b"\n" } else { &line_break }, &text, LongWords::Cut)
    },
};

pub fn characters(text: &[u8]) -> impl Iterator<Item = char> {
    runes(text).map(|(character, _)| character.unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Whether the character's general category starts with `category`, such as `L` or `Lu`.
fn is(category: &str, character: char) -> bool {
    get_general_category(character).abbreviation().starts_with(category)
}

fn to_title(character: char) -> char {
    match character {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but none in titles.
        '\u{10d0}'..='\u{10ff}' => character,
        _ => to_upper(character),
    }
}

fn separates_titles(character: char) -> bool {
    if character.is_ascii() {
        !character.is_ascii_alphanumeric() && character != '_'
    } else {
        character.is_whitespace()
    }
}

fn at_word_starts(text: &[u8], separates: fn(char) -> bool, change: fn(char) -> char) -> String {
    let mut at_start = true;
    characters(text)
        .map(|next| if std::mem::replace(&mut at_start, separates(next)) { change(next) } else { next })
        .collect()
}

fn swap_case(text: Text) -> String {
    let mut at_start = true;
    let swap = |next: char| match (std::mem::replace(&mut at_start, next.is_whitespace()), is("Ll", next)) {
        (true, true) => to_title(next),
        (false, true) => to_upper(next),
        _ if is("Lu", next) || is("Lt", next) => to_lower(next),
        _ => next,
    };
    characters(&text).map(swap).collect()
}

/// goutils reads this function's and the next one's bytes as Latin-1, which garbles other text.
fn initials(text: Text) -> String {
    text.split(|byte| char::from(*byte).is_whitespace())
        .filter_map(<[u8]>::first)
        .map(|byte| char::from(*byte))
        .collect()
}

fn without_space(text: Text) -> Text {
    let kept = || text.iter().map(|byte| char::from(*byte)).filter(|next| !next.is_whitespace());
    if kept().count() == text.len() { text.clone() } else { kept().collect::<String>().into() }
}

fn abbreviate(Int(offset): Int, Int(width): Int, text: Text) -> Text {
    const DOTS: &[u8] = b"...";
    if width < if offset > 0 { 7 } else { 4 } || text.len() as i64 <= width {
        return text;
    }
    let room = width as usize - DOTS.len();
    match (offset.max(0) as usize).min(text.len() - room) {
        ..=4 => [&text[..room], DOTS].concat(),
        start if start + room == text.len() => [DOTS, &text[start..]].concat(),
        start => [DOTS, &text[start..start + room - DOTS.len()], DOTS].concat(),
    }
    .into()
}

enum LongWords {
    Keep,
    Cut,
}

fn wrap(machine: &mut Machine, width: Int, line_break: &[u8], mut text: &[u8], long: LongWords) -> Result<Vec<u8>> {
    let (width, mut out) = (width.0.max(1) as usize, Vec::with_capacity(text.len()));
    while text.len() > width {
        let (end, next) = match (text[0], &long) {
            (b' ', _) => {
                text = &text[1..];
                continue;
            }
            _ if let Some(space) = text[..=width].rfind_byte(b' ') => (space, space + 1),
            (_, LongWords::Cut) => (width, width),
            (_, LongWords::Keep) => match text.find_byte(b' ') {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        machine.budget.allow(out.len() + line_break.len())?;
        out.extend_from_slice(&text[..end]);
        out.extend_from_slice(line_break);
        text = &text[next..];
    }
    out.extend_from_slice(text);
    Ok(out)
}

fn is_connector(character: char) -> bool {
    matches!(character, '-' | '_') || character.is_whitespace()
}

/// Drops the last connector between words and capitalises each. A word's opening run of capitals keeps only its first.
fn pascal_case(text: Text) -> String {
    let mut out = String::with_capacity(text.len());
    let (mut has_word, mut at_start, mut in_capitals) = (false, true, false);
    for next in characters(&text) {
        if is_connector(next) {
            at_start = true;
            out.push(next);
        } else if std::mem::take(&mut at_start) {
            if std::mem::replace(&mut has_word, true) {
                out.pop();
            }
            in_capitals = is("Lu", next);
            out.push(to_upper(next));
        } else {
            in_capitals &= is("Lu", next);
            out.push(if in_capitals { to_lower(next) } else { next });
        }
    }
    // xstrings doubles the end of a text that has no word.
    out.extend(out.chars().next_back().filter(|_| !has_word));
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Capital,
    Letter,
    Number,
    Other,
}

impl Class {
    fn of(character: char) -> Class {
        let is_ideograph =
            matches!(character, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
        match get_general_category(character).abbreviation().as_bytes() {
            _ if is_connector(character) => Class::Connector,
            [b'P', _] => Class::Punctuation,
            b"Lu" => Class::Capital,
            [b'L', _] if !is_ideograph => Class::Letter,
            [b'N', _] => Class::Number,
            _ => Class::Other,
        }
    }
}

/// Each character with its bytes. Those that are not UTF-8 stick to the next character, or at the end to the last.
fn letters(text: &[u8]) -> Vec<(char, &[u8])> {
    let (mut letters, mut start, mut end) = (Vec::<(char, &[u8])>::new(), 0, 0);
    for (character, bytes) in runes(text) {
        end += bytes.len();
        if let Some(character) = character.filter(|character| *character != char::REPLACEMENT_CHARACTER) {
            letters.push((character, &text[std::mem::replace(&mut start, end)..end]));
        }
    }
    if start < end {
        letters.push((letters.last().map_or(char::REPLACEMENT_CHARACTER, |last| last.0), &text[start..]));
    }
    letters
}

/// The class and the length of the first word. `HTTPServer` starts with `HTTP`.
fn first_word(letters: &[(char, &[u8])]) -> Option<(Class, usize)> {
    let class_at = |at: usize| letters.get(at).map(|letter| Class::of(letter.0));
    let run_end = |from: usize, class| (from..).find(|at| class_at(*at) != Some(class)).unwrap_or(from);
    let class = class_at(0)?;
    let length = match (class, run_end(0, class)) {
        (Class::Punctuation, _) => letters.iter().take_while(|letter| is("P", letter.0)).count(),
        (Class::Capital, 1) => run_end(1, Class::Letter),
        (Class::Capital, end) if class_at(end) == Some(Class::Letter) => end - 1,
        (_, end) => end,
    };
    Some((class, length))
}

/// A number joins the word before it (`http2`), unless letters follow, which then join the number (`http_2xx`).
fn join_words(machine: &mut Machine, text: &[u8], connector: char) -> Result<Vec<u8>> {
    machine.budget.spend(text.len())?;
    machine.budget.allow(text.len() * size_of::<(char, &[u8])>())?;
    let (letters, mut out) = (letters(text), Vec::with_capacity(text.len() + 8));
    let (mut rest, mut previous, mut after_number) = (&letters[..], Class::Connector, false);
    while let Some((class, length)) = first_word(rest) {
        let word;
        (word, rest) = rest.split_at(length);
        let is_joined = match (previous, class) {
            (Class::Connector | Class::Punctuation, _) | (_, Class::Connector | Class::Punctuation) => true,
            (_, Class::Letter | Class::Number) if after_number => true,
            (_, Class::Number) => rest.first().is_none_or(|next| Class::of(next.0) != Class::Letter),
            _ => false,
        };
        out.extend((!is_joined).then_some(connector as u8));
        for (_, bytes) in word {
            match class {
                Class::Capital | Class::Connector => {
                    let lower = |next| if is_connector(next) { connector } else { to_lower(next) };
                    characters(bytes).for_each(|next| bstr::ByteVec::push_char(&mut out, lower(next)));
                }
                _ => out.extend_from_slice(bytes),
            }
        }
        (previous, after_number) = (class, class == Class::Number || after_number && class == Class::Letter);
    }
    Ok(out)
}
