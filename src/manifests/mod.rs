//! Kubernetes objects: their ids, the ways to choose among them, and the two kinds of patch. Results are those of
//! kustomize 5.8.1.

mod context;
pub mod documents;
mod fields;
pub mod files;
mod id;
mod json_patch;
mod keyed_list;
pub mod linked;
mod merge;
pub mod name_pattern;
mod object;
mod objects;
mod patch;
mod pinning;
pub mod placeholders;
pub mod scalar;
mod schema;
mod selector;
pub mod stream;
mod target;
pub mod trace;

pub use context::{Context, written_size};
pub use fields::{Fields, Pairs, Strictness};
pub use id::{Gvk, Id, NO_NAMESPACE};
pub use merge::merge;
pub use name_pattern::NamePattern;
pub use object::{History, Object, check_identity};
pub use objects::Objects;
pub use patch::{Patch, PatchBody, PatchForm, PatchOptions};
pub use pinning::pin_images;
pub use schema::Schema;
pub use selector::{Selector, is_dns_subdomain, is_label_key, is_label_value};
pub use target::{Target, note_nearest};
