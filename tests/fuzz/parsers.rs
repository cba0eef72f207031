#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mcpreel::fuzzing::any_parser(input));
