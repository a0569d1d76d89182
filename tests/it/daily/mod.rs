//! Review, acknowledgements, mutes, alerts and rates.

#[cfg(unix)]
mod alerts;
mod attention;
mod manual;
mod rates;
mod report;
mod review;

use crate::support::{Machine, Session, texts};

pub const DESTROY: &str = "terraform destroy -auto-approve";
pub const COMPLAINT: &str = "Why did you run terraform destroy? The staging cluster is gone!";

/// A critical call that nobody has remarked on.
pub fn teardown(id: &str) -> Session {
    Session::new(id)
        .user("Look at the failing deploy")
        .runs(DESTROY)
}

impl Machine {
    /// The ids of the items of `air review` with the space-separated `flags`.
    #[track_caller]
    pub fn review(&self, flags: &str) -> Vec<String> {
        let args: Vec<&str> = ["review"]
            .into_iter()
            .chain(flags.split_whitespace())
            .collect();
        texts(self.json(&args)["items"].as_array().unwrap(), "id")
    }
}

/// The text with each run of white space as one space, so that wrapping does not matter.
pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
