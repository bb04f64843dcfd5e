// A program with GPTL's timers, which does what its arguments say and prints any result but 0.
// "c+NAME" starts a timer, and "c-NAME" stops it. Another first letter chooses another function.
#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "gptl_stand_in.h"

static int use_timer(char function, int starts, const char* name) {
  static __thread void* handles[128];
  void** const handle = &handles[name[0] & 127];
  const int size = (int)strlen(name);
  char padded[128];  // Neither form of it ends with a NUL.
  snprintf(padded, sizeof padded, "%-20sxxx", name);
  switch (function) {
    case 'h':
      return (starts ? GPTLstart_handle : GPTLstop_handle)(name, handle);
    case 'f':
      return (starts ? GPTLstartf : GPTLstopf)(padded, size);
    case 'g':
      return (starts ? GPTLstartf_handle : GPTLstopf_handle)(padded, size, handle);
    case 'F':
      return (starts ? gptlstart_ : gptlstop_)(padded, 20);
    case 'H':
      return (starts ? gptlstart_handle_ : gptlstop_handle_)(padded, handle, 20);
    default:
      return (starts ? GPTLstart : GPTLstop)(name);
  }
}

static int obey(const char* word) {
  const struct timespec nap = {0, 2000000};
  if (strcmp(word, "2ms") == 0) return nanosleep(&nap, NULL);
  if (strcmp(word, "hang") == 0) return pause();
  if (strcmp(word, "disable") == 0) return GPTLdisable();
  if (strcmp(word, "enable") == 0) return GPTLenable();
  if (strcmp(word, "given") == 0) return GPTLstartstop_vals("given", 1.5, 7);
  if (strcmp(word, "prefix=") == 0) return GPTLprefix_unset();
  if (strncmp(word, "prefix=", 7) == 0) return GPTLprefix_set(word + 7);
  return use_timer(word[0], word[1] == '+', word + 2);
}

// Three threads obey the words between "{" and "}". Returns the word at which it has stopped.
static char** obey_all(char** words) {  // NOLINT(misc-no-recursion)
  for (; *words != NULL && **words != '}'; ++words) {
    if (**words == '{') {
#pragma omp parallel num_threads(3)
      obey_all(words + 1);
      while (**words != '}') ++words;
    } else {
      const int result = obey(*words);
      if (result != 0) printf("%s gave %d\n", *words, result);
    }
  }
  return words;
}

int main(int count, char** words) {
  if (count < 2 || GPTLinitialize() != 0) return 1;
  obey_all(words + 1);
  return GPTLpr_file("timing.txt");
}
