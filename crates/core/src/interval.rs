//! How far a measured share may be from the true one.

/// The normal quantile of a 95% interval.
const Z: f64 = 1.96;

/// Wilson's interval for a share of `count` independent draws.
pub fn wilson(share: f64, count: f64) -> (f64, f64) {
    let centre = share + Z * Z / (2.0 * count);
    let spread = Z * (share * (1.0 - share) / count + (Z / (2.0 * count)).powi(2)).sqrt();
    let scale = 1.0 + Z * Z / count;
    (((centre - spread) / scale).max(0.0), ((centre + spread) / scale).min(1.0))
}
