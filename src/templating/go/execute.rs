//! Runs the nodes of a template: text, actions and blocks.
//!
//! Each function is compiled twice. Where `OBSERVED` is set, it also tells the machine's observer what it does.

use super::syntax::{BlockKind, Body, Node, Slot, Stretch, Template, TermId, TermKind};
use crate::model::{Error, Limit, Result, bail, error, with_stack};
use crate::templating::cells::{UINT8, Val};
use crate::templating::observer::{Cause, Lineage};
use crate::templating::{Machine, printf};

/// How many levels of blocks and parentheses each call may bring, on average.
const NESTING_PER_CALL: usize = 40;
/// The stack that one level of blocks may need, in a build without optimisation too.
const STACK_RESERVE: usize = 512 << 10;
/// What the observer keeps for one node that runs, roughly.
const OBSERVED_BYTES_PER_NODE: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

/// An `if`, a `with` or a `range`. Its `else` part lies between its body and `end`.
#[derive(Clone, Copy)]
struct Block {
    kind: BlockKind,
    subject: TermId,
    body: Stretch,
    end: u32,
}

/// A `range` that is running.
struct Loop<'t> {
    template: &'t Template,
    body: Stretch,
    subject: TermId,
    key: Option<Slot>,
    item: Option<Slot>,
}

impl Machine {
    /// Appends a body's output, with `argument` as its dot and its `$`. An observer has its lineage as the last.
    pub(in crate::templating) fn run_body(&mut self, template: &Template, body: Body, argument: Val) -> Result<()> {
        let outer = (self.frame, self.calls, self.nesting);
        (self.frame, self.calls, self.nesting) =
            (self.variables.len(), outer.1 + 1, outer.2 + 2 + body.nesting as usize);
        self.variables.push(argument.clone());
        self.variables.resize(self.frame + body.variables as usize, Val::Missing);
        let depth = self.calls.max(self.nesting / NESTING_PER_CALL);
        let result = (self.budget.limits().check(Limit::Calls, depth, "templates call each other"))
            .and_then(|()| self.budget.spend(body.variables as usize))
            .and_then(|()| {
                with_stack(self.nesting, || match self.observer {
                    None => self.run::<false>(template, body.nodes, &argument),
                    Some(_) => self.run_observed(template, body, &argument),
                })
            });
        self.variables.truncate(self.frame);
        (self.frame, self.calls, self.nesting) = outer;
        result.map(drop)
    }

    #[inline(never)]
    fn run_observed(&mut self, template: &Template, body: Body, argument: &Val) -> Result<Flow> {
        let (frame, end) = (self.frame, self.variables.len());
        let observer = self.observing();
        let source = observer.index_of(&template.source);
        let outer_source = std::mem::replace(&mut observer.source, source);
        let outer_dot = std::mem::replace(&mut observer.dot, observer.last.clone());
        observer.variables.push(observer.dot.clone());
        observer.variables.resize(end, Lineage::default());

        let flow = self.run::<true>(template, body.nodes, argument);

        let observer = self.observing();
        observer.variables.truncate(frame);
        observer.source = outer_source;
        observer.dot = outer_dot;
        flow
    }

