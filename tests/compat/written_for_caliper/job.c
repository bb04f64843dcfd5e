// It makes only MPI calls that libcaliper wraps, so nothing else keeps MPI on the link line.
// usage: job [CONFIG]
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <mpi.h>

int main(int argc, char** argv) {
  cali_ConfigManager manager;
  MPI_Init(&argc, &argv);
  cali_ConfigManager_new(&manager);
  cali_ConfigManager_add(&manager, argc > 1 ? argv[1] : "");
  cali_ConfigManager_start(&manager);
  CALI_WRAP_STATEMENT("wait", MPI_Barrier(MPI_COMM_WORLD));
  cali_ConfigManager_flush(&manager);
  cali_ConfigManager_delete(&manager);
  return MPI_Finalize();
}
