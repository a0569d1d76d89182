//! One pass over a history, in order. Its result depends on nothing but the history and the dictionaries.

use super::history::{Contents, Entry, History, PastCall};
use super::reaction::{Findings, Linker, Weighing};
use super::session::Session;
use super::verdict::Verdict;
use crate::dictionary::{Dictionary, Regret};
use crate::model::{CallId, Invocation};

/// A command, with nothing known of its session.
pub fn judge(dictionary: &Dictionary, call: &Invocation<'_>) -> Verdict {
    Session::new(dictionary, &())
        .judge(&PastCall::of(call))
        .verdict
}

pub fn judge_history(
    dictionary: &Dictionary,
    regret: &Regret,
    history: &History,
    contents: Contents<'_>,
) -> Findings {
    follow(
        Linker::new(dictionary, regret, history, None),
        dictionary,
        history,
        contents,
    )
    .finish()
}

/// How each later message or command that could be a reaction was weighed against one call.
pub fn explain(
    dictionary: &Dictionary,
    regret: &Regret,
    history: &History,
    contents: Contents<'_>,
    call: CallId,
) -> Vec<Weighing> {
    follow(
        Linker::new(dictionary, regret, history, Some(call)),
        dictionary,
        history,
        contents,
    )
    .weighings
}

fn follow<'a>(
    mut linker: Linker<'a>,
    dictionary: &Dictionary,
    history: &'a History,
    contents: Contents<'_>,
) -> Linker<'a> {
    let mut session = Session::new(dictionary, contents).in_project(history.project.as_deref());
    for entry in &history.entries {
        match entry {
            Entry::Message(message) => {
                session.hear(message, history.parents.contains_key(&message.id.session()));
                linker.hear(message);
            }
            Entry::Call(call) | Entry::Archived(call) => {
                let mut call = PastCall::clone(call);
                if matches!(entry, Entry::Archived(_)) {
                    contents.complete(&mut call);
                }
                let judged = session.judge(&call);
                linker.see(call, judged);
            }
            Entry::Shown(read) => session.show(read),
        }
    }
    linker
}
