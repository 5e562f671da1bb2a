//! Helm's flags for reaching a chart's repository.

use std::path::PathBuf;

use clap::Args;

use crate::system::sources::{Credentials, Repository};

#[derive(Args)]
#[command(next_help_heading = "The chart's repository")]
pub struct RepositoryArgs {
    /// The user to log in as
    #[arg(long)]
    username: Option<String>,
    /// That user's password
    #[arg(long, allow_hyphen_values = true)]
    password: Option<String>,
    /// Send the login also to other hosts that the index names
    #[arg(long)]
    pass_credentials: bool,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<String>,
    /// The client certificate's key
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<String>,
    /// Accept any certificate from the repository
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    /// The file that `helm repo add` writes [env: HELM_REPOSITORY_CONFIG]
    #[arg(long, value_name = "FILE")]
    repository_config: Option<PathBuf>,
    /// The file that `helm registry login` writes [env: HELM_REGISTRY_CONFIG]
    #[arg(long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
}

impl RepositoryArgs {
    pub fn name_files(&self, credentials: &mut Credentials) {
        credentials.repository_config.clone_from(&self.repository_config);
        credentials.registry_config.clone_from(&self.registry_config);
    }

    /// `None` if no flag says how to reach it.
    pub fn entry_for(&self, url: &str) -> Option<Repository> {
        let texts = [&self.username, &self.password, &self.cert_file, &self.key_file];
        let is_given = self.insecure_skip_tls_verify || texts.iter().any(|text| text.is_some());
        let [username, password, cert_file, key_file] = texts.map(|text| text.clone().unwrap_or_default());
        is_given.then(|| Repository {
            url: url.to_owned(),
            username,
            password,
            cert_file,
            key_file,
            insecure_skip_tls_verify: self.insecure_skip_tls_verify,
            pass_credentials_all: self.pass_credentials,
            ..Repository::default()
        })
    }
}
