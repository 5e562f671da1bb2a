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
}

impl Drop for Slice {
    fn drop(&mut self) {
        drop_nested(self.items.take());
    }
}

impl List {
    pub fn new(kind: ListKind, items: Vec<Val>) -> List {
        List(Rc::new(Slice { kind, is_nil: false, items: RefCell::new(items) }))
    }

    /// An empty list that encodes as `null`.
    pub fn nil(kind: ListKind) -> List {
        List(Rc::new(Slice { kind, is_nil: true, items: RefCell::default() }))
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
        Ref::map(self.0.items.borrow(), Vec::as_slice)
    }

    pub fn sort_as_strings(&self) {
        self.0.items.borrow_mut().sort_by(|a, b| a.as_text().cmp(&b.as_text()));
    }
}
