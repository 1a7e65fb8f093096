"""The daemon's metrics have each tool's hits, misses and fall-backs while the program runs."""

import re
import subprocess
import urllib.request

import grpc
import pytest
from harness import GUEST_ENV, cli, per_user_daemons, proto, wait_until, write
from subjects import SUBJECTS

METRICS = ["--metrics", "127.0.0.1:0"]
# For each tool, a command that falls back.
FALL_BACKS = {
    "nvrtc": "NVRTCWIZ=private sh job.sh",
    "nvjitlink": "NVRTCWIZ=private sh job.sh",
    "cxx": "g++ -c -DSTEP=1 -Iinclude -v k.cc",
}


def counts_by_tool(daemon):
    """By the kind of count, the tool and the reason."""
    port = re.search(r"metrics port=(\d+)", daemon.log())[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode()
    line = (
        r'^kiln_tool_(hits|misses|fall_backs)_total\{tool="(.*?)"(?:,reason="(.*?)")?\} ([1-9]\d*)'
    )
    return {tuple(labels): int(count) for *labels, count in re.findall(line, text, re.MULTILINE)}


def report(daemon, token, *counts):
    request = proto().ReportMissesRequest(counts=counts)
    daemon.stub.ReportMisses(request, metadata=[("authorization", f"Bearer {token}")], timeout=60)


@pytest.mark.parametrize("tool", FALL_BACKS)
def test_a_run_with_no_summary_is_counted_before_it_ends(start, monkeypatch, tool):
    daemon = start(*METRICS, "--token-file", write("tokens", "secret writer"), token="secret")
    subject = SUBJECTS[tool]()
    for name, text in subject.files.items():
        write(name, text)
    for name, value in {**GUEST_ENV, **subject.env, "KILN_TOKEN": "secret"}.items():
        monkeypatch.setenv(name, value)
    command = ["kiln", "run", "--server", daemon.address, "--tools", tool, "--", "sh"]
    cli(*command[1:], "job.sh")
    edit = subject.edits[0]
    write(edit.file, subject.files[edit.file].replace(edit.old, edit.new))

    script = f"sh job.sh && sh job.sh && {FALL_BACKS[tool]} && read -r _"
    expected = {
        ("misses", tool, "never_seen"): 1,
        ("misses", tool, "source_changed"): 1,
        # A link is two requests, and the second finds what the first has made.
        ("hits", tool, ""): 4 if tool == "nvjitlink" else 1,
        ("fall_backs", tool, "unsupported"): 1,
    }
    with subprocess.Popen([*command, "-c", script], stdin=subprocess.PIPE) as program:
        wait_until(lambda: counts_by_tool(daemon) == expected or program.poll() is not None)
        assert (counts_by_tool(daemon), program.poll()) == (expected, None)
        program.communicate(b"\n")
    daemon.restart()
    saved = daemon.stats().tools[tool]
    assert saved.misses == {"never_seen": 1, "source_changed": 1}
    assert saved.fall_backs == {"unsupported": 1}


def test_a_report_starts_no_daemon_and_goes_later_if_there_was_none(folder):
    write("k.cc", "int value;")
    fall_back = "g++ -c -v k.cc"
    cli("run", "--tools", "cxx", "--", "sh", "-c", fall_back, env=GUEST_ENV)
    assert per_user_daemons(folder.parent / "run") == []
    cli("run", "--tools", "cxx", "--", "sh", "-c", f"{fall_back}; g++ -c k.cc", env=GUEST_ENV)
    assert '"unsupported":"1"' in cli("stats", "--json").stdout.replace(" ", "")


def test_callers_cannot_grow_the_labels_or_crowd_out_a_writers_tool(start):
    daemon = start(*METRICS, "--token-file", write("tokens", "writes writer\nreads\n"))
    report(
        daemon, "reads", *({"tool": f"t{n}", "reason": 100 + n, "compiles": 1} for n in range(500))
    )
    report(daemon, "writes", {"tool": "triton", "reason": "EVICTED", "compiles": 2})
    report(daemon, "reads", {"tool": "triton", "reason": "EVICTED", "compiles": 1})
    report(daemon, "writes", *({"tool": f"w{n}", "compiles": 1} for n in range(500)))
    counts = counts_by_tool(daemon)
    assert counts["misses", "triton", "evicted"] == 3
    assert len(counts) <= 65 and sum(counts.values()) == 1003

    sound = {"tool": "triton", "compiles": 1}
    for malformed in ([sound, {"tool": 'a"b', "compiles": 1}], [sound] * 1025):
        with pytest.raises(grpc.RpcError) as refusal:
            report(daemon, "writes", *malformed)
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert counts_by_tool(daemon) == counts
