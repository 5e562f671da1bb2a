//! CEL as Kubernetes has it: the `cel` library's parser and evaluator, with Kubernetes' functions and a cost limit.
//!
//! The library has no type checker, and the server has. So a failure that a type checker would have caught, such as a
//! function that does not exist, says nothing about the object: it is [`Failure::Unsupported`].

mod cost;
mod data;
mod functions;
mod libraries;
mod quantities;
mod special;

use std::sync::{Arc, LazyLock, Mutex};

use cel::common::types::{CelBool, CelString};
use cel::extensions::{Lists, network, sets, strings, two_var_comprehensions};
use cel::{Context, Env, ExecutionError, IdedExpr};

pub use self::cost::Budget;
pub use self::data::Data;
use self::libraries::Need;
use super::field::Field;
use super::verdict::Cause;
use super::version::Minor;
use crate::model::{FastMap, Result, Value, error, locked};

/// The parser of the server has the same limit.
const LONGEST_EXPRESSION: usize = 100_000;
const MOST_REMEMBERED: usize = 4_096;
const LONGEST_SHOWN: usize = 120;
const LONGEST_RANGE: usize = 100_000;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let declare = |env: &mut Env| {
        env.add_library(Lists::default().with_max_range_size(LONGEST_RANGE))?;
        [strings, sets, network, two_var_comprehensions, functions::declare, special::declare, cost::declare]
            .into_iter()
            .try_for_each(|extension| extension(env))
    };
    let mut env = Env::stdlib();
    declare(&mut env).expect("no two of our functions clash");
    Arc::new(env)
});

/// Why an expression has no result. No text holds a value of the object, which may be a secret.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The server would fail too, as on a key that the object lacks.
    Error(String),
    /// We cannot say what the server would get.
    Unsupported(String),
}

/// The variables that an expression sees.
pub struct Variables(Context<'static, 'static>);

impl Variables {
    pub fn new() -> Variables {
        Variables(Context::with_env(ENVIRONMENT.clone()))
    }

    pub fn set(&mut self, name: &str, data: Data) {
        self.0.add_variable_as_val(name, data.0);
    }
}

/// A parsed expression. Clones share it.
#[derive(Clone)]
pub struct Expression(Arc<Parsed>);

struct Parsed {
    source: String,
    tree: IdedExpr,
    variables: Vec<String>,
    need: Option<Need>,
}

impl Expression {
    /// Parses a text, or finds it among those parsed before: many clusters and definitions repeat the same rules.
    pub fn compile(source: &str) -> Result<Expression> {
        static KNOWN: LazyLock<Mutex<FastMap<String, Result<Expression>>>> = LazyLock::new(Mutex::default);
        if let Some(known) = locked(&KNOWN).get(source) {
            return known.clone();
        }
        let parsed = Expression::parse(source);
        let mut known = locked(&KNOWN);
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(source.to_owned(), parsed.clone());
        parsed
    }

    fn parse(source: &str) -> Result<Expression> {
        if source.len() > LONGEST_EXPRESSION {
            return Err(error!("the expression is longer than {LONGEST_EXPRESSION} bytes"));
        }
        let mut tree = ENVIRONMENT.parser().parse(source).map_err(|failures| match failures.errors.first() {
            Some(first) => error!("{}, at character {} of line {}", first.msg.trim(), first.pos.1, first.pos.0),
            None => error!("the expression cannot be read"),
        })?;
        cost::instrument(&mut tree)?;
        let variables = tree.references().variables().into_iter().map(str::to_owned).collect();
        let need = libraries::newest_need(&tree);
        Ok(Expression(Arc::new(Parsed { source: source.to_owned(), tree, variables, need })))
    }

    /// Why a server of this release would not take the expression in a new policy or definition, if it would not.
    ///
    /// Such a rule is hardly in force there, so it must refuse no object.
    pub(super) fn too_new_for(&self, release: Minor) -> Option<Failure> {
        let need = self.0.need.as_ref().filter(|need| !need.is_met_when_new(release))?;
        Some(Failure::Unsupported(format!("it {need}")))
    }

