//! Adds to a template's tags what minijinja has no hook for. Nothing is taken out, and no line is added.
//!
//! - Output that a template captures (a macro, a `set` or `filter` block) goes through the guard before any filter
//!   sees it.
//! - The operands of `~` print as values do elsewhere: `true`, not `True`.
//! - A namespace stores a copy, so that no loop builds a value that holds itself or is nested without bound.
//! - `indent(N)` at the very start of a line indents the first line too, as Helm's does.

use std::ops::Range;

use super::edits::Edits;
use super::tags::{Tag, TagKind, Token, is_in_word, tags};

pub const GUARD_MACRO: &str = "_guard_macro";
pub const GUARD_BLOCK: &str = "_guard_block";
pub const SNAPSHOT: &str = "_snapshot";
pub const OPERAND: &str = "_operand";

#[derive(Default)]
pub struct Prepared<'a> {
    pub edits: Edits,
    /// The names that are called as functions.
    pub called: Vec<&'a str>,
    /// Where the first `import` gives something other than a name after `as`. minijinja panics on that.
    pub bad_alias: Option<Range<usize>>,
}

/// A template that does not parse is left for minijinja to refuse.
pub fn prepare(source: &str) -> Prepared<'_> {
    let mut prepared = Prepared::default();
    let mut macros = Vec::new();
    for Tag { kind, start, tokens, .. } in tags(source) {
        prepared.expressions(&tokens);
        let words: Vec<&str> = tokens.iter().map(|token| token.text).collect();
        let Some(last) = tokens.last() else { continue };
        let edits = &mut prepared.edits;
        match (kind == TagKind::Statement, &words[..]) {
            (true, ["import" | "from", ..]) => prepared.bad_alias = prepared.bad_alias.or_else(|| bad_alias(&tokens)),
            (true, ["macro", name, ..]) => macros.push(*name),
            (true, ["endmacro", ..]) => {
                if let Some(name) = macros.pop() {
                    edits.insert(last.end(), format!(" %}}{{% set {name} = {name} | {GUARD_MACRO} "));
                }
            }
            (true, ["filter", _, ..]) => {
                edits.insert(tokens[1].start, format!("{GUARD_BLOCK} | "));
                edits.insert(last.end(), " | safe");
            }
            (true, ["set", _, ..]) => match tokens.iter().position(|token| matches!(token.text, "=" | "|")) {
                Some(sign) if words[sign] == "=" && words[..sign].contains(&".") => {
                    edits.insert(tokens[sign].end(), "(");
                    edits.insert(last.end(), format!(") | {SNAPSHOT} "));
                }
                Some(sign) if words[sign] == "=" => {}
                bar => edits.insert(bar.map_or(last.end(), |bar| tokens[bar].start), format!(" | {GUARD_BLOCK} ")),
            },
            (false, [.., "|", "indent", "(", _, ")"]) if starts_line(source, start) => {
                edits.insert(last.start, ", true")
            }
            _ => {}
        }
    }
    prepared
}

/// The first `as` of an import that is not followed by a name alone.
fn bad_alias(tokens: &[Token<'_>]) -> Option<Range<usize>> {
    let is_name = |token: &Token<'_>| {
        let is_constant = matches!(token.text, "true" | "True" | "false" | "False" | "none" | "None" | "not");
        !is_constant && token.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    };
    let aliases = (1..tokens.len()).filter(|index| tokens[index - 1].text == "as").map(|index| &tokens[index..]);
    let is_bad = |rest: &&[Token<'_>]| {
        !is_name(&rest[0]) || rest.get(1).is_some_and(|next| !matches!(next.text, "," | "with" | "without"))
    };
    aliases.into_iter().find(is_bad).map(|rest| rest[0].start..rest[rest.len() - 1].end())
}

fn starts_line(source: &str, tag: usize) -> bool {
    (tag == 0 || source[..tag].ends_with('\n')) && !source[tag..].starts_with("{{-")
}

impl<'a> Prepared<'a> {
    fn expressions(&mut self, tokens: &[Token<'a>]) {
        // For each open bracket, whether the operand of a `~` is being read at that level.
        let mut in_operand = vec![false];
        for (index, token) in tokens.iter().enumerate() {
            let before = index.checked_sub(1).map(|before| tokens[before]);
            let follows = |signs: &[&str]| before.is_some_and(|before| signs.contains(&before.text));
            if tokens.get(index + 1).is_some_and(|next| next.text == "(") && !follows(&[".", "|"]) {
                self.called.push(token.text);
            }
            let continues = follows(&["~", ".", "|"]) || matches!(token.text, "." | "|" | "(" | "[");
            let is_open = in_operand.last_mut().filter(|_| !continues).is_some_and(std::mem::take);
            if let Some(before) = before.filter(|_| is_open || token.text == "~") {
                self.operand(before);
            }
            match (token.text, in_operand.last_mut()) {
                ("~", Some(level)) => *level = true,
                ("(" | "[" | "{", _) => in_operand.push(false),
                (")" | "]" | "}", _) => drop(in_operand.pop()),
                _ => {}
            }
        }
        if let (Some(last), [true]) = (tokens.last(), &in_operand[..]) {
            self.operand(*last);
        }
    }

    /// `last` is the operand's last token. A string literal, or a sign in front of a number, needs nothing.
    fn operand(&mut self, last: Token<'_>) {
        if last.text.ends_with(|end| is_in_word(end) || ")]".contains(end)) {
            self.edits.insert(last.end(), format!("|{OPERAND} "));
        }
    }
}
