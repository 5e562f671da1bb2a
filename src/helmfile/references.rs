//! `ref+BACKEND://PATH#KEY` in values, as helmfile's library `vals` reads it. The back ends are `vault`, `awsssm`,
//! `awssecrets`, `sops`, `file` and `echo`.

use std::ops::Range;

use bstr::ByteSlice;
use data_encoding::BASE64;

use crate::formats::url::unescape;
use crate::formats::yaml::{Dialect, Reader};
use crate::formats::{number, regex};
use crate::model::{
    Annotate, AwsAccess, AwsItem, Code, KvEngine, Map, Result, SecretQuery, Text, TreePath, Value, World, bail, error,
    paths, secrets,
};
use crate::values::{go_data, sops};

pub const MARK: &str = "ref+";
/// A closing `+` ends a reference inside a longer string.
const REFERENCE: &str = r#"(?:secret)?ref\+([^+:]*://[^+\n ]+[^+\n ",])\+?"#;

pub struct References<'a> {
    pub world: &'a dyn World,
    /// Where paths of files start.
    pub folder: &'a TreePath,
}

struct Address<'a> {
    backend: &'a str,
    path: String,
    query: &'a str,
    /// A path of keys into the document.
    keys: String,
}

impl Address<'_> {
    fn parse(text: &str) -> Result<Address<'_>> {
        let (backend, rest) = text.split_once("://").unwrap_or_default();
        let (rest, keys) = rest.split_once('#').unwrap_or((rest, ""));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let decode = |part: &str| unescape(part.as_bytes()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Address { backend, path: decode(path)?, query, keys: decode(keys.strip_prefix('/').unwrap_or(keys))? })
    }

    /// The values of the parameters that the back end knows, each empty if it is absent. Any other is an error.
    fn parameters<const N: usize>(&self, known: [&str; N]) -> Result<[String; N]> {
        let mut found = [const { String::new() }; N];
        for pair in self.query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let Some(position) = known.iter().position(|one| *one == name) else {
                let error = error!("the parameter `{name}` of `ref+{}` is not supported", self.backend);
                return Err(error.note("addresses, credentials and keys come only from the process's own variables"));
            };
            found[position] = String::from_utf8_lossy(&unescape(value.as_bytes())?).into_owned();
        }
        Ok(found)
    }
}

