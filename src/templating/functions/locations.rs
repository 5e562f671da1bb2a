//! Paths and URLs, as text. The `os` forms are those of Unix on every system, so that output is the same everywhere.

use super::{Function, functions};
use crate::formats::url::{Hosts, Url};
use crate::model::{Result, Text, bail, paths};
use crate::templating::Machine;
use crate::templating::cells::{Dict, Val};

pub const FUNCTIONS: &[Function] = functions! {
    "base" | "osBase" => |path: Text| bytewise(&path, |path| paths::base(path).into()),
    "dir" | "osDir" => |path: Text| bytewise(&path, paths::dir),
    "clean" | "osClean" => |path: Text| bytewise(&path, paths::clean),
    "ext" | "osExt" => |path: Text| bytewise(&path, |path| paths::extension(path).into()),
    "isAbs" | "osIsAbs" => |path: Text| path.starts_with(b"/"),
    "urlParse" => parse_url,
    "urlJoin" => join_url,
};

/// Only `/` and `.` matter in a path, so each byte can pass as one character, UTF-8 or not.
fn bytewise(path: &[u8], change: fn(&str) -> String) -> Vec<u8> {
    change(&path.iter().copied().map(char::from).collect::<String>()).chars().map(|byte| byte as u8).collect()
}

fn read(machine: &Machine, text: &[u8]) -> Result<Url> {
    let hosts = if machine.helm.checks_hosts_in_urls() { Hosts::Strict } else { Hosts::Lenient };
    Url::parse(text, hosts).map_err(|error| error.prefixed("unable to parse url"))
}

fn parse_url(machine: &mut Machine, text: Text) -> Result<Dict> {
    let url = read(machine, &text)?;
    Ok(Dict::from_iter([
        ("hostname", url.hostname().to_vec()),
        ("scheme", url.scheme),
        ("userinfo", url.userinfo.unwrap_or_default()),
        ("host", url.host),
        ("path", url.path),
        ("query", url.query),
        ("opaque", url.opaque),
        ("fragment", url.fragment),
    ]))
}

fn join_url(machine: &mut Machine, parts: Dict) -> Result<Vec<u8>> {
    let part = |key: &str| match parts.get(key) {
        None => Ok(Vec::new()),
        Some(Val::Str(text)) => machine.budget.allocated(text.len()).map(|()| text.to_vec()),
        Some(other) => bail!("`urlJoin` wants a string at `{key}`, but got {}", other.describe()),
    };
    let userinfo = match &part("userinfo")?[..] {
        [] => None,
        given => read(machine, &[b"proto://", given, b"@host"].concat())?.userinfo,
    };
    let url = Url {
        scheme: part("scheme")?,
        opaque: part("opaque")?,
        userinfo,
        host: part("host")?,
        path: part("path")?,
        query: part("query")?,
        fragment: part("fragment")?,
    };
    Ok(url.join())
}
