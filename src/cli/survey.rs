//! Renders all that a repository deploys, to learn which remote sources it uses. `lock` and `vendor` start here.

use std::sync::Arc;

use clap::Args;

use super::cluster_args::{FactArgs, parse_fact, with_progress};
use super::workspace_args::WorkspaceArgs;
use crate::fleet::{Fleet, LayoutKind, LeftOut, Member, Reason, Root, Selection};
use crate::kustomize;
use crate::model::{Code, Error, Result, Warnings};
use crate::system::Host;
use crate::system::sources::Used;
use crate::system::workspace::Workspace;

#[derive(Args)]
pub struct SurveyArgs {
    /// Also cover the chart, kustomization or helmfile in this folder of the repository
    #[arg(long, value_name = "DIR")]
    path: Vec<String>,
    /// One fact of every cluster, above all others [env: PATTERN_FACT_<NAME>]
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_fact)]
    fact: Vec<(String, String)>,
    #[command(flatten)]
    pub workspace: WorkspaceArgs,
}

pub struct Survey {
    pub workspace: Workspace,
    pub used: Used,
    /// Something went unread that the repository's own settings do not skip, and it may use more sources.
    pub has_gaps: bool,
}

impl SurveyArgs {
    /// A host that records which sources are used. It needs no key and no Vault, so that CI can run the survey.
    pub fn host(&self) -> Result<Host> {
        let mut host = self.workspace.reading.engine.world.host()?;
        host.reveals_secrets = false;
        host.sources.start_recording();
        Ok(host)
    }

    pub fn run(&self, host: Host, warnings: &mut Warnings) -> Result<Survey> {
        let folder = self.workspace.folder()?;
        let workspace = self.workspace.reading.opening(&host, &folder)?.open(host, warnings)?;
        let given = FactArgs { fact: self.fact.clone(), ..FactArgs::default() }.with_ambient(&*workspace.host)?;

        let mut left_out = LeftOut::default();
        let mut cluster_count = 0;
        for fleet in self.fleets(&workspace, &given)? {
            let members = fleet.all_members()?;
            cluster_count += members.len();
            let task = |member: &Member| {
                let render = fleet.render(member, None);
                Ok((LeftOut::of(&render), render.all_warnings()))
            };
            with_progress(&members, task, |_, (own_left_out, own_warnings)| {
                left_out.merge(own_left_out);
                warnings.extend(own_warnings);
                Ok(())
            })?;
            warnings.extend(fleet.layout.remarks());
        }

        // What needs another program can never be read, so it does not stand in the way of the rest.
        let causes = left_out.causes().into_iter().filter(|cause| cause.reason != Reason::Skipped);
        let reports = causes.map(|cause| cause.to_diagnostic(cluster_count > 1));
        let (unreadable, failures): (Vec<Error>, Vec<Error>) =
            reports.partition(|report| report.code() == Code::Unavailable);
        Error::gather(failures)?;

        let has_gaps = !unreadable.is_empty() || !self.workspace.reading.skip_app.is_empty();
        warnings.extend(unreadable.into_iter().map(|report| report.prefixed("not covered").into_warning()));
        Ok(Survey { used: workspace.host.sources.used(), workspace, has_gaps })
    }

    /// The repository's own fleet, and one for what the flags add. Outside a pattern, the flags replace the search.
    fn fleets(&self, workspace: &Workspace, given: &Selection) -> Result<Vec<Fleet>> {
        let skips = workspace.skips(&self.workspace.reading.skip_app)?;
        let fleet_of = |roots: Vec<Root>| workspace.fleet(given.clone(), Arc::clone(&skips), roots);

        let mut roots = self.workspace.reading.roots(workspace)?;
        roots.extend(self.path.iter().map(|path| Root::for_plugin(path)));

        let mut fleets = Vec::new();
        let own = fleet_of(Vec::new())?;
        if own.kind() == LayoutKind::Pattern {
            fleets.push(own);
        } else if roots.is_empty() {
            let is_one_source = is_source(workspace)?;
            let has_applications = own.kind() == LayoutKind::Applications && own.layout.names().is_ok();
            if is_one_source {
                roots.push(Root::for_plugin("."));
            }
            if has_applications || !is_one_source {
                own.layout
                    .names()
                    .map_err(|failure| failure.hint("or name a chart, kustomization or helmfile with `--path DIR`"))?;
                fleets.push(own);
            }
        }

        if !roots.is_empty() {
            fleets.push(fleet_of(roots)?);
        }
        Ok(fleets)
    }
}

/// Whether the repository's top folder is itself a chart, a kustomization or a helmfile.
fn is_source(workspace: &Workspace) -> Result<bool> {
    let tells =
        |name: &str| name == "Chart.yaml" || kustomize::FILE_NAMES.contains(&name) || name.starts_with("helmfile");
    Ok(workspace.repository.root.list()?.iter().any(|(name, _)| tells(name)))
}
