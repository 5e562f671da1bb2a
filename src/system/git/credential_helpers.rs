//! Asks the credential helpers that the user's own git configuration names. A repository's `.git/config` is not read.

use std::path::{Path, PathBuf};

use git2::Config;

use crate::model::{Result, error};
use crate::system::environment::is_on;
use crate::system::http::Address;
use crate::system::sources::{Login, covers};
use crate::system::{helper, in_home, variable};

/// The `credential.*` settings that apply to one address.
#[derive(Default)]
struct Settings {
    helpers: Vec<String>,
    username: Option<String>,
    sends_path: bool,
}

/// The login for a repository, from the first helper that knows one.
pub fn login_for(repository: &Address) -> Result<Option<Login>> {
    let settings = Settings::for_address(repository)?;
    let origin = &repository.origin;
    let written_user =
        repository.login().map(String::from_utf8_lossy).filter(|login| !login.contains([':', '\n', '\r']));
    let mut username = written_user.map(String::from).or(settings.username);

    for name in &settings.helpers {
        let mut question = format!("protocol={}\nhost={origin}\n", if origin.is_secure { "https" } else { "http" });
        if settings.sends_path {
            question += &format!("path={}\n", &repository.path()[1..]);
        }
        if let Some(username) = &username {
            question += &format!("username={username}\n");
        }

        // As in git, a helper that fails has no login, and the next is asked.
        let output = helper::run(&mut command_for(name), Some(format!("{question}\n").as_bytes()))?;
        let answer = String::from_utf8_lossy(&output.text);
        let field =
            |key: &str| answer.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.to_owned()));
        username = field("username").or(username);
        if let Some(password) = field("password") {
            return Ok(Some(Login { username: username.unwrap_or_default(), password }));
        }
    }
    Ok(None)
}

/// git's three ways to name a helper: a line for the shell, a program's path, or the end of `git credential-NAME`.
fn command_for(name: &str) -> std::process::Command {
    let line = match name.strip_prefix('!') {
        Some(line) => format!("{line} get"),
        None if Path::new(name).is_absolute() => format!("{name} get"),
        None => format!("git credential-{name} get"),
    };
    let mut command = helper::command_line(&line);
    command.env("GIT_TERMINAL_PROMPT", "0");
    command
}

impl Settings {
    fn for_address(address: &Address) -> Result<Settings> {
        let mut settings = Settings::default();
        for file in configuration_files().into_iter().filter(|file| file.is_file()) {
            let read = Config::open(&file).and_then(|config| {
                config.entries(None)?.for_each(|entry| {
                    let value =
                        if entry.has_value() { String::from_utf8_lossy(entry.value_bytes()) } else { "true".into() };
                    settings.add(&String::from_utf8_lossy(entry.name_bytes()), &value, address);
                })
            });
            // libgit2's message names the line and does not quote it.
            read.map_err(|cause| error!("cannot read `{}`: {}", file.display(), cause.message()))?;
        }
        Ok(settings)
    }

    /// Takes `credential.KEY`, and `credential.URL.KEY` if the address lies at or below that URL.
    fn add(&mut self, name: &str, value: &str, address: &Address) {
        let Some(rest) = name.strip_prefix("credential.") else { return };
        let key = match rest.rsplit_once('.') {
            Some((scope, key)) if covers(&without_wildcard(scope, address), address) => key,
            Some(_) => return,
            None => rest,
        };
        match key {
            "helper" if value.is_empty() => self.helpers.clear(),
            "helper" => self.helpers.push(value.to_owned()),
            "username" => self.username = Some(value.to_owned()),
            "usehttppath" => self.sends_path = Config::parse_bool(value).unwrap_or(false),
            _ => {}
        }
    }
}

/// In `https://*.example.com`, the star stands for one part of the host's name.
fn without_wildcard(scope: &str, address: &Address) -> String {
    let first_part = address.origin.host.split('.').next().unwrap_or_default();
    scope.replacen("://*.", &format!("://{first_part}."), 1)
}

/// The system's file and the user's, in the order in which git reads them.
fn configuration_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    if !is_on("GIT_CONFIG_NOSYSTEM") {
        files.extend(variable("GIT_CONFIG_SYSTEM").map(PathBuf::from).or_else(|| Config::find_system().ok()));
    }
    match variable("GIT_CONFIG_GLOBAL") {
        Some(file) => files.push(file.into()),
        None => {
            let folder = variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| in_home(".config"));
            files.extend(folder.map(|folder| folder.join("git/config")));
            files.extend(in_home(".gitconfig"));
        }
    }
    files
}
