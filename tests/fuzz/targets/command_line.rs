#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ladle::fuzzing::command_line(bytes));
