// Makes managers for mpi4py's communicators. The module is compiled for one family of MPIs but is
// linked with none. It calls the library that mpi4py has loaded, and so never brings in a second.
#pragma once

#include "arguments.hpp"

#ifdef RANKLAP_PYTHON_HAS_MPI
#include "../../tools/preload/late_mpi.hpp"
#include "../../tools/preload/mpi_family.hpp"

#include <ranklap/mpi/transport.hpp>
#include <ranklap/runtime/client/process.hpp>
#endif

#include "managers.hpp"

namespace ranklap::detail::python {

inline void report_mpi_mismatch(std::string_view cause) {
  client::announce_problem(
      problem::mpi_mismatch,
      concat({cause,
              ", so each rank reports alone. Install ranklap again with mpi4py's MPI: "
              "CMAKE_ARGS=-DMPI_CXX_COMPILER=/path/to/mpicxx pip install ."}));
}

// Returns the functions of the MPI that mpi4py's module has loaded, or null if they do not fit.
inline const MpiTable* find_mpi([[maybe_unused]] const char* mpi4py_file) {
#ifdef RANKLAP_PYTHON_HAS_MPI
  // Python loads a module and its libraries privately. This lets their symbols be found by name.
  if (dlopen(mpi4py_file, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) == nullptr) dlerror();
  const std::string_view family = pmpi::family_of(pmpi::find_get_version());
  if (family == pmpi::built_for) return &mpi::table;
  report_mpi_mismatch(
      concat({"the Python package was built for ", pmpi::built_for, ", and mpi4py uses ", family}));
#else
  report_mpi_mismatch("the Python package was built without MPI");
#endif
  return nullptr;
}

// The arguments are the file of mpi4py's module, the communicator's handle (None for
// MPI_COMM_NULL), the manager's name, and whether to bind the environment's channels.
inline PyObject* new_mpi_manager(PyObject* /*module*/, PyObject* arguments) {
  const char* mpi4py_file = nullptr;
  PyObject* handle = nullptr;
  PyObject* name_object = nullptr;
  int binds = 0;
  if (PyArg_ParseTuple(arguments, "yOOp", &mpi4py_file, &handle, &name_object, &binds) == 0)
    return nullptr;
  const TextArgument name{name_object, "a manager's name"};
  if (!name) return nullptr;
  if (handle == Py_None) return permanent_capsule(nullptr);
  const auto comm = static_cast<CommHandle>(PyLong_AsUnsignedLongLongMask(handle));
  if (PyErr_Occurred() != nullptr) return nullptr;

  static const MpiTable* const mpi = result_of([&] { return find_mpi(mpi4py_file); });
  if (mpi == nullptr)
    return binds != 0 ? environment_manager(nullptr, nullptr) : new_manager(nullptr, name_object);
  const auto set_up =
      binds != 0 ? &RuntimeTable::bind_communicator : &RuntimeTable::new_mpi_manager;
  Manager* manager = nullptr;
  without_interpreter_lock(
      [&] { manager = client::call(set_up, mpi, comm, to_text(name.text())); });
  return binds != 0 ? permanent_capsule(manager) : new_capsule(manager);
}

}  // namespace ranklap::detail::python
