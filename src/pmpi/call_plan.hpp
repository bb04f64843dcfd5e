// A CallPlan says what an MPI call does, and names the arguments that the wrappers read. Each row
// of sources/mpi_calls.hpp refers to one of the plans in this file.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>

#include <ranklap/base/release.hpp>

namespace ranklap::detail {

// The order matters: ranges of these are treated alike.
enum class Action : unsigned char {
  init,
  finalize,
  begin_session,
  end_session,
  abort,
  get_handler,
  set_handler,
  call_handler,
  other,  // waits for nobody that the wrappers know
  one_sided,
  partitioned,
  receive_matched,
  message,  // sends if it has a `dest`, and receives if it has a `source`
  probe,
  matching_probe,
  start,
  complete,
  get_status,
  cancel,
  free_request,
  collective,       // moves one block of each rank's
  all_to_all,       // moves a block for each rank
  to_neighbors,     // moves a block for each neighbour
  synchronise,      // a collective on a file or a window
  duplicate,        // a collective that makes a handle with the same members
  split,            // a collective that makes a communicator of some of the members
  join_groups,      // a collective that makes an intercommunicator with another group
  make_from_group,  // makes a communicator, and only the new members call it
  collective_free,
  free,
};

enum class Direction : unsigned char { send, receive };

namespace calls {

// How many blocks of data a call sends, or receives.
enum Blocks : unsigned char {
  no_blocks,
  one,  // of several `counts`, the rank's own
  one_except_on_rank_0,
  per_peer,
  per_member,  // of the rank's own group, on an intercommunicator
  per_neighbor,
};

enum Argument : unsigned char {
  _,       // one that the wrappers do not read
  string,  // Fortran passes its length after the error code
  buffer,  // these six describe data
  count,
  counts,  // one for each rank or neighbour
  places,
  type,
  types,
  root_count,  // these three take the place of the above on the root
  root_counts,
  root_type,
  root,
  operation,
  dest,
  tag,
  source,
  receive_tag,
  comm,
  file,
  window,
  group,
  message,
  session,
  level,
  code,
  request_count,  // without it, `requests` has one
  requests,
  flag,
  index_count,  // without it, `indices` has one
  indices,
  status,
  statuses,  // one for each request
};

}  // namespace calls

using Arg = calls::Argument;
using calls::Blocks;

// A new request is a call's last argument in C. A new handle is the last but for that request.
class CallPlan {
 public:
  // `arguments` are the call's leading ones, in MPI's order.
  constexpr CallPlan(Action what, std::initializer_list<Arg> arguments = {}, Arg handle = Arg::_)
      : action(what), makes(handle) {
    unsigned char number = 0;
    for (const Arg argument : arguments) numbers_[argument] = ++number;
  }

  // These three give the plans of calls such as MPI_Irecv, MPI_Recv_init and MPI_Iprobe.
  constexpr CallPlan posted() const {
    CallPlan plan = *this;
    plan.makes_request = true;
    plan.numbers_[Arg::status] = 0;
    return plan;
  }
  constexpr CallPlan persistent() const {
    CallPlan plan = posted();
    plan.is_persistent = true;
    return plan;
  }
  constexpr CallPlan polling() const {
    CallPlan plan = *this;
    plan.is_poll = true;
    return plan;
  }

  // These two name the arguments of the data in each direction, whichever rank has it.
  constexpr CallPlan sends(Blocks blocks, std::initializer_list<Arg> arguments) const {
    return moves(Direction::send, blocks, arguments);
  }
  constexpr CallPlan receives(Blocks blocks, std::initializer_list<Arg> arguments) const {
    return moves(Direction::receive, blocks, arguments);
  }

  // Returns the plan in which the names of data stand for that of one direction.
  constexpr CallPlan part(Direction direction) const {
    CallPlan plan = *this;
    const Data& data = data_[static_cast<std::size_t>(direction)];
    for (std::size_t i = 0; i < data.numbers.size(); ++i)
      plan.numbers_[Arg::buffer + i] = data.numbers[i];
    return plan;
  }
  constexpr Blocks blocks(Direction direction) const {
    return data_[static_cast<std::size_t>(direction)].blocks;
  }
  constexpr bool moves_data() const {
    return data_[0].blocks != Blocks::no_blocks || data_[1].blocks != Blocks::no_blocks;
  }
  constexpr bool is_from_root() const {
    return has(Arg::root) && !has(Arg::operation) && blocks(Direction::receive) == Blocks::one;
  }

  constexpr bool has(Arg argument) const { return numbers_[argument] != 0; }
  constexpr std::size_t position(Arg argument) const { return numbers_[argument] - std::size_t{1}; }

