use keep_const::*;

#[test]
fn ordinary() {
    assert!(is_leap(2024) && !is_leap(2023));
}

#[test]
fn century() {
    assert!(!is_leap(1900));
}
