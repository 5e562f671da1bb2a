//! Reads one `%…` of a format: flags, argument indexes, width, precision and verb.

use crate::templating::cells::Val;

/// Go takes no width or precision above this.
const LARGEST: usize = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Spec {
    pub left: bool,
    pub plus: bool,
    pub space: bool,
    pub zero: bool,
    pub sharp: bool,
    /// `%#v`
    pub go_syntax: bool,
    /// `%+v`
    pub field_names: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

#[derive(Default)]
pub struct Directive {
    pub spec: Spec,
    pub verb: Option<char>,
    /// It has an index such as `[2]`.
    pub reorders: bool,
    pub has_bad_index: bool,
    /// Notes on a bad `*`, to print first.
    pub complaints: String,
}

impl Directive {
    /// Consumes the directive after a `%`. Indexes and `*` move `next`, the position of the argument to print.
    pub fn read(format: &mut &[u8], arguments: &[Val], next: &mut usize) -> Directive {
        let mut directive = Directive::default();
        directive.flags(format);
        let mut after_index = directive.index(format, arguments.len(), next);
        if take(format, b'*') {
            match star(arguments, next) {
                Some(width) => {
                    directive.spec.width = width.unsigned_abs() as usize;
                    directive.spec.left |= width < 0;
                }
                None => directive.complaints += "%!(BADWIDTH)",
            }
            after_index = false;
        } else if let Some(width) = digits(format) {
            directive.spec.width = width;
            directive.has_bad_index |= after_index;
        }
        if format.len() > 1 && take(format, b'.') {
            directive.has_bad_index |= after_index;
            after_index = directive.index(format, arguments.len(), next);
            if take(format, b'*') {
                directive.spec.precision = star(arguments, next).and_then(|precision| precision.try_into().ok());
                directive.complaints += if directive.spec.precision.is_none() { "%!(BADPREC)" } else { "" };
                after_index = false;
            } else {
                directive.spec.precision = Some(digits(format).unwrap_or(0));
            }
        }
        if !after_index {
            directive.index(format, arguments.len(), next);
        }
        directive.verb(format);
        directive
    }

    fn flags(&mut self, format: &mut &[u8]) {
        loop {
            *match format.first() {
                Some(b'-') => &mut self.spec.left,
                Some(b'+') => &mut self.spec.plus,
                Some(b' ') => &mut self.spec.space,
                Some(b'0') => &mut self.spec.zero,
                Some(b'#') => &mut self.spec.sharp,
                _ => return,
            } = true;
            *format = &format[1..];
        }
    }

    /// Consumes `[n]`, and tells whether it was well formed.
    fn index(&mut self, format: &mut &[u8], count: usize, next: &mut usize) -> bool {
        if format.first() != Some(&b'[') {
            return false;
        }
        self.reorders = true;
        let close = format.iter().position(|byte| *byte == b']').filter(|_| format.len() >= 3);
        let mut inner = close.map_or(&[][..], |close| &format[1..close]);
        let number = digits(&mut inner).filter(|_| inner.is_empty());
        *format = &format[close.unwrap_or(0) + 1..];
        match number.filter(|number| (1..=count).contains(number)) {
            Some(number) => *next = number - 1,
            None => self.has_bad_index = true,
        }
        number.is_some()
    }

    fn verb(&mut self, format: &mut &[u8]) {
        let (verb, length) = bstr::decode_utf8(*format);
        self.verb = verb.or((length > 0).then_some(char::REPLACEMENT_CHARACTER));
        *format = &format[length..];
        if self.verb == Some('v') {
            self.spec.go_syntax = std::mem::take(&mut self.spec.sharp);
            self.spec.field_names = std::mem::take(&mut self.spec.plus);
        }
    }
}

fn take(format: &mut &[u8], byte: u8) -> bool {
    format.strip_prefix(&[byte]).map(|rest| *format = rest).is_some()
}

/// A number that is far too large swallows the rest of the format, as in Go.
fn digits(format: &mut &[u8]) -> Option<usize> {
    let mut number = None;
    while let [digit @ b'0'..=b'9', rest @ ..] = *format {
        if number.is_some_and(|number| number > LARGEST) {
            *format = &[];
            return None;
        }
        (number, *format) = (Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0')), rest);
    }
    number
}

fn star(arguments: &[Val], next: &mut usize) -> Option<i64> {
    let argument = arguments.get(*next)?;
    *next += 1;
    match argument {
        Val::Int(number, _) if number.unsigned_abs() <= LARGEST as u64 => Some(*number),
        _ => None,
    }
}
