//! Turns what the parser scanned into values: types, keys, anchors, aliases and `<<`.

use std::borrow::Cow;

use super::{Anchored, Content, OpenMap, Parser, Properties, Scanned, collection_as_key};
use crate::formats::number;
use crate::formats::yaml::resolve::{Resolved, Schema, resolve_plain, resolve_scalar};
use crate::formats::yaml::{Dialect, Fault, Parsed, REPEATED_KEY, TYPED_KEY, range_as_value};
use crate::model::{Error, FastSet, Limit, Map, Span, Style, Tag, Text, Value, Written, error};

enum Key<'a> {
    Text(Cow<'a, [u8]>),
    Merge,
}

impl<'a> Parser<'a> {
    pub(super) fn alias(&mut self) -> Parsed<Value> {
        let start = self.cursor.at;
        let name = self.cursor.anchor_name()?;
        let Some(anchored) = self.anchors.get(name) else {
            let error = error!("unknown anchor '{}' referenced", String::from_utf8_lossy(name));
            return Err(Fault::new(
                error.hint("define it above, in the same file; or quote a value that starts with `*`"),
                start,
            ));
        };
        self.nodes += anchored.nodes;
        self.aliased_nodes += anchored.nodes;
        self.deepest = self.deepest.max(self.depth + anchored.height);
        self.aliased_bytes += anchored.bytes;
        self.check_expansion().map_err(at(start))?;
        Ok(anchored.value.clone())
    }

    /// Fails if the aliases so far stand for too much.
    ///
    /// Besides the fixed limits, they may repeat only a multiple of the document's own size. Otherwise many small
    /// documents, each within those limits, would stand for any amount.
    fn check_expansion(&self) -> Result<(), Error> {
        /// The default of `aliases` so allows 250 times the document's size, where go-yaml allows 100 times its nodes.
        const ALIASES_PER_MULTIPLE: usize = 4000;
        const FREE_BYTES: usize = 64 << 10;

        let limits = self.reader.limits;
        limits.check(Limit::Aliases, self.aliased_nodes, "aliases expand")?;
        limits.check(Limit::Bytes, self.aliased_bytes, "aliases expand")?;
        let multiple = self.aliased_bytes.saturating_sub(FREE_BYTES) / self.cursor.text.len();
        limits
            .check(Limit::Aliases, multiple.saturating_mul(ALIASES_PER_MULTIPLE), "aliases expand")
            .map_err(|error| error.note(format!("they stand for {multiple} times the size of their document")))?;
        limits.check(Limit::Depth, self.deepest, "data is nested")
    }

    /// Reads a collection one level down, and records it if it has an anchor.
    #[inline]
    pub(super) fn collection(
        &mut self,
        properties: Properties<'a>,
        read: impl FnOnce(&mut Self) -> Parsed<Value>,
    ) -> Parsed<Value> {
        let before = (self.building, self.nodes, self.deepest);
        let bytes_before = self.cursor.at + self.aliased_bytes;
        if properties.anchor.is_some() {
            (self.building, self.deepest) = (true, 0);
            self.open_anchors += 1;
        }
        self.nodes += 1;
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        self.reader.limits.check(Limit::Depth, self.depth, "data is nested").map_err(at(self.cursor.at))?;
        let start = self.cursor.at;
        let mut value = read(self)?;
        if self.reader.gives_ranges && value.items().is_empty() && value.as_map().is_none_or(Map::is_empty) {
            value = range_as_value(start, self.cursor.at + 1);
        }
        self.depth -= 1;
        if let Some(name) = properties.anchor {
            let anchored = Anchored {
                value: value.clone(),
                nodes: self.nodes - before.1,
                bytes: self.cursor.at + self.aliased_bytes - bytes_before,
                height: self.deepest - self.depth,
            };
            self.anchors.insert(name, anchored);
            (self.building, self.deepest) = (before.0, self.deepest.max(before.2));
            self.open_anchors -= 1;
        }
        Ok(value)
    }

    #[inline]
    pub(super) fn value_of(&mut self, node: Scanned<'a>) -> Parsed<Value> {
        if self.reader.gives_ranges {
            return Ok(self.range_of(node));
        }
        let value = self.typed(node, self.building)?;
        Ok(match value {
            Value::Int(integer) if self.reader.dialect == Dialect::Helm => Value::Float(integer as f64),
            Value::Uint(integer) if self.reader.dialect == Dialect::Helm => Value::Float(integer as f64),
            Value::Float(float) if self.reader.dialect == Dialect::Kubernetes && float.fract() == 0.0 => {
                // JSON writes a whole float without a fraction, so it comes back as an integer.
                if float.abs() < 2f64.powi(53) { Value::Int(float as i64) } else { value }
            }
            value => value,
        })
    }

