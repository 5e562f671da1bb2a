//! Versions that YAML turns into other numbers. Helm does the same, so this only tells the user.

use crate::model::{Code, Error, Map, Span, Value, warning};

/// Elsewhere `0.50` is likely meant as a number.
const KEY_ENDINGS: [&str; 4] = ["version", "tag", "revision", "channel"];

/// A warning for each version such as `4.20` that lost its last zero for want of quotes.
pub fn misread_versions(values: &Map) -> Vec<Error> {
    let mut warnings = Vec::new();
    visit(values, &mut warnings);
    warnings
}

fn visit(map: &Map, warnings: &mut Vec<Error>) {
    for (key, value, origin) in map.entries() {
        match value {
            Value::Map(inner) => visit(inner, warnings),
            Value::List(items) => items.iter().filter_map(Value::as_map).for_each(|inner| visit(inner, warnings)),
            Value::Float(number)
                if KEY_ENDINGS.iter().any(|ending| key.to_ascii_lowercase().ends_with(ending.as_bytes())) =>
            {
                warnings.extend(misread(*number, origin));
            }
            _ => {}
        }
    }
}

fn misread(number: f64, origin: Span) -> Option<Error> {
    let place = origin.place()?;
    let (_, after_key) = str::from_utf8(&place.source.bytes[place.range.clone()]).ok()?.split_once(':')?;
    let written = after_key.trim_start().split([' ', '\t', ',', '}']).next()?;
    (written.contains('.') && written.ends_with('0') && written.parse() == Ok(number)).then(|| {
        warning!("`{written}` is read as the number `{number}`")
            .with_code(Code::VersionReadAsNumber)
            .at_span(origin)
            .hint(format!("write `\"{written}\"`"))
    })
}
