// Many programs include this and use only the annotations. The class itself is absent: it is left
// incomplete, so that any use of it does not compile.
#pragma once

#include "cali.h"

namespace cali {
class Caliper;
}
