//! The path to a value, written as `--set` takes it: `a.b[0].c`, with `\.` for a dot inside a key.

use std::fmt;

use crate::model::{Result, Text, Value, error, nearest};
use crate::templating::observer::ITEM;
pub use crate::templating::observer::Step;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Key(pub Vec<Step>);

impl Key {
    /// It may start with `.Values.`, as it does in a template.
    pub fn parse(text: &str) -> Result<Key> {
        let invalid = || error!("`{text}` is not a key").hint("write it as `a.b[0].c`, with `\\.` for a dot in a name");
        let bare = text.trim_start_matches('$');
        let bare = bare.strip_prefix(".Values.").or(bare.strip_prefix('.')).unwrap_or(text);
        let (mut steps, mut name, mut characters) = (Vec::new(), String::new(), bare.chars());
        let mut follows_index = false;
        loop {
            match characters.next() {
                Some('\\') => name.push(characters.next().ok_or_else(invalid)?),
                end @ (None | Some('.' | '[')) => {
                    if name.is_empty() != follows_index {
                        return Err(invalid());
                    }
                    steps.extend((!follows_index).then(|| Step::Key(std::mem::take(&mut name).into())));
                    follows_index = end == Some('[');
                    if follows_index {
                        let (digits, rest) = characters.as_str().split_once(']').ok_or_else(invalid)?;
                        steps.push(Step::Index(digits.parse().map_err(|_| invalid())?));
                        characters = rest.chars();
                    } else if end.is_none() {
                        return Ok(Key(steps));
                    }
                }
                Some(character) => name.push(character),
            }
        }
    }

    pub fn of_names(names: &[Text]) -> Key {
        Key(names.iter().cloned().map(Step::Key).collect())
    }

    pub fn with(&self, step: Step) -> Key {
        Key([&self.0[..], &[step]].concat())
    }

    pub fn find<'a>(&self, values: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(values, |here, step| step.of(here))
    }

    /// The key as `values` have it, if it was written with bare dots inside a name, or with `.0` for `[0]`.
    pub fn fitted(&self, values: &Value) -> Option<Key> {
        let Some(first) = self.0.first() else { return Some(Key::default()) };
        let mut starts = vec![(first.clone(), 1)];
        let names = self.0.iter().map_while(|step| if let Step::Key(name) = step { Some(name.lossy()) } else { None });
        let names: Vec<_> = names.collect();
        starts.extend(names.first().and_then(|name| name.parse().ok()).map(|index| (Step::Index(index), 1)));
        starts.extend((2..=names.len()).map(|count| (Step::Key(names[..count].join(".").into()), count)));
        starts.into_iter().find_map(|(step, count)| {
            let rest = Key(self.0[count..].to_vec()).fitted(step.of(values)?)?;
            Some(Key([vec![step], rest.0].concat()))
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(name) if **name == *ITEM => f.write_str("[]")?,
                Step::Key(name) => {
                    let escaped = name.lossy().replace('\\', "\\\\").replace('.', "\\.").replace('[', "\\[");
                    write!(f, "{}{escaped}", if position == 0 { "" } else { "." })?;
                }
            }
        }
        Ok(())
    }
}

/// The key among `known` that `wanted` was most likely meant to be: one with a slip in a single name, else the same
/// name a level or two away.
pub fn nearest_key<'a>(wanted: &Key, known: impl Iterator<Item = &'a Key> + Clone) -> Option<&'a Key> {
    let slip = |key: &'a Key| {
        let mut differing = key.0.iter().zip(&wanted.0).filter(|(a, b)| a != b);
        let (Step::Key(real), Step::Key(written)) = differing.next()? else { return None };
        let (real, written) = (real.lossy(), written.lossy());
        let (short, long) = if real.len() < written.len() { (&real, &written) } else { (&written, &real) };
        // `replicaCount` for `replicas` is no slip of the hand, but it is what was meant.
        let stem = short.trim_end_matches('s');
        // Nor is `catalogSource` for `source`.
        let last_word = long.rfind(char::is_uppercase).map(|at| long[at..].to_lowercase());
        let is_longer_form = stem.len() >= 6 && (long.starts_with(stem) || last_word.as_deref() == Some(short));
        // Among names of three letters, one other letter makes another word.
        let is_other_word =
            long.len() <= 3 && !long.to_lowercase().chars().all(|letter| short.to_lowercase().contains(letter));
        let is_close = is_longer_form || (!is_other_word && nearest(&written, [&real]).is_some());
        (is_close && key.0.len() == wanted.0.len() && differing.next().is_none())
            .then(|| (strsim::osa_distance(&real.to_lowercase(), &written.to_lowercase()), key.to_string(), key))
    };
    let moved = |key: &'a Key| {
        let (short, long) = if key.0.len() < wanted.0.len() { (key, wanted) } else { (wanted, key) };
        let (mut steps, apart) = (long.0.iter(), long.0.len() - short.0.len());
        let is_inside = short.0.last() == long.0.last() && short.0.iter().all(|step| steps.any(|other| other == step));
        (is_inside && (1..=2).contains(&apart)).then(|| (apart, key.to_string(), key))
    };
    let best = |found: Vec<(usize, String, &'a Key)>| found.into_iter().min_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    best(known.clone().filter_map(slip).collect())
        .or_else(|| best(known.filter_map(moved).collect()))
        .map(|found| found.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_reads_back_as_it_was_written() {
        for text in ["a", "a.b[0].c", "a[1][2]", "labels.app\\.kubernetes\\.io/name", "é.\\[x]"] {
            assert_eq!(Key::parse(text).unwrap().to_string(), text);
        }
        assert_eq!(Key::parse("$.Values.a.b").unwrap().to_string(), "a.b");
        for text in ["", ".", "a..b", "a.", "[0]", "a[x]", "a[0", "a[0]b", "a\\"] {
            assert!(Key::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_nearest_key_has_one_slip_or_lies_at_another_depth() {
        let known = ["web", "web.replicas", "web.image.tag", "db.port"].map(|text| Key::parse(text).unwrap());
        let nearest = |text| nearest_key(&Key::parse(text).unwrap(), known.iter()).map(Key::to_string);
        assert_eq!(nearest("web.replcas").as_deref(), Some("web.replicas"));
        assert_eq!(nearest("wbe.replicas").as_deref(), Some("web.replicas"));
        assert_eq!(nearest("web.replicaCount").as_deref(), Some("web.replicas"));
        assert_eq!(nearest("web.tag").as_deref(), Some("web.image.tag"));
        assert_eq!(nearest("web.port"), None);
        assert_eq!(nearest("wet"), None);
    }
}
