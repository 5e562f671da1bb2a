//! `pattern cmp`: the commands that Argo CD's plugin server runs in the sidecar.

use clap::{Args, Subcommand};

use super::cluster_args::SidecarClusterArgs;
use super::install::InstallArgs;
use super::service::ServiceUrl;
use super::workspace_args::EngineArgs;
use crate::argocd::Request;
use crate::formats::json;
use crate::manifests::documents;
use crate::model::{Map, Result, Warnings, World};
use crate::patterns::{Defaults, Parameters};
use crate::system::Host;
use crate::system::http::AllowedHosts;
use crate::system::workspace::{self, Opening, Workspace};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum CmpCommand {
    /// Print one Application's objects, in the folder of its source
    #[command(after_help = "Example:\n  cd charts/web && ARGOCD_APP_NAME=web pattern cmp generate --cluster hub")]
    Generate(GenerateArgs),
    /// Fill the cache with what `generate` will download
    #[command(after_help = "Example:\n  pattern cmp init --cluster hub")]
    Init(GenerateArgs),
    /// Print a line if the source in the current folder needs this plugin, and else nothing
    #[command(after_help = "Example:\n  pattern cmp discover")]
    Discover(GenerateArgs),
    /// Announce the plugin's parameters to Argo CD's UI
    #[command(after_help = "Example:\n  pattern cmp parameters")]
    Parameters(GenerateArgs),
    /// Print the configuration that adds this plugin to Argo CD
    Install(InstallArgs),
}

// The flags are the operator's defaults, which an Application's parameters win over.
#[derive(Args)]
pub struct GenerateArgs {
    /// The entry of clusterGroup.applications [default: the Application's name]
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// The release's name [default: the application's]
    #[arg(long, value_name = "NAME")]
    release_name: Option<String>,
    /// A remote chart to render in place of the folder
    #[arg(long, value_name = "NAME")]
    chart: Option<String>,
    /// Its repository or registry
    #[arg(long, value_name = "URL")]
    chart_repo: Option<String>,
    /// Its version, or a range of versions
    #[arg(long, value_name = "RANGE")]
    chart_version: Option<String>,
    /// Take the objects from a service; each ${NAME} is an entry of the Application's plugin.env
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// Render the source without a pattern's values
    #[arg(long)]
    standalone: bool,
    /// Let output with no objects pass
    #[arg(long)]
    allow_empty: bool,
    #[command(flatten)]
    cluster: SidecarClusterArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

impl CmpCommand {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        match self {
            CmpCommand::Generate(args) => args.generate(warnings),
            CmpCommand::Install(args) => args.run(warnings),
            CmpCommand::Init(args) => args.generate(warnings).map(|_| Vec::new()),
            CmpCommand::Discover(args) => {
                let (workspace, request) = args.open(warnings)?;
                let has_plugin_block = workspace.host.variable("ARGOCD_APP_PARAMETERS").is_some();
                let reason = workspace.plugin.claim(&request, has_plugin_block)?;
                Ok(reason.map(|reason| format!("{reason}\n").into_bytes()).unwrap_or_default())
            }
            CmpCommand::Parameters(args) => {
                let (workspace, _) = args.open(warnings)?;
                json::to_document(&workspace.plugin.announcement()?)
            }
        }
    }
}

impl GenerateArgs {
    fn generate(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let (workspace, request) = self.open(warnings)?;
        if let Some(service) = self.service()? {
            return Ok(documents::to_stream(&service.objects(&workspace.host, &request, &self.parameters()?)?));
        }
        let selection = self.cluster.select(self.cluster.facts.with_ambient(&*workspace.host)?);
        let defaults = Defaults { selection, parameters: self.parameters()? };
        let mut output = workspace.plugin.generate_with_real_facts(&request, &defaults)?;
        warnings.append(&mut output.warnings);
        Ok(documents::to_stream(&output.documents))
    }

    fn open(&self, warnings: &mut Warnings) -> Result<(Workspace, Request)> {
        let host = self.sandboxed_host()?;
        let (root, path) = workspace::plugin_root(host.variable("ARGOCD_APP_SOURCE_PATH").as_deref())?;
        let mut opening = Opening { is_in_sidecar: true, ..Opening::of(&root, self.engine.options(&host)?) };
        opening.options.what_if.is_default = true;
        let workspace = opening.open(host, warnings)?;
        let folder = workspace.repository.root.join(&path)?;
        let request = Request::from_process(&workspace::process_variables(), folder, &workspace.host.limits)?;
        Ok((workspace, request))
    }

    /// Reads `--url`. The argument parser does not, since its message would show a login in the address.
    fn service(&self) -> Result<Option<ServiceUrl>> {
        self.url.as_deref().map(ServiceUrl::parse).transpose()
    }

    fn sandboxed_host(&self) -> Result<Host> {
        let mut host = self.engine.world.host()?;
        host.allowed_hosts.get_or_insert_with(AllowedHosts::default).extend(self.service()?.map(|url| url.origin));
        // The check for made-up facts renders twice, and compares.
        host.repeat_within_run()?;
        Ok(host)
    }

    fn parameters(&self) -> Result<Parameters> {
        let switch = |is_on: bool| is_on.then(|| "true".to_owned());
        let flags = [
            ("app", self.app.clone()),
            ("releaseName", self.release_name.clone()),
            ("chart", self.chart.clone()),
            ("chartRepo", self.chart_repo.clone()),
            ("chartVersion", self.chart_version.clone()),
            ("standalone", switch(self.standalone)),
            ("allowEmpty", switch(self.allow_empty)),
            ("pinImages", switch(self.engine.pin_images)),
        ];
        Parameters::read(&flags.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Map>())
    }
}
