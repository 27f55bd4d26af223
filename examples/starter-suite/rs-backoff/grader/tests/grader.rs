use backoff::*;

#[test]
fn bits_are_not_lost() {
    assert_eq!(delay(1_024, 60, 5_000), 5_000);
}

#[test]
fn zero_stays() {
    assert_eq!(delay(0, 200, 5_000), 0);
}
