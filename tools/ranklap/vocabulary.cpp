#include "vocabulary.hpp"

#include <ranklap/features/list.hpp>

namespace ranklap::command {

const detail::Vocabulary& vocabulary() {
  static const detail::Vocabulary all = detail::all_features.full_vocabulary();
  return all;
}

}  // namespace ranklap::command
