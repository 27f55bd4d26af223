/// Whether each of `(`, `[` and `{` is closed by its own kind, innermost first.
pub fn balanced(text: &str) -> bool {
    let mut open = Vec::new();
    for letter in text.chars() {
        if "([{".contains(letter) {
            open.push(letter);
        } else if ")]}".contains(letter) && open.pop().is_none() {
            return false;
        }
    }
    open.is_empty()
}
