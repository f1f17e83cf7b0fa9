//! The `rjcheck` command.

fn main() -> std::process::ExitCode {
    rjcheck::command::main(std::env::args_os().collect()).into()
}
