//! `unmatched-patch`: a patch from a values file that changes no object on any cluster.

use super::places::View;
use super::{Finding, Rule};
use crate::model::{FastSet, OrderedMap, Result, Span, error};

#[derive(Default)]
pub struct Usage {
    /// Each patch's name, and whether it is for many applications.
    declared: OrderedMap<Span, (String, bool)>,
    tried: FastSet<Span>,
    matched: FastSet<Span>,
    /// The names of those that match in another revision of the repository, to which an application is pinned.
    matched_when_pinned: FastSet<String>,
}

impl Usage {
    pub fn note(&mut self, view: &View<'_>) -> Result<()> {
        for rendered in &view.render.applications {
            let declared = view.linter.fleet.layout.declared_patches(rendered)?;
            if !view.pinned_roots(rendered).is_empty() {
                let matching =
                    declared.into_iter().filter(|patch| rendered.uses.patches.contains(&(patch.origin, true)));
                self.matched_when_pinned.extend(matching.map(|patch| patch.name));
                continue;
            }

            let in_files = declared.into_iter().filter(|patch| patch.origin.is_in_file());
            self.declared.extend(in_files.map(|patch| (patch.origin, (patch.name, patch.is_shared))));
            for (origin, has_matched) in &rendered.uses.patches {
                self.tried.insert(*origin);
                self.matched.extend(has_matched.then_some(origin));
            }
        }
        Ok(())
    }

    pub fn add(&mut self, other: Usage) {
        self.declared.extend(other.declared);
        self.tried.extend(other.tried);
        self.matched.extend(other.matched);
        self.matched_when_pinned.extend(other.matched_when_pinned);
    }

    pub fn unmatched(&self, has_gaps: bool) -> Vec<Finding> {
        let has_matched =
            |origin: &Span, name: &str| self.matched.contains(origin) || self.matched_when_pinned.contains(name);
        let unmatched = self.declared.iter().filter(|(origin, (name, _))| !has_gaps && !has_matched(origin, name));
        let finding = |(origin, (name, is_shared)): (&Span, &(String, bool))| {
            let report = error!("the patch `{name}` matches no object on any cluster").at_span(*origin);
            Rule::UnmatchedPatch.warning(match *is_shared && !self.tried.contains(origin) {
                true => (report.note("it reaches no application that the plugin renders"))
                    .hint("correct its `apps`, or render an application through the plugin"),
                false => report.hint("correct its `target`, or remove it; `pattern render` shows the kinds and names"),
            })
        };
        unmatched.map(finding).collect()
    }
}
