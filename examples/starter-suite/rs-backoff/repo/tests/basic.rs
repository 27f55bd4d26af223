use backoff::*;

#[test]
fn doubles() {
    assert_eq!(delay(100, 3, 5_000), 800);
}

#[test]
fn many() {
    assert_eq!(delay(100, 64, 5_000), 5_000);
}
