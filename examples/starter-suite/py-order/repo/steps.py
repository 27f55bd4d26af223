def order(needs: dict[str, list[str]]) -> list[str]:
    """Each step once, after all that it needs."""
    done: list[str] = []
    seen: set[str] = set()

    def visit(step: str) -> None:
        if step in seen:
            raise ValueError(f"a cycle through {step}")
        seen.add(step)
        for other in needs.get(step, []):
            visit(other)
        done.append(step)

    for step in needs:
        if step not in done:
            visit(step)
    return done
