//! `pattern explain KEY --all`: a key's value across the fleet, with the line that decides it.

use super::{Answer, Answers, Question};
use crate::fleet::{ClusterRender, Fleet};
use crate::formats::json::on_one_line;
use crate::inspect::explain::{Decision, Inquiry, decisions};
use crate::inspect::key::Key;
use crate::inspect::reporting::with_place;
use crate::model::{Map, Result, Value, Warnings};

/// The question "what does this key hold, and who says so?".
pub struct Values<'a> {
    written: &'a str,
    key: Key,
    application: Option<&'a str>,
}

impl<'a> Values<'a> {
    pub fn new(key: &'a str, application: Option<&'a str>) -> Result<Values<'a>> {
        Ok(Values { written: key, key: Key::parse(key)?, application })
    }
}

impl Question for Values<'_> {
    fn name(&self) -> &'static str {
        "values"
    }

    fn headings(&self) -> &'static [&'static str] {
        &["APPLICATION", "VALUE", "DECIDED BY"]
    }

    fn ask(&self, fleet: &Fleet, render: &ClusterRender) -> Result<Vec<Answer>> {
        let answer = |Decision { application, value, source, origin }: Decision| {
            let data = Map::for_struct()
                .with("application", application.as_ref().map_or(Value::Null, Value::from))
                .with("isSet", value.is_some())
                .with("value", value.clone().unwrap_or_default())
                .with("source", super::optional(&source));
            let shown = value.as_ref().map_or_else(|| "not set".into(), on_one_line);
            Answer {
                cells: vec![application.unwrap_or_default(), shown, source],
                data: with_place(data, origin.place().as_ref()),
            }
        };
        Ok(decisions(fleet, render, &self.key)?.into_iter().map(answer).collect())
    }

    /// For a key that is set nowhere, one cluster's explanation has the error with the nearest key.
    fn check(&self, answers: &Answers, fleet: &Fleet) -> Result<()> {
        let is_known =
            |answer: &Answer| !answer.data.dig("source").is_null() || answer.data.dig("isSet").as_bool() == Some(true);
        if answers.all().any(is_known) || answers.left_out.has_failures() {
            return Ok(());
        }
        let Some(member) = answers.example_cluster() else { return Ok(()) };

        let inquiry = Inquiry { fleet, member, application: self.application };
        let unknown = crate::model::error!("no layer sets `{}` on any cluster", self.key);
        match inquiry.subject(&mut Warnings::new()) {
            Ok(subject) => inquiry.explain(&subject, self.written).and(Err(unknown)),
            Err(failure) => Err(if self.application.is_some() { failure } else { unknown }),
        }
    }
}
