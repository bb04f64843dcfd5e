// The C part of the job that river.f90 describes.
#include <mpi.h>
#include <ranklap/ranklap.h>

enum { glacier_color = 1, days = 10, cells = 200000 };

// Returns the melt water.
static double melt(double* ice, int day) {
  RANKLAP_FUNCTION();
  const double depth = 1e-5 * day;
  double water = 0;
  for (int cell = 0; cell < cells; ++cell) {
    const double melted = ice[cell] < depth ? ice[cell] : depth;
    ice[cell] -= melted;
    water += melted;
  }
  return water;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, glacier_color, 0, &comm);
  ranklap_bind_communicator(comm, "glacier");
  ranklap_metadata_int("cells", cells);

  static double ice[cells];
  for (int cell = 0; cell < cells; ++cell) ice[cell] = 1;

  for (int day = 1; day <= days; ++day) {
    RANKLAP_ITERATION("day", day);
    double water = melt(ice, day);

    ranklap_begin_region("couple");
    MPI_Allreduce(MPI_IN_PLACE, &water, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    ranklap_end_region("couple");
  }

  MPI_Comm_free(&comm);
  MPI_Finalize();
  return 0;
}
