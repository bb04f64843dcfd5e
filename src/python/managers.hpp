// Gives Python the runtime's managers, each as a capsule. ranklap/_managers.py has the classes.
#pragma once

#include "arguments.hpp"

#include <map>
#include <string>
#include <vector>

#include <ranklap/runtime/client/channel_manager.hpp>
#include <ranklap/runtime/client/process.hpp>
#include <ranklap/system/mutex.hpp>

namespace ranklap::detail::python {

struct ManagerObject {
  Manager* manager;  // null for one that does nothing
  ChannelManager channels{ManagerHandle{manager}};
  Mutex mutex{};  // Only one thread at a time may use a manager, and Python's may all try.
};

inline constexpr const char* manager_capsule_name = "ranklap.manager";

inline ManagerObject* manager_of(PyObject* capsule) {
  return static_cast<ManagerObject*>(PyCapsule_GetPointer(capsule, manager_capsule_name));
}

inline PyObject* new_capsule(Manager* manager) {
  auto* object = new (std::nothrow) ManagerObject{manager};
  if (object == nullptr) return PyErr_NoMemory();
  PyObject* capsule =
      PyCapsule_New(object, manager_capsule_name, [](PyObject* self) { delete manager_of(self); });
  if (capsule == nullptr) delete object;
  return capsule;
}

// Returns the one capsule of the environment's manager, or of a bound one.
inline PyObject* permanent_capsule(Manager* manager) {
  static auto& capsules = *new std::map<Manager*, PyObject*>;
  PyObject** known = nullptr;
  if (!guarded([&] { known = &capsules[manager]; })) return PyErr_NoMemory();
  if (*known == nullptr) *known = new_capsule(manager);
  Py_XINCREF(*known);
  return *known;
}

// Runs `work`, which may wait for a file system or for other ranks, while Python's threads go on.
template <class Work>
void without_interpreter_lock(const Work& work) {
  PyThreadState* const state = PyEval_SaveThread();
  work();
  PyEval_RestoreThread(state);
}

// Runs `work` on the manager in a capsule, and returns None.
template <class Work>
PyObject* with_manager(PyObject* capsule, const Work& work) {
  ManagerObject* object = manager_of(capsule);
  if (object == nullptr) return nullptr;
  // In a forked child a manager does nothing, and a thread that is gone may hold its mutex.
  const std::optional<ProcessInfo> process = client::process_info();
  if (object->manager != nullptr && process && !process->is_forked_child) {
    without_interpreter_lock([&] {
      const Lock lock{object->mutex};
      work(*object);
    });
  }
  return none();
}

inline PyObject* new_manager(PyObject* /*module*/, PyObject* name_object) {
  const TextArgument name{name_object, "a manager's name"};
  if (!name) return nullptr;
  return new_capsule(client::call(&RuntimeTable::new_manager, to_text(name.text())));
}

inline PyObject* environment_manager(PyObject* /*module*/, PyObject* /*no_arguments*/) {
  return permanent_capsule(client::call(&RuntimeTable::environment));
}

// A mistake in the string is the same on every rank, so it raises an exception. An output that
// cannot be written is known to one rank only, so the unread Status prints that.
inline PyObject* add_channels(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  if (!has_arguments("add_channels", count, 2)) return nullptr;
  const TextArgument config{arguments[1], "a configuration"};
  if (!config) return nullptr;
  std::vector<std::string> mistakes;
  client::call(&RuntimeTable::check_config, to_text(config.text()), sink_into(mistakes));
  if (mistakes.empty()) {
    return with_manager(arguments[0],
                        [&](ManagerObject& object) { object.channels.add(config.text()); });
  }
  std::string message;
  guarded([&] {
    for (const std::string& mistake : mistakes)
      append(message, {message.empty() ? "" : "\n", printable(mistake)});
  });
  return PyErr_Format(PyExc_ValueError, "%s", message.c_str());
}

template <void (ChannelManager::*Method)() noexcept>
PyObject* call_method(PyObject* /*module*/, PyObject* capsule) {
  return with_manager(capsule, [](ManagerObject& object) { (object.channels.*Method)(); });
}

inline PyObject* flush_manager_collectively(PyObject* /*module*/, PyObject* capsule) {
  return with_manager(capsule, [](ManagerObject& object) {
    client::call(&RuntimeTable::flush_collectively, object.manager, nullptr);
  });
}

inline PyObject* is_manager_empty(PyObject* /*module*/, PyObject* capsule) {
  const ManagerObject* object = manager_of(capsule);
  return object == nullptr ? nullptr : PyBool_FromLong(object->channels.empty() ? 1 : 0);
}

}  // namespace ranklap::detail::python
