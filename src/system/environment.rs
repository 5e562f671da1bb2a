//! The `PATTERN_*` variables, which shape the world of a run before any flag does.

use std::time::Duration;

use jiff::Timestamp;

use super::http::AllowedHosts;
use super::{Host, disk, variable};
use crate::model::{Annotate, HelmVersion, Result, World, error};

/// What `diff` and `test` use. Golden files depend on both, so they must never change.
const FIXED_SEED: &str = "golden";
const FIXED_TIME: &str = "2025-01-01T00:00:00Z";

impl Host {
    /// The world as the process's variables describe it.
    pub fn from_environment() -> Result<Host> {
        let mut host = Host::new();
        for setting in variable("PATTERN_LIMITS").iter().flat_map(|settings| settings.split(',')) {
            host.limits.adjust(setting).within(|| "`PATTERN_LIMITS`")?;
        }
        host.seed = variable("PATTERN_SEED");
        host.now = parsed("PATTERN_NOW", parse_time)?;

        host.offline = is_on("PATTERN_OFFLINE");
        host.plain_http = is_on("PATTERN_PLAIN_HTTP");
        // An empty list allows no host, so this one counts even if it is empty.
        host.allowed_hosts = host.variable("PATTERN_ALLOW_HOSTS").map(|list| AllowedHosts::parse(&list)).transpose()?;
        host.timeout = parsed("PATTERN_HTTP_TIMEOUT", parse_timeout)?.unwrap_or(host.timeout);
        if let Some(file) = variable("PATTERN_CA_FILE") {
            host.authorities = disk::read_argument(&file)?.into();
        }
        Ok(host)
    }

    /// Fixes the seed and the clock, so that output is the same on every machine and day. That leaves `PATTERN_SEED` out
    /// also because real passwords derive from it.
    pub fn make_repeatable(&mut self) {
        self.seed = Some(FIXED_SEED.into());
        self.now = FIXED_TIME.parse().ok();
    }
}

/// Whether a variable turns something on.
pub fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| !matches!(&*value, "0" | "false"))
}

/// The Helm version that `PATTERN_HELM_VERSION` asks for.
pub fn helm_version() -> Result<Option<HelmVersion>> {
    parsed("PATTERN_HELM_VERSION", str::parse)
}

fn parsed<T>(name: &str, parse: impl Fn(&str) -> Result<T, &'static str>) -> Result<Option<T>> {
    variable(name).map(|text| parse(&text)).transpose().map_err(|problem| error!("`{name}`: {problem}"))
}

/// Reads a day, or an instant.
pub fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let in_utc = |time: jiff::civil::DateTime| jiff::tz::Offset::UTC.to_timestamp(time);
    text.parse()
        .or_else(|_| text.parse().and_then(in_utc))
        .map_err(|_| "write it as 2025-01-31 or 2025-01-31T12:00:00Z")
}

/// Reads a number of seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("write it in seconds, as 30 or 0.5")
}
