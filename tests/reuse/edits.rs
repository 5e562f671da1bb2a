//! Random edits of a repository, as people make them: a value changes, a line or a file goes, another comes.

use std::fs;
use std::path::Path;

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use crate::sandbox::Sandbox;

/// Names that a render looks for beside another file, whether they are there or not.
const SOUGHT_NAMES: [&str; 9] = [
    ".argocd-source.yaml",
    ".helmignore",
    "kustomization.yaml",
    "optional.yaml",
    "values.yaml",
    "values-oslo.yaml",
    "values-hub.yaml.j2",
    "values-None.yaml",
    "another.yaml",
];
const CONTENTS: [&str; 5] = [
    "helm: {parameters: [{name: text, value: overridden}]}\n",
    "text: added\nstorefront: {replicas: 7}\nweb: {replicas: 7}\n",
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: added}}\n",
    "*.yaml\n",
    "{{ broken\n",
];

pub struct Editor<'a> {
    sandbox: &'a Sandbox,
    random: ChaCha8Rng,
}

impl<'a> Editor<'a> {
    pub fn new(sandbox: &'a Sandbox, seed: u64) -> Editor<'a> {
        Editor { sandbox, random: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Makes one edit, and says what it was.
    pub fn edit(&mut self) -> String {
        let file = self.one_of(&files_below(self.sandbox.path(), ""));
        let folder = file.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
        let text = self.sandbox.read(&file);

        match self.below(10) {
            0 => {
                self.sandbox.remove(&file);
                format!("removed {file}")
            }
            1 => {
                let copy = format!("{folder}copy-of-{}", &file[folder.len()..]);
                self.sandbox.write(&copy, text);
                format!("added {copy}")
            }
            2 => {
                let added = format!("{folder}{}", self.one_of(&SOUGHT_NAMES));
                let content = self.one_of(&CONTENTS);
                self.sandbox.write(&added, content);
                format!("wrote {content:?} to {added}")
            }
            3 => {
                fs::create_dir_all(self.sandbox.path().join(format!("{folder}../empty").trim_start_matches("../")))
                    .unwrap();
                format!("added an empty folder beside {folder}")
            }
            _ => self.edit_line(&file, &text),
        }
    }

    fn edit_line(&mut self, file: &str, text: &str) -> String {
        let mut lines: Vec<String> = text.lines().map(String::from).collect();
        lines.push(String::new());
        let number = self.below(lines.len().max(2) - 1);

        let line = &lines[number];
        lines[number] = match line.rfind(|character: char| character.is_ascii_alphanumeric()) {
            // The same length leaves the file's size as it was.
            Some(last) if self.below(4) > 0 => format!("{}7{}", &line[..last], &line[last + 1..]),
            _ => String::new(),
        };
        self.sandbox.write(file, lines.join("\n"));
        format!("made {file}:{} {:?}", number + 1, lines[number])
    }
}

/// The regular files, without git's own, the manual and the golden files.
fn files_below(root: &Path, folder: &str) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root.join(folder)).unwrap().map(Result::unwrap) {
        let path = format!("{folder}{}", entry.file_name().display());
        let kind = entry.file_type().unwrap();
        if kind.is_dir() && !matches!(path.as_str(), ".git" | ".github" | "tests") {
            files.extend(files_below(root, &format!("{path}/")));
        } else if kind.is_file() && !path.ends_with(".md") {
            files.push(path);
        }
    }
    files.sort();
    files
}
