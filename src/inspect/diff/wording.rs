//! The phrases and the highlighting that the formats for people have in common.

use std::borrow::Cow;

use super::objects::{Action, ObjectChange, Reprieve};
use super::outline::{Line, Sign};
use super::sharing::GridPosition;
use super::{Report, Section};
use crate::fleet::{counted, listed_with};

/// Of a long line, this many bytes are kept at its start and on each side of the change.
const LINE_CONTEXT: usize = 70;
/// A remark names this many fields.
const MOST_FIELDS: usize = 3;

impl Action {
    pub fn word(self) -> &'static str {
        match self {
            Action::Removed => "removed",
            Action::Added => "added",
            Action::Changed => "changed",
        }
    }

    pub fn symbol(self) -> char {
        match self {
            Action::Removed => '-',
            Action::Added => '+',
            Action::Changed => '~',
        }
    }
}

impl Sign {
    pub fn symbol(self) -> char {
        match self {
            Sign::Path | Sign::Context => ' ',
            Sign::Removed => '-',
            Sign::Added => '+',
        }
    }
}

impl ObjectChange {
    /// "Deployment shop/web".
    pub(super) fn title(&self) -> String {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        format!("{} {}{slash}{}", self.kind, self.namespace, self.name)
    }

    /// What a reader should know beside the action.
    pub(super) fn remark(&self, escape: Escape<'_>) -> Option<String> {
        let unwatched: Vec<&str> = self.unwatched.iter().map(String::as_str).collect();
        match &self.reprieve {
            Some(Reprieve::MovesTo(heir)) => Some(format!("moves to {}", escape(heir))),
            Some(Reprieve::NeverPruned) => Some("stays: it has Prune=false".into()),
            None if unwatched.is_empty() => None,
            None => Some(format!(
                "Argo CD does not compare {}, by ignoreDifferences",
                listed_with(&unwatched, MOST_FIELDS, escape)
            )),
        }
    }

    /// What stands for the lines of a change that is folded.
    pub(super) fn fold_note(&self) -> String {
        format!("a copy of all values, in {}", counted(self.outline.lines.len(), "line"))
    }
}

/// Makes a name safe for a format.
pub type Escape<'a> = &'a dyn Fn(&str) -> String;

impl Report {
    /// "3 objects changed, 1 removed across 2 of 5 clusters".
    /// What was not compared, and the notes, are counted in the same line.
    pub(super) fn summary(&self) -> String {
        let hidden = (self.hidden > 0).then(|| format!("{} hidden", counted(self.hidden, "changed field")));
        let notes = (!self.notes.is_empty()).then(|| counted(self.notes.len(), "note"));
        let parts: Vec<String> =
            [Some(self.changes_summary()), hidden, self.left_out.summary(), notes].into_iter().flatten().collect();
        parts.join("; ")
    }

    fn changes_summary(&self) -> String {
        let counts = self.counts();
        let all = counted(self.clusters.len(), self.noun);
        let mut parts = Vec::new();
        for action in Action::ALL.into_iter().filter(|action| counts.of(*action) > 0) {
            let count = counts.of(action);
            let objects = if parts.is_empty() { counted(count, "object") } else { count.to_string() };
            parts.push(format!("{objects} {}", action.word()));
        }
        match self.clusters.iter().filter(|row| row.is_affected()).count() {
            0 if self.hidden > 0 => format!("No other changes on {all}"),
            0 if self.left_out.all.is_empty() && !self.effects.is_empty() => "No object changes".into(),
            0 if self.left_out.all.is_empty() => format!("No changes on {all}"),
            0 => format!("No changes in what was compared on {all}"),
            _ if parts.is_empty() => "No object changes".into(),
            affected => {
                let share = if affected == self.clusters.len() { all } else { format!("{affected} of {all}") };
                format!("{} {} {share}", parts.join(", "), if affected == 1 { "on" } else { "across" })
            }
        }
    }

    /// The same as [`Report::named_clusters`], for clusters by their positions.
    pub(super) fn cluster_list(&self, clusters: &[usize], most: usize, escape: Escape<'_>) -> String {
        let names: Vec<&str> = clusters.iter().map(|index| self.clusters[*index].name.as_str()).collect();
        self.named_clusters(&names, most, escape)
    }

    /// "hub, oslo and 12 more", with at most `most` names, or "stage=prod (14 clusters)" where that is exact.
    pub(super) fn named_clusters(&self, clusters: &[&str], most: usize, escape: Escape<'_>) -> String {
        let count = counted(clusters.len(), self.noun);
        if let Some(selector) = self.labels.selector_for(clusters) {
            let members = if clusters.len() > most { count } else { listed_with(clusters, most, escape) };
            return format!("{} ({members})", escape(&selector));
        }
        if clusters.len() > most && clusters.len() == self.clusters.len() {
            return format!("all {count}");
        }
        listed_with(clusters, most, escape)
    }

    /// "web-qa, web-prod". One application has its real name, if that is the same on all the section's clusters.
    pub(super) fn application_list(&self, section: &Section<'_>, most: usize, escape: Escape<'_>) -> String {
        let [column] = section.columns[..] else {
            let names: Vec<&str> = section.columns.iter().map(|column| self.column_name(*column)).collect();
            return listed_with(&names, most, escape);
        };
        let cells = section.clusters.iter().filter_map(|index| self.clusters[*index].cell(column));
        let mut names = cells.map(|cell| cell.application.as_str());
        escape(names.next().filter(|first| names.all(|name| name == *first)).unwrap_or(self.column_name(column)))
    }

