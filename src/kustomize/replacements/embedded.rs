//! Replacements in the JSON or YAML that a string holds.

use bstr::ByteSlice;

use super::{FieldPath, reprint};
use crate::formats::json::{self, Formatting};
use crate::formats::yaml::Reader;
use crate::kustomize::field_spec::Visitor;
use crate::manifests::{Context, scalar};
use crate::model::{Result, Value};

/// Visits the values that `path` names in the string's contents, stores them again, and counts them.
pub fn edit(
    string: &mut Value,
    path: &FieldPath,
    fresh: Option<&Value>,
    context: &Context<'_>,
    visitor: Visitor<'_>,
) -> Result<usize> {
    let text = scalar::spelling(string);
    if text.trim_ascii().is_empty() {
        return Ok(0);
    }
    let original = Reader::as_kustomize(context.limits).first(&text).map_err(|fault| fault.into_error())?;
    let mut contents = original.clone();
    let count = path.visit(&mut contents, fresh, visitor)?;
    if count == 0 || scalar::is_scalar(&contents) {
        return Ok(count);
    }
    let printed = if matches!(text.trim_ascii_start(), [b'{' | b'[', ..]) {
        scalar::resolve(&mut contents)?;
        json::to_bytes(
            &contents,
            Formatting { pretty: text.contains(&b'\n') && text.contains_str("  "), ..Formatting::GO },
        )?
    } else {
        reprint::yaml(&contents, &original, &text)?
    };
    scalar::overwrite(string, printed.into(), scalar::tag(string));
    Ok(count)
}
