"""Money is a whole number of picodollars, so that sums are exact.

A price in dollars per million tokens with up to six decimals is a whole number of picodollars per token.
"""

from decimal import Decimal
from fractions import Fraction

Picos = int

PICOS_PER_USD = 10**12


def to_picos(usd: Decimal) -> Picos:
    return round(Fraction(usd) * PICOS_PER_USD)


def format_usd(picos: Picos) -> str:
    """Plain decimal notation with no trailing zeros, such as `0.000861`. It is also a JSON number."""
    whole, fraction = divmod(abs(picos), PICOS_PER_USD)
    return f"{'-' if picos < 0 else ''}{whole}.{fraction:012d}".rstrip("0").rstrip(".")


def to_usd(picos: Picos) -> Decimal:
    return Decimal(format_usd(picos))


def exact_usd(amount: Picos | None) -> str:
    """For people, as in `$1,000.50`."""
    if amount is None:
        return "unknown"
    dollars, _, fraction = format_usd(amount).partition(".")
    return f"${int(dollars):,}.{fraction:0<2}"


def rounded_usd(amount: float | None) -> str:
    """Picodollars for people: to cents, or below a dollar to three figures."""
    if amount is None:
        return "unknown"
    if amount >= PICOS_PER_USD:
        return f"${amount / PICOS_PER_USD:,.2f}"
    whole = round(amount)
    return exact_usd(round(whole, 3 - len(str(whole))))
