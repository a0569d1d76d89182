//! Registers the hook with each agent, and saves what a call is about to destroy.
