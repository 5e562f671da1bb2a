//! The top of a report: the consequences over all clusters, the images that change, and what each application gets.

use super::consequences::{Consequence, ImageChange, Kind};
use super::objects::Action;
use super::sharing::{FactNames, GridPosition, Sharing};
use super::wording::Escape;
use super::{Report, Section};
use crate::fleet::{counted, listed_with};
use crate::model::{Map, OrderedMap, Value};

/// A line names this many objects, and counts the rest.
const MOST_OBJECTS: usize = 3;

/// The effects on all clusters, each once.
#[derive(Default)]
pub(super) struct Tally {
    /// By the consequence with its cluster's own facts replaced by their names.
    consequences: OrderedMap<Consequence, Occurrences>,
    images: OrderedMap<ImageChange, Vec<GridPosition>>,
    /// How many new or changed objects of each kind could not be wholly judged.
    unchecked: OrderedMap<String, usize>,
}

struct Occurrences {
    /// Each of its texts is as it was written, while that is the same in all places.
    shown: Consequence,
    places: Vec<GridPosition>,
}

/// One consequence for some objects, in words.
pub(super) struct ConsequenceLine {
    pub kind: Kind,
    pub text: String,
}

impl Tally {
    pub fn add(&mut self, consequence: Consequence, place: GridPosition, fact_names: &FactNames, sharing: Sharing) {
        let mut general = consequence.clone();
        if sharing == Sharing::Alike {
            for text in [&mut general.namespace, &mut general.name, &mut general.detail] {
                *text = fact_names.apply(text);
            }
        }
        let first = || Occurrences { shown: consequence.clone(), places: Vec::new() };
        let known = self.consequences.entry(general.clone()).or_insert_with(first);
        for (shown, own, general) in [
            (&mut known.shown.namespace, &consequence.namespace, general.namespace),
            (&mut known.shown.name, &consequence.name, general.name),
            (&mut known.shown.detail, &consequence.detail, general.detail),
        ] {
            if shown != own {
                *shown = general;
            }
        }
        known.places.push(place);
    }

    pub fn add_image(&mut self, image: ImageChange, place: GridPosition) {
        let places = self.images.entry(image).or_default();
        if places.last() != Some(&place) {
            places.push(place);
        }
    }

    pub fn add_unchecked(&mut self, kind: String) {
        *self.unchecked.entry(kind).or_default() += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.consequences.is_empty()
    }

    /// Each consequence as it is shown, with its places, the worst first.
    fn sorted(&self) -> OrderedMap<&Consequence, Vec<GridPosition>> {
        let mut merged = OrderedMap::<_, Vec<GridPosition>>::default();
        for Occurrences { shown, places } in self.consequences.values() {
            merged.entry(shown).or_default().extend(places);
        }
        for places in merged.values_mut() {
            places.sort_unstable();
            places.dedup();
        }
        merged.sort_by_cached_key(|consequence, places| (consequence.kind, std::cmp::Reverse(places.len())));
        merged
    }
}

/// Text with names in backticks, each part made safe for a format.
fn with_names(text: &str, plain: Escape<'_>, name: Escape<'_>) -> String {
    let parts = text.split('`').enumerate().filter(|(_, part)| !part.is_empty());
    parts.map(|(index, part)| if index % 2 == 0 { plain(part) } else { name(part) }).collect()
}

/// How a format writes words and names.
#[derive(Clone, Copy)]
pub(super) struct Style<'a> {
    pub plain: Escape<'a>,
    /// An object, an application or a cluster.
    pub name: Escape<'a>,
    /// What a sentence has in backticks.
    pub code: Escape<'a>,
    /// How many clusters and applications a line names.
    pub most: usize,
}

impl Report {
    /// Those of these kinds that occur.
    pub fn occurring(&self, kinds: &[Kind]) -> Vec<Kind> {
        let occurs = |kind: &Kind| self.effects.consequences.keys().any(|consequence| consequence.kind == *kind);
        kinds.iter().copied().filter(occurs).collect()
    }

    /// "storefront on hub, oslo"
    fn whereabouts(&self, places: &[GridPosition], style: Style<'_>) -> String {
        let section = Section::at(places, Vec::new());
        let clusters = self.cluster_list(&section.clusters, style.most, style.name);
        format!("{} on {clusters}", self.application_list(&section, style.most, style.name))
    }

    /// "1 immutable, 2 restart", counted over all clusters.
    pub(super) fn consequence_counts(&self) -> String {
        let mut counts = OrderedMap::<Kind, usize>::default();
        for (consequence, places) in self.effects.sorted() {
            *counts.entry(consequence.kind).or_default() += places.len();
        }
        counts.iter().map(|(kind, count)| format!("{count} {}", kind.name())).collect::<Vec<_>>().join(", ")
    }

