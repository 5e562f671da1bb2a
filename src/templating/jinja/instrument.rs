//! Makes the version of a template that tells an observer what it does, since minijinja has no hooks for that.
//!
//! Each tag and each text gets a call in front that names it as a [`Site`]. Each variable `x` gets a companion
//! `_of_x` that holds its lineage, so that Jinja's own scopes apply to both. The output stays the same.

use std::ops::Range;

use super::edits::Edits;
use super::tags::{Tag, TagKind, Token, is_in_word, tags};
use crate::model::FastSet;
use crate::templating::go::indent_after_break;

/// The one function that an instrumented template calls, with a [`Hook`]'s number and a site's.
pub const HOOK: &str = "_observe";

/// What is happening when a template calls [`HOOK`].
#[derive(Clone, Copy, PartialEq)]
pub enum Hook {
    /// The site's text is written next.
    Text,
    /// The site's tag runs next. It gets each of the tag's variables, and its companion.
    Tag,
    /// The test of an `if` or an `elif` has this value, which the hook hands back.
    Test,
    /// The test of an `if` inside an expression begins.
    InlineTestStart,
    /// That test has this value, which the hook hands back.
    InlineTest,
    /// A round of the loop begins.
    Round,
    /// The loop had no round.
    NoRound,
    /// The block is over.
    End,
    /// The tag has given a variable this value. This and the next three give the companion's value.
    Assigned,
    /// A variable of the loop has this value.
    Item,
    /// A parameter of the macro has this value.
    Parameter,
    /// The block that is over may have assigned the variable with this companion.
    Spared,
    /// What follows runs under this tag's conditions: an included file, or the body of a `set` or a `filter`.
    Enter,
    /// The included file is over.
    Leave,
}

impl Hook {
    pub const ALL: [Hook; 14] = {
        use Hook::*;
        [
            Text,
            Tag,
            Test,
            InlineTestStart,
            InlineTest,
            Round,
            NoRound,
            End,
            Assigned,
            Item,
            Parameter,
            Spared,
            Enter,
            Leave,
        ]
    };
}

/// A tag or a text.
#[derive(Default)]
pub struct Site {
    /// The position of its file.
    pub file: usize,
    /// In the text that was instrumented.
    pub range: Range<usize>,
    /// It counts for coverage, as the end of a block does not.
    pub is_point: bool,
    pub is_test: bool,
    pub is_loop: bool,
    /// The `if` or `for` around it, within its macro.
    pub outer: Option<usize>,
    /// For an `elif`, the `if` that it continues.
    pub chain: Option<usize>,
    /// For each variable that the tag names, whether it only looks inside it.
    pub looks_inside: Vec<bool>,
    /// The names that it may read from a namespace or another file, which have no companion here.
    pub shared: Vec<String>,
    /// The names that it assigns, or that a block's branches do, and that others may read in that way.
    pub shares: Vec<String>,
    /// For a block: whether it holds output, and the indentation of that if it starts a line.
    pub output: Option<Option<u16>>,
    /// For a block that holds a `break` or a `continue`, their loop.
    pub exits: Option<usize>,
}

/// A block whose end has not come yet.
struct Open<'a> {
    keyword: &'a str,
    site: usize,
    /// The variables that are assigned in it.
    assigned: Vec<&'a str>,
}

struct Instrumenter<'a, 's> {
    source: &'a str,
    file: usize,
    sites: &'s mut Vec<Site>,
    edits: Edits,
    open: Vec<Open<'a>>,
    /// Every name that the file assigns, and those of them that it imports.
    variables: FastSet<&'a str>,
    imported: FastSet<&'a str>,
}

/// The instrumented text of one file. Its sites are added to those of the files before it.
pub fn instrument(source: &str, file: usize, sites: &mut Vec<Site>) -> String {
    let tags = tags(source);
    let statements = || tags.iter().filter(|tag| tag.kind == TagKind::Statement);
    let imports = statements().filter(|tag| tag.tokens.first().is_some_and(|first| first.text == "from"));
    let mut this = Instrumenter {
        source,
        file,
        sites,
        edits: Edits::default(),
        open: Vec::new(),
        variables: statements().flat_map(|tag| targets(&tag.tokens)).collect(),
        imported: imports.flat_map(|tag| names(&tag.tokens)).collect(),
    };

    let mut text_start = 0;
    for (index, tag) in tags.iter().enumerate() {
        match tag.tokens.first().map(|first| first.text).filter(|_| tag.kind == TagKind::Statement) {
            Some("endraw") => {}
            Some("raw") => {
                this.text(text_start..tag.start);
                let raw = tag.end..tags.get(index + 1).map_or(tag.end, |next| next.start);
                if let Some(site) = this.text_site(raw) {
                    this.before(tag, &format!("do {}", hook(Hook::Text, site, "")));
                }
            }
            _ => {
                this.text(text_start..tag.start);
                this.tag(tag);
            }
        }
        text_start = tag.end;
    }
    this.text(text_start..source.len());
    this.edits.apply(source)
}

