//! A values file that is a Jinja template.

use std::sync::Arc;

use super::{Helm, JinjaScope};
use crate::model::{Map, Result, Source, SourceId, Text, paths};
use crate::templating::cells::Dict;
use crate::templating::jinja::Jinja;
use crate::templating::{Machine, Trace};
use crate::values;

impl Helm {
    /// The layer that `source` writes when it sees `below` as `values`. It is not merged into `below`. Each key's
    /// origin is its place in the template.
    pub fn templated_values(
        &self,
        source: &Arc<Source>,
        below: &Map,
        scope: &JinjaScope,
        random_scope: &[Text],
    ) -> Result<Map> {
        let (mut machine, limits) = (Machine::new(self.world.clone(), self.version), self.world.limits());
        machine.random_scope = random_scope.to_vec();
        // Only the base name, so that random values do not depend on where the repository lies.
        let name = paths::base(&source.name).to_string();
        machine.enter_file(&Text::from(&name));
        let variables =
            Map::new().with("values", below.clone()).with("facts", scope.facts.clone()).with("env", scope.env.clone());
        let (dot, mut trace) = (Dict::from_iter([("Values", Dict::view(below.clone()))]), Trace::default());
        let jinja = Jinja::new(&[(&name, source.clone())], machine.library, limits)?;
        let output = jinja.render(&name, &mut machine, &variables, dot.into(), Some(&mut trace))?;

        let output = Source::generated(format!("the output of {}", source.name), output.to_vec());
        let layer = values::read(&output, self.version, limits).map_err(|error| {
            let origin = error.diagnostic().place.as_ref().and_then(|place| trace.origin(place.range.start));
            error.moved_to(origin).within(format!("the output of `{}`", source.name))
        })?;
        let id = if source.is_generated { SourceId::default() } else { source.register() };
        Ok(values::relocated(&layer, &|span| id.at(trace.origin(span.offset()).map_or(0, |place| place.range.start))))
    }
}
