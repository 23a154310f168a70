"""Judging models on your own tools, by what really happened."""

from guarita.evals.cases import Case, Expect, Fault, Retry
from guarita.evals.loading import load_suite
from guarita.evals.runner import assert_passes, evaluate
from guarita.evals.suite import Suite
from guarita.evals.values import Contains, OneOf

__all__ = ["Case", "Contains", "Expect", "Fault", "OneOf", "Retry", "Suite", "assert_passes", "evaluate", "load_suite"]
