//! The language of Go's `text/template`: its syntax, parser and evaluator.

mod evaluate;
mod execute;
mod expression;
mod literal;
mod parser;
mod scope;
mod syntax;

pub use syntax::{Body, Template};
