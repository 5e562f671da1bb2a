//! `values.schema.json`. Each chart's schema checks that chart's coalesced values.
//!
//! Compiling a schema takes longer than rendering most charts, and nearly all values are valid. So `quick` first
//! tries to prove that straight from the schema's JSON; the full validator decides all else, and words the errors.

mod cost;
mod formats;
mod full;
mod patterns;
#[cfg(test)]
mod property_tests;
mod quick;
mod wording;

use std::sync::Arc;

use super::Helm;
use super::family::{Family, MemberId, ROOT};
use crate::formats::json::{self, Numbers};
use crate::model::{Code, Error, Map, MemoCell, Result, Source, Span, Value, error};
use crate::templating::Machine;
use crate::templating::cells::{Dict, Encoding, freeze};

/// Of one chart's violations, this many are reported.
const MOST_REPORTED: usize = 10;

pub struct Schema {
    source: Arc<Source>,
    json: MemoCell<Result<(Value, Option<quick::Prover>)>>,
    compiled: MemoCell<Result<full::Validator>>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

impl Draft {
    /// `None` if `$schema` names something else than a standard draft.
    fn of(schema: &Value) -> Option<Draft> {
        let Some(named) = schema.get("$schema") else { return Some(Draft::V2020) };
        let (scheme, address) = named.as_str()?.trim_end_matches('#').split_once("://json-schema.org/")?;
        match address {
            _ if !matches!(scheme, "http" | "https") => None,
            "draft-04/schema" => Some(Draft::V4),
            "draft-06/schema" => Some(Draft::V6),
            "draft-07/schema" => Some(Draft::V7),
            "draft/2019-09/schema" => Some(Draft::V2019),
            "draft/2020-12/schema" | "schema" => Some(Draft::V2020),
            _ => None,
        }
    }
}

/// One way in which values break a schema.
pub struct Violation {
    pub path: Vec<String>,
    pub problem: String,
}

impl Schema {
    pub fn new(source: Arc<Source>) -> Schema {
        Schema { source, json: MemoCell::default(), compiled: MemoCell::default() }
    }

    /// `None` if the values are valid without it.
    fn validator_for(&self, values: &Value, helm: &Helm) -> Result<Option<&full::Validator>> {
        let parsed = self.json.get_or_init(|| {
            let json = json::read_file(&self.source, Numbers::Exact, helm.world.limits())?;
            Ok((json.clone(), quick::Prover::new(json)))
        });
        let (json, prover) = parsed.as_ref().map_err(Clone::clone)?;
        if prover.as_ref().is_some_and(|prover| prover.proves_valid(values)) {
            return Ok(None);
        }
        cost::check(json, values, helm.world.limits()).map_err(|error| error.at(self.source.place(0..0)))?;
        let compiled =
            self.compiled.get_or_init(|| full::compile(json, helm).map_err(|error| error.at(self.source.place(0..0))));
        compiled.as_ref().map(Some).map_err(Clone::clone)
    }
}

/// The values as immutable data, if any chart has a schema.
pub fn values_to_check(family: &Family, values: &Dict, machine: &Machine) -> Result<Option<Value>> {
    fn has_schema(family: &Family, id: MemberId) -> bool {
        family[id].chart.schema.is_some() || family[id].children.iter().any(|child| has_schema(family, *child))
    }
    has_schema(family, ROOT).then(|| freeze(&values.clone().into(), Encoding::Json, &machine.budget)).transpose()
}

/// Whether a large schema has yet to be read, which is worth a thread.
pub fn is_slow_to_check(family: &Family, id: MemberId) -> bool {
    const LARGE: usize = 16 << 10;
    let is_slow = |schema: &Arc<Schema>| schema.json.get().is_none() && schema.source.bytes.len() > LARGE;
    family[id].chart.schema.as_ref().is_some_and(is_slow)
        || family[id].children.iter().any(|child| is_slow_to_check(family, *child))
}

/// Reports the violations of all charts together.
pub fn check(family: &Family, values: &Value, user: &Map, helm: &Helm) -> Result<()> {
    let mut errors = Vec::new();
    check_chart(family, ROOT, values, &[], user, helm, &mut errors)?;
    Error::gather(errors)
}

fn check_chart(
    family: &Family,
    id: MemberId,
    values: &Value,
    prefix: &[String],
    user: &Map,
    helm: &Helm,
    errors: &mut Vec<Error>,
) -> Result<()> {
    let member = &family[id];
    if let Some(schema) = &member.chart.schema
        && let Some(validator) = schema.validator_for(values, helm)?
    {
        let violations = full::violations(validator, values);
        // The chart's first error carries what Helm says about the whole chart.
        let mut wording = match violations.len() {
            0 => String::new(),
            _ => format!("{}:\n{}", member.name, full::in_helms_words(validator, values)),
        };
        for Violation { path, problem } in violations.iter().take(MOST_REPORTED) {
            let whole = [prefix, path].concat();
            let subject = if whole.is_empty() { "the values".into() } else { format!("`{}`", whole.join(".")) };
            let place = origin(user, &whole).place().or_else(|| origin(&member.chart.defaults, path).place());
            errors.push(
                error!("the schema of `{}` refuses {subject}: {problem}", member.name)
                    .with_code(Code::SchemaViolation)
                    .at(place)
                    .note(format!("the schema is `{}`", schema.source.name))
                    .worded_by_helm(std::mem::take(&mut wording)),
            );
        }
        if let (Some(last), more @ 1..) = (errors.last_mut(), violations.len().saturating_sub(MOST_REPORTED)) {
            *last = last.clone().note(format!("it refuses {more} more"));
        }
    }
    for &child in &member.children {
        let name = &family[child].name;
        if let Some(own) = values.get(name).filter(|own| !own.is_null()) {
            check_chart(family, child, own, &[prefix, std::slice::from_ref(name)].concat(), user, helm, errors)?;
        }
    }
    Ok(())
}

/// Where the last key on the path was written, if these values have the whole path.
fn origin(values: &Map, path: &[String]) -> Span {
    let (mut here, mut origin) = (Value::Map(values.clone()), Span::default());
    for step in path {
        origin = here.as_map().map_or(origin, |map| map.origin(step));
        let item = step.parse().ok().and_then(|index: usize| here.items().get(index));
        let Some(next) = here.get(step).or(item).cloned() else { return Span::default() };
        here = next;
    }
    origin
}
