//! Gives each variable a slot while parsing.
//!
//! Go checks names when it parses but looks them up when it runs, and the two disagree: a variable of an `if`
//! branch still parses in the `else` branch, where it means the outer one or fails. Such names are "hidden" here.

use super::syntax::Slot;

pub struct Scope<'a> {
    variables: Vec<Variable<'a>>,
    /// The size that the frame needs.
    pub most: usize,
}

struct Variable<'a> {
    name: &'a [u8],
    hidden: bool,
}

pub enum Binding {
    Slot(Slot),
    /// It parses, and fails if it is run.
    Hidden,
    Unknown,
}

impl<'a> Scope<'a> {
    pub fn new() -> Self {
        Scope { variables: vec![Variable { name: b"$", hidden: false }], most: 1 }
    }

    pub fn len(&self) -> usize {
        self.variables.len()
    }

    /// Makes a name known, but hidden until [`Scope::reveal`].
    pub fn announce(&mut self, name: &'a [u8]) -> Slot {
        self.variables.push(Variable { name, hidden: true });
        self.most = self.most.max(self.variables.len());
        (self.variables.len() - 1) as Slot
    }

    pub fn reveal(&mut self, slot: Slot) {
        self.variables[slot as usize].hidden = false;
    }

    pub fn hide_from(&mut self, mark: usize) {
        self.variables[mark..].iter_mut().for_each(|variable| variable.hidden = true);
    }

    pub fn truncate(&mut self, mark: usize) {
        self.variables.truncate(mark);
    }

    pub fn find(&self, name: &[u8]) -> Binding {
        match self.variables.iter().rposition(|variable| variable.name == name && !variable.hidden) {
            Some(slot) => Binding::Slot(slot as Slot),
            None if self.variables.iter().any(|variable| variable.name == name) => Binding::Hidden,
            None => Binding::Unknown,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.variables.iter().filter_map(|variable| std::str::from_utf8(variable.name).ok())
    }
}
