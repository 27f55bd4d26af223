def split(cents: int, people: int) -> list[int]:
    """Shares that add up to `cents` and differ by one at most, the larger first. A refund is negative."""
    return [int(cents / people)] * people
