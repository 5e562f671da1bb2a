//! Parses text, actions and blocks in one pass, with no tokens in between. Pipelines are in `expression`.

use std::ops::Range;
use std::sync::Arc;

use super::scope::Scope;
use super::syntax::{BlockKind, Body, Node, Stretch, Syntax, Template, TermId};
use crate::formats::{scan, unicode};
use crate::model::{Error, FastMap, Limit, Limits, Result, Source, Text, error};
use crate::templating::functions::Library;

pub(super) struct Parser<'a> {
    pub text: &'a [u8],
    pub at: usize,
    source: &'a Arc<Source>,
    pub syntax: Syntax,
    pub library: Library,
    pub limits: &'a Limits,
    pub scope: Scope<'a>,
    /// The arguments of the commands that are being parsed.
    pub pending: Vec<TermId>,
    /// How deep the evaluator would be here, and its most in this body.
    pub depth: usize,
    pub deepest: usize,
    /// Where the current action starts.
    pub action: usize,
    open: Vec<Open<'a>>,
    /// Whether the current body has had only white space so far.
    is_blank: bool,
    defined: FastMap<Text, usize>,
}

/// A block or a definition whose `end` has not come yet.
struct Open<'a> {
    node: usize,
    opening: Range<usize>,
    kind: OpenKind<'a>,
}

enum OpenKind<'a> {
    Block {
        kind: BlockKind,
        /// How many variables there were before its pipeline, and before its body.
        marks: (usize, usize),
        in_else: bool,
        /// An `else if` or `else with`, which shares the `end` of the block before it.
        chained: bool,
    },
    Definition {
        name: Text,
        outer: Scope<'a>,
        outer_deepest: usize,
        outer_is_blank: bool,
    },
}

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl Template {
    /// Unknown functions and variables are errors here, even in a branch that never runs.
    pub fn parse(source: &Arc<Source>, library: Library, limits: &Limits) -> Result<Arc<Template>> {
        Ok(Template::of(source.clone(), Syntax::parse(source, library, limits)?))
    }
}

impl Syntax {
    /// See [`Template::parse`].
    pub fn parse(source: &Arc<Source>, library: Library, limits: &Limits) -> Result<Arc<Syntax>> {
        let text = &source.bytes[..];
        limits.check(Limit::Bytes, text.len(), "a template grows")?;
        let actions = memchr::memchr_iter(b'{', text).count() / 2;
        let syntax = Syntax {
            nodes: Vec::with_capacity(actions * 3 / 2 + 1),
            terms: Vec::with_capacity(actions * 3),
            arguments: Vec::with_capacity(actions * 2),
            strings: Vec::new(),
            has_exits: false,
            main: Body::default(),
            defines: Vec::new(),
        };
        let mut parser = Parser {
            text,
            at: 0,
            source,
            syntax,
            library,
            limits,
            scope: Scope::new(),
            pending: Vec::new(),
            depth: 0,
            deepest: 0,
            action: 0,
            open: Vec::new(),
            is_blank: true,
            defined: FastMap::default(),
        };
        match parser.file() {
            Ok(()) => Ok(Arc::new(parser.syntax)),
            Err(error) => Err(error.at(source.place(parser.at..parser.at + 1))),
        }
    }
}

impl<'a> Parser<'a> {
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[cold]
    pub fn locate(&self, error: Error, range: Range<usize>) -> Error {
        error.at(self.source.place(range))
    }

    fn file(&mut self) -> Result<()> {
        while let Some(start) = self.next_action() {
            let trims = self.byte(start + 2) == b'-' && is_space(self.byte(start + 3));
            let before = &self.text[self.at..start];
            let trimmed = if trims { before.iter().rev().take_while(|byte| is_space(**byte)).count() } else { 0 };
            self.literal_text(start - trimmed);
            (self.action, self.at) = (start, start + if trims { 4 } else { 2 });
            if self.text[self.at..].starts_with(b"/*") { self.comment() } else { self.action() }?;
        }
        self.literal_text(self.text.len());
        if let Some(open) = self.open.iter().rfind(|open| !matches!(open.kind, OpenKind::Block { chained: true, .. })) {
            return Err(
                self.locate(error!("this block is never closed").hint("add its `{{ end }}`"), open.opening.clone())
            );
        }
        self.syntax.main = self.body_from(0);
        Ok(())
    }

    #[inline]
    fn next_action(&self) -> Option<usize> {
        let mut at = self.at;
        loop {
            at = scan::until(self.text, at, |block| block.is(b'{'));
            if *self.text.get(at + 1)? == b'{' {
                return Some(at);
            }
            at += 1;
        }
    }

    fn literal_text(&mut self, end: usize) {
        if end > self.at {
            self.is_blank = self.is_blank && unicode::trim_start(&self.text[self.at..end]).is_empty();
            self.syntax.nodes.push(Node::Text(Stretch::of(self.at..end)));
        }
    }

