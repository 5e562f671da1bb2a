//! Credential helpers, which the user's own configuration names for Kubernetes, Docker, git or AWS. They are the
//! only programs that we start.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::model::{Result, bail, error};

/// Long enough for a person to log in through a browser.
const PATIENCE: Duration = Duration::from_secs(120);
const MOST_BYTES: u64 = 1 << 20;

pub struct Output {
    program: String,
    pub is_success: bool,
    pub text: Vec<u8>,
}

/// Whether a folder of `PATH` holds the program.
pub fn is_installed(program: &str) -> bool {
    let file = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    std::env::var_os("PATH").is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join(&file).is_file()))
}

/// A helper that its configuration gives as a line for the shell. Plain words need no shell, and an image may have none.
pub fn command_line(line: &str) -> Command {
    let is_plain = !line.contains(|one| "|&;<>()$`\\\"'*?[#~\n".contains(one));
    let mut words = line.split_whitespace();
    match words.next().filter(|program| is_plain && !program.contains('=')) {
        Some(program) => {
            let mut command = Command::new(program);
            command.args(words);
            command
        }
        None => {
            let mut command = Command::new(if cfg!(unix) { "/bin/sh" } else { "sh" });
            command.args(["-c", line]);
            command
        }
    }
}

/// Runs a helper with this input. The helper's own messages go to our standard error.
pub fn run(command: &mut Command, input: Option<&[u8]>) -> Result<Output> {
    let program = command.get_program().display().to_string();
    let failed = |cause: std::io::Error| error!("cannot run the credential helper `{program}`: {cause}");
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    let mut child = command.stdin(stdin).stdout(Stdio::piped()).spawn().map_err(failed)?;
    if let Some((mut pipe, input)) = child.stdin.take().zip(input) {
        // A helper need not read it; its status tells how it went.
        pipe.write_all(input).ok();
    }
    let (pipe, (sender, receiver)) = (child.stdout.take().expect("it was asked for"), mpsc::channel());
    std::thread::spawn(move || {
        let mut text = Vec::new();
        sender.send(pipe.take(MOST_BYTES).read_to_end(&mut text).map(|_| text))
    });
    let Ok(text) = receiver.recv_timeout(PATIENCE) else {
        child.kill().and_then(|()| child.wait()).map_err(failed)?;
        bail!("the credential helper `{program}` gave no answer in {} s", PATIENCE.as_secs());
    };
    let (text, is_success) = (text.map_err(failed)?, child.wait().map_err(failed)?.success());
    Ok(Output { program, is_success, text })
}

impl Output {
    /// No error repeats the output, which is a secret.
    pub fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        if !self.is_success {
            bail!("the credential helper `{}` failed", self.program);
        }
        let parsed = serde_json::from_slice(&self.text);
        parsed.map_err(|_| error!("the credential helper `{}` did not print the expected JSON", self.program))
    }
}
