//! What the evaluator tells the observer about blocks and variables.
//!
//! A condition also matters to what it kept from happening. So the branch that did not run is read for the text
//! that it would have written, and for the variables and maps that it would have changed.

use std::ops::Range;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::syntax::{BlockKind, Node, Slot, Stretch, Template, TermId, TermKind};
use crate::templating::Machine;
use crate::templating::cells::Val;
use crate::templating::observer::{Cause, Lineage, Point};

/// How far before a term the start of its action is looked for.
const LONGEST_LEAD: usize = 4 << 10;

/// What a run of nodes may do.
#[derive(Default)]
pub(in crate::templating) struct Effects {
    /// The part of the template from the first to the last thing that it writes, if it writes anything.
    output: Option<Range<usize>>,
    /// The indentation of the first line that it writes, if it surely starts a new one.
    indent: Option<u16>,
    assigned: Vec<Slot>,
    /// The maps that it changes in place, each with the key if that is a literal.
    changed: Vec<(TermId, Option<TermId>)>,
    /// It holds a `break` or a `continue` for a loop around it.
    exits: bool,
    breaks: bool,
}

impl Template {
    /// The parts whose runs are counted.
    pub(in crate::templating) fn points(&self) -> Vec<Point> {
        let point = |(index, node): (u32, &Node)| {
            let range = match *node {
                Node::Text(text) => text.range(),
                Node::Print(term) | Node::Silent(term) | Node::Block { subject: term, .. } => {
                    self.term(term).text.range()
                }
                Node::Invoke { name, .. } => self.term(name).text.range(),
                Node::Break | Node::Continue | Node::Jump(_) => return None,
            };
            Some(Point { index, range, is_test: matches!(node, Node::Block { .. }) })
        };
        (0..).zip(&self.nodes).filter_map(point).collect()
    }

    /// The range of an action's pipeline, from its opening braces on.
    pub(super) fn action(&self, term: TermId) -> Range<usize> {
        let text = self.term(term).text.range();
        let earliest = text.start.saturating_sub(LONGEST_LEAD);
        let before = &self.source.bytes[earliest..text.start];
        before.array_windows().rposition(|pair| pair == b"{{").map_or(text.start, |at| earliest + at)..text.end
    }

    fn effects(&self, nodes: Stretch) -> Effects {
        let mut effects = Effects::default();
        let mut inner_loop_end = 0;
        for index in nodes.range() {
            match self.nodes[index] {
                Node::Text(text) if self.text(text).trim_ascii().is_empty() && effects.output.is_none() => {
                    effects.indent = indent_after_break(self.text(text)).or(effects.indent);
                }
                Node::Text(text) => effects.note_output(text.range(), indent_after_break(self.text(text))),
                Node::Print(term) => {
                    let range = if effects.output.is_none() { self.action(term) } else { self.term(term).text.range() };
                    effects.note_output(range, self.nindent_of(term));
                    self.add_effects(term, &mut effects);
                }
                Node::Invoke { name, .. } => effects.note_output(self.action(name), None),
                Node::Silent(term) => self.add_effects(term, &mut effects),
                Node::Block { kind, subject, otherwise, .. } => {
                    if matches!(kind, BlockKind::Range(_)) {
                        inner_loop_end = inner_loop_end.max(otherwise as usize);
                    }
                    self.add_effects(subject, &mut effects);
                }
                exit @ (Node::Break | Node::Continue) if index >= inner_loop_end => {
                    effects.exits = true;
                    effects.breaks |= matches!(exit, Node::Break);
                }
                Node::Break | Node::Continue | Node::Jump(_) => {}
            }
        }
        effects
    }

    /// The width, if the pipeline ends with an `indent` or `nindent` by a literal.
    fn nindent_of(&self, term: TermId) -> Option<u16> {
        let TermKind::Call { function, arguments } = self.term(term).kind else { return None };
        let TermKind::Int(width) = self.term(*self.arguments(arguments).first()?).kind else { return None };
        u16::try_from(width).ok().filter(|_| matches!(function.name(), "indent" | "nindent"))
    }

    fn add_effects(&self, term: TermId, effects: &mut Effects) {
        let mut waiting: SmallVec<[TermId; 16]> = smallvec![term];
        while let Some(term) = waiting.pop() {
            match self.term(term).kind {
                TermKind::Store { slot, value } => {
                    effects.assigned.push(slot);
                    waiting.push(value);
                }
                TermKind::Group(inner) => waiting.push(inner),
                TermKind::ShortCircuit { arguments, .. } => waiting.extend_from_slice(self.arguments(arguments)),
                TermKind::Call { function, arguments } => {
                    match (function.name(), self.arguments(arguments)) {
                        ("set" | "unset", [map, key, ..]) => effects.changed.push((*map, Some(*key))),
                        ("merge" | "mergeOverwrite", [map, ..]) => effects.changed.push((*map, None)),
                        _ => {}
                    }
                    waiting.extend_from_slice(self.arguments(arguments));
                }
                _ => {}
            }
        }
    }
}

