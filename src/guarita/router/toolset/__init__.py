"""A request's tools: loaded once, fitted to each endpoint, and every call checked against the original."""

from guarita.router.toolset.fitted import FittedTools
from guarita.router.toolset.loading import Toolset, load_tools
from guarita.router.toolset.markup import MarkupScanner
from guarita.router.toolset.response_schema import fit_response_schema

__all__ = ["FittedTools", "MarkupScanner", "Toolset", "fit_response_schema", "load_tools"]
