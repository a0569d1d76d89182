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

    let mut report = String::new();
    for (name, faults) in results {
        for fault in faults {
            report += &format!("{name}: {fault}\n");
        }
    }
    assert!(report.is_empty(), "\n{report}");
}
