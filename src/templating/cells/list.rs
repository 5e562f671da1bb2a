//! Go's slices.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use super::{Val, drop_nested};
use crate::model::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    /// `[]interface {}`
    Any,
    /// `[]string`
    Strings,
    /// `.Capabilities.APIVersions`, with its type's name: strings, and the method `Has`.
    Versions(&'static str),
    /// Any other slice, by its type's name, such as `[]int`.
    Of(&'static str),
}

impl ListKind {
    pub fn type_name(self) -> &'static str {
        match self {
            ListKind::Any => "[]interface {}",
            ListKind::Strings => "[]string",
            ListKind::Versions(name) | ListKind::Of(name) => name,
        }
    }
}

/// Only `sortAlpha` changes a list in place.
#[derive(Clone)]
pub struct List(Rc<Slice>);

struct Slice {
    kind: ListKind,
    is_nil: bool,
    items: RefCell<Vec<Val>>,
    /// What makes the items, until something needs them.
    deferred: RefCell<Option<Rc<dyn DeferredStrings>>>,
}

/// A list of strings that can be searched without being made.
pub trait DeferredStrings {
    fn contains(&self, wanted: &Text) -> bool;
    fn items(&self) -> Vec<Val>;
}

impl Drop for Slice {
    fn drop(&mut self) {
        drop_nested(self.items.take());
    }
}

impl List {
    pub fn new(kind: ListKind, items: Vec<Val>) -> List {
        List(Rc::new(Slice { kind, is_nil: false, items: RefCell::new(items), deferred: RefCell::default() }))
    }

    /// A list whose items are made when they are first needed.
    pub fn deferred(kind: ListKind, strings: Rc<dyn DeferredStrings>) -> List {
        List(Rc::new(Slice { kind, is_nil: false, items: RefCell::default(), deferred: RefCell::new(Some(strings)) }))
    }

    /// An empty list that encodes as `null`.
    pub fn nil(kind: ListKind) -> List {
        List(Rc::new(Slice { kind, is_nil: true, items: RefCell::default(), deferred: RefCell::default() }))
    }

    /// Nil if there are no items, like a Go slice that nothing was appended to.
    pub fn or_nil(kind: ListKind, items: Vec<Val>) -> List {
        if items.is_empty() { List::nil(kind) } else { List::new(kind, items) }
    }

    pub fn strings<T: Into<Text>>(items: impl IntoIterator<Item = T>) -> List {
        List::new(ListKind::Strings, items.into_iter().map(|item| Val::Str(item.into())).collect())
    }

    pub fn kind(&self) -> ListKind {
        self.0.kind
    }

    pub fn is_nil(&self) -> bool {
        self.0.is_nil
    }

    /// Equal for all handles of one list, while one of them lives.
    pub fn identity(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// Whether no other value holds this list, so that it must be new.
    pub fn is_unshared(&self) -> bool {
        Rc::strong_count(&self.0) == 1
    }

    pub fn len(&self) -> usize {
        self.items().len()
    }

    pub fn get(&self, index: usize) -> Option<Val> {
        self.items().get(index).cloned()
    }

    /// Do not run a template while holding this: it may sort the list.
    pub fn items(&self) -> Ref<'_, [Val]> {
        if let Some(strings) = self.0.deferred.take() {
            self.0.items.replace(strings.items());
        }
        Ref::map(self.0.items.borrow(), Vec::as_slice)
    }

    /// Whether its items have not been made yet.
    pub fn is_deferred(&self) -> bool {
        self.0.deferred.borrow().is_some()
    }

    /// Whether one of its items is this string.
    pub fn contains_string(&self, wanted: &Text) -> bool {
        match &*self.0.deferred.borrow() {
            Some(strings) => strings.contains(wanted),
            None => self.0.items.borrow().iter().any(|item| item.as_text() == Some(wanted)),
        }
    }

    pub fn sort_as_strings(&self) {
        drop(self.items());
        self.0.items.borrow_mut().sort_by(|a, b| a.as_text().cmp(&b.as_text()));
    }
}
