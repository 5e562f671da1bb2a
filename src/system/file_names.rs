//! What a file's name means to the operating system.
//!
//! Names come from repositories and servers, and Argo CD reads them on Linux, where only `/` is special. Windows and
//! macOS read more into a name, and that must lead neither out of a folder nor into `.git`.

use std::path::{Component, MAIN_SEPARATOR, Path, Prefix};

/// Windows opens a device for these names in every folder, with any extension.
const DEVICES: [&str; 6] = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"];
/// The same for these with one digit after them.
const NUMBERED_DEVICES: [&str; 2] = ["COM", "LPT"];

/// Whether this system takes `name` for one entry of a folder, and for nothing else.
pub fn is_plain(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']) && (!cfg!(windows) || is_plain_on_windows(name))
}

/// On Windows a backslash separates folders, a colon names a drive or a stream, and final dots and spaces are dropped.
fn is_plain_on_windows(name: &str) -> bool {
    let is_special = |character: char| character.is_ascii_control() || r#"\:*?"<>|"#.contains(character);
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_uppercase();
    let without_digit = stem.strip_suffix(|last: char| last.is_ascii_digit() || "¹²³".contains(last));
    let is_device = DEVICES.contains(&&*stem) || without_digit.is_some_and(|start| NUMBERED_DEVICES.contains(&start));
    !name.contains(is_special) && !name.ends_with(['.', ' ']) && !is_device
}

/// Whether `name` opens `.git` on some file system. That folder is no part of a repository's content, and can hold a CI
/// job's token.
///
/// Case may be ignored, Windows knows the folder by the short name `GIT~1` too, and HFS+ skips some invisible characters.
pub fn is_git_folder(name: &str) -> bool {
    let is_skipped = |character: &char| matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let seen = name.chars().filter(|character| !is_skipped(character)).map(|character| character.to_ascii_lowercase());
    seen.eq(".git".chars()) || name.eq_ignore_ascii_case("git~1")
}

/// Whether we may make a file or a folder of this name. A backslash is refused everywhere, so that what we write can be
/// checked out on Windows.
pub fn can_be_written(name: &str) -> bool {
    is_plain(name) && !is_git_folder(name) && !name.contains('\\')
}

/// A path of this system as text with `/` between its parts, which is how trees and messages write it.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Turns a path that the user typed into one that can be joined to [`current_folder`](super::disk::current_folder).
///
/// Only Windows needs it: `.\chart` becomes `./chart`, and `C:\work\chart` becomes `/work/chart`. A URL stays as it is.
pub fn typed_path(typed: &str) -> Result<String, String> {
    let Some(Component::Prefix(drive)) = Path::new(typed).components().next() else {
        return Ok(with_slashes(Path::new(typed)));
    };

    let current = std::env::current_dir().map_err(|cause| format!("cannot find the current folder: {cause}"))?;
    let is_current = |other: Prefix| drive.kind() == other;
    if !matches!(current.components().next(), Some(Component::Prefix(other)) if is_current(other.kind())) {
        return Err("it is not on the drive of the current folder; run the command from a folder on that drive".into());
    }
    Ok(with_slashes(Path::new(&typed[drive.as_os_str().len()..])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_reads_more_than_a_name_into_these() {
        let paths = [r"..\..\secret", r"C:\secret", "C:", "C:secret", r"\\host\share", r"a\b", "values.yaml:stream"];
        let trimmed = [".git.", ".git ", ".. ", "...", "values.yaml."];
        let devices = ["NUL", "con", "aux.yaml", "Com1.tar.gz", "LPT²", "nul .txt", "CONIN$"];
        for name in paths.iter().chain(&trimmed).chain(&devices).chain(&["*.yaml", "a\tb"]) {
            assert!(!is_plain_on_windows(name), "{name}");
            assert_eq!(is_plain(name), !cfg!(windows), "{name}");
        }
        for name in ["values.yaml", ".helmignore", "console.yaml", "com", "com10", "my café", "a..b"] {
            assert!(is_plain_on_windows(name) && can_be_written(name), "{name}");
        }
    }

    #[test]
    fn the_git_folder_is_known_by_each_of_its_names() {
        for name in [".git", ".GIT", "GIT~1", ".g\u{200c}it", "\u{feff}.Git"] {
            assert!(is_git_folder(name) && !can_be_written(name), "{name}");
        }
        for name in [".github", ".gitignore", "git", "a.git"] {
            assert!(!is_git_folder(name), "{name}");
        }
    }
}
