//! Makes the fields that name another object follow that object's renames.

use smallvec::SmallVec;

use super::field_config::FieldConfig;
use super::field_spec::Leaf;
use crate::manifests::{Gvk, History, Id, NO_NAMESPACE, Object, Objects, scalar};
use crate::model::{FastMap, FastSet, Map, Result, Tag, Text, Value, error};

/// An object that has had another id.
struct Candidate {
    id: Id,
    history: History,
}

/// Objects are filed under their namespace as it is written, and cluster-wide ones under [`NO_NAMESPACE`].
#[derive(Default)]
struct Index {
    candidates: Vec<Candidate>,
    /// By an earlier name and where the object is filed; `None` for anywhere.
    by_name: FastMap<(Text, Option<Text>), SmallVec<[usize; 2]>>,
    /// The first namespace of every object, with where it is filed now.
    first_namespaces: FastSet<(Text, Option<Text>)>,
}

impl Index {
    fn new(objects: &Objects) -> Index {
        let mut index = Index::default();
        for (_, object) in objects.iter() {
            let id = object.id();
            let places = [None, Some(if id.is_cluster_wide { NO_NAMESPACE.into() } else { id.namespace.clone() })];
            let number = index.candidates.len();
            for place in places {
                for earlier in &object.history.earlier_ids {
                    let numbers = index.by_name.entry((earlier.name.clone(), place.clone())).or_default();
                    if numbers.last() != Some(&number) {
                        numbers.push(number);
                    }
                }
                index.first_namespaces.insert((object.first_id().scope().into(), place));
            }
            if !object.history.earlier_ids.is_empty() {
                index.candidates.push(Candidate { id: id.clone(), history: object.history.clone() });
            }
        }
        index
    }
}

pub fn update(objects: &mut Objects, config: &FieldConfig) -> Result<()> {
    let index = Index::new(objects);
    let mut fields_by_kind = FastMap::<Gvk, Vec<_>>::default();
    objects.edit_each(|object| {
        let kind = &object.first_id().gvk;
        let fields = fields_by_kind.entry(kind.clone()).or_insert_with(|| {
            let all = config.references().iter().flat_map(|row| row.fields.iter().map(|field| (&row.target, field)));
            all.filter(|(_, field)| kind.fits(&field.kinds)).collect()
        });
        if fields.is_empty() {
            return Ok(());
        }
        let (places, id) = (visible_places(object)?, object.id().clone());
        let Object { body, history, .. } = object;
        for (target, field) in fields {
            let role = if field.path.ends_with("roleRef/name") { role_kind(body) } else { Gvk::default() };
            let search = Search { index: &index, places: &places, referrer: &id, history, target, role };
            field.visit(body, Leaf::Nothing, &mut |node| search.update(node))?;
        }
        Ok(())
    })
}

/// Where the objects that this one may name are filed.
fn visible_places(object: &Object) -> Result<Vec<Option<Text>>> {
    let id = object.id();
    if id.is_cluster_wide {
        return Ok(vec![None]);
    }
    let mut places = vec![Some(NO_NAMESPACE.into()), Some(id.scope().into())];
    if id.scope() == b"default" {
        places.push(Some(Text::EMPTY));
    }
    if id.gvk.kind == "RoleBinding" {
        let subjects = object.body.dig("subjects").items().iter().filter_map(Value::as_map);
        for account in subjects.filter(|subject| subject.dig("kind").as_str() == Some("ServiceAccount")) {
            let Some(namespace) = account.get("namespace") else { continue };
            if !scalar::is_string(namespace) {
                return Err(error!("the `namespace` of a subject is empty, or is no string")
                    .at_span(account.origin("namespace"))
                    .hint("name the ServiceAccount's namespace, or leave the key out"));
            }
            places.push(Some(scalar::text(namespace)));
        }
        places.sort_unstable();
        places.dedup();
    }
    Ok(places)
}

/// The kind that a binding's `roleRef` names, if it names one in full.
fn role_kind(body: &Value) -> Gvk {
    let field = |key| body.dig("roleRef").get(key).map(scalar::spelling);
    field("apiGroup")
        .zip(field("kind"))
        .map(|(group, kind)| Gvk { group, kind, version: Text::EMPTY })
        .unwrap_or_default()
}

