from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import queue
import weakref
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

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


def _roots(programs: Iterable[Program | str]) -> list[str]:
    return [root for program in programs for root in as_program(program)._roots()]


def _compile_request(job: Job) -> Json:
    return {"compile": job._json(), "roots": _roots([job.program])}


def _link_request(
    inputs: Sequence[LinkInput], target: str, options: Sequence[str], **fields: object
) -> Json:
    if isinstance(inputs, str | bytes):
        raise TypeError("inputs is a list, also for one input")
    parts = [link_input(each) for each in inputs]
    link = {
        "inputs": [part for part, _ in parts],
        "targets": one_target(target, "call link for each"),
        "options": [options] if isinstance(options, str) else list(options),
        **fields,
    }
    return {"link": link, "roots": [root for _, roots in parts for root in roots]}


def _batch_request(jobs: Mapping[str, Job]) -> Json:
    if not all(isinstance(name, str) for name in jobs):
        raise TypeError("the names of a batch's jobs are text")
    items = [{"id": name, "request": job._json()} for name, job in jobs.items()]
    return {"batch": {"items": items}, "roots": _roots(job.program for job in jobs.values())}


def _select_request(
    variants: Sequence[Variant], target: str, toolchain: str, budget: Budget | None
) -> Json:
    select = {
        "variants": [variant._json() for variant in variants],
        "targets": one_target(target, "call select for each"),
        "toolchain": toolchain,
        "budget": budget_json(budget),
    }
    return {"select": select, "roots": _roots(variant.program for variant in variants)}


def _judge_requests(
    variants: Sequence[Variant], gpus: Sequence[str], toolchain: str, budget: Budget | None
) -> Iterator[Json]:
    if not gpus:
        raise ValueError("judge needs at least one GPU")
    roots = sorted(set(_roots(variant.program for variant in variants)))
    for items in batches(variants, gpus, budget, toolchain):
        yield {"batch": {"items": items}, "roots": roots}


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
        """Each setting defaults to its variable, such as KILN_SERVER. With no server, the per-user
        daemon is used, and started if need be. `timeout` is in seconds, for each call. A server
        beyond loopback needs TLS, unless `allow_plaintext` is true."""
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

    def _selection(
        self, reply: Json, variants: Sequence[Variant], target: str, toolchain: str
    ) -> Selection:
        selection = reply["select"]["selections"][0]
        # Each variant before the chosen one was rejected.
        chosen = variants[len(selection["rejected"]) :][:1]
        jobs = [Job(variant.program, target, toolchain=toolchain) for variant in chosen]
        return selection_or_raise(selection, self._probe(jobs))


