import json
import os
import re
import urllib.request

import grpc
import pytest
from harness import BUILD, ENDLESS, ROOT, numbered, request, run, wait_until


def test_metrics(start):
    daemon = start("--metrics", "127.0.0.1:0")
    for source in (numbered(1), numbered(1), "oops"):
        daemon.compile(source)
    # A counter of Prometheus never goes down.
    daemon.cli("stats", "--zero")
    port = re.search(r"metrics port=(\d+)", daemon.log())[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    lines = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    samples = {
        line.split()[0]: float(line.split()[1]) for line in lines if line.startswith("kiln_")
    }
    assert samples['kiln_requests_total{method="Compile",outcome="ok"}'] == 2
    assert samples['kiln_requests_total{method="Compile",outcome="refused"}'] == 1
    assert samples['kiln_hits_total{tier="memory"}'] == 1
    assert samples["kiln_compile_seconds_count"] == samples["kiln_queue_seconds_count"] == 2
    assert (
        samples["kiln_compile_seconds_saved_total"] > 0 < samples['kiln_cache_bytes{tier="disk"}']
    )
    assert samples["kiln_worker_restarts_total"] == 0


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_callers_text_stays_text_in_the_log(start, form):
    daemon = start("--log-format", form)
    name = 'a"}\n{"level":"forged \x1b[0m %v {}.cu'
    daemon.compile(numbered(1), program={"name": name})
    (line,) = (line for line in daemon.log().splitlines() if "forged" in line)
    assert "request_id" in line and "\x1b" not in line
    if form == "json":
        events = [json.loads(line) for line in daemon.log().splitlines()]
        assert events[-1]["detail"].startswith(name) and events[-1]["level"] == "info"


def test_every_flag_is_a_variable_and_is_documented(start):
    text = run(BUILD / "bin/kilnd", "--help").stdout
    flags = set(re.findall(r"^ +(--[a-z-]+)", text, re.MULTILINE)) - {"--version"}
    manual = (ROOT / "docs/reference/daemon.md").read_text()
    assert len(flags) > 30
    for flag in flags:
        assert "KILN_" + flag[2:].upper().replace("-", "_") in text and f"`{flag}" in manual
    assert start(env={**os.environ, "KILN_WORKERS": "7"}).stats().workers == 7
    assert "lots" in run(BUILD / "bin/kilnd", env={"KILN_CACHE_SIZE": "lots"}, status=2).stderr


def test_a_draining_daemon_is_not_ready_takes_no_new_call_and_ends_at_its_time_limit(start):
    daemon = start("--listen", "127.0.0.1:0", "--drain-timeout", "3s")
    endless = daemon.stub.Compile.future(request(ENDLESS))
    wait_until(lambda: daemon.stats().running == 1)
    daemon.process.terminate()
    wait_until(lambda: "not serving" in daemon.cli("health", status=None).stdout)
    with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
        daemon.compile(numbered(1))
    assert daemon.process.wait(60) == 0 and endless.exception(60) is not None
