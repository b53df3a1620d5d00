// The matrix product that a user says a kernel computes, as `--expect` takes it:
//
//   d[m,n] = a[m,k] * b[n,k]
//   d[b,m,n] += sum over k < 64 of x[b,m,k] * w[n/8,k/16,n%8,k%16] for k < 256 @kernel=gemm
//
// Arrays are in C order. An index that the output lacks is summed over.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/base.h"

namespace tcsim::sim {

struct DeclaredProduct {
  static constexpr std::size_t kMostVariables = 8;

  struct Variable {
    std::string name;
    s64 extent = 0;  ///< From the clause `for`, or 0.
    s64 summed = 0;  ///< From the clause `sum over`, or 0.
  };
  /// One axis of an array: variable / divisor % modulus.
  struct Axis {
    std::size_t variable = 0;
    s64 divisor = 1;
    s64 modulus = 0;  ///< 0 if there is none.
  };
  struct Term {
    std::string array;
    std::vector<Axis> axes;

    bool has(std::size_t variable) const {
      return std::ranges::find(axes, variable, &Axis::variable) != axes.end();
    }
  };

  /// Throws InputError.
  explicit DeclaredProduct(std::string given);

  std::string text;
  std::string kernel;  ///< A pattern, or empty for every kernel.
  std::vector<Variable> variables;
  Term output;
  std::array<Term, 2> factors;
  bool adds = false;  ///< Whether one sum may cover only a part of k, as in split K.
};

}  // namespace tcsim::sim
