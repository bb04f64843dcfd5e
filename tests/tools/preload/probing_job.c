// Asks which MPI calls exist, in the ways that mpi4py and serial programs do. The tests build it as
// a program and as a plugin, with MPI, with a stand-in for it, and with neither.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int MPI_Init(int*, char***), MPI_Finalize(void), MPI_Barrier(void),
    MPI_Session_init(void), MPI_Isendrecv(void);
__attribute__((weak)) void mpi_init_(void), mpi_isendrecv_(void);

static int (*const volatile in_a_table)(void) = MPI_Isendrecv;

void print_references(void) {
  printf("%d %d %d %d %d\n", MPI_Init != NULL, MPI_Barrier != NULL, MPI_Session_init != NULL,
         in_a_table != NULL, MPI_Isendrecv == NULL && mpi_isendrecv_ != NULL);
}

// POSIX takes a look-up for a success if it leaves no error.
void print_look_ups(void) {
  FILE* names = fopen("names.txt", "r");
  for (char name[64]; fscanf(names, "%63s", name) == 1;) {
    dlerror();
    const int is_found = dlsym(RTLD_DEFAULT, name) != NULL;
    printf("%s %d %d\n", name, is_found, dlerror() == NULL);
  }
  fclose(names);
}

// With optimisation these are tail calls, so the wrappers return to the plugin's caller.
int begin(void) { return MPI_Init != NULL ? MPI_Init(NULL, NULL) : 0; }
int end(void) { return MPI_Finalize != NULL ? MPI_Finalize() : 0; }

int main(void) {
  printf("%d\n", mpi_init_ != NULL);
  for (int round = 0; round < 2; ++round) {
    print_references();
    print_look_ups();
    printf("returned %d\n", round == 0 ? begin() : end());
  }
  return 0;
}
