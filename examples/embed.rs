//! Renders a cluster group from Rust: `cargo run --example embed -- edge`, in a pattern's folder.

use std::io::{Write, stderr, stdout};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let group = std::env::args().nth(1).unwrap_or_else(|| "hub".into());
    let manifests = pattern::Pattern::open(".")?.render_group(&group)?;
    for warning in manifests.warnings() {
        writeln!(stderr(), "warning: {warning}")?;
    }
    Ok(stdout().write_all(manifests.yaml().as_bytes())?)
}
