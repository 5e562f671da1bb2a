//! The applications on which a change has an effect that hangs on an encrypted value.

use super::touches::is_same_application;
use super::{Side, Sides};
use crate::fleet::{AppRender, encrypted};
use crate::model::OrderedMap;

impl Sides<'_> {
    /// A sentence for each encrypted value that steers an application which the change reaches.
    pub(super) fn undecided(&self, is: &AppRender, old: &Side<'_>, new: &Side<'_>) -> Vec<(String, String)> {
        let was = old.by_name.get(is.name()).copied().filter(|was| was.is_rendered());
        let helm = &self.after.repository.helm;
        if helm.world.reveals_secrets() || was.is_some_and(|was| was.is_same_render(is)) {
            return Vec::new();
        }
        let old_side = was.zip(old.fleet).map(|(was, fleet)| (was, &fleet.repository.helm));
        let old_values = old_side.map(|(was, helm)| encrypted::ciphertexts(was, helm)).unwrap_or_default();
        let new_values = encrypted::ciphertexts(is, helm);
        let is_untouched = |was: &AppRender| old_values == new_values && self.has_same_inputs(was, is, new);
        if (old_values.is_empty() && new_values.is_empty()) || was.is_some_and(is_untouched) {
            return Vec::new();
        }

        let earlier = old_side.map(|(was, helm)| encrypted::guesses(was, helm)).unwrap_or_default();
        let later = encrypted::guesses(is, helm);
        let mut sentences = OrderedMap::default();
        for (guesses, other_side) in [(&later, &old_values), (&earlier, &new_values)] {
            for guess in guesses {
                sentences.entry(guess.key()).or_insert_with(|| guess.describe(!guess.is_among(other_side)));
            }
        }
        sentences.into_values().map(|sentence| (is.name().to_owned(), sentence)).collect()
    }

    /// Whether an application has the same values on both sides, and reads no file that has changed.
    fn has_same_inputs(&self, was: &AppRender, is: &AppRender, new: &Side<'_>) -> bool {
        let footprint = new.footprint(is);
        is_same_application(was, is)
            && was.stacks().map(|stack| &stack.merged).eq(is.stacks().map(|stack| &stack.merged))
            && !self.changed_files.iter().any(|path| footprint.is_touched_by(path))
    }
}
