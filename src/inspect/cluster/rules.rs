//! The team's own rules, from the setting `rules`: a CEL check for the objects that a target picks.

use super::{Inventory, Item, is_unknown};
use crate::kube::any_scalar;
use crate::kube::cel::{Budget, Data, Expression, Failure, Variables};
use crate::manifests::{Fields, Object, Selector, Strictness, Target};
use crate::model::{Annotate, Error, Map, Result, Severity, Span, Value, error};

/// One entry of the setting.
pub struct TeamRule {
    pub name: String,
    pub origin: Span,
    pub severity: Severity,
    clusters: Selector,
    target: Option<Target>,
    check: Expression,
    source: String,
    message: String,
}

/// What a rule says about one object.
pub enum Ruling {
    Passed,
    /// With what to tell the user.
    Broken(String),
    /// The rule itself is at fault, for this reason.
    Unusable(String),
    /// It reads a value that is encrypted.
    Unknown,
}

/// Reads the setting. Each entry that is malformed gives an error, and the others still count.
pub fn read(settings: &Map) -> (Vec<TeamRule>, Vec<Error>) {
    let written = settings.dig("rules");
    if !written.is_null() && written.as_map().is_none() {
        let error = error!("`rules` must be a map of rules by their names, and is {}", written.describe());
        return (Vec::new(), vec![error.at_span(settings.origin("rules"))]);
    }

    let mut rules = Vec::new();
    let mut errors = Vec::new();
    for (name, entry, origin) in written.as_map().into_iter().flat_map(Map::entries) {
        match Fields::read(entry, Strictness::KnownKeys, |fields| TeamRule::read(name.to_string(), origin, fields)) {
            Ok(rule) => rules.push(rule),
            Err(error) => errors.push(error.at_span(origin).prefixed(format!("the rule `{name}`"))),
        }
    }
    (rules, errors)
}

impl TeamRule {
    fn read(name: String, origin: Span, fields: &Fields<'_>) -> Result<TeamRule> {
        let clusters = Selector::parse(&fields.string("where")?).at_span(fields.origin_of("where"))?;
        let target = fields.child("target", Target::read)?;
        let message = fields.string("message")?;
        let severity = match fields.string("severity")?.as_str() {
            "" | "error" => Severity::Error,
            "warning" => Severity::Warning,
            other => {
                let error = error!("`severity` must be `error` or `warning`, and is `{other}`");
                return Err(error.at_span(fields.origin_of("severity")));
            }
        };

        let source = fields.string("check")?;
        if source.trim().is_empty() {
            return Err(
                error!("`check` is missing").hint("write a condition in CEL, such as `object.spec.replicas >= 2`")
            );
        }
        let check = Expression::compile(&source)
            .map_err(|error| error.prefixed("`check` is not valid CEL"))
            .at_span(fields.origin_of("check"))?;
        Ok(TeamRule { name, origin, severity, clusters, target, check, source, message })
    }

    /// The keys that `where` asks about.
    pub fn cluster_keys(&self) -> impl Iterator<Item = &str> {
        self.clusters.keys()
    }

    /// Applies the rule to each object that it targets, if it holds on this cluster. `labels` are what `where` sees.
    pub fn apply<'a>(&self, inventory: &'a Inventory<'a>, labels: &Map) -> Result<Vec<(&'a Item<'a>, Ruling)>> {
        let mut rulings = Vec::new();
        if !self.clusters.matches(Some(labels)) {
            return Ok(rulings);
        }
        let facts = &inventory.render.cluster.facts;
        let mut variables = Variables::new();
        variables.set("facts", Data::of(&facts.to_map().with("labels", facts.all_labels()).into()));

        for item in &inventory.items {
            let placed = Object::new(inventory.server.placed(item.object(), item.namespace));
            if let Some(target) = &self.target
                && !(target.matches_id(placed.id()) && target.matches_metadata(&placed)?)
            {
                continue;
            }
            variables.set("object", Data::of(&inventory.server.stored(&placed.body)));
            let ruling = match self.check.test(&variables, &Budget::for_object()) {
                Ok(true) => Ruling::Passed,
                _ if self.reads_unknown(item.object()) => Ruling::Unknown,
                Ok(false) => Ruling::Broken(self.text()),
                Err(Failure::Error(cause)) => Ruling::Broken(format!("{} ({cause})", self.text())),
                Err(Failure::Unsupported(cause)) => Ruling::Unusable(cause),
            };
            rulings.push((item, ruling));
        }
        Ok(rulings)
    }

    fn text(&self) -> String {
        if self.message.is_empty() { format!("`{}`", self.check.short_text()) } else { self.message.clone() }
    }

    /// Whether the check names a key whose value is not known.
    fn reads_unknown(&self, value: &Value) -> bool {
        let is_scalars =
            |value: &Value| value.as_map().is_none() && value.items().iter().all(|item| item.as_map().is_none());
        let is_named = |key: &str| {
            self.source
                .split(|character: char| !character.is_alphanumeric() && !"-_/".contains(character))
                .any(|word| word == key)
        };
        let mut entries = value.as_map().into_iter().flat_map(Map::iter);
        entries.any(|(key, inner)| match is_scalars(inner) {
            true => any_scalar(inner, &is_unknown) && is_named(&key.lossy()),
            false => self.reads_unknown(inner),
        }) || value.items().iter().any(|item| self.reads_unknown(item))
    }

    /// The dotted path of the first field that the check reads, which is the likeliest place for a finding.
    pub fn first_field(&self) -> &str {
        let rest = self.source.split_once("object.").map_or("", |(_, rest)| rest);
        rest.split(|character: char| !character.is_alphanumeric() && character != '.').next().unwrap_or_default()
    }
}
