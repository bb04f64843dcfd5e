// Makes the calls that applications make beyond Caliper's macros. It is linked with libcaliper.
#include <caliper/Caliper.h>
#include <caliper/CollectiveOutputChannel.h>
#include <caliper/MpiChannelManager.h>
#include <caliper/RegionProfile.h>
#include <caliper/cali-manager.h>
#include <caliper/cali_datatracker.h>
#include <mpi.h>

#include <ctime>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>
#include <utility>

#include "support/cases.hpp"

extern "C" void set_adiak_values(int rank);

namespace {

void work(const char* name, long milliseconds = 0) {
  CALI_CXX_MARK_SCOPE(name);
  sleep_ms(milliseconds);
}

int start_mpi() {
  int rank = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

// The arguments are pairs of a key and a value. A key that begins with ! is set, and not preset.
void settings(const Arguments& given) {
  for (std::size_t i = 0; i + 1 < given.size(); i += 2) {
    const bool is_set = given[i][0] == '!';
    (is_set ? cali_config_set : cali_config_preset)(&given[i][is_set], given[i + 1].c_str());
  }
  cali_config_set(nullptr, nullptr);
  CALI_CXX_MARK_SCOPE("work");
#pragma omp parallel num_threads(2)
  work("worker");
}

void ignored(const Arguments& given) {
  for (int i = 0; i < 3; ++i) {
    cali_config_preset("CALI_TIMER_UNIT", "sec");
    CALI_DATATRACKER_TRACK(&i, sizeof i);
    CALI_DATATRACKER_UNTRACK(&i);
  }
  cali::ConfigManager manager;
  manager.add_option_spec(R"({"type": "bool", "name" : "Kernel_Info", "query": [{},]})");
  expect(manager.add(given.at(0).c_str()), "the string has no mistake");
  for (const auto& channel : manager.get_all_channels()) channel->start();
  work("work");
  for (const auto& channel : manager.get_all_channels()) channel->flush();
}

void flush_and_die(const Arguments& given) {
  work("before");
  cali_flush(given.empty() ? 0 : CALI_FLUSH_CLEAR_BUFFERS);
  work("after");
  std::_Exit(0);
}

void flush_on_one_rank(const Arguments& /*given*/) {
  const int rank = start_mpi();
  work("work");
  if (rank == 1) cali_flush(0);
  MPI_Finalize();
}

void attributes(const Arguments& /*given*/) {
  cali::Caliper caliper;
  const cali::Attribute bytes = caliper.create_attribute(
      "bytes", CALI_TYPE_UINT, CALI_ATTR_ASVALUE | CALI_ATTR_AGGREGATABLE | CALI_ATTR_SKIP_EVENTS);
  expect(bytes == caliper.get_attribute("bytes") && bytes.name() == "bytes", "it is found");
  expect(bytes.type() == CALI_TYPE_UINT && bytes.store_as_value(), "it keeps its description");
  expect(!caliper.get_attribute("never made"), "no other is found");
  cali::Annotation flops{"flops", {{"class.aggregatable", cali::Variant{true}}}};
  cali::Annotation stage{"stage", CALI_ATTR_SCOPE_PROCESS | CALI_ATTR_NESTED};
  for (unsigned i = 1; i <= 4; ++i) {
    const cali::Annotation::Guard outer{stage.begin(cali::Variant{CALI_TYPE_STRING, "solver", 5})};
    caliper.set(bytes, cali::Variant{i});
    const cali::Annotation::Guard counted{flops.begin(0.5)};
    work("inner");
  }
  cali::Annotation{"mesh"}.set(cali::Variant{"a.vtk"});
  cali::Annotation{"offset"}.set(cali::Variant{INT64_MIN});
}

// Describes each kernel just before its regions begin, with a manager for each of two variants.
void kernels(const Arguments& /*given*/) {
  const cali_id_t size = cali_create_attribute("size", CALI_TYPE_DOUBLE, CALI_ATTR_AGGREGATABLE);
  for (const std::string variant : {"first", "second"}) {
    cali::ConfigManager manager{("runtime-profile,output=" + variant + ".json").c_str()};
    manager.start();
    cali_set_double(size, 10);
    CALI_WRAP_STATEMENT("suite", CALI_WRAP_STATEMENT("copy", ));
    cali_set_double(size, 7);
    CALI_MARK_BEGIN("suite");
    std::thread{work, "other thread", 0}.join();
    work("scale");
    work("scale");
    CALI_MARK_END("suite");
    if (variant == "second") {
      cali_begin_double(size, 100);
      cali_end(size);
      work("unsized");
      cali_set_double(size, 1000);
    }
    manager.stop();
    manager.flush();
  }
}

void shared_attribute(const Arguments& /*given*/) {
  cali::Annotation stage{"stage", CALI_ATTR_SCOPE_PROCESS | CALI_ATTR_NESTED};
  const auto own_pairs = [&](const char* name) {
    for (int i = 0; i < 1000; ++i) stage.begin(name).end();
  };
  std::thread first{own_pairs, "first"};
  own_pairs("second");
  first.join();
  stage.begin("handed on");
  std::thread{[&] { stage.end(); }}.join();
  work("later");
}

void variants(const Arguments& /*given*/) {
  std::mt19937_64 random{17};
  for (int i = 0; i < 10'000; ++i) {
    const std::uint64_t bits = random() >> (random() % 64);
    const auto number = static_cast<std::int64_t>(i % 2 == 0 ? bits : ~bits);
    const cali::Variant value{CALI_TYPE_INT, &number, sizeof number};
    bool ok = false;
    expect(value == cali::Variant{number} && value.to_int64(&ok) == number && ok, "it is kept");
    expect(value.to_string() == std::to_string(number), "it is printed");
    const int small = value.to_int(&ok);
    expect(ok == (number >= INT32_MIN && number <= INT32_MAX) && small == (ok ? number : 0),
           "an int is exact or refused");
    value.to_uint(&ok);
    expect(ok == (number >= 0) && cali::Variant{bits}.to_uint() == bits, "so is an unsigned one");
  }
  bool ok = true;
  expect(cali::Variant{"7"}.to_int(&ok) == 0 && !ok, "a string is no number");
  expect(cali::Variant{CALI_TYPE_DOUBLE, &ok, 1}.empty(), "a wrong size gives no value");
}

void print_times(const char* title, const cali::RegionProfile::region_profile_t& times) {
  std::printf("[\"%s\", %.9f, %.9f, {", title, std::get<1>(times), std::get<2>(times));
  const char* separator = "";
  for (const auto& [name, seconds] : std::get<0>(times))
    std::printf("%s\"%s\": %.9f", std::exchange(separator, ", "), name.c_str(), seconds);
  std::puts("}]");
}

void region_profile(const Arguments& /*given*/) {
  cali::RegionProfile profile;
  work("before");
  profile.start();
  sleep_ms(10);
  CALI_MARK_PHASE_BEGIN("phase");
  CALI_MARK_BEGIN("solve");
  work("solve", 20);
  work("halo", 30);
  CALI_MARK_END("solve");
  CALI_MARK_PHASE_END("phase");
  profile.stop();
  print_times("exclusive", profile.exclusive_region_times());
  print_times("inclusive", profile.inclusive_region_times());
  print_times("phases", profile.exclusive_region_times("phase"));
  print_times("unknown", profile.inclusive_region_times("stage"));
  profile.start();
  profile.clear();
  work("after");
  expect(profile.is_active(), "it goes on");
  print_times("cleared", profile.exclusive_region_times());
}

// The arguments are a configuration string, and what goes wrong.
void stream(const Arguments& given) {
  const int rank = start_mpi();
  const auto [channel, error] = cali::make_collective_output_channel(given.at(0).c_str());
  if (channel == nullptr) {
    if (rank == 0) print(error);
  } else {
    channel->start();
    for (int i = 0; i <= rank; ++i) work("work");
    std::ostringstream text;
    std::ofstream closed;
    if (given.at(1) == "closed") {
      closed.exceptions(std::ios::badbit | std::ios::failbit);
      channel->collective_flush(closed, MPI_COMM_WORLD);
    } else {
      channel->collective_flush(text, given[1] == "null" ? MPI_COMM_NULL : MPI_COMM_WORLD);
    }
    if (given[1] == "skip" && rank != 0) channel->collective_flush(text, MPI_COMM_WORLD);
    std::ofstream{"stream" + std::to_string(rank)} << text.str();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

void adiak(const Arguments& given) {
  const int rank = start_mpi();
  cali::ConfigManager manager{given.empty() ? "" : given[0].c_str()};
  manager.start();
  set_adiak_values(rank);
  work("work");
  manager.flush();
  MPI_Finalize();
}

// Computes, writes and allocates in regions that are long enough to be measured.
void busy(const Arguments& given) {
  cali::ConfigManager manager;
  if (given.size() > 1) manager.set_default_parameter(given[1].c_str(), given.at(2).c_str());
  if (!manager.add(given.at(0).c_str())) print(manager.error_msg());
  manager.start();
  {
    CALI_CXX_MARK_SCOPE("write");
    std::ofstream{"/dev/null"} << std::string(64 << 20, 'x');
  }
  CALI_MARK_BEGIN("compute");
  for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 10;) {
  }
  CALI_MARK_END("compute");
  manager.flush();
}

}  // namespace

int main(int argc, char** argv) {
  return run_case({{"settings", settings},
                   {"ignored", ignored},
                   {"flush_and_die", flush_and_die},
                   {"flush_on_one_rank", flush_on_one_rank},
                   {"attributes", attributes},
                   {"kernels", kernels},
                   {"shared_attribute", shared_attribute},
                   {"variants", variants},
                   {"region_profile", region_profile},
                   {"stream", stream},
                   {"adiak", adiak},
                   {"busy", busy}},
                  argc, argv);
}
