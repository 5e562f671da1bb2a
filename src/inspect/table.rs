//! Tables that fit a terminal. A cell that is too wide goes on in the lines below it, so nothing is cut off.

use clap::builder::styling::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::escape::visible;

const GAP: &str = "  ";
/// No column is made narrower than this, even if the table then overflows.
const NARROWEST: usize = 12;
const HEADING: Style = Style::new().bold();

/// Headings, and rows with one cell for each.
pub struct Table {
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// The aligned text, without the columns that are empty in every row. With no `width`, each row is one line.
    pub fn to_text(&self, width: Option<usize>) -> String {
        let is_used = |column: &usize| self.rows.iter().any(|row| !row[*column].is_empty());
        let columns: Vec<usize> = (0..self.headings.len()).filter(is_used).collect();

        let headings: Vec<String> = columns.iter().map(|column| self.headings[*column].to_owned()).collect();
        let shown = |row: &Vec<String>| columns.iter().map(|column| visible(&row[*column])).collect::<Vec<_>>();
        let rows: Vec<Vec<String>> = self.rows.iter().map(shown).collect();

        let widest = |column: usize| rows.iter().chain([&headings]).map(|row| row[column].width()).max().unwrap_or(0);
        let mut widths: Vec<usize> = (0..columns.len()).map(widest).collect();
        if let Some(width) = width {
            narrow(&mut widths, width.saturating_sub(GAP.len() * columns.len().saturating_sub(1)));
        }

        let mut text = format!("{HEADING}{}{HEADING:#}\n", lines_of(&headings, &widths).trim_end());
        text.extend(rows.iter().map(|row| lines_of(row, &widths)));
        text
    }
}

/// Takes from the widest columns until all fit into `room`.
fn narrow(widths: &mut [usize], room: usize) {
    let total_at = |most: usize| widths.iter().map(|width| most.min(*width)).sum::<usize>();
    let most = (NARROWEST..=room).rev().find(|most| total_at(*most) <= room).unwrap_or(NARROWEST);
    widths.iter_mut().for_each(|width| *width = most.min(*width));
}

fn lines_of(row: &[String], widths: &[usize]) -> String {
    let cells: Vec<Vec<&str>> = row.iter().zip(widths).map(|(cell, width)| folded(cell, *width)).collect();
    let mut text = String::new();
    for index in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
        let mut line = String::new();
        for (cell, width) in cells.iter().zip(widths) {
            let part = cell.get(index).copied().unwrap_or_default();
            line.extend([part, &" ".repeat(width.saturating_sub(part.width())), GAP]);
        }
        text.extend([line.trim_end(), "\n"]);
    }
    text
}

/// The lines of a cell. They end after a space, a comma or a slash where that is possible.
fn folded(mut rest: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        let mut taken = 0;
        let overflows = |(_, character): &(usize, char)| {
            taken += character.width().unwrap_or(0);
            taken > width
        };
        let Some((end, _)) = rest.char_indices().find(overflows) else { break };
        let end = rest[..end].rfind([' ', ',', '/']).map_or(end, |at| at + 1);
        lines.push(rest[..end].trim_end());
        rest = rest[end..].trim_start();
    }
    lines.push(rest);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(rows: &[[&str; 3]], width: Option<usize>) -> String {
        let rows = rows.iter().map(|row| row.map(String::from).into()).collect();
        let table = Table { headings: vec!["NAME", "NOTE", "CLUSTERS"], rows };
        anstream::adapter::strip_str(&table.to_text(width)).to_string()
    }

    #[test]
    fn an_empty_column_goes_and_wide_characters_line_up() {
        assert_eq!(
            text(&[["東京", "", "a"], ["oslo", "", "b\x1b"]], None),
            "NAME  CLUSTERS\n東京  a\noslo  b\\u{1b}\n"
        );
    }

    #[test]
    fn the_widest_cell_is_folded() {
        let folded = text(&[["web", "", "amsterdam, berlin, copenhagen"]], Some(26));
        assert_eq!(folded, "NAME  CLUSTERS\nweb   amsterdam, berlin,\n      copenhagen\n");
    }
}
