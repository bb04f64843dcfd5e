#include <caliper/cali-manager.h>
#include <caliper/cali.h>

void annotated(void);

int main(void) {
  cali_ConfigManager manager;
  cali_ConfigManager_new(&manager);
  cali_ConfigManager_add(&manager, "runtime-profile(output=own.json)");
  cali_ConfigManager_start(&manager);
  CALI_WRAP_STATEMENT("main", annotated());
  cali_ConfigManager_flush(&manager);
  cali_ConfigManager_delete(&manager);
  return 0;
}
