//! `-f` and the `--set` family.

use std::cell::RefCell;
use std::sync::Arc;

use clap::Args;

use crate::argocd::WhatIf;
use crate::formats::repository_url::{has_scheme, redacted};
use crate::model::{FastMap, HelmVersion, Map, Result, Source, World};
use crate::system::disk;
use crate::values::helm_secrets::{SecretsFile, text_for_set_file};
use crate::values::{Assignments, SetKind};

#[derive(Args, Default)]
#[command(next_help_heading = "Values")]
pub struct ValuesArgs {
    /// A values file; `-` is standard input, and a name that ends in .j2 is a Jinja template
    #[arg(short = 'f', long = "values", value_name = "FILE", value_delimiter = ',')]
    files: Vec<String>,
    /// Set values: a=1,b.c[0]=x
    #[arg(long, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    set: Vec<String>,
    /// Set values that stay strings
    #[arg(long, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    set_string: Vec<String>,
    /// Set values from JSON: 'a={"b":[1]}'
    #[arg(long, value_name = "KEY=JSON", allow_hyphen_values = true)]
    set_json: Vec<String>,
    /// Set a value to the text of a file
    #[arg(long, value_name = "KEY=FILE", allow_hyphen_values = true)]
    set_file: Vec<String>,
    /// Set one string, with no escapes
    #[arg(long, value_name = "KEY=TEXT", allow_hyphen_values = true)]
    set_literal: Vec<String>,
}

impl ValuesArgs {
    pub fn sources(&self, world: &dyn World) -> Result<Vec<Arc<Source>>> {
        let named = self.files.iter().filter(|path| !path.is_empty());
        named.map(|path| Ok(Source::new(name_of(path), read(world, path)?))).collect()
    }

    /// The flags as a layer for every application.
    pub fn what_if(&self, world: &dyn World) -> Result<WhatIf> {
        let assignments = self.assignments();
        let texts = RefCell::new(FastMap::default());
        let read_once = |path: &str| {
            let bytes = read_for_set_file(world, path)?;
            texts.borrow_mut().insert(path.to_owned(), bytes.clone());
            Ok(bytes)
        };
        assignments.apply(&mut Map::new(), HelmVersion::default(), world.limits(), &read_once)?;
        Ok(WhatIf { files: self.sources(world)?, assignments, texts: texts.into_inner(), is_default: false })
    }

    pub fn assignments(&self) -> Assignments {
        let flags = [
            (SetKind::Json, &self.set_json),
            (SetKind::Typed, &self.set),
            (SetKind::String, &self.set_string),
            (SetKind::File, &self.set_file),
            (SetKind::Literal, &self.set_literal),
        ];
        Assignments(flags.iter().flat_map(|(kind, lines)| lines.iter().map(|line| (*kind, line.clone()))).collect())
    }
}

/// What messages call the file that an argument names.
fn name_of(written: &str) -> String {
    match SecretsFile::parse(written).ok().flatten().map_or(written, |file| file.path) {
        "-" => "standard input".into(),
        path => redacted(path),
    }
}

/// A file that an argument names: by its path, its URL, or an address of helm-secrets.
fn read(world: &dyn World, written: &str) -> Result<bytes::Bytes> {
    match SecretsFile::parse(written)?.unwrap_or(SecretsFile { path: written, is_optional: false }) {
        SecretsFile { path, .. } if has_scheme(path) => world.download(path),
        SecretsFile { path, is_optional: true } if !disk::current_folder()?.join(path)?.exists() => {
            Ok(bytes::Bytes::new())
        }
        SecretsFile { path, .. } => disk::read_argument(path),
    }
}

/// The text that `--set-file` takes from a file, which is decrypted if sops wrote it.
pub fn read_for_set_file(world: &dyn World, written: &str) -> Result<bytes::Bytes> {
    text_for_set_file(&name_of(written), read(world, written)?, world)
}
