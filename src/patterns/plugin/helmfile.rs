//! A helmfile as the plugin's source, run as helmfile's plugins for Argo CD run it: with CRDs and without tests.
//!
//! It sees the variables of its own Application and the files of its own repository, and nothing of the sidecar.

use crate::argocd::{ChartJob, Request, Tool, output};
use crate::helmfile::{self, HelmFlags, Options, Selector, StateValues};
use crate::manifests::documents::Document;
use crate::model::{Annotate, Map, Result, TreePath, Warnings, error};

const FILE: &str = "HELMFILE_FILE";
const ENVIRONMENT: &str = "HELMFILE_ENVIRONMENT";
const RELEASE: &str = "HELMFILE_RELEASE_NAME";
const RENDER_YAML: &str = "HELMFILE_RENDER_YAML";

fn setting<'a>(request: &'a Request, name: &str) -> &'a str {
    request.env.str_at(name)
}

/// `helmfile*.y*ml`, the same with `.gotmpl`, and `helmfile.d`.
pub fn states_in(folder: &TreePath) -> Result<Vec<String>> {
    let is_state = |name: &str| {
        let plain = name.strip_suffix(".gotmpl").unwrap_or(name);
        name == "helmfile.d" || (name.starts_with("helmfile") && (plain.ends_with(".yaml") || plain.ends_with(".yml")))
    };
    Ok(folder.list()?.into_iter().map(|(name, _)| name).filter(|name| is_state(name)).collect())
}

/// An application of a pattern stays the chart or the kustomization that Argo CD would take it for, unless it names a
/// helmfile or a release.
pub fn is_source(request: &Request, source: &TreePath, is_in_pattern: bool) -> Result<bool> {
    if !source.is_folder() {
        return Ok(false);
    }
    if [FILE, RELEASE].iter().any(|name| !setting(request, name).is_empty()) {
        return Ok(true);
    }
    Ok(!states_in(source)?.is_empty() && (!is_in_pattern || Tool::detect(source)? == Tool::Directory))
}

/// `values` become the state's values, as from `--state-values-file`.
pub fn render(
    job: &ChartJob<'_>,
    request: &Request,
    folder: &TreePath,
    values: &Map,
    warnings: &mut Warnings,
) -> Result<Vec<Document>> {
    let release = Some(setting(request, RELEASE)).filter(|name| !name.is_empty());
    let selector = release.map(|name| Selector::parse(&format!("name={name}"))).transpose();
    let options = Options {
        file: state_file(request, folder)?,
        environment: setting(request, ENVIRONMENT).into(),
        selectors: selector.within(|| format!("`{RELEASE}`"))?.into_iter().collect(),
        state_values: StateValues { inline: values.clone(), ..StateValues::default() },
        variables: request.prefixed_env(),
        renders_plain_files: setting(request, RENDER_YAML) == "true",
        helm: HelmFlags { include_crds: true, skip_tests: true, ..HelmFlags::default() },
        default_namespace: job.variables.namespace.clone(),
        cluster: job.capabilities()?,
        random_scope: job.site.random_scope(job.variables),
        ..Options::default()
    };
    let helm = job.site.helm;
    let mut objects = Vec::new();
    for document in helmfile::render(helm, folder, &options, warnings)? {
        output::admit(document, &mut objects, helm.world.limits())?;
    }
    Ok(objects)
}

/// Empty where helmfile finds the state by its usual name.
fn state_file(request: &Request, folder: &TreePath) -> Result<String> {
    let given = setting(request, FILE);
    let found = states_in(folder)?;
    if !given.is_empty() || found.iter().any(|name| helmfile::DEFAULT_FILES.contains(&name.as_str())) {
        return Ok(given.into());
    }
    let problem = match &found[..] {
        [only] => return Ok(only.clone()),
        [] => error!("`{folder}` has no helmfile"),
        _ => error!("there are several helmfiles: `{}`", found.join("`, `")),
    };
    Err(problem.hint(format!("name one with `{FILE}` in the Application's `plugin.env`")))
}
