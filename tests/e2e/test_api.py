"""The gRPC contract, through a client generated from the proto."""

import threading

import direct_nvrtc
import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from harness import (
    EMPTY_KERNEL,
    ENDLESS,
    code_of,
    in_parallel,
    numbered,
    origin_of,
    proto,
    request,
    slow,
    value_of,
    wait_until,
)

pb = proto()


def status_of(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return caught.value.code().name, caught.value.details()


def test_health_and_reflection(daemon):
    for service in ("", "kiln.v1.Kiln"):
        reply = health_pb2_grpc.HealthStub(daemon.channel()).Check(
            health_pb2.HealthCheckRequest(service=service)
        )
        assert reply.status == reply.SERVING
    database = ProtoReflectionDescriptorDatabase(daemon.channel())
    assert "kiln.v1.Kiln" in database.get_services()
    assert database.FindFileContainingSymbol("kiln.v1.Kiln").service[0].method[0].name == "Compile"


def test_a_result_has_names_resources_parameters_and_diagnostics(daemon):
    source = (
        '#include "n.h"\ntemplate <class T> __global__ void k(char c, T* p) { int u; *p = c + N; }'
    )
    program = {
        "name": "a/k.cu",
        "headers": [{"name": "n.h", "text": "#define N 1"}],
        "name_expressions": ["k<double>"],
    }
    for origin in ("COMPILED", "MEMORY"):
        result = daemon.compile(source, program=program, launches=[{"kernel": "k<double>"}])
        assert origin_of(result) == origin
        assert dict(result.artifact.lowered_names) == {"k<double>": "_Z1kIdEvcPT_"}
        kernel = result.artifact.kernels[0]
        assert kernel.registers > 0
        assert [(p.offset, p.size) for p in kernel.parameters] == [(0, 1), (8, 8)]
        warning = result.diagnostics[0]
        assert (warning.file, warning.line, warning.severity) == ("a/k.cu", 2, warning.WARNING)
        assert result.verdicts[0].kernel == kernel.name


@pytest.mark.parametrize(("kind", "part"), [("CUBIN", "CUBIN"), ("PTX", "PTX")])
def test_an_artifact_is_what_nvrtc_gives_for_the_effective_options(daemon, kind, part):
    source = "#include <cuda_fp16.h>\n#include <cuda/std/utility>\n"
    source += "template <int N> __global__ void k(half* p) { *p = N; }"
    asked = request(
        source, "h100", {"name_expressions": ["k<3>"], "options": ["-O3", "-DX"]}, output=kind
    )
    artifact = daemon.stub.Compile(asked).results[0].artifact
    explained = daemon.stub.Explain(asked).explanations[0]
    assert explained.cached and explained.artifact_id == artifact.id

    folders = {f"-I{folder.seen_as}": f"-I{folder.path}/" for folder in explained.folders}
    library = daemon.stub.ListToolchains(pb.ListToolchainsRequest()).toolchains[0].library
    program = direct_nvrtc.Program(
        direct_nvrtc.load(library), source, explained.program_name, expressions=["k<3>"]
    )
    assert program.compile([folders.get(o, o) for o in explained.effective_options]) == 0
    assert program.get(part) == artifact.binary + (b"\0" if kind == "PTX" else b"")


def test_ptx_is_not_checked_and_unlinked_code_is_not_loadable(daemon):
    ptx = daemon.compile(EMPTY_KERNEL, output="PTX", launches=[{}])
    assert b".entry k" in ptx.artifact.binary
    assert ptx.verdicts[0].status == pb.Verdict.NOT_CHECKED
    for fields in ({"output": "LTO_IR"}, {"program": {"options": ["-rdc=true"]}}):
        result = daemon.compile(EMPTY_KERNEL, launches=[{}], **fields)
        assert result.artifact.binary and not result.artifact.loadable
        assert code_of(result) == "NOT_LOADABLE"


def test_every_listed_target_compiles(daemon):
    targets = daemon.stub.ListToolchains(pb.ListToolchainsRequest()).toolchains[0].targets
    asked = pb.CompileRequest(program={"source": EMPTY_KERNEL}, targets=targets, launches=[{}])
    results = daemon.stub.Compile(asked).results
    assert {"sm_75", "sm_90a", "sm_100f"} <= set(targets)
    assert [(r.artifact.target, code_of(r)) for r in results] == [(t, None) for t in targets]


@pytest.mark.parametrize(
    ("given", "target", "sm_count"),
    [
        ("9.0", "sm_90", 0),
        ("H100", "sm_90a", 132),
        ("NVIDIA H100 PCIe", "sm_90a", 114),
        ("NVIDIA GeForce RTX 4090", "sm_89", 128),
    ],
)
def test_targets_by_other_names(daemon, given, target, sm_count):
    result = daemon.compile(EMPTY_KERNEL, given)
    assert (result.target, result.device.sm_count) == (target, sm_count)


def test_artifacts_are_fetched_and_validated_by_id_or_by_content(daemon):
    assert code_of(daemon.compile(numbered(7001), cache_only=True)) == "NOT_CACHED"
    bare = daemon.compile(numbered(7001), omit_binary=True).artifact
    assert bare.binary == b""
    whole = daemon.stub.GetArtifact(pb.GetArtifactRequest(id=bare.id)).artifact
    assert len(whole.binary) == bare.binary_bytes > 0
    assert daemon.compile(numbered(7001), cache_only=True).artifact == whole

    checks = {
        "launches": [{"dynamic_shared_bytes": 120000}],
        "devices": [{"name": n} for n in ("a100", "a10", "h100")],
    }
    for subject in ({"artifact_id": bare.id}, {"cubin": whole.binary}):
        verdicts = daemon.stub.Validate(pb.ValidateRequest(**subject, **checks)).verdicts
        assert [v.error.code for v in verdicts] == [
            0,
            pb.SHARED_MEMORY_EXCEEDED,
            pb.INCOMPATIBLE_DEVICE,
        ]
    assert daemon.stub.GetArtifact(pb.GetArtifactRequest(id="0" * 64)).error.code == pb.NOT_CACHED
    assert daemon.stub.Validate(pb.ValidateRequest(cubin=b"junk")).error.code == pb.INVALID_CUBIN


def test_a_batch_streams_results_as_they_finish_and_carries_on(daemon):
    daemon.compile(numbered(7002))
    items = {
        "slow": request(slow(7003)),
        "bad": request("oops"),
        "empty": {},
        "hit": request(numbered(7002)),
    }
    batch = pb.BatchRequest(items=[{"id": name, "request": item} for name, item in items.items()])
    results = {result.id: result for result in daemon.stub.CompileBatch(batch)}
    assert list(results) == ["empty", "hit", "bad", "slow"]
    assert results["empty"].status_code == grpc.StatusCode.INVALID_ARGUMENT.value[0]
    assert code_of(results["bad"].response.results[0]) == "COMPILE_FAILED"
    assert value_of(results["slow"].response.results[0]) == 7003


def test_a_malformed_request_is_a_status(daemon):
    twice = pb.BatchRequest(items=[{"id": "a"}, {"id": "a"}])
    for call, words in [
        (lambda: daemon.stub.Compile(pb.CompileRequest()), "no program"),
        (lambda: daemon.stub.Compile(pb.CompileRequest(program={"source": ""})), "no target"),
        (lambda: daemon.stub.Select(pb.SelectRequest()), "no variants"),
        (lambda: daemon.stub.GetArtifact(pb.GetArtifactRequest(id="x")), "64 hex"),
        (lambda: list(daemon.stub.CompileBatch(twice)), "two items"),
    ]:
        status, details = status_of(call)
        assert status == "INVALID_ARGUMENT" and words in details


def test_32_identical_requests_cause_one_compile_that_survives_a_restart(start):
    daemon, together = start(), threading.Barrier(32)

    def ask(_):
        together.wait()
        return daemon.compile(slow(1)).artifact.binary

    assert len(set(in_parallel(32, ask))) == 1
    assert daemon.stats().compiles == 1
    assert daemon.log().count(" request ") == 33
    daemon.restart()
    assert origin_of(daemon.compile(slow(1))) == "DISK"


def test_a_failure_of_the_source_is_cached(daemon):
    results = [daemon.compile("int x = nonsense7004;") for _ in range(2)]
    assert [origin_of(result) for result in results] == ["COMPILED", "MEMORY"]
    assert results[0].error == results[1].error


def test_a_deadline_or_a_cancel_frees_the_worker_and_hits_never_wait(start):
    daemon = start("--workers", 1)
    daemon.compile(numbered(1))
    assert (
        status_of(lambda: daemon.stub.Compile(request(ENDLESS), timeout=0.5))[0]
        == "DEADLINE_EXCEEDED"
    )
    wait_until(lambda: daemon.stats().running == 0)

    endless = daemon.stub.Compile.future(request(ENDLESS))
    wait_until(lambda: daemon.stats().running == 1)
    assert origin_of(daemon.compile(numbered(1))) == "MEMORY"
    endless.cancel()
    assert value_of(daemon.compile(numbered(2))) == 2


def test_a_compile_goes_on_for_a_waiter_when_its_first_caller_leaves(start):
    daemon = start("--workers", 1)
    blocker = daemon.stub.Compile.future(request(ENDLESS))
    wait_until(lambda: daemon.stats().running == 1)
    first = daemon.stub.Compile.future(request(slow(1)))
    wait_until(lambda: daemon.stats().queued == 1)
    second = daemon.stub.Compile.future(request(slow(1)))
    blocker.cancel()
    wait_until(lambda: daemon.stats().queued == 0)
    first.cancel()
    result = second.result(60).results[0]
    assert (value_of(result), origin_of(result)) == (1, "JOINED")
    assert daemon.stats().compiles == 1


def test_select_compiles_nothing_after_the_winner_and_says_when_none_fits(start):
    daemon = start()
    variants = [
        {"program": {"source": numbered(n)}, "launches": [{"dynamic_shared_bytes": size}]}
        for n, size in enumerate((200000, 100000, 90000))
    ]
    a100, t4 = (
        daemon.stub.Select(pb.SelectRequest(variants=variants, targets=[t])).selections[0]
        for t in ("a100", "t4")
    )
    assert (a100.variant_index, len(a100.rejected)) == (1, 1)
    assert (t4.error.code, len(t4.rejected)) == (pb.NO_VARIANT_FITS, 3)
    assert daemon.stats().compiles == 2 + 3
