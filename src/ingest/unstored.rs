//! Keeps what `unstored` names out of the database: under any name that the file had, in commands, and in their output.

use anyhow::Result;

use super::detection::Detector;
use super::other_names::OtherNames;
use crate::effects::{self, Call, Files};
use crate::model::ShellCommand;
use crate::store::{self, Writer};

impl Detector<'_> {
    /// Takes the text of unstored files out of a shell call, and says whether there was any.
    pub(super) fn withhold(
        &self,
        command: &mut ShellCommand,
        cwd: Option<&str>,
        output: &mut Option<String>,
    ) -> bool {
        let Some(dictionary) = self
            .dictionary()
            .ok()
            .filter(|dictionary| dictionary.paths.has_unstored())
        else {
            return false;
        };
        let is_unstored = |path: &str| !self.keeps_contents_of(path);
        let interpretation = effects::interpret(
            dictionary,
            &Call::before_it_runs(command.invocation(cwd, None)),
            &(),
        );
        let had_output = output
            .take_if(|output| interpretation.may_show(output, &is_unstored))
            .is_some();
        let spans = interpretation.spelled_contents(&command.text, Files::Chosen(&is_unstored));
        let rest = effects::without_spans(&command.text, &spans);
        std::mem::replace(&mut command.text, rest) != command.text || had_output
    }

    /// Learns the other names of unstored files from the stored moves and copies, and says whether they have changed.
    pub(super) fn learn_other_names(&self, writer: &Writer<'_>) -> Result<bool> {
        let dictionary = self.dictionary()?;
        if !dictionary.paths.has_unstored() {
            return Ok(false);
        }
        let found = OtherNames::find(dictionary, &store::transfers(writer.connection())?);
        let mut known = self
            .other_names
            .write()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        Ok(std::mem::replace(&mut *known, found) != *known)
    }

    /// Erases what was stored before it was known to be `unstored`.
    pub(super) fn erase_unstored(&self, writer: &mut Writer<'_>) -> Result<()> {
        if self.dictionary()?.paths.has_unstored() {
            writer.drop_contents_unless(|path| self.keeps_contents_of(path))?;
            writer.rewrite_commands(|command, cwd, output| self.withhold(command, cwd, output))?;
            writer.screen_snapshots_again()?;
        }
        Ok(())
    }
}
