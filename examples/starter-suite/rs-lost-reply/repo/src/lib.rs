/// The index of the first item that is no less than `wanted`, or the length if there is none.
pub fn first_at_least(sorted: &[i32], wanted: i32) -> usize {
    sorted.binary_search(&wanted).unwrap_or_else(|place| place)
}
