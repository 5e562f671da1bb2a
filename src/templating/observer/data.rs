//! The lineage of what maps and lists hold.
//!
//! An entry of the values needs no record: its key is its holder's key and one more step. Only what a template put
//! into a map is noted, by the map's identity, so that every holder of the map sees it.

use super::lineage::Parts;
use super::{Atom, Cause, KeyId, Lineage, Observer, Spot, Step};
use crate::model::{FastMap, FastSet, Text};
use crate::templating::cells::{Dict, DictKind, Val};

#[derive(Clone)]
pub(super) struct Entry {
    pub lineage: Lineage,
    /// The template text that wrote the key.
    pub spot: Spot,
}

/// What templates did to one map.
#[derive(Clone, Default)]
pub(super) struct Changes {
    pub entries: FastMap<Text, Entry>,
    /// The conditions that decided which keys it has.
    pub shape: Cause,
    /// The conditions under which any entry may have been replaced.
    pub every: Cause,
}

#[derive(Default)]
pub(super) struct Maps {
    /// Holding the map keeps its identity its own.
    changes: FastMap<usize, (Dict, Changes)>,
    /// The number of maps at which those that nobody else holds are forgotten.
    next_sweep: usize,
}

impl Maps {
    pub fn get(&self, dict: &Dict) -> Option<&Changes> {
        self.changes.get(&dict.identity()).map(|(_, changes)| changes)
    }

    pub fn edit(&mut self, dict: &Dict) -> &mut Changes {
        if self.changes.len() >= self.next_sweep {
            self.changes.retain(|_, (dict, _)| !dict.is_unshared());
            self.next_sweep = 2 * self.changes.len() + 64;
        }
        &mut self.changes.entry(dict.identity()).or_insert_with(|| (dict.clone(), Changes::default())).1
    }
}

impl Observer {
    /// Declares that `.Values` of `context` are those of the chart at `key`.
    pub fn add_chart(&mut self, context: &Dict, key: KeyId) {
        self.causes.keys.usage(key).is_chart = true;
        self.put(context, "Values".into(), Lineage::of_key(key), Spot::NONE);
    }

    /// The lineage with one more cause.
    pub(in crate::templating) fn joined(&mut self, lineage: Lineage, cause: Cause) -> Lineage {
        Lineage { cause: self.causes.union(lineage.cause, cause), ..lineage }
    }

    /// What a value as a whole depends on, without its parts.
    pub(super) fn own_cause(&mut self, lineage: &Lineage) -> Cause {
        let key = lineage.key.map_or(Cause::NONE, |key| self.causes.of(Atom::Value(key)));
        self.causes.union(lineage.cause, key)
    }

    /// What a scalar depends on. For a list or a map, what its type and its length do.
    pub(in crate::templating) fn surface(&mut self, value: &Val, lineage: &Lineage) -> Cause {
        let inside = match (&lineage.parts, value) {
            (Parts::Text(pieces), _) => {
                let union = || self.causes.union_of(pieces.list.iter().map(|piece| piece.cause));
                let all = pieces.all.get().unwrap_or_else(union);
                pieces.all.set(Some(all));
                all
            }
            (_, Val::Dict(dict)) => self.shape(dict),
            _ => Cause::NONE,
        };
        let own = self.own_cause(lineage);
        self.causes.union(own, inside)
    }

    /// The same as a condition, for a value that only chooses between others.
    pub(in crate::templating) fn choice(&mut self, value: &Val, lineage: &Lineage) -> Cause {
        let cause = self.surface(value, lineage);
        self.causes.as_condition(cause)
    }

    pub(super) fn shape(&self, dict: &Dict) -> Cause {
        self.maps.get(dict).map_or(Cause::NONE, |changes| changes.shape)
    }

    /// What a value and all that it holds depend on. All of that counts as read.
    pub(in crate::templating) fn whole(&mut self, value: &Val, lineage: &Lineage) -> Cause {
        if !matches!(value, Val::Dict(_) | Val::List(_)) {
            return self.surface(value, lineage);
        }
        let mut causes = Vec::new();
        self.walk(value, lineage, |observer, value, lineage, is_covered| {
            match lineage.key {
                // The key above it is in the set already.
                Some(_) if is_covered => {
                    causes.extend([lineage.cause].into_iter().chain(value.as_dict().map(|dict| observer.shape(dict))))
                }
                _ => causes.push(observer.surface(value, lineage)),
            }
            if let Some(key) = lineage.key.filter(|_| !is_covered) {
                observer.causes.keys.usage(key).is_whole = true;
            }
            true
        });
        self.causes.union_of(causes)
    }

