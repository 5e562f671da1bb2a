//! The profiles in `~/.aws/config` and `~/.aws/credentials`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::model::{Result, error};
use crate::system::{disk, in_home, variable};

/// The settings of one section. One that is indented below another is kept as `outer.inner`.
#[derive(Default)]
pub(super) struct Profile(BTreeMap<String, String>);

static EMPTY: Profile = Profile(BTreeMap::new());

impl Profile {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }
}

/// By the section's kind and name, as in `profile work`.
pub(super) struct Profiles(BTreeMap<String, Profile>);

impl Profiles {
    /// Reads both files. For a setting that both have, `credentials` wins.
    pub fn read() -> Result<Profiles> {
        let mut profiles = Profiles(BTreeMap::new());
        for (name, usual) in [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")] {
            let Some(file) = variable(name).map(PathBuf::from).or_else(|| in_home(usual)).filter(|file| file.is_file())
            else {
                continue;
            };
            let bytes = disk::read_if_present(&file)?.unwrap_or_default();
            profiles.add(&String::from_utf8_lossy(&bytes), usual.ends_with("credentials"));
        }
        Ok(profiles)
    }

    /// `has_bare_names` is for the file whose sections are written without `profile`.
    fn add(&mut self, text: &str, has_bare_names: bool) {
        let mut section = String::new();
        let mut outer_key = None;
        for line in text.trim_start_matches('\u{feff}').lines() {
            let content = [" #", " ;", "\t#", "\t;"]
                .iter()
                .fold(line, |line, mark| line.split(mark).next().unwrap_or(line))
                .trim();
            if let Some((header, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let header = header.split_whitespace().collect::<Vec<_>>().join(" ").replace('"', "");
                section = if has_bare_names || header == "default" { format!("profile {header}") } else { header };
                self.0.entry(section.clone()).or_default();
                outer_key = None;
                continue;
            }
            let Some((key, value)) = content.split_once('=').filter(|_| !content.starts_with(['#', ';'])) else {
                continue;
            };
            let mut key = key.trim().to_lowercase();
            match &outer_key {
                Some(outer) if line.starts_with([' ', '\t']) => key = format!("{outer}.{key}"),
                _ => outer_key = value.trim().is_empty().then(|| key.clone()),
            }
            self.0.entry(section.clone()).or_default().0.insert(key, value.trim().to_owned());
        }
    }

    /// The profile of this name. With no name it is that of `AWS_PROFILE`, or else the default one, which may be absent.
    pub fn chosen(&self, name: &str) -> Result<&Profile> {
        let in_variables = || ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"].into_iter().find_map(variable);
        let name = Some(name.to_owned())
            .filter(|name| !name.is_empty())
            .or_else(in_variables)
            .unwrap_or_else(|| "default".into());
        match self.0.get(&format!("profile {name}")) {
            Some(profile) => Ok(profile),
            None if name == "default" => Ok(&EMPTY),
            None => Err(error!("there is no AWS profile `{name}`").hint("add it to `~/.aws/config`")),
        }
    }

    /// The endpoint for one service, from the `services` section that a profile names.
    pub fn endpoint_of_service(&self, profile: &Profile, service: &str) -> Option<&str> {
        self.0.get(&format!("services {}", profile.get("services")?))?.get(&format!("{service}.endpoint_url"))
    }
}
