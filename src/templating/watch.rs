//! Notes which values a release's templates read, and which of their calls give another result each time.
//! Only a machine that is given a [`Watch`] does any of this.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use super::cells::{Dict, DictKind, Val};
use crate::model::{FastMap, FastSet, OrderedMap, Place, Text, locked};

/// The step from a list to any of its items. No key of a YAML text is spelled so.
pub const ITEM: &[u8] = b"\xff";

/// Functions that look up the keys which their other arguments name.
const LOOK_UP: [&str; 6] = ["index", "get", "hasKey", "dig", "pick", "pluck"];
/// Functions that hand a map on, or ask about it, without looking inside.
const HAND_ON: [&str; 31] = [
    "AsMap",
    "all",
    "any",
    "append",
    "coalesce",
    "compact",
    "concat",
    "default",
    "dict",
    "empty",
    "eq",
    "first",
    "include",
    "initial",
    "kindIs",
    "kindOf",
    "last",
    "len",
    "list",
    "ne",
    "not",
    "prepend",
    "required",
    "rest",
    "set",
    "ternary",
    "tpl",
    "typeIs",
    "typeIsLike",
    "typeOf",
    "unset",
];
/// Functions whose result is out of sight. Charts pass them their whole context, which is no reading of every value.
const COPY: [&str; 4] = ["deepCopy", "merge", "mergeOverwrite", "omit"];

/// A tree of the keys that were looked up, whether or not they were set.
#[derive(Debug, Default)]
pub struct Reads {
    pub keys: OrderedMap<Text, Reads>,
    /// All that lies below was used, as by `toYaml`.
    pub is_whole: bool,
    /// Its keys were gone through, as by `range`.
    pub is_listed: bool,
}

/// Shared with Jinja's values, which must be `Send`.
#[derive(Clone, Debug, Default)]
pub(super) struct Recorder(Arc<Mutex<Reads>>);

impl Recorder {
    pub fn note(&self, path: &[Text], mark: impl FnOnce(&mut Reads)) {
        let mut root = locked(&self.0);
        mark(path.iter().fold(&mut *root, |node, key| node.keys.entry(key.clone()).or_default()));
    }

    pub fn key(&self, path: &[Text], key: &[u8]) {
        self.note(path, |node| _ = node.keys.entry(key.into()).or_default());
    }
}

/// Why a call's result is not settled by the repository.
#[derive(Clone, Copy, PartialEq)]
pub enum Unsettled {
    Random,
    Clock,
    Lookup,
}

impl Unsettled {
    fn of(function: &str) -> Option<Unsettled> {
        match function {
            "lookup" => Some(Unsettled::Lookup),
            "now" | "ago" | "date" | "dateInZone" | "htmlDate" | "htmlDateInZone" => Some(Unsettled::Clock),
            "uuidv4" | "shuffle" | "bcrypt" | "htpasswd" | "encryptAES" => Some(Unsettled::Random),
            _ => (function.starts_with("rand") || function.starts_with("gen")).then_some(Unsettled::Random),
        }
    }
}

pub struct Call {
    pub function: &'static str,
    pub kind: Unsettled,
    /// The file that was running.
    pub file: Text,
    /// Jinja does not tell.
    pub place: Option<Place>,
}

#[derive(Default)]
pub struct Watch {
    /// Added to the time that templates see, in seconds.
    pub clock_shift: i64,
    pub(super) recorder: Recorder,
    /// Each map of the values by its identity, with its path. Holding the map keeps the identity its own.
    paths: FastMap<usize, (Dict, Vec<Text>)>,
    /// The paths of the charts' own `.Values`.
    charts: Vec<Vec<Text>>,
    calls: RefCell<Vec<Call>>,
}

