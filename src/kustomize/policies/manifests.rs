//! The objects of one entry of a policy's `manifests`: a file, a folder or a kustomization, and then its patches.

use super::settings::Settings;
use crate::formats::yaml::{self, Dialect, Emitter, Reader};
use crate::kustomize::build::Builder;
use crate::kustomize::loader::Level;
use crate::kustomize::{Built, Kustomize, Options};
use crate::manifests::scalar;
use crate::model::{Annotate, Kind, Map, Result, Source, TreePath, Value, error, paths};

/// The fields that tell a patch which object it is for.
const IDENTITY: [&str; 3] = ["apiVersion", "kind", "metadata.name"];

pub fn load(builder: &mut Builder<'_>, level: &Level, entry: &Settings<'_>) -> Result<Vec<Map>> {
    let found = locate(level, entry, "path")?;
    let patches: Vec<&Map> = entry.entries("patches").collect();
    let mut objects = if found.is_folder() {
        read_folder(builder, level, &found)
            .map_err(|error| error.within_at(format!("`{found}`"), entry.origin("path").place()))?
    } else {
        read_file(builder, level, &found)?
    };
    match (&mut objects[..], &patches[..]) {
        ([], _) if found.is_file() => return Err(error!("`{found}` holds no object").at_span(entry.origin("path"))),
        (_, []) => return Ok(objects),
        ([object], [patch]) if found.is_file() => rename(object, patch),
        _ => {}
    }
    apply_patches(builder, level, entry, &objects, &patches).within(|| format!("the patches of `{found}`"))
}

fn locate(level: &Level, entry: &Settings<'_>, key: &str) -> Result<TreePath> {
    let found = level.folder.join(&entry.required(key)?.lossy()).at_span(entry.origin(key))?;
    let problem = match found.below(&level.folder) {
        _ if !found.exists() => error!("`{found}` does not exist"),
        None | Some("") => error!("`{found}` does not lie below the kustomization's folder, `{}`", level.folder)
            .hint("move the manifests into a folder there"),
        Some(_) => return Ok(found),
    };
    Err(problem.at_span(entry.origin(key)))
}

/// A file's documents as plain data. Unlike kustomize's resources they need no name, and lists stay whole.
pub fn read_file(builder: &Builder<'_>, level: &Level, file: &TreePath) -> Result<Vec<Map>> {
    let source = builder.load_file(&Level { is_restricted: false, ..level.clone() }, file)?.source;
    let mut objects = Vec::new();
    for mut document in Reader::new(Dialect::Verbatim, builder.context.limits).all_in(&source)? {
        let place = source.place(document.start..document.start + 1);
        scalar::resolve_as_read(&mut document.value).map_err(|error| error.at(place.clone()))?;
        match document.value {
            Value::Null => {}
            Value::Map(object) => objects.push(object),
            other => return Err(error!("found {} where an object belongs", other.describe()).at(place)),
        }
    }
    Ok(objects)
}

fn read_folder(builder: &mut Builder<'_>, level: &Level, folder: &TreePath) -> Result<Vec<Map>> {
    let mut files = folder.list()?;
    files.retain(|(name, kind)| *kind != Kind::Folder && matches!(paths::extension(name), ".yaml" | ".yml"));
    if !files.iter().any(|(name, _)| matches!(name.as_str(), "kustomization.yaml" | "kustomization.yml")) {
        let read = |(name, kind): &(String, Kind)| read_file(builder, level, &folder.enter(name, *kind)?);
        return Ok(files.iter().map(read).collect::<Result<Vec<_>>>()?.concat());
    }
    let is_on = |name| builder.run.helm.world.variable(name).is_some_and(|value| value == "true");
    let options = Options {
        is_unrestricted: is_on("POLICY_GEN_DISABLE_LOAD_RESTRICTORS"),
        helm: is_on("POLICY_GEN_ENABLE_HELM").then(|| builder.run.options.helm.clone().unwrap_or_default()),
        keeps_order: true,
        ..Options::default()
    };
    let kustomize = Kustomize { is_for_policy: true, ..Kustomize::new(builder.run.helm, &options) };
    let built = kustomize.build(folder, ".", builder.warnings)?;
    into_data(builder, built)
}

fn into_data(builder: &Builder<'_>, built: Built) -> Result<Vec<Map>> {
    builder.context.charge(built.bytes)?;
    built.objects.into_iter().map(|object| Ok(object.into_data()?.as_map().cloned().unwrap_or_default())).collect()
}

/// A file's only object takes the name and the namespace of its only patch.
fn rename(object: &mut Map, patch: &Map) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_map_mut) else { return };
    for key in ["name", "namespace"] {
        if let Some(text) = Settings::of(patch).part("metadata").optional_text(key) {
            metadata.insert(key, text);
        }
    }
}

fn check_identity(body: &Map) -> Result<()> {
    IDENTITY.iter().try_for_each(|key| Settings::of(body).required(key).map(drop))
}

/// The patch, with whatever it lacks of the object's identity.
fn addressed(patch: &Map, object: &Map) -> Map {
    let fill = |own: &Map, from: &Map, keys: [&str; 2]| {
        let found = |key| Some((key, Settings::of(from).refined_by(own).optional_text(key)?));
        keys.into_iter().filter_map(found).fold(own.clone(), |filled, (key, text)| filled.with(key, text))
    };
    let [own, from] = [patch, object].map(|body| Settings::of(body).map("metadata"));
    fill(patch, object, ["apiVersion", "kind"]).with("metadata", fill(&own, &from, ["name", "namespace"]))
}

fn apply_patches(
    builder: &mut Builder<'_>,
    level: &Level,
    entry: &Settings<'_>,
    objects: &[Map],
    patches: &[&Map],
) -> Result<Vec<Map>> {
    objects.iter().try_for_each(check_identity)?;
    let to_yaml = |body: &Map| yaml::to_bytes(&body.clone().into(), Emitter::Pretty);
    let mut entries = Vec::new();
    for patch in patches {
        let whole = match objects {
            [] => return Err(error!("there is no object to patch")),
            [object] => addressed(patch, object),
            _ => (*patch).clone(),
        };
        check_identity(&whole).hint("with several objects in `path`, each patch must name its own")?;
        // The comment keeps a final line break from being trimmed off the patch.
        let text = [to_yaml(&whole)?, b"#".into()].concat();
        let mut entry = Map::new();
        entry.insert_at("patch", Value::Str(text.into()), Settings::of(patch).origin("kind"));
        entries.push(Value::from(entry));
    }
    let mut kustomization = Map::new().with("patches", entries);
    if let Some(schema) = entry.optional_text("openapi.path") {
        locate(level, entry, "openapi.path")?;
        kustomization.insert("openapi", Map::new().with("path", schema));
    }
    let stream = objects.iter().map(to_yaml).collect::<Result<Vec<_>>>()?.join(&b"---\n"[..]);
    let options = Options { keeps_order: true, ..Options::default() };
    let manifests = Source::generated("the manifests", stream);
    let kustomize = Kustomize::new(builder.run.helm, &options);
    let built = kustomize.transform(&level.folder, &kustomization.into(), &manifests, builder.warnings)?;
    into_data(builder, built)
}
