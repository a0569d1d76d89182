//! Review, acknowledgements, mutes, alerts and rates.