  constexpr bool begins_or_ends_mpi() const { return action < Action::other; }
  constexpr bool matters_to_verdict() const { return action >= Action::message; }
  constexpr bool frees_handle() const { return action >= Action::collective_free; }

  // Returns the communicator, file or window that the call works on, or `_`.
  constexpr Arg handle() const {
    if (has(Arg::comm)) return Arg::comm;
    if (has(Arg::file)) return Arg::file;
    return has(Arg::window) ? Arg::window : Arg::_;
  }

  Action action;
  Arg makes;  // the kind of the new handle
  bool makes_request = false;
  bool is_persistent = false;
  bool is_poll = false;

 private:
  struct Data {
    Blocks blocks = Blocks::no_blocks;
    std::array<unsigned char, Arg::types - Arg::buffer + 1> numbers{};
  };

  constexpr CallPlan moves(Direction direction, Blocks blocks,
                           std::initializer_list<Arg> arguments) const {
    CallPlan plan = *this;
    const CallPlan named{action, arguments};
    Data& data = plan.data_[static_cast<std::size_t>(direction)];
    data.blocks = blocks;
    for (std::size_t i = 0; i < data.numbers.size(); ++i)
      data.numbers[i] = named.numbers_[Arg::buffer + i];
    return plan;
  }

  std::array<unsigned char, Arg::statuses + 1> numbers_{};  // from 1; 0 if the call lacks it
  std::array<Data, 2> data_{};
};

namespace calls {

// clang-format off
inline constexpr CallPlan
  none{Action::other},
  init{Action::init},
  finalize{Action::finalize},
  abort{Action::abort, {comm, code}},
  get_handler{Action::get_handler, {comm}},
  set_handler{Action::set_handler, {comm}},
  call_handler{Action::call_handler, {comm}},
  begin_session{Action::begin_session, {_, _, session}},
  end_session{Action::end_session, {session}},
  pcontrol{Action::other, {level}},

  send = CallPlan{Action::message, {_, count, type, dest, tag, comm}}
    .sends(one, {buffer, count, type}),
  receive = CallPlan{Action::message, {_, _, _, source, receive_tag, comm, status}}
    .receives(one, {buffer, count, type}),
  exchange = CallPlan{Action::message, {_, count, type, dest, tag, _, _, _, source, receive_tag, comm, status}}
    .sends(one, {buffer, count, type}).receives(one, {_, _, _, _, _, buffer, count, type}),
  exchange_in_place = CallPlan{Action::message, {_, count, type, dest, tag, source, receive_tag, comm, status}}
    .sends(one, {buffer, count, type}).receives(one, {buffer, count, type}),
  partitioned{Action::partitioned},
  probe{Action::probe, {source, receive_tag, comm}},
  try_probe{Action::probe, {source, receive_tag, comm, flag}},
  match{Action::matching_probe, {source, receive_tag, comm, message, status}},
  try_match{Action::matching_probe, {source, receive_tag, comm, flag, message, status}},
  receive_matched = CallPlan{Action::receive_matched, {_, _, _, message, status}}
    .receives(one, {buffer, count, type}),
  put{Action::one_sided, {_, count, type, dest}},
  get{Action::one_sided, {_, count, type, source}},
  get_accumulate{Action::one_sided, {_, _, _, _, count, type, source}},

  start{Action::start, {requests}},
  start_all{Action::start, {request_count, requests}},
  wait{Action::complete, {requests, status}},
  wait_all{Action::complete, {request_count, requests, statuses}},
  wait_any{Action::complete, {request_count, requests, indices, status}},
  wait_some{Action::complete, {request_count, requests, index_count, indices, statuses}},
  test{Action::complete, {requests, flag, status}},
  test_all{Action::complete, {request_count, requests, flag, statuses}},
  test_any{Action::complete, {request_count, requests, indices, flag, status}},
  get_status{Action::get_status, {requests, flag}},
  cancel{Action::cancel, {requests}},
  free_request{Action::free_request, {requests}},

