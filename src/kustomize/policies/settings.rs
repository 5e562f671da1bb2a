//! The generator's fields, and how they pass from the defaults to a policy to a manifest.

use super::API_VERSION;
use crate::formats::time::Duration;
use crate::manifests::{is_dns_subdomain, scalar};
use crate::model::{Annotate, Map, Result, Span, Text, Value, error};

type Fields = &'static [(&'static str, Shape)];

enum Shape {
    /// Any scalar, taken by its spelling.
    Word,
    Flag,
    /// A map with any content.
    Free,
    Pairs,
    List(&'static Shape),
    Record(&'static [Fields]),
}
use Shape::{Flag, Free, List, Pairs, Record, Word};

const WORDS: Shape = List(&Word);
const NAME: Fields = &[("name", Word)];
const BY_COMPLIANCE: Shape = Record(&[&[("compliant", Word), ("noncompliant", Word)]]);
const DEPENDENCIES: Shape =
    List(&Record(&[NAME, &[("apiVersion", Word), ("compliance", Word), ("kind", Word), ("namespace", Word)]]));
const SELECTOR: Fields = &[
    ("matchLabels", Pairs),
    ("matchExpressions", List(&Record(&[&[("key", Word), ("operator", Word), ("values", WORDS)]]))),
];
const PLACEMENT: Fields =
    &[("placement", Record(&[NAME, &[("labelSelector", Free), ("placementPath", Word), ("placementName", Word)]]))];
/// What the defaults, a policy and a manifest can all set.
#[rustfmt::skip]
const SHARED: Fields = &[
    ("complianceType", Word), ("customMessage", BY_COMPLIANCE), ("evaluationInterval", BY_COMPLIANCE),
    ("extraDependencies", DEPENDENCIES), ("gatekeeperEnforcementAction", Word), ("ignorePending", Flag),
    ("metadataComplianceType", Word), ("namespaceSelector", Record(&[SELECTOR, &[("exclude", WORDS), ("include", WORDS)]])),
    ("objectSelector", Record(&[SELECTOR])), ("pruneObjectBehavior", Word), ("recordDiff", Word),
    ("recreateOption", Word), ("remediationAction", Word), ("severity", Word),
];
#[rustfmt::skip]
const POLICY: Fields = &[
    ("categories", WORDS), ("configurationPolicyAnnotations", Pairs), ("consolidateManifests", Flag), ("controls", WORDS),
    ("copyPolicyMetadata", Flag), ("dependencies", DEPENDENCIES), ("description", Word), ("disabled", Flag),
    ("generatePlacementWhenInSet", Flag), ("generatePolicyPlacement", Flag),
    ("hubTemplateOptions", Record(&[&[("serviceAccountName", Word)]])), ("informGatekeeperPolicies", Flag),
    ("informKyvernoPolicies", Flag), ("orderManifests", Flag), ("policyAnnotations", Pairs), ("policyLabels", Pairs),
    ("policySets", WORDS), ("standards", WORDS),
];
const MANIFEST: Shape =
    Record(&[NAME, SHARED, &[("path", Word), ("patches", List(&Free)), ("openapi", Record(&[&[("path", Word)]]))]]);
const SET: Fields = &[("generatePolicySetPlacement", Flag)];
const GENERATOR: Shape = Record(&[&[
    ("apiVersion", Word),
    ("kind", Word),
    ("metadata", Record(&[NAME, &[("annotations", Pairs)]])),
    ("placementBindingDefaults", Record(&[NAME])),
    ("policyDefaults", Record(&[SHARED, POLICY, PLACEMENT, &[("namespace", Word), ("orderPolicies", Flag)]])),
    ("policySetDefaults", Record(&[SET, PLACEMENT])),
    ("policies", List(&Record(&[NAME, SHARED, POLICY, PLACEMENT, &[("manifests", List(&MANIFEST))]]))),
    ("policySets", List(&Record(&[NAME, SET, PLACEMENT, &[("description", Word), ("policies", WORDS)]]))),
]]);

/// The generator with every field known and of its type.
pub fn check(generator: &Value) -> Result<Map> {
    let mut checked = generator.clone();
    conform(&mut checked, &GENERATOR, "the generator")?;
    Ok(checked.as_map().cloned().unwrap_or_default())
}

/// Whether the map is a Kubernetes label selector, as opposed to plain labels.
pub fn is_label_selector(map: &Map) -> bool {
    let mut checked = Value::from(map.clone());
    conform(&mut checked, &Record(&[SELECTOR]), "").is_ok() && checked.as_map() == Some(map)
}

fn conform(value: &mut Value, shape: &Shape, name: &str) -> Result<()> {
    let wanted = match (shape, &mut *value) {
        (_, Value::Null) | (Flag, Value::Bool(_)) | (Free, Value::Map(_)) => return Ok(()),
        (Word, word) if scalar::is_scalar(word) => {
            *word = scalar::spelling(word).into();
            return Ok(());
        }
        (Pairs, Value::Map(pairs)) => {
            return pairs.entries_mut().try_for_each(|(key, item, origin)| {
                conform(item, &Word, &format!("`{key}`")).at_span(origin)?;
                *item = scalar::text(item).into();
                Ok(())
            });
        }
        (List(shape), list @ Value::List(_)) => {
            let name = format!("an item of {name}");
            return list.as_list_mut().into_iter().flatten().try_for_each(|item| conform(item, shape, &name));
        }
        (Record(groups), Value::Map(record)) => {
            let fields = || groups.iter().copied().flatten();
            return record.entries_mut().try_for_each(|(key, item, origin)| {
                match fields().find(|(known, _)| key == known) {
                    Some((_, shape)) => conform(item, shape, &format!("`{key}`")),
                    None => {
                        Err(error!("{name} has no field `{key}`").suggest(&key.lossy(), fields().map(|field| field.0)))
                    }
                }
                .at_span(origin)
            });
        }
        (Word, _) => "a string",
        (Flag, _) => "`true` or `false`",
        (List(_), _) => "a list",
        (Free | Pairs | Record(_), _) => "a map",
    };
    Err(error!("{name} must be {wanted}, not {}", value.describe()))
}

pub fn check_name(name: &Text) -> Result<()> {
    if name.as_str().is_some_and(is_dns_subdomain) {
        return Ok(());
    }
    Err(error!("`{name}` is not a valid name for an object").hint("use lower-case letters, digits, `-` and `.`"))
}

/// An entry of `dependencies` or `extraDependencies`, with its defaults.
pub fn dependency(given: &Map, namespace: &Text) -> Result<Value> {
    let given = Settings::of(given);
    let kind = given.text_or("kind", "Policy");
    let namespace = given.optional_text("namespace").or_else(|| (kind == "Policy").then(|| namespace.clone()));
    let mut entry = Map::new().with("name", given.required("name")?).with("kind", kind);
    entry.insert("apiVersion", given.text_or("apiVersion", API_VERSION));
    entry.insert("compliance", given.text_or("compliance", "Compliant"));
    if let Some(namespace) = namespace {
        entry.insert("namespace", namespace);
    }
    Ok(entry.into())
}

/// Maps of checked fields, the most specific first. Keys may be dotted paths.
#[derive(Clone)]
pub struct Settings<'a>(Vec<&'a Map>);

impl<'a> Settings<'a> {
    pub fn of(map: &'a Map) -> Self {
        Settings(vec![map])
    }

