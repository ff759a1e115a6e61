"""One budget of memory for a machine's processes, and nothing kept that is no longer used."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest

from tests.servers import wait_until
from unsmear import Measurement
from unsmear_worker import input_cache, uploads
from unsmear_worker.input_store import InputCache

# Children that keep 40% of the budget each, and then wait to be killed.
FOUR_PROCESSES = """
import os, signal, types
from unsmear_worker import input_cache, slots
slots.lock_file()

def child():
    answer, answering = os.pipe()
    if (pid := os.fork()) == 0:
        input_cache.keep(types.SimpleNamespace(digest="d"), 400, 1000)
        os.write(answering, b"1" if input_cache.find("d") else b"0")
        signal.pause()
    print(os.read(answer, 1).decode(), end="", flush=True)
    return pid

def kill(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)

first, *others = child(), child(), child()
kill(first)
for pid in [*others, child()]:
    kill(pid)
"""


def test_processes_share_one_budget_and_a_killed_one_gives_its_part_back():
    done = subprocess.run([sys.executable, "-c", FOUR_PROCESSES], capture_output=True, timeout=60)
    assert done.stdout == b"1101", done.stderr


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_deleted_input_leaves_memory(database, monkeypatch):
    monkeypatch.setattr(input_cache, "IDLE_SECONDS", 1)
    measurement = Measurement(events=np.arange(1234.0))
    upload_id = uploads.create(database, "a", "measurement", measurement, False)
    cache = InputCache(database)
    loaded = weakref.ref(cache.load("a", "measurement", measurement.digest).events)
    assert cache.load("a", "measurement", measurement.digest).events is loaded()
    uploads.remove(database, "a", upload_id)
    wait_until(lambda: not input_cache._entries, 10)
    gc.collect()
    assert loaded() is None
