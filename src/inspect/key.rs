//! The path to a value, written as `--set` takes it: `a.b[0].c`, with `\.` for a dot inside a key.

use std::fmt;

use crate::model::{FastMap, Result, Text, Value, error, nearest};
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
        let mut steps = Vec::new();
        let mut name = String::new();
        let mut characters = bare.chars();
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
        let names = self.0.iter().map_while(|step| if let Step::Key(name) = step { Some(name.lossy()) } else { None });
        let names: Vec<_> = names.collect();

        // Each way to read the first step, with the number of written steps that it uses up.
        let mut readings = vec![(first.clone(), 1)];
        if let Some(index) = names.first().and_then(|name| name.parse().ok()) {
            readings.push((Step::Index(index), 1));
        }
        readings.extend((2..=names.len()).map(|count| (Step::Key(names[..count].join(".").into()), count)));

        readings.into_iter().find_map(|(step, count)| {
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
    // Among keys that are equally near, the first in the alphabet wins, so that the hint is the same on every run.
    let nearest_by = |distance: fn(&Key, &Key) -> Option<usize>| {
        let near = known.clone().filter_map(|key| Some((distance(key, wanted)?, key)));
        near.min_by_key(|(distance, key)| (*distance, key.to_string())).map(|(_, key)| key)
    };
    nearest_by(edits_in_one_name).or_else(|| nearest_by(levels_apart))
}

/// Keys that are arranged for many searches with [`nearest_key`], each of which then looks only at those that can be near.
pub struct KnownKeys<'a> {
    /// By what is left of a key without one of its steps, and the position of that step.
    by_other_steps: FastMap<(usize, Key), Vec<&'a Key>>,
    by_last_step: FastMap<&'a Step, Vec<&'a Key>>,
}

impl<'a> KnownKeys<'a> {
    /// More keys than this that differ in one name are data, among which a suggestion would be chance. The limit also
    /// keeps the time for all searches linear.
    const MOST_ALIKE: usize = 500;

    pub fn new(keys: &'a [Key]) -> Self {
        let mut known = Self { by_other_steps: FastMap::default(), by_last_step: FastMap::default() };
        for key in keys {
            for rest in without_each_step(key) {
                known.by_other_steps.entry(rest).or_default().push(key);
            }
            if let Some(last) = key.0.last() {
                known.by_last_step.entry(last).or_default().push(key);
            }
        }
        known
    }

    pub fn nearest(&self, wanted: &Key) -> Option<&'a Key> {
        let one_name_off = without_each_step(wanted).filter_map(|rest| self.by_other_steps.get(&rest));
        let same_last_name = wanted.0.last().and_then(|last| self.by_last_step.get(last));
        let groups: Vec<_> =
            one_name_off.chain(same_last_name).filter(|group| group.len() <= Self::MOST_ALIKE).collect();
        nearest_key(wanted, groups.iter().flat_map(|group| group.iter().copied()))
    }
}

fn without_each_step(key: &Key) -> impl Iterator<Item = (usize, Key)> {
    (0..key.0.len()).map(|position| (position, Key([&key.0[..position], &key.0[position + 1..]].concat())))
}

/// How many edits turn one key into the other, if they differ in one name only, and that looks like a mistake.
fn edits_in_one_name(real: &Key, written: &Key) -> Option<usize> {
    let mut differing = real.0.iter().zip(&written.0).filter(|(a, b)| a != b);
    let (Step::Key(real_name), Step::Key(written_name)) = differing.next()? else { return None };
    let real_name = real_name.lossy();
    let written_name = written_name.lossy();

    let is_only_difference = real.0.len() == written.0.len() && differing.next().is_none();
    (is_only_difference && could_be_meant(&real_name, &written_name))
        .then(|| strsim::osa_distance(&real_name.to_lowercase(), &written_name.to_lowercase()))
}

fn could_be_meant(real: &str, written: &str) -> bool {
    let (short, long) = if real.len() < written.len() { (real, written) } else { (written, real) };

    // `replicaCount` for `replicas`, or `catalogSource` for `source`, is no slip of the hand, but it is what was meant.
    let stem = short.trim_end_matches('s');
    let last_word = long.rfind(char::is_uppercase).map(|at| long[at..].to_lowercase());
    let is_longer_form = stem.len() >= 6 && (long.starts_with(stem) || last_word.as_deref() == Some(short));

    // Among names of three letters, one other letter makes another word.
    let is_other_word =
        long.len() <= 3 && !long.to_lowercase().chars().all(|letter| short.to_lowercase().contains(letter));
    is_longer_form || (!is_other_word && nearest(written, [real]).is_some())
}

/// How many steps one key has more than the other, if that is one or two, and they are the same but for those.
fn levels_apart(one: &Key, other: &Key) -> Option<usize> {
    let (short, long) = if one.0.len() < other.0.len() { (one, other) } else { (other, one) };
    let mut steps = long.0.iter();
    let is_inside = short.0.last() == long.0.last() && short.0.iter().all(|step| steps.any(|other| other == step));
    Some(long.0.len() - short.0.len()).filter(|apart| is_inside && (1..=2).contains(apart))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_keys_suggest_what_a_search_of_all_suggests() {
        let key = |text: &str| Key::of_names(&text.split('.').map(Text::from).collect::<Vec<_>>());
        let all = ["web.replicas", "web.image.tag", "web.image.name", "api.replicas", "tag", "a.b.c.d.port"].map(key);
        let known = KnownKeys::new(&all);
        for wanted in ["web.replcas", "wbe.replicas", "web.tag", "web.image.extra.name", "web.replicaCount", "port"] {
            let wanted = key(wanted);
            assert!(known.nearest(&wanted) == nearest_key(&wanted, all.iter()), "{wanted}");
        }
        assert!(known.nearest(&key("web.replcas")) == Some(&all[0]));
    }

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
