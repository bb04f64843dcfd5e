// Implements metadata, managers and communicator binding for C and Fortran.
#include <ranklap/ranklap.h>
#include <ranklap/runtime/client/process.hpp>

#include <map>
#include <memory>
#include <string>

#include <ranklap/ranklap.hpp>
#include <ranklap/system/mutex.hpp>
#ifdef RANKLAP_DETAIL_C_HAS_MPI
#include <ranklap/mpi.hpp>
#include <ranklap/mpi/fortran_handles.hpp>
#endif

namespace ranklap {
class MpiChannelManager;
}

struct ranklap_channel_manager {
  ranklap::ChannelManager& channels;
  ranklap::MpiChannelManager* collective = nullptr;  // `channels`, if that is an MPI manager
  std::shared_ptr<void> owner{};                     // null if the runtime owns the manager
  std::string message{};
};

namespace {

using ranklap::detail::guarded;
using ranklap::detail::result_of;

// Returns the one handle of a manager that the runtime owns. The handle is never freed.
ranklap_channel_manager* permanent_handle(ranklap::ChannelManager& channels,
                                          ranklap::MpiChannelManager* collective) {
  return result_of([&]() -> ranklap_channel_manager* {
    const auto process = ranklap::detail::client::process_info();
    if (!process || process->is_forked_child) return nullptr;
    static ranklap::detail::Mutex mutex;
    const ranklap::detail::Lock lock{mutex};
    static auto& handles = *new std::map<const void*, ranklap_channel_manager>;
    return &handles.emplace(&channels, ranklap_channel_manager{channels, collective}).first->second;
  });
}

}  // namespace

void ranklap_metadata(const char* key, const char* value) { ranklap::metadata(key, value); }
void ranklap_metadata_int(const char* key, int64_t value) { ranklap::metadata(key, value); }
void ranklap_metadata_double(const char* key, double value) { ranklap::metadata(key, value); }

// The Fortran module calls this for a default real, so that 0.1 is not shown as 0.100000001490116.
extern "C" void ranklap_detail_metadata_float(const char* key, float value) {
  ranklap::metadata(key, value);
}

ranklap_channel_manager* ranklap_channel_manager_new(const char* name) {
  return result_of([&] {
    const auto channels = std::make_shared<ranklap::ChannelManager>(name);
    return new ranklap_channel_manager{*channels, nullptr, channels};
  });
}

ranklap_channel_manager* ranklap_environment() {
  return permanent_handle(ranklap::environment(), nullptr);
}

void ranklap_channel_manager_delete(ranklap_channel_manager* manager) {
  if (manager != nullptr && manager->owner != nullptr) delete manager;
}

bool ranklap_channel_manager_add(ranklap_channel_manager* manager, const char* config,
                                 const char** message) {
  if (message != nullptr) *message = "";
  if (manager == nullptr) return true;
  bool valid = false;
  guarded([&] {
    const ranklap::Status status = manager->channels.add(config);
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it prints itself unless read
    const ranklap::Status copy = status;
    valid = static_cast<bool>(status);
    if (message == nullptr) return;
    manager->message = copy.message();
    *message = manager->message.c_str();
  });
  return valid;
}

void ranklap_channel_manager_start(ranklap_channel_manager* manager) {
  if (manager != nullptr) manager->channels.start();
}

void ranklap_channel_manager_stop(ranklap_channel_manager* manager) {
  if (manager != nullptr) manager->channels.stop();
}

bool ranklap_channel_manager_empty(const ranklap_channel_manager* manager) {
  return manager == nullptr || manager->channels.empty();
}

void ranklap_channel_manager_flush(ranklap_channel_manager* manager) {
  if (manager != nullptr) manager->channels.flush();
}

#ifdef RANKLAP_DETAIL_C_HAS_MPI

ranklap_channel_manager* ranklap_bind_communicator(MPI_Comm comm, const char* name) {
  ranklap::MpiChannelManager& channels = ranklap::bind_communicator(comm, name);
  return permanent_handle(channels, &channels);
}

ranklap_channel_manager* ranklap_mpi_channel_manager_new(MPI_Comm comm, const char* name) {
  return result_of([&] {
    const auto channels = std::make_shared<ranklap::MpiChannelManager>(comm, name);
    return new ranklap_channel_manager{*channels, channels.get(), channels};
  });
}

void ranklap_channel_manager_collective_flush(ranklap_channel_manager* manager) {
  if (manager != nullptr && manager->collective != nullptr) {
    manager->collective->collective_flush();
  } else {
    ranklap_channel_manager_flush(manager);
  }
}

namespace {

// Converts a Fortran communicator. MPI_Comm_f2c aborts unless MPI is running, so otherwise this
// returns MPI_COMM_SELF. Set-up then warns that it cannot use MPI, and ignores the communicator.
MPI_Comm from_fortran(int64_t comm) {
  using namespace ranklap::detail;
  const bool may_call_mpi =
      find_runtime() != nullptr && client::call(&RuntimeTable::check_mpi, &mpi::table) == nullptr;
  return may_call_mpi ? mpi::comm_from_fortran(static_cast<mpi::FortranInt>(comm)) : MPI_COMM_SELF;
}

}  // namespace

// The Fortran module calls these.
extern "C" {

ranklap_channel_manager* ranklap_detail_bind_fortran(int64_t comm, const char* name) {
  return ranklap_bind_communicator(from_fortran(comm), name);
}

ranklap_channel_manager* ranklap_detail_mpi_manager_fortran(int64_t comm, const char* name) {
  return ranklap_mpi_channel_manager_new(from_fortran(comm), name);
}

}  // extern "C"

#endif
