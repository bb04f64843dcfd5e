#include <caliper/cali.h>

__attribute__((visibility("default"))) void annotated(void) {
  CALI_MARK_FUNCTION_BEGIN;
  CALI_MARK_FUNCTION_END;
}
