//! Renders all that a repository deploys, to learn which remote sources it uses. `lock` and `vendor` start here.

use clap::Args;

use super::fleet_args::with_progress;
use super::pattern_args::{ClusterArgs, PatternArgs, parse_fact};
use super::render::read_roots;
use crate::argocd::IN_CLUSTER_SERVER;
use crate::model::{Error, FastSet, Map, Result, Value, Warnings};
use crate::patterns::{PLUGIN_NAME, Repository, Scope, Selection};
use crate::system::Host;
use crate::system::sources::Used;
use crate::system::workspace::Workspace;

#[derive(Args)]
pub struct SurveyArgs {
    /// Also cover the Applications and ApplicationSets in this file
    #[arg(long, value_name = "FILE")]
    application: Vec<String>,
    /// Also cover the chart, kustomization or helmfile in this folder of the repository
    #[arg(long, value_name = "DIR")]
    path: Vec<String>,
    /// One fact of every cluster, above all others [env: PATTERN_FACT_<NAME>]
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_fact)]
    fact: Vec<(String, String)>,
    #[command(flatten)]
    pub pattern: PatternArgs,
}

pub struct Survey {
    pub workspace: Workspace,
    pub used: Used,
}

impl SurveyArgs {
    /// It needs no key and no Vault, so that CI can run it.
    pub fn host(&self) -> Result<Host> {
        let mut host = self.pattern.reading.engine.world.host()?;
        host.reveals_secrets = false;
        host.sources.start_recording();
        Ok(host)
    }

    pub fn run(&self, host: Host, warnings: &mut Warnings) -> Result<Survey> {
        let (folder, reading) = (self.pattern.folder()?, &self.pattern.reading);
        let workspace = reading.opening(&host, &folder)?.open(host, warnings)?;
        let (repository, scope) = (&workspace.repository, reading.scope(&workspace));
        let selection =
            ClusterArgs { fact: self.fact.clone(), ..ClusterArgs::default() }.selection(&*workspace.host)?;
        let mut listed = Vec::new();
        for file in &self.application {
            listed.extend(read_roots(file, &workspace.host.limits)?);
        }
        let whole = [".".to_owned()];
        let is_bare = repository.layout.is_none() && listed.is_empty() && self.path.is_empty();
        let folders = if is_bare { &whole } else { &self.path[..] };

        let task = |selection: &Selection| -> Result<Warnings> {
            let mut found = Warnings::new();
            if repository.layout.is_some() {
                found.extend(repository.render(&repository.cluster(selection)?, &scope)?.warnings);
            }
            if !listed.is_empty() || !folders.is_empty() {
                let cluster = repository.any_cluster(selection)?;
                let of_folder = |path: &String| application_for(path, cluster.facts.text("repoURL"));
                let roots = listed.iter().cloned().chain(folders.iter().map(of_folder)).collect();
                found.extend(repository.render(&cluster, &Scope { roots: Some(roots), ..scope.clone() })?.warnings);
            }
            Ok(found)
        };
        let (names, mut seen) = (cluster_names(repository)?, FastSet::default());
        if names.is_empty() {
            warnings.extend(task(&selection).map_err(|error| if is_bare { advise_paths(error) } else { error })?);
        }
        let of_cluster = |name: &str| task(&Selection { cluster: Some(name.into()), ..selection.clone() });
        with_progress(&names, of_cluster, |_, found| {
            warnings.extend(found.into_iter().filter(|warning| seen.insert(warning.to_string())));
            Ok(())
        })?;
        Ok(Survey { used: workspace.host.sources.used(), workspace })
    }
}

/// Outside a pattern there may be none.
fn cluster_names(repository: &Repository) -> Result<Vec<String>> {
    let members =
        if repository.layout.is_some() { repository.fleet()?.to_vec() } else { repository.recorded_clusters()? };
    Ok(members.into_iter().map(|member| member.name).collect())
}

fn advise_paths(failure: Error) -> Error {
    failure.hint("the repository is no pattern; name what it deploys with `--path DIR` or `--application FILE`")
}

/// An Application that gives a folder to the plugin, with no pattern's values.
fn application_for(path: &str, repository: &str) -> Value {
    let parameter = |name: &str, value: &str| Value::from(Map::new().with("name", name).with("string", value));
    let parameters = vec![parameter("standalone", "true"), parameter("releaseName", "release-name")];
    let plugin = Map::new().with("name", PLUGIN_NAME).with("parameters", parameters);
    let spec = Map::new()
        .with("project", "default")
        .with("destination", Map::new().with("server", IN_CLUSTER_SERVER).with("namespace", "default"))
        .with("source", Map::new().with("repoURL", repository).with("path", path).with("plugin", plugin));
    Map::new().with("metadata", Map::new().with("name", path)).with("spec", spec).into()
}
