//! Kubernetes label selectors, such as `app=web,tier in (front, back),!canary`.

use super::scalar;
use crate::model::{Map, Result, Value, error};

const LONGEST_NAME: usize = 63;

#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<(String, Test)>);

#[derive(Clone, Debug)]
enum Test {
    Present,
    Absent,
    Among(Vec<String>),
    NotAmong(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    pub fn parse(text: &str) -> Result<Selector> {
        if text.trim().is_empty() {
            return Ok(Selector::default());
        }
        let mut in_parentheses = false;
        let clauses = text.split(|character| {
            in_parentheses = (in_parentheses || character == '(') && character != ')';
            character == ',' && !in_parentheses
        });
        let parse = |clause: &str| {
            parse_clause(clause.trim()).ok_or_else(|| {
                error!("cannot read `{}` in the selector `{text}`", clause.trim())
                    .hint("write `key=value`, `key!=value`, `key in (a,b)`, `key` or `!key`, with valid label names and values")
            })
        };
        clauses.map(parse).collect::<Result<_>>().map(Selector)
    }

    /// The keys that it tests.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    /// From the `matchLabels` and `matchExpressions` of an object's field.
    pub fn read(selector: &Value) -> Result<Selector> {
        let text = |value: &Value| scalar::text(value).to_string();
        let labels = selector.dig("matchLabels").as_map().into_iter().flat_map(Map::iter);
        let mut tests: Vec<_> = labels.map(|(key, value)| (key.to_string(), Test::Among(vec![text(value)]))).collect();
        for expression in selector.dig("matchExpressions").items() {
            let values: Vec<String> = expression.dig("values").items().iter().map(text).collect();
            let test = match (text(expression.dig("operator")).as_str(), values.is_empty()) {
                ("In", false) => Test::Among(values),
                ("NotIn", false) => Test::NotAmong(values),
                ("Exists", true) => Test::Present,
                ("DoesNotExist", true) => Test::Absent,
                (operator, _) => {
                    return Err(error!("cannot use the operator `{operator}` with {} values", values.len())
                        .hint("`In` and `NotIn` need `values`; `Exists` and `DoesNotExist` take none"));
                }
            };
            tests.push((text(expression.dig("key")), test));
        }
        match tests.iter().find(|(key, _)| !is_label_key(key)) {
            Some((key, _)) => Err(error!("`{key}` in a selector is not a valid label name")),
            None => Ok(Selector(tests)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: Option<&Map>) -> bool {
        self.0.iter().all(|(key, test)| {
            let found = labels.and_then(|labels| labels.get(key)).map(scalar::spelling);
            let is_among =
                |values: &[String]| found.as_ref().is_some_and(|found| values.iter().any(|one| *found == **one));
            let number = || found.as_ref()?.as_str()?.parse::<i64>().ok();
            match test {
                Test::Present => found.is_some(),
                Test::Absent => found.is_none(),
                Test::Among(values) => is_among(values),
                Test::NotAmong(values) => !is_among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

fn parse_clause(clause: &str) -> Option<(String, Test)> {
    if let Some(key) = clause.strip_prefix('!').map(str::trim_start) {
        return is_label_key(key).then(|| (key.to_owned(), Test::Absent));
    }
    let ends_key = |character: char| character.is_whitespace() || "=!()<>".contains(character);
    let (key, rest) = clause.split_at(clause.find(ends_key).unwrap_or(clause.len()));
    let one = |value: &str| Some(value.trim()).filter(|value| is_label_value(value)).map(str::to_owned);
    let many =
        |list: &str| list.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(one).collect::<Option<Vec<_>>>();
    let rest = rest.trim_start();
    let operator =
        ["==", "!=", "=", ">", "<", "in", "notin", ""].into_iter().find(|operator| rest.starts_with(operator))?;
    let test = match (operator, &rest[operator.len()..]) {
        ("", "") => Test::Present,
        ("=" | "==", value) => Test::Among(vec![one(value)?]),
        ("!=", value) => Test::NotAmong(vec![one(value)?]),
        (">", value) => Test::Above(one(value)?.parse().ok()?),
        ("<", value) => Test::Below(one(value)?.parse().ok()?),
        ("in", list) => Test::Among(many(list)?),
        ("notin", list) => Test::NotAmong(many(list)?),
        _ => return None,
    };
    is_label_key(key).then(|| (key.to_owned(), test))
}

fn is_word(text: &str, is_letter: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(is_letter)
        && text.ends_with(is_letter)
        && text.chars().all(|one| is_letter(one) || inner.contains(one))
}

fn is_name(text: &str) -> bool {
    text.len() <= LONGEST_NAME && is_word(text, |one| one.is_ascii_alphanumeric(), "-_.")
}

/// Whether the text can be a label's value.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_name(text)
}

/// Whether the text can be a label's key. Annotations and finalizers are named by the same rule.
pub fn is_label_key(text: &str) -> bool {
    let Some((prefix, name)) = text.split_once('/') else { return is_name(text) };
    is_dns_subdomain(prefix) && is_name(name)
}

/// The rule for the names of most objects.
pub fn is_dns_subdomain(text: &str) -> bool {
    crate::kube::DNS_SUBDOMAIN.accepts(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_matches() {
        let labels: Map = [("app", "web"), ("a.io/size", "3"), ("none", "")].into_iter().collect();
        let matches = |text| Selector::parse(text).unwrap().matches(Some(&labels));
        for text in ["", "app", "!x", "app == web", "x!=y", "app in (a, web),a.io/size>2", "none=", "x notin (a)"] {
            assert!(matches(text), "{text}");
        }
        for text in ["x", "!app", "app!=web", "app notin (web)", "a.io/size<3", "app>1", "app=web,x"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn bad_selectors_are_refused() {
        for text in ["a,", "=b", "a=b c", "a in b", "a in (b", "!a=b", "a>b", "a=/b", "A.io/b", "a b"] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
