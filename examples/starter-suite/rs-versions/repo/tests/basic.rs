use versions::*;

#[test]
fn plain() {
    assert!(compare("1.2", "1.3").is_lt());
}

#[test]
fn two_digits() {
    assert!(compare("1.10", "1.9").is_gt());
}
