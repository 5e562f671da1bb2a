//! An encrypted file as the text that `sops decrypt` prints, for where a whole file becomes one value.

use std::sync::Arc;

use bstr::ByteSlice;
use sha2::{Digest, Sha256};

use super::leaf::{Cipher, Sealed};
use super::{Access, MERGE_KEY, Opened, dotenv, is_encrypted, typed_documents};
use crate::formats::json;
use crate::formats::yaml::{self, Emitter};
use crate::model::{Code, Map, Result, Source, Span, Text, Value, World, error, secrets, stand_ins};

/// Every file of sops has this, if only in its MAC.
const SEALED_MARK: &str = "ENC[AES256_GCM,";
const YAML_INDENT: usize = 4;

/// Whether sops wrote this file, in any of its formats.
pub fn is_encrypted_file(source: &Arc<Source>, world: &dyn World) -> bool {
    let has_metadata = || match typed_documents(source, world) {
        Ok(documents) => documents.first().and_then(Value::as_map).is_some_and(is_encrypted),
        // A file that a merge has damaged must fail, and not pass as plain text.
        Err(_) => source.bytes.contains_str("lastmodified"),
    };
    source.bytes.contains_str(SEALED_MARK) && (dotenv::is_dotenv(&source.bytes) || is_ini(source) || has_metadata())
}

fn is_ini(source: &Source) -> bool {
    source.bytes.lines().any(|line| line == b"[sops]")
}

/// The text of an encrypted file. Its stand-in is one word, which changes whenever the file does.
pub fn decrypt_to_text(source: &Arc<Source>, access: Access, world: &dyn World) -> Result<Text> {
    if access == Access::StandIns {
        let stand_in = stand_ins::for_text(&Sha256::digest(&source.bytes)[..7]);
        return Ok(stand_in.as_text().cloned().unwrap_or_default());
    }
    let unsupported = |what: &str| {
        error!("`{}` {what}, which is not supported", source.name)
            .with_code(Code::SecretUnavailable)
            .hint("encrypt it with `--input-type binary --output-type binary`, which keeps every byte")
    };
    if is_ini(source) {
        return Err(unsupported("is encrypted as an INI file"));
    }

    let opened = Opened::of(source, access, world)?;
    if let Some(whole) = opened.whole_text(source) {
        return Ok(whole);
    }
    let cipher = opened.cipher.as_ref().expect("a file that was decrypted has its cipher");
    let mut writer = Writer { source, cipher, text: Vec::new(), path: Vec::new(), restored_comments: 0 };
    if dotenv::is_dotenv(&source.bytes) {
        writer.dotenv(&opened.documents);
    } else if source.bytes.trim_ascii_start().starts_with(b"{") {
        writer.json(&opened.documents[0].clone().into(), 0)?;
        writer.text.push(b'\n');
    } else {
        writer.yaml(&opened.documents)?;
    }

    if writer.restored_comments < source.bytes.find_iter("type:comment]").count() {
        return Err(unsupported("has a comment that stands above no key or item"));
    }
    Ok(writer.text.into())
}

/// Writes in the order of the file and in the layout of sops, since the bytes end up in a Secret.
struct Writer<'a> {
    source: &'a Source,
    cipher: &'a Cipher,
    text: Vec<u8>,
    /// The keys that lead to what is being written. A comment is sealed for them.
    path: Vec<Text>,
    restored_comments: usize,
}

