use clip::*;

#[test]
fn ascii() {
    assert_eq!(clip("abcdef", 4), "abc…");
}

#[test]
fn accents() {
    assert_eq!(clip("ééééé", 4), "ééé…");
}
