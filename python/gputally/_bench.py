"""Checks and times callables with the harness behind `gputally bench`."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import errno
import functools
import json
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gputally._arrays import Arrays, arrays_like, as_array
from gputally._library import Error, own_file

_NAME = "libgputally_bench.1.dylib" if sys.platform == "darwin" else "libgputally_bench.so.1"
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)

# These mirror gputally_bench.h.
_HOST, _CUDA = 0, 1
_TYPES = "float32 float16 bfloat16 float64 int32 uint32 int8 uint8 int64 uint64"


class _Variant(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("call", _Callback),
        ("context", ctypes.c_void_p),
        ("last_gpu_ns", ctypes.c_void_p),
        ("copy_output", _Callback),
    )


class _Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("title", ctypes.c_char_p),
        ("backend", ctypes.c_uint32),
        ("output_type", ctypes.c_uint32),
        ("output", ctypes.c_void_p),
        ("output_count", ctypes.c_size_t),
        ("expected", ctypes.c_void_p),
        ("tolerance", ctypes.c_double),
        ("flops", ctypes.c_double),
        ("bytes", ctypes.c_double),
        ("iterations", ctypes.c_uint64),
        ("time_limit_s", ctypes.c_double),
        ("uses_matrices", ctypes.c_uint64),
    )


@dataclasses.dataclass(frozen=True, repr=False)
class BenchResults:
    """Prints as `gputally bench` does. `results[name]` is a variant's part of the JSON."""

    table: str
    json: str

    def __repr__(self) -> str:
        return self.table

    def __getitem__(self, name: str) -> dict[str, Any]:
        rows: list[dict[str, Any]] = json.loads(self.json)["variants"]
        return {row["name"]: row for row in rows}[name]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON, for `gputally diff`."""
        Path(path).write_text(self.json, encoding="utf-8")


@functools.cache
def _harness() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(own_file(f"lib/{_NAME}") or _NAME)
    except OSError as error:
        raise Error(errno.ENOENT, f"cannot load gputally's harness ({error})") from None
    loaded.gputally_bench_error.restype = ctypes.c_char_p
    return loaded


def _check(result: int) -> None:
    if result:
        raise Error(-result, _harness().gputally_bench_error().decode(errors="replace"))


def _text_of(write: Callable[..., int], handle: ctypes.c_void_p) -> str:
    libc = ctypes.CDLL(None)
    libc.open_memstream.restype = ctypes.c_void_p
    text, size = ctypes.c_char_p(), ctypes.c_size_t()
    stream = ctypes.c_void_p(libc.open_memstream(ctypes.byref(text), ctypes.byref(size)))
    result = write(handle, stream)
    if stream:
        libc.fclose(stream)
    written = text.value or b""
    libc.free(text)
    _check(result)
    return written.decode()


def _address(array: Any) -> int:
    return arrays_like(array).address(array)


class _Run:
    """What the callbacks of one run share."""

    def __init__(self, arrays: Arrays, output: Any) -> None:
        self.arrays, self.output = arrays, output
        self.failure: BaseException | None = None
        self.latest: Any = None
        self._stream: int | None = None
        self._stream_scope = contextlib.ExitStack()

    def _guarded(self, action: Callable[[], None]) -> Any:
        def callback(_context: int | None, stream: int | None) -> int:
            try:
                if stream != self._stream:
                    self._stream = stream
                    self._stream_scope.enter_context(self.arrays.on_stream(stream))
                action()
            except BaseException as failure:  # ctypes would print it and carry on
                self.failure = failure
                return 1
            return 0

        return _Callback(callback)

    def variant(self, name: str, function: Callable[[], Any], is_returned: bool) -> _Variant:
        def call() -> None:
            self.latest = None  # so that the allocator can reuse it
            self.latest = function()

        def copy_output() -> None:
            # A kernel that leaves a new array unwritten would find in it an earlier call's values.
            # So the array is poisoned and freed, for the allocator to hand to one more call.
            other, self.latest = as_array(function()), as_array(self.latest)
            is_new = _address(other) != _address(self.latest)
            if is_new:
                for result in (other, self.latest):
                    arrays_like(result).poison(result)
                del other, result
                call()
            self.arrays.assign(self.output, as_array(self.latest))

        variant = _Variant(ctypes.sizeof(_Variant), name.encode(), self._guarded(call))
        if is_returned:
            variant.copy_output = self._guarded(copy_output)
        return variant

    def measure(self, options: _Options, variants: list[_Variant]) -> BenchResults:
        handle = ctypes.c_void_p()
        try:
            with self._stream_scope:
                result = _harness().gputally_bench_run(
                    ctypes.byref(options),
                    (_Variant * len(variants))(*variants),
                    ctypes.c_size_t(len(variants)),
                    ctypes.byref(handle),
                )
                self.latest = None
            if self.failure:
                raise self.failure
            _check(result)
            writers = (_harness().gputally_bench_print, _harness().gputally_bench_write_json)
            return BenchResults(*(_text_of(write, handle) for write in writers))
        finally:
            _harness().gputally_bench_free(handle)


def _output_for(results: dict[str, Any]) -> Any:
    """A place to copy the variants' results to, once they are known to be comparable."""
    first_name, first = next(iter(results.items()))
    owners: dict[int, str] = {}
    for name, result in results.items():
        if not hasattr(result, "shape"):
            raise TypeError(f"{name} must return one array, or write the one given as output=")
        if result.shape != first.shape:
            shapes = f"{tuple(result.shape)}, and {first_name} {tuple(first.shape)}"
            raise ValueError(f"{name} returns the shape {shapes}")
        owner = owners.setdefault(_address(result), name)
        if owner != name:
            raise ValueError(f"{owner} and {name} return the same memory; give it as output=")
    return arrays_like(first).copy(first)


def bench(
    variants: Mapping[str, Callable[[], Any]],
    *,
    output: Any = None,
    flops: float = 0,
    bytes: float = 0,
    uses_matrices: bool = False,
    tolerance: float | None = None,
    iterations: int = 0,
    time_limit_s: float = 0,
    title: str = "callables",
) -> BenchResults:
    """Checks each callable against the first, and times those that agree.

    Each returns one PyTorch, CuPy or NumPy array or a NumPy scalar, or else writes all of `output`.
    CUDA work goes on the library's current stream, as Triton's does. `flops` and `bytes` are what
    one call needs, for the rates and the roofline. The tolerance is by default that of the first
    result's type.
    """
    if not variants:
        raise ValueError("give at least one variant")
    # The first calls compile and tune, which must not be timed.
    first_results = {name: as_array(function()) for name, function in variants.items()}
    is_returned = output is None
    if is_returned:
        output = _output_for(first_results)
    arrays = arrays_like(output)
    type_name = str(output.dtype).removeprefix("torch.")
    if type_name not in _TYPES.split():
        raise TypeError(f"the output is {type_name}, which is not one of {_TYPES}")
    if not arrays.is_contiguous(output):
        raise ValueError("output= must be contiguous")
    options = _Options(
        size=ctypes.sizeof(_Options),
        title=title.encode(),
        backend=_CUDA if arrays.is_cuda else _HOST,
        output_type=_TYPES.split().index(type_name),
        output=arrays.address(output),
        output_count=arrays.count(output),
        tolerance=0 if tolerance is None else tolerance or -1,
        flops=flops,
        bytes=bytes,
        iterations=iterations,
        time_limit_s=time_limit_s,
        uses_matrices=uses_matrices,
    )
    run = _Run(arrays, output)
    described = [run.variant(name, function, is_returned) for name, function in variants.items()]
    with arrays.on_device(output):
        return run.measure(options, described)
