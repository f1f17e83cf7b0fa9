//! `rjcheck corpus` and `rjcheck qualify`, run as a user would against a stand-in translator.
//!
//! The stand-in is this same program under another name, which takes a `main` of our own.

mod check;
mod docs;
mod hashes;
mod library;
mod qualify;
mod ratchet;
mod reading;
mod reports;
mod scale;
mod stand_in;
mod world;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// Defines tests, and `TESTS` to list them, so that none can be left out.
#[macro_export]
macro_rules! tests {
    ($($(#[$doc:meta])* fn $name:ident() $body:block)*) => {
        $($(#[$doc])* fn $name() $body)*
        pub const TESTS: &[(&str, fn())] =
            &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*];
    };
}

fn main() -> ExitCode {
    if stand_in::is_invoked() {
        return stand_in::main();
    }
    let all = [
        check::TESTS,
        docs::TESTS,
        hashes::TESTS,
        qualify::TESTS,
        ratchet::TESTS,
        reading::TESTS,
        reports::TESTS,
        scale::TESTS,
    ];
    let trial = |(name, test): (&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), all.concat().into_iter().map(trial).collect())
        .exit_code()
}
