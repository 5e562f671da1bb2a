//! Keeps a repository's text from meaning anything to a terminal, a browser or a Markdown reader.

use std::fmt::Write;

/// Whether the character moves the cursor, reorders the text around it, cannot be seen, or is forbidden in XML.
fn is_hidden(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(character, '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// One line, with an escape for each hidden character and each byte that is not UTF-8.
pub fn visible(text: impl AsRef<[u8]>) -> String {
    let mut shown = String::with_capacity(text.as_ref().len());
    for chunk in text.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            if is_hidden(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
        }
        shown.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    shown
}

/// One line of HTML or XML, for an element or a quoted attribute.
pub fn markup(text: &str) -> String {
    with_entities(text, |character| matches!(character, '<' | '>' | '&' | '"' | '\''))
}

/// A name as inline code, in a table or not. Backticks would not do: a long enough run of them ends any span.
pub fn markdown_code(text: &str) -> String {
    format!("<code>{}</code>", markdown_with(text, &['-', '.', '/']))
}

/// Words within a line of Markdown.
pub fn markdown_text(text: &str) -> String {
    markdown_with(text, &['-', '.', '/', ',', ';', '\''])
}

fn markdown_with(text: &str, harmless: &[char]) -> String {
    let is_syntax = |character: char| character.is_ascii_punctuation() && !harmless.contains(&character);
    with_entities(text, is_syntax).replace("www.", "www&#46;")
}

fn with_entities(text: &str, is_syntax: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in visible(text).chars() {
        if is_syntax(character) { _ = write!(escaped, "&#{};", u32::from(character)) } else { escaped.push(character) }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelt_out() {
        assert_eq!(visible("é\t\x1b[0m\r\n\u{202e}\u{85}"), "é\t\\u{1b}[0m\\r\\n\\u{202e}\\u{85}");
        assert_eq!(visible(b"a\xffb"), "a\\xffb");
    }

    #[test]
    fn syntax_becomes_entities() {
        assert_eq!(markup("]]></a b=\"&'\0"), "]]&#62;&#60;/a b=&#34;&#38;&#39;\\u{0}");
        assert_eq!(markdown_code("a-1.b/`|*@www.c"), "<code>a-1.b/&#96;&#124;&#42;&#64;www&#46;c</code>");
    }
}
