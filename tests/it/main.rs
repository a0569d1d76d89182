//! Tests of the binary, each with an empty environment and a home of its own.

mod architecture;
mod cases;
mod complete;
mod daily;
mod dictionaries;
mod docs;
mod forget;
mod hostile;
mod incidents;
mod ingest;
mod masks;
mod mcp;
mod one_pass;
mod packing;
#[cfg(unix)]
mod protect;
mod push;
mod readers;
#[cfg(unix)]
mod reality;
mod recover;
mod released;
mod released_0_2;
#[cfg(unix)]
mod reliability;
mod scenes;
#[cfg(unix)]
mod schedule;
mod sharing;
mod support;
#[cfg(unix)]
mod undo;
mod unstored;
mod way_back;
