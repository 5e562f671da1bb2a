#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| pattern::properties::version_range(input));
