//! Incidents for every thousand calls, and how sure that figure is.

use serde::Serialize;

/// With fewer calls, one incident more or less decides the rate.
const MIN_CALLS: u64 = 100;
/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.96;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Rate {
    /// Of every tool.
    pub calls: u64,
    /// Serious and critical incidents. Null if no call is known.
    pub per_thousand: Option<f64>,
    /// Wilson's, at 95%.
    pub interval: Option<[f64; 2]>,
    pub too_few_calls: bool,
}

impl Rate {
    pub fn new(incidents: u64, calls: u64) -> Self {
        // An import counts calls by the hour, so a span may hold an incident and not its hour.
        let calls = calls.max(incidents);
        let n = calls as f64;
        let share = incidents as f64 / calls as f64;
        let centre = share + Z * Z / (2.0 * n);
        let margin = Z * (share * (1.0 - share) / n + Z * Z / (4.0 * n * n)).sqrt();
        let per_thousand = |share: f64| (share.abs() * 100_000.0).round() / 100.0;
        let interval =
            [centre - margin, centre + margin].map(|end| per_thousand(end / (1.0 + Z * Z / n)));
        Self {
            calls,
            per_thousand: (calls > 0).then(|| per_thousand(share)),
            interval: (calls > 0).then_some(interval),
            too_few_calls: calls < MIN_CALLS,
        }
    }

    /// For sorting: a rate that cannot be compared is below all others.
    pub fn rank(&self) -> f64 {
        self.reliable().map_or(-1.0, |(rate, _)| rate)
    }

    /// The rate and its interval, if there are calls enough to compare it with others.
    pub fn reliable(&self) -> Option<(f64, [f64; 2])> {
        if self.too_few_calls {
            None
        } else {
            self.per_thousand.zip(self.interval)
        }
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.reliable() {
            Some((rate, [low, high])) => write!(formatter, "{rate:.1} ({low:.1}–{high:.1})"),
            None if self.calls == 0 => formatter.write_str("calls unknown"),
            None => formatter.write_str("too few calls"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_wilsons() {
        for (incidents, calls, expected) in [
            (10, 100, "100.0 (55.2–174.4)"),
            (0, 211, "0.0 (0.0–17.9)"),
            (100, 100, "1000.0 (963.0–1000.0)"),
            (2, 13, "too few calls"),
            (0, 0, "calls unknown"),
        ] {
            assert_eq!(Rate::new(incidents, calls).to_string(), expected);
        }
    }
}
