//! Where a pattern keeps its values files, and which of them a cluster gets.

use super::facts::Facts;
use crate::model::{Error, HelmVersion, Limits, Map, Result, TreePath, Value, error};
use crate::values;

const GLOBAL: &str = "values-global.yaml";
const FOLDERS: [&str; 2] = ["/", "/values/"];

/// The folder of a pattern's values files.
#[derive(Clone)]
pub struct ValuesFolder {
    /// The folder of `values-global.yaml`.
    pub folder: TreePath,
    /// The same, as a path with a slash at each end.
    prefix: &'static str,
    /// Whether each group keeps its files in `variants/GROUP/`.
    pub has_variants: bool,
    /// Whether the patterns operator installs it.
    pub is_upstream: bool,
    /// What `values-global.yaml` holds.
    pub global: Map,
}

impl ValuesFolder {
    /// The files that make the folder which holds them a pattern.
    pub fn marks() -> impl Iterator<Item = String> {
        FOLDERS.into_iter().flat_map(|folder| ["", ".j2"].map(|ending| format!("{}{GLOBAL}{ending}", &folder[1..])))
    }

    /// `None` if the repository is no pattern.
    pub fn find(root: &TreePath, limits: &Limits) -> Result<Option<ValuesFolder>> {
        let holds_global = |prefix: &str| {
            let has = |ending: &str| Ok(root.join(&format!("{prefix}{GLOBAL}{ending}"))?.is_file());
            Ok::<_, Error>(has("")? || has(".j2")?)
        };
        let prefix = match FOLDERS {
            [at_root, _] if holds_global(at_root)? => at_root,
            [_, in_values] if holds_global(in_values)? => in_values,
            _ => return Ok(None),
        };
        let folder = root.join(prefix)?;
        let file = folder.join(GLOBAL)?;
        // The file may itself choose the version of Helm. If that cannot read it, the render says so.
        let read_as = |version| values::read(&file.source()?, version, limits);
        let global = match file.exists() {
            true => read_as(HelmVersion::V4).or_else(|error| read_as(HelmVersion::V3).map_err(|_| error))?,
            false => Map::new(),
        };
        let is_upstream =
            is_true(global.dig("main.multiSourceConfig.enabled")) || root.join("common/clustergroup")?.exists();
        if is_upstream && prefix != "/" {
            return Err(error!("the patterns operator does not look for values files in `values/`")
                .at_span(global.origin_at("main.multiSourceConfig.enabled"))
                .hint(
                    "move them to the repository's root, or remove `main.multiSourceConfig` to use the built-in chart",
                ));
        }
        if !is_upstream && prefix == "/" && holds_global(FOLDERS[1])? {
            return Err(error!("there is a `{GLOBAL}` both in `{root}` and in its `values/`").hint("keep one of them"));
        }
        Ok(Some(ValuesFolder {
            has_variants: folder.join("variants")?.is_folder(),
            folder,
            prefix,
            is_upstream,
            global,
        }))
    }

    /// From the repository's root.
    pub fn global_file(&self) -> String {
        format!("{}{GLOBAL}", self.prefix)
    }

    /// The path of `values-NAME.yaml` for a cluster of the group.
    pub fn layer_file(&self, group: &str, name: &str) -> String {
        match self.has_variants {
            true => format!("{}variants/{group}/values-{name}.yaml", self.prefix),
            false => format!("{}values-{name}.yaml", self.prefix),
        }
    }

    /// The path of the layer `DIMENSION-VALUE`. A stage or a region spans groups, so it never lies among the variants.
    pub fn dimension_file(&self, layer: &str) -> String {
        format!("{}values-{layer}.yaml", self.prefix)
    }

    /// The files that every application of a cluster gets, lowest first. One whose name lacks a part is left out.
    pub fn layer_files(&self, names: &LayerNames<'_>) -> Vec<String> {
        let LayerNames { group, platform, version, dimensions, cluster } = *names;
        let file = |parts: &[&str]| {
            parts.iter().all(|part| !part.is_empty()).then(|| self.layer_file(group, &parts.join("-")))
        };
        let shared: [&[&str]; 5] = [&[group], &[platform], &[platform, version], &[platform, group], &[version, group]];

        let mut files = vec![self.global_file()];
        files.extend(shared.into_iter().filter_map(file));
        files.extend(dimensions.iter().map(|layer| self.dimension_file(layer)));
        files.extend(file(&[cluster]));
        files
    }
}

/// What the names of a cluster's values files are made of.
#[derive(Clone, Copy)]
pub struct LayerNames<'a> {
    pub group: &'a str,
    pub platform: &'a str,
    pub version: &'a str,
    /// `DIMENSION-VALUE` for each dimension.
    pub dimensions: &'a [String],
    pub cluster: &'a str,
}

impl<'a> LayerNames<'a> {
    pub fn of(group: &'a str, facts: &'a Facts, dimensions: &'a [String]) -> LayerNames<'a> {
        let [platform, version, cluster] =
            ["clusterPlatform", "clusterVersion", "localClusterName"].map(|name| facts.text(name));
        LayerNames { group, platform, version, dimensions, cluster }
    }
}

/// Whether a Go template's `if` would take the value.
pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Int(number) => *number != 0,
        Value::Float(number) => *number != 0.0,
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
        other => other.as_text().is_none_or(|text| !text.is_empty()),
    }
}

/// A scalar as text, with nothing for null.
pub fn scalar_text(value: &Value) -> String {
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Uint(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        other => other.as_text().map(|text| text.lossy().into_owned()).unwrap_or_default(),
    }
}
