//! The stand-ins that this process has put in the place of encrypted values.
//!
//! A stand-in goes through templates as text, so no type can travel with it. Each is noted here when it is made, and a
//! value is known for one by being one of those, not by how it looks: a storage class `encrypted-gp3` is none.

use std::collections::BTreeSet;
use std::sync::Mutex;

use data_encoding::{BASE64, HEXLOWER};

use super::{Value, locked};

const TEXT_START: &str = "encrypted-";
/// A template may cut a stand-in short. It is still known while this many of its digits are left.
const FEWEST_DIGITS: usize = 4;

/// Each as a template would print it.
static MADE: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The stand-in for a string, from bytes that depend only on its ciphertext. Golden files hold these.
pub fn for_text(digest: &[u8]) -> Value {
    note(format!("{TEXT_START}{}", HEXLOWER.encode(digest)).into())
}

/// Notes that a value stands in for an encrypted one. A boolean cannot be told from another, so none is noted.
pub fn note(stand_in: Value) -> Value {
    locked(&MADE).extend(printed(&stand_in));
    stand_in
}

/// Whether a scalar, as it is printed, is a stand-in or holds one: inside a longer text, in upper case or in base64.
///
/// Nothing can be said about such a value: the cluster gets another.
pub fn appear_in_text(text: &str) -> bool {
    let made = locked(&MADE);
    if made.is_empty() {
        return false;
    }
    let decoded = BASE64.decode(text.trim().as_bytes()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    [text, decoded.as_deref().unwrap_or_default()].iter().any(|text| {
        let lower = text.to_ascii_lowercase();
        let is_made = |(at, _): (usize, &str)| {
            let digits = lower[at + TEXT_START.len()..].bytes().take_while(u8::is_ascii_hexdigit).count();
            let found = &lower[at..at + TEXT_START.len() + digits];
            // The digits may have been cut short, or be followed by others.
            let shortest = &found[..found.len().min(TEXT_START.len() + FEWEST_DIGITS)];
            let mut alike = made.range(shortest.to_owned()..).take_while(|known| known.starts_with(shortest));
            digits >= FEWEST_DIGITS && alike.any(|known| known.starts_with(found) || found.starts_with(known))
        };
        made.contains(*text) || lower.match_indices(TEXT_START).any(is_made)
    })
}

fn printed(scalar: &Value) -> Option<String> {
    match scalar {
        Value::Int(integer) => Some(integer.to_string()),
        Value::Uint(integer) => Some(integer.to_string()),
        Value::Float(float) => Some(float.to_string()),
        other => other.as_str().map(String::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_is_known_in_its_usual_forms_and_a_lookalike_is_not() {
        let text = for_text(&[0x1a, 0x2b, 0x3c, 0x4d, 0x5e, 0x6f, 0x70]).as_str().unwrap().to_owned();
        let forms = [format!("user:{text}0"), text.to_uppercase(), text[..16].into(), BASE64.encode(text.as_bytes())];
        for form in forms {
            assert!(appear_in_text(&form), "{form}");
        }
        for lookalike in ["encrypted-gp3", "encrypted-1a2b0000000000", "encrypted-", ""] {
            assert!(!appear_in_text(lookalike), "{lookalike}");
        }

        note(Value::Int(70_001));
        assert!(appear_in_text("70001") && !appear_in_text("70002"));
    }
}
