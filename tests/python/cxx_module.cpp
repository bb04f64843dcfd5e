// A Python extension module with one function, which calls back into Python inside a region.
#include <Python.h>

#include <ranklap/annotate.hpp>

namespace {

PyObject* call_back(PyObject* /*module*/, PyObject* function) {
  RANKLAP_SCOPE("C++");
  return PyObject_CallNoArgs(function);
}

PyMethodDef functions[] = {{"call_back", call_back, METH_O, nullptr}, {}};
PyModuleDef definition{PyModuleDef_HEAD_INIT, "cxx_module", nullptr, -1, functions, {}, {}, {}, {}};

}  // namespace

PyMODINIT_FUNC PyInit_cxx_module() { return PyModule_Create(&definition); }
