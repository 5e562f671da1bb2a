//! What a Kubernetes API server knows and does, with no cluster: its kinds, and its verdict on an object.
//!
//! The reference is kube-apiserver with strict field validation. What it accepts is never refused here, so a rule that
//! cannot be evaluated leaves the object unchecked. Nothing is loaded before it is used.

mod builtin;
mod catalogue;
pub mod cel;
mod custom;
mod decode;
mod embedded;
mod field;
mod labels;
mod metadata;
mod names;
mod policies;
mod quantity;
mod served;
mod server;
mod stored;
mod types;
mod updates;
mod verdict;
mod version;

pub use catalogue::{Provider, Scope, default_apis, group_of, plural_of, provider_of, scope_of};
pub use custom::Definition;
pub use decode::unknown_fields_of_application;
pub use embedded::objects_in;
pub use labels::has_labels;
pub use names::DNS_SUBDOMAIN;
pub use policies::Policies;
pub use server::{ApiServer, Current};
pub use updates::with_kept_account;
pub use verdict::{Cause, Fault, FieldPath, Step, Verdict, any_scalar};
pub use version::Minor;
