"""A report as JUnit XML: a suite for each model. A mistake is a failure, and an outage is an error."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from guarita.evals.report import Report
from guarita.evals.trials import written

# XML 1.0 cannot hold most of these, even escaped, and the rest reorder a line.
_UNFIT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def as_text(value: object) -> str:
    return _UNFIT.sub(lambda found: ascii(found[0])[1:-1], str(value))


def junit(report: Report) -> bytes:
    root = Element("testsuites", name=as_text(report.suite))
    for score in report.models:
        name, seconds = f"{report.suite}.{score.model}", sum(result.seconds for result in score.results)
        counts = {"tests": score.cases, "failures": score.failed, "errors": score.outages, "skipped": score.not_run}
        suite = _add(root, "testsuite", name=name, **counts, time=f"{seconds:.3f}")
        for result in score.results:
            case = _add(suite, "testcase", classname=name, name=result.case, time=f"{result.seconds:.3f}")
            if result.failures:
                tries = ("\n".join([f"Try {f.number}", *f.problems, written(f.transcript)]) for f in result.failures)
                _add(case, "failure", message=result.failures[0].problems[0]).text = as_text("\n\n".join(tries))
            elif result.status == "outage":
                _add(case, "error", type="outage", message=result.outage)
            elif result.status == "not_run":
                _add(case, "skipped", message="The eval ended before this case was scored.")
    indent(root)
    xml: bytes = tostring(root, "utf-8", xml_declaration=True)
    return xml


def _add(parent: Element, tag: str, /, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: as_text(value) for name, value in attributes.items()})
