//! What the property tests share: the same cases on every run, and no files written.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Up to `most` of the pieces in a row. Parsers meet far more of their corners in this than in random characters.
pub fn soup(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> + Clone {
    prop::collection::vec(select(pieces), 0..=most).prop_map(|pieces| pieces.concat())
}
