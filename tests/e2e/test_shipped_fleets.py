"""The fleets in docker/, as their own set-up lines make them. Redis stands in for Valkey."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, GUEST_ENV, run, wait_until, write
from network import ADDRESSES, private_network
from shipped_fleets import compose, documents_in, kubernetes
from subjects import SUBJECTS

# The daemon runs the first tool, and the caller runs the second.
QUICK = ["nvrtc", "cxx"]
EVERY_TOOL = [name for name in SUBJECTS if name != "toy"]
TOOLS = EVERY_TOOL if os.environ.get("KILN_TEST_SUBJECTS") == "all" else QUICK


@contextlib.contextmanager
def running_valkey(inside, valkey):
    command = [word.replace("valkey-server", "redis-server") for word in valkey.local_command()]
    with subprocess.Popen([*inside, *command], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready to accept" in line for line in process.stdout)
            yield
        finally:
            process.kill()


def start_replica(start, inside, replica, address):
    env = {
        name: value.replace("0.0.0.0", address).replace("/dev/shm/", f"{Path.cwd()}/{address}-")
        for name, value in replica.local_env().items()
    }
    env |= {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    program, *flags = replica.local_command()
    flags += ["--listen", ",".join([env["KILN_LISTEN"], *replica.published.values()])]
    flags += ["--cache", env["KILN_CACHE"]]
    return start(*flags, program=BUILD / "bin" / program, prefix=inside, env=env), env


def run_pod(inside, client, tool, status, edit=None, **env):
    """Runs the tool's job in place of the example's program, on a file system that starts empty."""
    subject = SUBJECTS[tool]()
    for folder in ("app", *client.mounts.values()):
        if not Path(folder).match("*/etc/kiln") and not Path(folder).match("*/run/secrets"):
            shutil.rmtree(folder, ignore_errors=True)
            Path(folder).mkdir()
    for name, text in subject.files.items():
        write(f"app/{name}", text.replace(edit.old, edit.new) if edit else text)
    home = {"HOME": str(Path("app").absolute()), "XDG_CACHE_HOME": "", "XDG_STATE_HOME": ""}
    command = client.local_command()
    command[command.index("--") :] = [f"--require-hit={tool}", "--", "sh", "job.sh"]
    env = {**GUEST_ENV, **subject.env, **home, **client.local_env(), **env}
    return run(*inside, "env", "-C", "app", *command, env=env, status=status)


@pytest.mark.parametrize("read_fleet", [compose, kubernetes])
def test_what_one_pod_compiles_hits_on_another_through_another_replica(start, read_fleet):
    fleet = read_fleet()
    secrets = Path("docker/secrets").absolute()
    assert secrets.stat().st_mode & 0o077 == 0
    for private in ("valkey/redis-password", "kiln/tls.key", "admin/token"):
        assert (secrets / private).read_text() not in fleet.client.secrets()

    with private_network(fleet.names) as inside, running_valkey(inside, fleet.valkey):
        first, _ = start_replica(start, inside, fleet.replicas[0], ADDRESSES[0])
        cold = {tool: run_pod(inside, fleet.client, tool, 1) for tool in TOOLS}
        first.stop()
        second, env = start_replica(start, inside, fleet.replicas[1], ADDRESSES[1])
        for tool in TOOLS:
            warm = run_pod(inside, fleet.client, tool, 0)
            assert warm.stdout == cold[tool].stdout != ""
            assert "stays out of" not in cold[tool].stderr and "not stored" not in cold[tool].stderr

        reader = {"KILN_TOKEN_FILE": str(secrets / "reader/token")}
        run_pod(inside, fleet.client, "cxx", 0, **reader)
        for _ in range(2):
            edited = run_pod(inside, fleet.client, "cxx", 1, SUBJECTS["cxx"]().edits[0], **reader)
            assert edited.stderr.count("lacks the writer role") == 1

        refused = run(*inside, "kiln", "cache", "list", env=fleet.client.local_env(), status=None)
        assert "admin role" in refused.stderr
        # These two run in the replica's own container.
        run(*inside, "kiln", "health", env=env)
        assert "k.cc" in run(*inside, "kiln", "cache", "list", env=env).stdout

        first.start()
        stats = [*inside, "kiln", "stats"]
        for env in filter(None, [fleet.client.local_env(), fleet.exported]):
            wait_until(lambda env=env: run(*stats, env=env).stdout.count("replica ipv4:") == 2)
        first.stop()
        second.stop()


def test_only_the_replicas_can_reach_valkey():
    (file,) = documents_in("compose.yaml")
    (tier,) = file["services"]["valkey"]["networks"]
    members = {name for name, each in file["services"].items() if tier in each.get("networks", ())}
    assert members == {"kiln-1", "kiln-2", "valkey"} and file["networks"][tier]["internal"]
    assert "ports" not in file["services"]["valkey"]

    specs = {(d["kind"], d["metadata"]["name"]): d["spec"] for d in documents_in("kubernetes.yaml")}
    policy = specs["NetworkPolicy", "kiln-valkey"]
    assert policy["podSelector"] == specs["Deployment", "kiln-valkey"]["selector"]
    replicas = {"podSelector": specs["Deployment", "kiln"]["selector"]}
    assert [rule["from"] for rule in policy["ingress"]] == [[replicas]]


def test_every_pod_meets_the_restricted_level_of_pod_security():
    documents = documents_in("kubernetes.yaml") + documents_in("kubernetes-client.yaml")
    pods = [each["spec"]["template"]["spec"] for each in documents if "template" in each["spec"]]
    assert len(pods) == 3
    for pod in pods:
        assert not {"hostNetwork", "hostPID", "hostIPC", "initContainers"} & set(pod)
        assert all(set(volume) <= {"name", "emptyDir", "secret"} for volume in pod["volumes"])
        for container in pod["containers"]:
            assert not any("hostPort" in port for port in container.get("ports", []))
            context = pod.get("securityContext", {}) | container["securityContext"]
            assert context.pop("runAsUser", None) != 0
            context.pop("runAsGroup", None)
            context.pop("readOnlyRootFilesystem", None)
            assert context == {
                "runAsNonRoot": True,
                "seccompProfile": {"type": "RuntimeDefault"},
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            }
