//! The good nights that a span of nights is compared with.

use super::daily::{DailyVariation, MIN_DAILY_STD_DEV};
use super::deviation::Deviation;
use super::level::UsualLevel;
use super::series::Night;
use super::{MAX_NIGHTS, MIN_NIGHTS};
use crate::stats::mean;

/// Weekends get a level of their own if they differ from weekdays by this many standard errors.
/// Otherwise one level is better, because it rests on more nights.
const MIN_WEEKEND_Z_SCORE: f64 = 2.5;
/// With fewer effective sessions than this, two failures would pass for such a difference.
const MIN_GROUP_SIZE: f64 = 8.0;
/// Days have other traffic than each other if their volumes differ by this factor.
const OTHER_TRAFFIC_FACTOR: f64 = 1.25;
/// Weekends with other traffic always get their own level if the mix of more than this share of
/// their sessions cannot be seen.
const MAX_UNSEEN_SHARE: f64 = 0.5;
/// On the first day with other traffic, sessions of unknown intent may score this much worse.
const UNSEEN_MIX_SHORTFALL: f64 = 0.5;
/// That allowance stops here, which is what a hard intent costs when it takes over a third of a
/// day.
const MAX_UNSEEN_MIX_ALLOWANCE: f64 = 0.15;

pub(super) struct Baseline<'a> {
    /// The group of all the nights, or of only the weekdays if weekends differ.
    main: LikeNights<'a>,
    weekends: Option<LikeNights<'a>>,
}

/// Nights that share one usual level.
struct LikeNights<'a> {
    nights: Vec<Night<'a>>,
    level: UsualLevel<'a>,
}

impl<'a> LikeNights<'a> {
    fn new(nights: &[&Night<'a>]) -> Self {
        Self {
            nights: nights.iter().map(|night| (*night).clone()).collect(),
            level: UsualLevel::new(nights),
        }
    }

    fn deviations(&self) -> Vec<Deviation> {
        self.nights
            .iter()
            .map(|night| self.level.deviation(night))
            .collect()
    }
}

impl<'a> Baseline<'a> {
    /// Takes the latest good nights of `earlier`, or returns `None` if there are too few. A night
    /// that regressed would make the bad level look usual.
    pub fn new(earlier: &[Night<'a>]) -> Option<Self> {
        let good = earlier.iter().rev().filter(|night| !night.has_regressed);
        let good: Vec<_> = good.take(MAX_NIGHTS).collect();
        if good.len() < MIN_NIGHTS {
            return None;
        }
        let all = LikeNights::new(&good);
        let (weekends, weekdays): (Vec<_>, Vec<_>) =
            good.into_iter().partition(|night| night.is_weekend);
        if !differ(&all.level, &weekends, &weekdays) {
            return Some(Self {
                main: all,
                weekends: None,
            });
        }
        Some(Self {
            main: LikeNights::new(&weekdays),
            weekends: Some(LikeNights::new(&weekends)),
        })
    }

    /// Returns the number of nights.
    pub fn nights(&self) -> usize {
        self.all_nights().count()
    }

    /// Returns the level that is usual on a night like this one.
    pub fn level(&self, night: &Night) -> &UsualLevel<'a> {
        &self.like(night).level
    }

    pub fn deviation(&self, night: &Night<'a>) -> Deviation {
        self.level(night).deviation(night)
    }

    /// Returns whether it has a weekend night for a weekend night, or a weekday for a weekday.
    pub fn has_like_day(&self, night: &Night) -> bool {
        self.all_nights()
            .any(|other| other.is_weekend == night.is_weekend)
    }

    /// Returns the shortfall that is excused on a first weekend whose volume shows that its traffic
    /// is different, to the extent that its intents do not show how.
    pub fn allowance_for_unseen_mix(&self, night: &Night<'a>) -> f64 {
        let nights: Vec<_> = self.all_nights().collect();
        if self.has_like_day(night) || !have_other_traffic(&[night], &nights) {
            return 0.0;
        }
        let unseen_share = self.level(night).unseen_share(night);
        (unseen_share * UNSEEN_MIX_SHORTFALL).min(MAX_UNSEEN_MIX_ALLOWANCE)
    }

