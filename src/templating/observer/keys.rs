//! The keys of a release's values, as a tree that grows with what the templates ask for.

use crate::model::{FastMap, OrderedMap, Text, Value};

/// The step from a list to any of its items. No key of a YAML text is spelled so.
pub const ITEM: &[u8] = b"\xff";

/// One step on the path to a value or a field.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Key(Text),
    Index(usize),
}

impl Step {
    /// What the step leads to from a map or a list.
    pub fn of<'a>(&self, holder: &'a Value) -> Option<&'a Value> {
        match self {
            Step::Key(key) => holder.get(key),
            Step::Index(index) => holder.items().get(*index),
        }
    }
}

/// A path from the root chart's values. It need not be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyId(pub(super) u32);

impl KeyId {
    pub const ROOT: KeyId = KeyId(0);
}

/// What the templates did with one key.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub is_looked_up: bool,
    pub is_whole: bool,
    pub is_listed: bool,
    /// It is the `.Values` of the chart or of a subchart.
    pub is_chart: bool,
}

struct Node {
    parent: KeyId,
    step: Step,
    depth: u32,
    usage: Usage,
}

pub struct Keys {
    /// A parent comes before its children.
    nodes: Vec<Node>,
    children: FastMap<(KeyId, Step), KeyId>,
}

/// A tree of the keys that were looked up, whether or not they were set. A subchart's `global` counts as the top
/// chart's, and all items of a list count as one, [`ITEM`].
#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub keys: OrderedMap<Text, Reads>,
    /// All that lies below was used, as by `toYaml`.
    pub is_whole: bool,
    /// Its keys were gone through, as by `range`.
    pub is_listed: bool,
}

impl Default for Keys {
    fn default() -> Keys {
        let root = Node { parent: KeyId::ROOT, step: Step::Index(0), depth: 0, usage: Usage::default() };
        Keys { nodes: vec![root], children: FastMap::default() }
    }
}

impl Keys {
    fn node(&self, key: KeyId) -> &Node {
        &self.nodes[key.0 as usize]
    }

    pub fn child(&mut self, parent: KeyId, step: Step) -> KeyId {
        let depth = self.depth(parent) + 1;
        *self.children.entry((parent, step)).or_insert_with_key(|(_, step)| {
            self.nodes.push(Node { parent, step: step.clone(), depth, usage: Usage::default() });
            KeyId(self.nodes.len() as u32 - 1)
        })
    }

    /// The key that these names lead to from `start`.
    pub fn below<'a>(&mut self, start: KeyId, names: impl IntoIterator<Item = &'a str>) -> KeyId {
        names.into_iter().fold(start, |key, name| self.child(key, Step::Key(name.into())))
    }

    /// The root is its own parent.
    pub fn parent(&self, key: KeyId) -> KeyId {
        self.node(key).parent
    }

    pub fn depth(&self, key: KeyId) -> u32 {
        self.node(key).depth
    }

    pub fn usage(&mut self, key: KeyId) -> &mut Usage {
        &mut self.nodes[key.0 as usize].usage
    }

    /// The key and those above it, without the root.
    fn upwards(&self, key: KeyId) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(self.node(key)), |node| Some(self.node(node.parent))).take(self.depth(key) as usize)
    }

    pub fn path(&self, key: KeyId) -> Vec<Step> {
        let mut path: Vec<Step> = self.upwards(key).map(|node| node.step.clone()).collect();
        path.reverse();
        path
    }

    /// If the key lies in a subchart's `global`, the position of that step in its path.
    pub fn start_of_global(&self, key: KeyId) -> Option<usize> {
        let is_global = |node: &&Node| {
            matches!(&node.step, Step::Key(name) if *name == "global") && self.node(node.parent).usage.is_chart
        };
        self.upwards(key).find(is_global).map(|node| node.depth as usize - 1).filter(|start| *start > 0)
    }

    pub fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        for (index, Node { usage, .. }) in self.nodes.iter().enumerate() {
            if !(usage.is_looked_up || usage.is_whole || usage.is_listed) {
                continue;
            }

            let key = KeyId(index as u32);
            let steps = self.path(key).into_iter().skip(self.start_of_global(key).unwrap_or(0));
            let node = steps.fold(&mut reads, |node, step| {
                let name = if let Step::Key(name) = step { name } else { ITEM.into() };
                node.keys.entry(name).or_default()
            });
            node.is_whole |= usage.is_whole;
            node.is_listed |= usage.is_listed;
        }
        reads
    }
}
