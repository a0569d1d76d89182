//! Whether a call is known to change nothing at all. Tests and builds are not, though they are taken to leave the sources alone.

use super::{Change, Interpretation};
use crate::dictionary::{Changes, Dictionary};
use crate::shell::Action;

pub fn only_reads(dictionary: &Dictionary, interpretation: &Interpretation<'_>) -> bool {
    let is_harmless = |action: &Action| match action {
        Action::Run(command) => {
            let behaviour = dictionary
                .programs
                .of_command(&dictionary.rules.parse(command));
            behaviour.is_none_or(|behaviour| behaviour.changes == Changes::Nothing)
        }
        Action::Read { .. } | Action::Sql(_) => true,
        _ => false,
    };
    // A program that no entry describes has an effect, unless it is a wrapper whose inner steps are here too.
    interpretation.is_parsed
        && interpretation
            .steps
            .iter()
            .all(|step| is_harmless(&step.action) && step.script.is_none())
        && interpretation
            .meanings
            .iter()
            .all(|meaning| meaning.matches.is_empty())
        && interpretation
            .effects()
            .all(|effect| effect.change == Change::Read)
}
