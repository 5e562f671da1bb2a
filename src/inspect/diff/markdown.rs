//! A report that fits a pull-request comment, and says what it had to leave out.

use std::fmt::Write;

use super::edited;
use super::left_out::LeftOutItem;
use super::objects::{Action, ObjectChange};
use super::overview::{ConsequenceLine, Style};
use super::wording::{Marked, mark};
use super::{Report, Section};
use crate::fleet::counted;
use crate::inspect::escape::{markdown_code, markdown_text};

/// By this first line a workflow finds its earlier comment.
const MARK: &str = "<!-- pattern diff -->";
/// GitHub takes 65,536 characters. Counting bytes is on the safe side, and the rest is for a workflow's own words.
const ROOM: usize = 65_000;
const ROOM_FOR_THE_NOTE: usize = 400;
/// The table, and each list above it, may take this much.
const ROOM_FOR_A_LIST: usize = 10_000;
const MOST_CLUSTERS: usize = 5;
const LINES_OF_A_KIND: usize = 10;
const LONGEST_NAME: usize = 300;
/// Lines of one object, and bytes of one line. Each is tried in turn, until the whole fits.
const CUTS: [(usize, usize); 4] = [(usize::MAX, usize::MAX), (200, 2_000), (50, 500), (12, 200)];
/// The sections of a report with at most so many lines start open.
const SHORT_REPORT: usize = 60;

/// What did not fit.
#[derive(Default)]
struct Cuts {
    lines: usize,
    line_ends: usize,
    changes: usize,
}

fn clipped(text: &str, longest: usize) -> String {
    if text.len() <= longest { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(longest)]) }
}

fn code(name: &str) -> String {
    markdown_code(&clipped(name, LONGEST_NAME))
}

impl Report {
    /// With `is_full` nothing is cut, however long it gets.
    pub fn to_markdown(&self, is_full: bool) -> String {
        let sections = self.sections();
        let head = self.head(&sections, if is_full { usize::MAX } else { ROOM_FOR_A_LIST });
        if self.is_summary_only {
            return head;
        }
        let room = if is_full { usize::MAX } else { (ROOM - ROOM_FOR_THE_NOTE).saturating_sub(head.len()) };
        let (mut body, mut cuts) = Default::default();
        for cut in CUTS {
            (body, cuts) = self.body(&sections, cut, room, is_full);
            if cuts.changes == 0 {
                break;
            }
        }
        head + &cuts.note() + &body
    }

    fn head(&self, sections: &[Section<'_>], room: usize) -> String {
        let mut out =
            format!("{MARK}\n### {}\n\n{} → {}\n\n", self.summary(), code(&self.sides[0]), code(&self.sides[1]));
        self.fleet_news(MOST_CLUSTERS, &code).for_each(|(_, news)| _ = writeln!(out, "{news}\n"));
        out += &self.consequence_list(room);
        out += &self.left_out_list(room);
        let row = |section: &Section<'_>| {
            let cell =
                |action| Some(section.counts().of(action)).filter(|count| *count > 0).map(|count| count.to_string());
            let counts = Action::ALL.map(|action| cell(action).unwrap_or_default()).join(" | ");
            let clusters = self.cluster_list(&section.clusters, MOST_CLUSTERS, &code);
            format!("| {} | {clusters} | {counts} |\n", self.application_list(section, MOST_CLUSTERS, &code))
        };
        if sections.len() > 1 || (self.is_summary_only && !sections.is_empty()) {
            let rows =
                fitting(&sections.iter().map(row).collect::<Vec<_>>(), room, |rest| format!("| … and {rest} more |\n"));
            _ = writeln!(out, "| Application | On | Changed | Added | Removed |\n|---|---|--:|--:|--:|\n{rows}");
        }
        out
    }

    /// The consequences in a box, and for a summary the images that change.
    fn consequence_list(&self, room: usize) -> String {
        let style = Style {
            plain: &|text| markdown_text(&clipped(text, LONGEST_NAME)),
            name: &code,
            code: &code,
            most: MOST_CLUSTERS,
        };
        let lines = self.consequence_lines(if room == usize::MAX { usize::MAX } else { LINES_OF_A_KIND }, style);
        let item = |ConsequenceLine { kind, text }: &ConsequenceLine| format!("> - **{}**: {text}\n", kind.name());
        let items: Vec<String> = lines.iter().map(item).collect();

        let mut out = String::new();
        if let Some(worst) = lines.first() {
            let alert = if worst.kind.is_grave() { "CAUTION" } else { "WARNING" };
            let list = fitting(&items, room, |rest| format!("> - … and {rest} more\n"));
            _ = writeln!(out, "> [!{alert}]\n> **Consequences:** {}\n{list}", self.consequence_counts());
        }
        if let Some(line) = self.unchecked_line(style) {
            _ = writeln!(out, "{line}\n");
        }
        let images: Vec<String> = self.image_lines(style).iter().map(|line| format!("- {line}\n")).collect();
        if self.is_summary_only && !images.is_empty() {
            _ = writeln!(out, "**Images**\n{}", fitting(&images, room, |rest| format!("- … and {rest} more\n")));
        }
        out
    }