    fn comment(&mut self) -> Result<()> {
        let rest = &self.text[self.at + 2..];
        let length = memchr::memchr_iter(b'*', rest).find(|at| rest.get(at + 1) == Some(&b'/'));
        self.at += length.ok_or_else(|| error!("this comment is never closed").hint("end it with `*/}}`"))? + 4;
        if !self.at_closing() {
            return Err(error!("a comment must end right before `}}}}`").hint("write `*/}}` or `*/ -}}`"));
        }
        self.close()
    }

    /// Whether `}}` or ` -}}` is next.
    #[inline]
    pub fn at_closing(&self) -> bool {
        match self.text[self.at..] {
            [b'}', b'}', ..] => true,
            [space, b'-', b'}', b'}', ..] => is_space(space),
            _ => false,
        }
    }

    /// Skips white space inside an action, but not that of a closing ` -}}`.
    #[inline(always)]
    pub fn skip_space(&mut self) {
        loop {
            match self.text[self.at..] {
                [_, b'-', b'}', b'}', ..] => return,
                [space, ..] if is_space(space) => self.at += 1,
                _ => return,
            }
        }
    }

    #[inline]
    fn close(&mut self) -> Result<()> {
        self.skip_space();
        if !self.at_closing() {
            return Err(self.unexpected());
        }
        self.at = match self.peek() {
            b'}' => self.at + 2,
            _ => scan::past_white_space(self.text, self.at + 4),
        };
        Ok(())
    }

    #[cold]
    pub fn unexpected(&self) -> Error {
        let (found, _) = bstr::decode_utf8(&self.text[self.at..]);
        match found {
            _ if self.at >= self.text.len() => self
                .locate(error!("this action is never closed").hint("end it with `}}`"), self.action..self.action + 2),
            Some('-') if !is_space(self.byte(self.at - 1)) && self.byte(self.at + 1) != b'}' => {
                error!("unexpected `-` in a name").hint("reach such a key with `index`: `index .Values \"my-key\"`")
            }
            Some('-') => error!("unexpected `-`").hint("a trim marker needs its space: `{{- ` and ` -}}`"),
            Some('/') => {
                error!("unexpected `/`").hint("a comment must start right after the braces: `{{/*` or `{{- /*`")
            }
            Some('}') if !self.at_closing() => error!("unexpected `}}`").hint("an action ends with `}}`"),
            _ if self.at_closing() => error!("a value is missing in this action"),
            _ => error!("unexpected `{}` in this action", found.unwrap_or(char::REPLACEMENT_CHARACTER).escape_debug()),
        }
    }