    /// The consequences, the worst first, with at most `most_lines` of each kind. Objects with the same fate share a line.
    pub(super) fn consequence_lines(&self, most_lines: usize, style: Style<'_>) -> Vec<ConsequenceLine> {
        let sorted = self.effects.sorted();
        let mut groups = OrderedMap::<(Kind, &str, &[GridPosition]), Vec<String>>::default();
        for (consequence, places) in &sorted {
            groups.entry((consequence.kind, &consequence.detail, places)).or_default().push(consequence.title());
        }
        let groups: Vec<_> = groups.into_iter().collect();
        let most_objects = if most_lines == usize::MAX { usize::MAX } else { MOST_OBJECTS };

        let mut lines = Vec::new();
        for of_kind in groups.chunk_by(|(one, _), (other, _)| one.0 == other.0) {
            let ((kind, ..), _) = of_kind[0];
            let shown = if of_kind.len() - 1 > most_lines { most_lines } else { of_kind.len() };
            for ((_, detail, places), titles) in &of_kind[..shown] {
                let titles: Vec<&str> = titles.iter().map(String::as_str).filter(|title| !title.is_empty()).collect();
                let objects = if titles.is_empty() {
                    String::new()
                } else {
                    format!("{} in ", listed_with(&titles, most_objects, style.name))
                };
                let each = if titles.len() > 1 { ", each" } else { "" };
                let detail = with_names(detail, style.plain, style.code);
                lines.push(ConsequenceLine {
                    kind,
                    text: format!("{objects}{}{each}: {detail}", self.whereabouts(places, style)),
                });
            }
            if shown < of_kind.len() {
                let rest: usize = of_kind[shown..].iter().map(|(_, titles)| titles.len()).sum();
                lines.push(ConsequenceLine {
                    kind,
                    text: format!("… and {rest} more; {} shows them", (style.code)("--full")),
                });
            }
        }
        lines
    }

    /// Says which new or changed objects may have consequences that we cannot see.
    pub(super) fn unchecked_line(&self, style: Style<'_>) -> Option<String> {
        let count: usize = self.effects.unchecked.values().sum();
        let kinds: Vec<&str> = self.effects.unchecked.keys().map(String::as_str).collect();
        let kinds = listed_with(&kinds, style.most, style.name);
        (count > 0).then(|| {
            format!("{} could not be wholly checked against the API server's rules: {kinds}", counted(count, "object"))
        })
    }

    /// "web:1 → web:2 in storefront on hub", for each image that changes.
    pub(super) fn image_lines(&self, style: Style<'_>) -> Vec<String> {
        let line = |(ImageChange { before, after }, places): (&ImageChange, &Vec<GridPosition>)| {
            format!("{} → {} in {}", (style.name)(before), (style.name)(after), self.whereabouts(places, style))
        };
        self.effects.images.iter().map(line).collect()
    }

    /// "acm on hub: 3 changed (Policy), 1 added (Placement)", for each section.
    pub(super) fn section_lines(&self, style: Style<'_>) -> Vec<String> {
        let line = |section: &Section<'_>| {
            let part = |action: Action| {
                let mut kinds = OrderedMap::<&str, usize>::default();
                for shared in section.changes.iter().filter(|shared| shared.change.action == action) {
                    *kinds.entry(&shared.change.kind).or_default() += 1;
                }
                let kinds: Vec<String> = kinds
                    .iter()
                    .map(|(kind, count)| if *count == 1 { (*kind).to_owned() } else { format!("{kind} ×{count}") })
                    .collect();
                let kinds: Vec<&str> = kinds.iter().map(String::as_str).collect();
                (!kinds.is_empty())
                    .then(|| format!("{} {}", listed_with(&kinds, style.most, style.plain), action.word()))
            };
            let parts: Vec<String> = Action::ALL.into_iter().filter_map(part).collect();
            format!("{}: {}", self.whereabouts(section.places, style), parts.join("; "))
        };
        self.sections().iter().map(line).collect()
    }

    pub(super) fn consequences_to_json(&self) -> Value {
        let entry = |(consequence, places): (&Consequence, Vec<GridPosition>)| {
            let object = Map::for_struct()
                .with("kind", &consequence.object_kind)
                .with("namespace", &consequence.namespace)
                .with("name", &consequence.name);
            Map::for_struct()
                .with("kind", consequence.kind.name())
                .with("object", if consequence.object_kind.is_empty() { Value::Null } else { object.into() })
                .with("message", &consequence.detail)
                .with("places", self.places_to_json(&places))
        };
        self.effects.sorted().into_iter().map(entry).collect()
    }

    pub(super) fn images_to_json(&self) -> Value {
        let entry = |(image, places): (&ImageChange, &Vec<GridPosition>)| {
            Map::for_struct()
                .with("before", &image.before)
                .with("after", &image.after)
                .with("places", self.places_to_json(places))
        };
        self.effects.images.iter().map(entry).collect()
    }

    pub(super) fn unchecked_to_json(&self) -> Map {
        self.effects.unchecked.iter().map(|(kind, count)| (kind, *count as i64)).collect()
    }
}
