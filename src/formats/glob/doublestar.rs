//! The patterns in `valueFiles`, which Argo CD expands with doublestar: `*`, `?`, classes, `**` and `{a,b}`.
//!
//! The order of the matches is the order of Helm's layers, so it is doublestar's too.

use super::{FileSearch, Glob};
use crate::model::{Annotate, Kind, Result, TreePath, error, paths};

/// Braces are expanded by recursion.
const MOST_BRACES: usize = 100;

/// A match, with the path that led to it.
type Match = (String, TreePath);

/// The files and folders that `pattern` matches from `base`, or from the tree's root if it starts with a slash.
pub fn matches(base: &TreePath, pattern: &str, search: &FileSearch<'_>) -> Result<Vec<TreePath>> {
    if pattern.matches('{').count() > MOST_BRACES {
        return Err(error!("a pattern may have at most {MOST_BRACES} pairs of braces"));
    }
    let start = if pattern.starts_with('/') { base.root() } else { base.clone() };

    // All up to the end of the part with the last braces is sorted by its path, whichever alternative found it.
    let last_brace = pattern.rfind(['{', '}']);
    let cut = last_brace.map_or(0, |at| pattern[at..].find('/').map_or(pattern.len(), |slash| at + slash));
    let (with_braces, rest) = pattern.split_at(cut);
    let find = || {
        let mut places = each_alternative(&(String::new(), start), with_braces, search)?;
        places.sort_by(|a, b| a.0.cmp(&b.0));
        follow(places, rest, search)
    };
    let found = find().within(|| format!("the pattern `{pattern}`"))?;
    Ok(found.into_iter().map(|(_, place)| place).collect())
}

/// The matches of every pattern that the braces stand for.
fn each_alternative(start: &Match, pattern: &str, search: &FileSearch<'_>) -> Result<Vec<Match>> {
    let Some(Braces { before, alternatives, after }) = Braces::first_in(pattern)? else {
        return follow(vec![start.clone()], pattern, search);
    };
    let mut found = Vec::new();
    for alternative in alternatives {
        search.count(pattern.len())?;
        found.extend(each_alternative(start, &format!("{before}{alternative}{after}"), search)?);
    }
    Ok(found)
}

/// A pattern, cut at its first pair of braces.
struct Braces<'a> {
    before: &'a str,
    alternatives: Vec<&'a str>,
    after: &'a str,
}

impl<'a> Braces<'a> {
    fn first_in(pattern: &'a str) -> Result<Option<Braces<'a>>> {
        let mut depth = 0usize;
        let mut opening = 0;
        let mut alternatives = Vec::new();
        let mut alternative_start = 0;
        let mut characters = pattern.char_indices();
        while let Some((at, character)) = characters.next() {
            match (character, depth) {
                ('\\', _) => drop(characters.next()),
                ('{', 0) => {
                    opening = at;
                    alternative_start = at + 1;
                    depth = 1;
                }
                ('{', _) => depth += 1,
                (',', 1) => {
                    alternatives.push(&pattern[alternative_start..at]);
                    alternative_start = at + 1;
                }
                ('}', 1) => {
                    // doublestar does not see a last alternative that is empty.
                    if alternative_start < at {
                        alternatives.push(&pattern[alternative_start..at]);
                    }
                    return Ok(Some(Braces { before: &pattern[..opening], alternatives, after: &pattern[at + 1..] }));
                }
                ('}', 0) => return Err(error!("the pattern has a `}}` with no `{{` before it")),
                ('}', _) => depth -= 1,
                _ => {}
            }
        }
        if depth > 0 { Err(error!("the pattern has a `{{` with no `}}` after it")) } else { Ok(None) }
    }
}

/// Follows a pattern that has no braces. Under `**`, a folder's files come before those of its subfolders.
fn follow(mut places: Vec<Match>, pattern: &str, search: &FileSearch<'_>) -> Result<Vec<Match>> {
    let mut parts: Vec<&str> = pattern.split('/').filter(|part| !part.is_empty()).collect();
    parts.dedup_by(|later, earlier| *later == "**" && *earlier == "**");
    for part in parts {
        let glob = part.contains(['*', '?', '[', '\\']).then(|| Glob::of_shell(part, Some('/'))).transpose()?;
        let mut next = Vec::new();
        for (path, folder) in places.iter().filter(|(_, place)| place.is_folder()) {
            match &glob {
                None => next.push((paths::child(path, part), search.join(folder, part)?)),
                Some(_) if part == "**" => add_with_subfolders((path.clone(), folder.clone()), &mut next, search)?,
                Some(glob) => {
                    for (name, kind) in search.list(folder)?.into_iter().filter(|(name, _)| glob.matches(name)) {
                        next.push((paths::child(path, &name), search.enter(folder, &name, kind)?));
                    }
                }
            }
        }
        next.retain(|(_, place)| place.exists());
        places = next;
    }
    Ok(places)
}

/// Adds a folder and all below it, each before its own subfolders. Links to folders are followed.
fn add_with_subfolders(top: Match, folders: &mut Vec<Match>, search: &FileSearch<'_>) -> Result<()> {
    let mut waiting = vec![top];
    while let Some((path, folder)) = waiting.pop() {
        // Paths grow without end where a link leads back up.
        search.count(path.len() / 64)?;
        for (name, kind) in search.list(&folder)?.into_iter().rev().filter(|(_, kind)| *kind != Kind::File) {
            let inner = search.enter(&folder, &name, kind)?;
            if inner.is_folder() {
                waiting.push((paths::child(&path, &name), inner));
            }
        }
        folders.push((path, folder));
    }
    Ok(())
}
