//! Every test that runs the binary, one module a topic. They are one program so that they share
//! their servers: run them with `cargo test`, not with a runner that gives each test a process.

mod busy_source;
mod harness;
mod ranges;
