//! Calls whose result the repository does not settle.

use super::{Observer, Spot};
use crate::model::{Place, Text};

/// Why a call's result is not settled by the repository.
#[derive(Clone, Copy, PartialEq)]
pub enum Unsettled {
    Random,
    Clock,
    Lookup,
}

impl Unsettled {
    fn of(function: &str) -> Option<Unsettled> {
        match function {
            "lookup" => Some(Unsettled::Lookup),
            "now" | "ago" | "date" | "dateInZone" | "htmlDate" | "htmlDateInZone" => Some(Unsettled::Clock),
            "uuidv4" | "shuffle" | "bcrypt" | "htpasswd" | "encryptAES" => Some(Unsettled::Random),
            _ => (function.starts_with("rand") || function.starts_with("gen")).then_some(Unsettled::Random),
        }
    }
}

#[derive(Clone)]
pub struct Call {
    pub function: &'static str,
    pub kind: Unsettled,
    /// The file that was running.
    pub file: Text,
    /// A call in a value that `tpl` runs has none.
    pub place: Option<Place>,
}

impl Observer {
    /// Notes a call once for each file, if it is unsettled.
    pub(super) fn note_unsettled(&mut self, function: &'static str, file: &Text, spot: Spot) {
        let Some(kind) = Unsettled::of(function) else { return };
        let place = self.place(spot);
        let start = |place: &Option<Place>| place.as_ref().map(|place| place.range.start);
        let is_same =
            |call: &Call| call.function == function && call.file == *file && start(&call.place) == start(&place);
        if !self.calls.iter().any(is_same) {
            self.calls.push(Call { function, kind, file: file.clone(), place });
        }
    }
}
