//! Runs the nodes of a template: text, actions and blocks.

use super::syntax::{BlockKind, Body, Node, Slot, Stretch, Template, TermId, TermKind};
use crate::model::{Error, Limit, Result, bail, error, with_stack};
use crate::templating::cells::{UINT8, Val};
use crate::templating::{Machine, printf};

/// How many levels of blocks and parentheses each call may bring, on average.
const NESTING_PER_CALL: usize = 40;

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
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
    /// Appends a body's output, with `argument` as its dot and its `$`.
    pub(in crate::templating) fn run_body(&mut self, template: &Template, body: Body, argument: Val) -> Result<()> {
        let outer = (self.frame, self.calls, self.nesting);
        (self.frame, self.calls, self.nesting) =
            (self.variables.len(), outer.1 + 1, outer.2 + 2 + body.nesting as usize);
        self.variables.push(argument.clone());
        self.variables.resize(self.frame + body.variables as usize, Val::Missing);
        let depth = self.calls.max(self.nesting / NESTING_PER_CALL);
        let result = (self.budget.limits().check(Limit::Calls, depth, "templates call each other"))
            .and_then(|()| self.budget.spend(body.variables as usize))
            .and_then(|()| with_stack(self.nesting, || self.run(template, body.nodes, &argument)));
        self.variables.truncate(self.frame);
        (self.frame, self.calls, self.nesting) = outer;
        result.map(drop)
    }

    fn run(&mut self, template: &Template, nodes: Stretch, dot: &Val) -> Result<Flow> {
        self.budget.spend(nodes.range().len().min(1))?;
        let mut next = nodes.start;
        while next < nodes.end {
            let node = template.nodes[next as usize];
            next += 1;
            match node {
                Node::Text(text) => {
                    self.mark(template, text.range(), true);
                    self.out.extend_from_slice(template.text(text));
                    self.check_output().map_err(|error| error.at(template.source.place(text.range())))?;
                }
                Node::Print(term) => {
                    let value = self.pipeline(template, term, dot)?;
                    self.mark(template, template.term(term).text.range(), false);
                    if let Some(watch) = &self.watch {
                        watch.printed(&value);
                    }
                    let printed = printf::print_in_action(&mut self.out, &value, &self.budget);
                    printed.and_then(|()| self.check_output()).map_err(|error| error.at(template.place(term)))?;
                }
                Node::Silent(term) => match template.term(term).kind {
                    TermKind::Store { slot, value } => {
                        let value = self.pipeline(template, value, dot)?;
                        self.variables[self.frame + slot as usize] = value;
                    }
                    _ => drop(self.pipeline(template, term, dot)?),
                },
                Node::Block { kind, subject, otherwise, end } => {
                    let value = self.pipeline(template, subject, dot)?;
                    let body = Stretch { start: next, end: otherwise };
                    let flow = match kind {
                        BlockKind::Range(variables) => {
                            let ran = self.range(&Loop::new(template, body, subject, variables), &value);
                            ran.map_err(|error| error.at(template.place(subject)))?.then_some(Flow::Next)
                        }
                        _ if !value.is_true() => None,
                        BlockKind::If => Some(self.run(template, body, dot)?),
                        BlockKind::With => Some(self.run(template, body, &value)?),
                    };
                    match flow {
                        None => next = otherwise,
                        Some(Flow::Next) => next = end,
                        Some(leaving) => return Ok(leaving),
                    }
                }
                Node::Invoke { name, argument } => {
                    let argument = argument.map_or(Ok(Val::Missing), |term| self.pipeline(template, term, dot))?;
                    let text = template.string(name).unwrap_or_default();
                    self.invoke(text, argument)
                        .map_err(|error| called_from(error, "template", text, template, name))?;
                }
                Node::Break => return Ok(Flow::Break),
                Node::Continue => return Ok(Flow::Continue),
                Node::Jump(target) => next = target,
            }
        }
        Ok(Flow::Next)
    }

    #[inline]
    fn check_output(&self) -> Result<()> {
        self.budget.limits().check(Limit::Bytes, self.out.len(), "the output grows")?;
        self.budget.spend(1)
    }

    /// Whether there was anything to range over.
    fn range(&mut self, each: &Loop<'_>, subject: &Val) -> Result<bool> {
        let position = |index: usize| Val::int(index as i64);
        match subject {
            Val::Missing | Val::Nil => Ok(false),
            Val::List(list) => self.iterate(each, (0..).map_while(|index| Some((position(index), list.get(index)?)))),
            Val::Dict(dict) => {
                self.budget.spend(dict.len())?;
                if let Some(watch) = &self.watch {
                    watch.listed(subject);
                }
                self.iterate(each, dict.sorted_entries().into_iter().map(|(key, item)| (Val::Str(key), item)))
            }
            Val::Bytes(bytes) => self.iterate(
                each,
                bytes.iter().enumerate().map(|(index, byte)| (position(index), Val::Int((*byte).into(), &UINT8))),
            ),
            Val::Int(..) if each.key.is_some() => bail!("`range` over a number sets one variable, not two"),
            Val::Int(count, int_type) => {
                self.iterate(each, (0..*count).map(|index| (Val::Missing, Val::Int(index, int_type))))
            }
            Val::Float(_) => {
                Err(error!("cannot range over a number (float64)").hint("convert it: `range until (int VALUE)`"))
            }
            other => Err(error!("cannot range over {}", other.describe()).hint("`range` takes a list or a map")),
        }
    }

    fn iterate(&mut self, each: &Loop<'_>, entries: impl Iterator<Item = (Val, Val)>) -> Result<bool> {
        let mut any = false;
        for (key, item) in entries {
            any = true;
            self.budget.spend(1).map_err(|error| error.at(each.template.place(each.subject)))?;
            if let Some(slot) = each.key {
                self.variables[self.frame + slot as usize] = key;
            }
            if let Some(slot) = each.item {
                self.variables[self.frame + slot as usize] = item.clone();
            }
            if self.run(each.template, each.body, &item)? == Flow::Break {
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
