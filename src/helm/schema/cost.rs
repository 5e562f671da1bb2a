//! Refuses a schema that would keep the full validator busy for too long, since that cannot be interrupted.
//!
//! References let a small schema stand for a huge one: fifty definitions that each name the next one twice make 2⁵⁰
//! checks. So we first walk the schema and the values together, as the validator would at worst, and count.

use crate::formats::pointer;
use crate::formats::{regex, url};
use crate::model::{FastMap, FastSet, Limit, Limits, Map, Result, Value};

/// Applying one schema to one value counts as this many steps.
const STEPS_PER_VISIT: usize = 20;
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// Fails if the references form too long a chain, or if checking `values` could take too many steps.
pub fn check(schema: &Value, values: &Value, limits: &Limits) -> Result<()> {
    let mut walk = Walk { root: schema, named: FastMap::default(), open: FastSet::default(), steps: 0, limits };
    let mut references = FastSet::default();
    walk.index(schema, &mut references);
    limits.check(Limit::Calls, references.len(), "the number of places that the schema's `$ref`s name grows")?;
    walk.visit(schema, values, schema)
}

struct Walk<'a> {
    root: &'a Value,
    /// The schemas that have an `$id` or an anchor, by the last part of that name.
    named: FastMap<&'a str, &'a Value>,
    /// The pairs of a schema and a value that are being visited. To meet one again is a cycle, which the validator ends.
    open: FastSet<(*const Value, *const Value)>,
    steps: usize,
    limits: &'a Limits,
}

fn last_part(name: &str) -> &str {
    name.trim_end_matches('#').rsplit(['/', '#']).next().unwrap_or(name)
}

impl<'a> Walk<'a> {
    /// Collects the named schemas, and the texts of all references.
    fn index(&mut self, node: &'a Value, references: &mut FastSet<&'a str>) {
        for (key, inner) in node.as_map().into_iter().flat_map(Map::iter) {
            match (&**key, inner.as_str()) {
                (b"$id" | b"id" | b"$anchor" | b"$dynamicAnchor", Some(name)) => {
                    self.named.insert(last_part(name), node);
                }
                (b"$ref", Some(reference)) => {
                    references.insert(reference);
                }
                _ => self.index(inner, references),
            }
        }
        node.items().iter().for_each(|item| self.index(item, references));
    }

    /// The schema that a reference names, with the document that its own pointers start from.
    fn resolve(&self, reference: &str, document: &'a Value) -> Option<(&'a Value, &'a Value)> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let document =
            if address.is_empty() { document } else { self.named.get(last_part(address)).unwrap_or(&self.root) };
        let is_elsewhere = !address.is_empty() && !self.named.contains_key(last_part(address));
        if is_elsewhere && last_part(address) != "values.schema.json" {
            return None;
        }

        let fragment = String::from_utf8(url::unescape(fragment.as_bytes()).ok()?).ok()?;
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return Some((self.named.get(&*fragment)?, document));
        }
        let step = |node: &'a Value, part: &str| {
            node.get(pointer::unescape(part)).or_else(|| node.items().get(part.parse::<usize>().ok()?))
        };
        Some((fragment.split('/').skip(1).try_fold(document, step)?, document))
    }

    fn visit(&mut self, schema: &'a Value, value: &Value, document: &'a Value) -> Result<()> {
        self.steps += STEPS_PER_VISIT;
        self.limits.check(Limit::Steps, self.steps, "checking the values against the schema runs")?;
        let pair = (std::ptr::from_ref(schema), std::ptr::from_ref(value));
        if schema.as_map().is_none() || !self.open.insert(pair) {
            return Ok(());
        }
        self.limits.check(Limit::Depth, self.open.len(), "the schema's `$ref`s are nested")?;

        let has_own_address = schema.dig("$id").as_str().is_some_and(|id| !id.starts_with('#'));
        let document = if has_own_address { schema } else { document };
        for reference in REFERENCES.iter().filter_map(|keyword| schema.get(keyword)?.as_str()) {
            if let Some((target, document)) = self.resolve(reference, document) {
                self.visit(target, value, document)?;
            }
        }
        for (inner_schema, inner_value) in applications(schema, value) {
            self.visit(inner_schema, inner_value, document)?;
        }
        self.open.remove(&pair);
        Ok(())
    }
}

/// Each schema directly inside `schema`, with each value that it may be applied to.
fn applications<'s, 'v>(schema: &'s Value, value: &'v Value) -> Vec<(&'s Value, &'v Value)> {
    let members = || value.as_map().into_iter().flat_map(Map::iter);
    let mut found = Vec::new();
    for (keyword, argument) in schema.as_map().into_iter().flat_map(Map::iter) {
        let named_schemas = || argument.as_map().into_iter().flat_map(Map::values);
        match &**keyword {
            b"allOf" | b"anyOf" | b"oneOf" => found.extend(argument.items().iter().map(|inner| (inner, value))),
            b"not" | b"if" | b"then" | b"else" | b"propertyNames" => found.push((argument, value)),
            b"dependencies" | b"dependentSchemas" => found.extend(named_schemas().map(|inner| (inner, value))),
            b"properties" => found.extend(members().filter_map(|(key, member)| Some((argument.get(key)?, member)))),
            b"patternProperties" => {
                for (pattern, inner) in argument.as_map().into_iter().flat_map(Map::iter) {
                    let Ok(pattern) = regex::compile(&pattern.lossy()) else { continue };
                    found.extend(members().filter(|(key, _)| pattern.is_match(key)).map(|(_, member)| (inner, member)));
                }
            }
            b"additionalProperties" | b"unevaluatedProperties" => {
                let unlisted = members().filter(|(key, _)| schema.dig("properties").get(key).is_none());
                found.extend(unlisted.map(|(_, member)| (argument, member)));
            }
            b"items" | b"prefixItems" if argument.as_list().is_some() => {
                found.extend(argument.items().iter().zip(value.items()))
            }
            b"items" | b"additionalItems" | b"unevaluatedItems" | b"contains" => {
                found.extend(value.items().iter().map(|item| (argument, item)));
            }
            _ => {}
        }
    }
    found
}
