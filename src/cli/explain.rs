//! `pattern explain`: where one value comes from, or which layers there are.

use clap::Args;

use super::Outcome;
use super::formats::ReportFormat;
use super::questions::QuestionArgs;
use super::report::for_stdout;
use super::workspace_args::Secrets;
use crate::formats::json;
use crate::inspect::explain::{Inquiry, uses_as_text, with_uses};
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
    pub fn run(mut self, warnings: &mut Warnings) -> Result<Outcome> {
        self.question.take_repository_from(&mut self.key);
        if self.question.fleet.all || self.question.fleet.filter().may_take_several() {
            return self.across_the_fleet(warnings);
        }
        self.on_one_cluster(warnings).map(|output| Outcome { output, status: 0, failure: None })
    }

    /// A table of the key's values, each with the line that decides it.
    fn across_the_fleet(&self, warnings: &mut Warnings) -> Result<Outcome> {
        if self.uses {
            return Err(error!("the uses of a key can be listed for one cluster only"));
        }
        let fleet = self.question.open(Secrets::shown_if(self.show_secrets), warnings)?;
        let Some(key) = &self.key else {
            return Err(error!("the layers can be listed for one cluster only").hint("name a key, or one cluster"));
        };
        let application = self.app.as_deref();
        self.question.answer(&Values::new(key, application)?, fleet, application, warnings)
    }

    /// What each layer does to the key, or with no key the layers themselves.
    fn on_one_cluster(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        let QuestionArgs { output, fleet: chosen, workspace } = &self.question;
        let secrets = Secrets::shown_if(self.show_secrets);
        let fleet = &workspace.open_traced_fleet(&chosen.clusters.facts, secrets, warnings)?;
        let application = self.app.as_deref();
        let member = chosen.filter().one(fleet, application, warnings)?;

        let inquiry = Inquiry { fleet, member: &member, application };
        let subject = inquiry.subject(warnings)?;
        let Some(key) = &self.key else {
            return match output {
                ReportFormat::Json => json::to_document(&subject.layers_as_json()),
                ReportFormat::Text => Ok(for_stdout(&subject.layers_as_text())),
            };
        };

        let explanation = inquiry.explain(&subject, key)?;
        let uses = inquiry.uses(&explanation);
        match output {
            ReportFormat::Json => json::to_document(&with_uses(explanation.to_json(), &uses, self.uses)),
            ReportFormat::Text => Ok(for_stdout(&(explanation.to_text() + &uses_as_text(&uses, self.uses)))),
        }
    }
}
