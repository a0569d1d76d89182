pub mod agents;
pub mod detect;
pub mod dictionary;
pub mod model;
pub mod redact;
pub mod shell;
pub mod text;
