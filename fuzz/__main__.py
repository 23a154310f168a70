"""python -m fuzz TARGET CORPUS [libFuzzer's options], or with a saved input in place of CORPUS to run it once.

A target is a module with `SEEDS`, which are JSON values, and `check(data)`, which raises on a finding.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from random import Random

import atheris

from fuzz.mutation import mutate, subtrees

MAX_SECONDS = 1  # Of CPU for one input of 4 KiB, with instrumentation, which is many times slower.

name, corpus = sys.argv.pop(1), Path(sys.argv[1])
with atheris.instrument_imports(include=["guarita"]):
    target = importlib.import_module(f"fuzz.{name}")
pool = [json.dumps(each) for each in subtrees(target.SEEDS)]


def timed(data):
    start = time.thread_time()
    target.check(data)
    assert time.thread_time() - start < MAX_SECONDS


def mutator(data, max_size, seed):
    return mutate(data, pool, Random(seed), lambda text: atheris.Mutate(text, max_size))[:max_size]


if corpus.is_dir():
    for number, value in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_text(json.dumps(value))
atheris.Setup(sys.argv, timed, custom_mutator=mutator)
atheris.Fuzz()
