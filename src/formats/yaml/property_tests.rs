//! Properties of the reader and the writer, with granit-parser as a second opinion on the grammar.

use granit_parser::{Event, Parser};
use proptest::prelude::*;
use proptest::sample::select;

use super::encoding::Decoded;
use super::write_scalar::{Position, ScalarWriter, is_plain_word};
use super::{Dialect, Emitter, Reader, parser, to_bytes};
use crate::model::seeded::{config, soup};
use crate::model::{Limits, Map, Value};

/// Pieces of strings that need care in some position.
const STRING_PIECES: &[&str] = &[
    " ",
    "  ",
    "\n",
    "\n\n",
    "\r",
    "a",
    "word ",
    "a rather long run of words that reaches the margin ",
    "é",
    "😀",
    "-",
    ":",
    ": ",
    " #",
    "?",
    "'",
    "\"",
    "\\",
    "|",
    ">",
    "[",
    "}",
    ",",
    "&",
    "*",
    "!",
    "%",
    "@",
    "---",
    "...",
    "~",
    "yes",
    "null",
    "0",
    "1",
    ".",
    "e3",
    "0x",
    "_",
    "2020-01-02",
    "\0",
    "\x1b",
    "\u{a0}",
];

/// Pieces that YAML 1.1 and 1.2 read alike, wherever both take them.
const COMMON_TOKENS: &[&str] = &[
    "a",
    "b c",
    "k: ",
    "l:\n",
    "m: ",
    "\n",
    "\n  ",
    "\n    ",
    " ",
    "- ",
    "[x, y]",
    "{p: q}",
    "[x,\n   y]",
    "'s''\n   t'",
    "\"d\\n\\\n   e\"",
    "|\n  ",
    ">-\n  ",
    "|+\n    ",
    " # note\n",
    "é",
];

/// What starts a line, and what ends one, in and around the forms that the parser has shortcuts for.
const LINE_STARTS: &[&str] = &[
    "a: ",
    "key: ",
    "b:",
    "c:",
    "d:  ",
    "- ",
    "- e: ",
    "-",
    "",
    "",
    "no: ",
    "null: ",
    "1: ",
    "é: ",
    "f g: ",
    "h#i: ",
    "j:k: ",
    "? ",
    ": ",
    "<<: ",
    "l: &x ",
    "m: !!str ",
    "n:\t",
    "o :",
    "\t",
    "--- ",
    "# ",
];
const LINE_ENDS: &[&str] = &[
    "",
    "",
    "",
    "v",
    "v",
    "word",
    "two words",
    "1",
    "1.5",
    "0.",
    "true",
    "null",
    "v ",
    "v\t",
    "v # note",
    "v#w",
    "u:v",
    "u: v",
    "u:",
    "u:é",
    "é",
    "a€",
    "'q'",
    "\"q\"",
    "[]",
    "{a: b}",
    "|",
    ">-",
    "*x",
    "# note",
    ".inf",
    "v\n",
    "v\n\n",
];

fn lines() -> impl Strategy<Value = String> {
    let line = (select(&[0, 0, 0, 1, 2, 2, 2, 4][..]), select(LINE_STARTS), select(LINE_ENDS));
    (prop::collection::vec(line, 1..6), any::<bool>()).prop_map(|(lines, is_closed)| {
        let lines: Vec<_> = lines.iter().map(|(indent, start, end)| format!("{:indent$}{start}{end}", "")).collect();
        format!("top:\n{}{}", lines.join("\n"), if is_closed { "\n" } else { "" })
    })
}

/// Every document with the origins of its keys, or the fault with its place.
fn all_that_is_read(reader: Reader<'_>, text: &str, odd_breaks: bool) -> Result<String, String> {
    let text = Decoded { bytes: text.as_bytes().into(), odd_breaks };
    let mut parser = parser::Parser::new(&text, reader);
    let documents = std::iter::from_fn(|| parser.document().transpose());
    let shown = documents.map(|document| document.map(|found| format!("{} {:?}", found.start, found.value)));
    shown.collect::<Result<_, _>>().map_err(|fault| format!("{} {}", fault.offset(), fault.go_message()))
}

#[test]
fn the_parsers_shortcuts_change_nothing() {
    let (limits, valid) = (Limits::DEFAULT, std::cell::Cell::new(0));
    let filtered = Reader::new(Dialect::Kubernetes, &limits).only(&|depth, key| depth == 0 && key != b"key");
    proptest!(config(6000), |(text in lines())| {
        for reader in [Reader::new(Dialect::Helm, &limits), Reader::as_kustomize(&limits), filtered] {
            let (quick, general) = (all_that_is_read(reader, &text, false), all_that_is_read(reader, &text, true));
            valid.set(valid.get() + usize::from(general.is_ok()));
            prop_assert_eq!(quick, general, "{}", text);
        }
    });
    assert!(valid.get() > 3000, "only {} readings succeeded", valid.get());
}

