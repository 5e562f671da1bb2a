//! A Go pattern spelled so that JavaScript's and Rust's engines read it as Go does.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::syntax::{self, Classes};
use crate::model::Result;

/// It has no flags, no named classes and no groups that capture.
pub fn portable(pattern: &str) -> Result<String> {
    let mut text = String::new();
    write(&mut text, &syntax::parse(pattern, Classes::Characters)?.tree);
    Ok(text)
}

fn write(text: &mut String, tree: &Hir) {
    let grouped = |text: &mut String, alternatives: &[Hir]| {
        for (index, one) in alternatives.iter().enumerate() {
            *text += if index == 0 { "(?:" } else { "|" };
            write(text, one);
        }
        text.push(')');
    };
    match tree.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => {
            String::from_utf8_lossy(&literal.0).chars().for_each(|one| write_character(text, one))
        }
        HirKind::Class(Class::Unicode(class)) => {
            text.push('[');
            for range in class.iter() {
                write_character(text, range.start());
                text.push('-');
                write_character(text, range.end());
            }
            text.push(']');
        }
        // Only the class that holds nothing is left in bytes.
        HirKind::Class(Class::Bytes(_)) => *text += "[^\\x00-\u{10ffff}]",
        HirKind::Look(Look::Start) => text.push('^'),
        HirKind::Look(Look::End) => text.push('$'),
        HirKind::Look(Look::StartLF) => *text += r"(?<![^\n])",
        HirKind::Look(Look::EndLF) => *text += r"(?![^\n])",
        HirKind::Look(Look::WordAscii) => *text += r"\b",
        HirKind::Look(_) => *text += r"\B",
        HirKind::Repetition(repetition) => {
            grouped(text, std::slice::from_ref(&repetition.sub));
            *text +=
                &format!("{{{},{}}}", repetition.min, repetition.max.map(|most| most.to_string()).unwrap_or_default());
        }
        HirKind::Capture(capture) => write(text, &capture.sub),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(text, part)),
        HirKind::Alternation(alternatives) => grouped(text, alternatives),
    }
}

fn write_character(text: &mut String, character: char) {
    match character.is_ascii() && !character.is_ascii_alphanumeric() {
        true => *text += &format!("\\x{:02x}", u32::from(character)),
        false => text.push(character),
    }
}
