//! Formats strings, integers and floats. Each function tells whether the verb fits the type.

use super::{Printer, Spec};
use crate::formats::number::{self, Digits};
use crate::formats::unicode::{self, Charset};

impl Printer<'_> {
    /// Writes text at the width, which counts characters.
    pub(super) fn padded(&mut self, text: &[u8]) -> bool {
        self.pad_with(if self.spec.zero { b'0' } else { b' ' }, text)
    }

    fn pad_with(&mut self, filler: u8, text: &[u8]) -> bool {
        let missing =
            if self.spec.width == 0 { 0 } else { self.spec.width.saturating_sub(unicode::runes(text).count()) };
        let (before, after) = if self.spec.left { (0, missing) } else { (missing, 0) };
        self.out.resize(self.out.len() + before, filler);
        self.put(text);
        self.out.resize(self.out.len() + after, b' ');
        true
    }

    pub(super) fn string(&mut self, text: &[u8], verb: char) -> bool {
        let cut = match self.spec.precision {
            Some(count) => &text[..unicode::runes(text).take(count).map(|(_, bytes)| bytes.len()).sum()],
            None => text,
        };
        match verb {
            'v' if self.spec.go_syntax => self.quoted(cut, b'"'),
            'v' | 's' => self.padded(cut),
            'q' if self.spec.sharp && fits_backquotes(cut) => self.padded(&[b"`", cut, b"`"].concat()),
            'q' => self.quoted(cut, b'"'),
            'x' | 'X' => {
                let bytes = text.iter().take(self.spec.precision.unwrap_or(usize::MAX)).enumerate();
                let pairs = bytes.map(|(index, byte)| {
                    let separator = if index > 0 && self.spec.space { " " } else { "" };
                    let prefix = if self.spec.sharp && (index == 0 || self.spec.space) { "0x" } else { "" };
                    format!("{separator}{prefix}{byte:02x}")
                });
                self.padded(in_case_of(verb, pairs.collect()).as_bytes())
            }
            _ => false,
        }
    }

    fn quoted(&mut self, text: &[u8], quote: u8) -> bool {
        let mut literal = Vec::with_capacity(text.len() + 2);
        unicode::write_quoted(
            &mut literal,
            text,
            quote,
            if self.spec.plus { Charset::Ascii } else { Charset::Printable },
        );
        self.padded(&literal)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.spec.plus, self.spec.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    pub(super) fn integer(&mut self, integer: i128, is_unsigned: bool, verb: char) -> bool {
        // A chart that prints its whole context, as with a slip in `dict`, prints each byte of its files as a number.
        if matches!(verb, 'v' | 'd') && self.spec == Spec::default() {
            number::write_integer(self.out, integer);
            return true;
        }
        self.integer_with_flags(integer, is_unsigned, verb)
    }

    fn integer_with_flags(&mut self, integer: i128, is_unsigned: bool, verb: char) -> bool {
        let (spec, magnitude) = (self.spec, integer.unsigned_abs());
        let character = u32::try_from(integer).ok().and_then(char::from_u32);
        let as_text = || character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let (digits, prefix) = match verb {
            'v' if spec.go_syntax && is_unsigned => (format!("{magnitude:x}"), "0x"),
            'v' | 'd' => (magnitude.to_string(), ""),
            'b' => (format!("{magnitude:b}"), if spec.sharp { "0b" } else { "" }),
            'o' => (format!("{magnitude:o}"), ""),
            'O' => (format!("{magnitude:o}"), "0o"),
            'x' | 'X' => (format!("{magnitude:x}"), if spec.sharp { "0x" } else { "" }),
            'c' => return self.padded(as_text().as_bytes()),
            'q' => return self.quoted(as_text().as_bytes(), b'\''),
            'U' => {
                let code = with_zeros(format!("{:X}", integer as u64), spec.precision.unwrap_or(0).max(4));
                let shown = character.filter(|shown| spec.sharp && unicode::is_print(*shown));
                let shown = shown.map(|shown| format!(" '{shown}'")).unwrap_or_default();
                return self.pad_with(b' ', format!("U+{code}{shown}").as_bytes());
            }
            _ => return false,
        };
        let sign = self.sign(integer < 0);
        let mut digits = match spec.precision {
            Some(0) if integer == 0 => return self.pad_with(b' ', b""),
            Some(precision) => with_zeros(digits, precision),
            None if spec.zero && !spec.left => with_zeros(digits, spec.width.saturating_sub(sign.len())),
            None => digits,
        };
        if spec.sharp && matches!(verb, 'o' | 'O') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        let text = [sign, prefix, &digits].concat();
        self.pad_with(b' ', if verb == 'X' { text.to_uppercase() } else { text }.as_bytes())
    }

    pub(super) fn float(&mut self, float: f64, verb: char) -> bool {
        if !matches!(verb, 'v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'b' | 'x' | 'X') {
            return false;
        }
        let spec = self.spec;
        if let Some(name) = number::non_finite(float) {
            let sign = if float == f64::INFINITY && !spec.space { "+" } else { self.sign(float < 0.0) };
            return self.pad_with(b' ', [sign, name.trim_start_matches(['+', '-'])].concat().as_bytes());
        }
        let magnitude = float.abs();
        let mut text = match (verb.to_ascii_lowercase(), spec.precision) {
            ('e', precision) => Digits::rounded(magnitude, precision.unwrap_or(6) + 1).scientific(),
            ('f', precision) => fixed(magnitude, precision.unwrap_or(6)),
            ('b', _) => binary_exponent(magnitude),
            ('x', precision) => hexadecimal(magnitude, precision),
            (_, None) => number::format_float(magnitude),
            (_, Some(precision)) => {
                let mut digits = Digits::rounded(magnitude, precision.max(1));
                digits.digits.truncate(digits.digits.trim_end_matches('0').len().max(1));
                digits.general(precision.max(1) as i32)
            }
        };
        if spec.sharp && verb != 'b' {
            let significant =
                if matches!(verb, 'v' | 'g' | 'G' | 'x') && !spec.go_syntax { spec.precision.unwrap_or(6) } else { 0 };
            text = with_point(&text, significant, if matches!(verb, 'x' | 'X') { 'p' } else { 'e' });
        }
        let sign = self.sign(float.is_sign_negative());
        if spec.zero && !spec.left {
            text = with_zeros(text, spec.width.saturating_sub(sign.len()));
        }
        self.pad_with(b' ', [sign, &in_case_of(verb, text)].concat().as_bytes())
    }
}