  // MPI_IN_PLACE makes MPI ignore the send arguments, so the first list names the receive arguments
  // wherever they give the same size.
  barrier{Action::collective, {comm}},
  broadcast = CallPlan{Action::collective, {_, count, type, root, comm}}
    .sends(one, {buffer, count, type}).receives(one, {buffer, count, type}),
  reduce = CallPlan{Action::collective, {_, _, count, type, operation, root, comm}}
    .sends(one, {buffer, _, count, type}).receives(one, {_, buffer, count, type}),
  reduce_all = CallPlan{Action::collective, {_, _, count, type, operation, comm}}
    .sends(one, {buffer, _, count, type}).receives(one, {_, buffer, count, type}),
  exclusive_scan = reduce_all.receives(one_except_on_rank_0, {_, buffer, count, type}),
  reduce_blocks = reduce_all.sends(per_member, {buffer, _, count, type}),
  reduce_scatter = CallPlan{Action::collective, {_, _, counts, type, operation, comm}}
    .sends(per_member, {buffer, _, counts, type}).receives(one, {_, buffer, counts, type}),
  gather = CallPlan{Action::collective, {_, count, type, _, root_count, root_type, root, comm}}
    .sends(one, {buffer, count, type}).receives(per_peer, {_, _, _, buffer, count, type}),
  gather_v = CallPlan{Action::collective, {_, count, type, _, root_counts, _, root_type, root, comm}}
    .sends(one, {buffer, count, type}).receives(per_peer, {_, _, _, buffer, counts, places, type}),
  scatter = CallPlan{Action::collective, {_, root_count, root_type, _, count, type, root, comm}}
    .sends(per_peer, {buffer, count, type}).receives(one, {_, _, _, buffer, count, type}),
  scatter_v = CallPlan{Action::collective, {_, root_counts, _, root_type, _, count, type, root, comm}}
    .sends(per_peer, {buffer, counts, places, type}).receives(one, {_, _, _, _, buffer, count, type}),
  gather_all = CallPlan{Action::collective, {_, _, _, _, count, type, comm}}
    .sends(one, {buffer, count, type}).receives(per_peer, {_, _, _, buffer, count, type}),
  gather_all_v = CallPlan{Action::collective, {_, _, _, _, counts, _, type, comm}}
    .sends(one, {buffer, count, type}).receives(per_peer, {_, _, _, buffer, counts, places, type}),
  all_to_all = CallPlan{Action::all_to_all, {_, _, _, _, count, type, comm}}
    .sends(per_peer, {buffer, count, type}).receives(per_peer, {_, _, _, buffer, count, type}),
  all_to_all_v = CallPlan{Action::all_to_all, {_, _, _, _, _, counts, _, type, comm}}
    .sends(per_peer, {buffer, counts, places, type}).receives(per_peer, {_, _, _, _, buffer, counts, places, type}),
  all_to_all_w = CallPlan{Action::all_to_all, {_, _, _, _, _, counts, _, types, comm}}
    .sends(per_peer, {buffer, counts, places, types}).receives(per_peer, {_, _, _, _, buffer, counts, places, types}),
  neighbor_gather = CallPlan{Action::collective, {_, count, type, _, _, _, comm}}
    .sends(one, {buffer, count, type}).receives(per_neighbor, {_, _, _, buffer, count, type}),
  neighbor_gather_v = CallPlan{Action::collective, {_, count, type, _, _, _, _, comm}}
    .sends(one, {buffer, count, type}).receives(per_neighbor, {_, _, _, buffer, counts, places, type}),
  neighbor_all = CallPlan{Action::to_neighbors, {_, count, type, _, _, _, comm}}
    .sends(per_neighbor, {buffer, count, type}).receives(per_neighbor, {_, _, _, buffer, count, type}),
  neighbor_all_v = CallPlan{Action::to_neighbors, {_, counts, _, type, _, _, _, _, comm}}
    .sends(per_neighbor, {buffer, counts, places, type}).receives(per_neighbor, {_, _, _, _, buffer, counts, places, type}),
  neighbor_all_w = CallPlan{Action::to_neighbors, {_, counts, _, types, _, _, _, _, comm}}
    .sends(per_neighbor, {buffer, counts, places, types}).receives(per_neighbor, {_, _, _, _, buffer, counts, places, types}),

  duplicate{Action::duplicate, {comm}, comm},
  split{Action::split, {comm}, comm},
  join_groups{Action::join_groups, {comm, _, _, _, tag}, comm},
  make_in_comm{Action::make_from_group, {comm, group, tag}, comm},
  make_from_group{Action::make_from_group, {group, string}, comm},
  make_from_groups{Action::make_from_group, {_, _, _, _, string}, comm},
  free_comm{Action::free, {comm}},
  disconnect{Action::collective_free, {comm}},
  create_window{Action::duplicate, {_, _, _, _, comm}, window},
  allocate_window{Action::duplicate, {_, _, _, comm}, window},
  dynamic_window{Action::duplicate, {_, comm}, window},
  fence{Action::synchronise, {_, window}},
  free_window{Action::collective_free, {window}},
  open_file{Action::duplicate, {comm, string}, file},
  file_collective{Action::synchronise, {file}},
  set_view{Action::synchronise, {file, _, _, _, string}},
  close_file{Action::collective_free, {file}};
// clang-format on

}  // namespace calls
}  // namespace ranklap::detail
