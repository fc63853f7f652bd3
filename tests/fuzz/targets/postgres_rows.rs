#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ladle_databases::fuzzing::postgres_rows(bytes));
