//! The methods of Helm's built-in maps and lists: `.Values`, `.Files` and `.Capabilities.APIVersions`.

use data_encoding::BASE64;

use super::serialize::to_yaml;
use super::signature::FromVal;
use super::{Function, functions};
use crate::formats::glob::Glob;
use crate::formats::yaml;
use crate::model::{Result, Text, bail, error, paths};
use crate::templating::Machine;
use crate::templating::cells::{Dict, DictKind, List, ListKind, Val};

pub fn methods(receiver: &Val) -> &'static [Function] {
    match receiver {
        Val::Dict(dict) => match dict.kind() {
            DictKind::Values(_) => VALUES,
            DictKind::Files => FILES,
            _ => &[],
        },
        Val::List(list) if matches!(list.kind(), ListKind::Versions(_)) => VERSIONS,
        Val::Int(_, int_type) => int_type.methods,
        Val::Object(object) => object.methods(),
        _ => &[],
    }
}

/// A method hides a key of its name.
#[inline]
pub fn method(receiver: &Val, name: &[u8]) -> Option<&'static Function> {
    if !name[0].is_ascii_uppercase() {
        return None;
    }
    methods(receiver).iter().find(|method| method.is_named(name))
}

const VALUES: &[Function] = functions! {
    "AsMap" => |values: Dict| if values.len() == 0 { Dict::new() } else { values },
    "Table" => |machine: &mut Machine, values: Dict, path: String| {
        table(values, &path).map(|found| found.as_kind(DictKind::Values(machine.helm)))
    },
    "PathValue" => path_value,
    "YAML" => |machine: &mut Machine, values: Val| {
        to_yaml(&machine.budget, &values, yaml::Emitter::Kubernetes)?.map(|text| [&text[..], b"\n"].concat())
    },
};

fn table(values: Dict, path: &str) -> Result<Dict> {
    path.split('.').try_fold(values, |here, key| match here.get(key) {
        Some(Val::Dict(inner)) => Ok(inner),
        _ => bail!("`{key}` in `{path}` is not a map"),
    })
}

fn path_value(values: Dict, path: String) -> Result<Val> {
    let (parent, key) = match path.rsplit_once('.') {
        Some((parent, key)) => (table(values, parent)?, key),
        None => (values, path.as_str()),
    };
    parent.get(key).filter(|found| found.as_dict().is_none()).ok_or_else(|| error!("`{path}` is not a value"))
}

const VERSIONS: &[Function] = functions! {
    "Has" => |versions: List, wanted: Text| versions.contains_string(&wanted),
};

const FILES: &[Function] = functions! {
    "Get" => |files: Files, name: Text| files.get(&name).unwrap_or_default(),
    "GetBytes" => |files: Files, name: Text| Val::Bytes(files.get(&name).unwrap_or_default()),
    "Glob" => Files::glob,
    "Lines" => Files::lines,
    "AsConfig" => |machine: &mut Machine, files: Files| files.by_base_name(machine, Text::clone),
    "AsSecrets" => |machine: &mut Machine, files: Files| files.by_base_name(machine, |bytes| BASE64.encode(bytes).into()),
};

struct Files(Dict);

impl FromVal for Files {
    const WANTED: &'static str = "a set of files";

    fn from_val(value: Val, _: bool) -> Result<Self, Val> {
        if let Val::Dict(dict) = value { Ok(Files(dict)) } else { Err(value) }
    }
}

impl Files {
    fn get(&self, name: &[u8]) -> Option<Text> {
        if let Val::Bytes(bytes) = self.0.get(name)? { Some(bytes) } else { None }
    }

    /// A bad pattern matches every file, as in Helm.
    fn glob(machine: &mut Machine, files: Files, pattern: String) -> Result<Dict> {
        machine.budget.spend(files.0.len() * (pattern.len() + 1))?;
        let glob = Glob::as_gobwas(&pattern, Some('/')).ok();
        let matching = files
            .0
            .entries()
            .into_iter()
            .filter(|(name, _)| glob.as_ref().is_none_or(|glob| glob.matches(&name.lossy())));
        Ok(matching.collect::<Dict>().as_kind(DictKind::Files))
    }

    fn lines(files: Files, name: Text) -> Result<List> {
        match files.get(&name) {
            None => Ok(List::strings([""; 0])),
            Some(bytes) if bytes.is_empty() => bail!("`.Files.Lines` fails in Helm on an empty file, such as `{name}`"),
            Some(bytes) => Ok(List::strings(bytes.strip_suffix(b"\n").unwrap_or(&bytes).split(|byte| *byte == b'\n'))),
        }
    }

    fn by_base_name(&self, machine: &Machine, encode: fn(&Text) -> Text) -> Result<Vec<u8>> {
        let entry = |(name, _): (Text, Val)| {
            (Text::from(paths::base(&name.lossy())), encode(&self.get(&name).unwrap_or_default()))
        };
        let entries: Dict = self.0.sorted_entries().into_iter().map(entry).collect();
        Ok(to_yaml(&machine.budget, &entries.into(), yaml::Emitter::Kubernetes)?.unwrap_or_default())
    }
}
