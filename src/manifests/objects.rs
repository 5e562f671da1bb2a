//! The objects of a build, in order, with the indexes that keep its time linear.

use std::cell::{Cell, OnceCell};

use smallvec::SmallVec;

use super::trace::Editor;
use super::{Id, Object};
use crate::model::{Annotate, Error, FastMap, Result, Text, error};

/// Changing an object counts as this many steps, where looking at one counts as one.
const STEPS_PER_EDIT: usize = 20;

/// An object keeps its position when others are removed.
#[derive(Default)]
pub struct Objects {
    slots: Vec<Option<Object>>,
    /// The positions of the objects that have or had a name, in order. It may list more than those.
    by_name: OnceCell<FastMap<Text, SmallVec<[usize; 2]>>>,
    /// The position of each normalised id, unless an id has changed since.
    by_id: Option<FastMap<Id, usize>>,
    /// The work done on them since [`Objects::take_steps`].
    steps: Cell<usize>,
}

impl Objects {
    /// A list in which ids may repeat, as in a chart's output.
    pub fn unchecked(objects: impl IntoIterator<Item = Object>) -> Objects {
        Objects { slots: objects.into_iter().map(Some).collect(), ..Objects::default() }
    }

    /// The steps that searches and changes have taken since the last call.
    pub fn take_steps(&self) -> usize {
        self.steps.take()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Object)> {
        self.steps.update(|steps| steps + self.slots.len());
        self.slots.iter().enumerate().filter_map(|(position, slot)| Some((position, slot.as_ref()?)))
    }

    pub fn get(&self, position: usize) -> Option<&Object> {
        self.slots.get(position)?.as_ref()
    }

    /// Credits to `editor` what has changed since the last step, in the objects that have a trace.
    pub fn note(&mut self, editor: &Editor<'_>) {
        self.slots.iter_mut().flatten().for_each(|object| _ = object.note(Some(editor)));
    }

    pub(super) fn note_at(&mut self, position: usize, editor: &Editor<'_>) {
        self.slots[position].iter_mut().for_each(|object| _ = object.note(Some(editor)));
    }

    pub fn into_vec(self) -> Vec<Object> {
        self.slots.into_iter().flatten().collect()
    }

    /// Every object that has had the name, and perhaps others.
    pub fn once_named(&self, name: &[u8]) -> impl Iterator<Item = (usize, &Object)> + use<'_> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = FastMap::default();
            self.iter().for_each(|(position, object)| note_names(&mut by_name, position, object));
            by_name
        });
        by_name.get(name).into_iter().flatten().filter_map(|position| Some((*position, self.get(*position)?)))
    }

    /// The positions of the objects that have had the id.
    pub fn once_identified_as(&self, id: &Id) -> Vec<usize> {
        let namesakes = self.once_named(&id.name).filter(|(_, object)| object.ids().any(|had| had.is_same(id)));
        namesakes.map(|(position, _)| position).collect()
    }

    /// Fails if another object has the same id.
    pub fn push(&mut self, object: Object) -> Result<()> {
        self.check_unique()?;
        let position = self.slots.len();
        if let Some(other) = self.by_id.get_or_insert_default().insert(object.id().normalised(), position) {
            return Err(self.clash(other, &object));
        }
        if let Some(by_name) = self.by_name.get_mut() {
            note_names(by_name, position, &object);
        }
        self.slots.push(Some(object));
        Ok(())
    }

    pub fn append(&mut self, others: Objects) -> Result<()> {
        if self.slots.is_empty() {
            *self = others;
            return self.check_unique();
        }
        others.slots.into_iter().flatten().try_for_each(|object| self.push(object))
    }

    pub fn check_unique(&mut self) -> Result<()> {
        if self.by_id.is_none() {
            let mut by_id = FastMap::with_capacity_and_hasher(self.slots.len(), Default::default());
            for (position, object) in self.iter() {
                if let Some(other) = by_id.insert(object.id().normalised(), position) {
                    return Err(self.clash(other, object));
                }
            }
            self.by_id = Some(by_id);
        }
        Ok(())
    }

    #[cold]
    fn clash(&self, first: usize, second: &Object) -> Error {
        let places = self.get(first).into_iter().chain([second]).filter_map(|object| object.origin().place());
        let error = error!("two objects are both {}", second.id());
        places
            .fold(error, |error, place| error.note(format!("one comes from {place}")))
            .hint("list each object once; to change one, use a patch")
    }

    pub fn remove(&mut self, position: usize) {
        if let (Some(object), Some(by_id)) = (self.slots[position].take(), &mut self.by_id) {
            by_id.remove(&object.id().normalised());
        }
    }

    /// Changes one object, unless it is gone. An error names it.
    pub fn edit(&mut self, position: usize, edit: impl FnOnce(&mut Object) -> Result<()>) -> Result<()> {
        let Some(object) = &mut self.slots[position] else { return Ok(()) };
        self.steps.update(|steps| steps + STEPS_PER_EDIT);
        edit(object).within(|| object.id().to_string())?;
        if object.refresh_id() {
            self.by_id = None;
            if let Some(by_name) = self.by_name.get_mut() {
                note_names(by_name, position, object);
            }
        }
        Ok(())
    }

    pub fn edit_each(&mut self, mut edit: impl FnMut(&mut Object) -> Result<()>) -> Result<()> {
        (0..self.slots.len()).try_for_each(|position| self.edit(position, &mut edit))
    }
}

fn note_names(by_name: &mut FastMap<Text, SmallVec<[usize; 2]>>, position: usize, object: &Object) {
    for id in object.ids() {
        let positions = by_name.entry(id.name.clone()).or_default();
        if let Err(place) = positions.binary_search(&position) {
            positions.insert(place, position);
        }
    }
}
