//! Helm reads a schema's patterns as Go does, and the validator's library as JavaScript does.

use serde_json::Value as Json;

use crate::formats::regex;

/// Each pattern as the library gets it, and as it was written.
#[derive(Default)]
pub struct Respelled(Vec<(String, String)>);

impl Respelled {
    pub fn in_schema(&mut self, schema: &mut Json) {
        schema.as_array_mut().into_iter().flatten().for_each(|one| self.in_schema(one));
        for (keyword, argument) in schema.as_object_mut().into_iter().flatten() {
            match (keyword.as_str(), argument) {
                ("const" | "default" | "enum" | "examples", _) => {}
                ("pattern", Json::String(pattern)) => *pattern = self.respell(pattern),
                ("patternProperties", Json::Object(schemas)) => {
                    schemas.values_mut().for_each(|one| self.in_schema(one));
                    *schemas =
                        std::mem::take(schemas).into_iter().map(|(key, one)| (self.respell(&key), one)).collect();
                }
                (
                    "properties" | "definitions" | "$defs" | "dependencies" | "dependentSchemas",
                    Json::Object(schemas),
                ) => {
                    schemas.values_mut().for_each(|one| self.in_schema(one));
                }
                (_, inner) => self.in_schema(inner),
            }
        }
    }

    /// What Go refuses stays a bad pattern, which matters only in a place that is compiled. The empty group at the end
    /// keeps patterns apart that mean the same.
    fn respell(&mut self, written: &str) -> String {
        if let Some((known, _)) = self.0.iter().find(|(_, earlier)| earlier == written) {
            return known.clone();
        }
        let portable = regex::portable(written).unwrap_or_else(|_| "(".into());
        let respelled = format!("{portable}(?:x{}){{0}}", self.0.len());
        self.0.push((respelled.clone(), written.into()));
        respelled
    }

    /// A message of the library, with the patterns as they were written.
    pub fn restore(&self, message: String) -> String {
        self.0.iter().fold(message, |message, (respelled, written)| {
            let quoted = |text: &str| Json::from(text).to_string();
            message.replace(&quoted(respelled), &quoted(written)).replace(respelled, written)
        })
    }
}
