"""The command, through the real router and a fake provider."""

import json
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from guarita.testing import Tokens, Turn, each_question, faults
from guarita.wire.errors import SetupError

A_CENT = Turn("Hello", tokens=Tokens(10, 10))


def greetings(count, says="hello"):
    return "".join(f"- {{id: c{n}, messages: Hi {n}, says: {says}}}\n" for n in range(count))


def test_json_stands_alone_with_exact_costs(cli, write_suite, provider):
    provider.play(
        lambda talk: A_CENT if talk.model == "unpriced" or talk.question < "Hi 2" else Turn("No", tokens=A_CENT.tokens)
    )
    status, out, errors = cli(write_suite(greetings(8)), "--model", "lab/paid", "--model", "lab/unpriced", "--json")
    report = json.loads(out)
    paid, unpriced = report["models"]
    assert (status, paid["model"], paid["cases"], paid["passed"], unpriced["passed"]) == (0, "lab/paid", 8, 2, 8)
    assert (paid["cost"], paid["cost_per_solved"], paid["tokens"]["completion"]) == (0.08, 0.04, 80)
    assert unpriced["cost"] is None and "no known price" in errors
    assert (report["comparisons"][0]["p_value"], report["comparisons"][0]["noise"]) == (2 / 64, False)
    assert list(Path("state").rglob("*.jsonl")) == []


def test_an_outage_is_not_a_mistake_and_resume_retries_only_that(cli, write_suite, provider):
    provider.play(lambda talk: faults.http_error(503) if talk.question == "Hi 1" else A_CENT)
    arguments = (write_suite(greetings(3)), "--model", "lab/paid", "--json", "--min-success", 1, "--concurrency", 1)
    status, out, _ = cli(*arguments)
    score = json.loads(out)["models"][0]
    assert (status, score["passed"], score["failed"], score["outages"]) == (3, 2, 0, 1)
    assert score["metrics"]["success"]["rate"] == 1
    provider.play(each_question(A_CENT))
    status, out, _ = cli(*arguments, "--resume")
    assert (status, json.loads(out)["models"][0]["passed"], len(provider.requests)) == (0, 3, 1)


def test_a_dead_provider_is_given_up_on(cli, write_suite, provider):
    provider.play(each_question(faults.http_error(401, "Wrong key.")))
    status, out, _ = cli(write_suite(greetings(40)), "--model", "lab/paid")
    assert status == 3 and "Wrong key" in out and len(provider.requests) <= 12


@pytest.mark.parametrize("bound", [[], ["--max-tokens", 10]])
def test_the_cap_is_passed_by_one_request_at_most(cli, write_suite, provider, bound):
    provider.play(each_question(faults.slow(A_CENT, wait=0.02)))
    options = ("--model", "lab/paid", "--concurrency", 16, "--max-cost", 0.035, "--json", *bound)
    status, out, errors = cli(write_suite(greetings(20)), *options)
    score = json.loads(out)["models"][0]
    assert (status, len(provider.requests), score["cost"], score["not_run"], score["outages"]) == (3, 4, 0.04, 16, 0)
    assert "spending cap" in errors


def test_a_cap_needs_a_price(cli, write_suite, provider):
    with pytest.raises(SetupError, match="no known price"):
        cli(write_suite(greetings(1)), "--model", "lab/unpriced", "--max-cost", 1)
    assert provider.requests == []


def test_resume_runs_a_changed_case_again_and_counts_what_was_spent(cli, write_suite, provider):
    provider.play(each_question(A_CENT))
    options = ("--model", "lab/paid", "--concurrency", 1, "--json", "--max-cost")
    cli(write_suite(greetings(4)), *options, 0.02)
    changed = write_suite("# A comment moves every line.\n" + greetings(4).replace("0, says: hello", "0, says: bye"))
    assert cli(changed, *options, 0.02, "--resume")[0] == 3 and len(provider.requests) == 2
    _, out, errors = cli(changed, *options, 1, "--resume")
    assert [request.conversation.question for request in provider.requests[2:]] == ["Hi 0", "Hi 2", "Hi 3"]
    assert json.loads(out)["models"][0]["passed"] == 3 and "1 were run again" in errors


