//! The user's own folders: the home, the cache, and where Helm and sops keep their configuration on each system.

use std::path::PathBuf;

use etcetera::BaseStrategy;

use super::variable;

/// The folders that this system's own conventions give, or `None` for a user without a home.
///
/// On Unix that is whoever has no `HOME`, as it is for Go's programs. The library would then ask the user database, which
/// a statically linked program cannot do safely.
fn native() -> Option<impl BaseStrategy> {
    if cfg!(unix) {
        variable("HOME")?;
    }
    etcetera::base_strategy::choose_native_strategy().ok()
}

/// A path in the user's home.
pub fn in_home(path: &str) -> Option<PathBuf> {
    Some(native()?.home_dir().join(path))
}

/// The folder for caches. Like most programs for the terminal, we use `~/.cache` on macOS too. On Windows it is
/// `%LOCALAPPDATA%`.
pub fn caches() -> Option<PathBuf> {
    let usual = || native().and_then(|_| etcetera::choose_base_strategy().ok()).map(|user| user.cache_dir());
    variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(usual)
}

/// Helm's configuration folder, as its package `helmpath` finds it.
pub fn helm_configuration() -> Option<PathBuf> {
    let parent = || variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(native()?.config_dir()));
    variable("HELM_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(parent()?.join("helm")))
}

/// The configuration folder of sops. On macOS it lies in `Application Support`, where Helm's lies in `Preferences`.
pub fn sops_configuration() -> Option<PathBuf> {
    let usual = || native().map(|user| if cfg!(target_os = "macos") { user.data_dir() } else { user.config_dir() });
    Some(variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(usual)?.join("sops"))
}
