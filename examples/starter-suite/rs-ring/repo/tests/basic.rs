use ring::*;

#[test]
fn partly_full() {
    let mut ring = Ring::new(3);
    ring.push(1);
    assert_eq!(ring.to_vec(), [1]);
}
