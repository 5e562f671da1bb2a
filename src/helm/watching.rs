//! Looking into a release: the values that its templates see, and what they do with them.

use std::rc::Rc;
use std::sync::Arc;

use super::engine::Engine;
use super::family::{Family, MemberId, ROOT};
use super::{Chart, Helm, Release};
use crate::model::{Map, Result, Text, Value, Warnings};
use crate::templating::cells::{Encoding, freeze};
use crate::templating::watch::{Call, Reads, Watch};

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
    pub calls: Vec<Call>,
    /// Each file's name and output. If a template fails, the reads and calls are those before it.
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
        let mut watch = Watch::new(&values, value_paths(&family, ROOT, Vec::new()));
        watch.clock_shift = if variation == Variation::None { 0 } else { LATER };
        machine.random_scope.extend((variation == Variation::LaterAndRedrawn).then(|| "redrawn".into()));
        let watch = machine.watch.insert(Rc::new(watch)).clone();
        let files = Engine::new(machine, &family, &values, release).run();
        let (reads, calls) = watch.finish();
        Ok(Watched { reads, calls, files })
    }
}

fn value_paths(family: &Family, id: MemberId, path: Vec<Text>) -> Vec<Vec<Text>> {
    let below = |child: &MemberId| value_paths(family, *child, [&path[..], &[(&family[*child].name).into()]].concat());
    family[id].children.iter().flat_map(below).chain([path.clone()]).collect()
}
