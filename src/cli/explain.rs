//! `pattern explain`: where one value comes from, or which layers there are.

use clap::Args;

use super::Outcome;
use super::questions::{Format, QuestionArgs};
use super::report::for_stdout;
use super::workspace_args::Secrets;
use crate::formats::json;
use crate::inspect::explain::Inquiry;
use crate::inspect::explain::{uses_as_text, with_uses};
use crate::inspect::questions::Values;
use crate::model::{Result, Warnings, error};

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern explain storefront.replicas --app storefront\n  \
    pattern explain 'clusterGroup.namespaces[0]' --cluster edge-1\n  pattern explain storefront.version --all\n  \
    pattern explain --app storefront")]
pub struct ExplainArgs {
    /// A key such as a.b[0].c [default: list the layers]
    key: Option<String>,
    /// This application's values [default: those of the root's chart]
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// List the fields that the key reaches
    #[arg(long, requires = "key", conflicts_with = "all")]
    uses: bool,
    /// Decrypt values, and leave the data of Secrets unmasked
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    question: QuestionArgs,
}

impl ExplainArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Outcome> {
        let repo = self.question.repository_in(self.key.as_deref());
        let key = self.key.as_deref().filter(|_| repo.is_none());
        let secrets = Secrets::shown_if(self.show_secrets);
        let application = self.app.as_deref();

        let filter = self.question.fleet.filter();
        if self.question.fleet.all || filter.may_take_several() {
            if self.uses {
                return Err(error!("the uses of a key can be listed for one cluster only"));
            }
            let fleet = self.question.open(repo, secrets, warnings)?;
            let without_key =
                || error!("the layers can be listed for one cluster only").hint("name a key, or one cluster");
            let question = Values::new(key.ok_or_else(without_key)?, application)?;
            return self.question.answer(&question, fleet, application, warnings);
        }

        let workspace = &self.question.workspace;
        let folder = repo.map_or_else(|| workspace.folder(), |repo| Ok(repo.to_owned()))?;
        let fleet = &workspace.reading.traced_fleet(&folder, &self.question.fleet.clusters.facts, secrets, warnings)?;
        let member = filter.one(fleet, application, warnings)?;
        let inquiry = Inquiry { fleet, member: &member, application };
        let subject = inquiry.subject(warnings)?;
        let output = match (key.map(|key| inquiry.explain(&subject, key)).transpose()?, self.question.output) {
            (Some(explanation), Format::Json) => {
                json::to_document(&with_uses(explanation.to_json(), &inquiry.uses(&explanation), self.uses))?
            }
            (Some(explanation), Format::Text) => {
                for_stdout(&(explanation.to_text() + &uses_as_text(&inquiry.uses(&explanation), self.uses)))
            }
            (None, Format::Json) => json::to_document(&subject.layers_as_json())?,
            (None, Format::Text) => for_stdout(&subject.layers_as_text()),
        };
        Ok(Outcome { output, status: 0, failure: None })
    }
}
