//! Parses pipelines, commands and operands.

use super::literal;
use super::parser::{Parser, is_keyword};
use super::scope::Binding;
use super::syntax::{Arguments, Flaw, Stretch, Term, TermId, TermKind};
use crate::formats::scan;
use crate::model::{Limit, Result, bail, error};

type VariableNames<'a> = smallvec::SmallVec<[&'a [u8]; 2]>;

impl<'a> Parser<'a> {
    #[inline(always)]
    fn push(&mut self, kind: TermKind, start: usize) -> TermId {
        self.syntax.terms.push(Term { kind, text: Stretch::of(start..self.at) });
        (self.syntax.terms.len() - 1) as TermId
    }

    /// Letters, digits and underscores, which must be followed by something that can end a word.
    #[inline(always)]
    pub fn word(&mut self) -> Result<&'a [u8]> {
        let start = self.at;
        self.skip_ascii_word();
        if !matches!(self.peek(), b' ' | b'.' | b')') {
            self.finish_word()?;
        }
        Ok(&self.text[start..self.at])
    }

    #[inline(always)]
    fn skip_ascii_word(&mut self) {
        self.at = scan::until(self.text, self.at, |block| !(block.is_alphanumeric() | block.is(b'_')));
    }

    #[inline(never)]
    fn finish_word(&mut self) -> Result<()> {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\r' | b'\n' | b'.' | b',' | b'|' | b':' | b'(' | b')' => return Ok(()),
                b'}' if self.byte(self.at + 1) == b'}' => return Ok(()),
                _ => match bstr::decode_utf8(&self.text[self.at..]) {
                    (Some(letter), length) if letter.is_alphanumeric() => self.at += length,
                    _ => return Err(self.unexpected()),
                },
            }
            self.skip_ascii_word();
        }
    }

    /// A pipeline that may set up to `most_variables`, and how many it sets.
    #[inline]
    pub fn pipeline(&mut self, most_variables: usize) -> Result<(TermId, u8)> {
        self.skip_space();
        if self.peek() == b'$' { self.pipeline_from_variable(most_variables) } else { Ok((self.commands()?, 0)) }
    }

    #[inline(never)]
    fn pipeline_from_variable(&mut self, most_variables: usize) -> Result<(TermId, u8)> {
        let start = self.at;
        let Some((names, declares)) = self.variables_to_set(most_variables)? else { return Ok((self.commands()?, 0)) };
        let announced: smallvec::SmallVec<[_; 2]> = names.iter().map(|name| self.scope.announce(name)).collect();
        self.limits.check(Limit::Calls, self.scope.len(), "the variables in one scope grow")?;
        let mut value = self.commands()?;
        for (name, slot) in names.iter().zip(announced) {
            if declares {
                self.scope.reveal(slot);
            }
            value = match self.scope.find(name) {
                Binding::Slot(found) => self.push(TermKind::Store { slot: found, value }, start),
                _ => {
                    let text = Stretch::of(start..start + names[0].len());
                    self.syntax.terms.push(Term { kind: TermKind::Invalid(Flaw::UndefinedVariable), text });
                    (self.syntax.terms.len() - 1) as TermId
                }
            };
        }
        Ok((value, names.len() as u8))
    }

    /// Reads `$a :=`, `$a =` or `$a, $b :=`, if one is next: the names, and whether they are new.
    fn variables_to_set(&mut self, most: usize) -> Result<Option<(VariableNames<'a>, bool)>> {
        let (start, mut names) = (self.at, smallvec::SmallVec::new());
        while self.peek() == b'$' {
            names.push(self.variable_name()?);
            self.skip_space();
            match self.text[self.at..] {
                [b':', b'=', ..] | [b'=', ..] => {
                    let declares = self.peek() == b':';
                    self.at += 1 + usize::from(declares);
                    return Ok(Some((names, declares)));
                }
                [b',', ..] if names.len() < most => self.at += 1,
                [b',', ..] => bail!("too many variables: `range` sets two, anything else one"),
                _ => break,
            }
            self.skip_space();
        }
        self.at = start;
        Ok(None)
    }

    fn variable_name(&mut self) -> Result<&'a [u8]> {
        let start = self.at;
        self.at += 1;
        self.word()?;
        Ok(&self.text[start..self.at])
    }

    /// Moves on from an operand, to the next or to the end of their command.
    #[inline(always)]
    fn at_argument(&mut self) -> Result<bool> {
        let operand_end = self.at;
        self.skip_space();
        match matches!(self.peek(), b')' | b'|') || self.at_closing() {
            true => Ok(false),
            false if self.at == operand_end => Err(self.unexpected()),
            false => Ok(true),
        }
    }

    /// Commands joined by `|`. Each takes the one before as its last argument.
    fn commands(&mut self) -> Result<TermId> {
        let (depth, mut piped) = (self.depth, None);
        loop {
            self.descend()?;
            let command = self.command(piped)?;
            piped = Some(command);
            if self.peek() == b'|' {
                self.at += 1;
                self.skip_space();
                if self.peek() != b')' && !self.at_closing() {
                    continue;
                }
            }
            self.depth = depth;
            return Ok(command);
        }
    }

    fn command(&mut self, piped: Option<TermId>) -> Result<TermId> {
        self.skip_space();
        let first = self.pending.len();
        let head = self.operand()?;
        let mut end = self.at;
        while self.at_argument()? {
            let argument = self.operand()?;
            self.pending.push(argument);
            end = self.at;
        }
        if let Some(piped) = piped {
            self.pending.push(piped);
        }
        let count =
            u16::try_from(self.pending.len() - first).map_err(|_| error!("this call has too many arguments"))?;
        let given = Arguments { first: self.syntax.arguments.len() as u32, count, piped: piped.is_some() };
        for index in first..self.pending.len() {
            self.syntax.arguments.push(self.pending[index]);
        }
        self.pending.truncate(first);
        let term = &mut self.syntax.terms[head as usize];
        match &mut term.kind {
            TermKind::Fields { arguments, .. } => *arguments = given,
            TermKind::Call { arguments, .. } | TermKind::ShortCircuit { arguments, .. } => {
                *arguments = given;
                term.text.end = end as u32;
            }
            TermKind::Variable(_) | TermKind::Group(_) if count > 0 => {
                term.kind = TermKind::Invalid(Flaw::NotAFunction)
            }
            TermKind::Variable(_) | TermKind::Group(_) | TermKind::Invalid(Flaw::UndefinedVariable) => {}
            _ if piped.is_some() => {
                let place = term.text.range();
                return Err(self.locate(error!("only a function can follow `|`"), place));
            }
            TermKind::Nil => term.kind = TermKind::Invalid(Flaw::NilCommand),
            _ if count > 0 => term.kind = TermKind::Invalid(Flaw::NotAFunction),
            _ => {}
        }
        Ok(head)
    }

    /// Whether a `.name` is next.
    #[inline(always)]
    fn at_field(&self) -> bool {
        self.peek() == b'.' && matches!(self.byte(self.at + 1), b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80..)
    }

    #[inline(always)]
    fn operand(&mut self) -> Result<TermId> {
        let start = self.at;
        if self.at_field() {
            return self.fields(None, start);
        }
        let term = if self.peek() == b'"' { self.string() } else { self.term() }?;
        if self.at_field() { self.fields_of(term, start) } else { Ok(term) }
    }

    #[inline(never)]
    fn fields_of(&mut self, receiver: TermId, start: usize) -> Result<TermId> {
        match self.syntax.term(receiver).kind {
            TermKind::Variable(_) | TermKind::Group(_) | TermKind::Call { .. } | TermKind::Invalid(_) => {
                self.fields(Some(receiver), start)
            }
            _ => Err(self.unexpected()),
        }
    }

    #[inline(always)]
    fn fields(&mut self, receiver: Option<TermId>, start: usize) -> Result<TermId> {
        let names = self.at as u32;
        while self.at_field() {
            self.at += 1;
            self.word()?;
        }
        Ok(self.push(TermKind::Fields { receiver, names, arguments: Arguments::default() }, start))
    }

    fn term(&mut self) -> Result<TermId> {
        let start = self.at;
        let kind = match self.peek() {
            b'`' => return self.raw_or_escaped_string(),
            b'$' => self.variable()?,
            b'(' => self.group()?,
            b'.' if !self.byte(start + 1).is_ascii_digit() => {
                self.at += 1;
                TermKind::Dot
            }
            b'\'' => {
                let inner = self.quoted()?;
                TermKind::Int(literal::character(inner).ok_or_else(|| {
                    let error = error!("single quotes hold one character").hint("put a string in double quotes");
                    self.locate(error, start..self.at)
                })?)
            }
            b'-' if self.byte(start + 1) == b'}' => return Err(self.unexpected()),
            b'+' | b'-' | b'.' | b'0'..=b'9' => {
                self.at += literal::number_length(&self.text[start..]);
                let number =
                    literal::number(&self.text[start..self.at]).filter(|_| !self.peek().is_ascii_alphanumeric());
                number.ok_or_else(|| self.locate(error!("this is not a valid number"), start..self.at))?
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.. => self.identifier()?,
            _ => return Err(self.unexpected()),
        };
        Ok(self.push(kind, start))
    }

    fn group(&mut self) -> Result<TermKind> {
        let start = self.at;
        self.at += 1;
        let (inner, _) = self.pipeline(1)?;
        if self.peek() != b')' {
            return Err(self.locate(error!("this parenthesis is never closed"), start..start + 1));
        }
        self.at += 1;
        Ok(TermKind::Group(inner))
    }

    fn variable(&mut self) -> Result<TermKind> {
        let start = self.at;
        let name = self.variable_name()?;
        match self.scope.find(name) {
            Binding::Slot(slot) => Ok(TermKind::Variable(slot)),
            Binding::Hidden => Ok(TermKind::Invalid(Flaw::UndefinedVariable)),
            Binding::Unknown => {
                let name = String::from_utf8_lossy(name);
                let error = error!("the variable `{name}` is not defined here").suggest(&name, self.scope.names());
                Err(self.locate(
                    error.note("a variable lasts until the `end` of the block that declares it"),
                    start..self.at,
                ))
            }
        }
    }

    fn identifier(&mut self) -> Result<TermKind> {
        let (start, arguments) = (self.at, Arguments::default());
        Ok(match self.word()? {
            b"true" => TermKind::Bool(true),
            b"false" => TermKind::Bool(false),
            b"nil" => TermKind::Nil,
            b"and" => TermKind::ShortCircuit { until: false, arguments },
            b"or" => TermKind::ShortCircuit { until: true, arguments },
            name => match self.library.find(name) {
                Some(function) => TermKind::Call { function, arguments },
                None if is_keyword(name) => {
                    return Err(self.locate(error!("`{}` must start its action", name.escape_ascii()), start..self.at));
                }
                None => return Err(self.locate(self.library.unknown(&String::from_utf8_lossy(name)), start..self.at)),
            },
        })
    }

    /// What stands between the quotes that start here.
    fn quoted(&mut self) -> Result<&'a [u8]> {
        let length =
            literal::quoted_length(&self.text[self.at..]).ok_or_else(|| error!("this quote is never closed"))?;
        self.at += length;
        Ok(&self.text[self.at + 1 - length..self.at - 1])
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<TermId> {
        let start = self.at;
        let end = scan::until(self.text, start + 1, |block| block.is(b'"') | block.is(b'\\') | block.is(b'\n'));
        if (self.peek(), self.byte(end)) != (b'"', b'"') {
            return self.raw_or_escaped_string();
        }
        self.at = end + 1;
        Ok(self.push(TermKind::String, start))
    }

    #[inline(never)]
    fn raw_or_escaped_string(&mut self) -> Result<TermId> {
        let (start, is_raw) = (self.at, self.peek() == b'`');
        let inner = self.quoted()?;
        if is_raw && !inner.contains(&b'\r') {
            return Ok(self.push(TermKind::String, start));
        }
        let value = match is_raw {
            true => inner.iter().copied().filter(|byte| *byte != b'\r').collect(),
            false => literal::unescape(inner).ok_or_else(|| {
                let error =
                    error!("this string has an invalid escape").hint("double the backslash, or use `backquotes`");
                self.locate(error, start..self.at)
            })?,
        };
        self.syntax.strings.push(value.into());
        Ok(self.push(TermKind::EscapedString(self.syntax.strings.len() as u32 - 1), start))
    }
}
