use versions::*;

#[test]
fn missing_parts() {
    assert!(compare("1.2", "1.2.0").is_eq());
    assert!(compare("1.2", "1.2.0.1").is_lt());
}
