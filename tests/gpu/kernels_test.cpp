// Checks that the hand-written GEMMs compute A B. The replay of the traces checks their exact bits.
#include <gtest/gtest.h>

#include "ref/number/elements.h"
#include "tcsim/eigen.h"
#include "tcsim/launch.h"

namespace tcsim {
namespace {

Eigen::MatrixXd values_of(const Array& array) {
  const Format format = ref::float_format(array.dtype()).value_or(Format::e4m3);
  Eigen::MatrixXd values(array.shape()[0], array.shape()[1]);
  for (Eigen::Index i = 0; i < values.size(); ++i)
    values(i / values.cols(), i % values.cols()) = decode(format, element_bits(array, i));
  return values;
}

class Kernel : public testing::TestWithParam<std::string> {};

TEST_P(Kernel, IsCloseToEigensDoubleProduct) {
  const RunResult result = run(load_launch(TCSIM_TRACES "/kernels/" + GetParam()));
  const Eigen::MatrixXd a = values_of(result.buffer("a"));
  const Eigen::MatrixXd b = values_of(result.buffer("b"));
  const Eigen::MatrixXd exact = a.lazyProduct(b.transpose());
  // Hopper's fp8 accumulation keeps only 13 fraction bits.
  const double tolerance = GetParam().ends_with("fp8") ? 1e-2 : 1e-5;
  EXPECT_LT((values_of(result.buffer("d")) - exact).cwiseAbs().maxCoeff(),
            tolerance * exact.cwiseAbs().maxCoeff());
}

INSTANTIATE_TEST_SUITE_P(, Kernel,
                         testing::Values("quadpairs_2x2", "quadpairs_4x1", "quadpairs_1x4",
                                         "pipelined", "specialised_fp16", "specialised_fp8"));

}  // namespace
}  // namespace tcsim
