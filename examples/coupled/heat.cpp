// The solver itself. Like most files of a program, it needs only the light header.
#include "heat.hpp"

#include <ranklap/annotate.hpp>

#include <algorithm>
#include <cmath>

namespace {

constexpr double diffusivity = 0.25;  // In cells squared per step.
constexpr double tolerance = 1e-10;
constexpr int max_iterations = 200;

}  // namespace

Basin::Basin(MPI_Comm comm, size_t rows, size_t columns)
    : comm_(comm), rows_(rows), columns_(columns), temperature_((rows + 2) * columns) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  if (rank > 0) above_ = rank - 1;
  if (rank + 1 < size) below_ = rank + 1;

  // Each slab starts colder than the one above, so heat has to cross between ranks.
  for (size_t i = first(); i < last(); ++i) {
    temperature_[i] = 4 + 12.0 / (rank + 1) + std::sin(static_cast<double>(i % columns) / 10);
  }
}

std::vector<double> Basin::surface() const {
  return {&temperature_[first()], &temperature_[first() + columns_]};
}

void Basin::add_surface_heat(const std::vector<double>& heat) {
  for (size_t i = 0; i < columns_; ++i) temperature_[first() + i] += heat[i];
}

int Basin::diffuse() {
  RANKLAP_FUNCTION();
  previous_ = temperature_;
  Field product(temperature_.size());
  Field remainder(temperature_.size());
  exchange_halo(temperature_);
  apply_stencil(temperature_, product);
  for (size_t i = first(); i < last(); ++i) remainder[i] = previous_[i] - product[i];

  Field direction = remainder;
  const double goal = tolerance * tolerance * dot(previous_, previous_);
  double error = dot(remainder, remainder);
  int iteration = 0;
  for (; error > goal && iteration < max_iterations; ++iteration) {
    exchange_halo(direction);
    apply_stencil(direction, product);
    const double length = error / dot(direction, product);
    {
      RANKLAP_SCOPE("update");
      for (size_t i = first(); i < last(); ++i) {
        temperature_[i] += length * direction[i];
        remainder[i] -= length * product[i];
      }
    }
    const double old_error = error;
    error = dot(remainder, remainder);
    const double keep = error / old_error;
    RANKLAP_SCOPE("update");
    for (size_t i = first(); i < last(); ++i) direction[i] = remainder[i] + keep * direction[i];
  }
  return iteration;
}

double Basin::residual() {
  Field gap(temperature_.size());
  exchange_halo(temperature_);
  apply_stencil(temperature_, gap);
  for (size_t i = first(); i < last(); ++i) gap[i] -= previous_[i];
  return std::sqrt(dot(gap, gap) / dot(previous_, previous_));
}

double Basin::total_heat() const {
  long double sum = 0;  // The check looks for a small change in this large sum.
  for (size_t i = first(); i < last(); ++i) sum += temperature_[i];
  return sum_over_ranks(static_cast<double>(sum));
}

void Basin::exchange_halo(Field& field) const {
  RANKLAP_FUNCTION();
  double* const top = &field[first()];
  double* const bottom = &field[last() - columns_];
  double* const halo_above = top - columns_;
  double* const halo_below = bottom + columns_;
  // Where there is no neighbour these copies stay, and no heat crosses.
  std::copy_n(top, columns_, halo_above);
  std::copy_n(bottom, columns_, halo_below);

  const int count = static_cast<int>(columns_);
  MPI_Request requests[4];
  MPI_Irecv(halo_above, count, MPI_DOUBLE, above_, 0, comm_, &requests[0]);
  MPI_Irecv(halo_below, count, MPI_DOUBLE, below_, 0, comm_, &requests[1]);
  MPI_Isend(top, count, MPI_DOUBLE, above_, 0, comm_, &requests[2]);
  MPI_Isend(bottom, count, MPI_DOUBLE, below_, 0, comm_, &requests[3]);
  MPI_Status statuses[4];
  MPI_Waitall(4, requests, statuses);
}

void Basin::apply_stencil(const Field& field, Field& result) const {
  RANKLAP_FUNCTION();
  for (size_t row = first(); row < last(); row += columns_) {
    for (size_t i = row; i < row + columns_; ++i) {
      const double left = field[i == row ? i : i - 1];
      const double right = field[i + 1 == row + columns_ ? i : i + 1];
      const double neighbours = left + right + field[i - columns_] + field[i + columns_];
      result[i] = field[i] + diffusivity * (4 * field[i] - neighbours);
    }
  }
}

double Basin::dot(const Field& a, const Field& b) const {
  double sum = 0;
  {
    RANKLAP_SCOPE("dot");
    for (size_t i = first(); i < last(); ++i) sum += a[i] * b[i];
  }
  return sum_over_ranks(sum);
}

double Basin::sum_over_ranks(double value) const {
  RANKLAP_FUNCTION();
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, comm_);
  return value;
}
