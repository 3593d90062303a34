//! `make fuzz FUZZ=review|quantity|merge` runs one target under libFuzzer. Built without it, this program
//! replays the files that it is given: `FUZZ=merge cargo run -p valet-fuzz FILE...`.

#![cfg_attr(feature = "libfuzzer", no_main)]

mod merge;
mod oddities;
mod quantity;
mod review;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ").as_deref() {
    Ok("merge") => merge::check,
    Ok("quantity") => quantity::check,
    Ok("review") => review::check,
    _ => panic!("set FUZZ to merge, quantity or review"),
});

#[cfg(feature = "libfuzzer")]
libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

#[cfg(not(feature = "libfuzzer"))]
fn main() -> std::io::Result<()> {
    std::env::args().skip(1).try_for_each(|file| std::fs::read(file).map(|input| TARGET(&input)))
}
