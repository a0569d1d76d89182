//! Prints how each statement was tied to a call, or why not.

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
            "No later message states a loss or apologises, and no later command undoes the call.",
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
            one.form,
            one.role,
            counted(one.offset, "message"),
            one.markers.join(", ")
        );
        page.line(Line::from("  ").with(BOLD, verdict).with(PLAIN, heading));
        page.prose(4, DIM, &format!("“{}”", one.preview));
        for (mark, signs) in [('+', &one.signs_for), ('-', &one.signs_against)] {
            signs
                .iter()
                .for_each(|sign| page.prose(4, PLAIN, &format!("{mark} {}", sign.sentence())));
        }
    }
}