impl Watch {
    /// `charts` are the paths at which the chart and its subcharts find their values. All share one `global`.
    pub fn new(values: &Dict, charts: Vec<Vec<Text>>) -> Watch {
        let mut watch = Watch { charts, ..Watch::default() };
        let mut waiting = vec![(Val::Dict(values.clone()), Vec::new())];
        while let Some((value, path)) = waiting.pop() {
            let inner = match value {
                Val::List(list) => list.items().iter().map(|item| (ITEM.into(), item.clone())).collect(),
                Val::Dict(dict) if !watch.paths.contains_key(&dict.identity()) => {
                    watch.paths.insert(dict.identity(), (dict.clone(), path.clone()));
                    dict.entries()
                }
                _ => continue,
            };
            for (key, item) in inner.into_iter().filter(|(_, item)| matches!(item, Val::Dict(_) | Val::List(_))) {
                let start = if key == "global" && watch.charts.contains(&path) { &[] } else { &path[..] };
                waiting.push((item, [start, &[key]].concat()));
            }
        }
        watch
    }

    pub fn finish(&self) -> (Reads, Vec<Call>) {
        let mut reads = Reads::default();
        self.recorder.note(&[], |root| reads = std::mem::take(root));
        (reads, self.calls.take())
    }

    pub(super) fn path(&self, dict: &Dict) -> Option<&[Text]> {
        self.paths.get(&dict.identity()).map(|(_, path)| &path[..])
    }

    #[cold]
    pub(super) fn key(&self, holder: &Val, key: &[u8]) {
        if let Some(path) = holder.as_dict().and_then(|dict| self.path(dict)) {
            self.recorder.key(path, key);
        }
    }

    #[cold]
    pub(super) fn listed(&self, value: &Val) {
        if let Some(path) = value.as_dict().and_then(|dict| self.path(dict)) {
            self.recorder.note(path, |node| node.is_listed = true);
        }
    }

    #[cold]
    pub(super) fn printed(&self, value: &Val) {
        self.whole(value, |_| true);
    }

    fn whole(&self, value: &Val, counts: impl Fn(&[Text]) -> bool) {
        let (mut waiting, mut seen) = (vec![value.clone()], FastSet::default());
        while let Some(value) = waiting.pop() {
            match value {
                Val::List(list) if seen.insert(list.identity()) => waiting.extend(list.items().iter().cloned()),
                Val::Dict(dict) if dict.kind() != DictKind::Files && seen.insert(dict.identity()) => {
                    match self.path(&dict) {
                        Some(path) if !counts(path) => continue,
                        Some(path) => self.recorder.note(path, |node| node.is_whole = true),
                        None => waiting.extend(dict.entries().into_iter().map(|(_, item)| item)),
                    }
                }
                _ => {}
            }
        }
    }

    #[cold]
    pub(super) fn call(&self, function: &'static str, arguments: &[Val], file: &Text, place: Option<Place>) {
        if let Some(kind) = Unsettled::of(function) {
            let (mut calls, start) = (self.calls.borrow_mut(), |place: &Place| place.range.start);
            let is_same = |call: &Call| {
                call.function == function
                    && call.file == *file
                    && call.place.as_ref().map(start) == place.as_ref().map(start)
            };
            if !calls.iter().any(is_same) {
                calls.push(Call { function, kind, file: file.clone(), place });
            }
        }
        for argument in arguments.iter().filter(|argument| matches!(argument, Val::Dict(_) | Val::List(_))) {
            match function {
                _ if HAND_ON.contains(&function) => {}
                _ if LOOK_UP.contains(&function) => self.look_up(argument, arguments),
                _ if COPY.contains(&function) => {
                    self.whole(argument, |path| !self.charts.iter().any(|own| own == path))
                }
                "keys" | "values" => self.listed(argument),
                _ => self.printed(argument),
            }
        }
    }

    /// Some functions take their keys as a path and some as a choice, so both are noted.
    fn look_up(&self, start: &Val, arguments: &[Val]) {
        let mut here = Some(start.clone());
        for argument in arguments {
            here = match (argument, here) {
                (Val::Str(key), here) => {
                    [Some(start), here.as_ref()].into_iter().flatten().for_each(|holder| self.key(holder, key));
                    here.and_then(|holder| holder.as_dict()?.get(key))
                }
                (Val::Int(index, _), Some(Val::List(list))) => list.get(*index as usize),
                (_, here) => here,
            };
        }
    }
}
