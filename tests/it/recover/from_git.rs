//! What comes back with the help of a real repository.

use super::{Back, back, id_of, lines, summary};
use crate::support::{Session, files_in};
use crate::way_back::Repository;

/// `src/b.txt` is committed, with 30 lines.
fn repository() -> Repository {
    let repository = Repository::new();
    repository.shell(&format!("mkdir src; printf '{}' > src/b.txt; echo exit > src/run; chmod +x src/run; ln -s b.txt src/link; git add .; git commit -qm three", lines(1..=30)));
    repository
}

fn session(repository: &Repository) -> Session {
    Session::new("s")
        .in_folder(repository.0.path("shop").to_str().unwrap())
        .user("Carry on.")
}

/// Runs the command for real, at about the time of its record, and adds it to the session.
fn run(repository: &Repository, session: Session, command: &str) -> Session {
    let output = repository.shell_at(&format!("10:{:02}:01", session.records.len()), command);
    let session = session.prints(command, output.trim_end());
    repository.0.save(&session);
    session
}

fn edit(repository: &Repository, session: Session, old: &str, new: &str) -> Session {
    let file = repository.0.path("shop/src/b.txt");
    std::fs::write(
        &file,
        std::fs::read_to_string(&file).unwrap().replace(old, new),
    )
    .unwrap();
    session.edits("src/b.txt", None, old, new)
}

#[track_caller]
fn file(repository: &Repository) -> Back {
    back(&repository.0, &["shop/src/b.txt"])
}

#[test]
fn the_sessions_edits_are_replayed_onto_gits_copy() {
    for discard in [
        "git checkout -- src/b.txt",
        "git reset --hard",
        "git restore .",
        "rm -r src",
    ] {
        let repository = repository();
        let first = edit(
            &repository,
            session(&repository),
            "line 12",
            "line 12 committed",
        );
        let committed = run(&repository, first, "git commit -qam four");
        run(
            &repository,
            edit(&repository, committed, "line 25", "line 25 lost"),
            discard,
        );
        let before = files_in(&repository.0.path("shop/.git"));
        let file = file(&repository);
        file.is(
            "replayed",
            &lines(1..=30)
                .replace("12", "12 committed")
                .replace("25", "25 lost"),
        );
        assert_eq!(file.entry["source"], "git");
        assert!(
            files_in(&repository.0.path("shop/.git")) == before,
            "the repository was changed"
        );
    }
}

#[test]
fn a_printed_diff_of_an_edit_by_hand_is_replayed() {
    let repository = repository();
    repository.shell("echo by hand >> src/b.txt");
    let shown = run(&repository, session(&repository), "git diff");
    run(&repository, shown, "git reset --hard");
    file(&repository).is("replayed", &(lines(1..=30) + "by hand\n"));
    assert_eq!(
        summary(&repository.0, &id_of(&repository.0, "git reset --hard")),
        "b.txt:replayed"
    );
}

#[test]
fn gits_copy_is_not_offered_for_the_changes_that_it_replaced() {
    let repository = repository();
    repository.shell("echo by hand >> src/b.txt");
    run(
        &repository,
        session(&repository),
        "git checkout -- src/b.txt",
    );
    file(&repository).is("unknown", "");
}

#[test]
fn a_folder_comes_from_the_commit_before_its_removal() {
    let repository = repository();
    run(
        &repository,
        session(&repository),
        "rm -r src && git commit -qam tidy",
    );
    file(&repository)
        .is("stale", &lines(1..=30))
        .because("git's copy");
    repository.0.ok(&[
        "recover",
        &id_of(&repository.0, "rm -r src && git commit -qam tidy"),
        "--in-place",
    ]);
    assert_eq!(
        repository.shell("git add . && git diff --cached --stat HEAD~1"),
        ""
    );
}

#[test]
fn a_file_that_was_only_staged_comes_from_the_index() {
    let repository = repository();
    repository.shell("echo staged > new.txt && git add new.txt");
    run(&repository, session(&repository), "rm new.txt");
    back(&repository.0, &["shop/new.txt"]).is("stale", "staged\n");
}

#[test]
fn a_dropped_stash_and_a_commit_that_was_reset_give_their_files() {
    for (drop, files) in [
        ("git stash drop", "new.txt:exact b.txt:exact"),
        ("git stash clear", "new.txt:exact b.txt:exact"),
    ] {
        let repository = repository();
        repository.shell("echo stashed > src/b.txt; echo new > new.txt; git stash -qu");
        run(&repository, session(&repository), drop);
        assert_eq!(summary(&repository.0, &id_of(&repository.0, drop)), files);
        file(&repository).is("exact", "stashed\n");
    }
    let repository = Repository::new();
    run(&repository, session(&repository), "git reset --hard HEAD~1");
    back(
        &repository.0,
        &[&id_of(&repository.0, "git reset --hard HEAD~1")],
    )
    .is("stale", "two\n");
}