    /// Whether it uses that variable.
    pub fn mentions(&self, variable: &str) -> bool {
        self.0.variables.iter().any(|name| name == variable)
    }

    /// Its text on one line, cut for a message.
    pub fn short_text(&self) -> String {
        let line = self.0.source.split_whitespace().collect::<Vec<_>>().join(" ");
        match line.floor_char_boundary(LONGEST_SHOWN) {
            end if end < line.len() => format!("{}…", &line[..end]),
            _ => line,
        }
    }

    pub fn evaluate(&self, variables: &Variables, budget: &Budget) -> Result<Data, Failure> {
        let evaluate = || cel::Value::resolve_val(&self.0.tree, &variables.0).map(|result| Data(result.into_owned()));
        let outcome = budget.spend_on(evaluate);
        outcome.ok_or_else(|| Failure::Unsupported("it passes the cost limit".into()))?.map_err(classify)
    }

    /// Evaluates a condition.
    pub fn test(&self, variables: &Variables, budget: &Budget) -> Result<bool, Failure> {
        let result = self.evaluate(variables, budget)?.0;
        let flag = result.downcast_ref::<CelBool>().map(|flag| *flag.inner());
        flag.ok_or_else(|| {
            Failure::Unsupported(format!("its result is of the type `{}`, not `bool`", result.get_type().name()))
        })
    }
}

/// What to say when the expression under `key` of a rule is false: its `messageExpression` if that gives one line of
/// text, else its `message`, else the expression itself.
pub(super) fn message_of(rule: &Value, key: &str, variables: &Variables, budget: &Budget) -> String {
    let text = |key: &str| rule.dig(key).as_str().map(str::trim).filter(|text| !text.is_empty());
    let computed = text("messageExpression").and_then(|source| {
        let result = Expression::compile(source).ok()?.evaluate(variables, budget).ok()?.0;
        let line = result.downcast_ref::<CelString>()?.inner().trim();
        (!line.is_empty() && !line.contains('\n')).then(|| line.to_owned())
    });
    computed.or(text("message").map(str::to_owned)).unwrap_or_else(|| format!("`{}`", text(key).unwrap_or_default()))
}

fn classify(error: ExecutionError) -> Failure {
    match error {
        ExecutionError::NoSuchKey(key) => Failure::Error(format!("there is no key `{key}`")),
        ExecutionError::IndexOutOfBounds(_) => Failure::Error("an index is out of bounds".into()),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
            Failure::Error("it divides by zero".into())
        }
        ExecutionError::Overflow(..) => Failure::Error("a number overflows".into()),
        ExecutionError::FunctionError { function, .. } => {
            Failure::Error(format!("`{function}` cannot use its argument"))
        }
        ExecutionError::UndeclaredReference(name) => Failure::Unsupported(format!("`{name}` is not known")),
        ExecutionError::NoSuchOverload(call) => {
            let function = call.function().trim_matches(['_', '@']);
            Failure::Unsupported(format!("`{function}` does not take ({})", call.argument_types().join(", ")))
        }
        _ => Failure::Unsupported("it combines values of types that do not fit".into()),
    }
}

/// Refuses a field whose text is not an expression, or uses a library that the server does not take there.
pub(super) fn check_expression(field: &Field<'_>) {
    if field.is_empty() {
        return;
    }
    let expression = match Expression::compile(field.text()) {
        Ok(expression) => expression,
        Err(error) => return field.reject(format!("is not valid CEL: {}", error.message())),
    };

    let Some(need) = expression.0.need.as_ref().filter(|need| !need.is_met_when_new(field.release())) else { return };
    if !(need.is_met_when_stored(field.release()) && field.was_stored()) {
        let hint = format!("write it another way for Kubernetes {}, or state the cluster's version", field.release());
        field.report(Cause::Invalid, need.to_string(), Some(hint));
    }
}

#[cfg(test)]
mod tests;
