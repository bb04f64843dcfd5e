"""Defines the decorator ranklap.function."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from . import _native

_Function = TypeVar("_Function", bound=Callable[..., Any])


def function(target: _Function) -> _Function:
    """Times each call of a function, as a region that is named by its __qualname__.

    A generator or coroutine is timed only while it runs, and so are the regions inside it.
    """
    if isinstance(target, (staticmethod, classmethod, property)):
        raise TypeError(f"put @ranklap.function below @{type(target).__name__}, not above it")
    name = getattr(target, "__qualname__", None) or getattr(target, "__name__", None)
    if name is None or not callable(target) or isinstance(target, type):
        raise TypeError(f"ranklap.function takes a function, not {type(target)}")
    region = _native.region(name)

    # A wrapper is of the same kind as its function, since frameworks ask for the kind.
    def call(*args: Any, **kwargs: Any) -> Any:
        with region:
            return target(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _run_timed(target(*args, **kwargs), region, []))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _run_timed(target(*args, **kwargs), region, [])

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        items = target(*args, **kwargs)
        paused: list[_native.Region] = []
        passed = [_first_step(items)]  # It holds the next step or its item, as in _run_timed.
        while True:
            try:
                passed.append(await _run_timed(passed.pop(), region, paused))
            except StopAsyncIteration:
                return
            try:
                passed.append(items.asend((yield passed.pop())))
            except BaseException as error:
                passed.append(items.athrow(error))

    wrapper: Callable[..., Any] = call
    if inspect.isgeneratorfunction(target):
        flags = getattr(getattr(target, "__code__", None), "co_flags", 0)
        wrapper = types.coroutine(generator) if flags & inspect.CO_ITERABLE_COROUTINE else generator
    elif inspect.iscoroutinefunction(target):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(target):
        wrapper = async_generator
    return cast(_Function, functools.wraps(target)(wrapper))


@types.coroutine
def _run_timed(steps: Any, region: _native.Region, paused: list[_native.Region]) -> Any:
    """Does what `yield from steps` does, with `region` open only while `steps` runs.

    `steps` is a generator, a coroutine or one step of an asynchronous generator, and the result may
    also be awaited. `paused` holds the regions of the `with` blocks in which `steps` is suspended.
    """
    resume: Callable[[Any], Any] = steps.send
    # A variable would keep a value alive after it has been passed on, be that a large array or an
    # exception with the generator's frame. So this list holds each only until then.
    passed: list[Any] = [None]
    while True:
        with region:
            for inner in paused:
                inner.__enter__()
            try:
                passed.append(resume(passed.pop()))
            except StopIteration as stop:
                return stop.value
            except BaseException:
                del steps, resume  # A step from athrow holds the exception, which holds this frame.
                raise
            finally:
                paused[:] = _native.close_regions_inside(region)
        try:
            passed.append((yield passed.pop()))
            resume = steps.send
        except BaseException as error:
            passed.append(error)
            resume = steps.throw


def _first_step(items: AsyncGenerator[Any, Any]) -> Any:
    """Starts an asynchronous generator unknown to the event loop, so only its wrapper closes it."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return items.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
