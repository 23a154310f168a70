"""One server, from its first start to its end."""

import json
import re
import shutil
import signal
import subprocess

import psutil

from guarita.testing import Call, Turn, faults
from tests.support.gateway import SIX, function
from tests.support.processes import Fleet, question
from tests.support.programs import missing


def test_the_first_start_alone_prints_a_key_and_a_curl_line_that_works(fleet):
    if not shutil.which("curl"):
        missing("curl is not installed")
    first = fleet.serve()
    assert {each.laddr.ip for each in psutil.Process(first.process.pid).net_connections()} == {"127.0.0.1"}
    line = re.search("curl .*", first.output)[0]
    reply = json.loads(subprocess.run(line, shell=True, check=True, capture_output=True).stdout)
    assert reply["choices"][0]["message"]["content"] == "Hello."
    assert (first.stop(signal.SIGINT), first.errors) == (0, "")

    key, second = re.search(r"Bearer ([\w-]+)", line)[1], fleet.serve()
    assert second.post(key).status_code == 200
    assert len(second.output.splitlines()) == 2


def test_a_start_that_fails_uses_up_no_key(fleet):
    server = fleet.launch("--port", fleet.fake.url.rpartition(":")[2])
    assert server.process.wait(60) == 1
    assert "Choose another --port" in server.errors and "Traceback" not in server.errors
    assert not (fleet.folder / "guarita.db").exists()


def test_no_secret_and_no_content_reaches_a_log_an_error_or_the_database(tmp_path):
    with Fleet(tmp_path, "[routing]\nretries = 0") as fleet:
        server, fake = fleet.serve("--access-log"), fleet.fake
        key, errors, ids = fleet.key(), [], []
        tools = [function("look", order={"type": "integer"})]
        for provider, model in SIX.items():
            for stream in (False, True):
                turn = Turn("PRIVATE answer", [Call("look", {"order": "PRIVATE argument"})], "PRIVATE thought")
                fake.play([turn, faults.http_error(401, f"Wrong key {fake.api_key(provider)}")])
                body = question("PRIVATE prompt", model=model, tools=tools, reasoning_effort="high", stream=stream)
                answered, refused = server.post(key, body), server.post(key, body)
                assert (answered.status_code, refused.status_code) == (200, 502)
                assert not any(fake.api_key(provider) in request.path for request in fake.requests)
                errors.append(refused.text)
                ids += [reply.headers["x-generation-id"] for reply in (answered, refused)]
        assert server.post(key, question("PRIVATE prompt", temperature="PRIVATE value")).status_code == 400
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("guarita.db*")).decode("latin-1")
        assert server.stop() == 0

    assert [(line["id"], line["status"]) for line in server.log] == list(zip(ids, [200, 502] * 12, strict=True))
    assert all(each in stored for each in ids)
    for secret in ("PRIVATE", key, *fake.environment().values()):
        assert secret not in stored + server.output + server.errors + "".join(errors)


def test_what_was_answered_is_in_the_ledger_after_a_kill(fleet):
    server = fleet.serve()
    key = fleet.key()
    ids = {server.post(key, question(stream=stream)).headers["x-generation-id"] for stream in [False, True] * 10}
    server.stop(signal.SIGKILL)
    assert set(fleet.ledger()) == ids
