"""API keys, budgets, rate limits and the ledger."""

from guarita.accounts.admin import first_run, replace_admin_token
from guarita.accounts.keys import Key, create_key, find_key, list_keys, revoke_key, update_key
from guarita.accounts.service import Accounts

__all__ = [
    "Accounts",
    "Key",
    "create_key",
    "find_key",
    "first_run",
    "list_keys",
    "replace_admin_token",
    "revoke_key",
    "update_key",
]
