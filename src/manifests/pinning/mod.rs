//! Turns images' tags into digests, with kbld's rules, configuration and annotation.

mod config;
mod search;

use self::config::{Config, Platform};
use self::search::Search;
use super::documents::Document;
use crate::formats::image_name::ImageName;
use crate::formats::yaml::{self, Emitter};
use crate::model::{Error, FastMap, ImageQuery, Map, OrderedMap, Result, Text, Value, World, error, parallel};

const ANNOTATION: &str = "kbld.k14s.io/images";

struct Pinned {
    name: String,
    /// How it came about, in the annotation's terms.
    origins: Vec<Value>,
}

/// The objects with their images pinned, without kbld's own documents.
pub fn pin_images(documents: &[Document], world: &dyn World) -> Result<Vec<Document>> {
    let (limits, mut config, mut objects) = (world.limits(), Config::default(), Vec::new());
    for document in documents {
        let whole = document.object(limits)?;
        let items = whole.dig("items").as_list().unwrap_or(std::slice::from_ref(&whole));
        for object in items.iter().filter(|object| !object.is_null()) {
            if !config.add(object, limits)? {
                objects.push(object.clone());
            }
        }
    }
    let rules = config.search_rules();

    // Each image, with the first object that has it.
    let mut found = OrderedMap::<String, &Value>::default();
    for object in &objects {
        let visit = &mut |image: &str| {
            found.entry(image.to_owned()).or_insert(object);
            String::new()
        };
        Search { limits, visit }.run(&mut object.clone(), &rules)?;
    }
    let found: Vec<_> = found.into_iter().collect();
    let results = parallel::map_waiting(&found, |(image, object)| {
        let [kind, name] = ["kind", "metadata.name"].map(|path| object.str_at(path));
        pin(image, &config, world).map_err(|error| error.within(format!("the image `{image}` of {kind} `{name}`")))
    });
    Error::gather(results.iter().filter_map(|result| result.as_ref().err().cloned()))?;
    let pins: FastMap<&str, &Pinned> = found.iter().map(|(image, _)| &**image).zip(results.iter().flatten()).collect();

    let rewrite = |object: &Value| {
        let (mut object, mut own) = (object.clone(), Vec::new());
        let visit = &mut |image: &str| {
            own.push((&pins[image].name, image.to_owned()));
            pins[image].name.clone()
        };
        Search { limits, visit }.run(&mut object, &rules)?;
        own.sort_unstable();
        if let Some(map) = object.as_map_mut().filter(|_| !own.is_empty()) {
            annotate(map, own.iter().map(|(_, image)| pins[&**image]))?;
        }
        Document::write(&object)
    };
    objects.iter().map(rewrite).collect()
}

fn annotate<'a>(object: &mut Map, images: impl Iterator<Item = &'a Pinned>) -> Result<()> {
    let mut entries = Vec::new();
    for image in images.filter(|image| !image.origins.is_empty()) {
        let entry = Value::from(Map::new().with("origins", image.origins.clone()).with("url", &image.name));
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    // kbld writes Go's nil slice.
    let list = if entries.is_empty() { Value::Null } else { entries.into() };
    let text = Text::from(yaml::to_bytes(&list, Emitter::Kubernetes)?);
    let [metadata, annotations] =
        ["metadata", "metadata.annotations"].map(|path| object.dig(path).as_map().cloned().unwrap_or_default());
    object.insert("metadata", metadata.with("annotations", annotations.with(ANNOTATION, text)));
    Ok(())
}

fn origin(kind: &str, details: &[(&str, &str)]) -> Value {
    Map::new().with(kind, details.iter().copied().filter(|(_, text)| !text.is_empty()).collect::<Map>()).into()
}

fn pin(written: &str, config: &Config, world: &dyn World) -> Result<Pinned> {
    let rule = config.overrides.iter().find(|rule| rule.matcher.matches(written));
    let mut image = rule.map_or(written, |rule| &rule.new_image).to_owned();
    if let Some(rule) = rule.filter(|rule| rule.is_preresolved) {
        let (mut origins, own) = (rule.origins.clone(), origin("preresolved", &[("url", &image)]));
        origins.extend((!origins.contains(&own)).then_some(own));
        return Ok(Pinned { name: image, origins });
    }
    if let Some(range) = rule.and_then(|rule| rule.tag_range.as_deref()) {
        image = format!("{image}:{}", world.image(&parse(&image)?.repository, ImageQuery::HighestTag { range })?);
    } else if config.built.iter().any(|source| source.matches(&image)) {
        return Err(error!("kbld would build it from its `sources` entry, and images are not built here")
            .hint("build and push it first, and name the result in `overrides`"));
    }
    let (ImageName { repository, tag, digest }, mut origins) = (parse(&image)?, Vec::new());
    let digest = match digest {
        Some(digest) => digest.to_owned(),
        None => {
            let tag = tag.unwrap_or("latest");
            origins.push(origin("resolved", &[("tag", tag), ("url", &image)]));
            world.image(&repository, ImageQuery::Digest { tag })?
        }
    };
    let mut name = format!("{repository}@{digest}");
    if let Some(Platform { os, architecture, variant, os_version }) = rule.and_then(|rule| rule.platform.as_ref()) {
        let parts = format!("{os}/{architecture}/{variant}");
        let platform = format!("{}:{os_version}", parts.strip_suffix('/').unwrap_or(&parts));
        let child = world
            .image(&repository, ImageQuery::Platform { digest: &digest, platform: platform.trim_end_matches(':') })?;
        if child != digest {
            let details = [("architecture", &**architecture), ("index", &name), ("os", os), ("variant", variant)];
            origins.push(origin("platformSelected", &details));
            name = format!("{repository}@{child}");
        }
    }
    Ok(Pinned { name, origins })
}

fn parse(image: &str) -> Result<ImageName<'_>> {
    ImageName::parse(image).map_err(|error| {
        error.hint(
            "if it is not meant as one, leave it out with a kbld search rule that has `updateStrategy: {none: {}}`",
        )
    })
}
