//! The folder in which the hook keeps its copies.