    /// What was not compared, and the notes. It starts closed unless the change breaks or touches something of that.
    fn left_out_list(&self, room: usize) -> String {
        let items = self.left_out_items(MOST_CLUSTERS, &code);
        let line = |item: &LeftOutItem| format!("- {}: **{}**. {}\n", item.places.join("; "), item.verdict, item.cause);
        let list =
            fitting(&items.iter().map(line).collect::<Vec<_>>(), room, |rest| format!("- … and {rest} more causes\n"));

        let mut out = String::new();
        let headline = self.left_out_headline();
        if items.iter().any(|item| item.is_failure) {
            let quoted: String = list.lines().map(|line| format!("> {line}\n")).collect();
            _ = writeln!(out, "> [!CAUTION]\n> **{headline}**\n{quoted}");
        } else if !items.is_empty() {
            _ = writeln!(out, "<details><summary>{headline}</summary>\n\n{list}\n</details>\n");
        }

        let notes: Vec<String> = self.notes.keys().map(|note| format!("> - {}\n", code(note))).collect();
        if !notes.is_empty() {
            _ = writeln!(out, "> [!NOTE]\n{}", fitting(&notes, room, |rest| format!("> - … and {rest} more\n")));
        }
        out
    }

    fn body(&self, sections: &[Section<'_>], cut: (usize, usize), room: usize, is_full: bool) -> (String, Cuts) {
        const END: &str = "</details>\n\n";
        let lines: usize = self.pool.changes.iter().map(|shared| shown_lines(&shared.change, is_full)).sum();
        let mut out = String::new();
        let mut cuts = Cuts::default();
        for section in sections {
            let start = self.opening(section, lines <= SHORT_REPORT);
            let mut blocks = String::new();
            for shared in &section.changes {
                let (block, lines, line_ends) = block(&shared.change, cut, is_full);
                if out.len() + start.len() + blocks.len() + block.len() + END.len() > room {
                    cuts.changes += 1;
                    continue;
                }
                blocks += &block;
                cuts.lines += lines;
                cuts.line_ends += line_ends;
            }
            if !blocks.is_empty() {
                out.extend([&*start, &blocks, END]);
            }
        }
        (out, cuts)
    }

    fn opening(&self, section: &Section<'_>, is_open: bool) -> String {
        let open = if is_open { " open" } else { "" };
        let application = self.application_list(section, MOST_CLUSTERS, &code);
        let clusters = self.cluster_list(&section.clusters, MOST_CLUSTERS, &code);
        let occasion = self.occasion(section).map(|occasion| format!(" ({occasion})")).unwrap_or_default();
        format!("<details{open}><summary><b>{application}</b> on {clusters}{occasion}</summary>\n\n")
    }
}

/// As many of the lines as fit, and then one about the rest.
fn fitting(lines: &[String], room: usize, rest: impl Fn(usize) -> String) -> String {
    let mut out = String::new();
    for (index, line) in lines.iter().enumerate() {
        if out.len() + line.len() > room {
            return out + &rest(lines.len() - index);
        }
        out += line;
    }
    out
}

/// An object that is removed or folded is only named.
fn shown_lines(change: &ObjectChange, is_full: bool) -> usize {
    if (change.action == Action::Removed || change.is_folded) && !is_full { 0 } else { change.outline.lines.len() }
}

/// A change, with the number of lines and of ends of lines that it lacks.
fn block(change: &ObjectChange, (most_lines, longest): (usize, usize), is_full: bool) -> (String, usize, usize) {
    let causes =
        if change.causes.is_empty() { String::new() } else { format!(" by {}", code(&edited::phrase(&change.causes))) };
    let folded = (change.is_folded && !is_full).then(|| change.fold_note());
    let remark = change.remark(&code).or(folded).map(|remark| format!(" ({remark})")).unwrap_or_default();
    let title = format!("{} **{}**{remark}{causes}\n\n", code(&change.title()), change.action.word());
    let lines = mark(&change.outline.lines[..shown_lines(change, is_full)], !is_full);
    let mut text = String::new();
    let mut line_ends = 0;
    let rest = lines.len().saturating_sub(most_lines);
    // No line can close the fence: one that starts with a backtick is embedded text, four columns in or more.
    for Marked { sign, start, changed, end } in lines.iter().take(most_lines) {
        let line = format!("{} {start}{changed}{end}", sign.symbol());
        line_ends += usize::from(line.len() > longest);
        _ = writeln!(text, "{}", clipped(&line, longest));
    }
    if rest > 0 {
        _ = writeln!(text, "@@ {} @@", counted(rest, "more line"));
    }
    (if text.is_empty() { title } else { format!("{title}```diff\n{text}```\n\n") }, rest, line_ends)
}

impl Cuts {
    fn note(&self) -> String {
        let parts = [
            (self.changes, format!("the diffs of {}", counted(self.changes, "object"))),
            (self.lines, format!("{} of long diffs", counted(self.lines, "line"))),
            (self.line_ends, format!("the ends of {}", counted(self.line_ends, "long line"))),
        ];
        let parts: Vec<String> = parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, part)| part).collect();
        if parts.is_empty() {
            return String::new();
        }
        format!("> [!NOTE]\n> Cut to fit a comment: {}. `pattern diff -o html` has everything.\n\n", parts.join("; "))
    }
}
