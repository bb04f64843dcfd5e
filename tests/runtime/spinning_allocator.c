// Preloaded, this is an allocator unlike the C library's: it has one lock, on which waiters spin,
// and spends most of its time with that lock taken.
#include <stdatomic.h>
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier): they are the C library's
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void __libc_free(void* block);
// NOLINTEND(bugprone-reserved-identifier)

static atomic_flag is_locked = ATOMIC_FLAG_INIT;

static void lock(void) {
  while (atomic_flag_test_and_set(&is_locked)) {
  }
  for (volatile int i = 0; i < 100; ++i) {
  }
}

void* malloc(size_t size) {
  lock();
  void* const block = __libc_malloc(size);
  atomic_flag_clear(&is_locked);
  return block;
}

void free(void* block) {
  lock();
  __libc_free(block);
  atomic_flag_clear(&is_locked);
}

void* calloc(size_t count, size_t size) {
  lock();
  void* const block = __libc_calloc(count, size);
  atomic_flag_clear(&is_locked);
  return block;
}
