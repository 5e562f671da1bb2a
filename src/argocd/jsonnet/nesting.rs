//! Keeps a text from the parser if its expressions nest so deeply that the parser's recursion would overflow the stack.

use rsjsonnet_lang::arena::Arena;
use rsjsonnet_lang::interner::StrInterner;
use rsjsonnet_lang::lexer::Lexer;
use rsjsonnet_lang::span::SpanManager;
use rsjsonnet_lang::token::{STokenKind as Symbol, TokenKind};

/// In operators and keywords, of which a chain nests as brackets do.
pub const DEEPEST: usize = 8_000;
/// A bracket takes about as much stack as this many operators.
pub const BRACKET: usize = 3;

/// The lexer reads the rest of a run of signs for each sign in it, so a long run takes it very long.
const LONGEST_RUN_OF_SIGNS: usize = 100;

/// What stands between one pair of brackets. All depths count from the opening one.
#[derive(Default)]
struct Level {
    /// The operators of the item that is being read.
    operators: usize,
    /// The depth of the deepest pair of brackets in that item.
    inner: usize,
    /// The operators before the latest `local`, whose commas do not end an item.
    before_local: usize,
    deepest_item: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.deepest_item.max(self.operators + self.inner)
    }
}

/// The offset at which a text nests too deeply, if it does. This may count more levels than there are, and never fewer.
pub fn excess(text: &[u8]) -> Option<usize> {
    let arena = Arena::new();
    let names = StrInterner::new();
    let mut spans = SpanManager::new();
    let (context, _) = spans.insert_source_context(text.len());
    let mut lexer = Lexer::new(&arena, &arena, &names, &mut spans, context, text);

    let mut level = Level::default();
    let mut outer_levels = Vec::new();
    let mut outer_depth = 0;
    let mut signs = 0;
    loop {
        // The parser never sees a text that the lexer refuses.
        let token = lexer.next_token().ok()?;
        match token.kind {
            TokenKind::EndOfFile => return None,
            TokenKind::Simple(Symbol::LeftParen | Symbol::LeftBracket | Symbol::LeftBrace) => {
                level.operators += 1;
                outer_depth += level.operators + BRACKET;
                outer_levels.push(std::mem::take(&mut level));
            }
            TokenKind::Simple(Symbol::RightParen | Symbol::RightBracket | Symbol::RightBrace) => {
                let closed = std::mem::replace(&mut level, outer_levels.pop()?);
                outer_depth -= level.operators + BRACKET;
                level.inner = level.inner.max(closed.depth() + BRACKET);
            }
            TokenKind::Simple(Symbol::Comma) => {
                level = Level { operators: level.before_local, inner: 0, deepest_item: level.depth(), ..level };
            }
            TokenKind::Simple(Symbol::Local) => {
                level.operators += 1;
                level.before_local = level.operators;
            }
            TokenKind::Simple(_) => level.operators += 1,
            _ => {}
        }

        let is_sign = matches!(
            token.kind,
            TokenKind::Simple(Symbol::Exclam | Symbol::Plus | Symbol::Minus | Symbol::Tilde | Symbol::Dollar)
        );
        signs = if is_sign { signs + 1 } else { 0 };
        if outer_depth + level.depth() > DEEPEST || signs > LONGEST_RUN_OF_SIGNS {
            return Some(spans.get_span(token.span).1);
        }
    }
}
