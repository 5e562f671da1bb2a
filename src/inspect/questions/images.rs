//! `pattern images`: which image runs where.

use bstr::ByteSlice;

use super::{Answer, Question, optional};
use crate::fleet::{ClusterRender, Fleet};
use crate::formats::image_name;
use crate::inspect::mask;
use crate::model::{Map, Result, Value};

/// These hold settings or schemas, in which `image` is only a word. What an Application leads to is asked itself.
const KINDS_THAT_RUN_NOTHING: [&str; 5] =
    ["Application", "ApplicationSet", "ConfigMap", "CustomResourceDefinition", "Secret"];

/// The question "which images are there?".
pub struct Images;

impl Question for Images {
    fn name(&self) -> &'static str {
        "images"
    }

    fn headings(&self) -> &'static [&'static str] {
        &["IMAGE", "VERSION", "APPLICATION"]
    }

    fn ask(&self, fleet: &Fleet, render: &ClusterRender) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        for app in render.rendered() {
            for document in app.documents() {
                if KINDS_THAT_RUN_NOTHING.contains(&document.field("kind")) || !document.text.contains_str("image") {
                    continue;
                }
                let mut object = document.object(fleet.limits())?;
                mask::secrets_in(&mut object);

                let mut images = Vec::new();
                find_images(&object, &mut images);
                answers.extend(images.into_iter().map(|image| answer(image, render.common_name(app))));
            }
        }
        Ok(answers)
    }
}

/// Takes any field with one of the usual names, so that the custom resources of operators count too.
fn find_images<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    value.items().iter().for_each(|item| find_images(item, found));
    for (key, inner) in value.as_map().into_iter().flat_map(Map::iter) {
        // A volume names its image one level down.
        let named = inner.as_str().or(inner.dig("reference").as_str());
        match (&**key, named) {
            (b"image" | b"imageName", Some(image)) => found.extend(Some(image).filter(|image| !image.is_empty())),
            (b"labels" | b"annotations" | b"matchLabels", _) => {}
            _ => find_images(inner, found),
        }
    }
}

fn answer(image: &str, application: &str) -> Answer {
    let (name, tag, digest) = image_name::split(image);
    let version = image[name.len()..].trim_start_matches(':');
    let data = Map::for_struct()
        .with("image", image)
        .with("name", name)
        .with("tag", optional(tag.unwrap_or_default()))
        .with("digest", optional(digest.unwrap_or_default()))
        .with("application", application);
    Answer { cells: [name, version, application].map(String::from).into(), data }
}
