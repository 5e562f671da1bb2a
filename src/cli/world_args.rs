//! The flags that shape the world of a run. They mean the same in every command.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;

use crate::formats::repository_url::{has_scheme, redacted};
use crate::model::{Annotate, HelmVersion, Limits, Result, TreePath, parallel};
use crate::system::environment::{self, parse_time, parse_timeout};
use crate::system::file_names::typed_path;
use crate::system::sources::LOCK_FILE;
use crate::system::{Host, Live, disk, rehearsal};

#[derive(Args, Default)]
#[command(next_help_heading = "Sources and repeatable output")]
pub struct WorldArgs {
    /// Read a chart repository, a git repository or the files below a URL from a folder or another server
    #[arg(long, value_name = "URL=DIR_OR_URL", value_parser = parse_mirror)]
    mirror: Vec<(String, String)>,
    /// Use only the cache and local mirrors [env: PATTERN_OFFLINE=1]
    #[arg(long)]
    offline: bool,
    /// Allow HTTP without TLS to other hosts than this one [env: PATTERN_PLAIN_HTTP=1]
    #[arg(long)]
    plain_http: bool,
    /// Also trust the certificate authorities in this PEM file [env: PATTERN_CA_FILE]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
    /// Give up on a server that is silent this long [default: 30] [env: PATTERN_HTTP_TIMEOUT]
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    http_timeout: Option<Duration>,
    /// Make passwords, keys and other random values the same on every run [env: PATTERN_SEED]
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    seed: Option<String>,
    /// Stop the clock, at 2025-01-31 or 2025-01-31T12:00:00Z [env: PATTERN_NOW]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    now: Option<Timestamp>,
    /// Objects for Helm's `lookup` to find
    #[arg(long, value_name = "FILE_OR_DIR", value_parser = typed_path)]
    lookup: Vec<String>,
    /// Ask a cluster for its facts, and for what `lookup` finds
    #[arg(long)]
    pub live: bool,
    /// The kubeconfig for --live [env: KUBECONFIG]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context for --live, which a helmfile sees as .KubeContext
    #[arg(long, value_name = "NAME", visible_alias = "kube-context")]
    pub context: Option<String>,
    /// Change a limit, such as steps=500M [env: PATTERN_LIMITS, with commas]
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = check_limit)]
    limit: Vec<String>,
    /// Use at most N threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
}

impl WorldArgs {
    /// A flag wins over its variable.
    pub fn host(&self) -> Result<Host> {
        let mut host = Host::from_environment()?;
        if !rehearsal::is_on() {
            host.warn = |warning| super::report::warnings(&[warning]);
        }
        host.live = self.live.then(|| Live::new(self.kubeconfig.clone(), self.context.clone()));
        if let Some(jobs) = self.jobs {
            parallel::limit_threads(jobs.get());
        }
        self.limit.iter().try_for_each(|setting| host.limits.adjust(setting))?;
        self.set_seed_and_clock(&mut host);

        host.offline |= self.offline;
        host.plain_http |= self.plain_http;
        host.timeout = self.http_timeout.unwrap_or(host.timeout);
        if let Some(file) = &self.ca_file {
            host.authorities = disk::read_argument(file)?.into();
        }

        for (url, folder) in &self.mirror {
            let within = || format!("the mirror of `{}`", redacted(url));
            if has_scheme(folder) {
                host.add_url_mirror(url, folder);
            } else {
                let root = host.open(Path::new(folder), None).within(within)?;
                host.add_mirror(url, root);
            }
        }
        self.lookup.iter().try_for_each(|path| host.add_objects(path))?;
        Ok(host)
    }

    /// The same on every machine and day, unless flags choose another seed or time.
    pub fn repeatable_host(&self) -> Result<Host> {
        let mut host = self.host()?;
        host.make_repeatable();
        self.set_seed_and_clock(&mut host);
        Ok(host)
    }

    /// Whether `--seed` was given.
    pub fn has_seed(&self) -> bool {
        self.seed.is_some()
    }

    fn set_seed_and_clock(&self, host: &mut Host) {
        host.seed = self.seed.clone().or(host.seed.take());
        host.now = self.now.or(host.now);
    }

    /// For the commands that have no repository: the lock is the nearest at or above the current folder.
    pub fn stand_in_host(&self) -> Result<Host> {
        let mut host = self.host()?;
        let current = disk::current_path()?;
        let is_top = |folder: &Path| disk::is_taken(&folder.join(LOCK_FILE)) || disk::is_taken(&folder.join(".git"));
        let folders = std::iter::successors(Some(disk::current_folder()?), TreePath::parent);
        if let Some((top, _)) = folders.zip(current.ancestors()).find(|(_, path)| is_top(path)) {
            host.obey_lock_in(&top)?;
        }
        Ok(host)
    }
}

/// The Helm version that the flag or its variable asks for.
pub fn helm_version(flag: Option<HelmVersion>) -> Result<Option<HelmVersion>> {
    if flag.is_some() { Ok(flag) } else { environment::helm_version() }
}

fn parse_mirror(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(url, folder)| !url.is_empty() && !folder.is_empty());
    pair.map(|(url, folder)| (url.to_owned(), folder.to_owned())).ok_or("write it as URL=DIR")
}

fn check_limit(setting: &str) -> Result<String> {
    Limits::DEFAULT.clone().adjust(setting).map(|()| setting.to_owned())
}
