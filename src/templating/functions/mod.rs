//! The function library: Go's built-ins, Sprig 3.3.0 and Helm's own, a family in each file.
//!
//! A function is a plain Rust function with typed parameters; `signature` counts and checks its arguments as Go
//! does. Names are found through a table that is built at compile time.

mod builtins;
mod cast;
mod certificates;
mod collections;
mod compare;
mod decimal;
mod defaults;
mod dicts;
mod encodings;
mod helm;
mod locations;
mod methods;
mod numbers;
mod passwords;
mod random;
mod regex;
mod serialize;
mod signature;
mod strings;
mod time;
mod toml;
mod versions;
mod words;

pub use methods::{method, methods};
pub use serialize::{encodable, to_yaml};
pub(crate) use signature::functions;
pub use signature::{Args, Callable, Function, Int, Rest};

use crate::model::{Error, HelmVersion, error};

const FAMILIES: &[&[Function]] = &[
    builtins::FUNCTIONS,
    certificates::FUNCTIONS,
    collections::FUNCTIONS,
    compare::FUNCTIONS,
    defaults::FUNCTIONS,
    dicts::FUNCTIONS,
    encodings::FUNCTIONS,
    helm::FUNCTIONS,
    locations::FUNCTIONS,
    numbers::FUNCTIONS,
    passwords::FUNCTIONS,
    random::FUNCTIONS,
    regex::FUNCTIONS,
    serialize::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    toml::FUNCTIONS,
    versions::FUNCTIONS,
    words::FUNCTIONS,
];

/// The functions that a template may name: the standard ones, with some added or left out.
#[derive(Clone, Copy)]
pub struct Library {
    pub added: &'static [Function],
    pub without: &'static [&'static str],
}

impl Library {
    pub fn helm(version: HelmVersion) -> Library {
        Library { added: &[], without: if version.has_strict_encoders() { &[] } else { &["mustToYaml", "mustToToml"] } }
    }

    pub fn find(self, name: &[u8]) -> Option<&'static Function> {
        let added = self.added.iter().find(|function| function.is_named(name));
        added.or_else(|| standard(name).filter(|_| !self.without.iter().any(|absent| absent.as_bytes() == name)))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let functions = FAMILIES.iter().copied().flatten().chain(self.added);
        functions.flat_map(|function| function.names).copied().filter(move |name| !self.without.contains(name))
    }

    /// The error for a name that [`Library::find`] does not know.
    pub fn unknown(self, name: &str) -> Error {
        let error = error!("there is no function `{name}`");
        match name {
            "env" | "expandenv" => error.hint("Helm hides the environment from charts; pass the value with `--set`"),
            "mustToYaml" | "mustToToml" => error.hint("it came with Helm 4"),
            _ => error.suggest(name, self.names()),
        }
    }
}

const SLOTS: usize = 1024;
const EMPTY: (u8, u8) = (u8::MAX, 0);

/// A few letters tell the names apart well enough. `name` is not empty.
const fn first_slot(name: &[u8]) -> usize {
    let telling = [name[0], name[name.len() / 2], name[name.len() - 1], name.len() as u8];
    (u32::from_le_bytes(telling).wrapping_mul(0x9e37_79b1) >> (u32::BITS - SLOTS.ilog2())) as usize
}

/// An open-addressed table of each name's family and place in it.
static INDEX: [(u8, u8); SLOTS] = {
    let mut table = [EMPTY; SLOTS];
    let (mut family, mut function, mut name) = (0, 0, 0);
    while family < FAMILIES.len() {
        if function == FAMILIES[family].len() {
            (family, function) = (family + 1, 0);
        } else if name == FAMILIES[family][function].names.len() {
            (function, name) = (function + 1, 0);
        } else {
            let mut slot = first_slot(FAMILIES[family][function].names[name].as_bytes());
            while table[slot].0 != EMPTY.0 {
                slot = (slot + 1) % SLOTS;
            }
            table[slot] = (family as u8, function as u8);
            name += 1;
        }
    }
    table
};

fn standard(name: &[u8]) -> Option<&'static Function> {
    name.first()?;
    let slots = (first_slot(name)..).map(|slot| INDEX[slot % SLOTS]).take_while(|entry| *entry != EMPTY);
    slots
        .map(|(family, index)| &FAMILIES[usize::from(family)][usize::from(index)])
        .find(|function| function.is_named(name))
}
