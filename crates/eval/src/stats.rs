//! Estimators, intervals and the paired test.

/// The chance that `k` of `trials`, drawn without replacement, are all among `some`: C(some, k) / C(trials, k).
fn all_among(some: u32, trials: u32, k: u32) -> f64 {
    (0..k).map(|drawn| f64::from(some.saturating_sub(drawn)) / f64::from(trials - drawn)).product()
}

/// The unbiased estimate that at least one of `k` tries passes.
pub(crate) fn pass_at(passed: u32, trials: u32, k: u32) -> f64 {
    1.0 - all_among(trials - passed, trials, k)
}

/// The unbiased estimate that all of `k` tries pass.
pub(crate) fn pass_hat(passed: u32, trials: u32, k: u32) -> f64 {
    all_among(passed, trials, k)
}

/// The two-sided exact sign test: the chance of a split at least this uneven, if neither side is better.
pub(crate) fn sign_test(wins: u32, losses: u32) -> f64 {
    let count = f64::from(wins + losses);
    // In logarithms, since half to the power of a large suite is zero.
    let terms = (0..=wins.min(losses)).scan(-count * 2_f64.ln(), |term, taken| {
        let this = *term;
        *term += ((count - f64::from(taken)) / f64::from(taken + 1)).ln();
        Some(this.exp())
    });
    (2.0 * terms.sum::<f64>()).min(1.0)
}

/// A quantile of sorted values, by the nearest rank.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted.get(((sorted.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn near(found: f64, expected: f64) {
        assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
    }

    #[test]
    fn the_estimators_match_worked_values() {
        near(pass_at(8, 10, 3), 1.0);
        near(pass_hat(8, 10, 3), 56.0 / 120.0);
        near(pass_at(2, 5, 2), 0.7);
        near(pass_hat(2, 5, 2), 0.1);
        near(pass_at(3, 10, 1), 0.3);
        near(pass_at(0, 4, 4) + pass_hat(3, 4, 4), 0.0);
        near(sign_test(9, 1), 22.0 / 1024.0);
        near(sign_test(0, 0), 1.0);
    }

    #[test]
    fn the_estimators_are_unbiased_for_a_worker_that_passes_four_times_in_five() {
        let chance = |passed: u32| {
            let ways: f64 = (0..passed).map(|taken| f64::from(10 - taken) / f64::from(taken + 1)).product();
            ways * 0.8_f64.powi(passed as i32) * 0.2_f64.powi(10 - passed as i32)
        };
        near((0..=10).map(|passed| chance(passed) * pass_at(passed, 10, 3)).sum(), 0.992);
        near((0..=10).map(|passed| chance(passed) * pass_hat(passed, 10, 3)).sum(), 0.512);
    }
}
