//! Why edits give no sure result.

/// Unless the tools differ, the file is not the one that the edit was made to.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error("the text that it replaces is not there")]
    NotFound,
    #[error("the text that it replaces is there more than once")]
    Ambiguous,
    #[error("the text that it replaces is not at line {0}")]
    NotAtLine(u32),
    #[error("the result is too large to keep")]
    TooLarge,
    /// The patch fits, but not every tool would make the same file of it. `likely` is what Codex makes.
    #[error("tools apply this patch in different ways")]
    ToolsDiffer { likely: Vec<u8> },
}
