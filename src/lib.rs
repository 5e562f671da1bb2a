//! A GitOps renderer: Helm charts, kustomizations and Validated Patterns, with no other program.
//!
//! The `pattern` program is the main interface. From Rust, [`Pattern`] renders a cluster, and [`check_golden_files`]
//! runs golden tests inside `cargo test`.
//!
//! ```
//! let pattern = pattern::Pattern::open(env!("CARGO_MANIFEST_DIR"))?;
//! assert!(pattern.render_cluster("oslo")?.yaml().contains("CURRENCY: NOK"));
//! # Ok::<(), pattern::Error>(())
//! ```

mod argocd;
mod cli;
mod fleet;
mod formats;
mod helm;
mod helmfile;
mod inspect;
mod kube;
mod kustomize;
mod library;
mod lsp;
mod manifests;
mod model;
mod patterns;
#[cfg(fuzzing)]
pub mod properties;
#[cfg(all(test, not(fuzzing)))]
mod properties;
mod system;
mod templating;
mod unittest;
mod values;

#[doc(hidden)]
pub use cli::main;
pub use library::{Error, Manifests, Pattern, check_golden_files};
#[doc(hidden)]
pub use model::memory_gate::admit as admit_allocation;
