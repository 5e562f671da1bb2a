//! The age keys of the user or the operator, from the places where sops looks for them.

use std::path::Path;

use super::{disk, folders, variable};
use crate::model::{Annotate, Result, error};

/// The texts of all key files, one after the other.
pub fn pooled() -> Result<String> {
    let mut texts: Vec<Vec<u8>> = Vec::from_iter(variable("SOPS_AGE_KEY").map(String::into_bytes));
    if let Some(path) = variable("SOPS_AGE_KEY_FILE") {
        let read = std::fs::read(&path).map_err(|cause| disk::failure("read", Path::new(&path), &cause));
        texts.push(read.within(|| "`SOPS_AGE_KEY_FILE`")?);
    }
    if let Some(folder) = folders::sops_configuration() {
        texts.extend(disk::read_if_present(&folder.join("age/keys.txt"))?);
    }
    if texts.is_empty() && variable("SOPS_AGE_KEY_CMD").is_some() {
        return Err(error!("`SOPS_AGE_KEY_CMD` is not supported: it runs another program")
            .hint("put that program's output into `SOPS_AGE_KEY`"));
    }
    Ok(String::from_utf8_lossy(&texts.join(&b'\n')).into_owned())
}
