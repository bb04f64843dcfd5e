// A CallPlan says what a wrapper notes about its call for the watchdog. It follows from the call's
// name and role, and is worked out at the wrapper's first call. The numbers here are positions in
// MPI's argument lists, counted from 0.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include <ranklap/base/text.hpp>

#include "call_arguments.hpp"

namespace ranklap::detail {

enum class Action : unsigned char {
  other,  // Whom the call waits for is not known.
  by_role,
  matching_probe,
  poll_probe,
  poll_matching_probe,
  poll_requests,
  poll_status,
  poll_other,
  cancel,
  collective,
  duplicate,        // It is collective, and makes a handle with the same members.
  split,            // It is collective, and makes a communicator of some of the members.
  join_groups,      // It is collective, and makes an intercommunicator with another group.
  make_from_group,  // It makes a communicator, and only the new members call it.
  free,
  collective_free,
};

// A call takes a handle by value, except the one that it makes or frees.
enum class HandleKind : unsigned char { none, comm, file, window };

struct alignas(8) CallPlan {
  Action action = Action::other;
  HandleKind given_kind = HandleKind::none;
  unsigned char given = 0;
  HandleKind made_kind = HandleKind::none;
  unsigned char made = 0;
  unsigned char root = 0;     // It is 0 if the call has no root.
  unsigned char strings = 0;  // Fortran passes their lengths after the error code.
  bool makes_request = false;
};

inline CallPlan plan_of_collective(std::string_view name, Role role, std::size_t c_size,
                                   bool is_persistent) {
  CallPlan plan{Action::collective, HandleKind::comm};
  plan.makes_request = is_persistent || name.front() == 'I';
  plan.given = static_cast<unsigned char>(c_size - (is_persistent        ? 3
                                                    : plan.makes_request ? 2
                                                                         : 1));
  if (role == Role::broadcast || role == Role::reduce ||
      (role >= Role::gather && role <= Role::scatter_v))
    plan.root = static_cast<unsigned char>(plan.given - 1);
  return plan;
}

// `name` is the call's name in C, and `c_size` is its number of arguments there.
inline CallPlan plan_of(std::string_view name, Role role, std::size_t c_size, bool is_persistent) {
  using A = Action;
  constexpr HandleKind none = HandleKind::none;
  constexpr HandleKind comm = HandleKind::comm;
  constexpr HandleKind file = HandleKind::file;
  constexpr HandleKind window = HandleKind::window;
  struct Row {
    std::string_view names;
    CallPlan plan;
  };
  // clang-format off
  static constexpr Row rows[] = {  // NOLINT(modernize-avoid-c-arrays): counts its own rows
    {"Mprobe", {A::matching_probe}},
    {"Iprobe", {A::poll_probe}},
    {"Improbe", {A::poll_matching_probe}},
    {"Test|Testall|Testany|Testsome", {A::poll_requests}},
    {"Request_get_status", {A::poll_status}},
    {"Request_get_status_all|Request_get_status_any|Request_get_status_some|Win_test|Parrived", {A::poll_other}},
    {"Cancel", {A::cancel}},
    {"Comm_dup", {A::duplicate, comm, 0, comm, 1}},
    {"Comm_dup_with_info", {A::duplicate, comm, 0, comm, 2}},
    {"Comm_idup", {A::duplicate, comm, 0, comm, 1, 0, 0, true}},
    {"Comm_idup_with_info", {A::duplicate, comm, 0, comm, 2, 0, 0, true}},
    {"Comm_create|Cart_sub|Intercomm_merge", {A::split, comm, 0, comm, 2}},
    {"Comm_split", {A::split, comm, 0, comm, 3}},
    {"Comm_split_type", {A::split, comm, 0, comm, 4}},
    {"Cart_create|Graph_create", {A::split, comm, 0, comm, 5}},
    {"Dist_graph_create", {A::split, comm, 0, comm, 8}},
    {"Dist_graph_create_adjacent", {A::split, comm, 0, comm, 9}},
    {"Intercomm_create", {A::join_groups, comm, 0, comm, 5}},
    {"Comm_create_group", {A::make_from_group, comm, 0, comm, 3}},
    {"Comm_create_from_group", {A::make_from_group, none, 0, comm, 4, 0, 1}},
    {"Intercomm_create_from_groups", {A::make_from_group, none, 0, comm, 7, 0, 1}},
    {"Comm_free|Comm_disconnect", {A::free, comm}},
    {"Win_create", {A::duplicate, comm, 4, window, 5}},
    {"Win_allocate|Win_allocate_shared", {A::duplicate, comm, 3, window, 5}},
    {"Win_create_dynamic", {A::duplicate, comm, 1, window, 2}},
    {"Win_fence", {A::collective, window, 1}},
    {"Win_free", {A::collective_free, window}},
    {"File_open", {A::duplicate, comm, 0, file, 4, 0, 1}},
    {"File_close", {A::collective_free, file}},
    {"File_set_view", {A::collective, file, 0, none, 0, 0, 1}},
    {"File_set_size|File_preallocate|File_set_info|File_set_atomicity|File_sync|File_seek_shared|"
     "File_read_all|File_read_at_all|File_read_ordered|File_read_all_begin|File_read_at_all_begin|"
     "File_read_ordered_begin|File_write_all|File_write_at_all|File_write_ordered|"
     "File_write_all_begin|File_write_at_all_begin|File_write_ordered_begin", {A::collective, file}},
    {"File_iread_all|File_iread_at_all|File_iwrite_all|File_iwrite_at_all", {A::collective, file, 0, none, 0, 0, 0, true}},
    {"File_iread|File_iread_at|File_iread_shared|File_iwrite|File_iwrite_at|File_iwrite_shared|Rput|Rget|"
     "Raccumulate|Rget_accumulate|Imrecv|Psend_init|Precv_init|Buffer_iflush|Comm_iflush_buffer|"
     "Session_iflush_buffer", {A::other, none, 0, none, 0, 0, 0, true}},
  };
  // clang-format on
  name.remove_prefix(std::string_view{"MPI_"}.size());
  if (name.substr(name.size() - 2) == "_c") name.remove_suffix(2);
  for (const Row& row : rows) {
    if (is_one_of(name, row.names)) return row.plan;
  }
  if (role >= Role::barrier) return plan_of_collective(name, role, c_size, is_persistent);
  const bool is_point_to_point = role > Role::none && role <= Role::free_request;
  return {is_point_to_point && role != Role::receive_matched ? A::by_role : A::other};
}

}  // namespace ranklap::detail
