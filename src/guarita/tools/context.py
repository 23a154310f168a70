"""What an application tells its tools, and what they may say back."""

from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from guarita.wire.errors import SetupError

if TYPE_CHECKING:
    from sqlalchemy import Connection

Deps = TypeVar("Deps")

MAX_ID_CHARACTERS = 256


@dataclass(frozen=True, slots=True)
class Principal:
    """The person whom a run acts for, as the application authenticated them."""

    id: str
    tenant: str = ""
    roles: Collection[str] = field(default=frozenset(), kw_only=True)
    language: str | None = field(default=None, kw_only=True)  # Of built-in text, such as `pt-BR`.

    def __post_init__(self) -> None:
        check_id("A principal's id", self.id)
        if self.tenant != "":
            check_id("A principal's tenant", self.tenant)
        if isinstance(self.roles, str):
            raise TypeError(f"`roles` is a collection of names: write roles=[{self.roles!r}].")
        object.__setattr__(self, "roles", frozenset(self.roles))
        for role in self.roles:
            if not isinstance(role, str):
                raise TypeError(f"A role is a string, not {role!r}. For a person with none, leave `roles` out.")

    def is_same(self, other: "Principal") -> bool:
        """Roles and language change; the person does not."""
        return self.id == other.id and self.tenant == other.tenant


def checked(principal: Principal) -> Principal:
    if not isinstance(principal, Principal):
        raise TypeError(f'`principal` must be a Principal, such as Principal("ana"), not {type(principal).__name__}.')
    return principal


class InvalidInput(ValueError):
    """An id or a message that cannot be used. It may have come from a client, and its text is fit to send back."""


def is_id(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_ID_CHARACTERS and value.isprintable()


def check_id(what: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a string, not {type(value).__name__}. Convert it with str().")
    if not is_id(value):
        raise InvalidInput(f"{what} must be 1 to {MAX_ID_CHARACTERS} printable characters.")


@dataclass(frozen=True, slots=True)
class Proposal:
    """The terms of a write, worked out by the application and shown to the person who confirms it."""

    consequence: str
    amount: Decimal | None = None
    currency: str | None = None
    recipient: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.consequence, str) or not self.consequence.strip():
            raise ValueError("A proposal's `consequence` must say in words what will happen.")
        if not isinstance(self.currency, str | None) or not isinstance(self.recipient, str | None):
            raise TypeError("A proposal's `currency` and `recipient` are strings.")
        for name in ("consequence", "currency", "recipient"):
            if (text := getattr(self, name)) is not None:  # A subclass, as templates return, could not be stored.
                object.__setattr__(self, name, text.encode(errors="replace").decode())
        if self.amount is not None:
            amount = Decimal(str(self.amount))
            if not amount.is_finite():
                raise ValueError("A proposal's `amount` must be a finite number.")
            object.__setattr__(self, "amount", amount)


@dataclass(slots=True)
class Context(Generic[Deps]):
    """The first argument of a tool and of each of its callbacks. Nothing in it comes from the model."""

    principal: Principal
    deps: Deps
    flow: str = ""  # One user message, with all its steps and confirmations.
    idempotency_key: str = ""  # In a write and its `reconcile`: pass it on to the service that makes the effect.
    terms: Proposal | None = None  # The same as `confirmed`, but None where there is no proposal.
    confirmed_by: str | None = None  # None where the write needed no confirmation.
    _connection: "Connection | None" = None

    @property
    def confirmed(self) -> Proposal:
        """The terms that this write runs on: act on these, not on a fresh look at the price."""
        if self.terms is None:
            raise RuntimeError("`ctx.confirmed` exists only while a write with `propose=` runs or is reconciled.")
        return self.terms

    @property
    def connection(self) -> "Connection":
        """The transaction that will also record this effect."""
        if self._connection is None:
            raise RuntimeError("`ctx.connection` exists only in a write declared with `transactional=True`.")
        return self._connection


def anyone(ctx: Context[Any]) -> bool:
    """`authorize=anyone` says aloud that every principal may make every call to a tool."""
    return True


class Refusal(Exception):
    """Nothing happened, and why. Its text reaches the model, so it may reach the person."""

    code: ClassVar[Literal["not_found", "forbidden", "unavailable", "rejected"]] = "rejected"


class NotFound(Refusal):
    code = "not_found"


class Forbidden(Refusal):
    code = "forbidden"


class Unavailable(Refusal):
    """From a write, raise it only where the request surely had no effect. A timeout is not that."""

    code = "unavailable"


class Rejected(Refusal):
    """A business rule says no."""


class Conflict(Exception):
    """The request contradicts what is stored, such as a `confirm` after a `decline`. Nothing was changed."""


class DefinitionError(SetupError, TypeError):
    """A tool, toolbox or agent was declared wrongly. The message names the fix."""


@dataclass(frozen=True, slots=True)
class Happened:
    """What `reconcile` returns on finding the effect, with what the tool would have returned."""

    result: Any = None


@dataclass(frozen=True, slots=True)
class DidNotHappen:
    """What `reconcile` returns where the system of record has no trace of the effect."""
