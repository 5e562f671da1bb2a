//! `pattern kustomize`, which takes the arguments of `kustomize build`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::image_args::ImageArgs;
use super::world_args::{WorldArgs, helm_version};
use crate::helm::{Helm, Hooks, Rendered};
use crate::kustomize::{Built, ChartOutput, HelmOptions, Kustomize, Options, chart_output_file};
use crate::manifests::{Id, placeholders, stream};
use crate::model::{FastSet, HelmVersion, Result, Warnings, World, error};
use crate::system::changes::{self, Changes};
use crate::system::disk;
use crate::system::file_names::typed_path;

#[derive(Args)]
#[command(after_help = "Example:\n  pattern kustomize overlays/production --enable-helm")]
pub struct KustomizeArgs {
    /// A folder with a kustomization, or the address of one in a git repository
    #[arg(value_name = "DIR", default_value = ".", value_parser = typed_path)]
    target: String,
    /// Write to this file, or one file for each object into this folder if it exists
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Which files a kustomization may read
    #[arg(long, value_name = "RULE", default_value = "LoadRestrictionsRootOnly")]
    load_restrictor: Restrictor,
    /// The order of the objects, unless the kustomization has `sortOptions`
    #[arg(long, value_name = "ORDER", default_value = "legacy")]
    reorder: Reorder,
    /// Allow `helmCharts`
    #[arg(long)]
    enable_helm: bool,
    /// The Kubernetes version that charts see
    #[arg(long, value_name = "VERSION")]
    helm_kube_version: Option<String>,
    /// An API version that charts see
    #[arg(long, value_name = "API")]
    helm_api_versions: Vec<String>,
    /// Render charts as Helm 3.19 or as Helm 4.2 [env: PATTERN_HELM_VERSION] [default: 4]
    #[arg(long, value_name = "3|4")]
    helm_version: Option<HelmVersion>,
    #[arg(long, hide = true)]
    enable_managedby_label: bool,
    #[command(flatten)]
    images: ImageArgs,
    #[command(flatten)]
    tolerated: Tolerated,
    #[command(flatten)]
    world: WorldArgs,
}

// Flags that scripts pass out of habit. No program is started, and a plugin is refused where it is used.
#[derive(Args)]
struct Tolerated {
    /// In kustomize this allows `helmCharts` as well.
    #[arg(long, hide = true)]
    enable_alpha_plugins: bool,
    #[arg(long, hide = true)]
    enable_exec: bool,
    #[arg(long, hide = true)]
    helm_command: Option<String>,
    #[arg(long, hide = true)]
    helm_debug: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Restrictor {
    #[value(name = "LoadRestrictionsRootOnly")]
    OwnFolder,
    #[value(name = "LoadRestrictionsNone")]
    Any,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Reorder {
    Legacy,
    None,
}

impl KustomizeArgs {
    pub fn run(self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let host = self.world.stand_in_host()?;
        let helm = HelmOptions {
            kube_version: self.helm_kube_version.unwrap_or_default(),
            api_versions: self.helm_api_versions,
            random_scope: Vec::new(),
        };
        let options = Options {
            own: None,
            is_preview: false,
            is_unrestricted: self.load_restrictor == Restrictor::Any,
            keeps_order: self.reorder == Reorder::None,
            adds_managed_by_label: self.enable_managedby_label
                || host.variable("KUSTOMIZE_ENABLE_MANAGEDBY_LABEL").is_some_and(|value| value == "on"),
            helm: (self.enable_helm || self.tolerated.enable_alpha_plugins).then_some(helm),
        };
        let version = helm_version(self.helm_version)?.unwrap_or_default();
        let helm = Helm::new(Arc::new(host), version);
        let built = Kustomize::new(&helm, &options).build(&disk::current_folder()?, &self.target, warnings)?;
        let finished = |stream| self.images.apply(placeholders::fill_stream(stream, &*helm.world)?, &*helm.world);
        match self.output.filter(|path| !path.as_os_str().is_empty()) {
            None => return finished(built.into_yaml()?),
            Some(folder) if disk::is_folder(&folder) && self.images.pin_images => {
                return Err(error!("`--pin-images` writes one file, and `{}` is a folder", folder.display()));
            }
            Some(folder) if disk::is_folder(&folder) => write_each(built, &folder, &*helm.world)?,
            Some(file) => changes::write_file(&file, &finished(built.into_yaml()?)?)?,
        }
        Ok(Vec::new())
    }
}

/// `template --kustomize`: the kustomization in `folder`, over a chart's output.
pub fn post_render(
    helm: &Helm,
    folder: &str,
    (rendered, hooks): (&Rendered, Hooks),
    warnings: &mut Warnings,
) -> Result<Built> {
    let folder = disk::current_folder()?.join(folder)?;
    let Some(file) = chart_output_file(&folder, helm.world.limits())? else {
        return Err(error!("the kustomization in `{folder}` has no resource for the chart's output")
            .hint("list one file that does not exist, such as `helm.yaml`, under `resources`"));
    };
    let output = ChartOutput::new(file, rendered, hooks);
    Kustomize::new(helm, &Options::default()).with_chart_output(&output).build(&folder, ".", warnings)
}

/// Writes nothing unless every object can be written.
fn write_each(built: Built, folder: &Path, world: &dyn World) -> Result<()> {
    let namespaced = built.objects.iter().map(|object| object.id()).filter(|id| !id.is_cluster_wide);
    let has_several_namespaces = namespaced.map(Id::scope).collect::<FastSet<_>>().len() > 1;
    let files = Changes::in_folder(folder)?;
    let mut names = FastSet::default();
    for object in built.objects {
        let id = object.id();
        let namespace = if has_several_namespaces && !id.is_cluster_wide { id.scope() } else { b"" };
        let parts = [namespace, &id.gvk.group, &id.gvk.version, &id.gvk.kind, &id.name]
            .into_iter()
            .filter(|part| !part.is_empty());
        let name = parts.map(String::from_utf8_lossy).collect::<Vec<_>>().join("_").to_lowercase() + ".yaml";
        if name.contains(['/', '\\', '\0']) || !names.insert(name.clone()) {
            return Err(error!("{id} cannot have the file `{name}` to itself").hint("write all objects to one file"));
        }
        files.write(&name, &placeholders::fill_stream(stream::to_yaml(object)?, world)?)?;
    }
    files.commit()
}
