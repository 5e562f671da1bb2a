//! The regular expressions that kustomize takes for names. Most are plain, and those are never compiled.

use crate::formats::regex::{self, Regex};
use crate::model::{Result, Text};

#[derive(Clone)]
pub struct NamePattern {
    text: Text,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Literal,
    /// Literal, but for dots.
    Dotted,
    Compiled(Regex),
}

/// Whether the only special character in the expression is the dot.
pub fn is_simple(expression: &[u8]) -> bool {
    expression.iter().all(|byte| byte.is_ascii() && !br"\+*?()|[]{}^$".contains(byte))
}

/// What follows the match of a [simple](is_simple) expression at the start of `text`.
pub fn strip_simple<'a>(expression: &[u8], mut text: &'a [u8]) -> Option<&'a [u8]> {
    for wanted in expression {
        let (first, rest) = text.split_first()?;
        text = match wanted {
            b'.' if *first != b'\n' => &rest[rest.iter().take_while(|byte| **byte & 0xc0 == 0x80).count()..],
            _ if first == wanted => rest,
            _ => return None,
        };
    }
    Some(text)
}

impl NamePattern {
    /// It must match a whole name. An empty one matches all.
    pub fn new(text: Text) -> Result<NamePattern> {
        let form = match is_simple(&text) {
            true if text.contains(&b'.') => Form::Dotted,
            true => Form::Literal,
            false => Form::Compiled(regex::compile(&format!("^(?:{text})$"))?),
        };
        Ok(NamePattern { text, form })
    }

    pub fn text(&self) -> &Text {
        &self.text
    }

    /// The one name that matches, if there is only one.
    pub fn only_match(&self) -> Option<&Text> {
        Some(&self.text).filter(|text| matches!(self.form, Form::Literal) && !text.is_empty())
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        match &self.form {
            Form::Literal => self.text.is_empty() || *self.text == *name,
            Form::Dotted => strip_simple(&self.text, name).is_some_and(<[u8]>::is_empty),
            Form::Compiled(regex) => regex.is_match(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simple_patterns_agree_with_compiled_ones() {
        for pattern in ["a", "a.b", ".", "a..", "a-b/c:d"] {
            let (simple, compiled) =
                (NamePattern::new(pattern.into()), NamePattern::new(format!("({pattern})").into()));
            let (simple, compiled) = (simple.unwrap(), compiled.unwrap());
            for name in ["", "a", "ab", "a.b", "aéb", "a\nb", "é", "a.bc", "aéé", "a-b/c:d"] {
                assert_eq!(simple.matches(name.as_bytes()), compiled.matches(name.as_bytes()), "{pattern} on {name}");
            }
        }
    }
}
