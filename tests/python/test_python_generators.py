"""Generators and coroutines, which are suspended with regions open."""

import harness


def test_a_decorated_generator_and_its_regions_pause_while_its_consumer_runs(python):
    result = python(
        """
        import inspect

        @ranklap.function
        def records(name):
            with ranklap.region(name):
                yield 1
                yield 2

        assert inspect.isgeneratorfunction(records)
        with ranklap.region("main"):
            for pair in zip(records("a"), records("b")):
                with ranklap.region("use"):
                    pass
        """
    )
    resumed = {"main/records": 6, "main/records/a": 3, "main/records/b": 3}
    assert python.calls() == {"main": 1, "main/use": 2, **resumed}
    assert result.stderr == "" and python.problems() == []


def test_concurrent_coroutines_and_asynchronous_generators_keep_their_own_paths(python):
    result = python(
        """
        import asyncio

        @ranklap.function
        async def items():
            try:
                with ranklap.region("read"):
                    while True:
                        yield await asyncio.sleep(0, "item")
            finally:
                print(await asyncio.sleep(0.001, "closed"))

        @ranklap.function
        async def task(name):
            with ranklap.region(name):
                kept.append(source := items())  # The event loop closes it when it shuts down.
                return await anext(source)

        async def main():
            return await asyncio.gather(task("a"), task("b"))

        kept = []
        print(asyncio.run(main()))
        """
    )
    assert (result.stdout, result.stderr) == ("closed\nclosed\n['item', 'item']\n", "")
    below = [f"task/{name}{rest}" for name in "ab" for rest in ("", "/items", "/items/read")]
    assert set(python.calls()) == {"task", *below, "items", "items/read"}
    assert python.problems() == []


def test_decorating_never_changes_what_a_generator_does(python):
    """It sends, throws and closes at random, to each generator with and without the decorator."""
    python(
        """
        import random

        def answer(plan, step):
            if plan[step] == "raise":
                raise LookupError(step)
            return plan[step] == "return"

        def plain(plan, log):
            for step in range(4):
                try:
                    with ranklap.region("inside"):
                        log.append((yield step))
                except (KeyError, GeneratorExit) as error:
                    log.append(type(error))
                if answer(plan, step):
                    return step

        async def asynchronous(plan, log):
            for step in range(4):
                try:
                    with ranklap.region("inside"):
                        log.append((yield step))
                except (KeyError, GeneratorExit) as error:
                    log.append(type(error))
                if answer(plan, step):
                    return

        def outcome(function, prefix, plan, requests):
            log = []
            generator = function(plan, log)
            for method, *arguments in [("send", None), *requests, *[("send", 0)] * 4]:
                try:
                    result = getattr(generator, prefix + method)(*arguments)
                    # From Python 3.13 on, close returns a value, which `yield from` drops.
                    log.append(result.send(None) if prefix else method == "close" or result)
                except BaseException as error:
                    log.append(repr(error))
                    # One that ignores GeneratorExit is closed again, as under any `yield from`.
                    if isinstance(error, RuntimeError):
                        return method, repr(error)
            return list(log)

        choose = random.Random(17).choices
        for _ in range(500):
            plan = choose(["go", "raise", "return"], [4, 1, 1], k=4)
            requests = choose([("send", 7), ("throw", KeyError), ("close",)], [3, 2, 1], k=3)
            for function, prefix in (plain, ""), (asynchronous, "a"):
                expected = outcome(function, prefix, plan, requests)
                found = outcome(ranklap.function(function), prefix, plan, requests)
                assert found == expected, (plan, requests, expected, found)
        """
    )
    assert "asynchronous/inside" in python.calls()


def test_an_undecorated_generator_keeps_its_region_open_around_its_consumer(python):
    python(
        """
        def steps():
            for step in range(9):
                with ranklap.iteration("step", step):
                    yield step

        for step in steps():
            with ranklap.region("solve"):
                if step == 2:
                    break
        with ranklap.region("after"):
            pass
        """
    )
    assert python.calls() == {"step": 3, "step/solve": 3, "after": 1}
    assert python.problems() == []


SUSPENDED = """
        def records():
            with ranklap.region("read"):
                yield
"""


def test_a_region_that_outlasts_its_consumer_is_reported_and_ends_no_later_call(python):
    result = python(
        SUSPENDED
        + """
        with ranklap.region("main"):
            next(unfinished := records())
        with ranklap.region("main"), ranklap.region("read"):
            unfinished.close()
            with ranklap.region("inner"):
                pass
        """
    )
    assert python.calls() == {"main": 2, "main/read": 2, "main/read/inner": 1}
    assert python.problems() == ["unclosed-region"]
    assert result.stderr.count("Put @ranklap.function on it") == 1


def test_a_generator_may_end_on_another_thread(python):
    python(
        SUSPENDED
        + """
        import threading
        for generator in records(), ranklap.function(records)():
            next(generator)
            thread = threading.Thread(target=list, args=[generator])
            thread.start()
            thread.join()
        with ranklap.region("after"):
            pass
        """
    )
    assert python.calls() == {"read": 1, "records": 2, "records/read": 2, "after": 1}
    assert python.problems() == ["unclosed-region"]
    assert not any(
        region.get("open") for region in harness.regions_by_path(python.profile).values()
    )


def test_a_decorated_generator_keeps_nothing_alive_for_longer(python):
    python(
        """
        import gc, weakref
        gc.disable()

        class Array:
            def __init__(self):
                alive.add(self)

        def plain():
            own = Array()
            yield Array()

        async def asynchronous():
            own = Array()
            yield Array()

        def request(generator, method, *arguments):
            try:
                if hasattr(generator, method):
                    getattr(generator, method)(*arguments)
                else:
                    getattr(generator, "a" + method)(*arguments).send(None)
            except (StopIteration, KeyError):
                pass
            return len(alive)

        alive = weakref.WeakSet()
        for function in plain, asynchronous, *map(ranklap.function, [plain, asynchronous]):
            for end in ["close"], ["throw", KeyError]:
                generator = function()
                found = request(generator, "send", None), request(generator, *end)
                assert found == (1, 0), (function, end, found)
        """
    )
    assert python.calls() == {"plain": 4, "asynchronous": 4}


def test_a_generator_that_may_be_awaited_stays_so(python):
    python(
        """
        import asyncio, types

        @ranklap.function
        @types.coroutine
        def pause():
            yield

        async def main():
            await pause()

        asyncio.run(main())
        """
    )
    assert python.calls() == {"pause": 2}
