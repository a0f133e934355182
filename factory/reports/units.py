"""Amounts as people read them."""


def dollars(usd: float | None) -> str:
    """An unknown cost is never shown as zero."""
    return "-" if usd is None else f"${usd:,.2f}"


def tokens(count: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:.1f}{suffix}"
    return f"{count:.0f}"


def cost(count: int, usd: float | None) -> str:
    return f"{tokens(count)} tokens" + ("" if usd is None else f", {dollars(usd)}")


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"
