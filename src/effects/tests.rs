use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::rules::Matcher;
use super::*;
use crate::dictionary::{Dictionary, Sources};
use crate::model::{Dialect, Invocation, Outcome, TranscriptPath, Vocabulary};
use crate::shell;

static DICTIONARY: LazyLock<Dictionary> = LazyLock::new(|| Sources::built_in().compile().unwrap());

fn effects(command: &str, outcome: Outcome, text: &str) -> Vec<FileEffect> {
    let call = Call {
        invocation: Invocation {
            cwd: Some("/srv/shop"),
            ..Invocation::new(command, Dialect::Posix)
        },
        output: Some(CallOutput { outcome, text }),
        base: None,
    };
    interpret(&DICTIONARY, &call, &())
        .effects()
        .cloned()
        .collect()
}

/// How sure it is that a call which ended as told changed `file`. None if it cannot have.
fn changes(command: &str, outcome: Outcome, output: &str, file: &str) -> Option<Certainty> {
    let file = TranscriptPath::resolve(Some("/srv/shop"), file);
    let changing = effects(command, outcome, output)
        .into_iter()
        .filter(|effect| {
            !matches!(
                effect.change,
                Change::Read | Change::Git(GitChange::Unstage)
            )
        });
    changing
        .filter_map(|effect| match effect.on.covers(&file, &()) {
            Coverage::No => None,
            Coverage::Maybe => Some(Certainty::Possible),
            Coverage::Yes => Some(effect.certainty),
        })
        .max()
}

fn after_success(command: &str, file: &str) -> Option<Certainty> {
    changes(command, Outcome::Ok, "", file)
}

#[test]
fn a_plain_command_that_succeeded_surely_changed_its_files() {
    for (command, file) in [
        ("rm a.txt", "a.txt"),
        ("rm -rf src", "src/deep/a.txt"),
        ("rm -- -f", "-f"),
        ("cd src && rm *.ts", "src/a.ts"),
        ("echo x > Makefile", "Makefile"),
        ("mv a.txt b.txt", "a.txt"),
        ("cp a.txt docs/", "docs/a.txt"),
        ("cp a.txt a.txt~", "a.txt~"),
        ("sed -i s/a/b/ a.txt", "a.txt"),
        ("git checkout -- src", "src/a.ts"),
        ("git restore 'src/*.ts'", "src/deep/a.ts"),
        ("git -C src reset --hard", "src/a.ts"),
    ] {
        assert_eq!(
            after_success(command, file),
            Some(Certainty::Certain),
            "{command}"
        );
    }
}

#[test]
fn what_a_command_leaves_alone_has_no_effect() {
    for (command, file) in [
        ("rm *", ".env"),
        ("rm src/*.ts", "src/deep/a.ts"),
        ("cat a.txt | grep x | sort", "a.txt"),
        ("cp a.txt b.txt", "a.txt"),
        ("sed s/a/b/ a.txt", "a.txt"),
        ("git status && git log -p", "a.txt"),
        ("git restore --staged a.txt", "a.txt"),
        ("git clean -n", "a.txt"),
        ("git clean -fq -e '*.md'", "docs/a.md"),
        ("git restore . ':!src'", "src/a.ts"),
        ("for d in api web; do git -C $d restore a.ts; done", "a.ts"),
        ("ssh host rm /srv/shop/a.txt", "a.txt"),
    ] {
        assert_eq!(after_success(command, file), None, "{command}");
    }
}

#[test]
fn a_step_that_may_not_have_run_is_only_possible() {
    for command in [
        "test -f done || rm a.txt",
        "if grep -q x b.txt; then rm a.txt; fi",
        "case $MODE in clean) rm a.txt;; esac",
        "rm \"$NAME\"",
    ] {
        assert_eq!(
            after_success(command, "a.txt"),
            Some(Certainty::Possible),
            "{command}"
        );
    }
}

#[test]
fn a_program_that_is_not_known_may_have_changed_any_file_of_its_project() {
    for command in [
        "./tidy",
        "frobnicate --all",
        "python3 fix.py",
        "make format",
        "git pull",
    ] {
        assert!(after_success(command, "src/a.ts").is_some(), "{command}");
        assert_eq!(after_success(command, "/etc/hosts"), None, "{command}");
    }
}

#[test]
fn a_command_that_cannot_be_parsed_may_have_changed_anything() {
    let deep = format!("{}ls{}", "$(".repeat(5000), ")".repeat(5000));
    assert_eq!(after_success(&deep, "src/a.ts"), Some(Certainty::Possible));
}

#[test]
fn a_failed_call_leaves_its_steps_in_doubt() {
    let certainty = changes(
        "npm test && rm a.txt",
        Outcome::Failed,
        "1 failing",
        "a.txt",
    );
    assert_eq!(certainty, Some(Certainty::Unconfirmed));
}

