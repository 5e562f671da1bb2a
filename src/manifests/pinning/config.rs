//! kbld's configuration documents, which travel among the manifests.

use super::search::{Rule, Step, Strategy};
use crate::formats::image_name;
use crate::formats::yaml::{Dialect, Fault, Reader};
use crate::manifests::{Fields, Strictness};
use crate::model::{Limits, Result, Value, bail, error};

const KBLD_KINDS: [&str; 5] = ["Config", "ImageOverrides", "ImageKeys", "Sources", "ImageDestinations"];

#[derive(Default)]
pub struct Config {
    keys: Vec<Rule>,
    rules: Vec<Rule>,
    pub overrides: Vec<Override>,
    /// The images that kbld would build.
    pub built: Vec<Matcher>,
}

/// Compares an image as it is written, with no completion.
#[derive(Clone)]
pub enum Matcher {
    Image(String),
    Repository(String),
}

pub struct Override {
    pub matcher: Matcher,
    pub new_image: String,
    pub is_preresolved: bool,
    pub origins: Vec<Value>,
    pub tag_range: Option<String>,
    pub platform: Option<Platform>,
}

pub struct Platform {
    pub os: String,
    pub architecture: String,
    pub variant: String,
    pub os_version: String,
}

impl Matcher {
    fn read(fields: &Fields<'_>) -> Result<Matcher> {
        match (fields.string("image")?, fields.string("imageRepo")?) {
            (image, _) if !image.is_empty() => Ok(Matcher::Image(image)),
            (_, repository) if !repository.is_empty() => Ok(Matcher::Repository(repository)),
            _ => bail!("an entry needs `image` or `imageRepo`"),
        }
    }

    pub fn matches(&self, image: &str) -> bool {
        match self {
            Matcher::Image(whole) => whole == image,
            Matcher::Repository(repository) => repository == image_name::split(image).0,
        }
    }
}

impl Config {
    /// False, and nothing is added, if the object is not configuration.
    pub fn add(&mut self, object: &Value, limits: &Limits) -> Result<bool> {
        let kind = object.str_at("kind");
        let added = match object.dig("apiVersion").as_str() {
            Some("kbld.k14s.io/v1alpha1") if KBLD_KINDS.contains(&kind) => {
                Fields::read(object, Strictness::Lenient, |fields| self.add_settings(fields))
            }
            Some("imgpkg.carvel.dev/v1alpha1") if kind == "ImagesLock" => {
                let locked = object.dig("images").items().iter().map(|entry| locked_image(entry, limits));
                locked.collect::<Result<Vec<_>>>().map(|locked| self.overrides.extend(locked))
            }
            _ => return Ok(false),
        };
        added.map(|()| true).map_err(|error| error.within(format!("kbld's `{kind}` document")))
    }

    fn add_settings(&mut self, fields: &Fields<'_>) -> Result<()> {
        self.keys.extend(fields.strings("keys")?.into_iter().map(Rule::for_key));
        self.rules.extend(fields.list("searchRules", read_rule)?);
        self.overrides.extend(fields.list("overrides", read_override)?);
        self.built.extend(fields.list("sources", Matcher::read)?);
        Ok(())
    }

    /// The first that matches a value decides.
    pub fn search_rules(&self) -> Vec<Rule> {
        self.keys.iter().chain(&self.rules).cloned().chain([Rule::for_key("image".into())]).collect()
    }
}

fn locked_image(entry: &Value, limits: &Limits) -> Result<Override> {
    let annotation = |name: &str| entry.dig("annotations").get(name).and_then(Value::as_str);
    let Some((written, pinned)) = annotation("kbld.carvel.dev/id").zip(entry.dig("image").as_str()) else {
        bail!("each of its images needs `image` and the annotation `kbld.carvel.dev/id`");
    };
    let origins = annotation("kbld.carvel.dev/origins").unwrap_or_default().as_bytes();
    let origins = Reader::new(Dialect::Kubernetes, limits).first(origins).map_err(Fault::into_error)?;
    Ok(Override {
        matcher: Matcher::Image(written.into()),
        new_image: pinned.into(),
        is_preresolved: true,
        origins: origins.items().to_vec(),
        tag_range: None,
        platform: None,
    })
}

fn read_override(fields: &Fields<'_>) -> Result<Override> {
    let new_image = Some(fields.string("newImage")?).filter(|image| !image.is_empty());
    Ok(Override {
        matcher: Matcher::read(fields)?,
        new_image: new_image.ok_or_else(|| error!("an entry needs `newImage`"))?,
        is_preresolved: fields.flag("preresolved")?,
        origins: fields.value("origins").map_or(&[][..], Value::items).to_vec(),
        tag_range: fields.child("tagSelection", |selection| {
            let range =
                selection.child("semver", |semver| refuse(semver, "prereleases").and(semver.string("constraints")))?;
            range.ok_or_else(|| error!("it needs `semver`"))
        })?,
        platform: fields.child("platformSelection", |platform| {
            refuse(platform, "features").and(refuse(platform, "os.features"))?;
            Ok(Platform {
                os: platform.string("os")?,
                architecture: platform.string("architecture")?,
                variant: platform.string("variant")?,
                os_version: platform.string("os.version")?,
            })
        })?,
    })
}

fn refuse(fields: &Fields<'_>, key: &'static str) -> Result<()> {
    fields.value(key).map_or(Ok(()), |_| Err(error!("`{key}` is not supported").hint("name the image in `newImage`")))
}

fn read_rule(fields: &Fields<'_>) -> Result<Rule> {
    let key = fields.child("keyMatcher", |key| {
        let path = key.value("path").map_or(&[][..], Value::items);
        match key.string("name")? {
            name if !name.is_empty() => Ok(vec![Step::AnyDepth, Step::Key(name.into())]),
            _ if path.is_empty() => bail!("it needs `name` or `path`"),
            _ => path.iter().map(read_step).collect(),
        }
    })?;
    let value = fields.child("valueMatcher", Matcher::read)?;
    if key.is_none() && value.is_none() {
        bail!("a rule needs `keyMatcher` or `valueMatcher`");
    }
    let strategy = fields.child("updateStrategy", read_strategy)?.unwrap_or(Strategy::Whole);
    Ok(Rule { path: key.unwrap_or_else(|| vec![Step::AnyDepth]), value, strategy })
}

fn read_step(step: &Value) -> Result<Step> {
    match (step.as_text(), step.dig("index"), step.dig("allIndexes")) {
        (Some(key), ..) => Ok(Step::Key(key.clone())),
        (_, Value::Int(index @ 0..), _) => Ok(Step::Index(*index as usize)),
        (.., Value::Bool(_)) => Ok(Step::AnyIndex),
        _ => bail!("a step of `path` must be a key, `{{index: N}}` or `{{allIndexes: true}}`"),
    }
}

fn read_strategy(fields: &Fields<'_>) -> Result<Strategy> {
    let inner = |key| fields.child(key, |inner| inner.list("searchRules", read_rule));
    match (fields.value("none"), fields.value("entireValue"), inner("json")?, inner("yaml")?) {
        (Some(_), ..) => Ok(Strategy::Leave),
        (_, Some(_), ..) => Ok(Strategy::Whole),
        (.., Some(rules), _) => Ok(Strategy::Json(rules)),
        (.., Some(rules)) => Ok(Strategy::Yaml(rules)),
        _ => bail!("it needs one of `none`, `entireValue`, `json` and `yaml`, as in `none: {{}}`"),
    }
}
