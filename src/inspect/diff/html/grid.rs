//! The grid of clusters by applications, whose cells open their diffs.
//!
//! A small fleet has a row for each cluster and a column for each application. A large one would be too wide for that,
//! so it is turned: it has a row for each application that the change affects, and only counts the others.

use std::fmt::Write;

use crate::fleet::counted;
use crate::inspect::diff::objects::Action;
use crate::inspect::diff::{Counts, Report, Section};
use crate::inspect::escape::markup;
use crate::model::{FastMap, OrderedMap};

/// With more applications than this, the grid is turned.
const MOST_COLUMNS: usize = 12;

/// A row or a column: one application, or the clusters to which exactly the same happens.
struct Line {
    /// The position of the application, or of the first of the clusters.
    index: usize,
    /// What its links start with.
    id: String,
    label: String,
    /// All of its names, for a tooltip.
    title: String,
    /// Says that the clusters come or go.
    tag: String,
    /// The positions on the page of the sections that hit it.
    sections: Vec<usize>,
}

struct Grid<'a> {
    report: &'a Report,
    /// The sections of each cluster and application.
    sections_at: FastMap<(usize, usize), Vec<usize>>,
}

impl Report {
    pub(super) fn write_grid(&self, out: &mut String, sections: &[Section<'_>]) {
        let mut grid = Grid { report: self, sections_at: FastMap::default() };
        for (index, section) in sections.iter().enumerate() {
            for place in section.places {
                grid.sections_at.entry((place.cluster, place.column)).or_default().push(index);
            }
        }

        let mut applications = self.application_lines(sections);
        if applications.len() <= MOST_COLUMNS {
            let clusters = grid.cluster_lines(&applications);
            return write_table(out, "grid", self.noun, &clusters, &applications, &|row, column| {
                grid.cell(row, column)
            });
        }

        applications.retain(|application| !application.sections.is_empty());
        if !applications.is_empty() {
            let clusters = grid.cluster_lines(&applications);
            write_table(out, "grid large", "application", &applications, &clusters, &|row, column| {
                grid.cell(column, row)
            });
        }
        let others = counted(self.columns.len() - applications.len(), "application");
        _ = writeln!(out, "<p class=\"below-grid\">Not in the grid: {others} with no change to show.</p>");
    }

    /// Those with changes first.
    fn application_lines(&self, sections: &[Section<'_>]) -> Vec<Line> {
        let line = |(index, name): (usize, &String)| Line {
            index,
            id: format!("a{index}"),
            label: markup(name),
            title: markup(name),
            tag: String::new(),
            sections: Vec::new(),
        };
        let mut lines: Vec<Line> = self.columns.keys().enumerate().map(line).collect();
        for (position, section) in sections.iter().enumerate() {
            section.columns.iter().for_each(|column| lines[*column].sections.push(position));
        }
        lines.sort_by_key(|line| line.sections.is_empty());
        lines
    }
}

impl Grid<'_> {
    fn sections_at(&self, cluster: usize, column: usize) -> &[usize] {
        self.sections_at.get(&(cluster, column)).map_or(&[], Vec::as_slice)
    }

    /// Clusters that look the same in all of `applications` share a line. Those with changes come first.
    fn cluster_lines(&self, applications: &[Line]) -> Vec<Line> {
        let mut alike = OrderedMap::<_, Vec<usize>>::default();
        for (cluster, row) in self.report.clusters.iter().enumerate() {
            let state = |application: &Line| {
                let column = application.index;
                (row.cell(column).map(|cell| cell.action), row.left_out.get(&column), self.sections_at(cluster, column))
            };
            alike.entry((row.action, applications.iter().map(state).collect::<Vec<_>>())).or_default().push(cluster);
        }

        let mut lines = Vec::new();
        for ((action, states), clusters) in alike {
            let mut sections: Vec<usize> = states.iter().flat_map(|(.., sections)| *sections).copied().collect();
            sections.sort_unstable();
            sections.dedup();
            lines.push(Line {
                index: clusters[0],
                id: String::new(),
                label: self.report.cluster_list(&clusters, 2, &markup),
                title: self.report.cluster_list(&clusters, usize::MAX, &markup),
                tag: tag(action),
                sections,
            });
        }
        lines.sort_by_key(|line| line.sections.is_empty());
        lines.iter_mut().enumerate().for_each(|(position, line)| line.id = format!("c{position}"));
        lines
    }

    fn cell(&self, clusters: &Line, application: &Line) -> String {
        let row = &self.report.clusters[clusters.index];
        if let Some(reason) = row.left_out.get(&application.index) {
            return format!("<td class=\"unknown\" title=\"not compared: {}\">?</td>", reason.name());
        }
        match row.cell(application.index) {
            None => "<td class=\"absent\" title=\"not deployed here\"></td>".into(),
            Some(cell) if cell.counts.is_zero() => "<td class=\"same\" title=\"no change\">·</td>".into(),
            Some(cell) => {
                let id = format!("{}{}", clusters.id, application.id);
                let label = format!("{} on {}", application.label, clusters.label);
                format!(
                    "<td>{}</td>",
                    link(&id, self.sections_at(clusters.index, application.index), &label, &badges(cell.counts))
                )
            }
        }
    }
}

fn write_table(
    out: &mut String,
    class: &str,
    corner: &str,
    rows: &[Line],
    columns: &[Line],
    cell: &dyn Fn(&Line, &Line) -> String,
) {
    let heading = |line: &Line, scope: &str| {
        let link = link(&line.id, &line.sections, &line.label, &line.label);
        format!("<th scope=\"{scope}\" title=\"{}\">{link}{}</th>", line.title, line.tag)
    };

    _ = write!(out, "<div class=\"{class}\"><table>\n<thead><tr><th class=\"corner\">{corner}</th>");
    out.extend(columns.iter().map(|column| heading(column, "col")));
    *out += "</tr></thead>\n<tbody>\n";
    for row in rows {
        _ = write!(out, "<tr>{}", heading(row, "row"));
        out.extend(columns.iter().map(|column| cell(row, column)));
        *out += "</tr>\n";
    }
    *out += "</tbody></table></div>\n";
}

/// A link that narrows the page to some sections; plain text if there are none.
fn link(id: &str, sections: &[usize], label: &str, content: &str) -> String {
    if sections.is_empty() {
        return format!("<span class=\"quiet\">{content}</span>");
    }
    let sections: Vec<String> = sections.iter().map(usize::to_string).collect();
    format!("<a href=\"#{id}\" data-sections=\"{}\" data-label=\"{label}\">{content}</a>", sections.join(" "))
}

fn tag(action: Action) -> String {
    match action {
        Action::Changed => String::new(),
        _ => format!(" <span class=\"tag {0}\">{0}</span>", action.word()),
    }
}

fn badges(counts: Counts) -> String {
    let badge = |action: Action| {
        let count = counts.of(action);
        let title = format!("{} {}", counted(count, "object"), action.word());
        format!("<span class=\"badge {}\" title=\"{title}\">{}{count}</span>", action.word(), action.symbol())
    };
    Action::ALL.into_iter().filter(|action| counts.of(*action) > 0).map(badge).collect()
}
