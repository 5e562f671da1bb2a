#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| pattern::properties::jinja_guard(input));
