//! The places where a template chose one way or another by a value. For a value that was not decrypted, each is a guess.

use super::{Atom, Cause, Observer, Spot, Step};
use crate::model::Place;
use crate::templating::cells::Val;

/// These give a boolean from a text, but ask only whether it is there, or what type it has.
const BLIND_TO_CONTENT: [&str; 9] = ["not", "and", "or", "empty", "all", "any", "kindIs", "typeIs", "typeIsLike"];
/// These take a text apart, or look something up by it.
const GUIDED_BY_CONTENT: [&str; 9] = [
    "fromYaml",
    "fromYamlArray",
    "fromJson",
    "fromJsonArray",
    "mustFromJson",
    "splitList",
    "split",
    "splitn",
    "regexSplit",
];

/// One key that one test or comparison read.
pub struct Decision {
    /// From the root chart's values. A subchart's `global` counts as the root's.
    pub key: Vec<Step>,
    pub place: Option<Place>,
    /// If not, it asked only whether the value is true, which every text is but the empty one.
    pub reads_content: bool,
}

/// Whether a function's result follows from what a text says, in a way that its mere presence does not settle.
pub(super) fn reads_content(function: &str, arguments: &[Val], result: &Val) -> bool {
    let asks_for_presence = arguments.iter().any(|argument| !argument.is_true());
    let is_comparison = matches!(result, Val::Bool(_)) && !BLIND_TO_CONTENT.contains(&function) && !asks_for_presence;
    is_comparison || GUIDED_BY_CONTENT.contains(&function)
}

impl Observer {
    /// Every test, subchart switch and comparison that ran, once for each key that it read.
    pub fn decisions(&self) -> Vec<Decision> {
        let mut decisions = Vec::new();
        let mut add = |spot: Spot, cause: Cause, is_comparison: bool| {
            let place = self.place(spot);
            let reads_content = is_comparison || place.as_ref().is_some_and(is_jinja_comparison);
            for atom in self.causes.atoms(cause) {
                let key = match (atom, is_comparison) {
                    (Atom::Value(key), _) | (Atom::Condition(key), false) => key,
                    _ => continue,
                };
                let path = self.causes.keys.path(key).into_iter();
                let key = path.skip(self.causes.keys.start_of_global(key).unwrap_or(0)).collect();
                decisions.push(Decision { key, place: place.clone(), reads_content });
            }
        };
        self.comparisons.keys().for_each(|(spot, cause)| add(*spot, *cause, true));
        self.causes.all_tests().for_each(|test| add(test.spot, test.reads, false));
        decisions
    }
}

/// Jinja's operators are no functions that an observer sees, so the text of the test has to tell.
fn is_jinja_comparison(place: &Place) -> bool {
    let test = String::from_utf8_lossy(&place.source.bytes[place.range.clone()]);
    place.source.name.ends_with(".j2") && ["==", "!=", "<", ">", " in ", "("].iter().any(|sign| test.contains(sign))
}
