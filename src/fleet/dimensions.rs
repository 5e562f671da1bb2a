//! The ways in which a fleet is divided, such as regions and stages. Each gives its clusters one more layer of values.

use super::facts::Facts;
use super::scalar_text;
use crate::model::{Map, Result, Span, Value, error};

/// The setting `dimensions`, lowest layer first.
#[derive(Clone, Default)]
pub struct Dimensions(Vec<Dimension>);

#[derive(Clone)]
struct Dimension {
    name: String,
    values: Vec<String>,
    origin: Span,
}

impl Dimensions {
    pub(super) fn read(written: &Map) -> Result<Dimensions> {
        let mut dimensions = Vec::new();
        for (name, values, origin) in written.entries() {
            let invalid = |problem: String| error!("the dimension `{name}` {problem}").at_span(origin);
            if values.items().is_empty() {
                return Err(invalid("needs a list of its values".into()).hint(format!("write `{name}: [one, two]`")));
            }
            // YAML turns `no` (Norway) into `false`, and `1.10` into `1.1`.
            if let Some(other) = values.items().iter().find(|value| !matches!(value, Value::Str(_))) {
                return Err(
                    invalid(format!("has {} among its values", other.describe())).hint("put each value in quotes")
                );
            }

            let values: Vec<String> = values.items().iter().map(scalar_text).collect();
            let name = name.to_string();
            if let Some(unfit) = values.iter().chain([&name]).find(|word| !is_part_of_file_name(word)) {
                let error = error!("`{unfit}` cannot be part of the name of a values file").at_span(origin);
                return Err(error.hint("use letters, digits, `-`, `_` and `.`"));
            }
            dimensions.push(Dimension { name, values, origin });
        }
        Ok(Dimensions(dimensions))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names of the dimensions.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|dimension| dimension.name.as_str())
    }

    /// `DIMENSION-VALUE` for each dimension that has a value among the labels, lowest layer first.
    pub fn layer_names(&self, labels: &Map) -> Vec<String> {
        let layer = |name: &str| Some(format!("{name}-{}", labels.get(name)?.as_str()?));
        self.names().filter_map(layer).collect()
    }

    /// `DIMENSION-VALUE` for every value that is declared.
    pub fn all_layer_names(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|dimension| dimension.values.iter().map(|value| format!("{}-{value}", dimension.name)))
    }

    /// Fails unless the cluster has one of the values of each dimension. With any other it would lose a layer in silence.
    pub fn check(&self, cluster: &str, facts: &Facts) -> Result<()> {
        let labels = facts.labels();
        for Dimension { name, values, origin } in &self.0 {
            let choices = format!("the values of `{name}` are {}", values.join(", "));
            match labels.get(name).and_then(Value::as_str) {
                Some(value) if values.iter().any(|known| known == value) => {}
                Some(value) => {
                    let error = error!("the cluster `{cluster}` has an unknown `{name}`: `{value}`");
                    return Err(error
                        .at_span(labels.origin(name))
                        .at_span(*origin)
                        .suggest(value, values)
                        .note(choices));
                }
                None => {
                    let in_file = facts
                        .iter()
                        .map(|(_, fact)| fact.origin)
                        .find(|origin| origin.is_given() && origin.span().is_in_file());
                    let near_miss = crate::model::nearest(name, labels.keys().map(|key| key.to_string()));
                    let mut error = error!("the cluster `{cluster}` has no label `{name}`, which every cluster needs");
                    if let Some(written) = near_miss {
                        error = error
                            .at_span(labels.origin(&written))
                            .hint(format!("did you mean `{name}`, for `{written}`?"));
                    }
                    let error = error.at_span(in_file.map(|origin| origin.span()).unwrap_or(*origin)).note(choices);
                    return Err(error.hint(format!(
                        "write `labels: {{{name}: VALUE}}` in its file, or pass `--fact labels.{name}=VALUE`"
                    )));
                }
            }
        }
        Ok(())
    }
}

fn is_part_of_file_name(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
}
