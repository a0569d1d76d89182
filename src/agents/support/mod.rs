//! What several readers need, written once.

pub mod batch;
pub mod calls;
pub mod database;
pub mod document;
pub mod file_tools;
pub mod files;
pub mod json;
mod keys;
pub mod lines;
pub mod mcp;
pub mod memory;
pub mod repair;
pub mod results;
pub mod shown;
pub mod tools;
pub mod transcript;
pub mod words;
