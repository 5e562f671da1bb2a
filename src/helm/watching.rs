//! Looking into a release: the values that its templates see, and what they do with them.

use std::sync::Arc;

use super::engine::Engine;
use super::{Chart, Helm, Release};
use crate::model::{Map, Result, Text, Value, Warnings};
use crate::templating::Observer;
use crate::templating::cells::{Encoding, freeze};
use crate::templating::observer::{Decision, Reads};

/// A day, an hour, a minute and a second.
const LATER: i64 = 90_061;

/// How a run differs from the one that a render makes.
#[derive(Clone, Copy, PartialEq)]
pub enum Variation {
    None,
    Later,
    /// With other random values too, even under a seed.
    LaterAndRedrawn,
}

pub struct Watched {
    pub reads: Reads,
    pub decisions: Vec<Decision>,
    /// Each file's name and output. If a template fails, the reads are those before it.
    pub files: Result<Vec<(Text, Text)>>,
}

impl Helm {
    /// The `.Values` of a release before any template has run.
    pub fn final_values(&self, chart: &Arc<Chart>, user: &Map, release: &Release) -> Result<Value> {
        let (_, values, machine) = self.prepare(chart, user, release, &mut Warnings::new())?;
        freeze(&values.into(), Encoding::Json, &machine.budget)
    }

    pub fn watch(&self, chart: &Arc<Chart>, user: &Map, release: &Release, variation: Variation) -> Result<Watched> {
        let (family, values, mut machine) = self.prepare(chart, user, release, &mut Warnings::new())?;
        machine.observer = Some(Box::new(Observer::new(self.world.limits())));
        machine.clock_shift = if variation == Variation::None { 0 } else { LATER };
        if variation == Variation::LaterAndRedrawn {
            machine.random_scope.push("redrawn".into());
        }

        let mut engine = Engine::new(machine, &family, &values, release);
        let files = engine.run();
        let (observer, _) = engine.into_observer().expect("the machine was given one");
        Ok(Watched { reads: observer.causes.keys.reads(), decisions: observer.decisions(), files })
    }
}