impl Effects {
    fn note_output(&mut self, range: Range<usize>, indent: Option<u16>) {
        match &mut self.output {
            Some(output) => output.end = range.end,
            None => {
                self.output = Some(range);
                self.indent = indent.or(self.indent);
            }
        }
    }
}

/// The indentation of the first line that has content, if a line break comes before it.
pub(in crate::templating) fn indent_after_break(text: &[u8]) -> Option<u16> {
    let blank = &text[..text.len() - text.trim_ascii_start().len()];
    u16::try_from(blank.len() - memchr::memrchr(b'\n', blank)? - 1).ok()
}

impl Machine {
    /// Notes that the value which was evaluated last goes into a variable.
    pub(super) fn observe_store(&mut self, template: &Template, store: TermId, slot: Slot) {
        let index = self.frame + slot as usize;
        let observer = self.observing();
        let action = observer.cause_of_action(template.term(store).text.range());
        let around = observer.causes.union(observer.guard, action);
        observer.variables[index] = observer.joined(observer.last.clone(), around);
    }

    /// Notes the test of the block at `node`, whose subject was evaluated last, and returns its conditions.
    pub(super) fn observe_test(&mut self, template: &Template, node: u32, subject: TermId, value: &Val) -> Cause {
        let observer = self.observing();
        let range = template.action(subject);
        let own = observer.surface(value, &observer.last.clone());
        let action = observer.cause_of_action(range.clone());
        let reads = observer.causes.union(own, action);
        observer.test(node, observer.spot(range), value.is_true(), reads)
    }

    fn effects(&mut self, template: &Template, nodes: Stretch) -> Rc<Effects> {
        let key = (self.observing().source, nodes.start, nodes.end);
        self.observing().effects.entry(key).or_insert_with(|| Rc::new(template.effects(nodes))).clone()
    }

    /// Whether a `break` or a `continue` among the nodes leaves a loop around them.
    pub(super) fn may_exit(&mut self, template: &Template, nodes: Stretch) -> bool {
        template.has_exits && !nodes.range().is_empty() && self.effects(template, nodes).exits
    }

    /// Whether a loop's body has a `break` for that loop.
    pub(super) fn may_break(&mut self, template: &Template, body: Stretch) -> bool {
        template.has_exits && self.effects(template, body).breaks
    }

    /// Notes that under other `conditions` these nodes would have run here, or run more often.
    pub(super) fn observe_skip(&mut self, template: &Template, nodes: Stretch, dot: &Val, conditions: Cause) {
        if nodes.range().is_empty() || !self.observing().follows_values {
            return;
        }
        let effects = self.effects(template, nodes);
        let (offset, frame) = (self.out.len(), self.frame);
        if let Some(output) = &effects.output {
            self.observing().skip(offset, output.clone(), effects.indent, conditions);
        }

        for (map, key) in &effects.changed {
            if let Some((Val::Dict(dict), lineage)) = self.peek(template, *map, dot) {
                self.observing().spare(&dict, &lineage, key.and_then(|key| template.string(key)), conditions);
            }
        }

        let observer = self.observing();
        for slot in &effects.assigned {
            let variable = &mut observer.variables[frame + *slot as usize];
            variable.cause = observer.causes.union(variable.cause, conditions);
        }
    }

    /// The value of a term that only names one, as `$a.b` does. Nothing is run, and nothing counts as read.
    fn peek(&mut self, template: &Template, id: TermId, dot: &Val) -> Option<(Val, Lineage)> {
        let term = template.term(id);
        match term.kind {
            TermKind::Dot => Some((dot.clone(), self.observing().dot.clone())),
            TermKind::Variable(slot) => {
                let index = self.frame + slot as usize;
                Some((self.variables[index].clone(), self.observing().variables[index].clone()))
            }
            TermKind::Group(inner) => self.peek(template, inner, dot),
            TermKind::Fields { receiver, names, .. } => {
                let (mut value, mut lineage) = match receiver {
                    Some(receiver) => self.peek(template, receiver, dot)?,
                    None => (dot.clone(), self.observing().dot.clone()),
                };
                for name in template.text(Stretch { start: names + 1, end: term.text.end }).split(|byte| *byte == b'.')
                {
                    let inner = value.as_dict()?.get(name)?;
                    lineage = self.observing().round(&value, &lineage, &name.into()).1;
                    value = inner;
                }
                Some((value, lineage))
            }
            _ => None,
        }
    }
}
