// Checks the named arguments in the wrappers' plans against the declarations in <mpi.h>.
#include "../../src/pmpi/call_plan.hpp"

#include <doctest/doctest.h>
#include <mpi.h>

#include <map>
#include <string>
#include <type_traits>
#include <typeindex>
#include <vector>

#include <ranklap/base/text.hpp>
#include <ranklap/sources/mpi_calls.hpp>

namespace ranklap::detail {
namespace {

using Types = std::vector<std::type_index>;

template <class... Parameter>
Types parameters_of(int (* /*function*/)(Parameter...)) {
  return {typeid(Parameter)...};
}

Types handle_types(bool by_address) {
  if (by_address) return {typeid(MPI_Comm*), typeid(MPI_File*), typeid(MPI_Win*)};
  return {typeid(MPI_Comm), typeid(MPI_File), typeid(MPI_Win)};
}

std::map<Arg, std::type_index> types_of_arguments(const CallPlan& plan) {
  const Types handles = handle_types(plan.frees_handle());
  std::map<Arg, std::type_index> types{
      {Arg::string, typeid(const char*)},
      {Arg::counts, typeid(const int*)},
      {Arg::places, plan.action == Action::to_neighbors && plan.has(Arg::types)
                        ? typeid(const MPI_Aint*)
                        : typeid(const int*)},
      {Arg::operation, typeid(MPI_Op)},
      {Arg::root_counts, typeid(const int*)},
      {Arg::type, typeid(MPI_Datatype)},
      {Arg::root_type, typeid(MPI_Datatype)},
      {Arg::types, typeid(const MPI_Datatype*)},
      {Arg::comm, handles[0]},
      {Arg::file, handles[1]},
      {Arg::window, handles[2]},
      {Arg::requests,
       plan.action == Action::get_status ? typeid(MPI_Request) : typeid(MPI_Request*)},
      {Arg::status, typeid(MPI_Status*)},
      {Arg::statuses, typeid(MPI_Status*)}};
  for (const Arg name : {Arg::count, Arg::root_count, Arg::root, Arg::dest, Arg::tag, Arg::source,
                         Arg::receive_tag, Arg::request_count})
    types.emplace(name, typeid(int));
  for (const Arg name : {Arg::flag, Arg::index_count, Arg::indices})
    types.emplace(name, typeid(int*));
  return types;
}

void check_plan(const std::string& name, const CallPlan& plan, const Types& declared,
                std::size_t fortran_size) {
  INFO(name);
  if (plan.begins_or_ends_mpi()) return;
  for (const CallPlan& part : {plan, plan.part(Direction::send), plan.part(Direction::receive)}) {
    for (const auto& [argument, type] : types_of_arguments(part)) {
      if (part.has(argument)) CHECK((declared.at(part.position(argument)) == type));
    }
    if (!part.has(Arg::buffer)) continue;
    const std::type_index buffer = declared.at(part.position(Arg::buffer));
    CHECK((buffer == typeid(void*) || buffer == typeid(const void*)));
  }
  if (plan.makes != Arg::_) {
    const std::type_index made = handle_types(true).at(plan.makes - Arg::comm);
    CHECK((declared.at(declared.size() - (plan.makes_request ? 2 : 1)) == made));
  }
  if (plan.action != Action::other || plan.makes_request)
    CHECK(fortran_size == declared.size() + (plan.has(Arg::string) ? 2 : 1));
  CHECK(plan.is_persistent == (name.find("_init") != std::string::npos));
  CHECK(plan.is_poll == (name.find("Test") == 0 || name.find("Request_get_status") == 0 ||
                         is_one_of(name, "Iprobe|Improbe|Win_test|Parrived")));
  // A request that the wrappers did not see being made would be taken for its handle's last one.
  if (std::is_same_v<MPI_Request, int>) return;  // MPICH's types do not tell it from a number.
  const bool ends_with_request = !declared.empty() && declared.back() == typeid(MPI_Request*);
  CHECK(plan.makes_request == (ends_with_request && !plan.has(Arg::requests)));
}

}  // namespace

TEST_CASE("each plan names arguments where MPI declares them") {
#define CHECK_CALL(name, lower, size, fortran_size, plan) \
  check_plan(#name, calls::plan, parameters_of(MPI_##name), fortran_size);
  RANKLAP_DETAIL_MPI_3_CALLS(CHECK_CALL, CHECK_CALL)
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
  RANKLAP_DETAIL_MPI_4_CALLS(CHECK_CALL, CHECK_CALL)
#endif
}

}  // namespace ranklap::detail
