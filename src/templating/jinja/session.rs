//! What the callbacks of one running template share. minijinja wants them all `Send`, which a [`Machine`] and its
//! values are not, so they reach it through the thread.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::observed::Observing;
use crate::model::{Map, Value};
use crate::templating::cells::Val;
use crate::templating::{Machine, Observer};

/// A missing key fails soon after it was looked up, if at all.
const MISSES_KEPT: usize = 64;

pub struct Session {
    pub machine: RefCell<Machine>,
    /// What a Go template would get as `.`.
    pub dot: Val,
    /// Go's values that the template holds by their index.
    pub held: RefCell<Vec<Val>>,
    /// The values behind the guard's placeholders.
    pub printed: RefCell<Vec<Value>>,
    /// The keys that were last looked for in vain, newest first, each with its map.
    pub misses: RefCell<VecDeque<(String, Map)>>,
    /// Set while the instrumented version of a template runs.
    pub observing: RefCell<Option<Observing>>,
}

thread_local!(static CURRENT: RefCell<Option<Rc<Session>>> = const { RefCell::new(None) });

impl Session {
    pub fn run<T>(machine: &mut Machine, dot: Val, work: impl FnOnce(&Session) -> T) -> T {
        let lent = std::mem::replace(machine, Machine::new(machine.world.clone(), machine.helm));
        let (held, printed, misses, observing) = Default::default();
        let session = Rc::new(Session { machine: RefCell::new(lent), dot, held, printed, misses, observing });
        CURRENT.set(Some(session.clone()));
        let result = work(&session);
        CURRENT.set(None);
        std::mem::swap(machine, &mut session.machine.borrow_mut());
        result
    }

    pub fn current() -> Rc<Session> {
        CURRENT.with_borrow(Clone::clone).expect("minijinja calls back only while a template runs")
    }

    /// Runs `work` if the template is observed. What the observer itself asks of a value is not observed.
    pub fn observe<T>(&self, work: impl FnOnce(&mut Observing, &mut Observer) -> T) -> Option<T> {
        let mut observing = self.observing.try_borrow_mut().ok()?;
        Some(work(observing.as_mut()?, self.machine.borrow_mut().observing()))
    }

    pub fn missed(&self, key: &str, map: &Map) {
        let mut misses = self.misses.borrow_mut();
        misses.truncate(MISSES_KEPT - 1);
        misses.push_front((key.to_owned(), map.clone()));
    }
}
