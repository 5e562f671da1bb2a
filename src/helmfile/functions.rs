//! helmfile's template functions: all of Sprig, none of Helm's additions, and some of its own.

use std::rc::Rc;

use super::references::References;
use super::templates::Scene;
use crate::formats::json::{self, Numbers};
use crate::formats::yaml::{Dialect, Emitter, Fault, Reader};
use crate::model::{Error, Kind, Map, Result, Text, TreePath, Value, bail, error, paths};
use crate::templating::Machine;
use crate::templating::cells::{Dict, DictKind, Encoding, List, ListKind, Object, Val, freeze};
use crate::templating::functions::{Function, Library, Rest, functions, to_yaml};
use crate::values::go_data;

pub const LIBRARY: Library = Library {
    added: FUNCTIONS,
    without: &[
        "lookup",
        "mustToYaml",
        "toYamlPretty",
        "fromYamlArray",
        "fromJsonArray",
        "toToml",
        "mustToToml",
        "fromToml",
    ],
};

const FUNCTIONS: &[Function] = functions! {
    "get" => get,
    "getOrNil" => |path: String, data: Val| follow(&path, data, None).unwrap_or(Val::Nil),
    "sprigGet" => |dict: Dict, key: Text| dict.get(key).unwrap_or(Val::Str(Text::EMPTY)),
    "setValueAtPath" => set_at_path,
    "env" => |machine: &mut Machine, name: Text| variable(machine, &name),
    "requiredEnv" => required_variable,
    "expandenv" => |machine: &mut Machine, text: Text| expand_variables(&text, &|name| variable(machine, name)),
    "readFile" => |machine: &mut Machine, path: String| locate(machine, &path)?.read().map(|bytes| Text::from(&bytes[..])),
    "readDir" => read_folder,
    "readDirEntries" => read_entries,
    "isFile" => |machine: &mut Machine, path: String| locate(machine, &path).map(|found| found.exists() && !found.is_folder()),
    "isDir" => |machine: &mut Machine, path: String| locate(machine, &path).map(|found| found.is_folder()),
    "toYaml" => |machine: &mut Machine, value: Val| to_yaml(&machine.budget, &value, Emitter::Pretty)?.map(|text| [&text[..], b"\n"].concat()),
    "fromYaml" => from_yaml,
    "fromJson" => from_json,
    "fetchSecretValue" => fetch_secret,
    "expandSecretRefs" => |machine: &mut Machine, data: Dict| expand_references(machine, &data.into()),
    "exec" => |_: Rest<Val>| Err::<Val, _>(starts_a_program("exec")),
    "envExec" => |_: Rest<Val>| Err::<Val, _>(starts_a_program("envExec")),
    "getHostByName" => |_: Text| Err::<Val, _>(error!("`getHostByName` is not supported: it asks a name server").hint("write the address into the values")),
};

/// Data takes up to this many times the bytes of its text.
const GROWTH: usize = 16;

/// What these functions can reach.
pub struct Surroundings {
    pub scene: Scene,
    pub variables: Map,
}

fn surroundings(machine: &Machine) -> Rc<Surroundings> {
    machine.surroundings.clone().and_then(|any| any.downcast().ok()).expect("a machine with this library has them")
}

pub fn starts_a_program(name: &str) -> Error {
    error!("`{name}` is not supported: it runs another program")
        .into_unavailable()
        .hint("commit that program's output, or pass it in as a variable or a state value")
}

fn get(path: String, arguments: Rest<Val>) -> Result<Val> {
    match &arguments.0[..] {
        [data] => follow(&path, data.clone(), None),
        [fallback, data] => follow(&path, data.clone(), Some(fallback)),
        _ => bail!("`get` takes a path, a default if wanted, and a map"),
    }
}

/// The fallback stands in for a missing key, but not for a value that is no map.
fn follow(path: &str, mut here: Val, fallback: Option<&Val>) -> Result<Val> {
    let mut rest = path;
    while !rest.is_empty() {
        let (key, after) = rest.split_once('.').unwrap_or((rest, ""));
        let found = match &here {
            Val::Dict(dict) => dict.get(key),
            Val::Object(object) if !object.is_pointer() => object.field(key.as_bytes())?,
            other => bail!("`get` cannot look for `{key}` of `{path}` in {}", other.describe()),
        };
        let holds_only_strings = here.as_dict().is_some_and(|dict| dict.kind() == DictKind::Strings);
        match (found, fallback) {
            (Some(found), _) if holds_only_strings => return Ok(found),
            (Some(found), _) => (here, rest) = (found, after),
            (None, Some(fallback)) => return Ok(fallback.clone()),
            (None, None) => {
                return Err(
                    error!("`get` finds no `{key}` for `{path}`").hint("give a default: `get PATH DEFAULT MAP`")
                );
            }
        }
    }
    Ok(here)
}

