"""Kernels and stencils inside `jax.jit`, and gradients of stencils under `jax.grad`."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.custom_derivatives import SymbolicZero

from kiln import _kiln
from kiln._bridge import (
    Registry,
    Steps,
    as_number,
    as_options,
    make_steps,
    takes_array,
    written_positions,
)
from kiln._errors import ArgumentError
from kiln._kiln import Kernel, LaunchConfig, Stencil

__all__ = ["apply", "launch"]

# A launch is the same work each time, so XLA may capture it. A loop allocates and compiles.
jax.ffi.register_ffi_target("kiln_launch", _kiln.xla_handler(True), platform="CUDA")
jax.ffi.register_ffi_target("kiln_steps", _kiln.xla_handler(False), platform="CUDA")

_keys: Registry[None] = Registry()


def _describe(value: Any) -> tuple[Any, tuple[int, ...], tuple[()], bool]:
    return np.dtype(value.dtype), tuple(value.shape), (), True


def _shaped(value: Any) -> Any:
    return jax.ShapeDtypeStruct(value.shape, jax.dtypes.canonicalize_dtype(value.dtype))


def _call(
    target: str, key: int, operands: Sequence[Any], results: Sequence[Any], **more: Any
) -> Any:
    call = jax.ffi.ffi_call(target, list(results), vmap_method="sequential", **more)
    return call(*operands, key=np.int64(key))


def launch(config: LaunchConfig, kernel: Kernel, *arguments: Any) -> Any:
    """Launches a kernel, and returns the arrays of its non-`const` pointers: one, or a tuple.

    No argument changes. A `jax.ShapeDtypeStruct` stands for an array that is only written. What the
    kernel takes by value must be known while JAX traces.
    """
    if not isinstance(config, LaunchConfig) or not isinstance(kernel, Kernel):
        raise ArgumentError("launch takes a LaunchConfig, a Kernel and its arguments; no stream")
    written = written_positions(kernel)
    arrays: dict[int, Any] = {}
    for position, value in enumerate(arguments[: len(kernel.info.parameters)]):
        where = f"{kernel.name}: argument {position + 1}"
        if isinstance(value, jax.ShapeDtypeStruct):
            if position not in written:
                raise ArgumentError(
                    f"{where} is a ShapeDtypeStruct, but the kernel does not write it"
                )
            arrays[position] = _shaped(value)
        elif takes_array(kernel, position) and isinstance(value, jax.Array | np.ndarray):
            arrays[position] = jax.numpy.asarray(value)
        elif isinstance(value, jax.core.Tracer):
            raise ArgumentError(
                f"{where} is traced, but is passed by value; make it static, or take a pointer"
            )
    inputs = [
        position for position, each in arrays.items() if not isinstance(each, jax.ShapeDtypeStruct)
    ]
    outputs = [position for position in arrays if position in written]
    buffers = {position: buffer for buffer, position in enumerate(inputs + outputs)}
    slots = {position: (_describe(each), buffers[position]) for position, each in arrays.items()}
    constants = tuple(
        None if position in arrays else each for position, each in enumerate(arguments)
    )

    key = _keys.add((kernel, config, constants, slots), None, identity=kernel)
    _kiln.add_xla_launch(key, len(inputs + outputs), config, kernel, constants, slots)
    results = _call(
        "kiln_launch",
        key,
        [arrays[position] for position in inputs],
        [_shaped(arrays[position]) for position in outputs],
        input_output_aliases={
            inputs.index(position): number
            for number, position in enumerate(outputs)
            if position in inputs
        },
        has_side_effect=not outputs,
    )
    return results[0] if len(results) == 1 else tuple(results)


def _run(
    steps: Steps,
    described: dict[str, Any],
    operands: list[Any],
    outputs: dict[str, Any],
    seeds: dict[str, Any] | None = None,
    checkpoints: Sequence[Any] = (),
) -> list[Any]:
    """One call of the handler. `checkpoints` has their shape if they are a result."""
    tables = [
        None if table is None else {name: _describe(each) for name, each in table.items()}
        for table in (seeds, outputs)
    ]
    key = _keys.add((steps.contents, described, tables), None)
    results = [*checkpoints, *outputs.values()]
    _kiln.add_xla_function(
        key, len(operands) + len(results), steps.function, described, tables[0], tables[1] or {}
    )
    return list(_call("kiln_steps", key, operands, results))


def apply(
    stencil: Stencil,
    arguments: Mapping[str, Any],
    *,
    steps: int = 1,
    feed: Mapping[str, str] | None = None,
    memory: int | None = None,
) -> dict[str, Any]:
    """Takes some steps, and gives the state, the other written fields, the series and reductions.

    No argument changes. What is written or fed starts as zeros if it is left out, or is a
    `jax.ShapeDtypeStruct`. `memory` bounds the bytes that Kiln takes for a gradient.
    """
    arrays: dict[str, Any] = {}
    described: dict[str, Any] = {}
    for name, value in arguments.items():
        if isinstance(value, jax.ShapeDtypeStruct):
            described[name] = (*_describe(_shaped(value))[:3], False)
        elif isinstance(value, jax.Array | np.ndarray):
            arrays[name] = jax.numpy.asarray(value)
            described[name] = _describe(arrays[name])
        else:
            described[name] = as_number(name, value, "an array")

    @functools.cache
    def steps_by(by: tuple[str, ...]) -> Steps:
        return make_steps(stencil, by, *as_options(stencil, steps, feed, memory))

    def forward(values: Sequence[Any], by: tuple[str, ...]) -> tuple[dict[str, Any], Any]:
        models, size = steps_by(by).function.plan(described)
        outputs = {
            name: _shaped(jax.ShapeDtypeStruct(shape, jax.numpy.dtype((dtype.names or [dtype])[0])))
            for name, (dtype, shape, _) in models.items()
        }
        room = jax.ShapeDtypeStruct((max(size // 256, 1), 256), np.uint8)
        checkpoints, *results = _run(steps_by(by), described, [*values], outputs, None, [room])
        return dict(zip(outputs, results, strict=True)), checkpoints

    @jax.custom_vjp  # type: ignore[misc, unused-ignore]
    def function(*values: Any) -> dict[str, Any]:
        return forward(values, ())[0]

    def vjp_forward(*given: Any) -> tuple[dict[str, Any], Any]:
        by = tuple(name for name, each in zip(arrays, given, strict=True) if each.perturbed)
        values = [each.value for each in given]
        results, checkpoints = forward(values, by)
        return results, (values, checkpoints, {by: None})  # JAX treats a dict's keys as static.

    def vjp_backward(kept: Any, cotangents: dict[str, Any]) -> tuple[Any, ...]:
        values, checkpoints, (by,) = kept
        seeds = {
            name: each
            for name, each in cotangents.items()
            if not isinstance(each, SymbolicZero) and each.dtype != jax.dtypes.float0
        }
        wanted = {name: _shaped(arrays[name]) for name in steps_by(by).by}
        operands = [*values, *seeds.values(), checkpoints]
        found = _run(steps_by(by), described, operands, wanted, seeds) if wanted else []
        gradients = dict(zip(wanted, found, strict=True))
        return tuple(gradients.get(name) for name in arrays)

    function.defvjp(vjp_forward, vjp_backward, symbolic_zeros=True)
    return dict(function(*arrays.values()))
