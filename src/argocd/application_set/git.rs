//! The git generator: parameters from a repository's folders, or from its YAML and JSON files.

use std::collections::BTreeMap;

use super::Inputs;
use super::parameters::{self, normalize};
use super::substitute::Substituter;
use crate::formats::glob::{FileSearch, Glob};
use crate::formats::yaml::{Dialect, Reader};
use crate::model::{Kind, Map, Result, TreePath, Value, error, paths};
use crate::templating::Budget;
use crate::templating::cells::{Dict, List};

fn excludes(item: &Value) -> bool {
    item.dig("exclude").as_bool() == Some(true)
}

pub fn generate(generator: &Value, inputs: &Inputs<'_>, substituter: &mut Substituter) -> Result<Vec<Dict>> {
    let (directories, files) = (generator.dig("directories").items(), generator.dig("files").items());
    if directories.is_empty() && files.is_empty() {
        return Err(error!("it needs `directories` or `files`"));
    }
    let root = (inputs.git)(generator.str_at("repoURL"), generator.str_at("revision"))?.root;
    let search = FileSearch::new(inputs.world.limits());
    let budget = substituter.budget();
    let mut found = Vec::new();
    if directories.is_empty() {
        for (path, file) in find_files(&root, files, &search)? {
            (inputs.on_file)(&file);
            for content in read(&file, budget)? {
                let parameters = parameters::from_data(&content, budget)?;
                found.push((parameters, paths::dir(&path), Some(paths::base(&path).to_owned())));
            }
        }
    } else {
        found.extend(find_folders(&root, directories, &search)?.into_iter().map(|folder| (Dict::new(), folder, None)));
    }
    // A matrix searches again for each result of its first generator.
    budget.spend(search.looked_at())?;

    let mut all = Vec::new();
    for (mut parameters, folder, file) in found {
        if !substituter.uses_go_templates {
            parameters = Dict::view(parameters::flatten(&parameters, substituter.budget())?);
        }
        add_path(
            &parameters,
            &folder,
            file.as_deref(),
            generator.str_at("pathParamPrefix"),
            substituter.uses_go_templates,
        );
        substituter.add_values(generator, &parameters)?;
        all.push(parameters);
    }
    Ok(all)
}

fn add_path(parameters: &Dict, folder: &str, file: Option<&str>, prefix: &str, is_nested: bool) {
    let mut names = Vec::new();
    for (key, name) in [("basename", Some(paths::base(folder))), ("filename", file)] {
        let Some(name) = name else { continue };
        names.extend([(key.to_owned(), name.to_owned()), (format!("{key}Normalized"), normalize(name))]);
    }
    if is_nested {
        let path: Dict = names.into_iter().collect();
        path.insert("path", folder);
        path.insert("segments", List::strings(folder.split('/')));
        match prefix {
            "" => parameters.insert("path", path),
            _ => parameters.insert(prefix, Dict::from_iter([("path", path)])),
        }
        return;
    }
    let key = if prefix.is_empty() { "path".into() } else { format!("{prefix}.path") };
    parameters.insert(&key, folder);
    names.into_iter().for_each(|(part, name)| parameters.insert(format!("{key}.{part}"), name));
    folder.split('/').enumerate().for_each(|(index, segment)| parameters.insert(format!("{key}[{index}]"), segment));
}

/// The folders that an item includes and none excludes. Hidden ones are not seen, nor those that git would not keep.
fn find_folders(root: &TreePath, items: &[Value], search: &FileSearch<'_>) -> Result<Vec<String>> {
    let compile = |item: &Value| Ok((Glob::for_paths(item.str_at("path"))?, excludes(item)));
    let patterns: Vec<(Glob, bool)> = items.iter().map(compile).collect::<Result<_>>()?;
    let deepest = items.iter().map(|item| item.str_at("path").split('/').count()).max().unwrap_or(0);
    let (mut found, mut waiting) = (Vec::new(), vec![(root.clone(), 0)]);
    while let Some((folder, depth)) = waiting.pop() {
        let path = folder.below(root).unwrap_or_default();
        let matches =
            |excluded: bool| patterns.iter().any(|(glob, excludes)| *excludes == excluded && glob.matches(path));
        if depth > 0 && matches(false) && !matches(true) && holds_files(&folder, search)? {
            found.push(path.to_owned());
        }
        if depth < deepest {
            for (name, kind) in search.list(&folder)?.into_iter().rev() {
                if kind == Kind::Folder && !name.starts_with('.') {
                    waiting.push((folder.enter(&name, kind)?, depth + 1));
                }
            }
        }
    }
    Ok(found)
}

fn holds_files(folder: &TreePath, search: &FileSearch<'_>) -> Result<bool> {
    let entries = search.list(folder)?;
    let mut holds = entries.iter().any(|(_, kind)| *kind != Kind::Folder);
    for (name, kind) in entries {
        holds = holds || holds_files(&folder.enter(&name, kind)?, search)?;
    }
    Ok(holds)
}

fn find_files(root: &TreePath, items: &[Value], search: &FileSearch<'_>) -> Result<BTreeMap<String, TreePath>> {
    let mut files = BTreeMap::new();
    for item in items.iter().filter(|item| !excludes(item)) {
        files.extend(match_pathspec(root, item.str_at("path"), search)?);
    }
    for item in items.iter().filter(|item| excludes(item)) {
        for (path, _) in match_pathspec(root, item.str_at("path"), search)? {
            files.remove(&path);
        }
    }
    Ok(files)
}

/// As `git ls-files`, which Argo CD uses by default: `*` crosses `/`, and a folder stands for all that is in it.
fn match_pathspec(root: &TreePath, pathspec: &str, search: &FileSearch<'_>) -> Result<Vec<(String, TreePath)>> {
    if pathspec.starts_with([':', '/']) {
        return Err(error!("cannot use the path `{pathspec}`")
            .hint("write a pattern from the repository's root, such as `apps/*.yaml`"));
    }
    let pathspec = paths::clean(pathspec);
    let glob = Glob::of_shell(&pathspec, None)?;
    let fixed = pathspec.split(['*', '?', '[', '\\']).next().filter(|_| pathspec != ".").unwrap_or_default();
    let is_named =
        |path: &str| pathspec == "." || path.strip_prefix(&pathspec).is_some_and(|rest| rest.starts_with('/'));
    let (mut found, mut waiting) = (Vec::new(), vec![(String::new(), root.clone())]);
    while let Some((above, folder)) = waiting.pop() {
        for (name, kind) in search.list(&folder)?.into_iter().filter(|(name, _)| name != ".git") {
            let path = paths::child(&above, &name);
            if kind == Kind::Folder && (path.starts_with(fixed) || fixed.starts_with(&path)) {
                waiting.push((path, folder.enter(&name, kind)?));
            } else if kind != Kind::Folder && (glob.matches(&path) || is_named(&path)) {
                found.push((path, folder.enter(&name, kind)?));
            }
        }
    }
    Ok(found)
}

/// A file holds one set of parameters, or a list of them.
fn read(file: &TreePath, budget: &Budget) -> Result<Vec<Map>> {
    let source = file.source()?;
    budget.allocated(source.bytes.len())?;
    let content = Reader::new(Dialect::Helm, budget.limits()).first_in(&source)?;
    let as_map = |entry: &Value| match entry {
        Value::Null => Ok(Map::new()),
        Value::Map(map) => Ok(map.clone()),
        other => Err(error!("`{file}` holds {} where a map of parameters belongs", other.describe())),
    };
    content.as_list().unwrap_or(std::slice::from_ref(&content)).iter().map(as_map).collect()
}
