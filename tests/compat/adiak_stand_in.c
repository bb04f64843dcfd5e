// Stands in for Adiak, which Debian and conda-forge lack. It has the functions and the layouts that
// Adiak documents for tools, and is linked into the program as Adiak's static library would be.
#include <stddef.h>
#include <sys/time.h>

typedef union Value {
  long as_long;
  int as_int;
  double as_double;
  const void* as_pointer;
} Value;

typedef struct Type {
  int kind;
  int element_count;
  struct Type* element_type;
} Type;

typedef void (*Callback)(const char*, int, const char*, Value*, Type*, void*);

static struct {
  const char* name;
  Type type;
  Value value;
} stored[16];
static int stored_count;
static Callback tool;
static int tool_wants_all_ranks;
static int own_rank;

void adiak_register_cb(int version, int category, Callback callback, int all_ranks, void* context) {
  if (version == 1 && category == 1 && context == NULL) tool = callback;
  tool_wants_all_ranks = all_ranks;
}

void adiak_list_namevals(int version, int category, Callback callback, void* context) {
  for (int i = 0; version == 1 && category == 1 && i < stored_count; ++i)
    callback(stored[i].name, 2, NULL, &stored[i].value, &stored[i].type, context);
}

int adiak_num_subvals(Type* type) { return type->element_count; }

int adiak_get_subval(Type* type, Value* value, int index, Type** element_type, Value* element) {
  *element_type = type->element_type;
  *element = ((const Value*)value->as_pointer)[index];
  return 0;
}

static void set(const char* name, int category, Type type, Value value) {
  if (tool != NULL && (own_rank == 0 || tool_wants_all_ranks))
    tool(name, category, NULL, &value, &type, NULL);
  if (category == 4) return;
  stored[stored_count].name = name;
  stored[stored_count].type = type;
  stored[stored_count++].value = value;
}

void set_adiak_values(int rank) {
  static Type integer = {.kind = 3};
  static const Value sizes[] = {{.as_int = 8}, {.as_int = -16}};
  static const Value many[10000] = {{0}};
  static const struct timeval time = {2, 500000};
  own_rank = rank;
  set("steps", 2, integer, (Value){.as_int = -3});
  set("seed", 2, (Type){.kind = 2}, (Value){.as_long = -1});
  set("dt", 3, (Type){.kind = 5}, (Value){.as_double = 0.25});
  set("walltime", 3, (Type){.kind = 7}, (Value){.as_pointer = &time});
  set("mesh", 1001, (Type){.kind = 11}, (Value){.as_pointer = "/meshes/a \"b\".vtk"});
  set("sizes", 2, (Type){14, 2, &integer}, (Value){.as_pointer = sizes});
  set("many", 2, (Type){14, 10000, &integer}, (Value){.as_pointer = many});
  set("threads", 2, integer, (Value){.as_int = 12});
  set("cmdline", 2, (Type){.kind = 9}, (Value){.as_pointer = "job --token=secret"});
  set("fini", 4, integer, (Value){.as_int = 1});
}
