//! One page that needs nothing else: a grid of clusters by applications, which opens into the diffs.
//!
//! All of it is in the markup, and the script only hides what was not chosen. The page's policy lets no other
//! script run and nothing load.

use std::fmt::Write;

use data_encoding::BASE64;
use sha2::{Digest, Sha256};

use super::objects::{Action, ObjectChange};
use super::outline::Sign;
use super::wording::{Marked, Removals, counted, mark};
use super::{Cell, Counts, Report, Section};
use crate::inspect::escape::markup;
use crate::model::OrderedMap;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const MOST_CLUSTERS: usize = 5;
/// Longer diffs, and removed objects, start closed.
const LONGEST_OPEN_DIFF: usize = 60;

/// Clusters to which exactly the same happens share a row.
struct GridRow {
    clusters: Vec<usize>,
    /// By their place on the page.
    sections: Vec<usize>,
}

fn code(name: &str) -> String {
    format!("<code>{}</code>", markup(name))
}

impl Report {
    pub fn to_html(&self) -> String {
        let (sections, summary) = (self.sections(), self.summary());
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
        self.write_removals(&mut out);
        self.write_grid(&mut out, &sections);
        if !sections.is_empty() {
            out += "<nav hidden><p id=\"shown\" aria-live=\"polite\"></p><a id=\"all\" href=\"#all\">Show all</a>\
                    <input type=\"search\" placeholder=\"Filter by any text\" aria-label=\"Filter by any text\"></nav>\n";
        }
        out += "<main>\n";
        sections.iter().for_each(|section| self.write_section(&mut out, section));
        _ = write!(out, "</main>\n<script>{script}</script>\n</body>\n</html>\n");
        out
    }

    fn write_removals(&self, out: &mut String) {
        if let Some(Removals { headline, consequence, lines }) = self.removals(MOST_CLUSTERS, &code) {
            let items = lines.join("</li>\n<li>");
            _ = writeln!(out, "<aside><p><b>{headline}</b> {consequence}</p>\n<ul><li>{items}</li></ul></aside>");
        }
    }

    /// The rows with changes first.
    fn grid_rows(&self, sections: &[Section<'_>]) -> Vec<GridRow> {
        let mut own_sections = vec![Vec::new(); self.clusters.len()];
        for (index, section) in sections.iter().enumerate() {
            section.clusters.iter().for_each(|cluster| own_sections[*cluster].push(index));
        }
        let mut rows = OrderedMap::<_, Vec<usize>>::default();
        for (index, (row, sections)) in self.clusters.iter().zip(own_sections).enumerate() {
            let cells: Vec<_> = row.cells.iter().map(|cell| (cell.column, cell.action)).collect();
            rows.entry((sections, row.action, cells)).or_default().push(index);
        }
        let mut rows: Vec<_> =
            rows.into_iter().map(|((sections, ..), clusters)| GridRow { clusters, sections }).collect();
        rows.sort_by_key(|row| row.sections.is_empty());
        rows
    }

    fn write_grid(&self, out: &mut String, sections: &[Section<'_>]) {
        let in_column = |column: usize| (0..sections.len()).filter(move |index| sections[*index].column == column);
        let mut columns: Vec<usize> = (0..self.columns.len()).collect();
        columns.sort_by_key(|column| in_column(*column).next().is_none());
        _ = write!(out, "<div class=\"grid\"><table>\n<thead><tr><th class=\"corner\">{}</th>", self.noun);
        for &column in &columns {
            let name = markup(self.column_name(column));
            _ = write!(out, "<th scope=\"col\">{}</th>", link(&format!("a{column}"), in_column(column), &name, &name));
        }
        *out += "</tr></thead>\n<tbody>\n";
        for (index, GridRow { clusters, sections: own }) in self.grid_rows(sections).iter().enumerate() {
            let (row, names) = (&self.clusters[clusters[0]], self.cluster_list(clusters, 2, &markup));
            let (all_names, tag) = (self.cluster_list(clusters, usize::MAX, &markup), tag(row.action));
            let heading = link(&format!("c{index}"), own.iter().copied(), &names, &names);
            _ = write!(out, "<tr><th scope=\"row\" title=\"{all_names}\">{heading}{tag}</th>");
            for &column in &columns {
                let chosen = own.iter().copied().filter(|index| sections[*index].column == column);
                let label = format!("{} on {names}", markup(self.column_name(column)));
                *out += &grid_cell(row.cell(column), |content| {
                    link(&format!("c{index}a{column}"), chosen, &label, content)
                });
            }
            *out += "</tr>\n";
        }
        *out += "</tbody></table></div>\n";
    }

    fn write_section(&self, out: &mut String, section: &Section<'_>) {
        let application = markup(self.application_name(section));
        let clusters = self.cluster_list(section.clusters, MOST_CLUSTERS, &code);
        let occasion =
            self.occasion(section).map(|text| format!(" <span class=\"tag\">{text}</span>")).unwrap_or_default();
        _ = writeln!(out, "<section>\n<h2><b>{application}</b> on {clusters}{occasion}</h2>");
        if section.clusters.len() > MOST_CLUSTERS {
            let (count, all) =
                (counted(section.clusters.len(), self.noun), self.cluster_list(section.clusters, usize::MAX, &markup));
            _ = writeln!(out, "<details class=\"clusters\"><summary>The {count}</summary>{all}</details>");
        }
        section.changes.iter().for_each(|shared| write_change(out, &shared.change));
        *out += "</section>\n";
    }
}

/// A link that narrows the page to some sections; plain text if there are none.
fn link(id: &str, sections: impl Iterator<Item = usize>, label: &str, content: &str) -> String {
    match sections.map(|index| index.to_string()).collect::<Vec<_>>().join(" ") {
        sections if sections.is_empty() => format!("<span class=\"quiet\">{content}</span>"),
        sections => format!("<a href=\"#{id}\" data-sections=\"{sections}\" data-label=\"{label}\">{content}</a>"),
    }
}

fn tag(action: Action) -> String {
    if action == Action::Changed {
        String::new()
    } else {
        format!(" <span class=\"tag {0}\">{0}</span>", action.word())
    }
}

fn grid_cell(cell: Option<&Cell>, link: impl FnOnce(&str) -> String) -> String {
    match cell {
        None => "<td class=\"absent\" title=\"not deployed here\"></td>".into(),
        Some(cell) if cell.counts.is_zero() => "<td class=\"same\" title=\"no change\">·</td>".into(),
        Some(cell) => format!("<td>{}</td>", link(&badges(cell.counts))),
    }
}

fn badges(counts: Counts) -> String {
    let badge = |action: Action| {
        let (word, symbol, count) = (action.word(), action.symbol(), counts.of(action));
        format!("<span class=\"badge {word}\" title=\"{} {word}\">{symbol}{count}</span>", counted(count, "object"))
    };
    Action::ALL.into_iter().filter(|action| counts.of(*action) > 0).map(badge).collect()
}

fn write_change(out: &mut String, change: &ObjectChange) {
    let (word, lines) = (change.action.word(), &change.outline.lines);
    let open = if change.action != Action::Removed && lines.len() <= LONGEST_OPEN_DIFF { " open" } else { "" };
    let note = change.remark(&markup).unwrap_or_else(|| markup(&change.api_version));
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
        let changed = if changed.is_empty() { String::new() } else { format!("<mark>{}</mark>", markup(changed)) };
        _ = write!(out, "<{element}>{}{changed}{}</{element}>", markup(&start), markup(&end));
    }
    *out += "</pre></details>\n";
}
