//! The words for true and false that Go programs take in flags, variables and annotations.

/// Go's `strconv.ParseBool`.
pub fn parse(text: impl AsRef<[u8]>) -> Option<bool> {
    match text.as_ref() {
        b"1" | b"t" | b"T" | b"true" | b"True" | b"TRUE" => Some(true),
        b"0" | b"f" | b"F" | b"false" | b"False" | b"FALSE" => Some(false),
        _ => None,
    }
}
