//! Three standard measures of agreement. Each is `None` where the pairs do not define it.

use super::{Pair, share_of};
use crate::stats::mean;

/// A smaller variance is only rounding noise in values that are all equal.
const MIN_VARIANCE: f64 = 1e-18;

/// Returns Cohen's kappa: how far the agreement on yes or no is from chance (0) to perfect (1).
pub fn cohens_kappa(pairs: &[Pair]) -> Option<f64> {
    let judge_yes = share_of(pairs, Pair::judge_says_yes);
    let label_yes = share_of(pairs, Pair::label_says_yes);
    if label_yes == 0.0 || label_yes == 1.0 {
        return None;
    }
    let observed = share_of(pairs, Pair::agrees);
    let by_chance = judge_yes * label_yes + (1.0 - judge_yes) * (1.0 - label_yes);
    ratio(observed - by_chance, 1.0 - by_chance)
}

/// Returns Pearson's correlation coefficient of the scores and the labels.
pub fn pearson_correlation(pairs: &[Pair]) -> Option<f64> {
    let judge_mean = mean(pairs.iter().map(|pair| pair.judge));
    let label_mean = mean(pairs.iter().map(|pair| pair.label));
    let judge_deviations = pairs.iter().map(|pair| pair.judge - judge_mean);
    let label_deviations = pairs.iter().map(|pair| pair.label - label_mean);
    let judge_variance = mean(judge_deviations.clone().map(|judge| judge * judge));
    let label_variance = mean(label_deviations.clone().map(|label| label * label));
    if judge_variance < MIN_VARIANCE || label_variance < MIN_VARIANCE {
        return None;
    }
    let deviations = judge_deviations.zip(label_deviations);
    let covariance = mean(deviations.map(|(judge, label)| judge * label));
    ratio(covariance, (judge_variance * label_variance).sqrt())
}

/// Returns the area under the ROC curve, which is the chance that the judge scores a labelled yes
/// above a labelled no. It is computed from the Mann-Whitney U statistic, where a tie counts half.
pub fn roc_auc(pairs: &[Pair]) -> Option<f64> {
    let mut by_score = pairs.to_vec();
    by_score.sort_unstable_by(|a, b| a.judge.total_cmp(&b.judge));
    let mut u_statistic = 0.0;
    let mut positives = 0.0;
    let mut negatives = 0.0;
    for tied in by_score.chunk_by(|a, b| a.judge == b.judge) {
        let tied_positives = tied.iter().filter(|pair| pair.label_says_yes()).count() as f64;
        let tied_negatives = tied.len() as f64 - tied_positives;
        // Every negative that has been counted so far has a lower score.
        u_statistic += tied_positives * (negatives + tied_negatives / 2.0);
        positives += tied_positives;
        negatives += tied_negatives;
    }
    ratio(u_statistic, positives * negatives)
}

/// Divides, or returns `None` if the result is not a finite number.
fn ratio(numerator: f64, denominator: f64) -> Option<f64> {
    let ratio = numerator / denominator;
    ratio.is_finite().then_some(ratio)
}