    pub fn refined_by(&self, map: &'a Map) -> Self {
        Settings([&[map], &self.0[..]].concat())
    }

    /// With nothing inherited.
    pub fn own(&self) -> Self {
        Settings(self.0.iter().take(1).copied().collect())
    }

    /// The map at `key`, at each level.
    pub fn part(&self, key: &str) -> Self {
        Settings(self.values(key).filter_map(Value::as_map).collect())
    }

    /// Each level by itself.
    pub fn levels(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|map| Settings::of(map))
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().map(move |map| map.dig(key)).filter(|value| !value.is_null())
    }

    /// Where the key is set, or else where the most specific map starts.
    pub fn origin(&self, key: &str) -> Span {
        let start = self.0.iter().filter_map(|map| map.entries().next()).map(|(.., origin)| origin);
        self.0.iter().map(|map| map.origin_at(key)).chain(start).find(|origin| origin.is_in_file()).unwrap_or_default()
    }

    /// An empty list, map or string counts as given.
    pub fn given(&self, key: &str) -> Option<&'a Value> {
        self.values(key).next()
    }

    /// An empty string counts as not given.
    pub fn optional_text(&self, key: &str) -> Option<Text> {
        self.values(key).filter_map(Value::as_text).find(|text| !text.is_empty()).cloned()
    }

    pub fn text_or(&self, key: &str, default: &str) -> Text {
        self.optional_text(key).unwrap_or_else(|| default.into())
    }

    pub fn text(&self, key: &str) -> Text {
        self.text_or(key, "")
    }

    pub fn required(&self, key: &str) -> Result<Text> {
        self.optional_text(key).ok_or_else(|| error!("`{key}` is missing").at_span(self.origin(key)))
    }

    pub fn flag(&self, key: &str, default: bool) -> bool {
        self.given(key).and_then(Value::as_bool).unwrap_or(default)
    }

    pub fn map(&self, key: &str) -> Map {
        self.given(key).and_then(Value::as_map).cloned().unwrap_or_default()
    }

    pub fn texts(&self, key: &str) -> impl Iterator<Item = Text> + use<'a> {
        self.given(key).into_iter().flat_map(Value::items).filter_map(Value::as_text).cloned()
    }

    pub fn entries(&self, key: &str) -> impl Iterator<Item = &'a Map> + use<'a> {
        self.given(key).into_iter().flat_map(Value::items).filter_map(Value::as_map)
    }

    /// Here null clears what is inherited.
    pub fn dependencies(&self, key: &str) -> Result<Vec<Value>> {
        let nearest = self.0.iter().find_map(|map| map.get(key));
        let entries = nearest.into_iter().flat_map(Value::items).filter_map(Value::as_map);
        entries.map(|entry| dependency(entry, &self.text("namespace"))).collect()
    }

    /// `evaluationInterval` or `customMessage`, where an empty string clears what is inherited.
    pub fn by_compliance(&self, key: &str) -> Option<Value> {
        let field =
            |state| Some((state, self.given(&format!("{key}.{state}"))?.as_text().filter(|text| !text.is_empty())?));
        let fields: Map = ["compliant", "noncompliant"].into_iter().filter_map(field).collect();
        (!fields.is_empty()).then(|| fields.into())
    }

    /// `namespaceSelector` or `objectSelector`, which is inherited as a whole, as the generator's Go types print it.
    pub fn selector(&self, key: &str) -> Option<Value> {
        let mut maps = self.values(key).filter_map(Value::as_map);
        let mut selector = maps.find(|map| map.values().any(|value| !value.is_null()))?.clone();
        selector.retain(|key, value| !value.is_null() && (key.starts_with(b"match") || !value.items().is_empty()));
        for expression in selector.get_mut("matchExpressions").and_then(Value::as_list_mut).into_iter().flatten() {
            let text = |key| (key, Value::from(scalar::text(expression.dig(key))));
            let complete: Map = [text("key"), text("operator")].into_iter().collect();
            *expression = complete.with("values", expression.dig("values").items().to_vec()).into();
        }
        Some(selector.into())
    }

    /// Whether all of a policy's plain manifests go into one ConfigurationPolicy.
    pub fn consolidates(&self) -> bool {
        let decide = |level: Settings<'_>| {
            level
                .given("consolidateManifests")
                .and_then(Value::as_bool)
                .or(level.flag("orderManifests", false).then_some(false))
        };
        match self.own().given("consolidateManifests") {
            None if self.flag("orderManifests", false) => false,
            _ => self.levels().find_map(decide).unwrap_or(true),
        }
    }

    pub fn check_ordering(&self) -> Result<()> {
        let clash = |order: &str, other: &str| {
            Err(error!("`{other}` cannot be used with `{order}: true`").at_span(self.origin(other)))
        };
        if self.flag("orderPolicies", false) && !self.dependencies("dependencies")?.is_empty() {
            return clash("orderPolicies", "dependencies");
        }
        match self.flag("orderManifests", false) {
            true if self.consolidates() => clash("orderManifests", "consolidateManifests"),
            true if !self.dependencies("extraDependencies")?.is_empty() => clash("orderManifests", "extraDependencies"),
            _ => Ok(()),
        }
    }

    /// The fields of a ConfigurationPolicy's `spec` that do not come from its objects.
    pub fn configuration(&self) -> Map {
        let optional = [
            ("pruneObjectBehavior", self.optional_text("pruneObjectBehavior").map(Value::from)),
            ("evaluationInterval", self.by_compliance("evaluationInterval")),
            ("customMessage", self.by_compliance("customMessage")),
            ("namespaceSelector", self.selector("namespaceSelector")),
        ];
        let spec: Map = optional.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        spec.with("remediationAction", self.text_or("remediationAction", "inform")).with("severity", self.severity())
    }

    pub fn severity(&self) -> Text {
        self.text_or("severity", "low")
    }

    /// The fields beside the `objectDefinition` of a policy template.
    pub fn template_options(&self) -> Result<Map> {
        let (mut options, dependencies) = (Map::new(), self.dependencies("extraDependencies")?);
        if self.flag("ignorePending", false) {
            options.insert("ignorePending", true);
        }
        if !dependencies.is_empty() {
            options.insert("extraDependencies", dependencies);
        }
        Ok(options)
    }

    pub fn check_as_manifest_of(&self, policy: &Settings<'_>) -> Result<()> {
        self.check_ordering()?;
        for level in [policy, self] {
            let intervals = level.by_compliance("evaluationInterval").unwrap_or_default();
            let intervals = intervals.as_map().into_iter().flat_map(Map::values).filter_map(Value::as_str);
            for interval in intervals.filter(|interval| !matches!(*interval, "never" | "watch")) {
                Duration::parse(interval)
                    .at_span(level.origin("evaluationInterval"))
                    .hint("write `never`, `watch` or a duration such as `30m`")?;
            }
        }
        if !policy.consolidates() {
            return Ok(());
        }
        for (own, shared) in
            [(self.configuration(), policy.configuration()), (self.template_options()?, policy.template_options()?)]
        {
            if let Some(key) = own.keys().chain(shared.keys()).find(|key| own.get(key) != shared.get(key)) {
                return Err(error!("a manifest sets its own `{key}`, but all share one ConfigurationPolicy")
                    .at_span(self.origin(&key.lossy()))
                    .hint("set it on the policy, or set `consolidateManifests: false`"));
            }
        }
        Ok(())
    }
}
