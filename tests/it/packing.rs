//! Which earlier content each one is compressed against.

use crate::support::{Machine, Session};

/// For each content in the order of its arrival, the place of its base in that order.
const BASES: &str = "SELECT coalesce(base, 'none') FROM air_content ORDER BY id";

/// Lines that have little in common with each other.
fn lines(first: u64, last: u64) -> String {
    (first..=last)
        .map(|number| format!("{:x}\n", number.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .collect()
}

#[test]
fn a_window_leans_on_the_one_that_shares_most_of_its_lines() {
    let mut session = Session::new("s").user("Look");
    for (first, last) in [(1, 80), (200, 300), (500, 520), (250, 320)] {
        session = session.prints(
            &format!("sed -n {first},{last}p long.txt"),
            &lines(first, last),
        );
    }
    let machine = Machine::with(&[&session]);
    machine.ok(&["ingest"]);
    assert_eq!(machine.rows(BASES)[3], "2");
    assert_eq!(machine.stored_contents()[3], lines(250, 320).as_bytes());
}

#[test]
fn a_file_leans_on_its_namesake_unless_that_is_not_kept() {
    let session = Session::new("s")
        .user("Compare")
        .reads("private/a.txt", &lines(1, 50))
        .reads("public/a.txt", &lines(1, 51));
    let keep_out = |machine: &Machine| {
        machine.write(
            ".config/air/mine.toml",
            "[paths]\nunstored = [\"private\"]\n",
        );
        machine.ok(&["ingest"]);
        assert_eq!(machine.rows(BASES), ["none"]);
        assert_eq!(machine.stored_contents(), [lines(1, 51).into_bytes()]);
    };
    keep_out(&Machine::with(&[&session]));

    let machine = Machine::with(&[&session]);
    machine.ok(&["ingest"]);
    assert_eq!(machine.rows(BASES), ["none", "1"]);
    keep_out(&machine);
}
