"""Finds the names that a kernel's source reads."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

# A name with its attributes: `a.b` is ["a", "b"].
DottedName = list[str]


def dotted_names(tree: ast.AST) -> Iterator[DottedName]:
    """Yields every name in the code, whether the code reads it or sets it."""
    waiting = [tree]
    while waiting:
        node, attributes = waiting.pop(), list[str]()
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            yield [node.id, *attributes]
        else:
            waiting += ast.iter_child_nodes(node)


def attributes_after(name: str, reads: list[DottedName]) -> list[DottedName]:
    """Returns the attributes that follow `name` in each of the reads that start with it."""
    return [attributes for first, *attributes in reads if first == name]


def _split_targets(targets: Iterable[ast.expr]) -> tuple[set[str], list[ast.AST]]:
    """Returns the variables that an assignment sets, and its other targets, such as `a[i]`."""
    variables, others, waiting = set(), list[ast.AST](), list(targets)
    while waiting:
        target = waiting.pop()
        if isinstance(target, ast.Name):
            variables.add(target.id)
        elif isinstance(target, ast.Tuple):
            waiting += target.elts
        else:
            others.append(target)
    return variables, others


def outer_reads(block: Sequence[ast.stmt], local: set[str]) -> Iterator[DottedName]:
    """Yields the names that a block may take from outside its function.

    Unlike Python, Triton reads a global until a local variable of that name is set. So a name is
    left out only where it is sure to have been set. `local` has the names that are set already.
    """
    for statement in block:
        evaluated: list[ast.AST] = [statement]
        newly_set: set[str] = set()
        if isinstance(statement, ast.Assign):
            newly_set, others = _split_targets(statement.targets)
            evaluated = [statement.value, *others]
        elif isinstance(statement, ast.For):
            counters, others = _split_targets([statement.target])
            evaluated = [statement.iter, *others, *statement.orelse]
            yield from outer_reads(statement.body, local | counters)
        elif isinstance(statement, (ast.If, ast.While)):
            evaluated = [statement.test]
            yield from outer_reads(statement.body, local)
            yield from outer_reads(statement.orelse, local)
        yield from (
            name for node in evaluated for name in dotted_names(node) if name[0] not in local
        )
        local = local | newly_set
