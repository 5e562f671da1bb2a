//! What may follow a `|` in a placeholder. No message holds the value.

use bstr::ByteSlice;
use data_encoding::{BASE64, HEXLOWER};
use sha2::{Digest, Sha256};

use super::json_path;
use crate::formats::json::{self, Numbers};
use crate::formats::radix::decode_base64;
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Limit, Limits, Result, Value, error};

const NAMES: [&str; 7] = ["base64encode", "base64decode", "sha256sum", "jsonParse", "yamlParse", "jsonPath", "indent"];

pub fn apply(step: &str, value: &Value, limits: &Limits) -> Result<Value> {
    let words: Vec<&str> = step.split_whitespace().collect();
    let (name, arguments) = words.split_first().map_or(("", &[][..]), |(name, rest)| (*name, rest));
    let text = || value.as_text().ok_or_else(|| error!("`{name}` takes a string, not {}", value.describe()));
    let unfit = |format: &str| error!("`{name}` takes {format}, and the secret is something else");
    let parsed_json = || json::read(text()?, Numbers::Exact, limits).map_err(|_| unfit("JSON"));
    Ok(match (name, arguments) {
        ("base64encode", []) => BASE64.encode(text()?).into(),
        ("base64decode", []) => Value::Str(decode_base64(text()?).map_err(|_| unfit("base64"))?.into()),
        ("sha256sum", []) => HEXLOWER.encode(&Sha256::digest(text()?)).into(),
        ("jsonParse", []) => parsed_json()?,
        ("yamlParse", []) => Reader::new(Dialect::Kubernetes, limits).first(text()?).map_err(|_| unfit("YAML"))?,
        ("jsonPath", [_, ..]) => {
            let data = if value.as_text().is_some() { parsed_json()? } else { value.clone() };
            Value::Str(json_path::evaluate(&arguments.join(" "), &data)?.into())
        }
        ("indent", [width]) => {
            let width: usize = width.parse().map_err(|_| error!("`indent` takes a number, not `{width}`"))?;
            limits.check(Limit::Bytes, width.saturating_mul(text()?.len()), "an indented text grows")?;
            Value::Str(indent(text()?, width).into())
        }
        _ if NAMES.contains(&name) => return Err(error!("the modifier `{name}` has the wrong number of arguments")),
        _ => return Err(error!("there is no modifier `{name}`").suggest(name, NAMES)),
    })
}

/// Like the original, it trims every line and drops the empty ones.
fn indent(text: &[u8], width: usize) -> Vec<u8> {
    let mut indented = Vec::new();
    for (index, line) in text.split_inclusive(|byte| *byte == b'\n').enumerate() {
        if index > 0 && line == b"\n" {
            continue;
        }
        indented.resize(indented.len() + if index > 0 { width } else { 0 }, b' ');
        indented.extend_from_slice(line.trim());
        indented.extend(line.ends_with(b"\n").then_some(b'\n'));
    }
    indented
}
