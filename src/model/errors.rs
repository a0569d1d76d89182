//! The failures that every face reports in a way of its own.

/// A value that the asker must change.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidArgument(pub String);

/// An id or a path that nothing stored has.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotFound(pub String);
