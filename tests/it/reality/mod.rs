//! The review, blame, recovery and the hook, held to what really happens on a disk.
//!
//! Each scenario of `scenarios.toml` is carried out with bash and git in a scratch repository. air is then asked about its last
//! call three times: with only what the hook saved, with only the transcript, and with both.
//! `AIR_TEST_SCENARIO=TEXT` runs only the scenarios whose name holds that text.

mod answers;
mod play;
mod scenario;
mod truth;

use rayon::prelude::*;

use play::Play;

/// The scenarios that air still gets wrong.
const KNOWN_FAULTS: &[&str] = &[
    "bak",
    "both_copies",
    "braces_and_blanks",
    "checkout_keeps_staged",
    "checkout_one_bad_path",
    "clean_exclude",
    "clean_ignored",
    "clean_noise",
    "clean_subfolder",
    "commit_added_in_subfolder",
    "commit_all_skips_new_file",
    "commit_elsewhere",
    "commit_failed",
    "commit_one",
    "commit_staged_before_edit",
    "cp_backup",
    "cp_into_folder",
    "cp_target_first",
    "dotfile",
    "failed_cd",
    "failed_cd_stops_the_rest",
    "find_by_name",
    "glob_stays_in_its_folder",
    "letter_case",
    "loop_append",
    "loop_discard",
    "mv_into_folder_with_a_dot",
    "mv_swap",
    "nested_repository",
    "no_extension",
    "reset_spares_untracked",
    "reset_subfolder",
    "reset_takes_staged_new_file",
    "restore_exclude",
    "restore_from_top",
    "restore_glob",
    "restore_shell_glob",
    "script",
    "script_removes",
    "second_rm",
    "stash_drop_older",
    "stash_one",
    "stash_untracked",
    "worktree",
];

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU's cp, mv and sed")]
fn every_answer_agrees_with_what_happened_on_the_disk() {
    let mut scenarios = scenario::all();
    if let Ok(text) = std::env::var("AIR_TEST_SCENARIO") {
        scenarios.retain(|name, _| name.contains(&text));
    }
    assert!(!scenarios.is_empty(), "no scenario has such a name");
    let mut plays: Vec<Play> = scenarios
        .into_par_iter()
        .map(|(name, scenario)| Play::new(name, scenario))
        .collect();

    // The calls of a scenario are a second apart. Taking turns lets the others work during that second.
    while plays.iter().any(Play::has_earlier_steps) {
        plays.par_iter_mut().for_each(Play::take_earlier_step);
    }
    let results: Vec<(String, Vec<String>)> = plays
        .into_par_iter()
        .map(|mut play| {
            let truth = play.make_last_call();
            let faults = answers::disagreements(&play, &truth);
            (play.name, faults)
        })
        .collect();

    let mut unexpected = String::new();
    for (name, faults) in results {
        let report: String = faults
            .iter()
            .map(|fault| format!("{name}: {fault}\n"))
            .collect();
        if !KNOWN_FAULTS.contains(&name.as_str()) {
            unexpected += &report;
        } else if faults.is_empty() {
            println!("{name} passes, and can leave KNOWN_FAULTS");
        } else {
            print!("{report}");
        }
    }
    assert!(unexpected.is_empty(), "\n{unexpected}");
}
