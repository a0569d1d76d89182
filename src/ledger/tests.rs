use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::diff::FileDiff;
use super::misfit::Misfit;
use super::*;

fn applied(file: &str, edits: &[Edit]) -> Result<String, Misfit> {
    apply(file.as_bytes(), edits).map(|bytes| String::from_utf8(bytes).unwrap())
}

fn replace(old: &str, new: &str, all: bool) -> [Edit; 1] {
    [Edit::Replace {
        old: old.into(),
        new: new.into(),
        all,
    }]
}

#[test]
fn a_patch_adds_deletes_and_moves() {
    let patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a b\n+one\n+\n*** Delete File: c\n\
        *** Update File: d\n*** Move to: e\n@@\n-x\n+y\n*** End Patch\nEOF\n";
    let found = patch_operations(patch, |path| format!("/p/{path}"));
    let names: Vec<_> = found
        .iter()
        .map(|op| (op.action.name(), op.path.as_str()))
        .collect();
    assert_eq!(
        names,
        [
            ("write", "/p/a b"),
            ("delete", "/p/c"),
            ("edit", "/p/d"),
            ("move", "/p/d")
        ]
    );
    assert_eq!(found[0].after, Content::exact("one\n\n"));
    assert_eq!(found[3].action, FileAction::Move { to: "/p/e".into() });
}

#[test]
fn a_cut_patch_names_its_file_and_claims_no_content() {
    let found = patch_operations("*** Begin Patch\n*** Add File: a\n+on", str::to_owned);
    assert_eq!(found[0].after, Content::Present);
}

#[test]
fn replacements_are_literal_and_keep_crlf() {
    assert_eq!(
        applied("a\r\nb\r\n", &replace("a\nb", "$&\n$1", false)).unwrap(),
        "$&\r\n$1\r\n"
    );
    assert_eq!(applied("aXa", &replace("a", "b", true)).unwrap(), "bXb");
    assert_eq!(
        applied("aXa", &replace("a", "b", false)),
        Err(Misfit::Ambiguous)
    );
    assert_eq!(
        applied("aXa", &replace("c", "b", true)),
        Err(Misfit::NotFound)
    );
}

#[test]
fn git_diff_gives_paths_hashes_and_hunks() {
    let files = parse_diff(
        "M x\ndiff --git a/my file b/my file\nindex 1a2b3c4..5d6e7f8 100644\n--- a/my file\t\n+++ b/my file\t\n\
        @@ -2,2 +2,2 @@ fn\n--- a\r\n-b\n\\ No newline at end of file\n+++ c\r\n+b\n\
        diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nnew file mode 100644\nindex 0000000..1234567\nBinary files differ\n",
    );
    assert_eq!(files[0].new_path.as_deref(), Some("my file"));
    assert_eq!(files[0].new_blob.as_deref(), Some("5d6e7f8"));
    let hunks = files[0].hunks.as_deref().unwrap();
    assert_eq!(applied("z\n-- a\r\nb", hunks).unwrap(), "z\n++ c\r\nb\n");
    assert_eq!(applied("z\nz\n-- a\r\nb", hunks), Err(Misfit::NotAtLine(2)));
    let binary = FileDiff {
        new_path: Some("é".into()),
        new_blob: Some("1234567".into()),
        ..FileDiff::default()
    };
    assert_eq!(files[1], binary);
}

#[test]
fn a_cut_hunk_is_rejected_and_trimmed_context_is_not() {
    assert_eq!(parse_hunks("@@ -1,9 +1,9 @@\n-a\n+b\n c\n"), None);
    assert_eq!(
        parse_hunks("@@ -1 +1 @@\n-a\n+b\n[cut]\n@@ -9 +9 @@\n-a\n+b\n"),
        None
    );
    let trimmed = parse_hunks("@@ -1,3 +1,3 @@\n-a\n+b\n c").unwrap();
    assert_eq!(applied("a\nc\n\n", &trimmed).unwrap(), "b\nc\n\n");
}

#[test]
fn numbers_are_stripped_while_they_count_up() {
    for text in [
        "9\ta: b\n10\t\n11\t c\n13\tx",
        "     9→a: b\n    10→\n    11→ c\n13\tx",
        "9: a: b\n10:\n11:  c\n13\tx",
        "9. a: b\n10. \n11.  c\n13\tx",
    ] {
        let found = numbered_lines(text).unwrap();
        assert_eq!(
            (
                found.text.as_str(),
                found.first_line,
                found.count,
                found.rest
            ),
            ("a: b\n\n c", 9, 3, "13\tx")
        );
    }
    assert_eq!(numbered_lines("3.14 is pi"), None);
}

#[test]
fn changed_lines_leave_out_the_context() {
    let edits = replace("a\nb\nb\n", "b\na\nc\n", false);
    assert_eq!(
        LineChanges::of(&edits),
        LineChanges {
            removed: vec!["b"],
            added: vec!["c"]
        }
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_printed_diff_leads_from_one_text_to_the_other(old in "([ab@+-]{0,2}\r?\n){0,20}a?", new in "([ab@+-]{0,2}\r?\n){0,20}a?", context in 1..4usize) {
        prop_assume!(old != new);
        let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().context_radius(context).to_string();
        prop_assert_eq!(applied(&old, &parse_hunks(&diff).unwrap()), Ok(new));
    }
}