    /// Returns what the nights show of how much ordinary days differ.
    pub fn daily_variation(&self) -> DailyVariation {
        let groups: Vec<_> = self.groups().map(LikeNights::deviations).collect();
        DailyVariation::new(&groups)
    }

    /// Returns the deviation of several nights together.
    pub fn span_deviation(&self, span: &[Night<'a>]) -> Deviation {
        let mut of_groups = Vec::new();
        for group in self.groups() {
            let nights = self.nights_like(group, span);
            if !nights.is_empty() {
                of_groups.push(group.level.pooled_deviation(&nights));
            }
        }
        Deviation::pooled_over_baselines(&of_groups)
    }

    /// Returns how many times the variance of one day is in the difference between a span and this
    /// baseline.
    pub fn daily_factor(&self, span: &[Night<'a>]) -> f64 {
        let mut factor = daily_factor_of_mean(span);
        for group in self.groups() {
            let share = total_size(self.nights_like(group, span)) / total_size(span);
            factor += share.powi(2) * daily_factor_of_mean(&group.nights);
        }
        factor
    }

    /// Returns the nights of a span that are compared with one group.
    fn nights_like<'n>(&self, group: &LikeNights<'a>, span: &'n [Night<'a>]) -> Vec<&'n Night<'a>> {
        let is_like = |night: &&Night| std::ptr::eq(self.like(night), group);
        span.iter().filter(is_like).collect()
    }

    fn like(&self, night: &Night) -> &LikeNights<'a> {
        match &self.weekends {
            Some(weekends) if night.is_weekend => weekends,
            _ => &self.main,
        }
    }

    fn groups(&self) -> impl Iterator<Item = &LikeNights<'a>> {
        [&self.main].into_iter().chain(&self.weekends)
    }

    fn all_nights(&self) -> impl Iterator<Item = &Night<'a>> {
        self.groups().flat_map(|group| &group.nights)
    }
}

/// Returns whether weekends need a level of their own.
fn differ<'a>(level: &UsualLevel<'a>, weekends: &[&Night<'a>], weekdays: &[&Night<'a>]) -> bool {
    if weekends.is_empty() || weekdays.is_empty() {
        return false;
    }
    let hides_its_mix = |night: &&Night<'a>| level.unseen_share(night) > MAX_UNSEEN_SHARE;
    if weekends.iter().all(hides_its_mix) && have_other_traffic(weekends, weekdays) {
        return true;
    }
    let at_weekends = level.pooled_deviation(weekends);
    let on_weekdays = level.pooled_deviation(weekdays);
    if at_weekends.observed.size.min(on_weekdays.observed.size) < MIN_GROUP_SIZE {
        return false;
    }
    let daily_factor = 1.0 / weekends.len() as f64 + 1.0 / weekdays.len() as f64;
    let variance = at_weekends.sampling_variance()
        + on_weekdays.sampling_variance()
        + daily_factor * MIN_DAILY_STD_DEV.powi(2);
    let difference = at_weekends.shortfall() - on_weekdays.shortfall();
    difference.abs() > MIN_WEEKEND_Z_SCORE * variance.sqrt()
}

/// Returns whether the volumes of two groups of days show that their traffic is not alike.
fn have_other_traffic(first: &[&Night], second: &[&Night]) -> bool {
    let mean_volume = |nights: &[&Night]| mean(nights.iter().map(|night| night.volume as f64));
    let ratio = mean_volume(first) / mean_volume(second);
    ratio.max(1.0 / ratio) > OTHER_TRAFFIC_FACTOR
}

fn total_size<'n>(nights: impl IntoIterator<Item = &'n Night<'n>>) -> f64 {
    nights.into_iter().map(|night| night.overall.size).sum()
}

/// Returns the share of one day's variance that is left in the pooled mean of some nights. It is
/// one over their number, if they have one size.
fn daily_factor_of_mean(nights: &[Night]) -> f64 {
    let squared_sizes: f64 = nights.iter().map(|night| night.overall.size.powi(2)).sum();
    squared_sizes / total_size(nights).powi(2)
}
