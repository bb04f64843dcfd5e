// What the numbers mean, as a manager's profile() shows them. Times are bounded below by work done
// and above by the test's own clock readings, so a busy machine cannot fail these.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>
#include <stdexcept>
#include <thread>

#include <ranklap/ranklap.hpp>

#include "support/scratch.hpp"

namespace {

using ranklap::begin_region;
using ranklap::ChannelManager;
using ranklap::end_region;
using ranklap::Profile;
using ranklap::Region;
using ranklap::Scope;
using ranklap::detail::steady_ns;
using Texts = std::vector<std::string>;

constexpr std::int64_t ms = 1'000'000;

void spin(std::int64_t ns) {
  for (const std::int64_t end = steady_ns() + ns; steady_ns() < end;) {
  }
}

// Each region as "outer>inner calls", with a * if it is open.
Texts outline(const Profile& profile) {
  Texts paths;
  Texts lines;
  for (const Region& region : profile.regions) {
    paths.push_back(
        (region.parent < 0 ? "" : paths.at(static_cast<std::size_t>(region.parent)) + ">") +
        region.name);
    lines.push_back(paths.back() + " " + std::to_string(region.calls.sum) +
                    (region.open ? "*" : ""));
  }
  return lines;
}

Texts problems_of(const Profile& profile) {
  Texts kinds;
  for (const ranklap::Problem& problem : profile.problems)
    kinds.push_back(problem.kind + " " + std::to_string(problem.count));
  return kinds;
}

// A started manager whose limits are back at their defaults afterwards.
class Recording : public ChannelManager {
 public:
  explicit Recording(const std::string& settings = "") {
    REQUIRE(add("runtime-profile(output=" + scratch / "p.json" + ")," + settings));
    start();
  }
  ~Recording() {
    flush();
    add("max_depth=512,max_paths=200000,max_name=4096");
  }

