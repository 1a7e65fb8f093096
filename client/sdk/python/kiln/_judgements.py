"""Implements `judge`, which checks many variants on several GPUs for an autotuner.

Errors are returned in the results, and binaries are not fetched.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ._errors import KilnError, ServiceError
from ._requests import Budget, Variant, budget_json
from ._results import error_in
from ._types import Diagnostic, Json, Resources, Verdict, from_json

# These sizes keep a batch well within a daemon's limits on one call.
_MAX_VARIANTS = 500
_MAX_BYTES = 32 << 20


@dataclass(frozen=True)
class Judgement:
    """The result of compiling one variant for one GPU and checking its launches.

    If the variant has several launches, each property gives the worst value among them. A numeric
    property is None for PTX, and if the variant failed before the value was known.
    """

    variant: Variant
    #: The GPU's name, as the caller gave it.
    gpu: str
    #: The compile error, or the error of the first refused launch. None if the variant fits.
    error: KilnError | None
    #: The target that the variant was compiled for, such as "sm_90a".
    target: str = ""
    #: A verdict for each launch, whether it is refused or not.
    verdicts: Sequence[Verdict] = ()
    #: The kernels that are launched, or all kernels if the variant has no launches.
    kernels: Sequence[Resources] = ()
    diagnostics: Sequence[Diagnostic] = ()

    @property
    def fits(self) -> bool:
        return self.error is None

    @property
    def registers(self) -> int | None:
        return max((kernel.registers for kernel in self.kernels), default=None)

    @property
    def spill_bytes(self) -> int | None:
        """The bytes of spill stores. Before CUDA 12.8, this is None for a kernel with a stack."""
        spills = [kernel.spill_store_bytes if kernel.local_bytes else 0 for kernel in self.kernels]
        return None if None in spills else max((size or 0 for size in spills), default=None)

    @property
    def shared_bytes(self) -> int | None:
        """The static and dynamic shared memory of one block."""
        static = {kernel.name: kernel.static_shared_bytes for kernel in self.kernels}
        launched = [static.get(v.kernel, 0) + v.dynamic_shared_bytes for v in self.verdicts]
        return max([*static.values(), *launched]) if static else None

    @property
    def blocks_per_sm(self) -> int | None:
        return min((v.occupancy.blocks_per_sm for v in self.verdicts if v.occupancy), default=None)

    @property
    def occupancy(self) -> float | None:
        """The resident warps, as a fraction of the most that an SM can hold."""
        return min((v.occupancy.fraction for v in self.verdicts if v.occupancy), default=None)


def batches(
    variants: Sequence[Variant], gpus: Sequence[str], budget: Budget | None, toolchain: str
) -> Iterator[list[Json]]:
    """Splits the variants into batches. The id of each item is its variant's position."""
    items: list[Json] = []
    size = 0
    for position, variant in enumerate(variants):
        described = variant._json()
        request = {
            "program": described["program"],
            "launches": described["launches"],
            "only_for": described["targets"],
            "budget": budget_json(budget, variant.budget),
            "targets": gpus,
            "toolchain": toolchain,
            "omit_binary": True,
        }
        items.append({"id": str(position), "request": request})
        size += len(str(described["program"]))
        if len(items) == _MAX_VARIANTS or size > _MAX_BYTES or position == len(variants) - 1:
            yield items
            items, size = [], 0


def _judgement(variant: Variant, gpu: str, result: Json) -> Judgement:
    launched = {verdict["kernel"] for verdict in result["verdicts"]}
    # PTX has no registers or memory assigned yet.
    assembled = result.get("artifact", {}).get("kind") == "CUBIN"
    return Judgement(
        variant,
        gpu,
        error_in(result, *result["verdicts"], diagnostics=result["diagnostics"]),
        result["target"],
        [from_json(Verdict, verdict) for verdict in result["verdicts"]],
        [
            from_json(Resources, kernel)
            for kernel in (result["artifact"]["kernels"] if assembled else ())
            if not variant.launches or kernel["name"] in launched
        ],
        [from_json(Diagnostic, diagnostic) for diagnostic in result["diagnostics"]],
    )


def judgements(
    variants: Sequence[Variant], gpus: Sequence[str], replies: Sequence[Json]
) -> list[Judgement]:
    found = []
    for reply in sorted(replies, key=lambda reply: int(reply["batch"]["id"])):
        item = reply["batch"]
        variant = variants[int(item["id"])]
        for position, gpu in enumerate(gpus):
            if reply["status"]:
                error = ServiceError(reply["status"], item["status_message"])
                found.append(Judgement(variant, gpu, error))
            else:
                found.append(_judgement(variant, gpu, item["response"]["results"][position]))
    return found
