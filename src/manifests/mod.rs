//! Kubernetes objects: streams of documents, and the ways to select and patch them.

pub mod documents;
