//! The key at the editor's cursor. Only indentation and spelling count, so the rest of the file may be broken.

use std::ops::Range;
use std::path::Path;

use crate::inspect::key::{Key, Step};

/// How a template starts a key: in Go, and in Jinja.
const STARTS_OF_KEYS: [&str; 2] = [".Values.", "values."];

/// A position in an open file.
pub struct Cursor<'a> {
    pub file: &'a Path,
    text: &'a str,
    offset: usize,
}

/// One line of YAML, as far as it tells where it stands in its document.
struct Line<'a> {
    /// The column of each dash that starts an item.
    dashes: Vec<usize>,
    /// The column of what follows the dashes.
    column: usize,
    key: Option<&'a str>,
}

impl<'a> Line<'a> {
    fn of(text: &'a str) -> Line<'a> {
        let mut dashes = Vec::new();
        let mut rest = text.trim_start();
        while let Some(after) = rest.strip_prefix('-').filter(|after| after.is_empty() || after.starts_with(' ')) {
            dashes.push(text.len() - rest.len());
            rest = after.trim_start();
        }
        let key = rest.split_once(": ").map(|(key, _)| key).or(rest.trim_end().strip_suffix(':'));
        Line { dashes, column: text.len() - rest.len(), key: key.map(|key| key.trim().trim_matches(['"', '\''])) }
    }
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a Path, text: &'a str, offset: usize) -> Cursor<'a> {
        Cursor { file, text, offset }
    }

    pub fn is_in_template(&self) -> bool {
        self.file.parent().is_some_and(|folder| folder.iter().any(|name| name == "templates"))
    }

    fn line_range(&self) -> Range<usize> {
        let start = self.text[..self.offset].rfind('\n').map_or(0, |line_break| line_break + 1);
        start..self.text[self.offset..].find('\n').map_or(self.text.len(), |length| self.offset + length)
    }

    /// Counted from one.
    pub fn line(&self) -> usize {
        self.text[..self.offset].matches('\n').count() + 1
    }

    /// A YAML file without the cursor's line. A template may need that line to close its blocks, so it has none.
    pub fn text_without_line(&self) -> Option<String> {
        let line = self.line_range();
        (!self.is_in_template()).then(|| [&self.text[..line.start], &self.text[line.end..]].concat())
    }

    /// The key that the cursor is on.
    pub fn key(&self) -> Option<Key> {
        if let Some(names) = self.names_in_expression(true) {
            return Some(Key(names
                .into_iter()
                .filter(|name| !name.is_empty())
                .map(|name| Step::Key(name.into()))
                .collect()));
        }
        let own = Line::of(&self.text[self.line_range()]).key.filter(|_| !self.is_in_template())?;
        Some(self.holder_in_yaml().with(Step::Key(own.into())))
    }

    /// The map in which a key is being typed.
    pub fn holder(&self) -> Option<Key> {
        if let Some(names) = self.names_in_expression(false) {
            return Some(Key(names[..names.len() - 1].iter().map(|name| Step::Key((*name).into())).collect()));
        }
        let is_at_key = !self.text[self.line_range().start..self.offset].contains(':');
        (is_at_key && !self.is_in_template()).then(|| self.holder_in_yaml())
    }

    /// The names of `.Values.a.b` up to the cursor, and with `to_end` up to the end of the name that it is on.
    fn names_in_expression(&self, to_end: bool) -> Option<Vec<&'a str>> {
        let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
        let start =
            self.text[..self.offset].trim_end_matches(|character| is_in_name(character) || character == '.').len();
        let rest = &self.text[self.offset..];
        let end = self.offset + if to_end { rest.len() - rest.trim_start_matches(is_in_name).len() } else { 0 };

        let line_before = &self.text[self.line_range().start..start];
        let is_in_tag = self.is_in_template() || line_before.contains("{{") || line_before.contains("{%");
        let chain = &self.text[start..end];
        let (_, names) = STARTS_OF_KEYS.iter().find_map(|start| chain.split_once(start)).filter(|_| is_in_tag)?;
        Some(names.split('.').collect())
    }

    /// The path of the map that the cursor's line belongs to, from the lines above it that are indented less.
    fn holder_in_yaml(&self) -> Key {
        let line = self.line_range();
        let own = Line::of(&self.text[line.clone()]);
        let above = self.text[..line.start].lines().rev().take_while(|text| !text.starts_with("---"));
        let above = above.filter(|text| !text.trim().is_empty() && !text.trim_start().starts_with(['#', '{']));

        // Innermost first. While the last step is a position, `column` is that of its dash.
        let mut steps = Vec::new();
        let mut column = own.column;
        for (index, line) in [own].into_iter().chain(above.map(Line::of)).enumerate() {
            let is_in_list = matches!(steps.last(), Some(Step::Index(_)));
            if let Some(Step::Index(position)) = steps.last_mut().filter(|_| line.dashes.contains(&column)) {
                *position += 1;
            } else if let Some(key) = line.key.filter(|_| index > 0 && line.column < column + usize::from(is_in_list)) {
                steps.push(Step::Key(key.into()));
                column = line.column;
            }
            for dash in line.dashes.iter().rev() {
                if *dash < column {
                    steps.push(Step::Index(0));
                    column = *dash;
                }
            }
        }
        steps.reverse();
        Key(steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The key and the holder at the `|` of a text.
    fn at(file: &str, text: &str) -> [Option<String>; 2] {
        let clean = text.replace('|', "");
        let cursor = Cursor::new(Path::new(file), &clean, text.find('|').unwrap());
        [cursor.key(), cursor.holder()].map(|key| key.map(|key| key.to_string()))
    }

    #[test]
    fn a_key_of_a_values_file_is_found_by_indentation() {
        let key = |text| at("values.yaml", text)[0].clone().unwrap();
        assert_eq!(key("a:\n  x: [broken\n  # c: 1\n  b|: 1"), "a.b");
        assert_eq!(key("a:\n- n: 1\n  m: 2\n- n: 2\n  'm|': 3"), "a[1].m");
        assert_eq!(key("a:\n  b:\n    - x\n    - k|: 1\n"), "a.b[1].k");
        assert_eq!(at("values.yaml", "a:\n  b:\n    c: 1\n  re|"), [None, Some("a".into())]);
    }

    #[test]
    fn a_key_of_a_template_ends_at_the_cursor_s_name() {
        assert_eq!(at("templates/t.yaml", "a: {{ $.Values.im|age.tag }}"), [Some("image".into()), Some(String::new())]);
        assert_eq!(at("templates/t.j2", "a: {{ values.image.| }}"), [Some("image".into()), Some("image".into())]);
        assert_eq!(at("templates/t.yaml", "a|: {{ .Values.b }}"), [None, None]);
    }
}
