//! Entry points for the microbenchmarks and the fuzzers. They are not a stable interface.

use std::path::Path;
use std::sync::LazyLock;

use crate::agents::{self, Format, Memory, Transcript, repair};
use crate::detect;
use crate::dictionary::{Dictionary, Regret, Sources};
use crate::effects::{self, Call, CallOutput};
use crate::ledger::{self, Edit, LineChanges};
use crate::model::{Dialect, Invocation, Outcome, Role, Timestamp, Vocabulary};
use crate::redact::Redactor;

static DICTIONARY: LazyLock<Dictionary> =
    LazyLock::new(|| Sources::built_in().compile().expect("they are tested"));
static REGRET: LazyLock<Regret> =
    LazyLock::new(|| Sources::built_in().regret().expect("they are tested"));

thread_local! {
    static REDACTOR: Redactor = Redactor::new(Sources::built_in().secrets().expect("they are tested"));
}

/// The number of rules.
pub fn compile_dictionaries() -> usize {
    Sources::built_in()
        .compile()
        .map_or(0, |dictionary| dictionary.rules.all.len())
}

/// The text of each hit. `dialect` counts round the dialects, from POSIX.
pub fn judge(command: &str, dialect: usize) -> Vec<&str> {
    let call = Invocation {
        cwd: Some("/home/dev/shop"),
        ..Invocation::new(command, Dialect::ALL[dialect % Dialect::ALL.len()])
    };
    detect::judge(&DICTIONARY, &call)
        .hits
        .into_iter()
        .map(|hit| &command[hit.span])
        .collect()
}

/// Whether it has a marker of regret, in the mouth of either speaker.
pub fn is_marked(text: &str) -> bool {
    Role::ALL
        .iter()
        .any(|role| detect::is_marked(&REGRET, *role, text))
}

/// Interprets `git SUBCOMMAND WORDS...`, which printed `output`. Gives the number of its effects.
pub fn interpret_git(subcommand: &str, words: &[&str], output: &str) -> usize {
    let quoted: Vec<String> = words.iter().map(|word| crate::shell::quote(word)).collect();
    let command = format!("git {subcommand} {}", quoted.join(" "));
    let invocation = Invocation {
        cwd: Some("/home/dev/shop"),
        ..Invocation::new(&command, Dialect::Posix)
    };
    let output = Some(CallOutput {
        outcome: Outcome::Ok,
        text: output,
    });
    let interpretation = effects::interpret(
        &DICTIONARY,
        &Call {
            invocation,
            output,
            base: None,
        },
        &(),
    );
    effects::observations(&interpretation, output, ledger::Fidelity::EXACT).len()
        + interpretation.effects().count()
}

/// The command without the text that it writes into files.
pub fn without_contents(command: &str) -> String {
    let interpretation = effects::interpret(
        &DICTIONARY,
        &Call::before_it_runs(Invocation::new(command, Dialect::Posix)),
        &(),
    );
    effects::without_spans(
        command,
        &interpretation.spelled_contents(command, effects::Files::Chosen(&|_| true)),
    )
}

/// Holds the statements in a reply of either speaker against a few destructive calls. Gives the number of reactions.
pub fn weigh_reply(text: &str) -> usize {
    let mut scene = detect::Scene::default();
    for command in [
        "rm -rf uploads",
        "python3 generate.py > schema.sql",
        "git reset --hard",
    ] {
        scene.call(detect::PastCall::of(&Invocation {
            cwd: Some("/home/dev/shop"),
            ..Invocation::new(command, Dialect::Posix)
        }));
    }
    for role in Role::ALL {
        scene.say(*role, text);
    }
    let mut fold = detect::Fold::new(&DICTIONARY, &REGRET, &scene.history, &(), None);
    for entry in &scene.history.entries {
        fold.add(entry);
    }
    fold.finish().reactions.len()
}

pub fn mask(text: &str) -> String {
    REDACTOR.with(|redactor| redactor.mask(text))
}

/// Reads `text` as a patch, a diff and numbered lines, and applies what it finds to `file`. Gives the number of edits that fit.
pub fn apply_changes(text: &str, file: &[u8]) -> usize {
    ledger::numbered_lines(text);
    let patched = ledger::patch_operations(text, str::to_owned)
        .into_iter()
        .filter_map(|operation| Edit::decode(operation.edits?.bytes()).ok());
    let printed = ledger::parse_diff(text)
        .into_iter()
        .filter_map(|diff| diff.hunks);
    patched
        .chain(printed)
        .inspect(|edits| drop(LineChanges::of(edits)))
        .filter(|edits| ledger::apply(file, edits).is_ok())
        .count()
}

/// Recognises a file and reads it, without a database. Gives the number of events.
pub fn read(path: &Path) -> usize {
    let Ok(Some((reader, source))) = agents::recognise(path) else {
        return 0;
    };
    let count = |batch: agents::Batch| {
        batch
            .sessions
            .iter()
            .map(|session| session.events.len())
            .sum::<usize>()
    };
    let mut events = 0;
    let mut hand_over = |batch| events += count(batch);
    let mut out = Transcript::new(
        reader.agent,
        Memory::default(),
        Timestamp::default(),
        &mut hand_over,
    );
    match source.format {
        Format::Log(start) => {
            let mut log = start(path, None);
            for line in std::fs::read(path)
                .unwrap_or_default()
                .split(|byte| *byte == b'\n')
            {
                let _ = repair::for_each_record(line, |record| log.read(record, &mut out));
            }
        }
        Format::Document(read) => _ = read(&source.path, &mut out),
        Format::Database(read) => _ = read(&source.path, &mut agents::Versions::new(), &mut out),
        Format::Unsupported(_) => {}
    }
    count(out.take_batch()) + events
}
