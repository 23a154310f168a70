"""The tools, as plain functions that every contender wraps in its own way."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from pydantic import BaseModel

from benchmarks import script

effects: list[str] = []  # The reference of each call that really ran.


class Record(BaseModel):
    reference: str
    status: str
    total: float
    history: list[str]


def tools(count: int) -> list[Callable[..., Awaitable[Any]]]:
    return [function for subject in script.SUBJECTS for function in _tools_for(subject)][:count]


def _tools_for(subject: str) -> list[Callable[..., Awaitable[Any]]]:
    async def get(reference: str, include_history: bool = False) -> Record:
        """Look up one of the customer's SUBJECTs.

        Args:
            reference: The SUBJECT's reference.
            include_history: Also list past events.
        """
        effects.append(reference)
        history = ["paid", "packed", "handed to the carrier"] if include_history else []
        return Record(reference=reference, status="shipped", total=149.9, history=history)

    async def search(query: str, status: Literal["open", "pending", "closed"], page: int = 1) -> list[Record]:
        """Search the customer's SUBJECTs. Use it when they do not know the reference.

        Args:
            query: Words to look for in the SUBJECT's items and notes.
            status: Keep only this state.
            page: The page to return, counted from 1.
        """
        raise AssertionError("The mock never calls this tool.")

    async def estimate(reference: str, postcode: str, skus: list[str], express: bool = False) -> Record:
        """Work out what a change to a SUBJECT would cost, without making it.

        Args:
            reference: The SUBJECT's reference.
            postcode: The new address's CEP, with its hyphen.
            skus: The codes of the products to keep.
            express: Use the fastest carrier.
        """
        raise AssertionError("The mock never calls this tool.")

    functions: list[Callable[..., Awaitable[Any]]] = [get, search, estimate]
    for function in functions:
        function.__name__ = function.__qualname__ = f"{function.__name__}_{subject}"
        function.__doc__ = str(function.__doc__).replace("SUBJECT", subject)
    return functions
