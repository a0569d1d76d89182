//! Prints the signs for and against a reaction.
