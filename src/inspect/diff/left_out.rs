//! What a comparison could not compare. Every format counts it in its summary, and names it.

use std::collections::BTreeMap;

use super::Report;
use super::wording::Escape;
use crate::fleet::{Cause, Effect, LeftOut, Reason, Uncompared, counted};
use crate::model::{Error, Result, error};

/// The applications that were left out on either side, by what the change does to them.
#[derive(Default)]
pub(super) struct Uncomparable {
    pub all: LeftOut,
    /// The worst first.
    by_effect: BTreeMap<Effect, LeftOut>,
}

/// One cause with one effect, in words.
pub(super) struct LeftOutItem {
    pub is_failure: bool,
    /// As in "unavailable, and the change touches `web/values.yaml`".
    pub verdict: String,
    pub cause: String,
    /// As in "web, shop on prod", for each set of clusters with the same applications.
    pub places: Vec<String>,
}

impl Uncomparable {
    pub fn add(&mut self, cluster: &str, Uncompared { app, outcome, effect }: &Uncompared) {
        self.all.add_outcome(cluster, app, outcome);
        self.by_effect.entry(effect.clone()).or_default().add_outcome(cluster, app, outcome);
    }

    /// Each cause under each effect, the worst first.
    pub fn causes(&self) -> impl Iterator<Item = (&Effect, &Cause)> {
        self.by_effect
            .iter()
            .flat_map(|(effect, left_out)| left_out.causes().into_iter().map(move |cause| (effect, cause)))
    }

    fn count(&self, has_effect: impl Fn(&Effect) -> bool) -> usize {
        let of_effect = self.by_effect.iter().filter(|(effect, _)| has_effect(effect));
        of_effect.map(|(_, left_out)| left_out.total()).sum()
    }

    /// Whether the change repairs an application. That is a difference, although there is nothing to show of it.
    pub fn has_repairs(&self) -> bool {
        self.by_effect.contains_key(&Effect::Repairs)
    }

    /// As in "3 applications left out (1 broken, 2 unavailable), of which the change breaks 1".
    pub fn summary(&self) -> Option<String> {
        let counts = [
            ("breaks", self.count(|effect| *effect == Effect::Breaks)),
            ("touches", self.count(|effect| matches!(effect, Effect::Touches(_)))),
            ("repairs", self.count(|effect| *effect == Effect::Repairs)),
        ];
        let effects: Vec<String> =
            counts.iter().filter(|(_, count)| *count > 0).map(|(verb, count)| format!("{verb} {count}")).collect();

        let summary = self.all.summary()?;
        Some(if effects.is_empty() {
            summary
        } else {
            format!("{summary}, of which the change {}", effects.join(" and "))
        })
    }
}

impl Effect {
    /// The word that JSON uses.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Effect::Breaks => "breaks",
            Effect::Touches(_) => "touches",
            Effect::Unknown => "unknown",
            Effect::Repairs => "repairs",
            Effect::None => "none",
        }
    }
}

impl Report {
    /// Fails if the change breaks an application, or touches one that could not be compared.
    pub fn check(&self) -> Result<()> {
        let failing = self.left_out.causes().filter(|(effect, _)| effect.is_failure());
        Error::gather(failing.map(|(effect, cause)| {
            let report = cause.to_diagnostic(true);
            match effect {
                Effect::Touches(what) => report.note(format!("the change touches {what}, so its effect is unknown")),
                _ => report,
            }
        }))
    }

    /// The warnings about what was broken before the change, and still is.
    pub fn old_failures(&self) -> impl Iterator<Item = Error> {
        let untouched =
            self.left_out.causes().filter(|(effect, cause)| **effect == Effect::None && cause.reason == Reason::Broken);
        untouched.map(|(_, cause)| {
            cause.to_diagnostic(true).prefixed(error!("broken before this change too")).into_warning()
        })
    }

    /// `most` bounds the clusters that an item names. It always names every application.
    pub(super) fn left_out_items(&self, most: usize, escape: Escape<'_>) -> Vec<LeftOutItem> {
        let item = |(effect, cause): (&Effect, &Cause)| {
            let reason = cause.reason.name();
            let verdict = match effect {
                Effect::Breaks => "broken by this change".to_owned(),
                Effect::Touches(what) => format!("{reason}, and the change touches {}", escape(what)),
                Effect::Unknown => reason.to_owned(),
                Effect::Repairs => "repaired by this change, so there is nothing to compare with".to_owned(),
                Effect::None if cause.reason == Reason::Skipped => "skipped on both sides".to_owned(),
                Effect::None => format!("{reason}, and not touched by the change"),
            };
            let place = |(applications, clusters): (&[String], Vec<&str>)| {
                let applications: Vec<String> = applications.iter().map(|name| escape(name)).collect();
                format!("{} on {}", applications.join(", "), self.named_clusters(&clusters, most, escape))
            };
            let places = cause.grouped_places().into_iter().map(place).collect();
            LeftOutItem { is_failure: effect.is_failure(), verdict, cause: escape(&cause.message()), places }
        };
        self.left_out.causes().map(item).collect()
    }

    /// "3 applications were not compared."
    pub(super) fn left_out_headline(&self) -> String {
        let count = self.left_out.all.total();
        format!("{} {} not compared.", counted(count, "application"), if count == 1 { "was" } else { "were" })
    }
}
