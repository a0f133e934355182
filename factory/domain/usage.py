"""What model calls consume."""

from factory.domain.record import Record

MAX_TOKENS = 10**11
MAX_USD = 100_000.0
"""The most that one run can report: beyond any budget, yet millions of such runs add up within SQLite's integers."""


class Usage(Record, frozen=True):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    usd: float | None = None
    """None where the runtime reports no cost: unknown, which is not zero."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def bounded(self) -> "Usage":
        """For figures from outside. One that is too large, negative or NaN counts as the most, so spending stops."""
        counts = (self.input, self.output, self.cache_read, self.cache_write)
        input, output, read, write = (int(count) if 0 <= count <= MAX_TOKENS else MAX_TOKENS for count in counts)
        return Usage(input, output, read, write, self.usd if 0 <= (self.usd or 0) <= MAX_USD else MAX_USD)

    def __add__(self, other: "Usage") -> "Usage":
        costs = [usd for usd in (self.usd, other.usd) if usd is not None]
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            round(sum(costs), 6) if costs else None,
        )


class Allowance(Record, frozen=True):
    """How much may be spent. Tokens are capped too, since a subscription reports no dollars."""

    usd: float
    tokens: int

    def less(self, spent: Usage) -> "Allowance":
        return Allowance(self.usd - (spent.usd or 0), self.tokens - spent.tokens)

    @property
    def exhausted(self) -> bool:
        return self.usd <= 0 or self.tokens <= 0


class Window(Record, frozen=True):
    """A subscription's usage window, as its provider reports it."""

    used: float
    """From 0 to 1."""
    resets_at: float