class Client(_Base):
    """A client that threads and forks may share. A refusal is raised as a KernelError."""

    def compile(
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
        job = Job(program, target, launches, devices, output, toolchain, cache_only, budget)
        return compiled_or_raise(self._ask(_compile_request(job))["compile"], self._probe([job]))

    def link(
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
        """Sources are compiled through the cache first. `options` are nvJitLink's."""
        request = _link_request(
            inputs,
            target,
            options,
            lto=lto,
            toolchain=toolchain,
            cache_only=cache_only,
            **checks(launches, devices),
        )
        probe = self._probe(_jobs_of_sources(inputs, target, toolchain, cache_only))
        return Compiled(self._ask(request)["compile"]["results"][0], probe=probe)

    def batch(self, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Compiled | KilnError]]:
        """Yields each job's name and outcome as it finishes. One failure does not end the rest."""
        with self._call(_batch_request(jobs)) as replies:
            while not (reply := replies.get())["last"]:
                yield self._batch_item(reply, jobs)
        checked(reply)

    def select(
        self,
        variants: Sequence[Variant],
        target: str = "native",
        *,
        toolchain: str = "",
        budget: Budget | None = None,
    ) -> Selection:
        reply = self._ask(_select_request(variants, target, toolchain, budget))
        return self._selection(reply, variants, target, toolchain)

    def judge(
        self,
        variants: Iterable[Variant],
        gpus: str | Sequence[str | Device] = "native",
        *,
        toolchain: str = "",
        budget: Budget | None = None,
    ) -> list[Judgement]:
        """Judges each variant on each GPU, in that order. A refusal is returned, not raised."""
        variants, gpus = list(variants), gpu_names(gpus)
        items = []
        for request in _judge_requests(variants, gpus, toolchain, budget):
            with self._call(request) as replies:
                while not (reply := replies.get())["last"]:
                    items.append(reply)
            checked(reply)
        return judgements(variants, gpus, items)

    def check(
        self, cubin: bytes, launches: Sequence[Launch] = (), devices: Sequence[str] = ()
    ) -> Sequence[Verdict]:
        """Checks launches of a cubin that may have been made elsewhere."""
        request = {"validate": {"cubin": encoded(cubin), **checks(launches, devices)}}
        return verdicts_or_raise(self._ask(request)["validate"])

    def stats(self) -> Stats:
        return from_json(Stats, self._ask({"stats": {}})["stats"])

    @contextlib.contextmanager
    def _call(self, request: Json) -> Iterator[queue.SimpleQueue[Json]]:
        replies: queue.SimpleQueue[Json] = queue.SimpleQueue()
        with self._pipe.call({**request, "timeout": self._timeout}, replies.put):
            yield replies

    def _ask(self, request: Json) -> Json:
        with self._call(request) as replies:
            reply = replies.get()
        return checked(reply)


class AsyncClient(_Base):
    """The calls of Client, for asyncio. Cancelling a task cancels its compile."""

    async def compile(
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
        job = Job(program, target, launches, devices, output, toolchain, cache_only, budget)
        reply = await self._ask(_compile_request(job))
        return compiled_or_raise(reply["compile"], self._probe([job]))

    async def link(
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
        request = _link_request(
            inputs,
            target,
            options,
            lto=lto,
            toolchain=toolchain,
            cache_only=cache_only,
            **checks(launches, devices),
        )
        probe = self._probe(_jobs_of_sources(inputs, target, toolchain, cache_only))
        return Compiled((await self._ask(request))["compile"]["results"][0], probe=probe)

    async def batch(
        self, jobs: Mapping[str, Job]
    ) -> AsyncIterator[tuple[str, Compiled | KilnError]]:
        with self._call(_batch_request(jobs)) as replies:
            while not (reply := await replies.get())["last"]:
                yield self._batch_item(reply, jobs)
        checked(reply)

    async def select(
        self,
        variants: Sequence[Variant],
        target: str = "native",
        *,
        toolchain: str = "",
        budget: Budget | None = None,
    ) -> Selection:
        reply = await self._ask(_select_request(variants, target, toolchain, budget))
        return self._selection(reply, variants, target, toolchain)

    async def judge(
        self,
        variants: Iterable[Variant],
        gpus: str | Sequence[str | Device] = "native",
        *,
        toolchain: str = "",
        budget: Budget | None = None,
    ) -> list[Judgement]:
        variants, gpus = list(variants), gpu_names(gpus)
        items = []
        for request in _judge_requests(variants, gpus, toolchain, budget):
            with self._call(request) as replies:
                while not (reply := await replies.get())["last"]:
                    items.append(reply)
            checked(reply)
        return judgements(variants, gpus, items)

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _call(self, request: Json) -> Iterator[asyncio.Queue[Json]]:
        loop = asyncio.get_running_loop()
        replies: asyncio.Queue[Json] = asyncio.Queue()

        def deliver(reply: Json) -> None:
            # The loop may have been closed.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(replies.put_nowait, reply)

        with self._pipe.call({**request, "timeout": self._timeout}, deliver):
            yield replies

    async def _ask(self, request: Json) -> Json:
        with self._call(request) as replies:
            reply = await replies.get()
        return checked(reply)
