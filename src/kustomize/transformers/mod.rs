//! The transformers that write one thing into a table of fields.

mod affix;
mod images;
mod namespace;
mod pairs;
mod replicas;
mod value_add;

pub use affix::Affix;
pub use images::{ImageRule, set_images, split_image};
pub use namespace::NamespaceRule;
pub use pairs::set_pairs;
pub use replicas::ReplicaRule;
pub use value_add::add_value;
