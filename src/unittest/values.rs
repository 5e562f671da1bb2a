//! The values of one test: its files and its `set`, over those of its suite.

use super::data;
use super::suite::{Setup, Suite, Test};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Annotate, Limit, Limits, Map, Result, Span, TreePath, Value, error};
use crate::values::{self, go_data};

/// As in Helm's `--set`, since a list is padded up to its index.
const HIGHEST_INDEX: usize = 65536;

/// What the test gives the root chart, as Helm would read it from a file. `given` are the files of `--values`.
pub fn of_test(suite: &Suite, test: &Test, given: &[TreePath], limits: &Limits) -> Result<Map> {
    let mut layers = files_of(&suite.setup, suite, limits)?;
    for file in given {
        layers.push(read_file(file, limits)?);
    }
    layers.extend(files_of(&test.setup, suite, limits)?);
    for (path, value, origin) in suite.setup.set.entries().chain(test.setup.set.entries()) {
        layers
            .push(data::typed(value).and_then(|value| at_path(&path.lossy(), value, origin, limits)).at_span(origin)?);
    }

    let mut merged = Map::new();
    for layer in layers {
        values::merge(&mut merged, &for_root_chart(layer, &suite.route));
    }
    go_data::for_helm(&merged)
}

fn files_of(setup: &Setup, suite: &Suite, limits: &Limits) -> Result<Vec<Map>> {
    let read = |path: &String| read_file(&suite.folder().join(path)?, limits);
    setup.values_files.iter().map(read).collect::<Result<_>>().at_span(setup.written.0.origin("values"))
}

/// A values file as helm-unittest reads it, where `yes` is a string.
pub fn read_file(file: &TreePath, limits: &Limits) -> Result<Map> {
    match data::typed(&Reader::new(Dialect::Verbatim, limits).first_in(&file.source()?)?)? {
        Value::Map(map) => Ok(map),
        Value::Null => Ok(Map::new()),
        other => Err(error!("`{file}` must hold a map, not {}", other.describe())),
    }
}

/// Puts a subchart's values under its name, and a copy of its `global` at each level above.
fn for_root_chart(mut values: Map, route: &str) -> Map {
    let subcharts: Vec<&str> = route.split("/charts/").skip(1).collect();
    for name in subcharts.into_iter().rev() {
        let mut above = Map::new();
        if let Some(global) = values.get("global") {
            above.insert_at("global", global.clone(), values.origin("global"));
        }
        values = above.with(name, values);
    }
    values
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// The values that hold `value` at a path of `set`. An index makes a new list, with nulls before it.
fn at_path(path: &str, mut value: Value, origin: Span, limits: &Limits) -> Result<Map> {
    let invalid = || {
        error!("cannot read `{path}` as a path of values").hint("write `a.b[0].c`, or `a.[x.y/z]` for a key with dots")
    };
    let steps = steps_of(path).ok_or_else(invalid)?;
    limits.check(Limit::Depth, steps.len(), "a path is nested")?;

    let mut items = 0;
    for step in steps.into_iter().rev() {
        value = match step {
            Step::Key(key) => Map::from_entries([(key.into(), value, origin)].into_iter()).into(),
            Step::Index(index) => {
                items += index.min(HIGHEST_INDEX + 1);
                if items > HIGHEST_INDEX {
                    return Err(error!("the indexes of `{path}` add up to more than {HIGHEST_INDEX}"));
                }
                std::iter::repeat_n(Value::Null, index).chain([value]).collect()
            }
        };
    }
    value.as_map().cloned().ok_or_else(invalid)
}

fn steps_of(path: &str) -> Option<Vec<Step<'_>>> {
    let mut steps = Vec::new();
    let mut rest = path;
    loop {
        let key;
        (key, rest) = match rest.strip_prefix('[') {
            Some(inside) => inside.split_once(']')?,
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        if key.is_empty() || key.contains([',', '{', '}', '=']) {
            return None;
        }
        steps.push(Step::Key(key));

        while let Some(inside) = rest.strip_prefix('[') {
            let index;
            (index, rest) = inside.split_once(']')?;
            steps.push(Step::Index(index.parse().ok()?));
        }
        if rest.is_empty() {
            return Some(steps);
        }
        rest = rest.strip_prefix('.')?;
    }
}
