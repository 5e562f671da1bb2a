//! What `~/.ssh/config` says about one host. As in OpenSSH, the first value of a keyword counts.

use std::path::{Path, PathBuf};

use super::{fits, matches};
use crate::model::{Result, bail, error};
use crate::system::{disk, in_home};

/// As many as OpenSSH allows.
const DEEPEST_INCLUDE: usize = 16;
/// These lead the connection through another program or host.
const DETOURS: [&str; 2] = ["ProxyCommand", "ProxyJump"];
/// These decide which server is contacted, and as whom.
const DECIDING: [&str; 6] = ["hostname", "port", "user", "hostkeyalias", "proxycommand", "proxyjump"];

/// The lines that apply to one host, in the order of the file.
#[derive(Default)]
pub(super) struct Config {
    lines: Vec<Line>,
}

struct Line {
    /// In lower case.
    keyword: String,
    words: Vec<String>,
    /// As `file:line`.
    place: String,
}

/// Whether the lines of a `Host` or `Match` block apply.
#[derive(Clone)]
enum Scope {
    Applies,
    Other,
    /// The block has this condition, which we cannot evaluate.
    Unknown(String),
}

impl Config {
    /// Fails if the connection would have to take a way that only `ssh` can.
    pub fn for_host(alias: &str) -> Result<Config> {
        let mut config = Config::default();
        if let Some(file) = in_home(".ssh/config") {
            config.read(&file, alias, &Scope::Applies, 0)?;
        }

        for keyword in DETOURS {
            if let Some(line) = config.line(&keyword.to_lowercase()).filter(|line| line.words[0] != "none") {
                return Err(error!("`{keyword}` in `{}` is not supported", line.place)
                    .hint("use the repository's HTTPS address, which can go through `HTTPS_PROXY`"));
            }
        }
        Ok(config)
    }

    /// The first word of a keyword's first line.
    pub fn first(&self, keyword: &str) -> Option<&str> {
        Some(&self.line(keyword)?.words[0])
    }

    /// All the words of a keyword's first line.
    pub fn words(&self, keyword: &str) -> Option<&[String]> {
        Some(&self.line(keyword)?.words)
    }

    /// The first word of each line, for a keyword whose lines add up.
    pub fn all(&self, keyword: &str) -> Vec<&str> {
        self.lines.iter().filter(|line| line.keyword == keyword).map(|line| &*line.words[0]).collect()
    }

    /// The host that is contacted for an alias.
    pub fn host_name(&self, alias: &str) -> String {
        self.first("hostname").map_or(alias.to_owned(), |name| name.replace("%h", alias).to_lowercase())
    }

    fn line(&self, keyword: &str) -> Option<&Line> {
        self.lines.iter().find(|line| line.keyword == keyword)
    }

    /// `outer` is the scope of the `Include` line, which also bounds every block of the file.
    fn read(&mut self, file: &Path, alias: &str, outer: &Scope, depth: usize) -> Result<()> {
        if depth > DEEPEST_INCLUDE {
            bail!("`{}` is included more than {DEEPEST_INCLUDE} levels deep", file.display());
        }
        let Some(bytes) = file.is_file().then(|| disk::read_if_present(file)).transpose()?.flatten() else {
            return Ok(());
        };

        let within_outer = |scope: Scope| if let Scope::Applies = scope { outer.clone() } else { scope };
        let mut scope = outer.clone();
        for (index, text) in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().enumerate() {
            let Some((keyword, words)) = split_line(text) else { continue };
            let place = format!("{}:{}", file.display(), index + 1);
            match (&*keyword, &scope) {
                ("host", _) if fits(words.iter().map(String::as_str), alias) => scope = outer.clone(),
                ("host", _) => scope = Scope::Other,
                ("match", _) => scope = within_outer(self.evaluate(&words, alias)),
                (_, Scope::Other) => {}
                ("include", _) => {
                    for included in words.iter().flat_map(|pattern| included_files(pattern)) {
                        self.read(&included, alias, &scope, depth + 1)?;
                    }
                }
                (_, Scope::Applies) => self.lines.push(Line { keyword, words, place }),
                (_, Scope::Unknown(condition)) if DECIDING.contains(&&*keyword) && self.line(&keyword).is_none() => {
                    return Err(error!("`Match {condition}` is not supported, and `{place}` depends on it")
                        .hint("give this host a `Host` block above it"));
                }
                (_, Scope::Unknown(_)) => {}
            }
        }
        Ok(())
    }

    /// The scope of a `Match` line, all of whose conditions must hold.
    fn evaluate(&self, words: &[String], alias: &str) -> Scope {
        let mut scope = Scope::Applies;
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let condition = word.trim_start_matches('!').to_lowercase();
            let mut patterns = || words.next().map_or("", String::as_str).split(',');
            let holds = match &*condition {
                "all" | "final" => true,
                "canonical" => false,
                "host" => fits(patterns(), &self.host_name(alias)),
                "originalhost" => fits(patterns(), alias),
                _ => {
                    words.next();
                    scope = Scope::Unknown(condition);
                    continue;
                }
            };
            if holds == word.starts_with('!') {
                return Scope::Other;
            }
        }
        scope
    }
}

/// A line's keyword in lower case, and at least one word. A word may stand in quotes, and `=` may follow the keyword.
fn split_line(text: &str) -> Option<(String, Vec<String>)> {
    let (keyword, rest) = text.trim().split_once([' ', '\t', '=']).filter(|(keyword, _)| !keyword.starts_with('#'))?;
    let mut rest = rest.trim_start().trim_start_matches('=').trim_start();

    let mut words = Vec::new();
    while !rest.is_empty() && !rest.starts_with('#') {
        let (word, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => rest.split_once([' ', '\t']).unwrap_or((rest, "")),
        };
        words.push(word.to_owned());
        rest = after.trim_start();
    }
    (!words.is_empty()).then(|| (keyword.to_lowercase(), words))
}

/// The files that an `Include` names, in order. A relative path starts in `~/.ssh`, and its last part may be a pattern.
fn included_files(written: &str) -> Vec<PathBuf> {
    let home = in_home("").unwrap_or_default();
    let path = written.strip_prefix("~/").map_or_else(|| home.join(".ssh").join(written), |rest| home.join(rest));
    let (Some(folder), Some(pattern)) = (path.parent(), path.file_name()) else { return Vec::new() };

    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let fitting = entries.filter(|entry| matches(&pattern.to_string_lossy(), &entry.file_name().to_string_lossy()));
    let mut files: Vec<PathBuf> = fitting.map(|entry| entry.path()).collect();
    files.sort();
    files
}
