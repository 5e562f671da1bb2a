//! Test cases that keep several files in one text, with the output of the real tool recorded beside them.
//! `kustomize/README.md` describes the format.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::sandbox::{Run, Sandbox, project};

const HEADER: &str = "======== ";
const REFUSED: &str = "(refused)\n";

pub struct Call {
    pub arguments: Vec<String>,
    /// What our message must hold, if the call is meant to fail.
    pub refusal: Option<String>,
}

pub struct Bundle {
    path: PathBuf,
    pub calls: Vec<Call>,
    /// Each path with its form and its text.
    files: BTreeMap<String, (String, String)>,
}

impl Bundle {
    /// The cases of a folder, chosen by their file names.
    pub fn all(folder: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Bundle> {
        let mut paths: Vec<PathBuf> =
            fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let is_case = |name: &str| name.ends_with(".txt") && !name.starts_with('_') && is_wanted(name);
        paths.retain(|path| is_case(path.file_name().unwrap().to_str().unwrap()));
        assert!(!paths.is_empty(), "no case in {folder}");
        paths.iter().map(|path| Bundle::read(path)).collect()
    }

    fn read(path: &Path) -> Bundle {
        let mut bundle = Bundle { path: path.into(), calls: Vec::new(), files: BTreeMap::new() };
        let mut current: Option<String> = None;
        for line in fs::read_to_string(path).unwrap().split_inclusive('\n') {
            if let Some(marker) = line.strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --\n")) {
                let (name, form) = marker.split_once(' ').unwrap_or((marker, ""));
                bundle.files.insert(name.into(), (form.into(), String::new()));
                current = Some(name.into());
            } else if let Some(name) = &current {
                bundle.files.get_mut(name).unwrap().1 += line;
            } else if !line.starts_with(['#', '\n']) {
                bundle.read_setting(line);
            }
        }
        if bundle.calls.is_empty() {
            bundle.calls.push(Call { arguments: Vec::new(), refusal: None });
        }
        bundle
    }

    fn read_setting(&mut self, line: &str) {
        let (key, value) = line.split_once(':').unwrap_or_default();
        let mut words = shlex::split(value).unwrap();
        match key {
            "use" => self.files.extend(Bundle::read(&self.path.with_file_name(format!("_{}.txt", words[0]))).files),
            "run" => self.calls.push(Call { arguments: words, refusal: None }),
            "refuse" => self.calls.push(Call { refusal: Some(words.remove(0)), arguments: words }),
            _ => panic!("{}: cannot read {line:?}", self.path.display()),
        }
    }

    pub fn lay_out(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        for (name, (form, text)) in &self.files {
            match form.as_str() {
                "" => sandbox.write(name, text),
                "base64" => {
                    sandbox.write(name, data_encoding::BASE64.decode(text.replace('\n', "").as_bytes()).unwrap())
                }
                "link" => {
                    let link = sandbox.path().join(name);
                    fs::create_dir_all(link.parent().unwrap()).unwrap();
                    crate::sandbox::symlink(text.trim(), link).unwrap();
                }
                _ => panic!("{}: {name} has the form {form:?}", self.path.display()),
            }
        }
        sandbox
    }

    fn recording(&self) -> PathBuf {
        self.path.with_file_name("recorded").join(self.path.file_name().unwrap())
    }

    /// Each call's title, and then its output or a note that it failed.
    fn transcript(
        &self,
        mut outcome: impl FnMut(&Sandbox, &Call) -> Result<Vec<u8>, String>,
    ) -> Result<Vec<u8>, String> {
        let (sandbox, mut transcript) = (self.lay_out(), Vec::new());
        for call in &self.calls {
            let title = if call.arguments.is_empty() { ".".into() } else { call.arguments.join(" ") };
            transcript.extend(format!("{HEADER}{title}\n").bytes());
            transcript.extend(
                outcome(&sandbox, call).map_err(|fault| format!("{}, `{title}`: {fault}", self.path.display()))?,
            );
        }
        Ok(transcript)
    }

    /// Writes down what the real tool does.
    pub fn record(&self, real: impl Fn(&Sandbox, &Call) -> Run) -> Result<(), String> {
        let transcript = self.transcript(|sandbox, call| match (real(sandbox, call), &call.refusal) {
            (Run { code: Some(0), stdout, .. }, None) => Ok(stdout),
            (Run { code: Some(0), .. }, Some(_)) => Err("the real tool does not refuse".into()),
            (_, Some(_)) => Ok(REFUSED.into()),
            (run, None) => Err(format!("the real tool fails: {}", run.stderr)),
        })?;
        fs::write(self.recording(), transcript).map_err(|error| error.to_string())
    }

    /// Fails with the first line in which `ours` differs from the recording.
    pub fn check(&self, ours: impl Fn(&Sandbox, &Call) -> Run) -> Result<(), String> {
        let transcript = self.transcript(|sandbox, call| match (ours(sandbox, call), &call.refusal) {
            (Run { code: Some(0), stdout, .. }, None) => Ok(stdout),
            (Run { code: Some(1), stdout, stderr }, Some(words)) if stdout.is_empty() && stderr.contains(words) => {
                Ok(REFUSED.into())
            }
            (run, wanted) => Err(format!("exit {:?} where the refusal is {wanted:?}: {}", run.code, run.stderr)),
        })?;
        let path = self.recording();
        let recorded = fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let lines = |text| <[u8]>::lines_with_terminator(text).chain([&b""[..]]).map(ByteSlice::as_bstr);
        match lines(&recorded).zip(lines(&transcript)).enumerate().find(|(_, (real, ours))| real != ours) {
            Some((index, (real, ours))) => {
                Err(format!("{}:{}\nreal: {real:?}\nours: {ours:?}", path.display(), index + 1))
            }
            None => Ok(()),
        }
    }
}

/// Runs every case, and then fails with all that went wrong.
pub fn assert_each(bundles: &[Bundle], test: impl Fn(&Bundle) -> Result<(), String>) {
    let failures: Vec<String> = bundles.iter().filter_map(|bundle| test(bundle).err()).collect();
    assert!(failures.is_empty(), "{} cases fail:\n\n{}", failures.len(), failures.join("\n\n"));
}