    /// Consumes the next word if it is a keyword that starts an action.
    fn keyword(&mut self) -> Result<&'a [u8]> {
        self.skip_space();
        let start = self.at;
        if matches!(self.peek(), b'b'..=b'e' | b'i' | b'r' | b't' | b'w') {
            let word = self.word()?;
            if is_keyword(word) {
                return Ok(word);
            }
        }
        self.at = start;
        Ok(b"")
    }

    fn action(&mut self) -> Result<()> {
        let keyword = self.keyword()?;
        let opening = self.action..self.at;
        if !matches!(keyword, b"define" | b"end") {
            self.is_blank = false;
        }
        match keyword {
            b"if" => self.open_block(BlockKind::If, false)?,
            b"with" => self.open_block(BlockKind::With, false)?,
            b"range" => self.open_block(BlockKind::Range(0), false)?,
            b"else" => self.otherwise().map_err(|error| self.locate(error, opening))?,
            b"end" => self.end().map_err(|error| self.locate(error, opening))?,
            b"define" if !self.open.is_empty() => {
                let error =
                    error!("`define` cannot stand inside another block").hint("move it out, or close the block above");
                return Err(self.locate(error, opening));
            }
            b"define" => {
                let name = self.template_name()?;
                self.open_definition(name)?;
            }
            b"template" | b"block" => {
                let name = self.template_name()?;
                self.skip_space();
                let argument =
                    if self.at_closing() && keyword == b"template" { None } else { Some(self.pipeline(1)?.0) };
                self.syntax.nodes.push(Node::Invoke { name, argument });
                if keyword == b"block" {
                    self.open_definition(name)?;
                }
            }
            b"break" | b"continue" if !self.in_loop() => {
                return Err(self.locate(error!("`{}` stands outside a `range`", keyword.escape_ascii()), opening));
            }
            b"break" | b"continue" => {
                self.syntax.has_exits = true;
                self.syntax.nodes.push(if keyword == b"break" { Node::Break } else { Node::Continue });
            }
            _ => {
                let (term, variables) = self.pipeline(1)?;
                self.syntax.nodes.push(if variables == 0 { Node::Print(term) } else { Node::Silent(term) });
            }
        }
        self.close()
    }

    fn in_loop(&self) -> bool {
        let mut blocks = self.open.iter().rev().take_while(|open| matches!(open.kind, OpenKind::Block { .. }));
        blocks.any(|open| matches!(open.kind, OpenKind::Block { kind: BlockKind::Range(_), in_else: false, .. }))
    }

    fn template_name(&mut self) -> Result<TermId> {
        self.skip_space();
        if !matches!(self.peek(), b'"' | b'`') {
            return Err(error!("a template's name must be a quoted string").hint("for a computed name, use `include`"));
        }
        self.string()
    }

    /// Goes one level deeper in the evaluator's recursion.
    #[inline]
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        self.limits.check(Limit::Depth, self.depth, "the template is nested")
    }

    fn open_block(&mut self, kind: BlockKind, chained: bool) -> Result<()> {
        let before = self.scope.len();
        let is_range = matches!(kind, BlockKind::Range(_));
        let (subject, variables) = self.pipeline(if is_range { 2 } else { 1 })?;
        let kind = if is_range { BlockKind::Range(variables) } else { kind };
        if !chained {
            self.descend()?;
        }
        let open = OpenKind::Block { kind, marks: (before, self.scope.len()), in_else: false, chained };
        self.open.push(Open { node: self.syntax.nodes.len(), opening: self.action..self.at, kind: open });
        self.syntax.nodes.push(Node::Block { kind, subject, otherwise: 0, end: 0 });
        Ok(())
    }

    fn otherwise(&mut self) -> Result<()> {
        let here = self.syntax.nodes.len() as u32;
        let Some(Open { node, kind: OpenKind::Block { kind, marks, in_else: in_else @ false, .. }, .. }) =
            self.open.last_mut()
        else {
            return Err(error!("this `else` belongs to no `if`, `with` or `range`")
                .hint("look for a missing or extra `{{ end }}` above"));
        };
        *in_else = true;
        self.scope.hide_from(marks.1);
        if let Node::Block { otherwise, .. } = &mut self.syntax.nodes[*node] {
            *otherwise = here;
        }
        match (*kind, self.keyword()?) {
            (_, b"") => Ok(()),
            (kind @ BlockKind::If, b"if") | (kind @ BlockKind::With, b"with") => self.open_block(kind, true),
            (_, word) => Err(error!("`else {}` cannot continue this block", word.escape_ascii())
                .hint("write `{{ else }}` and a block of its own inside it")),
        }
    }

    fn end(&mut self) -> Result<()> {
        let here = self.syntax.nodes.len() as u32;
        loop {
            let open = self
                .open
                .pop()
                .ok_or_else(|| error!("this `end` closes no block").hint("remove it, or one above it"))?;
            match open.kind {
                OpenKind::Block { marks, in_else, chained, .. } => {
                    self.scope.truncate(marks.0);
                    if let Node::Block { otherwise, end, .. } = &mut self.syntax.nodes[open.node] {
                        (*otherwise, *end) = (if in_else { *otherwise } else { here }, here);
                    }
                    if chained {
                        continue;
                    }
                }
                OpenKind::Definition { name, outer, outer_deepest, outer_is_blank } => {
                    self.syntax.nodes[open.node] = Node::Jump(here);
                    let body = self.body_from(open.node + 1);
                    (self.scope, self.deepest, self.is_blank) = (outer, outer_deepest, outer_is_blank);
                    self.define(name, body).map_err(|error| self.locate(error, open.opening))?;
                }
            }
            self.depth -= 1;
            return Ok(());
        }
    }

    fn open_definition(&mut self, name: TermId) -> Result<()> {
        let kind = OpenKind::Definition {
            name: self.syntax.string_in(self.text, name).unwrap_or_default().into(),
            outer: std::mem::replace(&mut self.scope, Scope::new()),
            outer_deepest: std::mem::take(&mut self.deepest),
            outer_is_blank: std::mem::replace(&mut self.is_blank, true),
        };
        self.open.push(Open { node: self.syntax.nodes.len(), opening: self.action..self.at, kind });
        self.syntax.nodes.push(Node::Jump(0));
        self.descend()
    }

    fn body_from(&self, first_node: usize) -> Body {
        Body {
            nodes: Stretch::of(first_node..self.syntax.nodes.len()),
            variables: self.scope.most as u32,
            nesting: self.deepest as u32,
            is_blank: self.is_blank,
        }
    }

    fn define(&mut self, name: Text, body: Body) -> Result<()> {
        let defines = &mut self.syntax.defines;
        let index = *self.defined.entry(name.clone()).or_insert(defines.len());
        match defines.get_mut(index) {
            None => defines.push((name, body)),
            Some(earlier) if earlier.1.is_blank => earlier.1 = body,
            Some(_) if body.is_blank => {}
            Some(_) => {
                return Err(error!("`{name}` is defined twice in this file").hint("rename or remove one of them"));
            }
        }
        Ok(())
    }
}

#[inline]
pub(super) fn is_keyword(word: &[u8]) -> bool {
    matches!(
        word,
        b"if" | b"end" | b"else" | b"with" | b"range" | b"define" | b"template" | b"block" | b"break" | b"continue"
    )
}
