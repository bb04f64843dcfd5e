// Uses <ranklap/ranklap.h> as C99. usage: c_cases CASE [CONFIG]
#include <ranklap/ranklap.h>

#include <stdio.h>
#include <string.h>

static int first_even(int from) {
  RANKLAP_FUNCTION();
  for (int i = from;; ++i) {
    RANKLAP_ITERATION("search", i);
    RANKLAP_SCOPE("test");
    if (i % 2 == 0) return i;
  }
}

static void work(const char* name) {
  ranklap_begin_region(name);
  ranklap_end_region(name);
}

static void annotations(void) {
  char name[16];
  ranklap_begin_region("outer");
  for (int i = 0; i < 3; ++i) {
    ranklap_begin_iteration("step", i);
    snprintf(name, sizeof name, "part %d", i % 2);
    work(name);
    ranklap_end_iteration("step");
  }
  first_even(1);
  work(NULL);
  ranklap_end_region("outer");
  ranklap_metadata("case", "storm");
  ranklap_metadata_int("cells", INT64_C(1) << 40);
  ranklap_metadata_double("dt", 0.25);
}

static void manager(const char* config) {
  ranklap_channel_manager* channels = ranklap_channel_manager_new("mine");
  const char* message = NULL;
  printf("empty %d\n", ranklap_channel_manager_empty(channels));
  const bool valid = ranklap_channel_manager_add(channels, config, &message);
  printf("valid %d\nempty %d\n%s", valid, ranklap_channel_manager_empty(channels), message);
  work("before");
  ranklap_channel_manager_start(channels);
  work("during");
  ranklap_channel_manager_stop(channels);
  work("after");
  ranklap_channel_manager_flush(channels);
  ranklap_channel_manager_delete(channels);
}

static void environment(const char* config) {
  ranklap_channel_manager_add(ranklap_environment(), config, NULL);
  work("first");
  ranklap_channel_manager_flush(ranklap_environment());
  ranklap_channel_manager_delete(ranklap_environment());
  work("second");
  ranklap_channel_manager_flush(ranklap_environment());
}

static void null_manager(void) {
  const char* message = NULL;
  ranklap_channel_manager_add(NULL, "runtime-report", &message);
  ranklap_channel_manager_start(NULL);
  ranklap_channel_manager_stop(NULL);
  ranklap_channel_manager_collective_flush(NULL);
  ranklap_channel_manager_delete(NULL);
  printf("empty %d%s\n", ranklap_channel_manager_empty(NULL), message);
}

static void halves(const char* config) {
  MPI_Init(NULL, NULL);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  ranklap_channel_manager* channels =
      ranklap_mpi_channel_manager_new(half, rank % 2 == 0 ? "even" : "odd");
  ranklap_channel_manager_add(channels, config, NULL);
  ranklap_channel_manager_start(channels);
  for (int i = 0; i <= rank; ++i) work("work");
  ranklap_channel_manager_collective_flush(channels);
  ranklap_channel_manager_delete(channels);
  MPI_Comm_free(&half);
  MPI_Finalize();
}

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "";
  const char* config = argc > 2 ? argv[2] : NULL;
  if (strcmp(name, "annotations") == 0) {
    annotations();
  } else if (strcmp(name, "manager") == 0) {
    manager(config);
  } else if (strcmp(name, "environment") == 0) {
    environment(config);
  } else if (strcmp(name, "null_manager") == 0) {
    null_manager();
  } else if (strcmp(name, "halves") == 0) {
    halves(config);
  } else {
    return 2;
  }
  return 0;
}
