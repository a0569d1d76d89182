pub mod model;
pub mod shell;
