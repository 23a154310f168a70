"""What each provider would make of a list of tools, and what is weak in their design."""

from guarita.router.review.documents import tools_in
from guarita.router.review.findings import Fit, Review
from guarita.router.review.report import review_tools, typical_endpoints

__all__ = ["Fit", "Review", "review_tools", "tools_in", "typical_endpoints"]
