use lost_reply::*;

#[test]
fn absent() {
    assert_eq!(first_at_least(&[1, 5], 3), 1);
}
