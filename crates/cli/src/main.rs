//! The `pghaul` program.

fn main() -> std::process::ExitCode {
    pghaul::run(std::env::args_os())
}
