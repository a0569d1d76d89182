//! What can come back, masked.