    /// Counts all that a value holds as read, but not a chart's whole `.Values`, which charts copy just to hand
    /// them on.
    pub(super) fn note_copied(&mut self, value: &Val, lineage: &Lineage) {
        self.walk(value, lineage, |observer, _, lineage, _| {
            let Some(key) = lineage.key else { return true };
            let usage = observer.causes.keys.usage(key);
            usage.is_whole |= !usage.is_chart;
            false
        });
    }

    /// Visits a value and, where `visit` says so, what it holds. `visit` also learns whether the value lies at its
    /// own key in a holder that was visited. Of such values it gets only those that a template may have changed.
    fn walk(&mut self, value: &Val, lineage: &Lineage, mut visit: impl FnMut(&mut Self, &Val, &Lineage, bool) -> bool) {
        let mut waiting = vec![(value.clone(), lineage.clone(), false)];
        let mut seen = FastSet::default();
        while let Some((value, lineage, is_covered)) = waiting.pop() {
            if !visit(self, &value, &lineage, is_covered) {
                continue;
            }
            let is_collection = |value: &Val| matches!(value, Val::Dict(_) | Val::List(_));
            match &value {
                Val::List(list) if !list.is_deferred() && seen.insert(list.identity()) => {
                    let is_own = matches!(lineage.parts, Parts::Items(_));
                    for (index, item) in list.items().iter().enumerate() {
                        if is_own || is_collection(item) {
                            waiting.push((item.clone(), self.item(&lineage, index), !is_own));
                        }
                    }
                }
                Val::Dict(dict) if dict.kind() != DictKind::Files && seen.insert(dict.identity()) => {
                    let is_changed = self.maps.get(dict).is_some();
                    let untouched = dict.backing().filter(|_| !is_changed);
                    for (name, item) in untouched.map_or_else(|| dict.entries(), |(_, handed_out)| handed_out) {
                        let is_own = self.maps.get(dict).is_some_and(|changes| changes.entries.contains_key(&name));
                        if is_own || is_collection(&item) {
                            waiting.push((item, self.entry(dict, &lineage, &name).lineage, !is_own));
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// What is known of one entry of a map, which need not exist.
    pub(super) fn entry(&mut self, dict: &Dict, holder: &Lineage, name: &[u8]) -> Entry {
        let changes = self.maps.get(dict);
        let every = changes.map_or(Cause::NONE, |changes| changes.every);
        let entry = changes.and_then(|changes| changes.entries.get(name)).cloned().unwrap_or_else(|| {
            let key = holder.key.map(|key| self.causes.keys.child(key, Step::Key(name.into())));
            Entry { lineage: Lineage { key, ..Lineage::default() }, spot: Spot::NONE }
        });
        let inherited = self.causes.union(holder.cause, every);
        Entry { lineage: self.joined(entry.lineage, inherited), ..entry }
    }

    pub(in crate::templating) fn item(&mut self, holder: &Lineage, index: usize) -> Lineage {
        let own = match &holder.parts {
            Parts::Items(items) => items.0.get(index).cloned().unwrap_or_default(),
            _ => {
                let key = holder.key.map(|key| self.causes.keys.child(key, Step::Index(index)));
                Lineage { key, ..Lineage::default() }
            }
        };
        self.joined(own, holder.cause)
    }

    /// The lineage of `holder.name`, which counts as read.
    pub(in crate::templating) fn look_up(&mut self, holder: &Val, lineage: &Lineage, name: &[u8]) -> Lineage {
        let Val::Dict(dict) = holder else {
            // `(.Values.absent).name` still names a key.
            let key =
                lineage.key.filter(|_| holder.is_nil()).map(|key| self.causes.keys.child(key, Step::Key(name.into())));
            return match key {
                Some(key) => Lineage { cause: lineage.cause, ..Lineage::of_key(key) },
                None => Lineage::of_cause(self.surface(holder, lineage)),
            };
        };
        let found = self.entry(dict, lineage, name).lineage;
        if let Some(key) = found.key {
            self.causes.keys.usage(key).is_looked_up = true;
        }
        match self.shape(dict) {
            shape if shape != Cause::NONE && dict.get(name).is_none() => self.joined(found, shape),
            _ => found,
        }
    }

    /// The lineages of the key and the item of one round of a loop. A key is chosen by the values, not made of them.
    pub(in crate::templating) fn round(&mut self, subject: &Val, lineage: &Lineage, key: &Val) -> (Lineage, Lineage) {
        let item = match (subject, key) {
            (Val::Dict(dict), Val::Str(name)) => self.entry(dict, lineage, name).lineage,
            (Val::List(_), Val::Int(index, _)) => self.item(lineage, *index as usize),
            _ => Lineage::of_cause(self.choice(subject, lineage)),
        };
        let own = self.own_cause(&item);
        (Lineage::of_cause(self.causes.as_condition(own)), item)
    }

    /// Notes that a template goes through the keys of a map.
    pub(in crate::templating) fn note_listed(&mut self, lineage: &Lineage) {
        if let Some(key) = lineage.key {
            self.causes.keys.usage(key).is_listed = true;
        }
    }

    pub(super) fn put(&mut self, dict: &Dict, name: Text, lineage: Lineage, spot: Spot) {
        self.maps.edit(dict).entries.insert(name, Entry { lineage, spot });
    }

    /// Notes conditions that decided which keys a map has.
    pub(super) fn reshape(&mut self, dict: &Dict, conditions: Cause) {
        if conditions != Cause::NONE {
            let changes = self.maps.edit(dict);
            changes.shape = self.causes.union(changes.shape, conditions);
        }
    }

    /// Notes that a map's entry, or with no `name` any entry, would have changed under other `conditions`.
    pub(in crate::templating) fn spare(
        &mut self,
        dict: &Dict,
        holder: &Lineage,
        name: Option<&[u8]>,
        conditions: Cause,
    ) {
        self.reshape(dict, conditions);
        match name {
            Some(name) => {
                let entry = self.entry(dict, &Lineage { key: holder.key, ..Lineage::default() }, name);
                let lineage = self.joined(entry.lineage, conditions);
                self.put(dict, name.into(), lineage, entry.spot);
            }
            None => {
                let changes = self.maps.edit(dict);
                changes.every = self.causes.union(changes.every, conditions);
            }
        }
    }

    /// Gives a deep copy what was noted of its original.
    pub(super) fn copy_changes(&mut self, original: &Val, copy: &Val) {
        let mut waiting = vec![(original.clone(), copy.clone())];
        while let Some(pair) = waiting.pop() {
            match pair {
                (Val::List(original), Val::List(copy)) => {
                    waiting.extend(original.items().iter().cloned().zip(copy.items().iter().cloned()));
                }
                (Val::Dict(original), Val::Dict(copy)) if original.kind() != DictKind::Files => {
                    if let Some(changes) = self.maps.get(&original).cloned() {
                        *self.maps.edit(&copy) = changes;
                    }
                    let inner = original.backing().map_or_else(|| original.entries(), |(_, handed_out)| handed_out);
                    waiting.extend(inner.into_iter().filter_map(|(name, item)| Some((item, copy.get(&name)?))));
                }
                _ => {}
            }
        }
    }

    /// Notes what `merge` is about to do with its argument at `position`. It mirrors the function's own rule.
    pub(in crate::templating) fn note_merge(
        &mut self,
        target: &Dict,
        source: &Dict,
        position: usize,
        overwrites: bool,
    ) {
        let lineage_of = |position: usize| self.arguments.get(position).cloned().unwrap_or_default();
        let mut waiting = vec![(target.clone(), lineage_of(0), source.clone(), lineage_of(position))];
        let mut seen = FastSet::default();
        while let Some((target, into, source, from)) = waiting.pop() {
            if !seen.insert((target.identity(), source.identity())) {
                continue;
            }

            // The source might have had other keys, which would win or fill a gap.
            let offered = self.choice(&source.clone().into(), &from);
            let offered = self.causes.union(offered, self.guard);
            if overwrites {
                self.spare(&target, &into, None, offered);
            } else {
                self.reshape(&target, offered);
            }

            for (name, incoming) in source.entries() {
                let given = self.entry(&source, &from, &name);
                let present = target.get(&name);
                let mut decided = self.guard;
                if let Some(present) = &present {
                    let held = self.entry(&target, &into, &name).lineage;
                    if let (Val::Dict(inner), Val::Dict(more)) = (present, &incoming)
                        && !inner.kind().is_nil()
                    {
                        waiting.push((inner.clone(), held, more.clone(), given.lineage));
                        continue;
                    }
                    if !overwrites {
                        let emptiness = self.choice(present, &held);
                        decided = self.causes.union(decided, emptiness);
                    }
                }
                if overwrites || !(incoming.is_nil() || present.is_some_and(|present| present.is_true())) {
                    let lineage = self.joined(given.lineage, decided);
                    self.put(&target, name, lineage, given.spot);
                }
            }
        }
    }
}
