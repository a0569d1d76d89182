//! Registers the hook with each agent, and saves what a call is about to destroy.

pub mod hook;
mod registration;
mod status;

pub use registration::{Action, Change, HOSTS, Host, Registrar};
pub use status::{AgentStatus, Status, status};
