#include "analysis/verdict.hpp"

namespace ranklap::command {

Verdict verdict_of(const LaunchSaves& /*launch*/) {
  return {VerdictKind::unknown, {}, "The files do not say which MPI calls are pending."};
}

}  // namespace ranklap::command
