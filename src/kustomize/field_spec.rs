//! A field of some kinds of object, named by a path such as `spec/containers[]/image`, and the walk to it.

use std::borrow::Cow;

use crate::manifests::{Fields, Gvk, Object, scalar};
use crate::model::{Error, Limit, Limits, Map, Result, Value, error};

#[derive(Clone, Debug, PartialEq)]
pub struct FieldSpec {
    pub kinds: Gvk,
    pub path: String,
    pub creates: bool,
}

/// What a spec with `create` puts at the end of its path.
#[derive(Clone, Copy, PartialEq)]
pub enum Leaf {
    Nothing,
    Scalar,
    Map,
}

pub type Visitor<'a> = &'a mut dyn FnMut(&mut Value) -> Result<()>;

impl FieldSpec {
    pub fn read(fields: &Fields<'_>) -> Result<FieldSpec> {
        let path = fields.string("path")?;
        Limits::DEFAULT.check(Limit::Depth, path.matches('/').count(), "a path is nested")?;
        Ok(FieldSpec { kinds: Gvk::read(fields)?, path, creates: fields.flag("create")? })
    }

    pub fn own_labels() -> FieldSpec {
        FieldSpec { kinds: Gvk::default(), path: "metadata/labels".into(), creates: true }
    }

    /// Visits the field in an object of the right kind.
    pub fn visit_in(&self, object: &mut Object, leaf: Leaf, visitor: Visitor<'_>) -> Result<()> {
        if object.id().gvk.fits(&self.kinds) { self.visit(&mut object.body, leaf, visitor) } else { Ok(()) }
    }

    /// Visits each value that the path leads to. A list on the way stands for all its items.
    pub fn visit(&self, body: &mut Value, leaf: Leaf, visitor: Visitor<'_>) -> Result<()> {
        let path = self.path.strip_prefix('/').unwrap_or(&self.path);
        let leaf = if self.creates { leaf } else { Leaf::Nothing };
        walk(body, path, leaf, visitor).map_err(|error: Error| error.prefixed(format_args!("at `{}`", self.path)))
    }
}

/// The first key of a path, in which `\/` is a slash, and the rest.
#[inline]
pub fn split_step(path: &str) -> (Cow<'_, str>, Option<&str>) {
    let bytes = path.as_bytes();
    let end = (0..bytes.len()).find(|at| bytes[*at] == b'/' && (*at == 0 || bytes[at - 1] != b'\\'));
    let (key, rest) = end.map_or((path, None), |at| (&path[..at], Some(&path[at + 1..])));
    (if key.as_bytes().contains(&b'\\') { key.replace("\\/", "/").into() } else { key.into() }, rest)
}

fn walk(node: &mut Value, path: &str, leaf: Leaf, visitor: Visitor<'_>) -> Result<()> {
    let map = match node {
        Value::Map(map) => map,
        Value::List(_) => {
            return node.as_list_mut().into_iter().flatten().try_for_each(|item| walk(item, path, leaf, visitor));
        }
        _ if scalar::is_null(node) => return Ok(()),
        _ => return Err(error!("found a scalar where a map or a list belongs")),
    };
    let (key, rest) = split_step(path);
    let (key, is_list) = key.strip_suffix("[]").map_or((&*key, false), |key| (key, true));
    if key.bytes().all(|byte| byte.is_ascii_digit()) || matches!(key.as_bytes(), b"*" | b"-" | [b'[', .., b']']) {
        return Err(
            error!("`{key}` cannot be a step of this path").hint("name only keys; a list stands for all its items")
        );
    }
    let fresh = || match leaf {
        _ if is_list => Some(Value::from(Vec::new())),
        Leaf::Nothing => None,
        Leaf::Scalar if rest.is_none() => Some(scalar::undecided("")),
        _ => Some(Map::new().into()),
    };
    if leaf != Leaf::Nothing && !is_list && !map.contains(key) {
        map.insert(key, Value::Null);
    }
    let Some(child) = map.get_mut(key) else { return Ok(()) };
    if scalar::is_null(child)
        && let Some(fresh) = fresh()
    {
        *child = fresh;
    }
    match rest {
        Some(rest) => walk(child, rest, leaf, visitor),
        None => visitor(child),
    }
}

/// Adds the specs that are new. One is not if a spec with its path is there for some of its kinds.
pub fn merge_specs(specs: &mut Vec<FieldSpec>, others: &[FieldSpec]) -> Result<()> {
    for other in others {
        match specs.iter().find(|spec| spec.path == other.path && spec.kinds.fits(&other.kinds)) {
            None => specs.push(other.clone()),
            Some(spec) if spec.creates == other.creates => {}
            Some(_) => {
                return Err(error!("two field specs for `{}` conflict: only one has `create: true`", other.path)
                    .hint("the default field specs count too; give yours the same `create`, or a `kind`"));
            }
        }
    }
    Ok(())
}
