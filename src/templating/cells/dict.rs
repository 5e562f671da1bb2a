//! Go's maps: shared, mutable, and copied from their immutable source only where written.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use super::{Val, drop_nested};
use crate::model::{HelmVersion, Keyed, Map, Text, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DictKind {
    /// `map[string]interface {}`
    Any,
    /// The same type, but nil: it reads as empty, cannot be written and encodes as `null`.
    Nil,
    /// `.` and `.Values`, which have methods.
    Values(HelmVersion),
    /// `map[string]string`
    Strings,
    NilStrings,
    /// `.Files`
    Files,
}

impl DictKind {
    pub fn type_name(self) -> &'static str {
        match self {
            DictKind::Any | DictKind::Nil => "map[string]interface {}",
            DictKind::Values(helm) => helm.values_type_name(),
            DictKind::Strings | DictKind::NilStrings => "map[string]string",
            DictKind::Files => "engine.files",
        }
    }

    /// What a missing key gives.
    pub fn zero(self) -> Val {
        match self {
            DictKind::Strings | DictKind::NilStrings => Val::Str(Text::EMPTY),
            DictKind::Files => Val::Bytes(Text::EMPTY),
            _ => Val::Nil,
        }
    }

    pub fn is_nil(self) -> bool {
        matches!(self, DictKind::Nil | DictKind::NilStrings)
    }
}

/// A clone is the same map. The kind belongs to the handle, since Go passes one map around under several types.
#[derive(Clone)]
pub struct Dict {
    cell: Rc<Cell>,
    kind: DictKind,
}

struct Cell(RefCell<State>);

enum State {
    /// Nothing was written here. A collection that was read is kept by its position, so it stays the same one.
    View {
        base: Map,
        children: Vec<Option<Val>>,
    },
    Owned(Keyed<Val>),
    /// Made when first needed.
    Deferred(Box<dyn FnOnce() -> Vec<(Text, Val)>>),
}

impl Drop for Cell {
    fn drop(&mut self) {
        drop_nested(self.0.replace(State::Owned(Keyed::default())));
    }
}

impl State {
    #[inline(never)]
    fn take_ownership(&mut self) {
        let entries = match std::mem::replace(self, State::Owned(Keyed::default())) {
            State::Deferred(make) => make(),
            mut other => other.entries(),
        };
        *self = State::Owned(entries.into_iter().collect());
    }

    fn entries(&mut self) -> Vec<(Text, Val)> {
        match self {
            State::View { base, children } => {
                let entries = base.iter().enumerate();
                entries.map(|(index, (key, value))| (key.clone(), child(children, base.len(), index, value))).collect()
            }
            State::Owned(table) => table.entries().to_vec(),
            State::Deferred(_) => unreachable!("`Dict::state` has made the entries"),
        }
    }
}

#[inline]
fn child(children: &mut Vec<Option<Val>>, count: usize, index: usize, value: &Value) -> Val {
    if !matches!(value, Value::Map(_) | Value::List(_)) {
        return Val::thaw(value);
    }
    if children.is_empty() {
        children.resize(count, None);
    }
    children[index].get_or_insert_with(|| Val::thaw(value)).clone()
}

impl Dict {
    fn of(state: State) -> Dict {
        Dict { cell: Rc::new(Cell(RefCell::new(state))), kind: DictKind::Any }
    }

    pub fn new() -> Dict {
        Dict::with_capacity(0)
    }

    pub fn with_capacity(capacity: usize) -> Dict {
        Dict::of(State::Owned(Keyed::with_capacity(capacity)))
    }

    /// A map of its own that starts out equal to `base`. It costs nothing to make, so it serves as a deep copy.
    pub fn view(base: Map) -> Dict {
        Dict::of(State::View { base, children: Vec::new() })
    }

    /// A map whose distinct entries are made when it is first used.
    pub fn deferred(make: impl FnOnce() -> Vec<(Text, Val)> + 'static) -> Dict {
        Dict::of(State::Deferred(Box::new(make)))
    }

    pub fn kind(&self) -> DictKind {
        self.kind
    }

    /// The same map under another type.
    pub fn as_kind(&self, kind: DictKind) -> Dict {
        Dict { cell: self.cell.clone(), kind }
    }

    pub fn is_same(&self, other: &Dict) -> bool {
        Rc::ptr_eq(&self.cell, &other.cell)
    }

    /// Equal for all handles of one map, while one of them lives.
    pub fn identity(&self) -> usize {
        Rc::as_ptr(&self.cell).addr()
    }

    /// Whether no other value holds this map, so that it must be new.
    pub fn is_unshared(&self) -> bool {
        Rc::strong_count(&self.cell) == 1
    }

    #[inline(always)]
    fn state(&self) -> RefMut<'_, State> {
        let mut state = self.cell.0.borrow_mut();
        if matches!(*state, State::Deferred(_)) {
            state.take_ownership();
        }
        state
    }

    #[inline]
    fn writable(&self) -> RefMut<'_, Keyed<Val>> {
        let mut state = self.cell.0.borrow_mut();
        if !matches!(*state, State::Owned(_)) {
            state.take_ownership();
        }
        RefMut::map(state, |state| match state {
            State::Owned(table) => table,
            _ => unreachable!("it has just taken its entries"),
        })
    }

    pub fn len(&self) -> usize {
        match &*self.state() {
            State::View { base, .. } => base.len(),
            State::Owned(table) => table.entries().len(),
            State::Deferred(_) => 0,
        }
    }

    #[inline]
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Val> {
        self.lookup(key.as_ref())
    }

    fn lookup(&self, key: &[u8]) -> Option<Val> {
        match &mut *self.state() {
            State::View { base, children } => {
                base.get_indexed(key).map(|(index, value)| child(children, base.len(), index, value))
            }
            State::Owned(table) => table.get(key).cloned(),
            State::Deferred(_) => None,
        }
    }

    pub fn insert(&self, key: impl Into<Text>, value: impl Into<Val>) {
        self.store(key.into(), value.into());
    }

    fn store(&self, key: Text, value: Val) {
        self.writable().insert(key, value);
    }

    pub fn remove(&self, key: &[u8]) {
        // Only Jinja sees the order of keys. Keeping it in a huge map would make a loop of `unset` quadratic.
        const KEEPS_ORDER: usize = 1_000;
        let mut table = self.writable();
        let Some(position) = table.position(key) else { return };
        drop(if table.entries().len() > KEEPS_ORDER { table.swap_remove(position) } else { table.remove(position) });
    }

    /// A snapshot, in the order in which the keys came.
    pub fn entries(&self) -> Vec<(Text, Val)> {
        self.state().entries()
    }

    /// A snapshot in byte order of the keys, as Go ranges and prints.
    pub fn sorted_entries(&self) -> Vec<(Text, Val)> {
        let mut entries = self.entries();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    /// If nothing was written to this level: the immutable map behind it, and the collections in it that were
    /// handed out, which alone can differ from it.
    pub fn backing(&self) -> Option<(Map, Vec<(Text, Val)>)> {
        let State::View { base, children } = &*self.state() else { return None };
        let handed_out = base.keys().zip(children).filter_map(|(key, child)| Some((key, child.clone()?)));
        Some((base.clone(), handed_out.map(|(key, child)| (key.clone(), child)).collect()))
    }
}

impl<K: Into<Text>, V: Into<Val>> FromIterator<(K, V)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Dict {
        Dict::of(State::Owned(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }
}