@pytest.mark.skipif(sys.platform == "win32", reason="It sends signals.")
@pytest.mark.parametrize(("how", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_an_interrupted_eval_pays_for_nothing_twice(cli, write_suite, provider, how, status):
    provider.play([A_CENT, A_CENT, faults.stall()])
    arguments = [str(write_suite(greetings(4))), "--model", "lab/paid", "--concurrency", "1", "--json"]
    command = [sys.executable, "-c", "from guarita.cli import main; main()", "eval", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while len(provider.requests) < 3 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(getattr(signal, how))
    assert process.returncode == status
    provider.play(each_question(A_CENT))
    _, out, _ = cli(*arguments, "--resume")
    assert (json.loads(out)["models"][0]["passed"], len(provider.requests)) == (4, 2)


def test_a_threshold_or_a_baseline_sets_the_status(cli, write_suite, provider):
    common = (write_suite(greetings(6)), "--model", "lab/paid")
    provider.play(each_question("Hello"))
    assert cli(*common, "--save", "out/base.json")[0] == 0
    provider.play(lambda talk: "No" if talk.question == "Hi 0" else "Hello")
    assert [cli(*common, "--min-success", share)[0] for share in (0.8, 0.9)] == [0, 1]
    status, out, _ = cli(*common, "--baseline", "out/base.json")
    assert status == 1 and "worse than the baseline on c0" in out and "may be noise" in out
    assert cli(*common, "--baseline", "out/base.json", "--allow-noise")[0] == 0
    provider.play(each_question("No"))
    assert cli(*common, "--baseline", "out/base.json", "--allow-noise")[0] == 1


@pytest.mark.parametrize(
    "options", [["--html", "suite.yaml"], ["--html", "."], ["--baseline", "x.json"], ["--resume"], ["--case", "z"]]
)
def test_a_bad_option_costs_nothing(cli, write_suite, provider, options):
    with pytest.raises(SetupError):
        cli(write_suite(greetings(1)), "--model", "lab/paid", *options)
    assert provider.requests == []


def test_hostile_text_stays_text(cli, write_suite, provider):
    hostile = '</dd><script>alert(1)</script><img src=x onerror="alert(1)">]]>\x1b[2J\x00\ufffe\u202e'
    provider.play(each_question(hostile))
    path = write_suite('- {id: "<b>\\e[31m", tags: "<i>", messages: Hi, says: bye}')
    _, out, _ = cli(path, "--model", "lab/paid", "--html", "r.html", "--junit", "r.xml")
    assert "\x1b" not in out and "<b>\\x1b[31m" in out
    failure = ElementTree.parse("r.xml").find("testsuite/testcase/failure")
    assert "<script>alert(1)</script>" in failure.text and "\\x1b[2J\\x00" in failure.text
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(Path("r.html").read_text("utf-8"))
    assert "svg" in tags and not tags & {"script", "img", "link"}
    assert any("<script>alert(1)</script>" in text for text in texts)


def test_the_bundled_suite_needs_no_key_and_says_what_is_scripted(cli):
    status, out, _ = cli("shop", "--model", "scripted/right", "--case", "must-call", "--repeat", 2)
    assert status == 0 and "100% (8/8; 51-100%)" in out and "Passed every try" in out and "no real model" in out


def test_a_failed_gate_does_not_lower_its_own_baseline(cli):
    common = ("shop", "--case", "must-call", "--save", "base.json", "--model")
    cli(*common, "scripted/right")
    worse = (*common, "scripted/wrong-value", "--baseline", "base.json")
    assert [cli(*worse)[0], cli(*worse)[0]] == [1, 1]
    for option in ("--html", "--junit"):
        with pytest.raises(SetupError, match="overwritten"):
            cli("shop", "--model", "scripted/right", "--baseline", "base.json", option, "base.json")


def test_a_report_that_cannot_be_written_is_not_paid_for_twice(cli, write_suite, provider):
    def blocking(_):
        Path("r.html").mkdir(exist_ok=True)
        return A_CENT

    provider.play(blocking)
    common = (write_suite(greetings(2)), "--model", "lab/paid", "--save", "r.json", "--html")
    with pytest.raises(SetupError, match="--resume"):
        cli(*common, "r.html")
    assert cli(*common, "other.html", "--resume")[0] == 0
    assert (json.loads(Path("r.json").read_text())["models"][0]["passed"], len(provider.requests)) == (2, 2)
    assert list(Path("state").rglob("*.jsonl")) == []


def test_at_the_cap_half_tried_cases_do_not_skew_every_try_and_the_advice_works(cli, write_suite, provider):
    provider.play(lambda talk: Turn("No", tokens=A_CENT.tokens) if talk.question == "Hi 2" else A_CENT)
    options = ("--model", "lab/paid", "--repeat", 2, "--concurrency", 1, "--max-cost", 0.04, "--json")
    _, out, errors = cli(write_suite(greetings(3)), *options)
    every_try = json.loads(out)["models"][0]["metrics"]["every_try"]
    assert (every_try["count"], every_try["of"]) == (1, 1)
    assert "--resume and a higher --max-cost" in errors


def test_json_has_no_hold_on_the_terminal(cli, write_suite, provider):
    provider.play(each_question("\x9b2J\u202e321"))
    _, out, _ = cli(write_suite(greetings(1)), "--model", "lab/paid", "--json")
    assert json.loads(out)["models"][0]["results"][0]["failures"][0]["transcript"][-1][1] == "\x9b2J\u202e321"
    assert not set(out) & {"\x9b", "\u202e"}
