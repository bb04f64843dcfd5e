// What one flush of a fixed set of paths costs its busiest rank, in counts and not in time.
#pragma once

#include <cstdint>

struct Heap {
  std::int64_t now = 0;
  std::int64_t peak = 0;
};

// The launcher's part: whose allocation this is (null if no rank's), and how a rank waits.
Heap* current_heap();
void pause_rank();

// Between MPI_Init and MPI_Finalize. Rank 0 prints: ranks, messages, bytes, heap bytes.
void measure_flush();