  Scratch scratch;
};

// The profile that a channel with those options gets.
Profile seen_through(const std::string& settings, void (*work)()) {
  using namespace ranklap::detail;
  Session session{start_runtime()->sessions, ""};
  session.add(parse_config("runtime-report," + settings, runtime().vocabulary));
  session.start();
  work();
  session.stop();
  const Settings& parsed = session.channels().at(0)->settings;
  Profile profile = session.profile(session.recording(), runtime().process.view_of(parsed), parsed,
                                    nullptr, report_room());
  finish_merge(profile);
  return profile;
}

template <class Work>
void on_a_new_thread(const Work& work) {
  std::thread{work}.join();
}

// Profiles `work` inside one long region, under an overhead= so small that even a sanitizer's slow
// calls are sampled. If a busy machine holds up several of a path's first calls, ranklap rightly
// goes on timing them all. So until something is estimated, this tries again on a new path.
Profile sampled_profile_of(void (*work)()) {
  Profile profile;
  for (int attempt = 0; attempt < 200; ++attempt) {
    const Recording recording{"overhead=0.01%"};
    {
      const Scope outer{"attempt " + std::to_string(attempt)};
      work();
    }
    profile = recording.profile();
    if (profile.regions.back().estimated) break;
  }
  return profile;
}

void step(int i) {
  RANKLAP_FUNCTION();
  RANKLAP_ITERATION("iteration", i);
  RANKLAP_SCOPE("a/b");
}

void recurse(int depth) {
  RANKLAP_FUNCTION();
  if (depth > 1) recurse(depth - 1);
}

TEST_CASE("every kind of annotation and of name records into one tree") {
  const Recording recording;
  for (int i = 0; i < 3; ++i) step(i);
  std::string name = "step";
  {
    const Scope from_string{name};
    name = "overwritten";
    const Scope from_view{std::string_view{"iteration and more", 9}};
    begin_region("a/b");
    end_region(std::string{"a/b"});
  }
  CHECK(outline(recording.profile()) ==
        Texts{"step 4", "step>iteration 4", "step>iteration>a/b 4"});
  CHECK(recording.profile().loops.at(0).iterations.sum == 3);
}

struct Ocean {
  Ocean() { RANKLAP_FUNCTION(); }
  static void step() { RANKLAP_FUNCTION(); }
  static void step(int /*overload*/) { RANKLAP_FUNCTION(); }
};

namespace sea {
template <class T>
struct Ice {
  template <class Other>
  static std::vector<T> step(Other /*any*/) {
    RANKLAP_FUNCTION();
    RANKLAP_SCOPE("melt");
    return {};
  }
};
}  // namespace sea

void step_both() {
  Ocean::step();
  Ocean::step(1);
  sea::Ice<int>::step([] {});
  sea::Ice<std::pair<int, char>>::step(2.0);
}

TEST_CASE("functions of one name show their class only where they are siblings") {
  const Recording recording;
  step_both();
  {
    RANKLAP_SCOPE("alone");
    const Ocean ocean;
    Ocean::step();
  }
  const Profile profile = recording.profile();
  CHECK(outline(profile) == Texts{"Ocean::step 2", "sea::Ice::step 2", "sea::Ice::step>melt 2",
                                  "alone 1", "alone>Ocean 1", "alone>step 1"});
  CHECK(profile.find({"step"}) == &profile.regions.at(0));
  CHECK(profile.find({"sea::Ice::step"}) == &profile.regions.at(1));
  CHECK(profile.find({"step", "melt"}) == &profile.regions.at(2));
  CHECK(profile.find({"alone", "Ocean::step"}) == &profile.regions.at(5));
  CHECK(profile.find({"melt"}) == nullptr);
  CHECK(profile.find({}) == nullptr);
}

TEST_CASE("a region with a function's short name is never taken for that function") {
  const Recording recording;
  for (int i = 0; i < 10; ++i) {
    { RANKLAP_SCOPE("before"); }
    if (i % 2 == 0) {
      Ocean::step();
    } else {
      const Scope plain{"step"};
    }
  }
  Texts regions = outline(recording.profile());
  std::sort(regions.begin(), regions.end());  // Earlier cases have fixed the order of these names.
  CHECK(regions == Texts{"Ocean::step 5", "before 10", "step 5"});
}

TEST_CASE("lambdas are told apart by their place, and a generic one's instances are not") {
  const Recording recording;
  const int line = __LINE__;
  const auto first = [](auto /*any*/) { RANKLAP_FUNCTION(); };
  const auto second = [] { RANKLAP_FUNCTION(); };
  first(1);
  first('c');
  CHECK(outline(recording.profile()) == Texts{"operator() 2"});
  second();
  const std::string place = "lambda at recording_test.cpp:";
  CHECK(outline(recording.profile()) ==
        Texts{place + std::to_string(line + 1) + " 2", place + std::to_string(line + 2) + " 1"});
}

TEST_CASE("a filter matches a function's short name, and its full name only on purpose") {
  const auto shown = [](const char* filter) { return outline(seen_through(filter, step_both)); };
  CHECK(shown("include_regions=step") == Texts{"Ocean::step 2", "sea::Ice::step 2"});
  CHECK(shown("exclude_regions=step") == Texts{"melt 2"});
  CHECK(shown("include_regions=Ocean::step") == Texts{"step 2"});
  CHECK(shown("include_branches=startswith(sea::)") == Texts{"step 2", "step>melt 2"});
  CHECK(shown("include_regions=startswith(sea)").empty());
}

TEST_CASE("names that differ only past max_name are kept apart") {
  const Recording recording{"max_name=40"};
  const std::string start(40, 'x');
  for (const char* end : {"1", "2", "2", "", "1", "2"}) {
    begin_region(start + end);
    end_region(start + end);
  }
  const Profile profile = recording.profile();
  std::set<std::string> names;
  std::vector<std::uint64_t> calls;
  for (const Region& region : profile.regions) {
    CHECK(region.name.size() == 40);
    CHECK(region.short_name() == start);
    names.insert(region.name);
    calls.push_back(region.calls.sum);
  }
  CHECK(names.size() == 3);
  CHECK(calls == std::vector<std::uint64_t>{2, 3, 1});
  CHECK(problems_of(profile) == Texts{"max-name 5"});
}

TEST_CASE("the time outside the regions is what the shown ones leave of the run") {
  const Profile profile = seen_through("include_regions=write", [] {
    {
      RANKLAP_SCOPE("solve");
      spin(2 * ms);
    }
    RANKLAP_SCOPE("write");
  });
  REQUIRE(profile.outside_ns);
  CHECK(profile.outside_ns->max > ms);
  CHECK(std::abs(profile.outside_ns->max + profile.regions.at(0).inclusive_ns.max -
                 profile.wall_ns.max) <= 2);
}

TEST_CASE("times agree with steady_clock, and self time is what the children leave") {
  const Recording recording;
  const std::int64_t before = steady_ns();
  {
    RANKLAP_SCOPE("outer");
    spin(2 * ms);
    for (const std::int64_t length : {1 * ms, 5 * ms}) {
      RANKLAP_SCOPE("inner");
      spin(length);
    }
  }
  const std::int64_t wall = steady_ns() - before;
  const Profile profile = recording.profile();
  const Region& outer = *profile.find({"outer"});
  const Region& inner = *profile.find({"outer", "inner"});
  CHECK(outer.inclusive_ns.max >= 8 * ms * 99 / 100);
  CHECK(outer.inclusive_ns.max <= wall * 101 / 100);
  CHECK(std::abs(outer.inclusive_ns.max - inner.inclusive_ns.max - outer.self_ns.max) <= 2);
  CHECK(inner.call_min_ns >= 1 * ms * 99 / 100);
  CHECK(inner.call_max_ns >= 5 * ms * 99 / 100);
  CHECK(outer.self_ns.max >= 2 * ms * 99 / 100);
  CHECK(std::abs(inner.call_min_ns + inner.call_max_ns - inner.inclusive_ns.max) <= 2);
}

TEST_CASE("each manager counts what ran between its own starts and stops") {
  const Recording all;
  const auto call = [](std::int64_t length) {
    RANKLAP_SCOPE("call");
    spin(length);
  };
  call(0);
  RANKLAP_SCOPE("around");
  call(0);
  Recording part;
  call(2 * ms);
  part.stop();
  call(0);
  part.start();
  call(2 * ms);
  CHECK(outline(all.profile()) == Texts{"call 1", "around 1*", "around>call 4"});
  CHECK(outline(part.profile()) == Texts{"around 1*", "around>call 2"});
  CHECK(part.profile().find({"around", "call"})->call_min_ns > ms);
  CHECK(all.profile().find({"around", "call"})->call_min_ns <
        part.profile().find({"around", "call"})->call_min_ns);
}

TEST_CASE("switching on or off inside a region is no mistake") {
  ChannelManager manager;
  {
    RANKLAP_SCOPE("begun while off");
    begin_region("also off");
    manager.start();
    end_region("also off");
    RANKLAP_SCOPE("ended while off");
    begin_region("pair");
    manager.stop();
    end_region("pair");
  }
  manager.start();
  { RANKLAP_SCOPE("later"); }
  CHECK(outline(manager.profile()) ==
        Texts{"ended while off 1", "ended while off>pair 1", "later 1"});
  CHECK(manager.profile().problems.empty());
}

TEST_CASE(
    "a wrong end_region closes up to its match or is ignored, and afterwards regions are right") {
  const Recording recording;
  end_region("nothing is open");
  begin_region("solve");
  end_region("unknown");
  {
    RANKLAP_SCOPE("halo");
    end_region("solve");
  }
  { RANKLAP_SCOPE("afterwards"); }
  CHECK(outline(recording.profile()) == Texts{"solve 1", "solve>halo 1", "afterwards 1"});
  CHECK(problems_of(recording.profile()) == Texts{"mismatched-end 3"});
}

TEST_CASE("a scope closes what an exception left open within it") {
  const Recording recording;
  try {
    RANKLAP_SCOPE("guarded");
    begin_region("left open");
    throw std::runtime_error{"past the end_region"};
  } catch (const std::runtime_error&) {
    RANKLAP_SCOPE("handler");
  }
  CHECK(outline(recording.profile()) == Texts{"guarded 1", "guarded>left open 1", "handler 1"});
  CHECK(problems_of(recording.profile()) == Texts{"unclosed-region 1"});
}

TEST_CASE("an open region counts up to each flush, and is in the stack") {
  const Recording recording;
  const std::int64_t before = steady_ns();
  RANKLAP_SCOPE("open");
  RANKLAP_SCOPE("within");
  const Profile first = recording.profile();
  spin(2 * ms);
  const Profile second = recording.profile();
  const std::int64_t at_most = (steady_ns() - before) * 101 / 100;
  CHECK(second.find({"open"})->inclusive_ns.max - first.find({"open"})->inclusive_ns.max > ms);
  CHECK(second.find({"open"})->inclusive_ns.max <= at_most);
  REQUIRE(second.stacks.size() == 1);
  CHECK(second.stacks[0].frames.at(1).name == "within");
  CHECK(second.stacks[0].frames.at(1).open_ns > ms);
  CHECK(second.stacks[0].frames.at(1).open_ns <= at_most);
}

TEST_CASE("any name stays text") {
  const Recording recording{"max_name=8"};
  const char* null = nullptr;
  for (const char* name : {null, "", "\xc3\xa9\t\"", "bad\xff", "eight ch and more"}) {
    begin_region(name);
    end_region(name);
  }
  CHECK(outline(recording.profile()) ==
        Texts{"(null) 1", " 1", "\xc3\xa9\t\" 1", "bad\\xff 1", "eight ch 1"});
  CHECK(problems_of(recording.profile()) == Texts{"max-name 1"});
}

TEST_CASE("past max_depth the time goes to one marked region") {
  const Recording recording;
  recurse(10000);
  for (int i = 0; i < 600; ++i) begin_region("pair");
  for (int i = 0; i < 600; ++i) end_region("pair");
  const Profile profile = recording.profile();
  REQUIRE(profile.regions.size() == 2 * 513);
  CHECK(profile.regions[512].name == "(past max_depth)");
  CHECK(profile.regions[512].kind == ranklap::RegionKind::overflow);
  CHECK(profile.stacks.empty());
  CHECK(problems_of(profile) == Texts{"max-depth 2"});
}

TEST_CASE("a filter hides a region: its time stays with its parent, and its children move up") {
  const auto work = [] {
    RANKLAP_SCOPE("main");
    { RANKLAP_SCOPE("leaf"); }
    {
      RANKLAP_SCOPE("hidden");
      spin(2 * ms);
      RANKLAP_SCOPE("leaf");
    }
    on_a_new_thread([] { RANKLAP_SCOPE("worker"); });
  };
  const Profile excluded = seen_through("exclude_regions=hidden,main_thread_only", work);
  CHECK(outline(excluded) == Texts{"main 1", "main>leaf 2"});
  CHECK(excluded.find({"main"})->self_ns.max > ms);
  CHECK(outline(seen_through("include_regions='leaf,worker',exclude_regions=startswith(w)",
                             work)) == Texts{"leaf 2"});
  CHECK(outline(seen_through("include_branches=hidden", work)) ==
        Texts{"hidden 1", "hidden>leaf 1"});
}

TEST_CASE(
    "threads start at the root, their calls add up, and a path's time is its busiest lane's") {
  const Recording recording;
  RANKLAP_SCOPE("main");
  std::atomic<int> inside{0};
  const auto work = [&] {
    RANKLAP_SCOPE("work");
    for (++inside; inside < 3;) std::this_thread::yield();
    spin(3 * ms);
  };
  const std::int64_t before = steady_ns();
  std::array<std::thread, 3> threads{std::thread{work}, std::thread{work}, std::thread{work}};
  for (std::thread& thread : threads) thread.join();
  const std::int64_t elapsed = steady_ns() - before;
  const Profile profile = recording.profile();
  CHECK(outline(profile) == Texts{"main 1*", "work 3"});
  CHECK(profile.find({"work"})->inclusive_ns.max == profile.find({"work"})->call_max_ns);
  CHECK(profile.find({"work"})->inclusive_ns.max >= 3 * ms * 99 / 100);
  CHECK(profile.find({"work"})->inclusive_ns.max <= elapsed * 101 / 100);
}

TEST_CASE("a finished thread's lane goes to the next, with nothing left open") {
  const Recording recording;
  on_a_new_thread([] { begin_region("forgotten"); });
  const auto* newest = ranklap::detail::runtime().process.recorder.lanes();
  for (int i = 0; i < 200; ++i) on_a_new_thread([] { RANKLAP_SCOPE("short"); });
  CHECK(ranklap::detail::runtime().process.recorder.lanes() == newest);
  CHECK(outline(recording.profile()) == Texts{"forgotten 1", "short 200"});
  CHECK(problems_of(recording.profile()) == Texts{"unclosed-region 1"});
}

TEST_CASE("a scope that longjmp leaves is closed with the one around it") {
  const Recording recording;
  {
    RANKLAP_SCOPE("around");
    // Standard C++ allows no jump past a destructor, so this scope is in storage that has none.
    alignas(Scope) std::array<char, sizeof(Scope)> storage{};
    ::new (storage.data()) Scope{"left"};
  }
  { RANKLAP_SCOPE("later"); }
  CHECK(outline(recording.profile()) == Texts{"around 1", "around>left 1", "later 1"});
}

TEST_CASE("flushes, starts, stops and checkpoints while threads record lose no call") {
  const Scratch saved;
  Recording recording{"watchdog(checkpoint=2ms),outdir=" + saved / ""};
  std::atomic<bool> over{false};
  std::array<std::atomic<std::uint64_t>, 2> steps{};
  const auto work = [&](std::size_t thread) {
    RANKLAP_SCOPE("worker");
    for (int i = 0; !over; ++i, ++steps.at(thread)) {
      const Scope varying{"name " + std::to_string(i % 50)};
      step(i);
    }
  };
  std::array<std::thread, 2> threads{std::thread{work, 0U}, std::thread{work, 1U}};
  for (int i = 0; i < 10; ++i) {
    // A thread may have read the clock for a region and been descheduled before it entered it. Once
    // each has finished another step, every such reading is later than `before_start`.
    const std::int64_t before_start = steady_ns();
    for (const auto& count : steps) {
      for (const std::uint64_t seen = count; count == seen;) std::this_thread::yield();
    }
    const Recording other;
    const std::int64_t after_start = steady_ns();
    recording.flush();
    const std::int64_t at_least = (steady_ns() - after_start) * 99 / 100;
    const Profile profile = other.profile();
    const std::int64_t at_most = (steady_ns() - before_start) * 101 / 100;

    CHECK(profile.wall_ns.max >= at_least);
    CHECK(profile.wall_ns.max <= at_most);
    CHECK(profile.regions.at(0).name == "worker");
    CHECK(profile.regions.at(0).inclusive_ns.max >= at_least);
    for (const Region& region : profile.regions) CHECK(region.inclusive_ns.max <= at_most);
  }
  over = true;
  for (std::thread& thread : threads) thread.join();
  std::uint64_t counted = 0;
  for (const Region& region : recording.profile().regions)
    counted += region.name == "a/b" ? region.calls.sum : 0;
  CHECK(counted == steps[0] + steps[1]);
}

TEST_CASE("overhead= counts every call, marks what it estimates, and leaves long regions exact") {
  const Profile profile = sampled_profile_of([] {
    for (int i = 0; i < 50'000; ++i) {
      RANKLAP_SCOPE("short");
    }
  });
  REQUIRE(profile.regions.size() == 2);
  CHECK(profile.regions[0].calls.sum == 1);
  CHECK(profile.regions[1].calls.sum == 50'000);
  CHECK_FALSE(profile.regions[0].estimated);
  CHECK(profile.regions[1].estimated);
  CHECK(profile.regions[1].inclusive_ns.max > 0);
  CHECK(profile.regions[1].inclusive_ns.max <= profile.regions[0].inclusive_ns.max);
}

TEST_CASE("an estimated loop is named among the problems, and the setting is in the metadata") {
  const Profile profile = sampled_profile_of([] {
    for (int i = 0; i < 10; ++i) {
      RANKLAP_ITERATION("too few to sample", i);
    }
    for (int i = 0; i < 50'000; ++i) {
      RANKLAP_ITERATION("quick", i);
    }
  });
  CHECK(profile.metadata.at("ranklap.overhead") == "0.01%");
  CHECK(profile.overhead_ns.max > 0);
  REQUIRE(problems_of(profile) == Texts{"estimated-loop 1"});
  CHECK(contains(profile.problems[0].message, "\"quick\""));
}

TEST_CASE("metadata takes integers of every size") {
  const Recording recording;
  ranklap::metadata("short", short{-3});
  ranklap::metadata("byte", std::uint8_t{200});
  ranklap::metadata("largest", UINT64_MAX);
  const Profile profile = recording.profile();
  CHECK(profile.metadata.at("short") == "-3");
  CHECK(profile.metadata.at("byte") == "200");
  CHECK(profile.metadata.at("largest") == "18446744073709551615");
}

TEST_CASE("add reports a mistake and keeps the valid channels") {
  const Scratch scratch;
  ChannelManager manager{"named"};
  CHECK(manager.empty());
  const ranklap::Status added =
      manager.add("runtime-profile(output=" + scratch / "%name%.json" + "),wachdog");
  CHECK_FALSE(added);
  CHECK(contains(added.message(), "Did you mean \"watchdog\"?"));
  CHECK_FALSE(manager.empty());
  ranklap::metadata("step", 0.25);
  manager.start();
  manager = ChannelManager{};  // started and never flushed
  CHECK(contains(scratch.read("named.json"), "bad-configuration"));
  CHECK(contains(scratch.read("named.json"), "\"step\": \"0.25\""));
}

// These come last, since after them the process does not use the inline code to enter a region.

void end_elsewhere(std::optional<Scope>& task) {
  on_a_new_thread([&] { task.reset(); });
}

TEST_CASE("a scope that ends on another thread ends then, and later regions are not inside it") {
  const Recording recording;
  std::int64_t at_most = 0;
  for (int i = 0; i < 600; ++i) {
    const std::int64_t before = steady_ns();
    std::optional<Scope> task{"task"};
    { RANKLAP_SCOPE("work"); }
    end_elsewhere(task);
    at_most += steady_ns() - before;
    if (i > 0) continue;
    spin(20 * ms);
    CHECK(outline(recording.profile()) == Texts{"task 1", "task>work 1"});
    CHECK(recording.profile().stacks.empty());
    { RANKLAP_SCOPE("work"); }
  }
  { RANKLAP_SCOPE("work"); }
  const Profile profile = recording.profile();
  CHECK(outline(profile) == Texts{"task 600", "task>work 600", "work 2"});
  CHECK(profile.find({"task"})->inclusive_ns.max <= at_most * 101 / 100);
  CHECK(problems_of(profile) == Texts{"unclosed-region 600"});
}

TEST_CASE("a region inside a scope that ends on another thread keeps its whole time") {
  const Recording recording;
  std::optional<Scope> task{"suspended"};
  begin_region("running");
  end_elsewhere(task);
  { RANKLAP_SCOPE("inner"); }
  spin(2 * ms);
  end_region("running");
  { RANKLAP_SCOPE("next task"); }
  const Profile profile = recording.profile();
  CHECK(outline(profile) ==
        Texts{"suspended 1", "suspended>running 1", "suspended>running>inner 1", "next task 1"});
  CHECK(profile.regions.at(1).inclusive_ns.max > ms);
  CHECK(profile.regions.at(0).inclusive_ns.max >= profile.regions.at(1).inclusive_ns.max);
}

TEST_CASE("the late end of a scope that was closed already does not close a later call") {
  const Recording recording;
  std::optional<Scope> first;
  {
    RANKLAP_SCOPE("resume");
    first.emplace("coroutine");
  }
  RANKLAP_SCOPE("resume");
  RANKLAP_SCOPE("coroutine");
  end_elsewhere(first);
  RANKLAP_SCOPE("body");
  CHECK(outline(recording.profile()) ==
        Texts{"resume 2*", "resume>coroutine 2*", "resume>coroutine>body 1*"});
}

TEST_CASE("tasks that overlap and end elsewhere in any order do not pile up") {
  for (unsigned seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const Recording recording;
    const std::string name = "task " + std::to_string(seed);
    std::array<std::optional<Scope>, 3> tasks;
    for (int i = 0; i < 100; ++i) {
      std::optional<Scope>& task = tasks.at(random() % tasks.size());
      end_elsewhere(task);
      task.emplace(name);
    }
    for (std::optional<Scope>& task : tasks) end_elsewhere(task);
    { RANKLAP_SCOPE("in the end"); }
    const Profile profile = recording.profile();
    std::uint64_t calls = 0;
    for (const Region& region : profile.regions) calls += region.calls.sum;
    CHECK(calls == 101);
    CHECK(profile.regions.size() <= 10);
    CHECK(profile.find({"in the end"}) != nullptr);
    CHECK(profile.stacks.empty());
  }
}

}  // namespace