fn hook(hook: Hook, site: usize, arguments: &str) -> String {
    format!("{HOOK}({}, {site}, {arguments})", hook as u8)
}

/// Each token with the number of brackets around it.
fn with_depth<'a, 't>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = (usize, usize, &'t Token<'a>)> {
    tokens.iter().enumerate().scan(0usize, |depth, (index, token)| {
        *depth = depth.saturating_sub(usize::from(matches!(token.text, ")" | "]" | "}")));
        let own = *depth;
        *depth += usize::from(matches!(token.text, "(" | "[" | "{"));
        Some((index, own, token))
    })
}

fn is_name(token: &Token<'_>) -> bool {
    token.text.starts_with(|first: char| is_in_word(first) && !first.is_ascii_digit())
}

fn names<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().filter(|token| is_name(token)).map(|token| token.text).collect()
}

fn position(tokens: &[Token<'_>], wanted: &[&str]) -> usize {
    tokens.iter().position(|token| wanted.contains(&token.text)).unwrap_or(tokens.len())
}

/// The variables that a statement assigns. `set a.b` assigns none.
fn targets<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    let first_names = |tokens: &[Token<'a>], depth: usize, opener: &str| {
        let starts = |index: usize| index > 0 && [opener, ","].contains(&tokens[index - 1].text);
        let found = with_depth(tokens).filter(|(index, own, token)| *own == depth && starts(*index) && is_name(token));
        found.map(|(.., token)| token.text).collect()
    };
    match tokens.iter().map(|token| token.text).collect::<Vec<_>>()[..] {
        ["set", _, ".", ..] => Vec::new(),
        ["set", ..] => names(&tokens[1..position(tokens, &["=", "|"])]),
        ["for", ..] => names(&tokens[1..position(tokens, &["in"])]),
        ["with", ..] => first_names(tokens, 0, "with"),
        ["macro", ..] => first_names(tokens, 1, "("),
        ["call", "(", ..] => {
            let closing = with_depth(tokens).find(|(_, depth, token)| *depth == 0 && token.text == ")");
            first_names(&tokens[..closing.map_or(0, |(index, ..)| index)], 1, "(")
        }
        _ => Vec::new(),
    }
}

