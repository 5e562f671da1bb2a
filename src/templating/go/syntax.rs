//! A parsed template: flat arrays of nodes and terms that point into the source, with functions and variables
//! already resolved.

use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::model::{Place, Source, Text};
use crate::templating::functions::Function;

/// A text with its syntax.
pub struct Template {
    pub source: Arc<Source>,
    syntax: Arc<Syntax>,
}

impl Deref for Template {
    type Target = Syntax;

    #[inline]
    fn deref(&self) -> &Syntax {
        &self.syntax
    }
}

/// What the parser makes of a text. It serves every file that has this text.
pub struct Syntax {
    pub(super) nodes: Vec<Node>,
    pub(super) terms: Vec<Term>,
    /// The terms of all argument lists, one list after another.
    pub(super) arguments: Vec<TermId>,
    /// The string literals that had escapes.
    pub(super) strings: Vec<Text>,
    /// Whether it has a `break` or a `continue` anywhere.
    pub(super) has_exits: bool,
    /// What stands outside every `define`.
    pub main: Body,
    pub defines: Vec<(Text, Body)>,
}

/// A run of nodes with variables of its own.
#[derive(Clone, Copy, Default)]
pub struct Body {
    pub(super) nodes: Stretch,
    pub(super) variables: u32,
    /// How deep the evaluator recurses in it, at most.
    pub(super) nesting: u32,
    /// Only white space and comments. Such a body replaces no earlier one of its name.
    pub is_blank: bool,
}

/// A range that is `Copy` and half the size.
#[derive(Clone, Copy, Default)]
pub(super) struct Stretch {
    pub start: u32,
    pub end: u32,
}

impl Stretch {
    pub fn of(range: Range<usize>) -> Stretch {
        Stretch { start: range.start as u32, end: range.end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub(super) type TermId = u32;
/// A variable's place in its body's frame; `$` has the first.
pub(super) type Slot = u32;

/// A block's body follows its node, up to `otherwise`. Its `else` part then runs on to `end`.
#[derive(Clone, Copy)]
pub(super) enum Node {
    Text(Stretch),
    Print(TermId),
    /// A declaration or an assignment, which prints nothing.
    Silent(TermId),
    Block {
        kind: BlockKind,
        subject: TermId,
        otherwise: u32,
        end: u32,
    },
    Invoke {
        name: TermId,
        argument: Option<TermId>,
    },
    Break,
    Continue,
    /// Steps over the nodes of a `define`.
    Jump(u32),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockKind {
    If,
    With,
    /// With the number of variables that it sets.
    Range(u8),
}

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub kind: TermKind,
    pub text: Stretch,
}

#[derive(Clone, Copy)]
pub(super) enum TermKind {
    Dot,
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A literal whose value is its text between the quotes.
    String,
    EscapedString(u32),
    Variable(Slot),
    /// `.a.b` from `names` on, of `receiver` or else of dot. The last name may be a method with arguments.
    Fields {
        receiver: Option<TermId>,
        names: u32,
        arguments: Arguments,
    },
    Call {
        function: &'static Function,
        arguments: Arguments,
    },
    /// `and` and `or`, which stop at the first argument whose truth is `until`.
    ShortCircuit {
        until: bool,
        arguments: Arguments,
    },
    /// A pipeline in parentheses.
    Group(TermId),
    Store {
        slot: Slot,
        value: TermId,
    },
    /// Go accepts this when parsing, and fails if it is ever run.
    Invalid(Flaw),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Arguments {
    pub first: u32,
    pub count: u16,
    /// The last one came through a pipe, and is evaluated before the others.
    pub piped: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Flaw {
    UndefinedVariable,
    NotAFunction,
    NilCommand,
    IntegerOverflow,
    Complex,
}

impl Syntax {
    #[inline]
    pub(super) fn term(&self, id: TermId) -> &Term {
        &self.terms[id as usize]
    }

    /// The value of a string literal, given the template's text.
    #[inline]
    pub(super) fn string_in<'a>(&'a self, text: &'a [u8], id: TermId) -> Option<&'a [u8]> {
        let term = self.term(id);
        match term.kind {
            TermKind::String => Some(&text[term.text.start as usize + 1..term.text.end as usize - 1]),
            TermKind::EscapedString(index) => Some(&self.strings[index as usize]),
            _ => None,
        }
    }
}

impl Template {
    /// `syntax` must be that of the source's text.
    pub fn of(source: Arc<Source>, syntax: Arc<Syntax>) -> Arc<Template> {
        Arc::new(Template { source, syntax })
    }

    #[inline]
    pub(super) fn text(&self, stretch: Stretch) -> &[u8] {
        &self.source.bytes[stretch.range()]
    }

    #[inline]
    pub(super) fn arguments(&self, arguments: Arguments) -> &[TermId] {
        &self.arguments[arguments.first as usize..][..arguments.count.into()]
    }

    /// The value of a string literal.
    #[inline]
    pub(super) fn string(&self, id: TermId) -> Option<&[u8]> {
        self.string_in(&self.source.bytes, id)
    }

    pub(super) fn place(&self, id: TermId) -> Place {
        self.source.place(self.term(id).text.range())
    }
}
