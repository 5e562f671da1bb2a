//! `pattern explain`: where one value comes from, or which layers there are.

use std::path::Path;

use clap::Args;

use super::report::for_stdout;
use super::values::SubjectArgs;
use crate::formats::json;
use crate::model::{Result, Warnings};
use crate::system::workspace::is_pattern;

#[derive(Args)]
#[command(after_help = "Examples:\n  pattern explain storefront.replicas --app storefront\n  \
    pattern explain 'clusterGroup.namespaces[0]' --cluster edge-1\n  pattern explain --app storefront")]
pub struct ExplainArgs {
    /// A key such as a.b[0].c [default: list the layers]
    key: Option<String>,
    /// How to print the answer
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    output: String,
    #[command(flatten)]
    subject: SubjectArgs,
}

impl ExplainArgs {
    pub fn run(&self, warnings: &mut Warnings) -> Result<Vec<u8>> {
        // A lone argument may be the repository.
        let repo =
            self.key.as_deref().map(Path::new).filter(|path| self.subject.workspace.repo.is_none() && is_pattern(path));
        self.subject.inquire(repo, warnings, |inquiry, warnings| {
            let subject = inquiry.subject(warnings)?;
            let key = self.key.as_deref().filter(|_| repo.is_none());
            match (key.map(|key| inquiry.explain(&subject, key)).transpose()?, self.output == "json") {
                (Some(explanation), true) => json::to_document(&explanation.to_json()),
                (Some(explanation), false) => Ok(for_stdout(&explanation.to_text())),
                (None, true) => json::to_document(&subject.layers_as_json()),
                (None, false) => Ok(for_stdout(&subject.layers_as_text())),
            }
        })
    }
}
