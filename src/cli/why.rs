//! `pattern why`: the line, the conditions, the values and the patches behind a field.

use clap::Args;

use super::cluster_args::{FleetArgs, with_progress};
use super::formats::ReportFormat;
use super::report::for_stdout;
use super::workspace_args::{Secrets, WorkspaceArgs};
use crate::fleet::{Member, counted};
use crate::formats::json;
use crate::inspect::escape::visible;
use crate::inspect::explain::{Inquiry, Story, WhyQuestion};
use crate::model::{Map, OrderedMap, Result, Value, Warnings};

const FORMAT_VERSION: i64 = 1;
/// A story that more clusters share names only their number.
const MOST_NAMED: usize = 5;

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern why Deployment/storefront spec.replicas\n  \
    pattern why Deployment/storefront 'spec.template.spec.containers[0].image' --all\n  pattern why Service/storefront")]
pub struct WhyArgs {
    /// An object, as KIND/NAME or KIND/NAMESPACE/NAME
    object: String,
    /// A field, as a.b[0].c or as a JSON pointer [default: the object as a whole]
    field: Option<String>,
    /// Look only among this application's objects
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// How to print the answer
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
    /// Decrypt values, and leave the data of Secrets unmasked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    workspace: WorkspaceArgs,
}

impl WhyArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let secrets = Secrets::shown_if(self.show_secrets);
        let fleet = self.workspace.open_traced_fleet(&self.fleet.clusters.facts, secrets, warnings)?;
        let filter = self.fleet.filter();
        let application = self.app.as_deref();
        let members = match self.fleet.all || filter.may_take_several() {
            true => filter.members(&[&fleet], &[])?,
            false => vec![filter.one(&fleet, application, warnings)?],
        };

        let question = WhyQuestion { object: &self.object, field: self.field.as_deref() };
        let task = |member: &Member| {
            let render = fleet.render(member, application);
            let mut warnings = Warnings::new();
            let stories = Inquiry { fleet: &fleet, member, application }.why(&render, &question, &mut warnings)?;
            let absence = stories.is_empty().then(|| question.not_found(&render));
            Ok((stories, absence, warnings))
        };

        // Clusters with the same answer share it.
        let mut answers = OrderedMap::<(String, String), (Story, Vec<String>)>::default();
        let mut first_absence = None;
        with_progress(&members, task, |member, (stories, absence, own_warnings)| {
            warnings.extend(own_warnings);
            first_absence = first_absence.take().or(absence);
            for story in stories {
                let answer = answers.entry((story.headline(), story.body())).or_insert((story, Vec::new()));
                answer.1.push(member.name.clone());
            }
            Ok(())
        })?;
        if let Some(absence) = first_absence.filter(|_| answers.is_empty()) {
            return Err(if members.len() == 1 { absence.hint("`--all` looks on every cluster") } else { absence });
        }

        if self.output == ReportFormat::Json {
            let answer = |(story, clusters): &(Story, Vec<String>)| {
                story.to_json().with("clusters", clusters.iter().collect::<Value>())
            };
            let answers: Value = answers.values().map(answer).collect();
            return json::to_document(
                &Map::for_struct().with("formatVersion", FORMAT_VERSION).with("answers", answers).into(),
            );
        }
        let texts = answers
            .iter()
            .map(|((headline, body), (_, clusters))| format!("{headline} on {}\n{body}", named(clusters)));
        Ok(for_stdout(&texts.collect::<Vec<_>>().join("\n")))
    }
}

fn named(clusters: &[String]) -> String {
    match clusters {
        [only] => format!("the cluster `{}`", visible(only)),
        _ if clusters.len() > MOST_NAMED => counted(clusters.len(), "cluster"),
        _ => format!("the clusters `{}`", visible(clusters.join("`, `"))),
    }
}
