//! Pure functions: a session's history to the effects, hits and losses of its calls, and to the reactions that followed them.

mod describe;
mod examples;
mod first_look;
mod fold;
mod history;
mod line_hashes;
mod loss;
mod observed;
mod reaction;
mod scene;
mod session;
#[cfg(test)]
mod tests;
mod timeline;
mod verdict;

pub use describe::describe;
pub use examples::check_examples;
pub use first_look::first_look;
pub use fold::{Findings, Fold, FoldState, explain, judge};
pub use history::{Archive, Entry, History, PastCall, PastMessage, with_texts};
pub use line_hashes::holds_lines;
pub use loss::{Held, Loss};
pub use observed::{Taken, sample_of_lost_lines, taken};
pub use reaction::{Proof, Sign, Weighing, is_marked};
pub use scene::Scene;
pub use timeline::{Place, Position, Row, Timeline};
pub use verdict::{Hit, Verdict};

/// Raised when the code judges differently, so that stored history is judged again.
pub const VERSION: u32 = 5;
