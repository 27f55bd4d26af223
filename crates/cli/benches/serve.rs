//! How fast a full home answers.

fn main() {}
