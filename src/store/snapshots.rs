//! Joins the snapshots of the hook to their calls.
