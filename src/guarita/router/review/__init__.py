"""What each provider would make of a list of tools, and what is weak in their design."""

from guarita.router.review.documents import tools_in
from guarita.router.review.findings import Finding, Fit, Review, ToolSummary
from guarita.router.review.report import review_tools, typical_endpoints

__all__ = ["Finding", "Fit", "Review", "ToolSummary", "review_tools", "tools_in", "typical_endpoints"]
