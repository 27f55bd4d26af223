use ring::*;

#[test]
fn wrapped() {
    let mut ring = Ring::new(3);
    (1..=7).for_each(|item| ring.push(item));
    assert_eq!(ring.to_vec(), [5, 6, 7]);
}

#[test]
fn not_sorted() {
    let mut ring = Ring::new(2);
    [1, 9, 2].into_iter().for_each(|item| ring.push(item));
    assert_eq!(ring.to_vec(), [9, 2]);
}
