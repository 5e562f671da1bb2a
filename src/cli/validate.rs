//! `pattern validate`: the verdict of an API server on manifests, with no cluster.

use std::path::Path;
use std::sync::Arc;

use clap::Args;

use super::formats::ReportFormat;
use super::world_args::WorldArgs;
use super::{Outcome, report};
use crate::fleet::{counted, listed};
use crate::formats::json;
use crate::inspect::validate::{Report, validate};
use crate::kube::{ApiServer, Minor};
use crate::manifests::files;
use crate::model::{Limits, Result, Source, Warnings, World, error, warning};
use crate::system::disk;
use crate::system::file_names::typed_path;

/// The text report shows this many findings, and JSON all of them.
const MOST_SHOWN: usize = 200;

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern validate deploy/ --kube-version 1.34\n  \
    pattern template web ./chart | pattern validate - --crds crds/ --current live.yaml")]
pub struct ValidateArgs {
    /// Files or folders of manifests; `-` is standard input
    #[arg(value_name = "FILE", required = true, value_parser = typed_path)]
    files: Vec<String>,
    /// The server's version [default: the cluster's with --live, else the newest known]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// CustomResourceDefinitions, beside those in the input
    #[arg(long, value_name = "FILE_OR_DIR", value_parser = typed_path)]
    crds: Vec<String>,
    /// The objects as they are now, so that updates are judged too
    #[arg(long, value_name = "FILE_OR_DIR", value_parser = typed_path)]
    current: Vec<String>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text", help = "The form of the report")]
    output: ReportFormat,
    #[command(flatten)]
    world: WorldArgs,
}

impl ValidateArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let host = self.world.host()?;
        let limits = host.limits();
        let release = self.release(&host, warnings)?;
        let mut server = ApiServer::new(release);
        if self.world.live {
            files::definitions_in_cluster(&host)?.into_iter().for_each(|definition| server.define(definition));
        }
        for path in &self.crds {
            let sources = read(std::slice::from_ref(path), limits)?;
            files::definitions_among(&sources, path, limits)?
                .into_iter()
                .for_each(|definition| server.define(definition));
        }

        let found = validate(server, &read(&self.files, limits)?, &read(&self.current, limits)?, limits)?;
        let output = match self.output {
            ReportFormat::Text => report::for_stdout(&as_text(&found, release)),
            ReportFormat::Json => json::to_document(&found.to_json().with("kubeVersion", release.to_string()).into())?,
        };
        Ok(Outcome { output, status: u8::from(found.refused > 0), failure: None })
    }

    fn release(&self, world: &dyn World, warnings: &mut Warnings) -> Result<Minor> {
        let stated = match &self.kube_version {
            Some(version) => Some(version.clone()),
            None => world.cluster_facts()?.and_then(|facts| Some(facts.dig("kubeVersion").as_str()?.to_owned())),
        };
        let release = stated.as_deref().map_or(Ok(Minor::NEWEST), Minor::parse)?;
        if release < Minor::OLDEST_WITH_SCHEMAS {
            return Err(error!("the schemas of Kubernetes {release} are not built in").hint(format!(
                "name a version from {} to {}",
                Minor::OLDEST_WITH_SCHEMAS,
                Minor::NEWEST
            )));
        }
        if release > Minor::NEWEST {
            warnings
                .push(warning!("Kubernetes {release} is judged by the rules of {}, the newest known", Minor::NEWEST));
        }
        Ok(release)
    }
}

fn read(paths: &[String], limits: &Limits) -> Result<Vec<Arc<Source>>> {
    let mut sources = Vec::new();
    for path in paths {
        if disk::is_folder(Path::new(path)) {
            sources.extend(files::sources_at(&disk::current_folder()?.join(path)?, limits)?);
        } else {
            sources.push(Source::new(if path == "-" { "standard input" } else { path }, disk::read_argument(path)?));
        }
    }
    Ok(sources)
}

fn as_text(found: &Report, release: Minor) -> String {
    let shown = found.findings.iter().take(MOST_SHOWN);
    let mut text = report::findings(shown.map(|finding| (finding.report.clone(), finding.cause.name())));
    if found.findings.len() > MOST_SHOWN {
        text += &format!(
            "{} not shown; `-o json` has them all\n",
            counted(found.findings.len() - MOST_SHOWN, "more finding")
        );
    }
    for (reason, objects) in &found.reasons {
        text += &report::plain(&error!("unchecked: {}: {reason}", listed(objects, 1)));
        text.push('\n');
    }

    let counts = [(found.refused, "refused"), (found.unchecked, "unchecked"), (found.accepted(), "accepted")];
    let counts: Vec<String> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    text + &format!("{} for Kubernetes {release}: {}\n", counted(found.objects, "object"), counts.join(", "))
}
