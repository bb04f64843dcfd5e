// This is ranklap._native, the compiled part of the Python package. It is linked with the runtime,
// and keeps to Python's stable ABI, so that one build serves Python 3.10 and later.
#include "communicators.hpp"
#include "managers.hpp"
#include "regions.hpp"

#include <csignal>
#include <utility>

#include <ranklap/runtime/client/metadata.hpp>
#include <ranklap/runtime/client/process.hpp>

namespace ranklap::detail::python {
namespace {

PyObject* count(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t given) {
  if (!has_arguments("count", given, 2)) return nullptr;
  const TextArgument name{arguments[0], "a counter's name"};
  if (!name) return nullptr;
  const double amount = PyFloat_AsDouble(arguments[1]);
  if (bits_of(amount) == bits_of(-1) && PyErr_Occurred() != nullptr) return nullptr;
  add_count(name.text(), amount);
  return none();
}

PyObject* set_metadata(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t given) {
  if (!has_arguments("set_metadata", given, 2)) return nullptr;
  const TextArgument key{arguments[0], "a metadata key"};
  if (!key) return nullptr;
  if (PyFloat_Check(arguments[1])) {  // Python's own formatting would raise a floating-point flag.
    metadata(key.text(), PyFloat_AsDouble(arguments[1]));
    return none();
  }
  const TextArgument value{arguments[1], "a metadata value"};
  if (!value) return nullptr;
  metadata(key.text(), value.text());
  return none();
}

PyObject* report_workers(PyObject* /*module*/, PyObject* /*no_arguments*/) {
  static bool is_reported = false;
  if (client::call(&RuntimeTable::is_started) && !std::exchange(is_reported, true)) {
    client::note_problem(problem::worker_processes,
                         "multiprocessing started other processes, whose regions are not recorded. "
                         "Put a region around the call that waits for them.");
  }
  return none();
}

PyObject* report_before_sigint(PyObject* /*module*/, PyObject* /*no_arguments*/) {
  Py_AtExit([] { client::call(&RuntimeTable::end_without_exit, 128 + SIGINT); });
  return none();
}

PyMethodDef functions[] = {
    {"region", new_region, METH_O,
     "region($module, name, /)\n--\n\nTimes a `with` block under that name."},
    {"iteration", as_method(new_iteration), METH_FASTCALL,
     "iteration($module, name, index, /)\n--\n\nTimes a `with` block as one iteration of a loop."},
    {"count", as_method(count), METH_FASTCALL,
     "count($module, name, n, /)\n--\n\nAdds n to a counter of the innermost open region."},
    {"close_regions_inside", close_regions_inside, METH_O, nullptr},
    {"set_metadata", as_method(set_metadata), METH_FASTCALL, nullptr},
    {"new_manager", new_manager, METH_O, nullptr},
    {"new_mpi_manager", new_mpi_manager, METH_VARARGS, nullptr},
    {"environment_manager", environment_manager, METH_NOARGS, nullptr},
    {"add_channels", as_method(add_channels), METH_FASTCALL, nullptr},
    {"start_manager", call_method<&ChannelManager::start>, METH_O, nullptr},
    {"stop_manager", call_method<&ChannelManager::stop>, METH_O, nullptr},
    {"flush_manager", call_method<&ChannelManager::flush>, METH_O, nullptr},
    {"flush_manager_collectively", flush_manager_collectively, METH_O, nullptr},
    {"is_manager_empty", is_manager_empty, METH_O, nullptr},
    {"report_workers", report_workers, METH_NOARGS, nullptr},
    {"report_before_sigint", report_before_sigint, METH_NOARGS, nullptr},
    {}};

PyModuleDef definition{
    PyModuleDef_HEAD_INIT, "ranklap._native", nullptr, -1, functions, {}, {}, {}, {}};

PyObject* make_module() {
  // Python loads every module privately. The annotations of other modules find the runtime by
  // name, so this one's symbols are made global. It exports only ranklap_*_v1.
  if (dlopen(file_holding(&definition), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) == nullptr)
    return PyErr_Format(PyExc_ImportError, "ranklap cannot share its runtime: %s", dlerror());
  PyObject* module = PyModule_Create(&definition);
  if (module != nullptr && add_region_type(module) &&
      PyModule_AddStringConstant(module, "version", RANKLAP_PYTHON_VERSION) == 0) {
    return module;
  }
  Py_XDECREF(module);
  return nullptr;
}

}  // namespace
}  // namespace ranklap::detail::python

PyMODINIT_FUNC PyInit__native() { return ranklap::detail::python::make_module(); }
