use clip::*;

#[test]
fn fits() {
    assert_eq!(clip("ééé", 3), "ééé");
}

#[test]
fn no_room() {
    assert_eq!(clip("abc", 0), "");
}
