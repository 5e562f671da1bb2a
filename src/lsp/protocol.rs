//! Between our places and findings and the protocol's: URIs, positions in UTF-16, and diagnostics.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::formats::url;
use crate::inspect::lint::Report;
use crate::model::secrets::Scrubber;
use crate::model::{Diagnostic, OrderedMap, Place, Result, Severity};
use crate::system::disk;
use crate::system::file_names::with_slashes;

/// The editor sends the whole text of a file at each change.
const FULL_SYNC: u8 = 1;

/// The answer to `initialize`.
pub fn capabilities() -> Json {
    json!({
        "capabilities": {
            "textDocumentSync": {"openClose": true, "change": FULL_SYNC, "save": true},
            "hoverProvider": true,
            "definitionProvider": true,
            "referencesProvider": true,
            "completionProvider": {"triggerCharacters": ["."]},
        },
        "serverInfo": {"name": "pattern", "version": env!("CARGO_PKG_VERSION")},
    })
}

/// `None` for a URI that names no file.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    let path = String::from_utf8(url::unescape(uri.strip_prefix("file://")?.as_bytes()).ok()?).ok()?;
    Some(if cfg!(windows) { path.trim_start_matches('/').into() } else { path.into() })
}

pub fn uri_of(path: &Path) -> String {
    let path = with_slashes(path);
    format!("file:///{}", String::from_utf8_lossy(&url::escape(path.trim_start_matches('/').as_bytes(), b"/")))
}

/// The file that a place lies in, unless that is in an archive or in the program itself.
pub fn file_of(place: &Place) -> Option<PathBuf> {
    let path = disk::current_path().ok()?.join(&place.source.name);
    (!place.source.is_generated && disk::is_folder(path.parent()?)).then_some(path)
}

/// The offset of a position. One past the end of its line or of the text means that end.
pub fn offset_of(text: &str, position: &Json) -> usize {
    let [line, character] = ["line", "character"].map(|key| position[key].as_u64().unwrap_or(0) as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let mut units = 0;
    let own_line = text[start..].lines().next().unwrap_or_default();
    let before = own_line.chars().take_while(|next| {
        units += next.len_utf16();
        units <= character
    });
    start + before.map(char::len_utf8).sum::<usize>()
}

/// The range of a place within its first line. A place of one byte reaches to that line's end.
fn range_of(place: &Place) -> Json {
    let line = place.whole_line().range;
    let end = if place.range.len() > 1 { place.range.end.min(line.end) } else { line.end };
    let position = |offset: usize| {
        let before = String::from_utf8_lossy(&place.source.bytes[line.start..offset.max(line.start)]);
        json!({"line": place.line() - 1, "character": before.encode_utf16().count()})
    };
    json!({"start": position(place.range.start), "end": position(end.max(place.range.start))})
}

/// The places that lie in files, each line once.
pub fn locations(places: Vec<Place>, uri: &dyn Fn(&Path) -> String) -> Json {
    let by_line = places.iter().filter_map(|place| Some(((file_of(place)?, place.line()), place)));
    let by_line: OrderedMap<(PathBuf, usize), &Place> = by_line.collect();
    by_line.iter().map(|((file, _), place)| json!({"uri": uri(file), "range": range_of(place)})).collect()
}

/// The diagnostics of each file. What has no place in any file is shown at the top of `fallback`.
pub fn diagnostics(report: Result<Report>, fallback: &Path) -> OrderedMap<PathBuf, Vec<Json>> {
    let findings: Vec<(Diagnostic, &str)> = match &report {
        Ok(report) => {
            let findings = report.findings.iter().map(|finding| {
                (report.reach(finding).into_iter().fold(finding.report.clone(), Diagnostic::note), finding.rule.name())
            });
            findings.collect()
        }
        Err(failure) => failure.all().map(|part| (part.clone(), "render-failure")).collect(),
    };

    let secrets = Scrubber::of_remembered();
    let mut by_file = OrderedMap::<PathBuf, Vec<Json>>::default();
    for (finding, rule) in &findings {
        let details = finding.diagnostic();
        let places = details.place.iter().chain(details.frames.iter().filter_map(|frame| frame.place.as_ref()));
        let mut located = places.filter_map(|place| Some((file_of(place)?, range_of(place))));
        let top = json!({"line": 0, "character": 0});
        let (file, range) = located.next().unwrap_or_else(|| (fallback.to_owned(), json!({"start": top, "end": top})));

        let lines: Vec<&str> =
            [&details.message].into_iter().chain(&details.notes).chain(&details.hints).map(String::as_str).collect();
        let severity = match finding.severity() {
            Severity::Error => 1,
            Severity::Warning => 2,
            Severity::Note => 3,
        };
        let message = secrets.scrub(&lines.join("\n"));
        let diagnostic =
            json!({"range": range, "severity": severity, "code": rule, "source": "pattern", "message": message});
        by_file.entry(file).or_default().push(diagnostic);
    }
    by_file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_in_utf_16_and_stay_inside_the_text() {
        let at =
            |line: usize, character: usize| offset_of("a\r\n😀é: 1\n", &json!({"line": line, "character": character}));
        assert_eq!([at(0, 0), at(0, 9), at(1, 2), at(1, 3), at(7, 7)], [0, 1, 7, 9, 13]);
    }

    #[test]
    fn a_path_reads_back_from_its_uri() {
        let path = Path::new("/a b/c+d/é#1.yaml");
        assert_eq!(path_of(&uri_of(path)).as_deref(), Some(path));
        assert_eq!(path_of("untitled:1"), None);
    }
}