#[test]
fn a_plain_word_is_what_the_general_writer_leaves_alone() {
    const PIECES: &[&str] =
        &["a", "word", "y", "no", "null", "0", "1", "e3", "0x", "_", "-", ".", "/", ":", " ", "2020-01-02", "é"];
    let words = std::cell::Cell::new(0);
    proptest!(config(2000), |(text in soup(PIECES, 4), emitter in select(&[Emitter::Kubernetes, Emitter::Pretty][..]))| {
        if is_plain_word(text.as_bytes()) {
            words.set(words.get() + 1);
            let mut out = Vec::new();
            prop_assert_eq!(ScalarWriter::new(&mut out, emitter).simple_key(text.as_bytes()), Some(text.len()));
            ScalarWriter::new(&mut out, emitter).value(text.as_bytes(), Position { indent: 2, column: 79 });
            prop_assert_eq!(String::from_utf8(out).unwrap(), format!("{text}{text}\n"));
        }
    });
    assert!(words.get() > 300, "only {} were words", words.get());
}

fn documents() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::Bool),
        1 => any::<i32>().prop_map(|whole| Value::Float(whole.into())),
        1 => prop::num::f64::NORMAL.prop_map(Value::Float),
        8 => soup(STRING_PIECES, 8).prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((soup(STRING_PIECES, 4), inner), 0..4).prop_map(|pairs| Map::from_iter(pairs).into()),
        ]
    })
}

fn read(dialect: Dialect, text: &[u8]) -> Option<Value> {
    Reader::new(dialect, &Limits::DEFAULT).first(text).ok()
}

/// The brackets and the scalars of a document, in order.
fn our_outline(text: &str) -> Option<Vec<String>> {
    fn walk(value: &Value) -> Vec<String> {
        let (open, inside): (&str, Vec<_>) = match value {
            Value::List(items) => ("[", items.iter().flat_map(walk).collect()),
            Value::Map(map) => {
                ("{", map.iter().flat_map(|(key, value)| [walk(&key.into()), walk(value)].concat()).collect())
            }
            scalar => return vec![format!("={}", scalar.as_str().unwrap_or_default())],
        };
        [vec![open.into()], inside, vec!["end".into()]].concat()
    }
    read(Dialect::Verbatim, text.as_bytes()).as_ref().map(walk)
}

fn granit_outline(text: &str) -> Option<Vec<String>> {
    let mut outline = Vec::new();
    for event in Parser::new_from_str(text) {
        match event.ok()? {
            // It spells a missing value as `~`.
            (Event::Scalar { value, .. }, span) if value == "~" && span.is_empty() => outline.push("=".into()),
            (Event::Scalar { value, .. }, _) => outline.push(format!("={value}")),
            (Event::SequenceStart { .. }, _) => outline.push("[".into()),
            (Event::MappingStart { .. }, _) => outline.push("{".into()),
            (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => outline.push("end".into()),
            _ => {}
        }
    }
    Some(outline)
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn what_is_written_reads_back(value in documents(), emitter in select(&[Emitter::Kubernetes, Emitter::Pretty][..])) {
        let text = to_bytes(&value, emitter).unwrap();
        prop_assert_eq!(read(Dialect::Helm, &text), Some(value), "{}", String::from_utf8_lossy(&text));
    }

    #[test]
    fn granit_reads_what_is_written(value in documents(), emitter in select(&[Emitter::Kubernetes, Emitter::Pretty][..])) {
        // At the top, the two standards count a block scalar's indentation differently.
        let text = String::from_utf8(to_bytes(&Map::new().with("top", value).into(), emitter).unwrap()).unwrap();
        prop_assert_eq!(Some(our_outline(&text).unwrap()), granit_outline(&text), "{}", text);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_global_rejects: 100_000, ..config(2000) })]

    #[test]
    fn granit_agrees_on_loose_documents(body in soup(COMMON_TOKENS, 10)) {
        let text = format!("top:\n  {body}\n");
        let (ours, theirs) = (our_outline(&text), granit_outline(&text));
        prop_assume!(ours.is_some() && theirs.is_some());
        prop_assert_eq!(ours, theirs, "{}", text);
    }
}