/// One field of one object, looking for what it names.
struct Search<'a> {
    index: &'a Index,
    places: &'a [Option<Text>],
    referrer: &'a Id,
    history: &'a History,
    target: &'a Gvk,
    role: Gvk,
}

impl<'a> Search<'a> {
    fn update(&self, node: &mut Value) -> Result<()> {
        match node.as_list_mut() {
            Some(items) => items.iter_mut().try_for_each(|item| self.update_one(item)),
            None => self.update_one(node),
        }
    }

    fn update_one(&self, node: &mut Value) -> Result<()> {
        match node {
            Value::Map(map) => self.update_map(map),
            Value::List(_) => Err(error!("found a list where a name belongs")),
            _ if scalar::is_null(node) => Ok(()),
            _ => {
                let name = scalar::spelling(node);
                if let Some(found) =
                    self.find(&name, |_| true, |a, b| a.name == b.name)?.filter(|found| found.name != name)
                {
                    scalar::overwrite(node, found.name.clone(), Tag::Undecided);
                }
                Ok(())
            }
        }
    }

    /// A reference with a name and perhaps a namespace, such as a binding's subject.
    fn update_map(&self, map: &mut Map) -> Result<()> {
        let name = map.get("name").map(scalar::spelling).ok_or_else(|| error!("a reference has no `name`"))?;
        let namespace = map.get("namespace").map(scalar::spelling);
        // The namespace is one that objects began in, or else one that they are in now.
        let was_first = |namespace: &Text| {
            self.places.iter().any(|place| self.index.first_namespaces.contains(&(namespace.clone(), place.clone())))
        };
        let is_first = namespace.as_ref().is_some_and(was_first);
        let is_there = |candidate: &Candidate| {
            let id = if is_first { &candidate.history.earlier_ids[0] } else { &candidate.id };
            namespace.as_ref().is_none_or(|namespace| **namespace == *id.scope())
        };
        let Some(found) = self.find(&name, is_there, |a, b| a.name == b.name && a.namespace == b.namespace)? else {
            return Ok(());
        };
        for (key, text) in [("name", &found.name), ("namespace", &found.namespace)] {
            match map.get_mut(key) {
                _ if text.is_empty() => {}
                Some(slot) => scalar::overwrite(slot, text.clone(), Tag::Undecided),
                None => map.insert(key, scalar::string(text)),
            }
        }
        Ok(())
    }

    fn find(
        &self,
        name: &Text,
        is_there: impl Fn(&Candidate) -> bool,
        agree: fn(&Id, &Id) -> bool,
    ) -> Result<Option<&'a Id>> {
        let numbers =
            self.places.iter().filter_map(|place| self.index.by_name.get(&(name.clone(), place.clone()))).flatten();
        let mut found: SmallVec<[&Candidate; 4]> = numbers
            .map(|number| &self.index.candidates[*number])
            .filter(|one| self.may_name(one) && is_there(one))
            .collect();
        // Several objects had the name: take the one that was renamed along with the referrer.
        for excuses_none in [true, false] {
            if found.len() > 1 {
                found.retain(|one| {
                    ends_alike(&one.history.prefixes, &self.history.prefixes, excuses_none)
                        && ends_alike(&one.history.suffixes, &self.history.suffixes, excuses_none)
                });
            }
        }
        let Some(first) = found.first() else { return Ok(None) };
        match found.iter().find(|other| !agree(&other.id, &first.id)) {
            None => Ok(Some(&first.id)),
            Some(other) => Err(error!("`{name}` could mean {} or {}", first.id, other.id)
                .hint("give the two different names to begin with")),
        }
    }

    fn may_name(&self, candidate: &Candidate) -> bool {
        let was = |kind| candidate.history.earlier_ids.iter().any(|id| id.gvk.fits(kind));
        let id = &candidate.id;
        let is_in_reach = self.referrer.is_cluster_wide
            || id.is_cluster_wide
            || id.gvk.kind == "ServiceAccount"
            || id.scope() == self.referrer.scope();
        is_in_reach && was(self.target) && was(&self.role)
    }
}

/// Whether one list of prefixes or suffixes ends with the other.
fn ends_alike(a: &[Text], b: &[Text], excuses_none: bool) -> bool {
    if a.is_empty() || b.is_empty() { excuses_none || a.len() == b.len() } else { a.ends_with(b) || b.ends_with(a) }
}
