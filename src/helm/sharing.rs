//! Renders a release once for all the clusters that give it the same chart, values and flags.

use std::sync::Arc;

use super::{Chart, Helm, Release, Rendered};
use crate::model::other_side::{Watched, watch};
use crate::model::{Map, Recent, Result, Warnings};

/// Of one release, this many variants are remembered. A fleet whose clusters all differ gains nothing from more.
const MOST_VARIANTS: usize = 8;
/// All is forgotten when the remembered releases together take this much.
const MOST_BYTES: usize = 32 << 20;
/// What the values and the flags of one release are taken to need.
const BYTES_OF_INPUTS: usize = 8 << 10;

/// The releases that were rendered lately: by the address of the chart, which each variant keeps alive, and their name.
#[derive(Default)]
pub(super) struct RecentReleases(Recent<(usize, String), Vec<Arc<Variant>>, MOST_BYTES>);

struct Variant {
    _chart: Arc<Chart>,
    values: Map,
    release: Release,
    /// Kept only from the second render on, since most releases come once.
    output: Option<Watched<Result<Arc<Rendered>>>>,
}

impl Helm {
    /// The same as [`Helm::render`], with the output of an earlier release if that had the same inputs.
    pub fn render_or_reuse(
        &self,
        chart: &Arc<Chart>,
        values: &Map,
        release: &Release,
        warnings: &mut Warnings,
    ) -> Result<Arc<Rendered>> {
        // A trace tells where each value is written, and coverage counts every run.
        if self.world.is_tracing() || self.coverage.is_some() {
            return self.render(chart, values, release, warnings).map(Arc::new);
        }

        let key = (Arc::as_ptr(chart).addr(), release.name.clone());
        let is_same =
            |variant: &Arc<Variant>| variant.release.is_like(release) && variant.values.is_equal_in_order(values);
        let namesakes = self.recent.0.get(&key).unwrap_or_default();
        let earlier = namesakes.into_iter().rfind(is_same);
        if let Some(output) = earlier.as_ref().and_then(|earlier| earlier.output.as_ref()) {
            return output.get().clone();
        }

        let warnings_before = warnings.len();
        let output = watch(|| self.render(chart, values, release, warnings).map(Arc::new));
        let rendered = output.get().clone()?;

        // Random values differ by cluster, and a warning may point into one cluster's file.
        if !rendered.dependence.is_unsettled && warnings.len() == warnings_before {
            let bytes = BYTES_OF_INPUTS + earlier.as_ref().map_or(0, |_| rendered.bytes());
            let output = earlier.map(|_| output);
            let variant = Variant { _chart: chart.clone(), values: values.clone(), release: release.clone(), output };
            self.recent.add(key, variant, bytes);
        }
        Ok(rendered)
    }
}

impl RecentReleases {
    fn add(&self, key: (usize, String), variant: Variant, bytes: usize) {
        let mut namesakes = self.0.get(&key).unwrap_or_default();
        if namesakes.len() == MOST_VARIANTS {
            let least_useful = namesakes.iter().position(|one| one.output.is_none()).unwrap_or(0);
            namesakes.remove(least_useful);
        }
        namesakes.push(Arc::new(variant));
        self.0.insert(key, namesakes, bytes);
    }
}