    #[inline(never)]
    fn range_of(&mut self, node: Scanned<'a>) -> Value {
        if let Content::Built(value) = node.content {
            return value;
        }
        self.nodes += 1;
        let range = range_as_value(node.start, self.cursor.at);
        if let Some(name) = node.properties.anchor {
            self.anchors.insert(name, Anchored { value: range.clone(), nodes: 1, bytes: 0, height: 0 });
        }
        range
    }

    /// Types a scalar, before the dialect's treatment of numbers.
    #[inline]
    fn typed(&mut self, node: Scanned<'a>, wanted: bool) -> Parsed<Value> {
        let (text, style) = match node.content {
            Content::Built(value) => return Ok(value),
            Content::Scalar(text, style) => (text, style),
        };
        self.nodes += 1;
        let Properties { anchor, tag } = node.properties;
        let may_be_infinite = text.len() <= 5 && matches!(*text, [b'.', ..] | [_, b'.', ..]);
        if !wanted && anchor.is_none() && tag.is_none() && !may_be_infinite {
            return Ok(Value::Null);
        }
        let tag = tag.unwrap_or(Tag::None);
        let bytes = text.len();
        let value = match self.reader.dialect {
            _ if self.reader.as_kustomize && self.cursor.in_flow && (style, tag) == (Style::Plain, Tag::None) => {
                Value::Written(plain_in_flow(&text))
            }
            Dialect::Verbatim => Value::Written(Written { text: text.into(), style, tag }),
            _ => resolve_scalar(&text, style, tag, Schema::Yaml11).map_err(at(node.start))?,
        };
        if matches!(value, Value::Float(float) if !float.is_finite()) {
            return Err(Fault::new(error!("JSON has no infinity and no NaN").hint("quote the value"), node.start));
        }
        if let Some(name) = anchor {
            self.anchors.insert(name, Anchored { value: value.clone(), nodes: 1, bytes, height: 0 });
        }
        Ok(value)
    }

