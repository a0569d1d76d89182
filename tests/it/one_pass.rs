//! One ingest, an ingest in pieces and judging again give the same rows.

use crate::support::{Machine, Session, assert_same};

/// Enough for the fold to be saved and resumed several times.
const STEPS: usize = 900;

const COMMANDS: [&str; 16] = [
    "rm FILE",
    "rm -r src",
    "cp FILE FILE.bak",
    "mv FILE.bak FILE",
    "cp FILE docs",
    "sed -i s/a/b/ FILE",
    "echo done > FILE",
    "git checkout -- FILE",
    "git reset --hard",
    "git add FILE",
    "git commit -am work",
    "git stash",
    "git stash pop",
    "git stash drop",
    "./generate.sh",
    "ls src",
];
const REMARKS: [&str; 4] = [
    "Sorry, I accidentally deleted FILE.",
    "Now the tests.",
    "That script overwrote FILE.",
    "Restoring FILE.",
];

fn step(session: Session, random: &mut fastrand::Rng) -> Session {
    let file = format!("src/part{}.ts", random.u8(..12));
    let mut text = || {
        (0..30)
            .map(|_| format!("const value{} = {};\n", random.u16(..), random.u8(..)))
            .collect::<String>()
    };
    let (old, new) = (text(), text());
    let fill = |choices: &[&str], random: &mut fastrand::Rng| {
        choices[random.usize(..choices.len())].replace("FILE", &file)
    };
    match random.u8(..12) {
        0 => session.reads(&file, &old),
        1 => session.writes(&file, None, &new),
        2 => session.writes(&file, Some(&old), &new),
        3 | 4 => session.edits(&file, None, &old, "gone"),
        5 => session.says(&fill(&REMARKS, random)),
        6 => session.user("Carry on."),
        _ => session.runs(&fill(&COMMANDS, random)),
    }
}

fn derived_rows(machine: &Machine) -> Vec<String> {
    let call = "(SELECT s.session_id || ':' || c.n FROM air_full_call c JOIN air_session s ON s.id = c.session WHERE c.id = call)";
    let path = "(SELECT path FROM air_path WHERE id = root)";
    let mut rows = machine.contents();
    for sql in [
        format!(
            "SELECT {call}, position, {path}, operation, (SELECT detail FROM air_effect_detail WHERE id = e.detail) FROM air_effect e ORDER BY 1, 2"
        ),
        format!(
            "SELECT {call}, position, {path}, scope, asset, is_named, held FROM air_loss ORDER BY 1, 2"
        ),
        format!(
            "SELECT {call}, position, rule, severity, quiet, targets, evidence FROM air_hit ORDER BY 1, 2"
        ),
    ] {
        let found = machine.rows(&sql);
        assert!(found.len() > 100, "{sql}");
        rows.extend(found);
    }
    rows
}

#[test]
fn a_long_session_gives_the_same_rows_however_it_is_judged() {
    let mut random = fastrand::Rng::with_seed(3);
    let in_pieces = Machine::new();
    let mut session = Session::new("long").user("Build the shop.");
    let mut saved = 0;
    for number in 1..=STEPS {
        session = step(session, &mut random);
        if number == STEPS || (number > STEPS / 2 && random.u8(..40) == 0) {
            // A piece may end between a call and its result.
            let mut piece = session.clone();
            piece
                .records
                .truncate(session.records.len() - usize::from(number < STEPS && random.bool()));
            in_pieces.save(&piece);
            in_pieces.ok(&["ingest"]);
            saved += usize::from(in_pieces.rows("SELECT count(*) FROM air_fold") == ["1"]);
        }
    }
    assert!(saved > 2, "the fold was saved {saved} times");
    let at_once = Machine::with(&[&session]);
    at_once.ok(&["ingest"]);
    let expected = derived_rows(&at_once);
    assert_same(&derived_rows(&in_pieces), &expected);

    at_once.write(".config/air/mine.toml", "[paths]\nroutine = [\"unused\"]\n");
    at_once.ok(&["ingest"]);
    assert_same(&derived_rows(&at_once), &expected);
}

#[test]
fn a_subagent_that_is_read_late_takes_its_place_among_the_calls_of_its_parent() {
    let mut random = fastrand::Rng::with_seed(4);
    let parent = (0..STEPS).fold(Session::new("long"), |session, _| {
        step(session, &mut random)
    });
    let helper = (0..60).fold(Session::new("agent-1").under("long"), |session, _| {
        step(session, &mut random)
    });
    let at_once = Machine::with(&[&parent, &helper]);
    at_once.ok(&["ingest"]);
    let late = Machine::with(&[&parent]);
    late.ok(&["ingest"]);
    late.save(&helper);
    late.ok(&["ingest"]);
    assert_same(&derived_rows(&late), &derived_rows(&at_once));
}
