//! The phrases and the highlighting that the formats for people have in common.

use std::borrow::Cow;

use super::objects::{Action, ObjectChange, Reprieve};
use super::outline::{Line, Sign};
use super::{Report, Section};

/// Of a long line, this many bytes are kept at its start and on each side of the change.
const LINE_CONTEXT: usize = 70;

/// "1 cluster", "2 clusters".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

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

    pub(super) fn remark(&self, escape: Escape<'_>) -> Option<String> {
        self.reprieve.as_ref().map(|reprieve| match reprieve {
            Reprieve::MovesTo(heir) => format!("moves to {}", escape(heir)),
            Reprieve::NeverPruned => "stays: it has Prune=false".into(),
        })
    }
}

/// The objects that leave a cluster which stays. One that leaves the fleet is no longer synced.
pub struct Removals {
    /// "3 objects removed."
    pub headline: String,
    pub consequence: &'static str,
    pub lines: Vec<String>,
}

/// Makes a name safe for a format.
pub type Escape<'a> = &'a dyn Fn(&str) -> String;

impl Report {
    /// "3 objects changed, 1 removed across 2 of 5 clusters".
    pub(super) fn summary(&self) -> String {
        let (counts, all) = (self.counts(), counted(self.clusters.len(), self.noun));
        let mut parts = Vec::new();
        for action in Action::ALL.into_iter().filter(|action| counts.of(*action) > 0) {
            let count = counts.of(action);
            let objects = if parts.is_empty() { counted(count, "object") } else { count.to_string() };
            parts.push(format!("{objects} {}", action.word()));
        }
        match self.clusters.iter().filter(|row| row.is_affected()).count() {
            0 => format!("No changes on {all}"),
            _ if parts.is_empty() => "No object changes".into(),
            affected => {
                let share = if affected == self.clusters.len() { all } else { format!("{affected} of {all}") };
                format!("{} {} {share}", parts.join(", "), if affected == 1 { "on" } else { "across" })
            }
        }
    }

    /// "hub, oslo and 12 more", with at most `most` names.
    pub(super) fn cluster_list(&self, clusters: &[usize], most: usize, escape: Escape<'_>) -> String {
        if clusters.len() > most && clusters.len() == self.clusters.len() {
            return format!("all {}", counted(clusters.len(), self.noun));
        }
        let names: Vec<String> = clusters.iter().take(most).map(|index| escape(&self.clusters[*index].name)).collect();
        match clusters.len() - names.len() {
            0 => names.join(", "),
            rest => format!("{} and {rest} more", names.join(", ")),
        }
    }

    /// A line for the clusters that only the new side has, and one for those that only the old side has.
    pub(super) fn fleet_news(&self, most: usize, escape: Escape<'_>) -> impl Iterator<Item = (Action, String)> {
        [Action::Added, Action::Removed].into_iter().filter_map(move |action| {
            let clusters: Vec<usize> =
                (0..self.clusters.len()).filter(|at| self.clusters[*at].action == action).collect();
            let (count, names) = (counted(clusters.len(), self.noun), self.cluster_list(&clusters, most, escape));
            (!clusters.is_empty()).then(|| (action, format!("{count} {}: {names}", action.word())))
        })
    }

    /// The application's real name, if that is the same on all the section's clusters.
    pub(super) fn application_name(&self, section: &Section<'_>) -> &str {
        let cells = section.clusters.iter().filter_map(|index| self.clusters[*index].cell(section.column));
        let mut names = cells.map(|cell| cell.application.as_str());
        names.next().filter(|first| names.all(|name| name == *first)).unwrap_or(self.column_name(section.column))
    }

    /// "new application", if the section's objects come or go with something larger.
    pub(super) fn occasion(&self, section: &Section<'_>) -> Option<String> {
        let rows = || section.clusters.iter().map(|index| &self.clusters[*index]);
        [(Action::Added, "new"), (Action::Removed, "removed")].into_iter().find_map(|(action, adjective)| {
            if rows().all(|row| row.action == action) {
                return Some(format!("{adjective} {}", self.noun));
            }
            let is_whole = rows().all(|row| row.cell(section.column).is_some_and(|cell| cell.action == action));
            is_whole.then(|| format!("{adjective} application"))
        })
    }

    pub(super) fn removals(&self, most: usize, escape: Escape<'_>) -> Option<Removals> {
        let (mut lines, mut count) = (Vec::new(), 0);
        for section in self.sections() {
            let mut clusters = section.clusters.to_vec();
            clusters.retain(|index| self.clusters[*index].action != Action::Removed);
            let (application, names) =
                (escape(self.application_name(&section)), self.cluster_list(&clusters, most, escape));
            let changes = section.changes.iter().map(|shared| &shared.change);
            for change in changes.filter(|change| change.action == Action::Removed && !clusters.is_empty()) {
                let remark = change.remark(escape).map(|remark| format!(" ({remark})")).unwrap_or_default();
                lines.push(format!("{} from {application} on {names}{remark}", escape(&change.title())));
                count += clusters.len();
            }
        }
        let consequence =
            if count == 1 { "Argo CD deletes it when it prunes." } else { "Argo CD deletes them when it prunes." };
        (count > 0).then(|| Removals { headline: format!("{} removed.", counted(count, "object")), consequence, lines })
    }
}

/// A line, cut around the part that differs from the line which it replaces or is replaced by.
pub struct Marked<'a> {
    pub sign: Sign,
    pub start: Cow<'a, str>,
    pub changed: &'a str,
    pub end: Cow<'a, str>,
}

/// With `shortens`, long lines lose the unchanged parts that are far from the change.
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
        let shortens = shortens && (parts.is_some() || *sign == Sign::Context);
        let shown = |part| if shortens { shortened(part) } else { Cow::Borrowed(part) };
        Marked { sign: *sign, start: shown(start), changed, end: shown(end) }
    });
    marked.collect()
}

/// Cuts between words. `None` if the lines have no word in common at either end.
fn split_at_difference<'a>(text: &'a str, other: &str) -> Option<(&'a str, &'a str, &'a str)> {
    fn common(ours: impl Iterator<Item = char>, theirs: impl Iterator<Item = char>) -> usize {
        ours.zip(theirs).take_while(|(a, b)| a == b).map(|(character, _)| character.len_utf8()).sum()
    }
    let start = text[..common(text.chars(), other.chars())].trim_end_matches(char::is_alphanumeric);
    let (rest, other) = (&text[start.len()..], &other[start.len()..]);
    let end =
        rest[rest.len() - common(rest.chars().rev(), other.chars().rev())..].trim_start_matches(char::is_alphanumeric);
    let has_word = start.contains(char::is_alphanumeric) || end.contains(char::is_alphanumeric);
    has_word.then(|| (start, &rest[..rest.len() - end.len()], end))
}

fn shortened(text: &str) -> Cow<'_, str> {
    if text.len() <= 3 * LINE_CONTEXT {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(LINE_CONTEXT), text.floor_char_boundary(text.len() - LINE_CONTEXT));
    format!("{} … {}", &text[..head], &text[tail..]).into()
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
        assert_eq!([marked[0].changed, marked[1].changed], ["old", "new"]);
        assert!(marked.iter().all(|line| line.start.len() + line.end.len() < 300));
    }
}
