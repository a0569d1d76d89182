//! Finds the destructive commands that coding agents ran, and whether anyone regretted them.
//!
//! The interfaces of air are its command line, its MCP server and its database. This library only starts it.

mod agents;
mod checkpoint;
mod cli;
mod detect;
mod dictionary;
mod effects;
mod exchange;
mod git;
mod ingest;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod ledger;
mod mcp;
mod model;
mod notify;
mod protect;
mod push;
mod query;
mod recover;
mod redact;
mod report;
mod schedule;
mod shell;
mod snapshot;
mod store;
mod text;
mod undo;
mod workspace;

pub use cli::main;