impl Writer<'_> {
    fn dotenv(&mut self, documents: &[Map]) {
        let mut entries = documents.iter().flat_map(Map::iter);
        for line in dotenv::content_lines(&self.source.bytes) {
            if let Some(comment) = line.strip_prefix(b"#") {
                self.comment(comment, 0);
            } else if let Some((key, value)) = entries.next() {
                self.text.extend([&key[..], b"=", &dotenv::as_written(value), b"\n"].concat());
            }
        }
    }

    fn json(&mut self, value: &Value, depth: usize) -> Result<()> {
        let (brackets, entries): (&[u8; 2], Vec<(Option<&Text>, &Value)>) = match value {
            Value::Map(map) => (b"{}", map.iter().map(|(key, value)| (Some(key), value)).collect()),
            Value::List(items) => (b"[]", items.iter().map(|item| (None, item)).collect()),
            Value::Written(integer) => {
                self.text.extend_from_slice(&integer.text);
                return Ok(());
            }
            scalar => return json::write(&mut self.text, scalar, json::Formatting::GO),
        };

        self.text.push(brackets[0]);
        for (index, (key, inner)) in entries.iter().enumerate() {
            self.text.extend(format!("{}\n{}", if index == 0 { "" } else { "," }, "\t".repeat(depth + 1)).bytes());
            if let Some(key) = key {
                json::write_string(&mut self.text, key, true);
                self.text.extend(b": ");
            }
            self.json(inner, depth + 1)?;
        }
        if !entries.is_empty() {
            self.text.extend(format!("\n{}", "\t".repeat(depth)).bytes());
        }
        self.text.push(brackets[1]);
        Ok(())
    }

    fn yaml(&mut self, documents: &[Map]) -> Result<()> {
        for (index, document) in documents.iter().enumerate() {
            if index > 0 {
                self.text.extend(b"---\n");
            }
            self.node(&document.clone().into(), 0)?;
        }
        Ok(())
    }

    /// A map or a list in block style, each of whose lines starts at `column`; or else a value on the current line.
    fn node(&mut self, value: &Value, column: usize) -> Result<()> {
        match value {
            Value::Map(map) if is_block(value) => {
                for (key, inner, origin) in map.entries() {
                    self.comments_of_key(origin, column);
                    self.indent(column);
                    self.key(key)?;
                    self.text.push(if is_block(inner) { b'\n' } else { b' ' });
                    self.path.push(key.clone());
                    // go-yaml goes on to the next multiple of the indentation.
                    self.node(inner, (column / YAML_INDENT + 1) * YAML_INDENT)?;
                    self.path.pop();
                }
            }
            Value::List(items) if is_block(value) => {
                for item in items.iter() {
                    if let Some(comment) = item.as_text().filter(|_| super::is_comment(item)) {
                        self.comment(comment, column);
                        continue;
                    }
                    self.indent(column);
                    self.text.extend(b"- ");
                    self.node(item, column + 2)?;
                }
            }
            leaf => self.leaf(leaf, column)?,
        }
        Ok(())
    }

    fn key(&mut self, key: &Text) -> Result<()> {
        let entry = yaml::to_bytes(&Map::new().with(key, 0i64).into(), Emitter::Pretty)?;
        let written = if *key == MERGE_KEY { b"!!merge <<:" } else { entry.strip_suffix(b" 0\n").unwrap_or(&entry) };
        self.text.extend_from_slice(written);
        Ok(())
    }

    /// Our YAML writer chooses the style. The lines of a block scalar move from its indentation to `column`.
    fn leaf(&mut self, value: &Value, column: usize) -> Result<()> {
        let entry = yaml::to_bytes(&Map::new().with("k", value.clone()).into(), Emitter::Pretty)?;
        let mut lines = entry["k: ".len()..].lines_with_terminator();
        let first = lines.next().unwrap_or_default();
        self.text.extend(if first.starts_with(b"|2") {
            first.replacen("2", YAML_INDENT.to_string(), 1)
        } else {
            first.to_vec()
        });
        for line in lines {
            if let Some(content) = line.strip_prefix(b"  ") {
                self.indent(column);
                self.text.extend_from_slice(content);
            } else {
                self.text.extend_from_slice(line);
            }
        }
        Ok(())
    }

    /// Our reader keeps no comments, so they come from the lines above the key in the encrypted text, and from its own.
    fn comments_of_key(&mut self, origin: Span, column: usize) {
        let Some((before, after)) = self.source.bytes.split_at_checked(origin.offset()) else { return };
        let (above, indentation) = before.rsplit_once_str("\n").unwrap_or((b"", before));
        let as_comment = |line| <[u8]>::strip_prefix(line, indentation)?.strip_prefix(b"#");

        let mut comments: Vec<&[u8]> = above.lines().rev().map_while(as_comment).collect();
        comments.reverse();
        let own_line = after.lines().next().unwrap_or_default();
        comments.extend(own_line.find(format!(" #{SEALED_MARK}")).map(|start| &own_line[start + 2..]));
        comments.into_iter().for_each(|comment| self.comment(comment, column));
    }

    /// A comment's line. One that sops has left unencrypted stays as it is.
    fn comment(&mut self, written: &[u8], column: usize) {
        let sealed = written.to_str().ok().and_then(Sealed::parse);
        let plain = sealed.and_then(|sealed| self.cipher.open(&sealed, &super::bound_to(&self.path)));
        plain.iter().for_each(secrets::remember);
        self.restored_comments += usize::from(plain.is_some());

        self.indent(column);
        self.text.extend(
            [&b"#"[..], plain.as_ref().and_then(Value::as_text).map_or(written, |text| &text[..]), b"\n"].concat(),
        );
    }

    /// Moves to `column`, unless a list's dash has brought the line there already.
    fn indent(&mut self, column: usize) {
        if self.text.is_empty() || self.text.ends_with(b"\n") {
            self.text.resize(self.text.len() + column, b' ');
        }
    }
}

fn is_block(value: &Value) -> bool {
    !value.items().is_empty() || value.as_map().is_some_and(|map| !map.is_empty())
}