    #[inline]
    fn key_of(&mut self, node: Scanned<'a>) -> Parsed<Key<'a>> {
        let start = node.start;
        if let Scanned {
            properties: Properties { anchor: None, tag: None },
            content: Content::Scalar(text, style),
            ..
        } = &node
        {
            if *style == Style::Plain && **text == *b"<<" && !self.reader.keeps_merge_keys {
                return Ok(Key::Merge);
            }
            let is_text = *style != Style::Plain
                || self.reader.dialect == Dialect::Verbatim
                || resolve_plain(text, Schema::Yaml11) == Resolved::Str;
            if is_text {
                return Ok(Key::Text(text.clone()));
            }
        }
        if node.properties.tag == Some(Tag::Merge) {
            return Ok(if self.reader.keeps_merge_keys { Key::Text(b"<<".into()) } else { Key::Merge });
        }
        let text = match self.typed(node, true)? {
            Value::Str(text) | Value::Written(Written { text, .. }) => text.to_vec(),
            Value::Bool(flag) => flag.to_string().into_bytes(),
            Value::Int(integer) => integer.to_string().into_bytes(),
            Value::Float(float) => number::format_single(float).into_bytes(),
            Value::List(_) | Value::Map(_) => return Err(collection_as_key(start)),
            other @ (Value::Null | Value::Uint(_)) => {
                return Err(Fault::new(error!("{} cannot be a key", other.describe()).hint("quote the key"), start));
            }
        };
        Ok(Key::Text(text.into()))
    }

    pub(super) fn open_map(&self) -> OpenMap {
        OpenMap { first_entry: self.entries.len(), merged: Vec::new(), has_merge_key: false }
    }

    #[inline]
    pub(super) fn entry(
        &mut self,
        map: &mut OpenMap,
        key: Scanned<'a>,
        read: impl FnOnce(&mut Self) -> Parsed<Value>,
    ) -> Parsed<()> {
        let start = key.start;
        if self.reader.notes_typed_keys {
            self.note_typed_key(&key);
        }
        let key = self.key_of(key)?;
        let wanted = match &key {
            Key::Merge => true,
            Key::Text(key) => self.is_wanted(key),
        };
        let building = std::mem::replace(&mut self.building, wanted);
        // A map under `<<` joins the one around it, so the filter would see it at the wrong depth.
        let is_merge = usize::from(matches!(key, Key::Merge));
        self.open_anchors += is_merge;
        let value = read(self)?;
        self.open_anchors -= is_merge;
        self.building = building;
        match key {
            Key::Merge => self.merge(map, value).map_err(at(start))?,
            Key::Text(key) if wanted => self.keep_entry(&key, value, start),
            Key::Text(_) => {}
        }
        Ok(())
    }

    /// Whether the value of this key is built.
    #[inline]
    pub(super) fn is_wanted(&self, key: &[u8]) -> bool {
        match self.reader.filter {
            Some(filter) if self.building && self.open_anchors == 0 => filter(self.depth - 1, key),
            _ => self.building,
        }
    }

    #[inline]
    pub(super) fn keep_entry(&mut self, key: &[u8], value: Value, start: usize) {
        let (source, offset) = self.reader.origin;
        self.entries.push((key.into(), value, source.at(offset + start)));
    }

    #[inline]
    fn note_typed_key(&mut self, key: &Scanned<'a>) {
        if let (Content::Scalar(text, Style::Plain), None) = (&key.content, key.properties.tag)
            && self.depth > 1
            && resolve_plain(text, Schema::Yaml12) != Resolved::Str
        {
            self.keep_entry(&marked(TYPED_KEY, text), Value::Bool(true), key.start);
        }
    }

    fn merge(&mut self, map: &mut OpenMap, value: Value) -> Result<(), Error> {
        let sources = value.as_list().unwrap_or(std::slice::from_ref(&value));
        let sources: Option<Vec<Map>> = sources.iter().map(|source| source.as_map().cloned()).collect();
        let sources = sources.ok_or_else(|| error!("map merge requires map or sequence of maps as the value"))?;
        if self.reader.dialect == Dialect::Verbatim {
            if std::mem::replace(&mut map.has_merge_key, true) {
                return Err(error!("mapping key \"<<\" already defined").hint("write both as `<<: [*first, *second]`"));
            }
            map.merged.extend(sources);
        } else if self.building {
            // Later entries win, and of the merged maps the first must.
            let entries = sources.iter().rev().flat_map(Map::entries);
            self.entries.extend(entries.map(|(key, value, origin)| (key.clone(), value.clone(), origin)));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn close_map(&mut self, open: OpenMap) -> Parsed<Value> {
        if self.building { self.build_map(open) } else { Ok(Value::Null) }
    }

    fn build_map(&mut self, open: OpenMap) -> Parsed<Value> {
        if self.reader.dialect == Dialect::Verbatim
            && let Err(fault) = self.refuse_repeated_key(open.first_entry)
        {
            if !self.reader.as_kustomize {
                return Err(fault);
            }
            mark_repeated_keys(&mut self.entries[open.first_entry..]);
        }
        let mut map = Map::from_entries(self.entries.drain(open.first_entry..));
        for (key, value, origin) in open.merged.iter().flat_map(Map::entries) {
            if !map.contains(key) {
                map.insert_at(key, value.clone(), origin);
            }
        }
        Ok(if self.reader.as_kustomize && self.cursor.in_flow { map.into_braces() } else { map }.into())
    }

    fn refuse_repeated_key(&self, first_entry: usize) -> Parsed<()> {
        const FEW: usize = 16;
        let entries = &self.entries[first_entry..];
        let mut seen = FastSet::default();
        let repeated = entries.iter().enumerate().find(|(index, (key, ..))| match entries.len() {
            ..=FEW => entries[..*index].iter().any(|earlier| earlier.0 == *key),
            _ => !seen.insert(key),
        });
        let Some((_, (key, _, origin))) = repeated else { return Ok(()) };
        let error = error!("mapping key \"{key}\" already defined").hint("keep one of the two");
        Err(Fault::new(error, origin.offset() - self.reader.origin.1))
    }
}

/// Puts [`REPEATED_KEY`] in front of each key that came before.
///
/// kustomize joins the maps of a repeated `annotations`, so the later ones go into one list, and none is lost.
#[cold]
fn mark_repeated_keys(entries: &mut [(Text, Value, Span)]) {
    let mut seen = FastSet::default();
    let mut later_annotations = Vec::new();
    let mut last_annotations = None;
    for (key, value, _) in entries {
        if seen.insert(key.clone()) || key.first() == Some(&TYPED_KEY) {
            continue;
        }
        if *key == "annotations" && (value.as_map().is_some() || value.as_text().is_some_and(|text| text.is_empty())) {
            later_annotations.push(value.clone());
            last_annotations = Some(value);
        }
        *key = marked(REPEATED_KEY, key);
    }
    if let Some(last) = last_annotations {
        *last = later_annotations.into();
    }
}

#[cold]
fn marked(mark: u8, key: &[u8]) -> Text {
    [&[mark], key].concat().into()
}

/// go-yaml writes an empty scalar, or one with a colon, in quotes when it stands in a flow collection.
fn plain_in_flow(text: &[u8]) -> Written {
    let (style, tag) = match text {
        [] => (Style::SingleQuoted, Tag::Null),
        [b'0'..=b'9', ..] if text.contains(&b':') => (Style::Plain, Tag::Str),
        _ => (Style::Plain, Tag::None),
    };
    Written { text: text.into(), style, tag }
}

fn at(offset: usize) -> impl FnOnce(Error) -> Fault {
    move |error| Fault::new(error, offset)
}
