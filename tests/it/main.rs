//! Tests of the binary, each with an empty environment and a home of its own.

mod architecture;
mod cases;
mod dictionaries;
mod docs;
mod forget;
mod hostile;
mod incidents;
mod ingest;
mod mcp;
mod push;
mod readers;
mod released;
#[cfg(unix)]
mod reliability;
#[cfg(unix)]
mod schedule;
mod sharing;
mod support;
mod way_back;
