//! Finds the tags of a template and their tokens, for the two passes that add to them.

/// A word, a string or one other character.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TagKind {
    Expression,
    Statement,
    Comment,
}

/// A tag, with its delimiters. A comment has no tokens.
pub struct Tag<'a> {
    pub kind: TagKind,
    pub start: usize,
    pub end: usize,
    pub tokens: Vec<Token<'a>>,
}

/// The tags in order, up to the first that is not closed. Nothing between `raw` and `endraw` is one.
pub fn tags(source: &str) -> Vec<Tag<'_>> {
    let mut tags = Vec::new();
    let mut at = 0;
    let mut is_raw = false;
    while let Some(start) = source[at..].find('{').map(|found| at + found) {
        at = start + 1;
        let ends_raw = || source[at + 1..].trim_start_matches(['-', '+']).trim_start().starts_with("endraw");
        let (kind, closer) = match source.as_bytes().get(at) {
            Some(b'%') if !is_raw || ends_raw() => (TagKind::Statement, "%}"),
            _ if is_raw => continue,
            Some(b'{') => (TagKind::Expression, "}}"),
            Some(b'#') => {
                at = source[at + 1..].find("#}").map_or(source.len(), |found| at + 3 + found);
                tags.push(Tag { kind: TagKind::Comment, start, end: at, tokens: Vec::new() });
                continue;
            }
            _ => continue,
        };
        let Some((tokens, end)) = tokens(source, start + 2, closer) else { break };
        is_raw = kind == TagKind::Statement && matches!(tokens[..], [Token { text: "raw", .. }]);
        tags.push(Tag { kind, start, end, tokens });
        at = end;
    }
    tags
}

/// The tokens of the tag whose inside starts at `at`, and the offset past its end.
fn tokens<'a>(source: &'a str, mut at: usize, closer: &str) -> Option<(Vec<Token<'a>>, usize)> {
    at += usize::from(source[at..].starts_with(['-', '+']));
    let (mut tokens, mut depth) = (Vec::new(), 0usize);
    loop {
        let rest = source[at..].trim_start();
        at = source.len() - rest.len();
        if let Some(after) = rest.strip_prefix(['-', '+']).unwrap_or(rest).strip_prefix(closer).filter(|_| depth == 0) {
            return Some((tokens, source.len() - after.len()));
        }
        let length = match rest.chars().next()? {
            quote @ ('"' | '\'') => {
                let mut is_escaped = false;
                2 + rest[1..].find(|character| {
                    let ends = character == quote && !is_escaped;
                    is_escaped = character == '\\' && !is_escaped;
                    ends
                })?
            }
            first if is_in_word(first) => rest.find(|character| !is_in_word(character))?,
            other => {
                depth = (depth + usize::from("([{".contains(other))).saturating_sub(usize::from(")]}".contains(other)));
                other.len_utf8()
            }
        };
        tokens.push(Token { text: &rest[..length], start: at });
        at += length;
    }
}

pub fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
