//! The signs for and against a reaction.
