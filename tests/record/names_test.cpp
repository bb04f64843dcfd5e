// Tests the names that ranklap reads from compilers and from Linux.
#include <doctest/doctest.h>

#include <random>
#include <string>
#include <vector>

#include <ranklap/record/clock.hpp>
#include <ranklap/record/full_names.hpp>

namespace {

using namespace ranklap::detail;

std::string full_name(const std::string& name, const std::string& signature) {
  const FunctionSite site{
      {{name.data(), name.size(), {}}, nullptr}, signature.c_str(), "src/io.cpp:12"};
  return std::string{FunctionName{site}.text()};
}

struct Example {
  std::string name;
  std::string signature;
  std::string full_name;
};

const std::vector<Example> examples = {
    {"step", "void step(int)", ""},
    {"step", "void {anonymous}::step()", ""},
    {"step", "ns::Result (anonymous namespace)::step()", ""},
    {"step", "static void {anonymous}::Ocean::step()", "Ocean::step"},
    {"step", "const std::vector<int> &a::Grid<std::pair<int, char>, '>'>::step() const [T = int]",
     "a::Grid::step"},
    {"step", "T* a::Grid<T, N>::step(U) && [with U = step(); T = int]", "a::Grid::step"},
    {"step", "void (* Ocean::step(int))(char)", "Ocean::step"},
    {"step", "void step::step<int>(int)", "step::step"},
    {"step", "void Ocean::step() const::Local::step()", "Ocean::step::Local::step"},
    {"step", "void Grid<main()::<lambda()> >::step()", "Grid::step"},
    {"Grid", "Grid<T>::Grid() [with T = int]", "Grid::Grid"},
    {"~Grid", "virtual Grid::~Grid()", "Grid::~Grid"},
    {"operator<", "bool Cell::operator<(const Cell&) const", "Cell::operator<"},
    {"operator std::string", "Cell::operator std::string() const", "Cell::operator std::string"},
    {"operator new", "void* operator new(std::size_t)", ""},
    {"operator()", "void (anonymous namespace)::Kernel::operator()(int) const",
     "Kernel::operator()"},
    {"operator()", "main()::<lambda(auto:1)> [with auto:1 = int]", "lambda at io.cpp:12"},
    {"operator()", "Kernel::operator()(int) const::<lambda()> mutable", "lambda at io.cpp:12"},
    {"operator()", "auto main()::(anonymous class)::operator()() const", "lambda at io.cpp:12"}};

TEST_CASE("a function's full name has its scopes, from the signatures of GCC and clang") {
  for (const Example& example : examples) {
    CAPTURE(example.signature);
    CHECK(full_name(example.name, example.signature) == example.full_name);
  }
}

TEST_CASE("whatever the signature, the short name can be read back from the full one") {
  std::mt19937 random{1};
  for (int round = 0; round < 20'000; ++round) {
    const Example& example = examples[random() % examples.size()];
    std::string signature = example.signature;
    for (auto edits = random() % 4; edits > 0; --edits) {
      const std::string& other = examples[random() % examples.size()].signature;
      const std::string piece = other.substr(random() % other.size()).substr(0, random() % 9);
      const std::size_t at = random() % (signature.size() + 1);
      signature.replace(at, random() % 4, piece);
    }
    if (round % 100 == 0) signature.insert(0, std::string(random() % 600, 'n') + "::");
    const std::string full = full_name(example.name, signature);
    if (full.empty()) continue;
    const Label brief = short_label({full.data(), full.size(), function_kind});
    REQUIRE(std::string{brief.text, brief.size} == example.name);
  }
}

TEST_CASE("only a clock source whose whole name is tsc is the TSC") {
  CHECK(lists_tsc("tsc hpet acpi_pm \n"));
  CHECK(lists_tsc("hyperv_clocksource_tsc_page tsc\n"));
  CHECK(lists_tsc("kvm-clock tsc"));
  CHECK_FALSE(lists_tsc("hyperv_clocksource_tsc_page acpi_pm \n"));
  CHECK_FALSE(lists_tsc("tsc-early jiffies \n"));
  CHECK_FALSE(lists_tsc(""));
}

}  // namespace
