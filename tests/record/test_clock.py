"""The processor's counter keeps time, here and on AArch64."""

import harness


def check(output):
    name, calls, against_inside, against_outside = output.split()
    assert calls == "20"
    assert float(against_inside) > 0.99 and float(against_outside) < 1.01
    return name


def test_this_machines_clock_agrees_with_steady_clock(run):
    check(run("clock_check").stdout)


def test_aarch64_uses_its_virtual_counter(run):
    compiler = [
        harness.require("aarch64-linux-gnu-g++"),
        "-std=c++17",
        f"-I{harness.SOURCE}/include",
    ]
    strict = ["-Wall", "-Wextra", "-Wconversion", "-Werror"]
    run(
        *compiler,
        *strict,
        "-O2",
        harness.SOURCE / "tests/record/clock_check.cpp",
        "-o",
        "arm",
        timeout=240,
    )
    run(*compiler, *strict, "-fsyntax-only", harness.SOURCE / "src/ranklap.cpp", timeout=240)
    emulator = harness.require("qemu-aarch64")
    assert check(run(emulator, "-L", "/usr/aarch64-linux-gnu", "./arm").stdout) == "cntvct"
