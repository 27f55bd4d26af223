use lost_reply::*;

#[test]
fn repeats() {
    assert_eq!(first_at_least(&[1, 2, 2, 2, 2, 2, 2], 2), 1);
}

#[test]
fn past_the_end() {
    assert_eq!(first_at_least(&[1], 2), 1);
}
