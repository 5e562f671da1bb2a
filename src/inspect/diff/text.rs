//! A report for a terminal. It always has colours; whoever prints it takes them out where they do not belong.

use std::fmt::Write;

use super::objects::{Action, ObjectChange};
use super::outline::Sign;
use super::wording::{Marked, Removals, mark};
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
    /// The summary and the removals come last, where the eye is when the output ends.
    pub fn to_text(&self, is_full: bool) -> String {
        let (mut out, most) = (self.changes_to_text(is_full), if is_full { usize::MAX } else { MOST_CLUSTERS });
        if let Some(Removals { headline, consequence, lines }) = self.removals(most, &|name| visible(name)) {
            _ = writeln!(out, "{} {consequence}", paint(ALARM, &headline));
            lines.iter().for_each(|line| _ = writeln!(out, "{}", paint(RED, &format!("  - {line}"))));
            out.push('\n');
        }
        self.write_left_out(&mut out, most);
        for (action, news) in self.fleet_news(most, &|name| visible(name)) {
            _ = writeln!(out, "{}", paint(colour(action), &news));
        }
        let sides = format!("({} → {})", visible(&self.sides[0]), visible(&self.sides[1]));
        _ = writeln!(out, "{} {}", paint(BOLD, &self.summary()), paint(DIM, &sides));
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
        let (mut out, most) = (String::new(), if is_full { usize::MAX } else { MOST_CLUSTERS });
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

pub(in crate::inspect) fn write_change(out: &mut String, change: &ObjectChange, is_full: bool) {
    let (action, lines) = (change.action, &change.outline.lines);
    let note = match (action, change.remark(&|name| visible(name))) {
        (Action::Changed, _) => String::new(),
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
        _ = writeln!(out, "    {start}{}{}", paint(&format!("7;{style}"), changed), paint(style, &end));
    }
    if shown < lines.len() {
        let rest = format!("… {}; --full shows them", counted(lines.len() - shown, "more line"));
        _ = writeln!(out, "      {}", paint(DIM, &rest));
    }
}
