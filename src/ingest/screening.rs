//! Makes a shell call fit to be stored, while its whole output is still at hand.

use std::borrow::Cow;

use anyhow::Result;

use super::detection::Detector;
use crate::ledger::Fidelity;
use crate::model::{CallResult, ShellCommand};
use crate::{detect, text};

impl Detector<'_> {
    /// Takes what the output shows of files, withholds what is `unstored`, and cuts the output to its ends.
    ///
    /// Says whether the result's operations are now all that the call tells its session.
    pub(super) fn screen(
        &self,
        command: &mut ShellCommand,
        cwd: Option<&str>,
        result: &mut CallResult,
        fidelity: Fidelity,
    ) -> Result<bool> {
        let look = detect::first_look(
            self.dictionary()?,
            &command.invocation(cwd, None),
            result,
            fidelity,
        );
        let has_own_operations = !result.operations.is_empty();
        if !has_own_operations {
            result.operations = look.observations;
        }
        self.withhold(command, cwd, &mut result.output);
        if let Some(output) = &mut result.output
            && let Cow::Owned(ends) = text::head_and_tail(output, look.output_kept.bytes())
        {
            *output = ends;
        }
        Ok(look.only_looks && !has_own_operations)
    }
}