impl References<'_> {
    pub fn expand(&self, data: &Value) -> Result<Value> {
        refuse_in_keys(data)?;
        go_data::map_scalars(data, &|scalar| match scalar {
            Value::Str(text) => self.in_text(text),
            other => Ok(other.clone()),
        })
    }

    /// A reference that is the whole text keeps the type of what it finds.
    pub fn in_text(&self, text: &Text) -> Result<Value> {
        if !text.contains_str(MARK) {
            return Ok(text.into());
        }
        let pattern = regex::compile(REFERENCE)?;
        let first_from = |text: &[u8], start: usize| -> Result<Option<(Range<usize>, Option<Value>)>> {
            let Some(found) = pattern.captures_all(&text[start..]).next() else { return Ok(None) };
            let value = self.look_up(&found.group(1).unwrap_or_default().to_str_lossy())?;
            Ok(Some((start + found.range().start..start + found.range().end, value)))
        };
        let mut text = text.to_vec();
        for start in inner_references(&text) {
            if let Some((range, Some(value))) = first_from(&text, start)? {
                text.splice(range, printed(&value).iter().copied());
            }
        }
        let (mut expanded, mut copied) = (Vec::new(), 0);
        while let Some((range, value)) = first_from(&text, copied)? {
            match value {
                Some(value) if range.len() == text.len() => return Ok(value),
                Some(value) => expanded.extend([&text[copied..range.start], &printed(&value)].concat()),
                None => expanded.extend_from_slice(&text[copied..range.end]),
            }
            copied = range.end;
        }
        Ok(Value::Str([&expanded, &text[copied..]].concat().into()))
    }

    /// `None` for a secret that stays hidden.
    fn look_up(&self, reference: &str) -> Result<Option<Value>> {
        let address = Address::parse(reference)?;
        let found = match address.backend {
            "echo" => echo(&address).map(Some),
            "file" => self.file(&address).map(Some),
            "sops" => self.encrypted_file(&address).map(Some),
            "vault" => self.vault(&address),
            "awsssm" => self.aws_parameter(&address),
            "awssecrets" => self.aws_secret(&address),
            other => Err(error!("`ref+{other}` is not supported")
                .into_unavailable()
                .hint("the back ends are `vault`, `awsssm`, `awssecrets`, `sops`, `file` and `echo`")),
        };
        found.within(|| format!("the reference `ref+{}://{}`", address.backend, address.path))
    }

    fn file(&self, address: &Address<'_>) -> Result<Value> {
        let [encoding] = address.parameters(["encode"])?;
        let source = self.folder.join(&paths::clean(&address.path))?.source()?;
        match (address.keys.as_str(), encoding.as_str()) {
            ("", "" | "raw") => Ok(Value::Str(source.bytes[..].into())),
            ("", "base64") => Ok(BASE64.encode(&source.bytes).into()),
            ("", other) => bail!("there is no encoding `{other}`"),
            (keys, _) => {
                pick(&go_data::typed(&Reader::new(Dialect::Verbatim, self.world.limits()).first_in(&source)?)?, keys)
            }
        }
    }

    fn encrypted_file(&self, address: &Address<'_>) -> Result<Value> {
        address.parameters(["format"])?;
        let source = self.folder.join(&paths::clean(&address.path))?.source()?;
        if !address.keys.is_empty() {
            return pick(&sops::decrypt_file(&source, self.world)?.swap_remove(0).into(), &address.keys);
        }
        match sops::open(&source, self.world)? {
            sops::Plain::Text(text) => Ok(text.into()),
            sops::Plain::Documents(_) => Err(error!("the reference names no key").hint("end it with `#/KEY`")),
        }
    }

    fn vault(&self, address: &Address<'_>) -> Result<Option<Value>> {
        let [version] = address.parameters(["version"])?;
        if !self.world.reveals_secrets() {
            return Ok(None);
        }
        let read = |path| {
            self.world
                .vault_secret(SecretQuery { path, version: &version, engine: KvEngine::AsMounted })
                .map(Value::Map)
        };
        if !address.keys.is_empty() {
            return pick(&read(&address.path)?, &address.keys).map(Some);
        }
        let (path, key) = address.path.rsplit_once('/').unwrap_or_default();
        Ok(Some(printed(&pick(&read(path)?, key)?).into()))
    }

    /// With a key, the path is a folder of parameters, unless `mode=singleparam` says that it is one that holds YAML.
    fn aws_parameter(&self, address: &Address<'_>) -> Result<Option<Value>> {
        let [region, profile, role, version, mode, recursive] =
            address.parameters(["region", "profile", "role_arn", "version", "mode", "recursive"])?;
        if !self.world.reveals_secrets() {
            return Ok(None);
        }
        let access = self.aws_access(region, profile, role);
        let name = format!("/{}", address.path.strip_prefix('/').unwrap_or(&address.path));
        if address.keys.is_empty() || mode == "singleparam" {
            let text = self.world.aws_secret(&AwsItem::Parameter { name, version }, &access)?;
            return self.whole_or_part(text, address).map(Some);
        }

        let below =
            self.world.aws_secret(&AwsItem::Parameters { path: name, is_recursive: recursive == "true" }, &access)?;
        let found = below
            .get(&address.keys)
            .ok_or_else(|| error!("there is no value at `{}`", address.keys).with_code(Code::SecretUnavailable));
        found.cloned().map(Some)
    }

    fn aws_secret(&self, address: &Address<'_>) -> Result<Option<Value>> {
        let [region, profile, role, version_id, stage] =
            address.parameters(["region", "profile", "role_arn", "version_id", "version_stage"])?;
        if !self.world.reveals_secrets() {
            return Ok(None);
        }
        let item = AwsItem::Secret { id: address.path.clone(), version_id, stage };
        let secret = self.world.aws_secret(&item, &self.aws_access(region, profile, role))?;
        self.whole_or_part(secret.get(AwsItem::BINARY).unwrap_or(&secret).clone(), address).map(Some)
    }

    /// vals takes a parameter that a reference lacks from a variable such as `VALS_REGION`.
    fn aws_access(&self, region: String, profile: String, role: String) -> AwsAccess {
        let or_variable = |given: String, name: &str| {
            if given.is_empty() { self.world.variable(name).unwrap_or_default() } else { given }
        };
        AwsAccess {
            region: or_variable(region, "VALS_REGION"),
            profile: or_variable(profile, "VALS_PROFILE"),
            role: or_variable(role, "VALS_ROLE_ARN"),
        }
    }

    /// A secret's text, or with a key one value of the YAML in it.
    fn whole_or_part(&self, secret: Value, address: &Address<'_>) -> Result<Value> {
        let Some(text) = secret.as_text().filter(|_| !address.keys.is_empty()) else { return Ok(secret) };
        // The parser's own message could quote the secret.
        let document = Reader::new(Dialect::Verbatim, self.world.limits()).first(text).ok();
        let document = document.and_then(|document| go_data::typed(&document).ok()).inspect(secrets::remember);
        let found = document
            .ok_or_else(|| error!("the secret is not YAML or JSON, so it has no keys"))
            .and_then(|document| pick(&document, &address.keys));
        found.map_err(|failure| failure.with_code(Code::SecretUnavailable))
    }
}

