// C++ between two layers of Fortran, for fortran_cases.
#include <ranklap/annotate.hpp>

extern "C" void in_cxx(void (*in_fortran)()) {
  RANKLAP_SCOPE("C++");
  in_fortran();
}
