//! The hook saves what a call is about to destroy.