fn set_at_path(path: String, value: Val, data: Dict) -> Result<Dict> {
    let (parents, last) = path.rsplit_once('.').map_or((None, &*path), |(parents, last)| (Some(parents), last));
    let mut here = data.clone();
    for key in parents.into_iter().flat_map(|parents| parents.split('.')) {
        let Some(Val::Dict(inner)) = here.get(key) else {
            bail!("`setValueAtPath` finds no map at `{key}` of `{path}`")
        };
        here = inner;
    }
    here.insert(last, value);
    Ok(data)
}

fn variable(machine: &Machine, name: &[u8]) -> Text {
    surroundings(machine).variables.get(name).and_then(Value::as_text).cloned().unwrap_or_default()
}

fn required_variable(machine: &mut Machine, name: Text) -> Result<Text> {
    let value = variable(machine, &name);
    if value.is_empty() {
        return Err(error!("the required variable `{name}` is not set")
            .hint("set it; in Argo CD, templates see only the build variables and the Application's `plugin.env`"));
    }
    Ok(value)
}

/// Go's `os.Expand`.
fn expand_variables(text: &[u8], variable: &dyn Fn(&[u8]) -> Text) -> Vec<u8> {
    let (mut expanded, mut rest) = (Vec::new(), text);
    while let Some(at) = memchr::memchr(b'$', rest).filter(|at| at + 1 < rest.len()) {
        expanded.extend_from_slice(&rest[..at]);
        rest = &rest[at + 1..];
        let word = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        let (name, length) = match rest[0] {
            b'{' => memchr::memchr(b'}', rest).map_or((&b""[..], 1), |end| (&rest[1..end], end + 1)),
            b'*' | b'#' | b'$' | b'@' | b'!' | b'?' | b'-' | b'0'..=b'9' => (&rest[..1], 1),
            _ => (&rest[..word], word),
        };
        expanded.extend_from_slice(&if length == 0 { "$".into() } else { variable(name) });
        rest = &rest[length..];
    }
    [&expanded, rest].concat()
}

fn locate(machine: &Machine, path: &str) -> Result<TreePath> {
    surroundings(machine).scene.folder.join(&paths::clean(path))
}

fn read_folder(machine: &mut Machine, path: String) -> Result<List> {
    let files = locate(machine, &path)?.list()?.into_iter().filter(|(_, kind)| *kind != Kind::Folder);
    let files: Vec<String> = files.map(|(name, _)| paths::clean(&paths::child(&path, &name))).collect();
    Ok(if files.is_empty() { List::nil(ListKind::Strings) } else { List::strings(files) })
}

struct FolderEntry {
    name: String,
    kind: Kind,
}

impl Object for FolderEntry {
    fn type_name(&self) -> &'static str {
        "*os.unixDirent"
    }

    fn methods(&self) -> &'static [Function] {
        const METHODS: &[Function] = functions! {
            "Name" => |entry: Rc<FolderEntry>| entry.name.clone(),
            "IsDir" => |entry: Rc<FolderEntry>| entry.kind == Kind::Folder,
        };
        METHODS
    }
}

fn read_entries(machine: &mut Machine, path: String) -> Result<List> {
    let entries =
        locate(machine, &path)?.list()?.into_iter().map(|(name, kind)| Val::object(FolderEntry { name, kind }));
    Ok(List::new(ListKind::Of("[]fs.DirEntry"), entries.collect()))
}

fn from_yaml(machine: &mut Machine, text: Text) -> Result<Val> {
    machine.budget.allocated(text.len().saturating_mul(GROWTH))?;
    let verbatim = Reader::new(Dialect::Verbatim, machine.budget.limits()).first(&text).map_err(Fault::into_error)?;
    go_data::typed(&verbatim).map(|data| Val::thaw(&data))
}

/// Sprig's, which gives nil for a text that is not JSON.
fn from_json(machine: &mut Machine, text: Text) -> Result<Val> {
    machine.budget.allocated(text.len().saturating_mul(GROWTH))?;
    match json::read(&text, Numbers::Floats, machine.budget.limits()) {
        Err(error) if error.is_limit() => Err(error),
        read => Ok(Val::thaw(&read.unwrap_or_default())),
    }
}

fn expand_references(machine: &mut Machine, data: &Val) -> Result<Val> {
    let frozen = freeze(data, Encoding::Yaml, &machine.budget)?;
    let references = References { world: &*machine.world, folder: &surroundings(machine).scene.current };
    references.expand(&frozen).map(|expanded| Val::thaw(&expanded))
}

fn fetch_secret(machine: &mut Machine, reference: Text) -> Result<Val> {
    match expand_references(machine, &reference.into())? {
        text @ Val::Str(_) => Ok(text),
        other => bail!("`fetchSecretValue` found {}, not a string", other.describe()),
    }
}
