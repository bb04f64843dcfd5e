// Writes a netCDF file through PnetCDF. With "grow" it then adds to the header again and again, so
// that ncmpi_enddef moves all data. With "reduce" or "alone" it is a healthy job that writes a
// record in every step, with or without an MPI call of its own.
#include <mpi.h>
#include <pnetcdf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { cells = 1024, records = 500 };

static double values[records][cells];
static int file, variable, rank;

static void check(int status) {
  if (status != NC_NOERR) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void write_records(int first, int count) {
  const MPI_Offset start[] = {first, (MPI_Offset)rank * cells}, size[] = {count, cells};
  check(ncmpi_put_vara_double_all(file, variable, start, size, values[0]));
}

static void add_attribute(int number) {
  char name[32];
  snprintf(name, sizeof(name), "history%d", number);
  check(ncmpi_redef(file));
  check(ncmpi_put_att_text(file, NC_GLOBAL, name, sizeof(values[0]), (const char*)values));
  check(ncmpi_enddef(file));  // at: enddef
}

int main(int count, char** words) {
  int ranks = 0, dimensions[2];
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  check(ncmpi_create(MPI_COMM_WORLD, "history.nc", NC_CLOBBER, MPI_INFO_NULL, &file));
  check(ncmpi_def_dim(file, "time", NC_UNLIMITED, &dimensions[0]));
  check(ncmpi_def_dim(file, "cell", (MPI_Offset)ranks * cells, &dimensions[1]));
  check(ncmpi_def_var(file, "rain", NC_DOUBLE, 2, dimensions, &variable));
  check(ncmpi_enddef(file));
  if (strcmp(words[1], "grow") == 0) {
    write_records(0, records);
    for (int number = 0;; ++number) add_attribute(number);
  }
  const int reduces = strcmp(words[1], "reduce") == 0;
  for (int step = 0; step < 100; ++step) {
    if (rank == 0) usleep(20000);
    if (reduces) MPI_Allreduce(MPI_IN_PLACE, values[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    write_records(step, 1);
  }
  check(ncmpi_close(file));
  return MPI_Finalize();
}
