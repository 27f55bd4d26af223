use keep_const::*;

#[test]
fn four_centuries() {
    assert!(is_leap(2000) && is_leap(-400) && !is_leap(-100));
}

#[test]
fn stays_const() {
    const LEAPS: [bool; 2] = [is_leap(2100), is_leap(2400)];
    assert_eq!(LEAPS, [false, true]);
}
