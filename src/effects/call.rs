//! A shell call, as it is given to be interpreted.

use crate::model::{Invocation, Outcome};

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub invocation: Invocation<'a>,
    /// None for a call that has not run yet.
    pub output: Option<CallOutput<'a>>,
    /// The folder that holds the session's work, if that is not the one in which the call starts.
    pub base: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct CallOutput<'a> {
    pub outcome: Outcome,
    pub text: &'a str,
}

impl<'a> Call<'a> {
    pub fn before_it_runs(invocation: Invocation<'a>) -> Self {
        Self {
            invocation,
            output: None,
            base: None,
        }
    }

    pub(super) fn printed(&self) -> &'a str {
        self.output.map_or("", |output| output.text)
    }
}
