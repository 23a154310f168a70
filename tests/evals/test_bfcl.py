"""The small cases here are synthetic."""

import json

import pytest

from guarita.evals import evaluate, load_suite
from guarita.evals.bfcl_rules import mismatch
from guarita.testing import Call
from guarita.wire.errors import SetupError
from tests.support.shared import shared_path

UNPASSABLE = ["live_simple_106-63-0", "live_simple_112-68-0"]  # A required parameter has no accepted value.
INTEGERS = {"type": "array", "items": {"type": "integer"}}


@pytest.mark.parametrize("category", ["simple_python", "multiple", "parallel", "live_simple", "irrelevance"])
async def test_the_right_model_passes_every_case_that_can_be_passed(category):
    suite = load_suite(shared_path("bfcl") / f"BFCL_v4_{category}.json")
    report = await evaluate(suite, ["scripted/right", "scripted/eager", "scripted/wrong-tool"])
    right, eager, wrong = report.models
    expected = UNPASSABLE if category == "live_simple" else []
    assert [each.case for each in right.results if each.status != "passed"] == expected
    assert [note.partition(":")[0] for note in report.notes if "no reply can pass" in note] == expected
    assert eager.passed == 0 and eager.metrics["unnecessary_calls"].count == eager.cases
    assert category == "irrelevance" or wrong.passed == wrong.metrics["right_choice"].count == 0


@pytest.mark.parametrize(
    ("schema", "accepted", "value", "passes"),
    [
        ({"type": "string"}, ["April 1, 2024"], "april 1 2024", True),
        ({"type": "string"}, ["5"], 5, False),
        ({"type": "float"}, [5.0], 5, True),
        ({"type": "integer"}, [5], 5.0, False),
        ({"type": "integer"}, [1], True, False),
        (INTEGERS, [[3, 4]], [4, 3], False),
        (INTEGERS, [[3, 4]], [3, 4.0], False),
        (INTEGERS, ["data['x']"], "data['x']", True),
        (INTEGERS, ["data['x']"], "DATA['x']", False),
        ({"type": "dict"}, [{"a": ["New York"], "b": ["", 1]}], {"a": "new-york"}, True),
        ({"type": "dict"}, [{"a": ["New York"]}], {"a": "New York", "c": 1}, False),
    ],
)
def test_the_matching_rules(schema, accepted, value, passes):
    assert (mismatch({"properties": {"x": schema}}, {"x": value}, {"x": accepted}) is None) == passes


def write(folder, answers=True):
    function = {"name": "math.sum", "parameters": {"type": "dict", "properties": {"x": INTEGERS}, "required": ["x"]}}
    case = {"id": "parallel_0", "question": [[{"role": "user", "content": "Add."}]], "function": [function]}
    (folder / "mine.json").write_text("\n" + json.dumps(case))
    if answers:
        (folder / "possible_answer").mkdir()
        truth = {"id": "parallel_0", "ground_truth": [{"math.sum": {"x": [[1]]}}, {"math.sum": {"x": [[2]]}}]}
        (folder / "possible_answer" / "mine.json").write_text(json.dumps(truth))
    return folder / "mine.json"


@pytest.mark.parametrize(("second", "passed"), [([1], 1), ([2], 0), ("[1]", 0)])
async def test_only_the_first_reply_counts_and_a_repair_earns_nothing(tmp_path, provider, second, passed):
    provider.play(lambda talk: [Call(talk.tools[0], {"x": [2]}), Call(talk.tools[0], {"x": second})])
    report = await evaluate(load_suite(write(tmp_path)), ["lab/paid"])
    assert (report.models[0].passed, len(provider.requests)) == (passed, 1)


def test_missing_answers_are_named(tmp_path):
    with pytest.raises(SetupError, match=r"mine.json, line 2: .*possible_answer.mine.json is missing"):
        load_suite(write(tmp_path, answers=False))
