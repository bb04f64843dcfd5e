"""An annotation leaves the program's own lambdas with the same symbols, however it is compiled.

A lambda's symbol is its number within the function, and a kernel is named after its lambda.
"""

import re

import pytest

import harness

INCLUDE = harness.SOURCE / "include"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]

# These stand in for HIP's headers, which clang needs nothing else from.
HIP = """
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
struct dim3 { dim3(unsigned) {} };
extern "C" int hipConfigureCall(dim3, dim3, unsigned long = 0, void* = nullptr);
extern "C" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void* = nullptr);
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
"""

HEADERS = """
#include <ranklap/annotate.hpp>
#include <ranklap/compat/caliper/cali.h>
template <int counter, class Body> __global__ void kernel(Body body) { body(); }
#define LAUNCH(value) kernel<__COUNTER__><<<1, 1>>>([=] __device__() { *a = value; })
"""

NUMBER = "([=] { LAUNCH(3); return 1; }())"
NAME = '([=] { LAUNCH(3); return "name"; }())'
NATIVE = [
    "RANKLAP_FUNCTION()",
    'RANKLAP_SCOPE("name")',
    f'RANKLAP_ITERATION("name", {NUMBER})',
    f'RANKLAP_COUNT("name", {NUMBER})',
]
CALIPER = [
    f"CALI_MARK_BEGIN({NAME}); CALI_MARK_END({NAME})",
    "CALI_MARK_FUNCTION_BEGIN; CALI_MARK_FUNCTION_END",
    f"CALI_MARK_PHASE_BEGIN({NAME}); CALI_MARK_PHASE_END({NAME})",
    f"CALI_MARK_COMM_REGION_BEGIN({NAME}); CALI_MARK_COMM_REGION_END({NAME})",
    f"CALI_WRAP_STATEMENT({NAME}, LAUNCH(4))",
    f"CALI_MARK_LOOP_BEGIN(loop, {NAME}); CALI_MARK_ITERATION_BEGIN(loop, {NUMBER}); "
    "CALI_MARK_ITERATION_END(loop); CALI_MARK_LOOP_END(loop)",
    "CALI_CXX_MARK_FUNCTION",
    f"CALI_CXX_MARK_SCOPE({NAME})",
    f"CALI_CXX_MARK_LOOP_BEGIN(loop, {NAME}); CALI_CXX_MARK_LOOP_ITERATION(loop, {NUMBER}); "
    "CALI_CXX_MARK_LOOP_END(loop)",
]

PLACES = [
    "void plain_%d(int* a) { BODY }",
    "inline void inlined_%d(int* a) { BODY } void use_%d(int* a) { inlined_%d(a); }",
    "template <class T> void generic_%d(T* a) { BODY } template void generic_%d(int*);",
    "void in_lambda_%d(int* b) { [](auto* a) { BODY }(b); }",
]

ON_BOTH_SIDES = """
__host__ __device__ inline void shared(int* a) {
  RANKLAP_FUNCTION(); RANKLAP_SCOPE("a"); RANKLAP_ITERATION("b", *a); RANKLAP_COUNT("c", *a);
}
void both(int* a) {
  shared(a);
  kernel<0><<<1, 1>>>([=] __host__ __device__() { RANKLAP_SCOPE("d"); shared(a); });
}
"""


def test_every_macro_is_among_the_cases():
    headers = INCLUDE / "ranklap/annotate.hpp", INCLUDE / "ranklap/compat/caliper/cali_macros.h"
    macros = re.findall(r"#define (?!RANKLAP_DETAIL)(\w+)", "".join(h.read_text() for h in headers))
    assert set(macros) - set(re.findall(r"\w+", " ".join(NATIVE + CALIPER))) == set()


@pytest.mark.parametrize("prefix", [None, *harness.only_in_full("newest")])
def test_both_passes_of_hip_give_each_kernel_the_same_name(run, tmp_path, prefix):
    functions = [
        place.replace("%d", str(number)).replace("BODY", f"LAUNCH(1); {annotation}; LAUNCH(2);")
        for number, annotation in enumerate(NATIVE + CALIPER)
        for place in PLACES
    ]
    (tmp_path / "case.hip").write_text("\n".join([HIP, HEADERS, *functions, ON_BOTH_SIDES]))
    clang = harness.conda_prefix(prefix) / "bin/clang++" if prefix else harness.require("clang++")
    command = [clang, "-std=c++17", f"-I{INCLUDE}", *STRICT, "--offload-arch=gfx90a"]
    command += ["-nogpulib", "-nogpuinc", "-S", "-emit-llvm", "case.hip", "-o", "-"]
    host, device = (run(*command, f"--cuda-{side}-only").stdout for side in ("host", "device"))

    registered = set(re.findall(r'c"(_Z6kernel\w+)\\00"', host))
    defined = set(re.findall(r"define .*amdgpu_kernel void @(\w+)", device))
    assert len(registered) > 2 * len(functions)
    assert registered == defined
    assert "ranklap_site" not in device


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_files_that_differ_in_ranklap_disable_can_share_an_inline_function(run, tmp_path, compiler):
    """The linker keeps one function of each name, whichever lambda that is in the other file."""
    body = 'RANKLAP_SCOPE("a"); RANKLAP_ITERATION("b", 1); RANKLAP_COUNT("c", 1); [] { mine(); }();'
    (tmp_path / "case.cpp").write_text(
        "#include <ranklap/annotate.hpp>\nvoid mine();\n"
        f"inline void shared() {{ {body} }}\nvoid use() {{ shared(); }}\n"
    )

    def lambda_that_calls_mine(*flags):
        command = [harness.require(compiler), "-std=c++17", f"-I{INCLUDE}", *flags]
        assembly = run(*command, "-S", "case.cpp", "-o", "-").stdout
        return re.findall(r"^(_Z\w+):", assembly.partition("_Z4minev")[0], re.MULTILINE)[-1]

    assert lambda_that_calls_mine() == lambda_that_calls_mine("-DRANKLAP_DISABLE")
