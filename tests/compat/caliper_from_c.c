// The part of caliper_cases that is C99.
#include <caliper/cali-manager.h>
#include <caliper/cali-mpi.h>
#include <caliper/cali.h>

#include <stdio.h>

void from_c(const char* config);

static void careless_loop(void) {
  CALI_MARK_LOOP_BEGIN(steps, "steps");
  for (long step = 0; step < 10; ++step) {
    CALI_MARK_ITERATION_BEGIN(steps, step);
    CALI_WRAP_STATEMENT("remainder", const long remainder = step % 2);
    if (remainder == 1) continue;
    if (step == 4) break;
    CALI_MARK_ITERATION_END(steps);
  }
  CALI_MARK_LOOP_END(steps);
}

void from_c(const char* config) {
  cali_mpi_init();
  cali_ConfigManager manager;
  cali_ConfigManager_new(&manager);
  cali_ConfigManager_set_default_parameter(&manager, "output", "default.json");
  cali_ConfigManager_add(&manager, config);
  if (cali_ConfigManager_error(&manager)) {
    cali_SHROUD_array message;
    cali_ConfigManager_error_msg_bufferify(&manager, &message);
    puts(message.addr.ccharp);
    cali_SHROUD_memory_destructor(&message.cxx);
  }
  cali_ConfigManager_start(&manager);
  CALI_MARK_FUNCTION_BEGIN;
  careless_loop();
  CALI_MARK_BEGIN("after");
  CALI_MARK_END("after");
  CALI_MARK_FUNCTION_END;
  cali_ConfigManager_stop(&manager);
  careless_loop();
  cali_ConfigManager_flush(&manager);
  cali_ConfigManager_delete(&manager);
}
