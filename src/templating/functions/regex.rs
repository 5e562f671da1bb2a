//! Regular expressions. A bad pattern fails in all but `regexMatch`, so most `must` forms are only second names.

use super::{Function, Int, functions};
use crate::formats::regex::{self, Match, Matches, Regex};
use crate::model::{Result, Text, error};
use crate::templating::cells::{List, ListKind, Val};
use crate::templating::{Budget, Machine};

pub const FUNCTIONS: &[Function] = functions! {
    "regexMatch" => |machine: &mut Machine, pattern: Text, text: Text| {
        compile(&machine.budget, &pattern, &text).map(|regex| regex.is_ok_and(|regex| regex.is_match(&text)))
    },
    "mustRegexMatch" => |machine: &mut Machine, pattern: Text, text: Text| {
        compile(&machine.budget, &pattern, &text)?.map(|regex| regex.is_match(&text))
    },
    "regexFind" | "mustRegexFind" => find,
    "regexFindAll" | "mustRegexFindAll" => find_all,
    "regexReplaceAll" | "mustRegexReplaceAll" => |machine: &mut Machine, pattern: Text, text: Text, template: Text| {
        replace(&machine.budget, &pattern, &text, &template, template.contains(&b'$'))
    },
    "regexReplaceAllLiteral" | "mustRegexReplaceAllLiteral" => |machine: &mut Machine, pattern: Text, text: Text, new: Text| {
        replace(&machine.budget, &pattern, &text, &new, false)
    },
    "regexSplit" | "mustRegexSplit" => split,
    "regexQuoteMeta" => |text: Text| regex::escape(&text),
};

/// Pays for compiling, and for the worst that one search of `text` can cost. The outer error is a limit.
fn compile(budget: &Budget, pattern: &Text, text: &[u8]) -> Result<Result<Regex>> {
    const STEPS_PER_PATTERN_BYTE: usize = 16;
    let Some(pattern) = pattern.as_str() else { return Ok(Err(error!("error parsing regexp: invalid UTF-8"))) };
    let is_new = !regex::is_cached(pattern);
    budget.spend(if is_new { (pattern.len() + 32) * STEPS_PER_PATTERN_BYTE } else { 0 })?;
    let regex = regex::compile(pattern);
    if let Ok(regex) = &regex {
        budget.spend(if is_new { regex.size() } else { 0 })?;
        budget.scan(regex.size().saturating_mul(text.len()))?;
    }
    Ok(regex)
}

/// Each search may read to the end of the text before it settles on a short match.
fn paid<'a>(budget: &Budget, matches: Matches<'a>, text: &[u8]) -> impl Iterator<Item = Result<Match<'a>>> {
    const BYTES_PER_STEP: usize = 256;
    matches.map(|found| budget.spend(4 + (text.len() - found.range().end) / BYTES_PER_STEP).map(|()| found))
}

fn find(machine: &mut Machine, pattern: Text, text: Text) -> Result<Text> {
    let regex = compile(&machine.budget, &pattern, &text)??;
    Ok(regex.find_all(&text).next().map_or(Text::EMPTY, |found| text[found.range()].into()))
}

fn push(items: &mut Vec<Val>, item: &[u8], budget: &Budget) -> Result<()> {
    items.push(item.into());
    budget.allow(items.len() * size_of::<Val>())
}

fn find_all(machine: &mut Machine, pattern: Text, text: Text, most: Int) -> Result<List> {
    let (budget, mut items) = (&machine.budget, Vec::new());
    let regex = compile(budget, &pattern, &text)??;
    for found in paid(budget, regex.find_all(&text), &text).take(most.0.try_into().unwrap_or(usize::MAX)) {
        push(&mut items, &text[found?.range()], budget)?;
    }
    Ok(List::or_nil(ListKind::Strings, items))
}

fn replace(budget: &Budget, pattern: &Text, text: &[u8], new: &[u8], expands: bool) -> Result<Vec<u8>> {
    let regex = compile(budget, pattern, text)??;
    let (mut out, mut done) = (Vec::with_capacity(text.len()), 0);
    for found in paid(budget, if expands { regex.captures_all(text) } else { regex.find_all(text) }, text) {
        let found = found?;
        out.extend_from_slice(&text[done..found.range().start]);
        done = found.range().end;
        let mut append = |piece: &[u8]| {
            budget.spend(1)?;
            budget.allow(out.len() + piece.len()).map(|()| out.extend_from_slice(piece))
        };
        if expands { found.expand(new).try_for_each(append)? } else { append(new)? }
    }
    out.extend_from_slice(&text[done..]);
    Ok(out)
}

fn split(machine: &mut Machine, pattern: Text, text: Text, most: Int) -> Result<List> {
    let (budget, mut items) = (&machine.budget, Vec::new());
    let regex = compile(budget, &pattern, &text)??;
    match most.0 {
        0 => return Ok(List::nil(ListKind::Strings)),
        _ if text.is_empty() && !pattern.is_empty() => return Ok(List::strings([""])),
        _ => {}
    }
    let mut last = 0..0;
    for found in paid(budget, regex.find_all(&text), &text) {
        if items.len() as i64 + 1 == most.0 {
            break;
        }
        let found = found?.range();
        if found.end > 0 {
            push(&mut items, &text[last.end..found.start], budget)?;
        }
        last = found;
    }
    if last.start < text.len() {
        items.push(text[last.end..].into());
    }
    Ok(List::new(ListKind::Strings, items))
}
