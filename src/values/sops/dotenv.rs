//! sops's format for `.env` files: one `KEY=VALUE` on each line, with the metadata flattened into keys such as
//! `sops_age__list_0__map_enc`.

use bstr::ByteSlice;

use super::METADATA;
use crate::model::{Map, Result, Source, Text, Value, bail};

const METADATA_PREFIX: &[u8] = b"sops_";
/// The deepest real key is `key_groups[].kms[].context.NAME`.
const MOST_STEPS: usize = 8;

/// Whether sops wrote this text in its format for `.env` files.
pub fn is_dotenv(text: &[u8]) -> bool {
    // This holds for a file that an editor has since quoted or given other line ends, which must then fail to decrypt.
    text.split(|byte| matches!(byte, b'\n' | b'\r')).any(|line| line.starts_with(b"sops_mac="))
}

/// The file's entries and comments.
pub fn content_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with(METADATA_PREFIX))
}

/// The metadata, then each entry as a document of its own, since a key may stand twice.
pub fn read(source: &Source) -> Result<Vec<Value>> {
    let mut metadata = Value::Null;
    let mut documents = Vec::new();
    for (index, line) in
        source.bytes.lines().enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#"))
    {
        let Some((key, value)) = line.split_once_str("=") else {
            bail!("line {} of `{}` is not `KEY=VALUE`", index + 1, source.name);
        };
        let value = Value::Str(value.replace("\\n", "\n").into());
        match key.strip_prefix(METADATA_PREFIX) {
            Some(flat) => {
                let path = format!("map_{}", flat.as_bstr());
                insert(&mut metadata, &path.splitn(MOST_STEPS, "__").collect::<Vec<_>>(), value);
            }
            None => documents.push(Map::new().with(Text::from(key), value).into()),
        }
    }
    documents.insert(0, Map::new().with(METADATA, metadata).into());
    Ok(documents)
}

/// Each step is `map_KEY` or `list_INDEX`.
fn insert(into: &mut Value, steps: &[&str], value: Value) {
    let Some((step, rest)) = steps.split_first() else { return *into = value };
    match step.strip_prefix("list_").and_then(|index| index.parse::<u8>().ok()).map(usize::from) {
        Some(index) => {
            let mut items = into.as_list_mut().map(std::mem::take).unwrap_or_default();
            items.resize(items.len().max(index + 1), Value::Null);
            insert(&mut items[index], rest, value);
            *into = items.into();
        }
        None => {
            let key = step.strip_prefix("map_").unwrap_or(step);
            let mut map = into.as_map_mut().map(std::mem::take).unwrap_or_default();
            let mut inner = map.get_mut(key).map(std::mem::take).unwrap_or_default();
            insert(&mut inner, rest, value);
            *into = map.with(key, inner).into();
        }
    }
}

/// A value as it stands on its line.
pub fn as_written(value: &Value) -> Vec<u8> {
    value.as_text().map(|text| text.replace("\n", "\\n")).unwrap_or_default()
}
