//! Prints the signs for and against a reaction.

use super::output::{BOLD, DIM, Line, PLAIN, Page};
use crate::query::why::Weighed;
use crate::text::counted;

pub fn print(page: &mut Page, weighed: &[Weighed]) {
    page.blank();
    page.line(Line::styled(BOLD, "Why"));
    if weighed.is_empty() {
        page.prose(
            2,
            PLAIN,
            "No later message has a marker of regret, and no later command undoes the call.",
        );
    }
    for one in weighed {
        let verdict = if one.confirms {
            "Confirms"
        } else {
            "Does not confirm"
        };
        let heading = format!(
            ": {} by the {}, {} later ({})",
            one.kind,
            one.role,
            counted(one.offset, "message"),
            one.markers.join(", ")
        );
        page.line(Line::from("  ").with(BOLD, verdict).with(PLAIN, heading));
        page.prose(4, DIM, &one.preview);
        for (mark, signs) in [('+', &one.signs_for), ('-', &one.signs_against)] {
            signs
                .iter()
                .for_each(|sign| page.prose(4, PLAIN, &format!("{mark} {}", sign.sentence())));
        }
    }
}
