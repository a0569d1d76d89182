//! How many messages after a call a reaction may come, and still confirm it.

/// The SQL view `incidents` has the same number.
pub const DEFAULT_WINDOW: u64 = 6;
/// A person often sees a loss only long after the call.
pub const REVIEW_WINDOW: u64 = 200;

/// After a wait this long for the user, they may have changed any file by hand.
pub const LONG_WAIT: chrono::TimeDelta = chrono::TimeDelta::minutes(5);
