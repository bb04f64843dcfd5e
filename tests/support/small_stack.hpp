// Threads that have little of their stack left, as those of real programs may.
#pragma once

#include <pthread.h>

#include <cstddef>

#include "cases.hpp"

inline pthread_t start_thread_with_stack(std::size_t bytes, void* (*work)(void*)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread{};
  expect(pthread_create(&thread, &attributes, work, nullptr) == 0, "the thread starts");
  pthread_attr_destroy(&attributes);
  return thread;
}

// The bytes of this thread's stack that lie below `frame`.
inline std::size_t stack_left_below(const void* frame) {
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  return static_cast<std::size_t>(static_cast<const char*>(frame) - static_cast<char*>(bottom));
}
