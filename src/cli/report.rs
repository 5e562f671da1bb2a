//! Turns errors and warnings into text for a person: the message, the line at fault, the way there, and hints.
//!
//! A report stays short whatever the input: a runaway chart must not flood the terminal. It shows nothing that
//! was decrypted or fetched from Vault.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};

use crate::model::secrets::Scrubber;
use crate::model::{Diagnostic, Error, FastSet, Frame, Place, Severity};

const LONGEST_MESSAGE: usize = 3_000;
const LONGEST_FRAME: usize = 200;
/// Of a long line, this many bytes are shown on each side of the fault.
const LINE_CONTEXT: usize = 100;
/// Of a long chain, this many frames are shown at each end.
const FRAMES_AT_EACH_END: usize = 6;

/// Prints each distinct warning once, on standard error.
pub fn warnings(warnings: &[Diagnostic]) {
    if warnings.is_empty() {
        return;
    }
    let mut seen = FastSet::default();
    let secrets = Scrubber::of_remembered();
    for warning in warnings.iter().filter(|warning| seen.insert(warning.to_string())) {
        emit(&render(warning, level(warning.severity().min(Severity::Warning)), &secrets));
    }
}

/// Reports that each have the name of a rule, with an empty line after each.
pub fn findings(all: impl Iterator<Item = (Diagnostic, &'static str)>) -> String {
    let secrets = Scrubber::of_remembered();
    all.map(|(finding, rule)| render_as(&finding, level(finding.severity()), Some(rule), &secrets) + "\n\n").collect()
}

fn level(severity: Severity) -> Level<'static> {
    match severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    }
}

/// Prints an error, with any others that it carries, on standard error.
pub fn failure(error: &Error) {
    let secrets = Scrubber::of_remembered();
    let reports: Vec<String> = error.all().map(|error| render(error, Level::ERROR, &secrets)).collect();
    emit(&reports.join("\n\n"));
}

/// An error or a warning as text with no colours and no `error:` in front.
pub fn plain(error: &Error) -> String {
    let secrets = Scrubber::of_remembered();
    let reports: Vec<String> = error.all().map(|error| render(error, Level::ERROR.no_name(), &secrets)).collect();
    strip_str(&reports.join("\n\n")).to_string()
}

/// Coloured text as standard output should get it: plain unless that is a terminal and `NO_COLOR` is unset.
pub fn for_stdout(text: &str) -> Vec<u8> {
    match AutoStream::choice(&std::io::stdout()) {
        ColorChoice::Never => strip_str(text).to_string().into(),
        _ => text.into(),
    }
}

fn emit(report: &str) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{report}");
}

fn render(error: &Error, level: Level<'static>, secrets: &Scrubber) -> String {
    render_as(error, level, None, secrets)
}

fn render_as(error: &Error, level: Level<'static>, rule: Option<&str>, secrets: &Scrubber) -> String {
    let shown = |text: &str| without_secrets(text, LONGEST_MESSAGE, secrets);
    let diagnostic = error.diagnostic();
    let message = shown(&diagnostic.message);
    let mut group =
        Group::with_title(rule.into_iter().fold(level.primary_title(message.trim()), |title, rule| title.id(rule)));
    if let Some(place) = &diagnostic.place {
        group = group.element(snippet(place, secrets));
    }
    let frames = chain(&diagnostic.frames, secrets).into_iter().map(|line| Level::NOTE.no_name().message(line));
    let notes = diagnostic.notes.iter().map(|note| Level::NOTE.message(shown(note)));
    let hints = diagnostic.hints.iter().map(|hint| Level::HELP.with_name("hint").message(shown(hint)));
    Renderer::styled().render(&[group.elements(frames).elements(notes).elements(hints)])
}

/// The line at fault, with the place marked.
fn snippet(place: &Place, secrets: &Scrubber) -> Snippet<'static, annotate_snippets::Annotation<'static>> {
    let text = |range: std::ops::Range<usize>| String::from_utf8_lossy(&place.source.bytes[range]).into_owned();
    let whole_line = place.whole_line().range;
    let start = place.range.start;
    let end = place.range.end.min(whole_line.end).min(start + LINE_CONTEXT);
    let back = |most: usize| whole_line.start.max(start.saturating_sub(most));
    let ahead = |most: usize| whole_line.end.min(end + most);

    // A cut can leave a part of a secret that is too short to be known for one, so far more is searched than shown.
    let searched = text(back(LONGEST_MESSAGE)..ahead(LONGEST_MESSAGE));
    let clean = secrets.scrub(&searched);
    let (line, span) = if clean == searched {
        // Generated text may hold anything, so only the marked part of it is shown.
        let context = if place.source.is_generated { 0 } else { LINE_CONTEXT };
        let before = text(back(context)..start);
        let marked = text(start..end);
        let span = before.len()..before.len() + marked.len();
        ([before, marked, text(end..ahead(context))].concat(), span)
    } else {
        let line = if place.source.is_generated { "***".into() } else { printable(&clean, 2 * LINE_CONTEXT) };
        let span = 0..line.len();
        (line, span)
    };
    Snippet::source(line)
        .line_start(place.line())
        .path(printable(&place.source.name, LINE_CONTEXT * 10))
        .annotation(AnnotationKind::Primary.span(span))
}

/// A line for each frame. The middle of a long chain is only counted.
fn chain(frames: &[Frame], secrets: &Scrubber) -> Vec<String> {
    let line = |frame: &Frame| {
        let place = frame.place.as_ref().map(|place| format!(", at {place}")).unwrap_or_default();
        format!("in {}{}", without_secrets(&frame.what, LONGEST_FRAME, secrets), printable(&place, LONGEST_MESSAGE))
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

/// The text with its secrets hidden, and then cut to a length. A cut before that could leave a part of a secret.
fn without_secrets(text: &str, longest: usize, secrets: &Scrubber) -> String {
    let start = &text[..text.floor_char_boundary(100 * longest)];
    let clean = printable(&secrets.scrub(start), longest);
    if start.len() < text.len() && !clean.ends_with('…') { clean + "…" } else { clean }
}

/// The text, cut to a length, with no control character that a terminal would obey.
fn printable(text: &str, longest: usize) -> String {
    let shown = |character: char| if character.is_control() && character != '\n' { ' ' } else { character };
    let kept = &text[..text.floor_char_boundary(longest)];
    kept.chars().map(shown).chain((kept.len() < text.len()).then_some('…')).collect()
}