/// Where those references start that stand inside another, the last first.
fn inner_references(text: &[u8]) -> Vec<usize> {
    let starts: Vec<usize> = text.find_iter(MARK).collect();
    let inner = starts.windows(2).filter(|pair| text[pair[0]..pair[1]].find_byteset(" \n\r\t\",").is_none());
    inner.rev().map(|pair| pair[1] - if text[..pair[1]].ends_with(b"secret") { "secret".len() } else { 0 }).collect()
}

fn refuse_in_keys(data: &Value) -> Result<()> {
    for (key, value, origin) in data.as_map().into_iter().flat_map(Map::entries) {
        if value.as_map().is_some() && key.contains_str(MARK) && key.contains_str("://") {
            return Err(error!("a reference as a key is not supported")
                .at_span(origin)
                .hint("give each value its own"));
        }
        refuse_in_keys(value)?;
    }
    data.items().iter().try_for_each(refuse_in_keys)
}

/// `a/b/c` is the text itself, or with a key the document `a: {b: c}`.
fn echo(address: &Address<'_>) -> Result<Value> {
    if address.keys.is_empty() {
        return Ok(address.path.trim_end_matches('/').into());
    }
    let value = address.path.strip_prefix(&address.keys).and_then(|rest| rest.strip_prefix('/'));
    value
        .filter(|value| !value.contains('/'))
        .map(Value::from)
        .ok_or_else(|| error!("there is no value at `{}`", address.keys))
}

fn pick(document: &Value, keys: &str) -> Result<Value> {
    match keys.split('/').try_fold(document, |here, key| here.get(key)) {
        None | Some(Value::Null) => bail!("there is no value at `{keys}`"),
        Some(found @ (Value::Map(_) | Value::List(_))) => bail!("`{keys}` is {}, not a single value", found.describe()),
        Some(found) => Ok(found.clone()),
    }
}

/// A scalar as Go prints it.
pub fn printed(value: &Value) -> Text {
    match value {
        Value::Bool(flag) => flag.to_string().into(),
        Value::Int(integer) => integer.to_string().into(),
        Value::Uint(integer) => integer.to_string().into(),
        Value::Float(float) => number::format_float(*float).into(),
        other => other.as_text().cloned().unwrap_or_default(),
    }
}
