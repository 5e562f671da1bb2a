//! What an image's tag stands for.

use super::Content;
use super::chart_index::choose_version;
use super::lock::{Pin, Section, Wanted};
use super::registry::{Descriptor, Registry};
use crate::formats::semver::is_strict;
use crate::model::{ImageQuery, Result, error};
use crate::system::Host;

impl Host {
    pub(in crate::system) fn find_image(&self, repository: &str, query: ImageQuery<'_>) -> Result<String> {
        let wanted = match query {
            ImageQuery::Digest { tag } => Wanted::new(Section::Images, repository, tag),
            ImageQuery::Platform { digest, platform } => {
                Wanted::new(Section::Images, repository, &format!("{digest} {platform}"))
            }
            ImageQuery::HighestTag { range } => Wanted::new(Section::ImageTags, repository, range),
        };
        let at = self.sources.mirrors.of_image(repository).unwrap_or_else(|| repository.to_owned());
        let pin = self.pin(&wanted, &at, || {
            let registry = Registry::open(self, &at)?;
            match query {
                ImageQuery::Digest { tag } => Ok(Pin::of("", registry.digest_of(tag)?)),
                ImageQuery::Platform { digest, platform } => {
                    let Some(children) = registry.manifest(digest)?.manifests else { return Ok(Pin::of("", digest)) };
                    match &children.iter().filter(|child| runs_on(child, platform)).collect::<Vec<_>>()[..] {
                        [only] => Ok(Pin::of("", only.digest()?)),
                        found => Err(error!("the index has {} images for `{platform}`, not one", found.len())),
                    }
                }
                ImageQuery::HighestTag { range } => {
                    let range = kbld_range(range)?;
                    // Of `1.2.3` and `v1.2.3`, kbld takes the later in the list.
                    let tags = registry.tags()?;
                    let tags: Vec<&str> = tags.iter().rev().map(String::as_str).filter(|tag| is_release(tag)).collect();
                    Ok(Pin::of(tags[choose_version(&tags, &format!("`{repository}`"), &range)?], ""))
                }
            }
        });
        let pin = pin.map_err(|error| match error.is_outage() {
            true => error.hint("with the digests in `pattern.lock`, which `pattern lock` writes, no registry is asked"),
            false => error,
        })?;
        self.record(&wanted, pin.clone(), Content::Nothing);
        Ok(if wanted.section == Section::ImageTags { pin.version } else { pin.digest })
    }
}

/// Whether kbld counts a tag: a strict version, perhaps after a `v`, that is no prerelease.
fn is_release(tag: &str) -> bool {
    is_strict(tag.strip_prefix('v').unwrap_or(tag)) && !tag.contains('-')
}

/// One of kbld's ranges in Helm's spelling. kbld knows only comparisons with whole versions, or with `1.x` and `1.2.x`.
fn kbld_range(written: &str) -> Result<String> {
    let mut range = String::new();
    for word in written.split_whitespace() {
        let version = word.trim_start_matches(['<', '>', '=', '!']);
        let has_wildcard = version.ends_with(".x") && version.starts_with(|first: char| first.is_ascii_digit());
        if !(version.is_empty() || version == "||" || has_wildcard || is_strict(version)) {
            return Err(error!("kbld cannot read `{word}` in the range `{written}`")
                .hint("write comparisons with three numbers, such as `>=1.2.0 <2.0.0`, or `1.x`"));
        }
        let operator = match &word[..word.len() - version.len()] {
            "==" => "=",
            "!" => "!=",
            other => other,
        };
        range += &format!("{operator}{version} ");
    }
    Ok(range.trim_end().to_owned())
}

/// `platform` is `os/architecture[/variant][:os version]`; what it leaves out may be anything.
fn runs_on(image: &Descriptor, platform: &str) -> bool {
    let (parts, version) = platform.split_once(':').map_or((platform, None), |(parts, version)| (parts, Some(version)));
    let mut asked =
        ["os", "architecture", "variant"].into_iter().zip(parts.split('/')).chain(Some("os.version").zip(version));
    asked.all(|(key, value)| image.platform.get(key).is_some_and(|found| found == value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kbld_counts_only_whole_releases() {
        let tags = ["1.2.3", "v1.2.3", "1.2", "20260101", "01.2.3", "1.2.3-rc.1", "latest"];
        assert_eq!(tags.into_iter().filter(|tag| is_release(tag)).collect::<Vec<_>>(), ["1.2.3", "v1.2.3"]);
    }

    #[test]
    fn kbld_has_its_own_operators() {
        assert_eq!(kbld_range(">= 1.0.0 !1.2.3 || ==3.0.0 || 4.x").unwrap(), ">= 1.0.0 !=1.2.3 || =3.0.0 || 4.x");
        for range in ["^1.2.3", "~1.2.3", ">=1.2", ">=1.0.0, <2.0.0", "*"] {
            assert!(kbld_range(range).is_err(), "{range}");
        }
    }
}
