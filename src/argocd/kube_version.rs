//! A Kubernetes version as Argo CD passes it on to Helm, kustomize and plugins.

use crate::manifests::Fields;
use crate::model::{Result, error};

/// The numbers at the start of a version: `1.33.4` of `v1.33.4-eks-1`.
pub fn numbers(version: &str) -> &str {
    let bare = version.trim_start().trim_start_matches('v');
    let end = bare.find(|character: char| !character.is_ascii_digit() && character != '.').unwrap_or(bare.len());
    bare[..end].trim_end_matches('.')
}

/// The numbers of a `helm` or `kustomize` block's `kubeVersion`, or nothing if it has none.
pub fn read(block: &Fields<'_>) -> Result<String> {
    let written = block.string("kubeVersion")?;
    if !written.is_empty() && !numbers(&written).contains('.') {
        return Err(error!("the `kubeVersion` `{written}` is not a version of Kubernetes")
            .at_span(block.origin_of("kubeVersion"))
            .hint("write at least two numbers, such as `1.33`"));
    }
    Ok(numbers(&written).to_owned())
}
