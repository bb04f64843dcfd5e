"""A few seconds of each fuzzer. docs/development.md says how to run them for longer."""

import re

import pytest

import harness


@pytest.mark.parametrize("target", ["fuzz_config", "fuzz_message"])
def test_the_fuzzer_reaches_deep_and_finds_nothing(run, target):
    words = harness.SOURCE / "tests" / "fuzz" / "config.dict"
    runs = 10000 if harness.FULL else 1000
    options = "-seed=1", f"-runs={runs}", "-len_control=0", f"-dict={words}"
    log = run(target, *options, timeout=runs // 4).stderr
    assert int(re.findall(r"cov: (\d+)", log)[-1]) > 500
