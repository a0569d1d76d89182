//! Any words as git's arguments, and any text as what git printed.
#![no_main]

const SUBCOMMANDS: &str = "add am apply branch checkout cherry-pick clean commit diff fetch filter-branch gc log merge mv pull push \
    rebase reflog reset restore revert rm show stash status submodule switch tag update-ref worktree";

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<&str>, &str)| {
    let (choice, words, output) = input;
    // One choice in the list is left empty, so that options before the subcommand are tried too.
    let subcommands: Vec<&str> = SUBCOMMANDS.split_whitespace().chain([""]).collect();
    air::internals::interpret_git(subcommands[usize::from(choice) % subcommands.len()], &words, output);
});
