//! A scratch folder to lay files out in, and the program run there with nothing of the user's around it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::Value;

pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The program in `folder`, with an empty `PATH`, no home and no variables.
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pattern"));
    command.current_dir(folder).env_clear().env("PATH", "").env("TZ", "UTC").stdin(Stdio::null());
    // Without these, a program on Windows has no network and no folder for temporary files.
    if cfg!(windows) {
        command.envs(["SystemRoot", "TMP"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    }
    command
}

pub fn run<S: AsRef<OsStr>>(command: &mut Command, arguments: impl IntoIterator<Item = S>) -> Run {
    let output = command.args(arguments).output().unwrap();
    Run { code: output.status.code(), stdout: output.stdout, stderr: String::from_utf8_lossy(&output.stderr).into() }
}

/// Runs a command line, split as a shell would. Leading `NAME=value` words are variables.
pub fn run_in(folder: &Path, line: &str) -> Run {
    run_words(&mut command(folder), &shlex::split(line).unwrap())
}

pub fn run_words(command: &mut Command, words: &[String]) -> Run {
    let is_variable = |word: &&String| word.starts_with(|first: char| first.is_ascii_uppercase()) && word.contains('=');
    let (variables, arguments) = words.split_at(words.iter().take_while(is_variable).count());
    run(command.envs(variables.iter().filter_map(|word| word.split_once('='))), arguments)
}

/// Commits all that the folder holds, in a new git repository if it is none yet.
pub fn commit_all(folder: &Path) {
    let repository = git2::Repository::init(folder).unwrap();
    let mut index = repository.index().unwrap();
    index.add_all(["*"], git2::IndexAddOption::DEFAULT, None).unwrap();
    index.write().unwrap();
    let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
    let author = git2::Signature::now("test", "test@example.com").unwrap();
    let parent = repository.head().and_then(|head| head.peel_to_commit()).ok();
    repository.commit(Some("HEAD"), &author, &author, "Change", &tree, &Vec::from_iter(&parent)).unwrap();
}

/// Makes a symbolic link. Windows has two kinds, and allows them only to administrators and in developer mode.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    {
        use std::os::windows::fs::{symlink_dir, symlink_file};
        let target: PathBuf = target.as_ref().components().collect();
        let is_folder = link.as_ref().with_file_name("").join(&target).is_dir();
        if is_folder { symlink_dir(target, link) } else { symlink_file(target, link) }
    }
}

/// A path for a command line that is split as a shell would, where Windows' backslashes would be lost.
pub fn slashed(path: &Path) -> String {
    path.to_str().unwrap().replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn objects(stream: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(stream).map(|document| Value::deserialize(document).unwrap());
    documents.filter(|object| !object.is_null()).collect()
}

/// Order, comments and layout are no part of the comparison.
pub fn as_sorted_json(run: Run) -> Run {
    let line = |mut object: Value| {
        object.sort_all_objects();
        format!("{object}\n")
    };
    let mut lines: Vec<String> = objects(&String::from_utf8_lossy(&run.stdout)).into_iter().map(line).collect();
    lines.sort();
    Run { stdout: lines.concat().into(), ..run }
}

/// The files as a `.tgz`, with headers of one tar dialect.
pub fn packed(new_header: fn() -> tar::Header, files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, text) in files {
        let mut header = new_header();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap())
    }

    pub fn with(files: &[(&str, &str)]) -> Sandbox {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(path, text)| sandbox.write(path, text));
        sandbox
    }

    /// With the files of one of the project's folders.
    pub fn copy_of(folder: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        let mut waiting = vec![String::new()];
        while let Some(inner) = waiting.pop() {
            for entry in fs::read_dir(project(folder).join(&inner)).unwrap().map(Result::unwrap) {
                let path = format!("{inner}{}", entry.file_name().display());
                match entry.path().is_dir() {
                    true => waiting.push(path + "/"),
                    false => sandbox.write(&path, fs::read(entry.path()).unwrap()),
                }
            }
        }
        sandbox
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path().join(path)).unwrap()
    }

    /// Replaces text that the file must hold.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}");
        self.write(path, text.replace(old, new));
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path().join(path)).unwrap();
    }

    pub fn run(&self, line: &str) -> Run {
        run_in(self.path(), line)
    }
}

impl Run {
    /// The output of a run that must have succeeded.
    #[track_caller]
    pub fn output(&self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        String::from_utf8_lossy(&self.stdout).into()
    }

    /// The output of a `diff` or a `test` that must have found a difference.
    #[track_caller]
    pub fn differences(&self) -> String {
        assert!(self.code == Some(1) && !self.stdout.is_empty(), "{self:?}");
        String::from_utf8(self.stdout.clone()).unwrap()
    }

    /// Asserts a clean failure whose message holds each of `words`.
    #[track_caller]
    pub fn refused(&self, words: &[&str]) {
        assert_eq!((self.code, String::from_utf8_lossy(&self.stdout).as_ref()), (Some(1), ""), "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "the message lacks {word:?}:\n{}", self.stderr);
        }
    }

    /// The objects in the output of a run that must have succeeded.
    #[track_caller]
    pub fn objects(&self) -> Vec<Value> {
        objects(&self.output())
    }

    /// Each object as `KIND/NAME`.
    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        self.objects().iter().map(|object| text(&object["kind"]) + "/" + &text(&object["metadata"]["name"])).collect()
    }
}

/// Runs each `sh` block of a page in a shell, from the project's root.
pub fn run_page(page: &str) -> Vec<Run> {
    run_page_with(page, "")
}

/// The same, with more folders of programs, as in `PATH`.
pub fn run_page_with(page: &str, programs: &str) -> Vec<Run> {
    let (text, program) = (fs::read_to_string(project(page)).unwrap(), Path::new(env!("CARGO_BIN_EXE_pattern")));
    let path = format!("{}:{programs}", program.parent().unwrap().display());
    let run_block = |rest: &str| {
        let mut shell = Command::new("/bin/sh");
        shell.current_dir(project("")).env_clear().env("PATH", path.trim_end_matches(':'));
        run(&mut shell, ["-ec", rest.split("```").next().unwrap()])
    };
    text.split("```sh\n").skip(1).map(run_block).collect()
}
