//! What several readers need, written once.

pub mod database;
pub mod files;
pub mod json;
pub mod lines;
pub mod repair;
pub mod tools;
pub mod transcript;
pub mod words;
