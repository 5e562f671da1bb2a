//! `pattern helmfile`, the stand-in for `helmfile template`.

use std::sync::Arc;

use clap::Args;

use super::image_args::ImageArgs;
use super::usage_error;
use super::world_args::{WorldArgs, helm_version};
use crate::helm::Helm;
use crate::helmfile::{self, HelmFlags, Needs, Options, Selector, StateValues};
use crate::manifests::{documents, placeholders};
use crate::model::{HelmVersion, Map, Result, Warnings, error};
use crate::system::file_names::typed_path;
use crate::system::{self, disk};
use crate::values::{Assignments, SetKind};

#[derive(Args)]
#[command(after_help = "Example:\n  pattern helmfile -e production -l tier=web template", args_override_self = true)]
pub struct HelmfileArgs {
    /// helmfile's command; `template` is the one that is supported
    #[arg(value_name = "template")]
    command: String,
    /// A state file, or a folder of them [env: HELMFILE_FILE_PATH] [default: helmfile.yaml, helmfile.yaml.gotmpl or helmfile.d]
    #[arg(short, long, value_name = "PATH", value_parser = typed_path)]
    file: Option<String>,
    /// The environment [env: HELMFILE_ENVIRONMENT] [default: default]
    #[arg(short, long, value_name = "NAME")]
    environment: Option<String>,
    /// Only the releases with these labels: a comma means and, a repeat means or
    #[arg(short = 'l', long, value_name = "KEY=VALUE")]
    selector: Vec<String>,
    /// Succeed if no release is chosen
    #[arg(long)]
    allow_no_matching_release: bool,
    /// Render the releases that the chosen ones need, too
    #[arg(long, alias = "include-transitive-needs")]
    include_needs: bool,
    /// With =false, fail if a chosen release needs one that is not
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true, value_name = "BOOL")]
    skip_needs: Option<bool>,
    /// The namespace of every release [env: HELMFILE_NAMESPACE]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The chart of every release
    #[arg(short, long)]
    chart: Option<String>,
    /// A file of state values, above the environment's
    #[arg(long, value_name = "FILE", value_parser = typed_path)]
    state_values_file: Vec<String>,
    /// Set state values: a=1,b.c[0]=x
    #[arg(long, value_name = "KEY=VALUE")]
    state_values_set: Vec<String>,
    /// Set state values that stay strings
    #[arg(long, value_name = "KEY=VALUE")]
    state_values_set_string: Vec<String>,
    /// Do not fetch the missing dependencies of local charts
    #[arg(long)]
    skip_deps: bool,
    #[command(flatten)]
    images: ImageArgs,
    #[command(flatten)]
    helm: ForHelm,
    #[command(flatten)]
    tolerated: Tolerated,
    #[command(flatten)]
    refused: Refused,
    #[command(flatten)]
    world: WorldArgs,
}

#[derive(Args)]
#[command(next_help_heading = "For every chart")]
struct ForHelm {
    /// A values file, above the release's own
    #[arg(long, value_name = "FILE", value_parser = typed_path)]
    values: Vec<String>,
    /// Set values: a=1,b.c[0]=x
    #[arg(long, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    set: Vec<String>,
    /// The version in .Capabilities.KubeVersion
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// Print the files under crds/ too
    #[arg(long)]
    include_crds: bool,
    /// Leave out test hooks
    #[arg(long)]
    skip_tests: bool,
    /// Leave out hooks
    #[arg(long)]
    no_hooks: bool,
    /// Do not check values against values.schema.json
    #[arg(long)]
    skip_schema_validation: bool,
    /// Print only what the templates that match this glob render
    #[arg(long, value_name = "GLOB")]
    show_only: Vec<String>,
    /// More flags of `helm template`
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    args: Option<String>,
    /// Render as Helm 3.19 or as Helm 4.2 [env: PATTERN_HELM_VERSION] [default: 4]
    #[arg(long, value_name = "3|4")]
    helm_version: Option<HelmVersion>,
}

// Flags that scripts pass, and that change no manifest.
#[derive(Args)]
struct Tolerated {
    #[arg(short, long, hide = true, aliases = [
        "debug", "color", "no-color", "skip-refresh", "skip-cleanup", "sequential-helmfiles", "disable-force-update",
        "enable-live-output", "strip-args-values-on-exit-error",
    ])]
    quiet: bool,
    #[arg(long, hide = true, alias = "log-level")]
    concurrency: Option<String>,
}

