// Checks the positions of arguments in the wrappers' plans against the declarations in <mpi.h>.
#include "../../src/pmpi/call_plan.hpp"

#include <doctest/doctest.h>
#include <mpi.h>

#include <string_view>
#include <type_traits>
#include <typeindex>
#include <vector>

#include <ranklap/sources/mpi_calls.hpp>

namespace ranklap::detail {
namespace {

using Types = std::vector<std::type_index>;

template <class... Parameter>
Types parameters_of(int (* /*function*/)(Parameter...)) {
  return {typeid(Parameter)...};
}

std::type_index type_of(HandleKind kind, bool by_address) {
  if (kind == HandleKind::comm) return by_address ? typeid(MPI_Comm*) : typeid(MPI_Comm);
  if (kind == HandleKind::file) return by_address ? typeid(MPI_File*) : typeid(MPI_File);
  return by_address ? typeid(MPI_Win*) : typeid(MPI_Win);
}

void check_plan(std::string_view name, Role role, const Types& types) {
  INFO(std::string{name});
  const bool is_persistent = name.find("_init") != std::string_view::npos;
  const CallPlan plan = plan_of(name, role, types.size(), is_persistent);
  if (plan.given_kind != HandleKind::none)
    CHECK((types.at(plan.given) == type_of(plan.given_kind, plan.action >= Action::free)));
  if (plan.made_kind != HandleKind::none)
    CHECK((types.at(plan.made) == type_of(plan.made_kind, true)));
  if (plan.root != 0) CHECK((types.at(plan.root) == typeid(int)));
  // A request that the wrappers did not see being made would be taken for its handle's last one.
  if (std::is_same_v<MPI_Request, int>) return;  // MPICH's types do not tell it from a number.
  const bool ends_with_new_request = types.size() > 1 && types.back() == typeid(MPI_Request*);
  if (plan.action != Action::by_role) CHECK(plan.makes_request == ends_with_new_request);
}

}  // namespace

TEST_CASE("each plan finds handles where MPI declares them") {
#define CHECK_CALL(name, lower, size, fortran_size, role) \
  check_plan("MPI_" #name, Role::role, parameters_of(MPI_##name));
  RANKLAP_DETAIL_MPI_3_CALLS(CHECK_CALL, CHECK_CALL)
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
  RANKLAP_DETAIL_MPI_4_CALLS(CHECK_CALL, CHECK_CALL)
#endif
}

}  // namespace ranklap::detail
