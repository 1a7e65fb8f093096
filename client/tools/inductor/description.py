"""Describes FX graphs and PyTorch's own objects in terms that are the same in every process."""

from __future__ import annotations

import dataclasses
import enum
import types
from typing import Any

from _kiln_hook.entries import NotServed

from . import foreign_code as code
from .foreign_code import loaded

_TORCH_LITERALS = {"dtype", "device", "layout", "memory_format", "qscheme"}
# These items of a node's metadata only record its history, with numbers that differ between runs.
_HISTORY = {
    *("stack_trace", "output_stack_traces", "from_node", "seq_nr", "torch_fn", "tensor_meta"),
    *("nn_module_stack", "fwd_nn_module_stack", "source_fn_stack", "fwd_source_fn_stack"),
    *("grapharg", "creation_timestamp"),
}
_MAX_DEPTH = 24


class Description:
    """Turns values into JSON, and collects the operators, devices and stack traces that it meets.

    A value that holds foreign code raises NotServed. If `strict` is set, so does an object whose
    state cannot be inspected. Otherwise such an object is described by its class alone, which is
    enough for objects that PyTorch keys itself.
    """

    def __init__(self, *, strict: bool) -> None:
        self.operators: dict[str, Any] = {}
        self.device_types: set[str] = set()
        self.stack_traces: list[str] = []
        self._strict = strict
        self._torch = loaded("torch")
        # Nodes and storages are numbered as they are met, since their names and addresses vary.
        self._numbers: dict[object, int] = {}
        self._expressions: dict[object, object] = {}

    def of_graph(self, graph_module: Any) -> list[object]:
        """Describes a graph, with its subgraphs and the metadata that passes leave for Inductor."""
        described: list[object] = []
        for node in graph_module.graph.nodes:
            self.stack_traces.append(node.meta.get("stack_trace") or "")
            self.stack_traces += filter(None, node.meta.get("output_stack_traces") or ())
            names = sorted(node.meta.keys() - _HISTORY, key=str)
            metadata = {str(name): self._of_metadata(node.meta[name]) for name in names}
            target = self._of_target(graph_module, node)
            described.append([node.op, target, self.of([node, node.args, node.kwargs]), metadata])
        return described

    def _of_target(self, graph_module: Any, node: Any) -> object:
        if node.op in ("get_attr", "call_module"):
            value = graph_module
            for name in node.target.split("."):
                value = getattr(value, name)
            if isinstance(value, self._torch.fx.GraphModule):
                return [self.of(value.meta.get("_checkpoint_context_fn")), self.of_graph(value)]
            if not isinstance(value, self._torch.Tensor):
                raise NotServed(f"a graph holds an object of the class {type(value).__name__}")
            pickler = loaded("torch._inductor.codecache").FxGraphCachePickler(graph_module)
            return [self.of(value), pickler.get_hash(value)]
        is_higher_order = isinstance(node.target, self._torch._ops.HigherOrderOperator)
        # Such a node has only an index into a table of kernels, whose Python can read anything.
        if is_higher_order and any(name.endswith("_idx") for name in node.kwargs):
            raise NotServed("a graph launches a kernel that the program has written")
        if code.is_foreign_operator(node.target):
            return [self.of(node.target), node.is_impure()]
        return None if node.op == "placeholder" else self.of(node.target)

    def _of_metadata(self, value: Any) -> object:
        """Describes an item of a node's metadata. A foreign object is described by its class.

        Only foreign code reads the inside of a foreign object, and that code has run by now.
        """
        try:
            return self.of(value)
        except NotServed:
            if isinstance(value, self._torch.Tensor):
                raise
            return type(value).__qualname__

    def of(self, value: Any, depth: int = 0) -> object:
        torch, kind = self._torch, type(value)
        is_torch_literal = kind.__name__ in _TORCH_LITERALS and kind.__module__ == "torch"
        if kind in code.LITERALS or is_torch_literal:
            return repr(value)
        if kind is torch.fx.Node:
            return self._number(value)
        if isinstance(value, torch.Tensor):
            return self._of_tensor(value)
        if kind in (torch.SymInt, torch.SymFloat, torch.SymBool):
            return self._of_symbolic(value.node)
        if code.is_operator(value):
            self.operators[code.operator_name(value)] = getattr(value, "overloadpacket", value)
            return str(value)
        is_named = isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType))
        name = (value if is_named else kind).__qualname__
        if not code.is_own(value):
            raise NotServed(f"a graph calls {name}, which is not PyTorch's")
        parts = self._parts(value) if depth < _MAX_DEPTH else None
        if parts is None and self._strict:
            raise NotServed(f"a graph depends on the state of an object of the class {name}")
        described = [self.of(part, depth + 1) for part in parts or ()]
        return [name, sorted(described, key=repr) if code.is_set(value) else described]

    def _parts(self, value: Any) -> list[Any] | None:
        """Returns what distinguishes this object from others of its name, or None if unknown."""
        kind = type(value)
        if code.is_container(value):
            return list(value.items() if isinstance(value, dict) else value)
        if kind is slice:
            return [value.start, value.stop, value.step]
        if kind is types.FunctionType:
            place = [value.__globals__.get("__name__"), value.__code__.co_firstlineno]
            # A function that calls itself has itself in its closure.
            return [*place, *(x for x in code.parts_of_callable(value) or () if x is not value)]
        if isinstance(value, (type, types.BuiltinFunctionType)):
            return [value.__module__, *(code.parts_of_callable(value) or ())]
        if isinstance(value, (types.ModuleType, self._torch._ops.HigherOrderOperator)):
            return [value.__name__]
        is_enum = isinstance(value, enum.Enum) or hasattr(kind, "__members__")
        is_method = isinstance(value, (types.MethodDescriptorType, types.WrapperDescriptorType))
        is_formula = isinstance(value, (loaded("sympy").Basic, self._torch._C.FunctionSchema))
        if is_enum or is_method or is_formula:
            return [str(value)]
        if isinstance(value, loaded("torch._inductor.pattern_matcher").Match):
            # These nodes have left the graph, and their pattern's lowering may look at them.
            nodes = [[node.target, node.meta.get("val")] for node in value.nodes]
            return [value.args, value.kwargs, *nodes]
        if dataclasses.is_dataclass(kind):
            return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
        return code.parts_of_callable(value)

    def _number(self, identity: object) -> int:
        return self._numbers.setdefault(identity, len(self._numbers))

    def _of_tensor(self, tensor: Any) -> object:
        torch = self._torch
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter, torch._subclasses.FakeTensor):
            raise NotServed(f"a graph has a tensor of the class {type(tensor).__name__}")
        self.device_types.add(tensor.device.type)
        facts = [tensor.dtype, tensor.device.type, tensor.layout, *tensor.shape]
        if tensor.layout == torch.strided:
            facts += [*tensor.stride(), tensor.storage_offset(), tensor.is_conj(), tensor.is_neg()]
            facts.append(self._number(tensor.untyped_storage()._cdata))
        return [self.of(fact) for fact in facts]

    def _of_symbolic(self, node: Any) -> object:
        """Describes a symbolic value together with its example value.

        Inductor plans a dynamic graph for the sizes that it first sees, so those sizes matter.
        """
        expression, shapes = node.expr, node.shape_env
        if expression not in self._expressions:
            known = []
            for symbol in sorted(expression.free_symbols, key=str):
                checks = [
                    str(each.expr) for each in shapes.deferred_runtime_asserts.get(symbol, ())
                ]
                known.append([str(shapes.var_to_range.get(symbol)), checks])
            self._expressions[expression] = [str(expression), str(node.hint), known]
        return self._expressions[expression]


def of_foreign_operator(packet: Any) -> list[object]:
    """Describes the schemas and tags of a foreign operator, which Inductor only calls.

    All overloads are included, since Inductor may pick a different overload.
    """
    overloads = [getattr(packet, name) for name in sorted(packet.overloads())]
    return [[str(each._schema), sorted(map(str, each.tags))] for each in overloads]