fn in_case_of(verb: char, text: String) -> String {
    if verb.is_ascii_uppercase() { text.to_uppercase() } else { text }
}

fn with_zeros(digits: String, length: usize) -> String {
    if length <= digits.len() { digits } else { "0".repeat(length - digits.len()) + &digits }
}

fn fits_backquotes(text: &[u8]) -> bool {
    let fits =
        |character: char| character == '\t' || !(character.is_ascii_control() || matches!(character, '`' | '\u{feff}'));
    std::str::from_utf8(text).is_ok_and(|text| text.chars().all(fits))
}

fn fixed(float: f64, decimals: usize) -> String {
    // No float has more decimals, and Rust's formatter takes only a 16-bit precision.
    const EXACT: usize = 1_100;
    format!("{float:.*}", decimals.min(EXACT)) + &"0".repeat(decimals.saturating_sub(EXACT))
}

/// The `#` flag: always a decimal point, and zeros up to a number of significant digits.
fn with_point(text: &str, significant: usize, exponent_mark: char) -> String {
    let (mantissa, exponent) = text.split_at(text.find(exponent_mark).unwrap_or(text.len()));
    let present = mantissa.trim_start_matches(['0', '.']).chars().filter(|digit| *digit != '.').count();
    let zeros = significant.saturating_sub(if mantissa == "0" { 1 } else { present });
    [mantissa, if mantissa.contains('.') { "" } else { "." }, &"0".repeat(zeros), exponent].concat()
}

/// The 53-bit integer and the power of two whose product a float is.
fn mantissa_and_exponent(float: f64) -> (u64, i32) {
    let (fraction, biased) = (float.to_bits() & ((1 << 52) - 1), (float.to_bits() >> 52) as i32);
    if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) }
}

fn binary_exponent(float: f64) -> String {
    let (mantissa, exponent) = mantissa_and_exponent(float);
    format!("{mantissa}p{exponent:+}")
}

fn hexadecimal(float: f64, precision: Option<usize>) -> String {
    const FRACTION_DIGITS: usize = 13;
    let (mantissa, exponent) = mantissa_and_exponent(float);
    let shift = if mantissa == 0 { 0 } else { mantissa.leading_zeros() - 11 };
    let (mut mantissa, mut exponent) =
        (mantissa << shift, if mantissa == 0 { 0 } else { exponent + 52 - shift as i32 });
    if let Some(dropped) = precision.filter(|kept| *kept < FRACTION_DIGITS).map(|kept| 4 * (FRACTION_DIGITS - kept)) {
        let to_even = (1 << (dropped - 1)) - 1 + (mantissa >> dropped & 1);
        mantissa = (mantissa + to_even) >> dropped << dropped;
        if mantissa >> 53 == 1 {
            (mantissa, exponent) = (mantissa >> 1, exponent + 1);
        }
    }
    let all = format!("{mantissa:014x}");
    let mut fraction = all[1..].trim_end_matches('0').to_owned();
    fraction += &"0".repeat(precision.unwrap_or(0).saturating_sub(fraction.len()));
    format!("0x{}{}{fraction}p{exponent:+03}", &all[..1], if fraction.is_empty() { "" } else { "." })
}
