// PETSc's events and stages, as regions.
//
// An event's begin and end are inline code that calls hooks: PetscLogPLB and PetscLogPLE up to
// PETSc 3.19, and those of PetscLogHandlers since. The bridge sets them directly. A log handler of
// its own would be a PETSc object, whose making is collective and shows in PETSc's output.
// Nothing here depends on the size of PetscInt or PetscBool.
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "bridge.hpp"

namespace ranklap::detail::bridge {
namespace {

Timers timers{RegionKind::petsc, "profile.petsc",
              "PETSc has none under --with-log=0. If it is static, link ranklap::petsc."};

constexpr int oldest_minor = 12;
constexpr int first_minor_with_handlers = 20;
constexpr int newest_minor = 26;

using Hook = int (*)(int event, int, void*, void*, void*, void*);
using HandlerHook = int (*)(void* handler, int event, void*, void*, void*, void*);

// PetscLogHandlerHot. PETSc takes a slot without a handler to be free, and only calls its hooks.
struct HandlerSlot {
  void* handler;
  HandlerHook begin;
  HandlerHook end;
  std::array<void*, 3> other_hooks;
};
using HandlerSlots = std::array<HandlerSlot, 4>;

// The starts of PetscEventRegInfo, PetscEventRegLog and PetscStageLog, up to PETSc 3.19.
struct EventEntry {
  const char* name;
  int class_id;
};

struct EventList {
  int size;
  int capacity;
  const char* entries;
};

struct StageLog {
  int size;
  int capacity;
  void* stack;
  int current_stage;
  void* stages;
  const EventList* events;
};

}  // namespace

RANKLAP_DETAIL_BRIDGE(petsc, timers)

RANKLAP_DETAIL_IMPORTED(PetscGetVersionNumber, int(void* major, void* minor, void*, void*))
RANKLAP_DETAIL_IMPORTED(PetscLogPLB, Hook)
RANKLAP_DETAIL_IMPORTED(PetscLogPLE, Hook)
RANKLAP_DETAIL_IMPORTED(petsc_stageLog, const StageLog*)
RANKLAP_DETAIL_IMPORTED(PetscLogHandlers, HandlerSlots)
RANKLAP_DETAIL_IMPORTED(petsc_log_state, void*)
RANKLAP_DETAIL_IMPORTED(PetscLogEventGetName, int(int event, const char** name))
RANKLAP_DETAIL_IMPORTED(PetscLogStateGetCurrentStage, int(void* state, int* stage))

namespace {

// Some of PETSc's names end in blanks, which its own table does not show.
using Mark = void(const char* name);
void start(const char* name) { timers.start(fortran_text(name)); }
void stop(const char* name) { timers.stop(fortran_text(name)); }

// PETSc hides some events for a while, such as the solves that set up a preconditioner. It still
// calls the hooks for them. Its own events have low numbers.
std::array<std::atomic<int>, 4096> times_hidden{};

bool is_shown(int event) {
  const auto index = static_cast<std::size_t>(event);
  return event >= 0 && (index >= times_hidden.size() || times_hidden[index] <= 0);
}

void hide(int event, int times) {
  const auto index = static_cast<std::size_t>(event);
  if (index < times_hidden.size()) times_hidden[index] += times;
}

// Since PETSc 3.20

template <Mark mark>
int mark_event(void* /*handler*/, int event, void* /*a*/, void* /*b*/, void* /*c*/, void* /*d*/) {
  const char* name = nullptr;
  if (is_shown(event)) RANKLAP_DETAIL_FIND(PetscLogEventGetName)(event, &name);
  if (name != nullptr) mark(name);
  return 0;
}

// PETSc fills the slots from the first, and clears them all in PetscFinalize.
void take_last_slot() {
  HandlerSlots* const slots = RANKLAP_DETAIL_FIND(PetscLogHandlers);
  if (slots == nullptr || RANKLAP_DETAIL_FIND(PetscLogEventGetName) == nullptr) return;
  HandlerSlot& last = slots->back();
  if (last.handler != nullptr) {
    timers.refuse("the program uses all four of PETSc's log handlers");
  } else if (last.begin == nullptr) {
    last.begin = mark_event<start>;
    last.end = mark_event<stop>;
  }
}

// Up to PETSc 3.19

Hook petsc_begin = nullptr;  // what the hooks held before, as for -log_view
Hook petsc_end = nullptr;
bool hooks_are_set = false;
std::size_t entry_size = 0;

const StageLog* stage_log() {
  const StageLog* const* const log = RANKLAP_DETAIL_FIND(petsc_stageLog);
  return log != nullptr ? *log : nullptr;
}

const EventEntry& event_entry(const EventList& events, std::size_t offset) {
  return *reinterpret_cast<const EventEntry*>(events.entries + offset);
}

template <Mark mark>
void mark_listed_event(int event) {
  const EventList& events = *stage_log()->events;
  if (is_shown(event) && event < events.size)
    mark(event_entry(events, static_cast<std::size_t>(event) * entry_size).name);
}

int begin_event(int event, int thread, void* a, void* b, void* c, void* d) {
  const int error = petsc_begin != nullptr ? petsc_begin(event, thread, a, b, c, d) : 0;
  mark_listed_event<start>(event);
  return error;
}

int end_event(int event, int thread, void* a, void* b, void* c, void* d) {
  mark_listed_event<stop>(event);
  return petsc_end != nullptr ? petsc_end(event, thread, a, b, c, d) : 0;
}

// An entry's size depends on how PETSc was configured, but its first two events share a class.
std::size_t find_entry_size(const EventList& events) {
  for (const std::size_t size : {16U, 24U, 32U})
    if (event_entry(events, size).class_id == event_entry(events, 0).class_id) return size;
  return 0;
}

// A hook that the program has set since may call ours, so it is left in place.
void chain_hooks() {
  Hook* const begin = RANKLAP_DETAIL_FIND(PetscLogPLB);
  Hook* const end = RANKLAP_DETAIL_FIND(PetscLogPLE);
  const StageLog* const log = stage_log();
  if (begin == nullptr || end == nullptr || log == nullptr || log->events->size < 2) return;
  if (*begin == begin_event || (hooks_are_set && *begin != nullptr)) return;
  entry_size = find_entry_size(*log->events);
  if (entry_size == 0) return timers.refuse("this PETSc's list of events has an unknown form");
  petsc_begin = std::exchange(*begin, begin_event);
  petsc_end = std::exchange(*end, end_event);
  hooks_are_set = true;
}

// Whether PETSc would log nothing without ranklap. It must then go on as if it did not.
bool only_ranklap_logs() {
  return hooks_are_set && *RANKLAP_DETAIL_FIND(PetscLogPLB) == begin_event && !petsc_begin;
}

// Any version

// Refuses a version whose structures may differ, and gives 0 for it.
int known_minor_version() {
  std::int64_t major = 0;  // A PetscInt fills the low half, or both.
  std::int64_t minor = 0;
  if (const auto get = RANKLAP_DETAIL_FIND(PetscGetVersionNumber)) get(&major, &minor, {}, {});
  if (major == 3 && minor >= oldest_minor && minor <= newest_minor) return static_cast<int>(minor);
  timers.refuse(JoinedName{"PETSc ", Decimal(major), ".", Decimal(minor),
                           " is not a version that ranklap knows"});
  return 0;
}

// Passes on the result of the call that gave the chance to set the hooks.
int set_hooks_after(int error) {
  if (error != 0 || !timers.are_wanted()) return error;
  const int minor = known_minor_version();
  if (minor >= first_minor_with_handlers)
    take_last_slot();
  else if (minor != 0)
    chain_hooks();
  return 0;
}

int set_hooks_again_after(int error) {
  hooks_are_set = false;
  return set_hooks_after(error);
}

int current_stage() {
  const int minor = known_minor_version();
  int stage = 0;
  if (minor >= first_minor_with_handlers) {
    void* const* const state = RANKLAP_DETAIL_FIND(petsc_log_state);
    if (state != nullptr && *state != nullptr)
      RANKLAP_DETAIL_NEXT(PetscLogStateGetCurrentStage)(*state, &stage);
  } else if (const StageLog* log = minor != 0 ? stage_log() : nullptr) {
    stage = log->current_stage;
  }
  return stage;
}

// Copies, since PETSc had no call that gives a stage's name before 3.20.
std::array<char*, 1024> stage_names{};

// Stage 0, "Main Stage", is the whole run.
template <Mark mark>
void mark_stage(int stage) {
  const auto index = static_cast<std::size_t>(stage);
  if (stage <= 0) return;
  const char* const name = index < stage_names.size() ? stage_names[index] : nullptr;
  mark(name != nullptr ? name : "another stage");
}

}  // namespace

// However PETSc is started, it registers events. The other ways in are for a library whose calls
// within itself cannot be wrapped, and for a program that starts PETSc's own logging late.
RANKLAP_DETAIL_BRIDGED(PetscLogEventRegister, int, const char* name, int class_id, int* event) {
  return set_hooks_after(RANKLAP_DETAIL_NEXT(PetscLogEventRegister)(name, class_id, event));
}

RANKLAP_DETAIL_BRIDGED(PetscInitialize, int, int* argc, char*** argv, const char* file,
                       const char* help) {
  return set_hooks_after(RANKLAP_DETAIL_NEXT(PetscInitialize)(argc, argv, file, help));
}

RANKLAP_DETAIL_BRIDGED(PetscLogDefaultBegin, int, void) {
  return set_hooks_again_after(RANKLAP_DETAIL_NEXT(PetscLogDefaultBegin)());
}

RANKLAP_DETAIL_BRIDGED(PetscLogNestedBegin, int, void) {
  return set_hooks_again_after(RANKLAP_DETAIL_NEXT(PetscLogNestedBegin)());
}

RANKLAP_DETAIL_BRIDGED(PetscLogStageRegister, int, const char* name, int* stage) {
  const int error = RANKLAP_DETAIL_NEXT(PetscLogStageRegister)(name, stage);
  if (error == 0 && static_cast<std::size_t>(*stage) < stage_names.size())
    std::free(std::exchange(stage_names[static_cast<std::size_t>(*stage)], strdup(name)));
  return error;
}

RANKLAP_DETAIL_BRIDGED(PetscLogStagePush, int, int stage) {
  const int error = set_hooks_after(RANKLAP_DETAIL_NEXT(PetscLogStagePush)(stage));
  if (error == 0) mark_stage<start>(stage);
  return error;
}

RANKLAP_DETAIL_BRIDGED(PetscLogStagePop, int, void) {
  mark_stage<stop>(current_stage());
  return RANKLAP_DETAIL_NEXT(PetscLogStagePop)();
}

RANKLAP_DETAIL_BRIDGED(PetscLogEventDeactivatePush, int, int event) {
  hide(event, 1);
  return RANKLAP_DETAIL_NEXT(PetscLogEventDeactivatePush)(event);
}

RANKLAP_DETAIL_BRIDGED(PetscLogEventDeactivatePop, int, int event) {
  hide(event, -1);
  return RANKLAP_DETAIL_NEXT(PetscLogEventDeactivatePop)(event);
}

RANKLAP_DETAIL_BRIDGED(PetscLogIsActive, int, int* is_active) {
  if (!only_ranklap_logs()) return RANKLAP_DETAIL_NEXT(PetscLogIsActive)(is_active);
  *is_active = 0;
  return 0;
}

// With a hook set, PETSc 3.18 and 3.19 keep a stack of events, and fail at an end without a begin.
RANKLAP_DETAIL_BRIDGED(PetscLogPushCurrentEvent_Internal, int, int event) {
  return only_ranklap_logs() ? 0 : RANKLAP_DETAIL_NEXT(PetscLogPushCurrentEvent_Internal)(event);
}

RANKLAP_DETAIL_BRIDGED(PetscLogPopCurrentEvent_Internal, int, void) {
  return only_ranklap_logs() ? 0 : RANKLAP_DETAIL_NEXT(PetscLogPopCurrentEvent_Internal)();
}

}  // namespace ranklap::detail::bridge
