// Heat diffusion in an insulated two-dimensional basin: implicit in time, solved by conjugate
// gradients, with one slab of rows to a rank. The first rank's first row is the surface.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <vector>

class Basin {
 public:
  // This rank holds `rows` rows, just below those of the rank before it.
  Basin(MPI_Comm comm, size_t rows, size_t columns);

  // This rank's top row.
  std::vector<double> surface() const;
  void add_surface_heat(const std::vector<double>& heat);

  // Advances one step. Returns the number of iterations. Collective, like the two below.
  int diffuse();
  // How far the last step's answer is from solving its equations, relative to their size.
  double residual();
  double total_heat() const;

 private:
  // This rank's rows, between two rows that mirror its neighbours'.
  using Field = std::vector<double>;

  size_t first() const { return columns_; }
  size_t last() const { return columns_ * (rows_ + 1); }

  void exchange_halo(Field& field) const;
  void apply_stencil(const Field& field, Field& result) const;
  double dot(const Field& a, const Field& b) const;
  double sum_over_ranks(double value) const;

  MPI_Comm comm_;
  size_t rows_;
  size_t columns_;
  int above_ = MPI_PROC_NULL;
  int below_ = MPI_PROC_NULL;
  Field temperature_;
  Field previous_;
};
