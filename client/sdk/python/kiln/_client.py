"""The blocking and asyncio clients of a Kiln daemon."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import queue
import weakref
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar, cast

from ._errors import KernelError, KilnError, ServiceError, checked
from ._judgements import Judgement, batches, judgements
from ._pipe import Pipe, ask_once
from ._requests import (
    Budget,
    Job,
    Launch,
    LinkInput,
    Output,
    PathLike,
    Program,
    Variant,
    as_program,
    budget_json,
    checks,
    encoded,
    gpu_names,
    link_input,
    listed,
    one_target,
    program_of_input,
)
from ._results import Compiled, Selection, compiled_or_raise, selection_or_raise, verdicts_or_raise
from ._signatures import Probe, probing
from ._types import Device, Json, Stats, Verdict, from_json

Self = TypeVar("Self", bound="_Base")
Result = TypeVar("Result")
Parameters = ParamSpec("Parameters")


def _roots(programs: Iterable[Program | str]) -> list[str]:
    return [root for program in programs for root in as_program(program)._roots()]


def _compile_request(job: Job) -> Json:
    return {"compile": job._json(), "roots": _roots([job.program])}


def _batch_request(jobs: Mapping[str, Job]) -> Json:
    if not all(isinstance(name, str) for name in jobs):
        raise TypeError("the names of a batch's jobs must be text (str)")
    items = [{"id": name, "request": job._json()} for name, job in jobs.items()]
    return {"batch": {"items": items}, "roots": _roots(job.program for job in jobs.values())}


def _jobs_of_sources(
    inputs: Sequence[LinkInput], target: str, toolchain: str, cache_only: bool
) -> list[Job]:
    """Returns the compile jobs for those inputs of a link that are source code."""
    programs = [program for each in inputs if (program := program_of_input(each)) is not None]
    return [
        Job(
            replace(program, options=[*listed(program.options), "-rdc=true"]),
            target,
            toolchain=toolchain,
            cache_only=cache_only,
        )
        for program in programs
    ]


def _ask_type(
    environment: Mapping[str, str], timeout: float | None, jobs: Sequence[Job], kernel: str
) -> str:
    """Asks the compiler for the kernel's type, in the first job that defines it. See Probe.

    This uses a pipe of its own, since the client may have been closed before the launch.
    """
    for job in jobs:
        program = probing(as_program(job.program), kernel)
        asked = replace(job, program=program, launches=(), output="ptx", budget=None)
        with contextlib.suppress(KilnError):
            reply = ask_once({**_compile_request(asked), "timeout": timeout}, environment)
            artifact = reply["compile"]["results"][0].get("artifact", {})
            for symbol in artifact.get("lowered_names", {}).values():
                return str(symbol)
    return ""


class _Base:
    """The calls that both clients share. Each is a coroutine that waits only in `_replies`."""

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        tls_ca: PathLike | None = None,
        tls_client_cert: PathLike | None = None,
        tls_client_key: PathLike | None = None,
        allow_plaintext: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        """Creates a client. It does not connect until the first call.

        Each connection setting defaults to its environment variable, such as KILN_SERVER. With no
        server, the client uses the per-user daemon, and starts it if necessary. `timeout` is in
        seconds, and applies to each call. A server at an address other than loopback needs TLS,
        unless `allow_plaintext` is true.
        """
        settings = {
            "KILN_SERVER": server,
            "KILN_TOKEN": token,
            "KILN_TLS_CA": tls_ca,
            "KILN_TLS_CLIENT_CERT": tls_client_cert,
            "KILN_TLS_CLIENT_KEY": tls_client_key,
        }
        if allow_plaintext is not None:
            settings["KILN_ALLOW_PLAINTEXT"] = "1" if allow_plaintext is True else "0"
        self._environment = {k: os.fspath(v) for k, v in settings.items() if v is not None}
        self._pipe = Pipe(self._environment)
        self._timeout = timeout
        weakref.finalize(self, self._pipe.close)

    def close(self) -> None:
        """Ends the client's child process, and with it any call in progress."""
        self._pipe.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _probe(self, jobs: Sequence[Job]) -> Probe:
        return functools.partial(_ask_type, self._environment, self._timeout, jobs)

    def _batch_item(self, reply: Json, jobs: Mapping[str, Job]) -> tuple[str, Compiled | KilnError]:
        item = reply["batch"]
        if reply["status"]:
            return item["id"], ServiceError(reply["status"], item["status_message"])
        try:
            return item["id"], compiled_or_raise(item["response"], self._probe([jobs[item["id"]]]))
        except KernelError as error:
            return item["id"], error

    async def _replies(self, request: Json) -> list[Json]:
        """Returns all the replies to a request. Raises the error that the last reply holds."""
        raise NotImplementedError

    async def _compile(
        self,
        program: Program | str,
        target: str = "native",
        *,
        launches: Sequence[Launch] = (),
        devices: Sequence[str] = (),
        output: Output = "cubin",
        toolchain: str = "",
        cache_only: bool = False,
        budget: Budget | None = None,
    ) -> Compiled:
        """Compiles a program for one target, or takes the result from the cache.

        `launches` are checked on `devices`, or else on the target. Raises a KernelError if the
        program does not compile, if a launch is refused, or on a miss with `cache_only`.
        """
        job = Job(program, target, launches, devices, output, toolchain, cache_only, budget)
        (reply,) = await self._replies(_compile_request(job))
        return compiled_or_raise(reply["compile"], self._probe([job]))

    async def _link(
        self,
        inputs: Sequence[LinkInput],
        target: str = "native",
        *,
        lto: bool = False,
        options: Sequence[str] = (),
        launches: Sequence[Launch] = (),
        devices: Sequence[str] = (),
        toolchain: str = "",
        cache_only: bool = False,
    ) -> Compiled:
        """Links sources and binaries for one target. `options` are passed to nvJitLink.

        Sources are compiled first, through the cache. Raises a KernelError if a compile or the link
        fails, or if a launch is refused.
        """
        if isinstance(inputs, str | bytes):
            raise TypeError("inputs must be a list, even for one input")
        parts = [link_input(each) for each in inputs]
        link = {
            "inputs": [part for part, _ in parts],
            "targets": one_target(target, "call link for each"),
            "options": listed(options),
            "lto": lto,
            "toolchain": toolchain,
            "cache_only": cache_only,
            **checks(launches, devices),
        }
        roots = [root for _, its_roots in parts for root in its_roots]
        probe = self._probe(_jobs_of_sources(inputs, target, toolchain, cache_only))
        (reply,) = await self._replies({"link": link, "roots": roots})
        return Compiled(reply["compile"]["results"][0], probe=probe)

    async def _select(
        self,
        variants: Sequence[Variant],
        target: str = "native",
        *,
        toolchain: str = "",
        budget: Budget | None = None,
    ) -> Selection:
        """Returns the first variant that compiles for the target and whose launches all fit.

        If there is no such variant, raises a KernelError whose `rejected` has each variant's error.
        """
        select = {
            "variants": [variant._json() for variant in variants],
            "targets": one_target(target, "call select for each"),
            "toolchain": toolchain,
            "budget": budget_json(budget),
        }
        roots = _roots(variant.program for variant in variants)
        (reply,) = await self._replies({"select": select, "roots": roots})
        selection = reply["select"]["selections"][0]
        # Each variant before the chosen one was rejected.
        chosen = variants[len(selection["rejected"]) :][:1]
        jobs = [Job(variant.program, target, toolchain=toolchain) for variant in chosen]
        return selection_or_raise(selection, self._probe(jobs))

    async def _judge(
        self,
        variants: Iterable[Variant],
        gpus: str | Sequence[str | Device] = "native",
        *,
        toolchain: str = "",
        budget: Budget | None = None,
    ) -> list[Judgement]:
        """Compiles each variant for each GPU, and checks its launches there.

        Returns a Judgement for each pair, ordered by variant and then by GPU. If a variant does not
        compile or does not fit, the error is returned in its Judgement, and is not raised.
        """
        variants, gpus = list(variants), gpu_names(gpus)
        if not gpus:
            raise ValueError("judge needs at least one GPU")
        roots = sorted(set(_roots(variant.program for variant in variants)))
        replies = []
        for items in batches(variants, gpus, budget, toolchain):
            replies += (await self._replies({"batch": {"items": items}, "roots": roots}))[:-1]
        return judgements(variants, gpus, replies)


