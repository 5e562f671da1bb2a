//! The language of Go's `text/template`: its syntax, parser and evaluator.

mod evaluate;
mod execute;
mod expression;
mod literal;
mod observed;
mod parser;
mod scope;
mod syntax;

pub(super) use observed::{Effects, indent_after_break};
pub use syntax::{Body, Syntax, Template};
