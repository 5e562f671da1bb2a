//! A report for a terminal. It always has colours; whoever prints it takes them out where they do not belong.

use std::fmt::Write;

use super::objects::{Action, ObjectChange};
use super::outline::Sign;
use super::overview::{ConsequenceLine, Style};
use super::wording::{Marked, mark};
use super::{Report, edited};
use crate::fleet::counted;
use crate::inspect::escape::visible;

pub const BOLD: &str = "1";
pub const DIM: &str = "2";
pub const RED: &str = "31";
pub const GREEN: &str = "32";
pub const YELLOW: &str = "33";
pub const ALARM: &str = "1;31";

const MOST_CLUSTERS: usize = 5;
/// A report with more lines starts with a list of its images and objects.
const LINES_OF_A_SCREEN: usize = 60;
const LINES_OF_A_KIND: usize = 4;
const LINES_OF_A_LIST: usize = 8;
const LINES_OF_AN_ADDED_OBJECT: usize = 40;

/// The text in a style of ANSI's.
pub fn paint(style: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("\x1b[{style}m{text}\x1b[0m") }
}

fn colour(action: Action) -> &'static str {
    match action {
        Action::Removed => RED,
        Action::Added => GREEN,
        Action::Changed => YELLOW,
    }
}

impl Report {
    /// The consequences come first, and the summary last, where the eye is when the output ends.
    pub fn to_text(&self, is_full: bool) -> String {
        let most = if is_full { usize::MAX } else { MOST_CLUSTERS };
        let style = Style {
            plain: &|text| visible(text),
            name: &|name| visible(name),
            code: &|name| format!("`{}`", visible(name)),
            most,
        };
        let changes = if self.is_summary_only { String::new() } else { self.changes_to_text(is_full) };
        let is_long = changes.lines().count() > LINES_OF_A_SCREEN;

        let mut out = self.consequences_to_text(if is_full { usize::MAX } else { LINES_OF_A_KIND }, style);
        if self.is_summary_only || is_long {
            for (heading, lines) in [("Images", self.image_lines(style)), ("Objects", self.section_lines(style))] {
                write_list(
                    &mut out,
                    heading,
                    &lines,
                    if is_full || self.is_summary_only { usize::MAX } else { LINES_OF_A_LIST },
                );
            }
        }
        out += &changes;
        if is_long && !self.effects.is_empty() {
            _ = writeln!(out, "{} {}", paint(BOLD, "Consequences, listed at the top:"), self.consequence_counts());
        }
        self.write_left_out(&mut out, most);
        for (action, news) in self.fleet_news(most, &|name| visible(name)) {
            _ = writeln!(out, "{}", paint(colour(action), &news));
        }
        let sides = format!("({} → {})", visible(&self.sides[0]), visible(&self.sides[1]));
        _ = writeln!(out, "{} {}", paint(BOLD, &self.summary()), paint(DIM, &sides));
        out
    }

    fn consequences_to_text(&self, most_lines: usize, style: Style<'_>) -> String {
        let line = |ConsequenceLine { kind, text }: ConsequenceLine| {
            format!("{} {text}", paint(if kind.is_grave() { ALARM } else { YELLOW }, &format!("{:9}", kind.name())))
        };
        let mut lines: Vec<String> = self.consequence_lines(most_lines, style).into_iter().map(line).collect();
        lines.extend(self.unchecked_line(style).map(|text| paint(DIM, &format!("unchecked {text}"))));

        let mut out = String::new();
        write_list(&mut out, "Consequences", &lines, usize::MAX);
        out
    }

    /// What was not compared, with the failures last, and then the notes.
    fn write_left_out(&self, out: &mut String, most: usize) {
        let items = self.left_out_items(most, &|name| visible(name));
        if !items.is_empty() {
            _ = writeln!(out, "{}", paint(BOLD, &self.left_out_headline()));
            for item in items.iter().rev() {
                let verdict = paint(if item.is_failure { ALARM } else { YELLOW }, &item.verdict);
                _ = writeln!(out, "  {verdict}: {}", paint(DIM, &item.cause));
                item.places.iter().for_each(|place| _ = writeln!(out, "    {place}"));
            }
            out.push('\n');
        }

        for note in self.notes.keys() {
            _ = writeln!(out, "{} {}", paint(YELLOW, "note:"), visible(note));
        }
    }

    /// Each section, with an empty line after it.
    pub(in crate::inspect) fn changes_to_text(&self, is_full: bool) -> String {
        let mut out = String::new();
        let most = if is_full { usize::MAX } else { MOST_CLUSTERS };
        for section in self.sections() {
            let application = self.application_list(&section, most, &|name| paint("1;4", &visible(name)));
            let clusters = self.cluster_list(&section.clusters, most, &|name| paint(BOLD, &visible(name)));
            let occasion = self.occasion(&section).map(|occasion| format!(" ({occasion})")).unwrap_or_default();
            _ = writeln!(out, "{application} on {clusters}{occasion}");
            section.changes.iter().for_each(|shared| write_change(&mut out, &shared.change, is_full));
            out.push('\n');
        }
        out
    }
}

/// Writes a heading with at most `most` lines below it, or nothing if there are no lines.
fn write_list(out: &mut String, heading: &str, lines: &[String], most: usize) {
    if lines.is_empty() {
        return;
    }
    _ = writeln!(out, "{}", paint(BOLD, heading));
    lines.iter().take(most).for_each(|line| _ = writeln!(out, "  {line}"));
    if lines.len() > most {
        _ = writeln!(out, "  … and {} more; --stat shows them", lines.len() - most);
    }
    out.push('\n');
}

pub(in crate::inspect) fn write_change(out: &mut String, change: &ObjectChange, is_full: bool) {
    let action = change.action;
    let lines = &change.outline.lines;
    let note = match (action, change.remark(&|name| visible(name))) {
        (Action::Changed, None) => String::new(),
        (_, None) => format!(" ({})", action.word()),
        (_, Some(remark)) => format!(" ({remark})"),
    };
    let title = format!("{} {}{note}", action.symbol(), visible(change.title()));
    let causes = if change.causes.is_empty() {
        String::new()
    } else {
        format!("  ← {}", visible(edited::phrase(&change.causes)))
    };
    _ = writeln!(out, "  {}{}", paint(&format!("1;{}", colour(action)), &title), paint(DIM, &causes));
    let shown = match action {
        Action::Removed if !is_full => return,
        _ if change.is_folded && !is_full => {
            _ = writeln!(out, "      {}", paint(DIM, &format!("… {}; --full shows them", change.fold_note())));
            return;
        }
        Action::Added if !is_full && lines.len() > LINES_OF_AN_ADDED_OBJECT + 1 => LINES_OF_AN_ADDED_OBJECT,
        _ => lines.len(),
    };
    for Marked { sign, start, changed, end } in mark(&lines[..shown], !is_full) {
        let style = match sign {
            Sign::Path | Sign::Context => DIM,
            Sign::Removed => RED,
            Sign::Added => GREEN,
        };
        let start = paint(style, &format!("{} {start}", sign.symbol()));
        _ = writeln!(out, "    {start}{}{}", paint(&format!("7;{style}"), &changed), paint(style, &end));
    }
    if shown < lines.len() {
        let rest = format!("… {}; --full shows them", counted(lines.len() - shown, "more line"));
        _ = writeln!(out, "      {}", paint(DIM, &rest));
    }
}