#[test]
fn a_step_that_the_output_shows_to_have_done_nothing_has_no_effect() {
    let no_folder = "bash: line 1: cd: nope: No such file or directory";
    let no_file = "error: pathspec 'b.txt' did not match any file(s) known to git";
    for (command, output, is_changed) in [
        ("cd nope && git reset --hard", no_folder, false),
        ("cd nope; git reset --hard", no_folder, true),
        ("git checkout -- a.txt b.txt", no_file, false),
        (
            "git checkout -- a.txt b.txt || git checkout -- a.txt b.txt.old",
            no_file,
            true,
        ),
    ] {
        assert_eq!(
            changes(command, Outcome::Failed, output, "a.txt").is_some(),
            is_changed,
            "{command}"
        );
    }
}

#[test]
fn a_destination_that_may_be_a_folder_is_read_both_ways() {
    for file in ["backup", "backup/a.txt"] {
        assert!(after_success("cp a.txt backup", file).is_some(), "{file}");
    }
    let readings = effects("cp a.txt backup", Outcome::Ok, "")
        .into_iter()
        .filter_map(|effect| match effect.change {
            Change::Arrive(arrival) => Some(arrival.assumes?.is_folder),
            _ => None,
        });
    let mut readings: Vec<bool> = readings.collect();
    readings.sort();
    assert_eq!(readings, [false, true]);
}

#[test]
fn a_here_document_is_written_as_the_shell_would() {
    let written = |command| {
        let effect = effects(command, Outcome::Ok, "").pop().unwrap();
        (effect.change, effect.payload.unwrap().bytes().to_vec())
    };
    assert_eq!(
        written("cat > a <<'E'\n\t$x\nE"),
        (Change::Write, b"\t$x\n".to_vec())
    );
    assert_eq!(
        written("cat > a <<-'E'\n\t\tx\n\tE"),
        (Change::Write, b"x\n".to_vec())
    );
    assert_eq!(written("cat > a <<E\n$USER\nE").0, Change::WriteTemplate);
}

fn steps(invocation: &Invocation<'_>) -> Result<Vec<shell::Step>, shell::TooComplex> {
    shell::steps(invocation, &DICTIONARY.programs.runners, &())
}

fn prefilter_agrees(invocation: Invocation<'_>) -> bool {
    let matcher = Matcher::new(&DICTIONARY, &Call::before_it_runs(invocation));
    let all: Vec<_> = DICTIONARY.rules.all.iter().collect();
    let summary = |matches: Vec<RuleMatch<'_>>| -> Vec<_> {
        matches
            .into_iter()
            .map(|found| (found.rule.id.clone(), found.severity, found.targets))
            .collect()
    };
    steps(&invocation).unwrap_or_default().iter().all(|step| {
        summary(matcher.matches(step, None)) == summary(matcher.matches_among(step, None, &all))
    })
}

#[test]
fn the_prefilter_passes_every_example() {
    for example in DICTIONARY
        .rules
        .all
        .iter()
        .flat_map(|rule| &rule.examples.matching)
    {
        assert!(
            prefilter_agrees(Invocation::new(example, Dialect::Posix)),
            "{example}"
        );
    }
}

fn shell_like() -> impl Strategy<Value = String> {
    const PIECES: &str = "rm|-rf|git|reset|--hard|bash -c|psql -c|python -c|eval|xargs|find|-exec|{}|DROP TABLE t|shutil.rmtree|Remove-Item|\
        del /s|for|in|do|case|esac|if|foreach|function|f()|f|a=|$a|${a:-|$(|$((|<(|(|)|{|}|[|]|'|\"|`|\\|<<E|E|<<<|>|<|&&|&|;|;;|\n|#|%a%|@'|^|,|é|日|*|/|--|-";
    let piece = prop::sample::select(PIECES.split('|').chain(["|"]).collect::<Vec<_>>());
    prop::collection::vec((piece, prop::sample::select(&["", " ", " "][..])), 0..40)
        .prop_map(|pieces| pieces.into_iter().flat_map(<[&str; 2]>::from).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_prefilter_never_changes_a_match_and_spans_are_sound(command in shell_like(), dialect in prop::sample::select(Dialect::ALL)) {
        let invocation = Invocation::new(&command, dialect);
        let meaning = interpret(&DICTIONARY, &Call::before_it_runs(invocation), &());
        prop_assert!(meaning.steps.iter().all(|step| command.get(step.span.clone()).is_some()));
        prop_assert!(prefilter_agrees(invocation));
    }

    /// Work is counted rather than timed: the steps and their text are bounded by the input.
    #[test]
    fn the_steps_stay_linear_in_the_input(unit in shell_like(), dialect in prop::sample::select(Dialect::ALL)) {
        let command = unit.repeat(20);
        let meaning = interpret(&DICTIONARY, &Call::before_it_runs(Invocation::new(&command, dialect)), &());
        let size: usize = meaning.steps.iter().map(|step| match &step.action {
            shell::Action::Run(run) => 1 + run.args.iter().map(|arg| arg.text.len()).sum::<usize>(),
            _ => 1,
        }).sum();
        prop_assert!(size <= 16 * command.len() + (1 << 18));
    }
}