def _blocking(
    call: Callable[Parameters, Coroutine[Any, Any, Result]],
) -> Callable[Parameters, Result]:
    """Turns a coroutine method of _Base into a blocking method.

    No event loop is needed: Client's `_replies` blocks and never suspends, so the coroutine
    finishes in its first step.
    """

    @functools.wraps(call)
    def run(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            call(*arguments, **keywords).send(None)
        except StopIteration as end:
            return cast(Result, end.value)
        raise AssertionError("a blocking call was suspended")

    return run


class Client(_Base):
    """A blocking client of a Kiln daemon. It is thread-safe, and can be used after a fork.

    Calls raise a KernelError if a kernel or a launch is refused, and a ServiceError if the service
    fails.
    """

    compile = _blocking(_Base._compile)
    link = _blocking(_Base._link)
    select = _blocking(_Base._select)
    judge = _blocking(_Base._judge)

    def batch(self, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Compiled | KilnError]]:
        """Compiles the jobs, and yields each job's name and result as the job finishes.

        If a job fails, its error is yielded as its result, and the other jobs continue.
        """
        with contextlib.closing(self._stream(_batch_request(jobs))) as replies:
            yield from (self._batch_item(reply, jobs) for reply in replies if not reply["last"])

    def check(
        self, cubin: bytes, launches: Sequence[Launch] = (), devices: Sequence[str] = ()
    ) -> Sequence[Verdict]:
        """Checks launches of a cubin, which need not have been compiled by Kiln.

        Returns the verdicts, or raises a KernelError for the first launch that is refused.
        """
        (reply,) = self._stream(
            {"validate": {"cubin": encoded(cubin), **checks(launches, devices)}}
        )
        return verdicts_or_raise(reply["validate"])

    def stats(self) -> Stats:
        (reply,) = self._stream({"stats": {}})
        return from_json(Stats, reply["stats"])

    def _stream(self, request: Json) -> Generator[Json]:
        replies: queue.SimpleQueue[Json] = queue.SimpleQueue()
        with self._pipe.call({**request, "timeout": self._timeout}, replies.put):
            while not (reply := replies.get())["last"]:
                yield reply
        yield checked(reply)

    async def _replies(self, request: Json) -> list[Json]:
        return list(self._stream(request))


class AsyncClient(_Base):
    """An asyncio client, with Client's `compile`, `link`, `select`, `judge` and `batch`.

    Cancelling a task cancels its compile.
    """

    compile = _Base._compile
    link = _Base._link
    select = _Base._select
    judge = _Base._judge

    async def batch(
        self, jobs: Mapping[str, Job]
    ) -> AsyncIterator[tuple[str, Compiled | KilnError]]:
        async with contextlib.aclosing(self._stream(_batch_request(jobs))) as replies:
            async for reply in replies:
                if not reply["last"]:
                    yield self._batch_item(reply, jobs)

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    async def _stream(self, request: Json) -> AsyncGenerator[Json]:
        loop = asyncio.get_running_loop()
        replies: asyncio.Queue[Json] = asyncio.Queue()

        def deliver(reply: Json) -> None:
            # The loop may have been closed.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(replies.put_nowait, reply)

        with self._pipe.call({**request, "timeout": self._timeout}, deliver):
            while not (reply := await replies.get())["last"]:
                yield reply
        yield checked(reply)

    async def _replies(self, request: Json) -> list[Json]:
        return [reply async for reply in self._stream(request)]
