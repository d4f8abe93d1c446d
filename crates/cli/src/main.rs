//! The `pghaul` program.

fn main() -> std::process::ExitCode {
    keep_freed_chunks();
    pghaul::run(std::env::args_os())
}

/// glibc hands free memory back to the kernel once it exceeds twice the largest block that was ever
/// freed. Were that block a chunk of data, most chunks would have their pages faulted in afresh.
fn keep_freed_chunks() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(8 << 20)));
}
