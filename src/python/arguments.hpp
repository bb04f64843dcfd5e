// Converts the arguments of the Python module's functions. A conversion that fails has set a Python
// exception, and its caller then returns null.
#pragma once

#include <Python.h>

#include <cstddef>
#include <string_view>

#include <ranklap/base/release.hpp>

namespace ranklap::detail::python {

// Returns whether a function got as many arguments as it takes.
inline bool has_arguments(const char* function, Py_ssize_t given, Py_ssize_t expected) {
  if (given == expected) return true;
  PyErr_Format(PyExc_TypeError, "%s() takes exactly %zd arguments (%zd given)", function, expected,
               given);
  return false;
}

// Sets `text` to a str's UTF-8. Returns a new reference to the object that owns those bytes.
inline PyObject* read_text(PyObject* object, const char* what, std::string_view& text) {
  if (!PyUnicode_Check(object)) {
    return PyErr_Format(PyExc_TypeError, "%s must be a str, not %R", what, Py_TYPE(object));
  }
  Py_ssize_t size = 0;
  if (const char* utf8 = PyUnicode_AsUTF8AndSize(object, &size)) {
    text = {utf8, static_cast<std::size_t>(size)};
    Py_INCREF(object);
    return object;
  }
  // A file name that is not UTF-8 has lone surrogates in Python. It must not fail the program.
  PyErr_Clear();
  PyObject* escaped = PyUnicode_AsEncodedString(object, "utf-8", "backslashreplace");
  if (escaped != nullptr)
    text = {PyBytes_AsString(escaped), static_cast<std::size_t>(PyBytes_Size(escaped))};
  return escaped;
}

// A TextArgument holds a str's UTF-8 for the length of a call. It is false if that failed.
class TextArgument {
 public:
  TextArgument(PyObject* object, const char* what) : owner_(read_text(object, what, text_)) {}
  TextArgument(const TextArgument&) = delete;
  TextArgument& operator=(const TextArgument&) = delete;
  ~TextArgument() { Py_XDECREF(owner_); }

  explicit operator bool() const { return owner_ != nullptr; }
  std::string_view text() const { return text_; }

 private:
  std::string_view text_;
  PyObject* owner_;
};

// Py_RETURN_NONE takes no reference from Python 3.12 on, so a build with it would crash 3.11.
inline PyObject* none() {
  Py_INCREF(Py_None);
  return Py_None;
}

// PyMethodDef stores every kind of function under one type, and its flags tell the real one.
template <class Function>
PyCFunction as_method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

}  // namespace ranklap::detail::python
