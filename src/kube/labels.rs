//! Label selectors as objects hold them: `matchLabels` and `matchExpressions`.

use crate::model::{Map, Value};

fn text(value: &Value) -> &[u8] {
    value.as_text().map_or(&[], |text| text)
}

/// Whether the labels hold every pair of `wanted`.
pub fn has_labels(labels: &Value, wanted: &Value) -> bool {
    let mut pairs = wanted.as_map().into_iter().flat_map(Map::iter);
    pairs.all(|(key, value)| labels.get(key).is_some_and(|own| text(own) == text(value)))
}

/// Whether a selector matches the labels. One that is empty or absent matches any.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let own = labels.get(text(expression.dig("key")));
        let is_listed =
            own.is_some_and(|own| expression.dig("values").items().iter().any(|one| text(one) == text(own)));
        match text(expression.dig("operator")) {
            b"In" => is_listed,
            b"NotIn" => !is_listed,
            b"Exists" => own.is_some(),
            b"DoesNotExist" => own.is_none(),
            _ => false,
        }
    };
    has_labels(labels, selector.dig("matchLabels")) && selector.dig("matchExpressions").items().iter().all(holds)
}
