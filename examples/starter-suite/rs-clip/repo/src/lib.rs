/// At most `most` characters. Text that is cut ends with an ellipsis, which counts as one.
pub fn clip(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.into();
    }
    format!("{}…", &text[..most - 1])
}