impl<'a> Instrumenter<'a, '_> {
    /// The open `if` and `for` blocks within the macro, innermost first.
    fn blocks(&self) -> impl Iterator<Item = &Open<'a>> {
        let in_macro = self.open.iter().rev().take_while(|open| !matches!(open.keyword, "macro" | "call"));
        in_macro.filter(|open| matches!(open.keyword, "if" | "for"))
    }

    fn site(&mut self, range: Range<usize>) -> usize {
        let outer = self.blocks().next().map(|open| open.site);
        self.sites.push(Site { file: self.file, range, is_point: true, outer, ..Site::default() });
        self.sites.len() - 1
    }

    /// Notes in the open blocks that they hold output, which starts at `offset`.
    fn note_output(&mut self, offset: usize) {
        let before = self.source[..offset].trim_ascii_end().len();
        let indent = indent_after_break(&self.source.as_bytes()[before..=offset]);
        for site in self.blocks().map(|open| open.site).collect::<Vec<_>>() {
            self.sites[site].output.get_or_insert(indent);
        }
    }

    /// The site of a text without the white space around it, unless that is all it has.
    fn text_site(&mut self, range: Range<usize>) -> Option<usize> {
        let text = &self.source[range.clone()];
        let start = range.end - text.trim_start().len();
        let content = start..start + text.trim().len();
        if content.is_empty() {
            return None;
        }
        self.note_output(start);
        Some(self.site(content))
    }

    /// The call stands behind the leading white space, which a `-` of the tag before may still remove.
    fn text(&mut self, range: Range<usize>) {
        if let Some(site) = self.text_site(range) {
            self.edits.insert(self.sites[site].range.start, format!("{{% do {} %}}", hook(Hook::Text, site, "")));
        }
    }

    /// Puts a statement in front of a tag. It takes over the tag's `-`.
    fn before(&mut self, tag: &Tag<'_>, statement: &str) {
        let opener = &self.source[tag.start..tag.start + 2];
        let control = self.source[tag.start + 2..].chars().next().filter(|sign| matches!(sign, '-' | '+'));
        let end = tag.start + 2 + usize::from(control.is_some());
        self.edits.replace(tag.start..end, format!("{{%{} {statement} %}}{opener} ", control.unwrap_or(' ')));
    }

    /// Puts a statement behind a statement's tag. It takes over the tag's `-`.
    fn after(&mut self, tag: &Tag<'_>, statement: &str) {
        if let Some(last) = tag.tokens.last() {
            self.edits.insert(last.end(), format!(" %}}{{% {statement} "));
        }
    }

    /// Gives each of the variables its companion, from a hook that gets the variable's value.
    fn bind(&mut self, tag: &Tag<'_>, variables: &[&str], how: Hook, site: usize) {
        for name in variables {
            self.after(tag, &format!("set _of_{name} = {}", hook(how, site, name)));
        }
    }

    /// The call that announces a tag whose expressions are `tokens`.
    fn announcement(&mut self, site: usize, tokens: &[Token<'a>]) -> String {
        let mut named: Vec<(&str, bool)> = Vec::new();
        let mut root = "";
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| is_name(token)) {
            let previous = index.checked_sub(1).map_or("", |before| tokens[before].text);
            let next = tokens.get(index + 1).map_or("", |next| next.text);
            if previous != "." {
                root = token.text;
            }
            if (previous == "." && root != "values") || self.imported.contains(token.text) {
                self.sites[site].shared.push(token.text.to_owned());
            } else if !matches!(previous, "." | "|") && next != "(" && self.variables.contains(token.text) {
                let looks_inside = matches!(next, "." | "[");
                match named.iter_mut().find(|(name, _)| *name == token.text) {
                    Some((_, so_far)) => *so_far &= looks_inside,
                    None => named.push((token.text, looks_inside)),
                }
            }
        }
        self.sites[site].looks_inside = named.iter().map(|(_, looks_inside)| *looks_inside).collect();
        hook(Hook::Tag, site, &named.iter().map(|(name, _)| format!("{name}, _of_{name}, ")).collect::<String>())
    }

    /// Wraps the test of each `a if TEST else b`, and of `for a in b if TEST`.
    fn inline_tests(&mut self, site: usize, tokens: &[Token<'a>]) {
        let placed: Vec<_> = with_depth(tokens).collect();
        for (index, depth, word) in placed.iter().filter(|(.., token)| token.text == "if") {
            let ends = |(_, own, token): &&(usize, usize, &Token<'_>)| {
                own < depth || (own == depth && matches!(token.text, "else" | "if" | "," | ":" | "recursive"))
            };
            let end = placed[index + 1..].iter().find(ends).map_or(tokens.len(), |(end, ..)| *end);
            let start = hook(Hook::InlineTestStart, site, "");
            self.edits.insert(word.end(), format!(" {HOOK}({}, {site}, {start}, (", Hook::InlineTest as u8));
            self.edits.insert(tokens[end - 1].end(), "))");
        }
    }

    fn tag(&mut self, tag: &Tag<'a>) {
        let Some(first) = tag.tokens.first() else { return };
        let keyword = if tag.kind == TagKind::Statement { first.text } else { "" };
        let tokens = &tag.tokens[..];
        match keyword {
            "else" => return self.otherwise(tag),
            "elif" => return self.further_test(tag),
            _ if keyword.starts_with("end") => return self.close(tag),
            "block" | "extends" | "autoescape" | "import" | "from" => return,
            _ => {}
        }

        let site = self.site(tag.start..tag.end);
        let expressions = match keyword {
            "" => tokens,
            "set" => &tokens[position(tokens, &["=", "|"])..],
            "for" => &tokens[position(tokens, &["in"])..],
            "macro" => &[],
            _ => &tokens[1..],
        };
        let announcement = self.announcement(site, expressions);
        let is_capture =
            keyword == "filter" || (keyword == "set" && expressions.first().is_none_or(|sign| sign.text == "|"));
        if is_capture || keyword == "include" {
            self.before(tag, &format!("do {}", hook(Hook::Enter, site, &announcement)));
        } else {
            self.before(tag, &format!("do {announcement}"));
        }
        if keyword == "if" {
            self.edits.insert(first.end(), format!(" {HOOK}({}, {site}, (", Hook::Test as u8));
        }
        self.inline_tests(site, expressions);
        if matches!(keyword, "" | "call" | "include") {
            self.note_output(tag.start);
        }

        let variables = targets(tokens);
        self.sites[site].is_test = matches!(keyword, "if" | "for");
        match keyword {
            "if" => self.edits.insert(tokens[tokens.len() - 1].end(), "))"),
            "for" => {
                self.sites[site].is_loop = true;
                self.after(tag, &format!("do {}", hook(Hook::Round, site, "")));
                self.bind(tag, &variables, Hook::Item, site);
            }
            "macro" | "call" => self.bind(tag, &variables, Hook::Parameter, site),
            "with" => self.bind(tag, &variables, Hook::Assigned, site),
            "set" if !is_capture => self.assignment(tag, &tokens[1..position(tokens, &["="])], site),
            "include" => self.after(tag, &format!("do {}", hook(Hook::Leave, site, ""))),
            "break" | "continue" => {
                let blocks: Vec<(&str, usize)> = self.blocks().map(|open| (open.keyword, open.site)).collect();
                let own_loop = blocks.iter().find(|(keyword, _)| *keyword == "for").map(|(_, site)| *site);
                for (_, inner) in blocks.iter().take_while(|(keyword, _)| *keyword == "if") {
                    self.sites[*inner].exits = own_loop;
                }
            }
            _ => {}
        }
        if is_capture || matches!(keyword, "if" | "for" | "with" | "macro" | "call") {
            let assigned = if keyword == "set" { variables } else { Vec::new() };
            self.open.push(Open { keyword, site, assigned });
        }
    }

    /// Follows `set TARGET = …`.
    fn assignment(&mut self, tag: &Tag<'a>, target: &[Token<'a>], site: usize) {
        let is_attribute = target.iter().any(|token| token.text == ".");
        let variables = if is_attribute { Vec::new() } else { names(target) };
        let is_exported = self.open.iter().all(|open| open.keyword == "if");
        let shared: Vec<String> = match is_attribute {
            true => target.last().map(|name| name.text.to_owned()).into_iter().collect(),
            false => variables.iter().filter(|_| is_exported).map(|name| name.to_string()).collect(),
        };
        for sharer in self.blocks().map(|open| open.site).chain([site]).collect::<Vec<_>>() {
            self.sites[sharer].shares.extend(shared.iter().cloned());
        }

        if is_attribute {
            let written: String = target.iter().map(|token| token.text).collect();
            self.after(tag, &format!("do {}", hook(Hook::Assigned, site, &written)));
        }
        self.note_assigned(tag, &variables, site);
    }

    fn note_assigned(&mut self, tag: &Tag<'a>, variables: &[&'a str], site: usize) {
        self.bind(tag, variables, Hook::Assigned, site);
        for open in self.open.iter_mut().rev().take_while(|open| open.keyword == "if") {
            open.assigned.extend(variables);
        }
    }

    /// Follows `elif`, in front of which no statement may stand.
    fn further_test(&mut self, tag: &Tag<'a>) {
        let (Some(chain), [keyword, .., last]) = (self.open.last().map(|open| open.site), &tag.tokens[..]) else {
            return;
        };
        let site = self.site(tag.start..tag.end);
        self.sites[site].is_test = true;
        self.sites[site].chain = Some(chain);
        let announcement = self.announcement(site, &tag.tokens[1..]);
        self.edits.insert(keyword.end(), format!(" {HOOK}({}, {site}, {announcement}, (", Hook::Test as u8));
        self.inline_tests(site, &tag.tokens[1..]);
        self.edits.insert(last.end(), "))");
    }

    /// Before a loop fetches its next item, the reads of the last tag in its body must be forgotten.
    fn end_round(&mut self, tag: &Tag<'a>) {
        let site = self.site(tag.start..tag.end);
        self.sites[site].is_point = false;
        self.before(tag, &format!("do {}", hook(Hook::Tag, site, "")));
    }

    fn otherwise(&mut self, tag: &Tag<'a>) {
        if let Some(site) = self.open.last().filter(|open| open.keyword == "for").map(|open| open.site) {
            self.end_round(tag);
            self.after(tag, &format!("do {}", hook(Hook::NoRound, site, "")));
        }
    }

    fn close(&mut self, tag: &Tag<'a>) {
        let closed = tag.tokens[0].text.strip_prefix("end");
        let Some(Open { keyword, site, mut assigned }) = self.open.pop_if(|open| Some(open.keyword) == closed) else {
            return;
        };
        assigned.sort_unstable();
        assigned.dedup();
        match keyword {
            "set" => self.note_assigned(tag, &assigned, site),
            "if" | "for" => {
                if keyword == "for" {
                    self.end_round(tag);
                }
                self.after(tag, &format!("do {}", hook(Hook::End, site, "")));
                for name in assigned {
                    self.after(tag, &format!("set _of_{name} = {}", hook(Hook::Spared, site, &format!("_of_{name}"))));
                }
            }
            _ => {}
        }
    }
}