    fn run<const OBSERVED: bool>(&mut self, template: &Template, nodes: Stretch, dot: &Val) -> Result<Flow> {
        self.budget.spend(nodes.range().len().min(1))?;
        let mut next = nodes.start;
        while next < nodes.end {
            let node = template.nodes[next as usize];
            if OBSERVED {
                self.observing().count(next);
                self.budget.watch_memory(OBSERVED_BYTES_PER_NODE)?;
            }
            next += 1;
            match node {
                Node::Text(text) => {
                    if OBSERVED {
                        let offset = self.out.len();
                        self.observing().copy(offset, text.range());
                    }
                    self.out.extend_from_slice(template.text(text));
                    self.check_output().map_err(|error| error.at(template.source.place(text.range())))?;
                }
                Node::Print(term) => {
                    let value = self.pipeline::<OBSERVED>(template, term, dot)?;
                    if OBSERVED {
                        let offset = self.out.len();
                        self.observing().print(offset, template.action(term), &value);
                    }
                    let printed = printf::print_in_action(&mut self.out, &value, &self.budget);
                    printed.and_then(|()| self.check_output()).map_err(|error| error.at(template.place(term)))?;
                }
                Node::Silent(term) => match template.term(term).kind {
                    TermKind::Store { slot, value } if !OBSERVED => {
                        let value = self.pipeline::<OBSERVED>(template, value, dot)?;
                        self.variables[self.frame + slot as usize] = value;
                    }
                    _ => drop(self.pipeline::<OBSERVED>(template, term, dot)?),
                },
                Node::Block { kind, subject, otherwise, end } => {
                    let value = self.pipeline::<OBSERVED>(template, subject, dot)?;
                    let block = Block { kind, subject, body: Stretch { start: next, end: otherwise }, end };
                    let flow = match OBSERVED {
                        true => Some(self.block_observed(template, block, &value, dot)?),
                        false => self.block::<false>(template, block, &value, dot)?,
                    };
                    match flow {
                        None => next = otherwise,
                        Some(Flow::Next) => next = end,
                        Some(leaving) => return Ok(leaving),
                    }
                }
                Node::Invoke { name, argument } => {
                    if OBSERVED {
                        self.observing().last = Lineage::default();
                    }
                    let argument =
                        argument.map_or(Ok(Val::Missing), |term| self.pipeline::<OBSERVED>(template, term, dot))?;
                    let first_piece = if OBSERVED { self.observing().written() } else { 0 };
                    let text = template.string(name).unwrap_or_default();
                    self.invoke(text, argument)
                        .map_err(|error| called_from(error, "template", text, template, name))?;
                    if OBSERVED {
                        self.observing().called_by(first_piece, template.action(name));
                    }
                }
                Node::Break => return Ok(Flow::Break),
                Node::Continue => return Ok(Flow::Continue),
                Node::Jump(target) => next = target,
            }
        }
        Ok(Flow::Next)
    }

    /// Runs a block's body. `None` if the subject does not allow it, so that the `else` part is next.
    #[inline(always)]
    fn block<const OBSERVED: bool>(
        &mut self,
        template: &Template,
        block: Block,
        value: &Val,
        dot: &Val,
    ) -> Result<Option<Flow>> {
        Ok(match block.kind {
            BlockKind::Range(variables) => {
                let ran = self.range::<OBSERVED>(&Loop::new(template, block.body, block.subject, variables), value);
                ran.map_err(|error| error.at(template.place(block.subject)))?.then_some(Flow::Next)
            }
            _ if !value.is_true() => None,
            BlockKind::If => Some(self.run::<OBSERVED>(template, block.body, dot)?),
            BlockKind::With => Some(self.run::<OBSERVED>(template, block.body, value)?),
        })
    }

    /// Runs a block's body or its `else` part, under the conditions of its subject.
    fn block_observed(&mut self, template: &Template, block: Block, value: &Val, dot: &Val) -> Result<Flow> {
        let is_loop = matches!(block.kind, BlockKind::Range(_));
        let otherwise = Stretch { start: block.body.end, end: block.end };
        let mut conditions = self.observe_test(template, block.body.start - 1, block.subject, value);

        let observer = self.observing();
        let outer_guard = observer.guard;
        let outer_dot = observer.dot.clone();
        let outer_exits = if is_loop { std::mem::take(&mut observer.exits) } else { Cause::NONE };
        observer.guard = observer.causes.union(outer_guard, conditions);
        if block.kind != BlockKind::If {
            observer.dot = observer.last.clone();
        }
        let ran = self.block::<true>(template, block, value, dot)?;

        let observer = self.observing();
        observer.dot = outer_dot;
        if is_loop {
            let exits = std::mem::replace(&mut observer.exits, outer_exits);
            conditions = observer.causes.union(conditions, exits);
        }
        if is_loop || ran.is_none() {
            self.observe_skip(template, block.body, dot, conditions);
        }
        let flow = match ran {
            Some(flow) => {
                self.observe_skip(template, otherwise, dot, conditions);
                flow
            }
            // A chain of `else if` may be of any length, and only here is it a recursion.
            None => {
                stacker::maybe_grow(STACK_RESERVE, 4 * STACK_RESERVE, || self.run::<true>(template, otherwise, dot))?
            }
        };

        // After a `break` or a `continue` that may have run, the rest of the loop stands under its conditions.
        let outside_own_loop = if is_loop { otherwise } else { Stretch { start: block.body.start, end: block.end } };
        let may_exit = self.may_exit(template, outside_own_loop);
        let observer = self.observing();
        if may_exit {
            observer.exits = observer.causes.union(observer.exits, observer.guard);
        } else {
            observer.guard = outer_guard;
        }
        Ok(flow)
    }

    #[inline]
    fn check_output(&self) -> Result<()> {
        self.budget.limits().check(Limit::Bytes, self.out.len(), "the output grows")?;
        self.budget.spend(1)
    }

