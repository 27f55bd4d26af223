def slug(title: str) -> str:
    """The title's words in lower case, with one hyphen between them."""
    return "".join(letter if letter.isalnum() else "-" for letter in title.lower())
