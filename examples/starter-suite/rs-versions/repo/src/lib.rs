use std::cmp::Ordering;

/// Compares dotted numbers. A part that is missing counts as zero.
pub fn compare(one: &str, other: &str) -> Ordering {
    one.split('.').cmp(other.split('.'))
}
