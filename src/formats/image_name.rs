//! The names of container images, as go-containerregistry reads and completes them.

use crate::model::{Result, error};

const DOCKER_HUB: &str = "index.docker.io";

#[derive(Debug, PartialEq)]
pub struct ImageName<'a> {
    /// With its registry, such as `index.docker.io/library/nginx`.
    pub repository: String,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl ImageName<'_> {
    pub fn parse(text: &str) -> Result<ImageName<'_>> {
        let (name, tag, digest) = split(text);
        let (registry, path) = match name.split_once('/').filter(|(first, _)| first.contains(['.', ':'])) {
            None => (DOCKER_HUB, name),
            Some(("docker.io", path)) => (DOCKER_HUB, path),
            Some(parts) => parts,
        };
        let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let is_valid = is_repository_path(path)
            && consists_of(registry, b"-.:[]_")
            && tag.is_none_or(|tag| tag.len() <= 128)
            && digest.is_none_or(|digest| digest.strip_prefix("sha256:").is_some_and(is_hex));
        let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        let name = is_valid.then(|| ImageName { repository: format!("{registry}/{library}{path}"), tag, digest });
        name.ok_or_else(|| error!("this is not the name of an image"))
    }
}

/// The name as it is written, its tag and its digest.
pub fn split(text: &str) -> (&str, Option<&str>, Option<&str>) {
    let (tagged, digest) = text.split_once('@').map_or((text, None), |(tagged, digest)| (tagged, Some(digest)));
    match tagged.rsplit_once(':').filter(|(_, tag)| consists_of(tag, b"-._")) {
        Some((name, tag)) => (name, Some(tag), digest),
        None => (tagged, None, digest),
    }
}

pub fn is_repository_path(path: &str) -> bool {
    let is_step = |step: &str| consists_of(step, b"-._") && !step.starts_with('.');
    path.len() <= 255 && !path.bytes().any(|byte| byte.is_ascii_uppercase()) && path.split('/').all(is_step)
}

fn consists_of(text: &str, punctuation: &[u8]) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_completed() {
        for (text, repository, tag) in [
            ("nginx", "index.docker.io/library/nginx", None),
            ("docker.io/nginx:1.27", "index.docker.io/library/nginx", Some("1.27")),
            ("team/app:V_1", "index.docker.io/team/app", Some("V_1")),
            ("localhost:5000/app", "localhost:5000/app", None),
            ("quay.io/app:1", "quay.io/app", Some("1")),
        ] {
            assert_eq!(ImageName::parse(text).unwrap(), ImageName { repository: repository.into(), tag, digest: None });
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "App", "a b", "app:", "a.example/../b", "app@sha256:12", "https://a.example/b", "a//b"] {
            assert!(ImageName::parse(text).is_err(), "{text}");
        }
    }
}
