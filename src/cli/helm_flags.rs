//! The flags of `helm template` that we do not act on. Scripts pass them, so those that change no output are
//! accepted, and those that need a cluster or another program are refused with what to use instead.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::formats::boolean;
use crate::model::{Result, error};

const IGNORED_SWITCHES: &[&str] = &[
    "atomic",
    "create-namespace",
    "debug",
    "disable-openapi-validation",
    "force",
    "force-conflicts",
    "force-replace",
    "hide-notes",
    "kube-insecure-skip-tls-verify",
    "render-subchart-notes",
    "replace",
    "rollback-on-failure",
    "server-side",
    "skip-crds",
    "take-ownership",
    "wait",
    "wait-for-jobs",
];
const IGNORED_OPTIONS: &[&str] = &[
    "burst-limit",
    "color",
    "colour",
    "content-cache",
    "description",
    "keyring",
    "kube-apiserver",
    "kube-as-group",
    "kube-as-user",
    "kube-ca-file",
    "kube-tls-server-name",
    "kube-token",
    "qps",
    "repository-cache",
    "timeout",
];

const NEEDS_PROGRAM: (&str, &str) =
    ("it runs another program", "apply a kustomization to the output with `--kustomize DIR`");
const NEEDS_CLUSTER: (&str, &str) = (
    "it asks a cluster",
    "use `--live`, or describe the cluster with `--kube-version`, `--api-versions` and `--lookup`",
);

/// Each flag, whether it takes a value, and its reason with the way out.
const REFUSED: &[(&str, bool, (&str, &str))] = &[
    ("post-renderer", true, NEEDS_PROGRAM),
    ("post-renderer-args", true, NEEDS_PROGRAM),
    ("validate", false, NEEDS_CLUSTER),
    ("enable-dns", false, ("it asks a name server", "pass the address as a value")),
    ("verify", false, ("signatures are not checked", "run `helm verify` on the archive first")),
];

pub struct OtherHelmFlags {
    /// `helm template` names the release `release-name` all the same.
    pub generate_name: bool,
    refused: Option<(&'static str, (&'static str, &'static str))>,
}

impl OtherHelmFlags {
    pub fn refuse_unsupported(&self) -> Result<()> {
        let Some((flag, (reason, way_out))) = self.refused else { return Ok(()) };
        Err(error!("`--{flag}` is not supported: {reason}").hint(way_out))
    }
}

fn option(name: &'static str) -> Arg {
    Arg::new(name).long(name).hide(true).action(ArgAction::Append).allow_hyphen_values(true)
}

/// Go's switches may be written `--flag=false`.
pub trait GoSwitch {
    fn go_switch(self) -> Self;
}

impl GoSwitch for Arg {
    fn go_switch(self) -> Arg {
        let parse = |text: &str| boolean::parse(text).ok_or("write `true` or `false`");
        with_optional_value(self).value_name("BOOL").value_parser(parse)
    }
}

fn with_optional_value(arg: Arg) -> Arg {
    arg.num_args(0..=1).require_equals(true).default_missing_value("true")
}

/// A hidden switch. It takes any value, since some of Helm's take other words than `true`, as in `--wait=legacy`.
fn switch(name: &'static str) -> Arg {
    with_optional_value(Arg::new(name).long(name).hide(true))
}

impl Args for OtherHelmFlags {
    fn augment_args(command: Command) -> Command {
        let switches = IGNORED_SWITCHES.iter().map(|name| (*name, false));
        let options = IGNORED_OPTIONS.iter().map(|name| (*name, true));
        let known = switches.chain(options).chain(REFUSED.iter().map(|(name, takes_value, _)| (*name, *takes_value)));
        command.args(known.map(|(name, takes_value)| if takes_value { option(name) } else { switch(name) })).args([
            switch("dry-run"),
            switch("generate-name").short('g'),
            option("labels").short('l'),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OtherHelmFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |name: &str| matches.try_get_one::<String>(name).ok().flatten().map(String::as_str);
        let is_on =
            |name: &str| value(name).is_some_and(|value| !value.is_empty() && boolean::parse(value) != Some(false));
        let refused = REFUSED.iter().find(|(name, ..)| is_on(name)).map(|(name, _, why)| (*name, *why));
        let on_server = (value("dry-run") == Some("server")).then_some(("dry-run=server", NEEDS_CLUSTER));
        Ok(OtherHelmFlags { generate_name: is_on("generate-name"), refused: refused.or(on_server) })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
