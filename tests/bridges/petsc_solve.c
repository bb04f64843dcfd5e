// A PETSc program that knows nothing of ranklap: petsc_solve CASE [PETSc's options].
// It declares what it uses, since PETSc's headers need forty more packages than its library.
#define _DEFAULT_SOURCE  // NOLINT(bugprone-reserved-identifier): for usleep
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef PETSC_INT
#define PETSC_INT int
#endif
typedef PETSC_INT Int;
typedef struct Object* Object;
enum { decide = -1, insert_values = 1, final_assembly = 0 };

extern MPI_Comm PETSC_COMM_WORLD;
int PetscInitialize(int*, char***, const char*, const char*), PetscFinalize(void);
int PetscLogDefaultBegin(void), PetscLogIsActive(int*), PetscLogView(Object);
Object PETSC_VIEWER_STDOUT_(MPI_Comm);
int PetscLogStageRegister(const char*, int*), PetscLogStagePush(int), PetscLogStagePop(void);
int PetscClassIdRegister(const char*, int*), PetscLogEventRegister(const char*, int, int*);
void petsclogeventbegin_(int*event, int*error), petsclogeventend_(int*event, int*error);
int MatCreateAIJ(MPI_Comm, Int, Int, Int, Int, Int, const Int*, Int, const Int*, Object*);
int MatGetOwnershipRange(Object, Int*, Int*), MatCreateVecs(Object, Object*, Object*);
int MatSetValues(Object, Int, const Int*, Int, const Int*, const double*, int);
int MatAssemblyBegin(Object, int), MatAssemblyEnd(Object, int), MatDestroy(Object*);
int VecSet(Object, double), VecDestroy(Object*);
int KSPCreate(MPI_Comm, Object*), KSPSetOperators(Object, Object, Object), KSPDestroy(Object*);
int KSPSetFromOptions(Object), KSPSolve(Object, Object, Object);
int KSPGetIterationNumber(Object, Int*);

static void check(int error) {
  if (error != 0) MPI_Abort(MPI_COMM_WORLD, 3);
}

static int new_event(const char* name) {
  int class_id = 0;
  int event = 0;
  check(PetscClassIdRegister(name, &class_id));
  check(PetscLogEventRegister(name, class_id, &event));
  return event;
}

static void mark(void (*begin_or_end)(int*, int*), int event) {
  int error = 0;
  begin_or_end(&event, &error);
  check(error);
}

static void push_new_stage(const char* name) {
  int stage = 0;
  check(PetscLogStageRegister(name, &stage));
  check(PetscLogStagePush(stage));
}

static Object assemble(void) {
  const Int size = 20000;
  Object matrix = NULL;
  Int row = 0;
  Int end = 0;
  check(MatCreateAIJ(PETSC_COMM_WORLD, decide, decide, size, size, 3, NULL, 1, NULL, &matrix));
  check(MatGetOwnershipRange(matrix, &row, &end));
  for (; row < end; ++row) {
    const Int columns[] = {row - 1, row, row + 1 < size ? row + 1 : -1};
    check(MatSetValues(matrix, 1, &row, 3, columns, (double[]){-1, 2.1, -1}, insert_values));
  }
  check(MatAssemblyBegin(matrix, final_assembly));
  check(MatAssemblyEnd(matrix, final_assembly));
  return matrix;
}

static void solve(void) {
  push_new_stage("Assembly");
  Object matrix = assemble();
  check(PetscLogStagePop());

  Object x = NULL;
  Object b = NULL;
  Object solver = NULL;
  Int iterations = 0;
  int rank = 0;
  const int output = new_event("Output");
  push_new_stage("Time steps");
  check(MatCreateVecs(matrix, &x, &b));
  check(VecSet(b, 1));
  check(KSPCreate(PETSC_COMM_WORLD, &solver));
  check(KSPSetOperators(solver, matrix, matrix));
  check(KSPSetFromOptions(solver));
  for (int step = 0; step < 3; ++step) {
    check(KSPSolve(solver, b, x));
    mark(petsclogeventbegin_, output);
    usleep(20000);
    mark(petsclogeventend_, output);
  }
  check(PetscLogStagePop());

  check(KSPGetIterationNumber(solver, &iterations));
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) printf("%d iterations\n", (int)iterations);
  check(KSPDestroy(&solver) || VecDestroy(&x) || VecDestroy(&b) || MatDestroy(&matrix));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const char* which = argv[1];
  for (int round = strcmp(which, "twice") == 0 ? 2 : 1; round > 0; --round) {
    check(PetscInitialize(&argc, &argv, NULL, NULL));
    int is_logging = 0;
    check(PetscLogIsActive(&is_logging));
    if (strcmp(which, "logs-late") == 0 && !is_logging) check(PetscLogDefaultBegin());
    if (strcmp(which, "stray-end") == 0) mark(petsclogeventend_, new_event("Stray"));
    solve();
    if (strcmp(which, "logs-late") == 0)
      check(PetscLogView(PETSC_VIEWER_STDOUT_(PETSC_COMM_WORLD)));
    check(PetscFinalize());
  }
  return MPI_Finalize();
}
