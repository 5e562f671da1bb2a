//! Joins a list with its patch, item by item: the patch's items first, then the rest.
//!
//! Items that lack a key or share one give odd results in kyaml's `walkAssociativeSequence`. Repositories depend on
//! them, above all for ports without a `protocol`, so they are kept.

use smallvec::SmallVec;

use super::merge::{Change, Directive, Merger, Outcome, directive_of};
use super::scalar;
use super::schema::Node;
use crate::model::{FastSet, OrderedMap, Result, Text, Value, error};

/// An item's value for each key; empty where it has none.
type Identity = SmallVec<[Text; 2]>;

/// An item, with its key fields looked up once.
#[derive(Clone)]
struct Item {
    fields: SmallVec<[Option<Text>; 2]>,
    value: Value,
}

impl Item {
    fn new(value: Value, keys: &[Text]) -> Item {
        Item { fields: keys.iter().map(|key| value.get(key).map(scalar::text)).collect(), value }
    }

    fn identity(&self) -> Identity {
        self.fields.iter().map(|field| field.clone().unwrap_or_default()).collect()
    }

    /// Whether the item has each value that the identity gives.
    fn is(&self, identity: &[Text]) -> bool {
        let gives_none = identity.iter().all(|value| value.is_empty());
        let agrees =
            |(field, value): (&Option<Text>, &Text)| field.as_ref() == Some(value) || (value.is_empty() && !gives_none);
        self.fields.iter().zip(identity).all(agrees)
    }

    /// Whether the item has all those keys, each with the value if one is given.
    fn is_covered_by(&self, values: &[Text]) -> bool {
        let agrees = |(field, value): (&Option<Text>, &Text)| {
            field.as_ref().is_some_and(|field| value.is_empty() || field == value)
        };
        self.fields.iter().zip(values).all(agrees)
    }
}

/// Puts `item` in the place of those that `values` covers, or else at the end.
fn put(items: &mut Vec<Item>, item: Item, values: &[Text]) {
    let mut is_placed = false;
    for slot in items.iter_mut().filter(|slot| slot.is_covered_by(values)) {
        (*slot, is_placed) = (item.clone(), true);
    }
    if !is_placed {
        items.push(item);
    }
}

/// Completes each identity from the others that it agrees with: port 80 and 80/TCP are one item.
fn complete(identities: &mut [Identity]) {
    for first in 0..identities.len() {
        let own = identities[first].clone();
        for second in 0..identities.len() {
            let pairs = || own.iter().zip(&identities[second]);
            if pairs().any(|(a, b)| a == b) && pairs().all(|(a, b)| a == b || a.is_empty() || b.is_empty()) {
                let joint: Identity = pairs().map(|(a, b)| if a.is_empty() { b.clone() } else { a.clone() }).collect();
                (identities[first], identities[second]) = (joint.clone(), joint);
            }
        }
    }
}

impl<'a> Merger<'a> {
    /// With `is_patch`, the list itself has come from the patch.
    pub(super) fn join(
        &mut self,
        list: &mut Value,
        patch: Option<&[Value]>,
        is_patch: bool,
        keys: &[Text],
        place: Node<'a>,
    ) -> Result<()> {
        let (Some(list), patch) = (list.as_list_mut(), patch.unwrap_or_default()) else { return Ok(()) };
        if keys.is_empty() {
            return join_scalars(list, patch);
        }
        if let Some(odd) = patch.iter().chain(&*list).find(|item| item.as_map().is_none() && !scalar::is_null(item)) {
            return Err(error!("found {} in a list of maps with the key `{}`", odd.describe(), keys[0]));
        }
        // A key that no item has plays no part.
        let is_used = |key: &&Text| {
            patch.iter().chain(&*list).any(|item| item.get(key).is_some_and(|value| !scalar::text(value).is_empty()))
        };
        let used: Identity = keys.iter().filter(is_used).cloned().collect();
        let keys = if used.is_empty() { keys } else { &used };
        let own: Vec<Item> = list.drain(..).map(|value| Item::new(value, keys)).collect();
        let patch: Vec<Item> = patch.iter().map(|value| Item::new(value.clone(), keys)).collect();
        let unpatched = if is_patch { Change::Itself } else { Change::Nothing };
        let joined = self.join_items(own, &patch, unpatched, keys, self.schema.items(place))?;
        list.extend(joined.into_iter().map(|item| item.value));
        Ok(())
    }

    fn join_items(
        &mut self,
        mut own: Vec<Item>,
        patch: &[Item],
        unpatched: Change<'_>,
        keys: &[Text],
        place: Node<'a>,
    ) -> Result<Vec<Item>> {
        let mut seen = FastSet::default();
        let identities = patch.iter().chain(&own).map(Item::identity);
        let mut identities: Vec<Identity> = identities.filter(|identity| seen.insert(identity.clone())).collect();
        if keys.len() > 1 {
            complete(&mut identities);
        }
        let mut joined = Vec::with_capacity(identities.len());
        for identity in &identities {
            let change =
                patch.iter().find(|item| item.is(identity)).map_or(unpatched, |item| Change::Patch(&item.value));
            let merged = self.merge_item(own.iter_mut().find(|item| item.is(identity)), change, keys, place);
            match merged.inspect_err(|_| self.note_item(keys, identity))? {
                Some(item) => put(&mut joined, item, identity),
                None => own.retain(|item| !item.is_covered_by(identity) && !scalar::is_blank(&item.value)),
            }
        }
        // The object's own items have the last word, so a repeated one beats the one that was patched.
        for item in own {
            let values: Identity = item.fields.iter().flatten().cloned().collect();
            if values.len() < keys.len() {
                joined.push(item.clone());
            }
            if keys.len() > 1 || values.is_empty() {
                joined.retain(|other| !other.is_covered_by(&values));
            }
            put(&mut joined, item, &values);
        }
        Ok(joined)
    }

    /// The merged item, unless it is deleted. The object's item is changed too, but not by `$patch: replace`.
    fn merge_item(
        &mut self,
        own: Option<&mut Item>,
        change: Change<'_>,
        keys: &[Text],
        place: Node<'a>,
    ) -> Result<Option<Item>> {
        match (own, change) {
            (Some(own), change) if !matches!(change, Change::Patch(patch) if directive_of(patch)? == Directive::Replace) =>
            {
                if self.node(&mut own.value, change, place)? == Outcome::Deleted {
                    return Ok(None);
                }
                *own = Item::new(std::mem::take(&mut own.value), keys);
                Ok(Some(own.clone()))
            }
            (_, Change::Patch(patch)) => {
                let mut value = patch.clone();
                Ok((self.added(&mut value, place)? == Outcome::Kept).then(|| Item::new(value, keys)))
            }
            _ => Ok(None),
        }
    }
}

fn join_scalars(list: &mut Vec<Value>, patch: &[Value]) -> Result<()> {
    let mut joined = OrderedMap::default();
    for item in patch.iter().cloned().chain(list.drain(..)).filter(|item| !scalar::is_blank(item)) {
        scalar::expect_scalar(&item)?;
        joined.insert(scalar::spelling(&item), item);
    }
    list.extend(joined.into_values());
    Ok(())
}