#[test]
fn a_later_commit_of_another_version_ends_a_copys_claim() {
    let repository = repository();
    let read = session(&repository)
        .reads("src/b.txt", &lines(1..=30))
        .says("Seen.");
    repository.shell_at("10:02:30", "echo by hand > src/b.txt; git commit -qam four");
    run(&repository, read, "rm src/b.txt");
    file(&repository).is("stale", "by hand\n");
}

#[test]
fn git_applies_the_patch_whatever_the_files_hold() {
    let repository = repository();
    let files = [
        ("a.txt", "no newline"),
        ("new/ü \"x\".txt", "one\r\n"),
        ("new/empty", ""),
        ("new/zero.bin", "a\0b"),
    ];
    let written = files
        .iter()
        .fold(session(&repository), |session, (name, text)| {
            session.writes(name, None, text)
        });
    repository.0.save(&written.runs("rm -r new a.txt"));
    repository.0.write(
        "back.patch",
        repository.0.ok(&["recover", "shop", "--diff"]),
    );
    repository.shell("git apply ../back.patch 2>/dev/null");
    for (name, text) in files {
        assert_eq!(
            std::fs::read_to_string(repository.0.path("shop").join(name)).unwrap(),
            text
        );
    }
    repository
        .0
        .run(&["recover", "shop", "--diff"])
        .fails(1, "already has these bytes");
}

#[test]
fn a_sha256_repository_gives_its_stashes_and_the_bases_of_its_diffs() {
    let sha256 = || {
        let repository = Repository::new();
        repository.shell(
            "rm -rf .git; git init -q --object-format=sha256; mkdir src; echo one > src/b.txt
             git add .; git commit -qm one; echo lost >> src/b.txt",
        );
        repository
    };
    let repository = sha256();
    repository.shell("git stash -q");
    run(&repository, session(&repository), "git stash clear");
    file(&repository).is("exact", "one\nlost\n");

    let repository = sha256();
    let shown = run(&repository, session(&repository), "git diff");
    run(&repository, shown, "git checkout -- src/b.txt");
    file(&repository).is("replayed", "one\nlost\n");
}

/// Puts `*.txt` under a stand-in for Git LFS, which turns any text into the pointer to `abc`.
const LFS: &str = "hash=ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
    printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 3\\n' $hash > ../pointer
    git config filter.lfs.clean 'cat > /dev/null; cat ../pointer'
    mkdir src; echo '*.txt filter=lfs -text' > src/.gitattributes; git add .; git commit -qm lfs
    printf abc > src/b.txt";

#[test]
fn an_lfs_pointer_gives_its_object_or_nothing() {
    let store = "mkdir -p .git/lfs/objects/ba/78; printf abc > .git/lfs/objects/ba/78/$hash";
    for (keep, lose, state) in [
        ("git stash -qu", "git stash drop", "exact"),
        ("git add .", "rm src/b.txt", "stale"),
        ("git add .; git commit -qm prices", "rm -r src", "stale"),
    ] {
        for (stored, state, text) in [(store, state, "abc"), ("true", "unknown", "")] {
            let repository = Repository::new();
            repository.shell(&format!("{LFS}; {stored}; {keep}"));
            run(&repository, session(&repository), lose);
            file(&repository).is(state, text);
        }
    }
}

#[test]
fn a_printed_diff_of_an_lfs_pointer_is_not_the_file() {
    let repository = Repository::new();
    repository.shell(&format!("{LFS}; git add -N ."));
    let shown = run(&repository, session(&repository), "git diff");
    run(&repository, shown, "git rm -qf src/b.txt");
    file(&repository).is("unknown", "");
}

#[test]
fn a_converted_blob_is_not_the_file_even_if_its_attributes_went_with_it() {
    for (attribute, text, state, expected) in [
        ("filter=upper", "ab", "unknown", ""),
        ("working-tree-encoding=ISO-8859-1", "\\351", "unknown", ""),
        ("ident", "$Id: 1 $", "unknown", ""),
        ("ident", "ab", "stale", "ab"),
        ("-filter", "ab", "stale", "ab"),
    ] {
        for removal in ["rm -r src", "rm -r src && git commit -qam tidy"] {
            let repository = Repository::new();
            repository.shell(&format!(
                "git config filter.upper.clean 'tr a-z A-Z'; mkdir src; echo '/b.txt {attribute}' > src/.gitattributes
                 printf '{text}' > src/b.txt; git add .; git commit -qm three"
            ));
            run(&repository, session(&repository), removal);
            file(&repository).is(state, expected);
        }
    }
}
