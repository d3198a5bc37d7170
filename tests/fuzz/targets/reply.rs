#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| af_fuzz::reply(bytes));
