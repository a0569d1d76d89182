//! Registers the hook with each agent, and saves what a call is about to destroy.

pub mod hook;
mod registration;
mod status;

pub use registration::{Change, HOSTS, Host, Outcome, Registrar};
pub use status::{AgentStatus, Status, status};
