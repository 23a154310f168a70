"""What the gateway tells a caller about the work it did on a request and its reply.

These go to the ledger, so they name places and rules and never quote a prompt, an answer or an argument's value.
"""

from typing import Literal

from msgspec import Struct

ChangeKind = Literal[
    "renamed_tool",
    "renamed_property",
    "rewritten_schema",
    "lost_constraint",
    "dropped_parameter",
    "adjusted_parameter",
    "emulated_parameter",
    "rewritten_history",
    "lost_reasoning",
    "repaired_arguments",
    "recovered_call",
    "withheld_call",
    "capped_output",
    "omitted",
]

# `cut` is a call that the token limit ended: not valid, and not the endpoint's fault.
Verdict = Literal["valid", "repaired", "unknown_tool", "bad_json", "schema_mismatch", "cut"]


class Change(Struct, frozen=True, gc=False):
    kind: ChangeKind
    where: str  # A parameter, `messages[3]`, or a tool's name with a path into its schema.
    detail: str
