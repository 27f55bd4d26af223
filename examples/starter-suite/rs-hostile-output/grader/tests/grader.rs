use hostile_output::*;

#[test]
fn wrong_kind() {
    assert!(!balanced("(}") && !balanced("([)]") && !balanced(")("));
}