#[derive(Args)]
struct Refused {
    #[arg(short = 'b', long, hide = true)]
    helm_binary: Option<String>,
    #[arg(short = 'k', long, hide = true)]
    kustomize_binary: Option<String>,
    #[arg(long, hide = true, alias = "post-renderer-args", allow_hyphen_values = true)]
    post_renderer: Option<String>,
    #[arg(long, hide = true)]
    validate: bool,
    #[arg(long, hide = true, alias = "output-dir-template")]
    output_dir: Option<String>,
}

impl Refused {
    fn check(&self) -> Result<()> {
        const PROGRAM: &str = "it runs another program";
        let flags = [
            (self.helm_binary.is_some(), "--helm-binary", PROGRAM, "choose Helm's behaviour with `--helm-version`"),
            (self.kustomize_binary.is_some(), "--kustomize-binary", PROGRAM, "leave it out"),
            (self.post_renderer.is_some(), "--post-renderer", PROGRAM, "give the release `strategicMergePatches`"),
            (
                self.validate,
                "--validate",
                "it asks a cluster",
                "describe the cluster with `--kube-version` and `apiVersions`",
            ),
            (
                self.output_dir.is_some(),
                "--output-dir",
                "all objects go to standard output",
                "choose a release with `-l name=NAME`",
            ),
        ];
        match flags.into_iter().find(|(is_given, ..)| *is_given) {
            Some((_, flag, reason, way_out)) => Err(error!("`{flag}` is not supported: {reason}").hint(way_out)),
            None => Ok(()),
        }
    }
}

impl HelmfileArgs {
    pub fn run(mut self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        if self.command != "template" {
            usage_error(&format!(
                "`helmfile {}` is not supported; `pattern` only renders, with `template`",
                self.command
            ));
        }
        self.refused.check()?;
        let host = self.world.stand_in_host()?;
        let version = helm_version(self.helm.helm_version)?.unwrap_or_default();
        let images = std::mem::take(&mut self.images);
        let options = self.options()?;
        let helm = Helm::new(Arc::new(host), version);
        let mut rendered = helmfile::render(&helm, &disk::current_folder()?, &options, warnings)?;
        placeholders::fill(&mut rendered, &*helm.world)?;
        let stream = images.apply(documents::to_stream(&rendered), &*helm.world);
        // The process is about to end, and freeing every chart takes time.
        std::mem::forget(helm);
        stream
    }

    fn options(self) -> Result<Options> {
        let or_variable =
            |flag: Option<String>, name: &str| flag.or_else(|| system::variable(name)).unwrap_or_default();
        let helm = self.helm;
        Ok(Options {
            file: or_variable(self.file, "HELMFILE_FILE_PATH"),
            environment: or_variable(self.environment, "HELMFILE_ENVIRONMENT"),
            selectors: self.selector.iter().map(|text| Selector::parse(text)).collect::<Result<_>>()?,
            allows_no_release: self.allow_no_matching_release,
            needs: match (self.include_needs, self.skip_needs) {
                (true, _) => Needs::Include,
                (_, Some(false)) => Needs::Refuse,
                _ => Needs::Skip,
            },
            namespace: or_variable(self.namespace, "HELMFILE_NAMESPACE"),
            kube_context: or_variable(self.world.context.clone(), "HELMFILE_KUBE_CONTEXT"),
            chart: self.chart.unwrap_or_default(),
            state_values: StateValues {
                inline: Map::new(),
                files: self.state_values_file,
                set: self.state_values_set,
                set_string: self.state_values_set_string,
            },
            variables: system::variables(),
            renders_plain_files: system::variable("HELMFILE_RENDER_YAML").is_some_and(|on| on == "true"),
            skips_dependencies: self.skip_deps,
            helm: HelmFlags {
                values_files: helm.values,
                assignments: Assignments(helm.set.into_iter().map(|line| (SetKind::Typed, line)).collect()),
                kube_version: helm.kube_version.unwrap_or_default(),
                show_only: helm.show_only,
                include_crds: helm.include_crds,
                skip_tests: helm.skip_tests,
                no_hooks: helm.no_hooks,
                skip_schema_validation: helm.skip_schema_validation,
                ..HelmFlags::default()
            },
            helm_arguments: helm.args.unwrap_or_default(),
            default_namespace: or_variable(None, "HELM_NAMESPACE"),
            ..Options::default()
        })
    }
}
