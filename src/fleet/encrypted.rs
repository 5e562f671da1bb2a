//! Where an application's objects hang on a value that was not decrypted, so that a comparison of them is a guess.
//!
//! A text that a template only copies is no such case: its stand-in shows where it goes, and when it changes.

use bstr::ByteSlice;

use super::AppRender;
use crate::argocd::ChartUse;
use crate::helm::{Helm, Variation};
use crate::model::{Map, Place, Text, Value, stand_ins};
use crate::templating::observer::{Reads, Step};
use crate::values::sops::{self, Content};
use crate::values::{Layer, Parameter, SetKind, Stack};

/// An encrypted value that wins over all other layers. A list counts as one value.
#[derive(PartialEq)]
pub struct Encrypted {
    key: Vec<Text>,
    /// As the file has it, so that the two sides can tell whether it changed.
    written: Value,
    /// For a list, that of its least telling item.
    content: Content,
}

/// An encrypted value that steers the templates of an application.
pub struct Guess {
    value: Encrypted,
    /// One place where it does, if that is known.
    place: Option<Place>,
}

impl Guess {
    /// Whether the other side has the same value, with the same ciphertext.
    pub fn is_among(&self, others: &[Encrypted]) -> bool {
        others.contains(&self.value)
    }

    /// The value's key, with dots.
    pub fn key(&self) -> String {
        self.value.key.iter().map(Text::lossy).collect::<Vec<_>>().join(".")
    }

    /// The sentence for a report.
    pub fn describe(&self, has_changed: bool) -> String {
        let subject =
            self.place.as_ref().map_or_else(|| "a template depends".into(), |place| format!("{place} branches"));
        let change = if has_changed { "has changed and was" } else { "was" };
        format!("{subject} on the encrypted value `{}`, which {change} not read, so the effect is unknown", self.key())
    }
}

/// The encrypted values that steer an application.
pub fn guesses(app: &AppRender, helm: &Helm) -> Vec<Guess> {
    let in_charts = app.uses.charts.iter().flat_map(|used| in_chart(used, helm));
    let elsewhere = app.uses.other_values.iter().flat_map(|stack| {
        // No observer follows these sources, and only a boolean's stand-in hides that it was used.
        let flags = encrypted_values(stack, helm).into_iter().filter(|value| value.content == Content::Flag);
        flags.map(|value| Guess { value, place: None })
    });
    in_charts.chain(elsewhere).collect()
}

/// All the encrypted values that an application gets. This is much quicker than [`guesses`].
pub fn ciphertexts(app: &AppRender, helm: &Helm) -> Vec<Encrypted> {
    app.stacks().flat_map(|stack| encrypted_values(stack, helm)).collect()
}

fn in_chart(used: &ChartUse, helm: &Helm) -> Vec<Guess> {
    let values = encrypted_values(&used.values, helm);
    if values.is_empty() {
        return Vec::new();
    }
    // The release has just rendered with these values. Should it fail now, nothing is known about any of them.
    let Ok(watched) = helm.watch(&used.chart, &used.values.merged, &used.release, Variation::None) else {
        return values.into_iter().map(|value| Guess { value, place: None }).collect();
    };

    let guess = |value: Encrypted| {
        let is_text = value.content == Content::Text;
        let mut decisions = watched.decisions.iter().filter(|decision| decision.reads_content || !is_text);
        if let Some(decision) = decisions.find(|decision| starts_with(&decision.key, &value.key)) {
            return Some(Guess { place: decision.place.clone(), value });
        }
        if let Some(place) = test_in_layers(&used.values, &value) {
            return Some(Guess { place: Some(place), value });
        }
        // A boolean that is only printed is a guess too: its stand-in looks like any other.
        (value.content == Content::Flag && is_read(&watched.reads, &value.key)).then_some(Guess { value, place: None })
    };
    values.into_iter().filter_map(guess).collect()
}

fn starts_with(path: &[Step], key: &[Text]) -> bool {
    path.len() >= key.len() && path.iter().zip(key).all(|(step, name)| matches!(step, Step::Key(own) if own == name))
}

fn is_read(reads: &Reads, key: &[Text]) -> bool {
    let Some((first, rest)) = key.split_first() else { return true };
    reads.is_whole || reads.keys.get(first).is_some_and(|inner| is_read(inner, rest))
}

/// A line of a `.j2` values file that names the value in a test, or names a boolean at all. No observer follows those.
fn test_in_layers(stack: &Stack, value: &Encrypted) -> Option<Place> {
    let name = value.key.last()?;
    let templated = stack.files().filter(|file| file.is_file() && file.name().ends_with(".j2"));
    templated.filter_map(|file| file.source().ok()).find_map(|source| {
        let mut start = 0;
        for line in source.bytes.lines_with_terminator() {
            let code = line.find("{").map_or(&[][..], |brace| &line[brace..]);
            if code.contains_str(name) && (value.content == Content::Flag || code.contains_str("if ")) {
                return Some(source.place(start..start + line.len()));
            }
            start += line.len();
        }
        None
    })
}

fn encrypted_values(stack: &Stack, helm: &Helm) -> Vec<Encrypted> {
    let mut found = Vec::new();
    for layer in &stack.layers {
        if let Layer::File { file, .. } = layer
            && !file.name().ends_with(".j2")
            && let Ok(written) = helm.values_file(file)
            && sops::is_encrypted(&written)
        {
            gather(&written, &stack.merged, &mut Vec::new(), &mut found);
        }
        // A whole file that was not decrypted is one text, whose stand-in changes with the file.
        if let Layer::Parameter(Parameter { kind: SetKind::File, key, value, .. }) = layer
            && stand_ins::appear_in_text(&value.to_str_lossy())
        {
            let key = key.split('.').map(Text::from).collect();
            found.push(Encrypted { key, written: Value::Str(value[..].into()), content: Content::Text });
        }
    }
    found
}

fn gather(written: &Map, merged: &Map, key: &mut Vec<Text>, found: &mut Vec<Encrypted>) {
    for (name, value, origin) in written.entries() {
        key.push(name.clone());
        match (value, merged.get(name)) {
            (Value::Map(inner), Some(Value::Map(merged))) => gather(inner, merged, key, found),
            (_, Some(_)) if merged.origin(name) == origin => {
                let content = sops::least_telling_content(value);
                found.extend(content.map(|content| Encrypted { key: key.clone(), written: value.clone(), content }));
            }
            _ => {}
        }
        key.pop();
    }
}