    /// Whether there was anything to range over.
    fn range<const OBSERVED: bool>(&mut self, each: &Loop<'_>, subject: &Val) -> Result<bool> {
        let position = |index: usize| Val::int(index as i64);
        match subject {
            Val::Missing | Val::Nil => Ok(false),
            Val::List(list) => self.iterate::<OBSERVED>(
                each,
                subject,
                (0..).map_while(|index| Some((position(index), list.get(index)?))),
            ),
            Val::Dict(dict) => {
                self.budget.spend(dict.len())?;
                if OBSERVED {
                    let observer = self.observing();
                    observer.note_listed(&observer.dot.clone());
                }
                self.iterate::<OBSERVED>(
                    each,
                    subject,
                    dict.sorted_entries().into_iter().map(|(key, item)| (Val::Str(key), item)),
                )
            }
            Val::Bytes(bytes) => self.iterate::<OBSERVED>(
                each,
                subject,
                bytes.iter().enumerate().map(|(index, byte)| (position(index), Val::Int((*byte).into(), &UINT8))),
            ),
            Val::Int(..) if each.key.is_some() => bail!("`range` over a number sets one variable, not two"),
            Val::Int(count, int_type) => self.iterate::<OBSERVED>(
                each,
                subject,
                (0..*count).map(|index| (Val::Missing, Val::Int(index, int_type))),
            ),
            Val::Float(_) => {
                Err(error!("cannot range over a number (float64)").hint("convert it: `range until (int VALUE)`"))
            }
            other => Err(error!("cannot range over {}", other.describe()).hint("`range` takes a list or a map")),
        }
    }

    /// An observer has the subject's lineage as its dot.
    fn iterate<const OBSERVED: bool>(
        &mut self,
        each: &Loop<'_>,
        subject: &Val,
        entries: impl Iterator<Item = (Val, Val)>,
    ) -> Result<bool> {
        let start = OBSERVED.then(|| (self.observing().dot.clone(), self.observing().guard));
        let may_break = OBSERVED && self.may_break(each.template, each.body);
        let mut any = false;
        for (key, item) in entries {
            any = true;
            self.budget.spend(1).map_err(|error| error.at(each.template.place(each.subject)))?;
            if let Some((lineage, guard)) = &start {
                let frame = self.frame;
                let observer = self.observing();
                let (of_key, of_item) = observer.round(subject, lineage, &key);
                for (slot, lineage) in [(each.key, of_key), (each.item, of_item.clone())] {
                    if let Some(slot) = slot {
                        observer.variables[frame + slot as usize] = lineage;
                    }
                }
                observer.dot = of_item;
                // What one round decided about a `continue` is nothing to the next, unlike a `break`.
                if !may_break {
                    observer.guard = *guard;
                }
            }

            if let Some(slot) = each.key {
                self.variables[self.frame + slot as usize] = key;
            }
            if let Some(slot) = each.item {
                self.variables[self.frame + slot as usize] = item.clone();
            }
            let flow = self.run::<OBSERVED>(each.template, each.body, &item)?;
            if OBSERVED && flow != Flow::Next {
                let conditions = self.observing().guard;
                self.observe_skip(each.template, each.body, &item, conditions);
            }
            if flow == Flow::Break {
                break;
            }
        }
        Ok(any)
    }
}

impl<'t> Loop<'t> {
    /// The pipeline stores into the item's variable last, and into the key's before that.
    fn new(template: &'t Template, body: Stretch, subject: TermId, variables: u8) -> Self {
        let stored = |term: TermId| match template.term(term).kind {
            TermKind::Store { slot, value } => Some((slot, value)),
            _ => None,
        };
        let item = stored(subject).filter(|_| variables > 0);
        let key = item.and_then(|(_, inner)| stored(inner)).filter(|_| variables > 1);
        Loop { template, body, subject, key: key.map(|(slot, _)| slot), item: item.map(|(slot, _)| slot) }
    }
}

/// An error from inside a called template gains a frame; one from the call itself gains its place.
#[cold]
pub(super) fn called_from(error: Error, how: &str, name: &[u8], template: &Template, call: TermId) -> Error {
    match (error.diagnostic().place.is_some(), name) {
        (false, _) => error.at(template.place(call)),
        (true, b"") => error.within_at(format!("`{how}`"), template.place(call)),
        (true, _) => error.within_at(format!("`{how} \"{}\"`", String::from_utf8_lossy(name)), template.place(call)),
    }
}
