//! Whose work a file holds.

use super::vocabulary;

vocabulary! {
    /// Whose work the part of a file is that git lacks.
    Author, "author" {
        /// Or nobody knows.
        Person = "person",
        /// An agent wrote it out.
        Agent = "agent",
        /// A program that an agent ran made it, and can make it again.
        Program = "program",
    }
}
