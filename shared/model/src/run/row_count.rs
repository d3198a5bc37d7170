//! Tells whether part of a day reached Langfuse only after the day was judged.

/// A few rows of long traces always come late. More than this share of a day is worth a new file.
const MAX_LATE_SHARE: f64 = 0.05;

/// How much a Langfuse project holds of a day, in the rows that its server can count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowCount {
    /// This many traces.
    Traces(u64),
    /// This many observations.
    Observations(u64),
}

impl RowCount {
    /// Returns the share of these rows that came after `earlier` was counted, if it matters.
    pub fn late_share(self, earlier: Self) -> Option<f64> {
        let ((Self::Traces(now), Self::Traces(then))
        | (Self::Observations(now), Self::Observations(then))) = (self, earlier)
        else {
            return None;
        };
        let share = now.saturating_sub(then) as f64 / now.max(1) as f64;
        (share > MAX_LATE_SHARE).then_some(share)
    }
}

#[cfg(test)]
mod tests {
    use super::RowCount::{Observations, Traces};

    #[test]
    fn only_a_large_gain_in_the_same_rows_counts() {
        assert_eq!(Traces(100).late_share(Traces(75)), Some(0.25));
        assert_eq!(Observations(8).late_share(Observations(0)), Some(1.0));
        assert_eq!(Traces(100).late_share(Traces(96)), None);
        assert_eq!(Traces(0).late_share(Traces(10)), None);
        assert_eq!(Observations(500).late_share(Traces(100)), None);
    }
}
