//! What an image's tag stands for.

use super::Content;
use super::chart_index::choose_version;
use super::lock::{Pin, Section, Wanted};
use super::registry::{Descriptor, Registry};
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
                    let tags = registry.tags()?;
                    let tags: Vec<&str> = tags.iter().map(String::as_str).collect();
                    Ok(Pin::of(tags[choose_version(&tags, &format!("`{repository}`"), range)?], ""))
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

/// `platform` is `os/architecture[/variant][:os version]`; what it leaves out may be anything.
fn runs_on(image: &Descriptor, platform: &str) -> bool {
    let (parts, version) = platform.split_once(':').map_or((platform, None), |(parts, version)| (parts, Some(version)));
    let mut asked =
        ["os", "architecture", "variant"].into_iter().zip(parts.split('/')).chain(Some("os.version").zip(version));
    asked.all(|(key, value)| image.platform.get(key).is_some_and(|found| found == value))
}
