//! Turns errors and warnings into text for a person: the message, the line at fault, the way there, and hints.
//!
//! A report stays short whatever the input: a runaway chart must not flood the terminal.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::model::error::Frame;
use crate::model::{Error, FastSet, Place};

const LONGEST_MESSAGE: usize = 3_000;
const LONGEST_FRAME: usize = 200;
/// Of a long line, this many bytes are shown on each side of the fault.
const LINE_CONTEXT: usize = 100;
/// Of a long chain, this many frames are shown at each end.
const FRAMES_AT_EACH_END: usize = 6;

pub fn warnings(warnings: &[Error]) {
    let mut seen = FastSet::default();
    for warning in warnings.iter().filter(|warning| seen.insert(warning.to_string())) {
        emit(&render(warning, Level::WARNING));
    }
}

pub fn failure(error: &Error) {
    let reports: Vec<String> = error.all().map(|error| render(error, Level::ERROR)).collect();
    emit(&reports.join("\n\n"));
}

fn emit(report: &str) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{report}");
}

fn render(error: &Error, level: Level<'static>) -> String {
    let diagnostic = error.diagnostic();
    let message = printable(&diagnostic.message, LONGEST_MESSAGE);
    let mut group = Group::with_title(level.primary_title(message.trim()));
    if let Some(place) = &diagnostic.place {
        group = group.element(snippet(place));
    }
    let frames = chain(&diagnostic.frames).into_iter().map(|line| Level::NOTE.no_name().message(line));
    let notes = diagnostic.notes.iter().map(|note| Level::NOTE.message(printable(note, LONGEST_MESSAGE)));
    let hints =
        diagnostic.hints.iter().map(|hint| Level::HELP.with_name("hint").message(printable(hint, LONGEST_MESSAGE)));
    Renderer::styled().render(&[group.elements(frames).elements(notes).elements(hints)])
}

fn snippet(place: &Place) -> Snippet<'static, annotate_snippets::Annotation<'static>> {
    let (bytes, start) = (&place.source.bytes, place.range.start);
    let line_start = memchr::memrchr(b'\n', &bytes[..start]).map_or(0, |at| at + 1);
    let line_end = memchr::memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |length| start + length);
    let end = place.range.end.min(line_end).min(start + LINE_CONTEXT);
    let text = |range: std::ops::Range<usize>| String::from_utf8_lossy(&bytes[range]).into_owned();
    let context = if place.source.is_generated { 0 } else { LINE_CONTEXT };
    let before = text(line_start.max(start.saturating_sub(context))..start);
    let (marked, after) = (text(start..end), text(end..line_end.min(end + context)));
    let span = before.len()..before.len() + marked.len();
    Snippet::source([before, marked, after].concat())
        .line_start(place.line())
        .path(printable(&place.source.name, LINE_CONTEXT * 10))
        .annotation(AnnotationKind::Primary.span(span))
}

fn chain(frames: &[Frame]) -> Vec<String> {
    let line = |frame: &Frame| {
        let place = frame.place.as_ref().map(|place| format!(", at {place}")).unwrap_or_default();
        format!("in {}{}", printable(&frame.what, LONGEST_FRAME), printable(&place, LONGEST_MESSAGE))
    };
    let Some(hidden) = frames.len().checked_sub(2 * FRAMES_AT_EACH_END).filter(|hidden| *hidden > 1) else {
        return frames.iter().map(line).collect();
    };
    let mut lines: Vec<String> = frames[..FRAMES_AT_EACH_END].iter().map(line).collect();
    lines.dedup();
    lines.push(format!("in {hidden} more"));
    lines.extend(frames[FRAMES_AT_EACH_END + hidden..].iter().map(line));
    lines.dedup();
    lines
}

/// The text, cut to a length, with no control character that a terminal would obey.
fn printable(text: &str, longest: usize) -> String {
    let shown = |character: char| if character.is_control() && character != '\n' { ' ' } else { character };
    let kept = &text[..text.floor_char_boundary(longest)];
    kept.chars().map(shown).chain((kept.len() < text.len()).then_some('…')).collect()
}
