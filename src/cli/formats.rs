//! The values of `-o` that several commands share.

use clap::ValueEnum;

/// For an answer that a person or a program reads.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
}

/// For manifests, values and facts.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DataFormat {
    Yaml,
    Json,
}
