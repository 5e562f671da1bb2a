//! What this process has decrypted or fetched, so that no message shows it. A chart can put any value into a
//! failure, cut, quoted or encoded, so reports are cleaned on their way out. [`withholding`](super::withholding) deals
//! with the forms that cannot be searched for.
//!
//! Output that people read or keep needs no cleaning: its world does not [reveal secrets](super::World::reveals_secrets),
//! so each encrypted value is a stand-in that derives from its ciphertext.

use std::sync::Mutex;

use data_encoding::{BASE64, BASE64_NOPAD};

use super::{FastSet, Text, Value, locked};

const HIDDEN: &str = "***";
/// A stretch of this many bytes of a secret is hidden, whatever stands around it.
const STRETCH: usize = 12;
/// A secret below this length is hidden only as a word of its own, or no message would stay readable.
const SHORTEST_INSIDE_A_WORD: usize = 5;

static KNOWN: Mutex<Vec<Text>> = Mutex::new(Vec::new());

/// Notes every string and number in `value`.
pub fn remember(value: &Value) {
    let text = match value {
        Value::Null | Value::Bool(_) => return,
        Value::List(items) => return items.iter().for_each(remember),
        Value::Map(map) => return map.values().for_each(remember),
        Value::Int(integer) => integer.to_string().into(),
        Value::Uint(integer) => integer.to_string().into(),
        Value::Float(float) => float.to_string().into(),
        Value::Str(text) => text.clone(),
        Value::Written(written) => written.text.clone(),
    };
    locked(&KNOWN).push(text);
}

/// How many have been noted so far.
pub fn count() -> usize {
    locked(&KNOWN).len()
}

/// Whether this process has decrypted or fetched a secret, so that whatever it made since may hold one.
pub fn are_any_remembered() -> bool {
    !locked(&KNOWN).is_empty()
}

/// The forms in which the secrets may show.
#[derive(Default)]
pub struct Scrubber {
    stretches: FastSet<[u8; STRETCH]>,
    short: FastSet<Vec<u8>>,
}

impl Scrubber {
    pub fn of_remembered() -> Scrubber {
        Scrubber::of(&locked(&KNOWN))
    }

    fn of(secrets: &[Text]) -> Scrubber {
        let mut scrubber = Scrubber::default();
        for secret in secrets {
            let text = secret.lossy();
            let in_json = serde_json::to_string(&text).unwrap_or_default();
            let in_json = in_json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default();
            let for_html = in_json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
            for form in [text.trim(), in_json, &for_html, &text.replace('\'', "''"), &BASE64.encode(secret)] {
                scrubber.add(form.as_bytes());
            }
            // As a part of a longer encoded text, which can start at any of three offsets.
            for rest in (0..3).filter_map(|skipped| secret.get(skipped..)).filter(|rest| rest.len() >= 6) {
                scrubber.add(BASE64_NOPAD.encode(&rest[..rest.len() / 3 * 3]).as_bytes());
            }
            // Indenting parts the lines.
            text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_INSIDE_A_WORD).for_each(|line| {
                scrubber.add(line.as_bytes());
            });
        }
        scrubber
    }

    fn add(&mut self, form: &[u8]) {
        self.stretches.extend(form.array_windows::<STRETCH>());
        if (1..STRETCH).contains(&form.len()) {
            self.short.insert(form.to_vec());
        }
    }

    /// The text with `***` for each secret, and for each long stretch of one.
    pub fn scrub(&self, text: &str) -> String {
        let bytes = text.as_bytes();
        let mut hidden = vec![false; bytes.len()];
        for (at, window) in bytes.array_windows::<STRETCH>().enumerate() {
            if self.stretches.contains(window) {
                hidden[at..at + STRETCH].fill(true);
            }
        }
        let is_edge = |at: Option<usize>| !at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        for form in &self.short {
            for at in memchr::memmem::find_iter(bytes, form) {
                let end = at + form.len();
                if form.len() >= SHORTEST_INSIDE_A_WORD || (is_edge(at.checked_sub(1)) && is_edge(Some(end))) {
                    hidden[at..end].fill(true);
                }
            }
        }
        let (mut clean, mut was_hidden) = (String::with_capacity(text.len()), false);
        for (at, character) in text.char_indices() {
            match (hidden[at], was_hidden) {
                (false, _) => clean.push(character),
                (true, false) => clean.push_str(HIDDEN),
                (true, true) => {}
            }
            was_hidden = hidden[at];
        }
        clean
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(secret: &str, text: &str) -> String {
        Scrubber::of(&[secret.into()]).scrub(text)
    }

    #[test]
    fn a_secret_is_hidden_whole_cut_quoted_and_encoded() {
        assert_eq!(scrubbed("hunter2", "got xhunter2x"), "got x***x");
        assert_eq!(scrubbed("correct-horse-battery", "got correct-horse…"), "got ***…");
        assert_eq!(scrubbed("a\"b<c\n", r#"got "a\"b\u003cc\n""#), "got \"***\"");
        assert_eq!(scrubbed("hunter2", "got aHVudGVyMg=="), "got ***");
        assert_eq!(scrubbed("first\nsecond", "  first\n  second"), "  ***\n  ***");
        for user in ["a:", "ab:", "abc:"] {
            let login = BASE64.encode(format!("{user}correct-horse-battery").as_bytes());
            assert!(scrubbed("correct-horse-battery", &login).len() <= 16, "{login}");
        }
    }

    #[test]
    fn a_short_secret_is_hidden_only_as_a_word() {
        assert_eq!(scrubbed("to", "`to` is too short"), "`***` is too short");
        assert_eq!(scrubbed("", "é stays"), "é stays");
    }
}
