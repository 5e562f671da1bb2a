//! One page that needs nothing else: a grid of clusters by applications, which opens into the diffs.
//!
//! All of it is in the markup, and the script only hides what was not chosen. The page's policy lets no other
//! script run and nothing load.

mod grid;

use std::fmt::Write;

use data_encoding::BASE64;
use sha2::{Digest, Sha256};

use super::edited;
use super::objects::{Action, ObjectChange};
use super::outline::Sign;
use super::overview::{ConsequenceLine, Style};
use super::wording::{Marked, mark};
use super::{Report, Section};
use crate::fleet::counted;
use crate::inspect::escape::markup;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const MOST_CLUSTERS: usize = 5;
/// Longer diffs, and removed objects, start closed.
const LONGEST_OPEN_DIFF: usize = 60;

fn code(name: &str) -> String {
    format!("<code>{}</code>", markup(name))
}

impl Report {
    pub fn to_html(&self) -> String {
        let sections = self.sections();
        let summary = self.summary();
        // A checkout may have changed the line ends, and a browser hashes the script with plain ones.
        let script = SCRIPT.replace("\r\n", "\n");
        let hash = BASE64.encode(&Sha256::digest(&script));
        let mut out = format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" \
             content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{summary} · pattern diff</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n\
             <header>\n<p class=\"sides\"><b>pattern diff</b> {} → {}</p>\n<h1>{summary}</h1>\n",
            code(&self.sides[0]),
            code(&self.sides[1]),
        );
        for (action, news) in self.fleet_news(MOST_CLUSTERS, &code) {
            _ = writeln!(out, "<p class=\"news {}\">{news}</p>", action.word());
        }
        out += "</header>\n";
        self.write_consequences(&mut out);
        self.write_left_out_list(&mut out);
        self.write_grid(&mut out, &sections);
        let sections = if self.is_summary_only { Vec::new() } else { sections };
        if !sections.is_empty() {
            out += "<nav hidden><p id=\"shown\" aria-live=\"polite\"></p><a id=\"all\" href=\"#all\">Show all</a>\
                    <input type=\"search\" placeholder=\"Filter by any text\" aria-label=\"Filter by any text\"></nav>\n";
        }
        out += "<main>\n";
        sections.iter().for_each(|section| self.write_section(&mut out, section));
        _ = write!(out, "</main>\n<script>{script}</script>\n</body>\n</html>\n");
        out
    }

    /// The consequences in a box, then the images that change.
    fn write_consequences(&self, out: &mut String) {
        let style = Style { plain: &markup, name: &code, code: &code, most: MOST_CLUSTERS };
        let lines = self.consequence_lines(usize::MAX, style);
        let tone = |line: &ConsequenceLine| if line.kind.is_grave() { "removed" } else { "changed" };
        if let Some(worst) = lines.first() {
            _ = writeln!(
                out,
                "<aside class=\"{}\"><p><b>Consequences:</b> {}</p>\n<ul>",
                tone(worst),
                self.consequence_counts()
            );
            for line in &lines {
                _ = writeln!(
                    out,
                    "<li><span class=\"tag {}\">{}</span> {}</li>",
                    tone(line),
                    line.kind.name(),
                    line.text
                );
            }
            *out += "</ul></aside>\n";
        }
        if let Some(line) = self.unchecked_line(style) {
            _ = writeln!(out, "<p class=\"news quiet\">{line}</p>");
        }
        for line in self.image_lines(style).iter().filter(|_| self.is_summary_only) {
            _ = writeln!(out, "<p class=\"news\">Image {line}</p>");
        }
    }

    /// What was not compared, and the notes. It starts closed unless the change breaks or touches something of that.
    fn write_left_out_list(&self, out: &mut String) {
        let items = self.left_out_items(MOST_CLUSTERS, &code);
        if !items.is_empty() {
            let state = if items.iter().any(|item| item.is_failure) { " removed\" open" } else { " changed\"" };
            _ = writeln!(out, "<details class=\"left-out{state}><summary>{}</summary><ul>", self.left_out_headline());
            for item in &items {
                _ = writeln!(out, "<li><b>{}</b>: {}<br>{}</li>", item.verdict, item.cause, item.places.join("<br>"));
            }
            *out += "</ul></details>\n";
        }
        for note in self.notes.keys() {
            _ = writeln!(out, "<p class=\"news changed\">Note: {}</p>", markup(note));
        }
    }

    fn write_section(&self, out: &mut String, section: &Section<'_>) {
        let application = self.application_list(section, MOST_CLUSTERS, &markup);
        let clusters = self.cluster_list(&section.clusters, MOST_CLUSTERS, &code);
        let occasion =
            self.occasion(section).map(|text| format!(" <span class=\"tag\">{text}</span>")).unwrap_or_default();
        _ = writeln!(out, "<section>\n<h2><b>{application}</b> on {clusters}{occasion}</h2>");
        if section.clusters.len() > MOST_CLUSTERS {
            let count = counted(section.clusters.len(), self.noun);
            let all = self.cluster_list(&section.clusters, usize::MAX, &markup);
            _ = writeln!(out, "<details class=\"clusters\"><summary>The {count}</summary>{all}</details>");
        }
        if section.columns.len() > MOST_CLUSTERS {
            let count = counted(section.columns.len(), "application");
            let all = self.application_list(section, usize::MAX, &markup);
            _ = writeln!(out, "<details class=\"clusters\"><summary>The {count}</summary>{all}</details>");
        }
        section.changes.iter().for_each(|shared| write_change(out, &shared.change));
        *out += "</section>\n";
    }
}

fn write_change(out: &mut String, change: &ObjectChange) {
    let word = change.action.word();
    let lines = &change.outline.lines;
    let open = if change.action != Action::Removed && !change.is_folded && lines.len() <= LONGEST_OPEN_DIFF {
        " open"
    } else {
        ""
    };
    let mut note = change
        .remark(&markup)
        .or_else(|| change.is_folded.then(|| change.fold_note()))
        .unwrap_or_else(|| markup(&change.api_version));
    if !change.causes.is_empty() {
        _ = write!(note, " ← {}", markup(&edited::phrase(&change.causes)));
    }
    _ = write!(
        out,
        "<details class=\"object\"{open}><summary><span class=\"tag {word}\">{word}</span> <b>{}</b> \
         <span class=\"quiet\">{note}</span></summary><pre>",
        markup(&change.title())
    );
    for Marked { sign, start, changed, end } in mark(lines, false) {
        let element = match sign {
            Sign::Path | Sign::Context => "span",
            Sign::Removed => "del",
            Sign::Added => "ins",
        };
        let changed = if changed.is_empty() { String::new() } else { format!("<mark>{}</mark>", markup(&changed)) };
        _ = write!(out, "<{element}>{}{changed}{}</{element}>", markup(&start), markup(&end));
    }
    *out += "</pre></details>\n";
}