    /// A line for the clusters that only the new side has, and one for those that only the old side has.
    pub(super) fn fleet_news(&self, most: usize, escape: Escape<'_>) -> impl Iterator<Item = (Action, String)> {
        [Action::Added, Action::Removed].into_iter().filter_map(move |action| {
            let clusters: Vec<usize> =
                (0..self.clusters.len()).filter(|at| self.clusters[*at].action == action).collect();
            let count = counted(clusters.len(), self.noun);
            let names = self.cluster_list(&clusters, most, escape);
            (!clusters.is_empty()).then(|| (action, format!("{count} {}: {names}", action.word())))
        })
    }

    /// "new application", if the section's objects come or go with something larger. Or how many places it hits, if that
    /// is not each of its applications on each of its clusters.
    pub(super) fn occasion(&self, section: &Section<'_>) -> Option<String> {
        let all_places = |test: &dyn Fn(&GridPosition) -> bool| section.places.iter().all(test);
        let larger =
            [(Action::Added, "new"), (Action::Removed, "removed")].into_iter().find_map(|(action, adjective)| {
                if all_places(&|place| self.clusters[place.cluster].action == action) {
                    return Some(format!("{adjective} {}", self.noun));
                }
                let is_whole = all_places(&|place| {
                    self.clusters[place.cluster].cell(place.column).is_some_and(|cell| cell.action == action)
                });
                is_whole.then(|| format!("{adjective} application"))
            });

        let pairs = section.columns.len() * section.clusters.len();
        let part = (section.places.len() < pairs).then(|| format!("{} of these {pairs} pairs", section.places.len()));
        [larger, part].into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
    }
}

/// A line, cut around the part that differs from the line which it replaces or is replaced by.
pub struct Marked<'a> {
    pub sign: Sign,
    pub start: Cow<'a, str>,
    pub changed: Cow<'a, str>,
    pub end: Cow<'a, str>,
}

/// With `shortens`, a long line keeps its start, its end, and the start and end of its change.
pub fn mark(lines: &[Line], shortens: bool) -> Vec<Marked<'_>> {
    let mut partners = vec![None; lines.len()];
    let runs: Vec<&[Line]> = lines.chunk_by(|a, b| a.sign == b.sign).collect();
    let mut at = 0;
    for pair in runs.windows(2) {
        if (pair[0][0].sign, pair[1][0].sign) == (Sign::Removed, Sign::Added) && pair[0].len() == pair[1].len() {
            for (slot, partner) in partners[at..].iter_mut().zip(pair[1].iter().chain(pair[0])) {
                *slot = Some(partner.text.as_str());
            }
        }
        at += pair[0].len();
    }
    let marked = lines.iter().zip(partners).map(|(Line { sign, text }, partner)| {
        let parts = partner.and_then(|partner| split_at_difference(text, partner));
        let (start, changed, end) = parts.unwrap_or((text, "", ""));
        let shown = |part| if shortens { shortened(part) } else { Cow::Borrowed(part) };
        Marked { sign: *sign, start: shown(start), changed: shown(changed), end: shown(end) }
    });
    marked.collect()
}

/// Cuts between words. `None` if the lines have no word in common at either end.
fn split_at_difference<'a>(text: &'a str, other: &str) -> Option<(&'a str, &'a str, &'a str)> {
    fn common(ours: impl Iterator<Item = char>, theirs: impl Iterator<Item = char>) -> usize {
        ours.zip(theirs).take_while(|(a, b)| a == b).map(|(character, _)| character.len_utf8()).sum()
    }
    let start = text[..common(text.chars(), other.chars())].trim_end_matches(char::is_alphanumeric);
    let rest = &text[start.len()..];
    let other = &other[start.len()..];
    let end =
        rest[rest.len() - common(rest.chars().rev(), other.chars().rev())..].trim_start_matches(char::is_alphanumeric);
    let has_word = start.contains(char::is_alphanumeric) || end.contains(char::is_alphanumeric);
    has_word.then(|| (start, &rest[..rest.len() - end.len()], end))
}

fn shortened(text: &str) -> Cow<'_, str> {
    if text.len() <= 3 * LINE_CONTEXT {
        return text.into();
    }
    let head = text.floor_char_boundary(LINE_CONTEXT);
    let tail = text.floor_char_boundary(text.len() - LINE_CONTEXT);
    format!("{} … {} bytes … {}", &text[..head], tail - head, &text[tail..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_that_differ_are_marked() {
        assert_eq!(split_at_difference("image: web:2.41.1", "image: web:2.45.1"), Some(("image: web:2.", "41", ".1")));
        assert_eq!(split_at_difference("é: a, a", "é: a"), Some(("é: ", "a, a", "")));
        assert_eq!(split_at_difference("  one", "  two"), None);
    }

    #[test]
    fn a_long_line_keeps_its_change() {
        let padding = "é, ".repeat(500);
        let line = |sign, word: &str| Line { sign, text: format!("a: {padding}{word} {padding}") };
        let lines = [line(Sign::Removed, "old"), line(Sign::Added, "new")];
        let marked = mark(&lines, true);
        assert_eq!([&marked[0].changed, &marked[1].changed], ["old", "new"]);
        assert!(marked.iter().all(|line| line.start.len() + line.end.len() < 330));
    }
}
