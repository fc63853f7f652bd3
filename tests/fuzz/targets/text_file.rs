#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ladle_lake::fuzzing::text_file(bytes));
