// ESMF's trace regions and the phases of its components, as regions.
//
// The four wrapped functions are not public, but are the same from ESMF 8.0 to 8.9. Every way into
// a region, from Fortran, C or C++, leads to them from another object file, so --wrap reaches them
// too. They are called whether or not ESMF profiles. Their mangled names hold the types of their
// parameters, so a release that changes those never calls these wrappers.
#include <array>
#include <cstdlib>
#include <new>
#include <string_view>
#include <utility>

#include "bridge.hpp"

namespace ranklap::detail::bridge {
namespace {

Timers timers{RegionKind::esmf, "profile.esmf",
              "It knows ESMF 8, and shows phases and trace regions. If the program has a static "
              "ESMF, link ranklap::esmf."};

// The start of libstdc++'s std::string, which is passed by its address.
struct EsmfString {
  const char* data;
  std::size_t size;
};

struct Component;  // ESMCI::Comp
struct Base;       // ESMC_Base, which has a component's name
struct Info;       // ESMCI::Info, which has its attributes

enum class Method : int { initialize = 1, run = 2, finalize = 3, set_services = 14 };

}  // namespace

RANKLAP_DETAIL_BRIDGE(esmf, timers)

RANKLAP_DETAIL_IMPORTED(_ZNK5ESMCI4Comp7getBaseEPP9ESMC_Base, int(const Component*, Base**))
RANKLAP_DETAIL_IMPORTED(_ZNK9ESMC_Base16ESMC_BaseGetNameEv, const char*(const Base*))
RANKLAP_DETAIL_IMPORTED(ESMC_BaseGetInfo, Info*(Base* const& base))
RANKLAP_DETAIL_IMPORTED(ESMC_InfoIsPresent, void(Info*, const char* key, int& is_present, int& rc,
                                                 const int& recursive, const int& key_is_path))
RANKLAP_DETAIL_IMPORTED(ESMC_InfoGetArrayMeta, void(Info*, const char* key, int& is_array,
                                                    int& size, const int& recursive, int& rc))
RANKLAP_DETAIL_IMPORTED(ESMC_InfoGetCH, void(Info*, const char* key, char* value, int& size,
                                             int& rc, const char* fallback, const int* index,
                                             const int& recursive, const int& size_only))

// ESMF enters its root region always, but leaves it only if it profiles, so that one is left out.
RANKLAP_DETAIL_BRIDGED(
    _ZN5ESMCI21TraceEventRegionEnterENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEPi, void,
    EsmfString* name, int* rc) {
  const auto next = RANKLAP_DETAIL_NEXT(
      _ZN5ESMCI21TraceEventRegionEnterENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEPi);
  next(name, rc);
  const std::string_view text(name->data, name->size);
  if (text != "[ESMF]") timers.start(text);
}

RANKLAP_DETAIL_BRIDGED(
    _ZN5ESMCI20TraceEventRegionExitENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEPi, void,
    EsmfString* name, int* rc) {
  timers.stop({name->data, name->size});
  const auto next = RANKLAP_DETAIL_NEXT(
      _ZN5ESMCI20TraceEventRegionExitENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEPi);
  next(name, rc);
}

namespace {

using LabelText = std::array<char, 256>;

// NUOPC keeps its phases' labels in a component's attributes, as lists of "LABEL=PHASE". As in
// ESMF's profile, the last that fits counts. ESMF logs an error if asked for what is not there.
std::string_view find_label(Base* base, const char* list, std::string_view phase, LabelText& text) {
  const auto info_of = RANKLAP_DETAIL_FIND(ESMC_BaseGetInfo);
  const auto ask_if_present = RANKLAP_DETAIL_FIND(ESMC_InfoIsPresent);
  const auto get_size = RANKLAP_DETAIL_FIND(ESMC_InfoGetArrayMeta);
  const auto get_text = RANKLAP_DETAIL_FIND(ESMC_InfoGetCH);
  if (!info_of || !ask_if_present || !get_size || !get_text) return {};  // They came with ESMF 8.1.

  Info* const info = info_of(base);
  int rc = 0;
  int is_present = 0;
  int is_array = 0;
  int size = 0;
  if (info != nullptr) ask_if_present(info, list, is_present, rc, 0, 1);
  if (is_present != 0) get_size(info, list, is_array, size, 0, rc);
  for (int index = size - 1; index >= 0; --index) {
    int room = static_cast<int>(text.size());
    get_text(info, list, text.data(), room, rc, nullptr, is_array != 0 ? &index : nullptr, 0, 0);
    if (rc != 0) break;
    std::string_view entry = fortran_text(text.data(), text.size());
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) continue;
    entry.remove_prefix(equals + 1);
    if (entry == phase) return {text.data(), equals};
  }
  return {};
}

// The name in ESMF's own profile, such as "[ATM] Run 1" or "[ATM] RunPhase1".
JoinedName phase_name(Base* base, std::string_view component, Method method, int phase) {
  const Decimal number(phase);
  LabelText text{};
  const auto label_in = [&](const char* list) { return find_label(base, list, number, text); };
  std::string_view label;
  std::string_view word;
  if (method == Method::initialize) {
    word = "Init ";
    label = label_in("/NUOPC/Instance/InternalInitializePhaseMap");
    if (label.empty()) label = label_in("/NUOPC/Instance/InitializePhaseMap");
  } else if (method == Method::run) {
    word = "Run ";
    label = label_in("/NUOPC/Instance/RunPhaseMap");
  } else {
    word = "Final ";
    label = label_in("/NUOPC/Instance/FinalizePhaseMap");
  }
  if (label.empty()) return JoinedName{"[", component, "] ", word, number};
  return JoinedName{"[", component, "] ", label};
}

// A phase keeps the name that it had at its first entry, since a label takes microseconds to find,
// and a phase may change its own. ESMF runs all of a component's methods on one thread.
struct NamedPhase {
  NamedPhase* next;
  const Base* base;
  Method method;
  int phase;
  JoinedName name;
};
thread_local NamedPhase* named_phases = nullptr;

// A new component may have the address of one that was destroyed.
void forget_phases(const Base* base) {
  for (NamedPhase** link = &named_phases; *link != nullptr;) {
    if ((*link)->base == base)
      std::free(std::exchange(*link, (*link)->next));
    else
      link = &(*link)->next;
  }
}

// Null for the methods that ESMF does not time either.
const NamedPhase* find_phase(const Component* component, Method method, int phase) {
  if (!timers.are_wanted()) return nullptr;
  const auto get_base = RANKLAP_DETAIL_FIND(_ZNK5ESMCI4Comp7getBaseEPP9ESMC_Base);
  const auto name_of = RANKLAP_DETAIL_FIND(_ZNK9ESMC_Base16ESMC_BaseGetNameEv);
  // With another std::string, the phases would appear without the regions in them.
  const auto enter_region = RANKLAP_DETAIL_FIND(
      _ZN5ESMCI21TraceEventRegionEnterENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEPi);
  Base* base = nullptr;
  if (!get_base || !name_of || !enter_region || get_base(component, &base) != 0) {
    timers.refuse("this ESMF is not a version that ranklap knows");
    return nullptr;
  }
  if (method == Method::set_services) forget_phases(base);
  if (method < Method::initialize || method > Method::finalize) return nullptr;

  for (const NamedPhase* known = named_phases; known != nullptr; known = known->next)
    if (known->base == base && known->method == method && known->phase == phase) return known;
  void* const memory = std::malloc(sizeof(NamedPhase));
  if (memory == nullptr) {
    timers.refuse("there is no memory for the name of a phase");
    return nullptr;
  }
  named_phases = new (memory)
      NamedPhase{named_phases, base, method, phase, phase_name(base, name_of(base), method, phase)};
  return named_phases;
}

}  // namespace

RANKLAP_DETAIL_BRIDGED(_ZN5ESMCI24TraceEventCompPhaseEnterEPNS_4CompEPNS_6methodEPiS4_, void,
                       Component* component, Method* method, int* phase, int* rc) {
  const NamedPhase* const named = find_phase(component, *method, *phase);
  const auto next =
      RANKLAP_DETAIL_NEXT(_ZN5ESMCI24TraceEventCompPhaseEnterEPNS_4CompEPNS_6methodEPiS4_);
  next(component, method, phase, rc);
  if (named != nullptr) timers.start(named->name);
}

RANKLAP_DETAIL_BRIDGED(_ZN5ESMCI23TraceEventCompPhaseExitEPNS_4CompEPNS_6methodEPiS4_, void,
                       Component* component, Method* method, int* phase, int* rc) {
  if (const NamedPhase* named = find_phase(component, *method, *phase)) timers.stop(named->name);
  const auto next =
      RANKLAP_DETAIL_NEXT(_ZN5ESMCI23TraceEventCompPhaseExitEPNS_4CompEPNS_6methodEPiS4_);
  next(component, method, phase, rc);
}

}  // namespace ranklap::detail::bridge
