#include "apps/cuda/blas/support.h"

#include "apps/cuda/device.h"
#include "apps/cuda/log.h"

namespace tcsim::cuda::blas {
namespace {

using enum DataType;

void insist(bool holds, std::string_view rule, Status otherwise = Status::not_supported) {
  if (holds) return;
  note(fmt::format("cuBLAS refuses a product: {}", rule));
  throw otherwise;
}

void insist_valid(bool holds, std::string_view rule) { insist(holds, rule, Status::invalid_value); }

bool multiplies(int compute, DataType input, DataType output) {
  switch (plain_compute(compute)) {
    case Compute::f16:
      return input == f16 && output == f16;
    case Compute::f32:
      return (input == output && one_of(input, {f16, bf16, f32, complex_f32})) ||
             (output == f32 && one_of(input, {f16, bf16, s8})) ||
             (output == complex_f32 && input == complex_s8);
    case Compute::f64:
      return input == output && one_of(input, {f64, complex_f64});
    default:
      return input == s8 && output == s32;
  }
}

/// Whether the elements that lie side by side in memory run along K.
bool a_is_k_major(const Matmul& job) { return !job.a.has_dense_columns(); }
bool b_is_k_major(const Matmul& job) { return job.b->has_dense_columns(); }

void check_elements_aligned(const Matmul& job) {
  for (const Matrix& matrix : {job.a, *job.b, job.d}) {
    insist(matrix.is_list || matrix.address * 8 % bit_width(format_of(matrix.type)) == 0,
           "each matrix must be aligned to the size of its elements");
  }
}

void check_integers(const Matmul& job) {
  insist(
      job.a.is_aligned_to(4) && job.b->is_aligned_to(4),
      "for integer sums, the addresses and leading dimensions of A and B must be multiples of 4");
  if (job.d.type == s32) return insist(job.epilogue <= 1, "32-bit integers take no epilogue");
  if (job.d.storage > Storage::by_rows) return;
  insist(a_is_k_major(job) && b_is_k_major(job),
         "for an 8-bit integer result, A and B must both be contiguous along K");
  insist(job.a.columns() % 4 == 0 && job.d.least_pitch() % 4 == 0 && job.d.address % 4 == 0 &&
             job.c.pitch % 4 == 0,
         "for an 8-bit integer result, K, M and the alignment of C and D must be multiples of 4");
}

void check_narrow_types(const Matmul& job, int compute) {
  constexpr int kPedantic = 69;
  const DataType a = job.a.type;
  const DataType b = job.b->type;
  const DataType d = job.d.type;
  insist(chip().target.sm >= (a == e2m1 ? 100 : 89), "this chip has no such narrow floats");
  insist(is_narrow_float(b) && (a == e2m1) == (b == e2m1) && (a != e5m2 || b != e5m2),
         "A and B must both be fp4, or both fp8 and not both e5m2");
  insist(plain_compute(compute) == Compute::f32 && compute != kPedantic,
         "narrow floats need CUBLAS_COMPUTE_32F");
  insist(is_narrow_float(d) ? one_of(job.c.type, {f16, bf16})
                            : job.c.type == d && one_of(d, {f16, bf16, f32}),
         "C must have the type of D, or 16 bits if D is a narrow float");
  insist(d != e5m2 || a == e5m2 || b == e5m2, "D can be e5m2 only if A or B is");
}

void check_narrow_layouts(const Matmul& job) {
  insist(chip().target.sm >= 100 || (a_is_k_major(job) && b_is_k_major(job)),
         "before Blackwell, fp8 matrices A and B must both be contiguous along K");
  Matrix c = job.c;
  c.address = 0;  // C is not read if beta is 0.
  for (const Matrix& matrix : {job.a, *job.b, c, job.d}) {
    insist(matrix.is_aligned_to(16) && matrix.least_pitch() * element_bits(matrix.type) % 128 == 0,
           "with narrow floats, every address, leading dimension and contiguous extent must be a "
           "multiple of 16 bytes");
  }
}

void check_scales(const Matmul& job) {
  using enum ScaleMode;
  const ScaleMode a = job.a_scales.mode;
  const ScaleMode b = job.b_scales.mode;
  const bool is_blackwell = chip().target.sm >= 100;
  insist_valid(is_narrow_float(job.a.type) ||
                   (job.a_scales.address | job.b_scales.address | job.c_scales.address) == 0,
               "only narrow floats take scales");
  insist_valid(is_narrow_float(job.a.type) || !job.precision.fast_accumulation,
               "only narrow floats take fast accumulation");
  insist_valid(is_narrow_float(job.d.type) ||
                   (job.d_scales.address == 0 && (job.d_peak == 0 || is_blackwell)),
               "only a narrow D takes a scale, or gives its largest magnitude");
  const bool are_floats = a >= per_line && b >= per_line;
  insist_valid(are_floats ? !is_narrow_float(job.d.type)
                          : a == b && (a != ue4m3_by_16 || job.a.type == e2m1),
               "the scale modes of A and B do not fit each other, or the types");
  insist(!job.a_scales.is_microscaled() || is_blackwell, "8-bit block scales need Blackwell");
  insist(job.chosen_scales.address == 0 || job.chosen_scales.is_microscaled(),
         "only block scales can be chosen for D");
  if (a < f32_by_128 && b < f32_by_128) return;
  insist(a != per_line && b != per_line && (a == f32_by_128 || b == f32_by_128),
         "scales for blocks of 128 must be 1x128 on one side, and 1x128 or 128x128 on the other");
  insist(!job.precision.fast_accumulation, "scales for blocks of 128 exclude fast accumulation");
  insist(b != f32_by_128 || job.d.columns() % 4 == 0,
         "1x128 scales of B need N to be a multiple of 4");
}

void check_epilogue(const Matmul& job) {
  const auto has = [&](u32 steps) { return (job.epilogue & steps) != 0; };
  if (has(kBias | kBiasGradient | kSumRowsOfA | kSumColumnsOfB)) {
    insist(job.bias.type == bias_type_of(job), "the bias has the wrong type for D",
           is_narrow_float(job.a.type) ? Status::not_supported : Status::invalid_value);
  }
  if (has(kAuxiliary)) {
    insist_valid(
        job.auxiliary.pitch >= job.auxiliary.least_pitch() &&
            (!has(kRelu | kReluGradient) || job.auxiliary.is_aligned_to(16)),
        "the auxiliary leading dimension must be at least M, and for ReLU a multiple of 128");
  }
  insist(job.d.storage != Storage::by_rows || !has(~u32{1 | kRelu | kGelu}),
         "a row-major D takes no bias, auxiliary output or gradient");
  insist(!has(kSumRowsOfA | kSumColumnsOfB) || bit_width(format_of(job.a.type)) > 8,
         "8-bit operands give no bias gradient");
  insist(!is_narrow_float(job.d.type) || !has(kReluGradient | kGeluGradient),
         "a narrow D takes no gradient");
  insist(!has(kSumRowsOfA) || !a_is_k_major(job), "BGRADA needs A to be contiguous along M");
  insist(!has(kSumColumnsOfB) || !b_is_k_major(job), "BGRADB needs B to be contiguous along N");
}

}  // namespace

Compute plain_compute(int number) {
  if (one_of(number, {2, 64, 65})) return Compute::f16;
  if (one_of(number, {0, 4, 68, 69, 74, 75, 77, 78})) return Compute::f32;
  if (one_of(number, {1, 5, 70, 71, 79})) return Compute::f64;
  require(one_of(number, {10, 72, 73}), Status::not_supported);
  return Compute::s32;
}

Precision precision_of(int compute, int math_mode) {
  enum : std::uint8_t { kTensorOp = 1, kPedanticMath = 2, kTf32 = 3, kModeBits = 15 };
  constexpr int kPedantic = 69;
  const char* setting = std::getenv("NVIDIA_TF32_OVERRIDE");
  const bool allows_tf32 =
      one_of(compute, {74, 75, 77}) || one_of(math_mode & kModeBits, {kTensorOp, kTf32});
  const bool is_pedantic = compute == kPedantic || (math_mode & kModeBits) == kPedanticMath;
  constexpr std::array kSums{Format::f16, Format::f32, Format::f32, Format::f64, Format::s32};
  return {kSums.at((static_cast<int>(plain_compute(compute)) - 64) / 2),
          allows_tf32 && !is_pedantic && (setting == nullptr || std::string_view(setting) != "0"),
          compute != kPedantic};
}

DataType factor_type(int compute, DataType output) {
  const bool is_single = plain_compute(compute) == Compute::f32 && !is_complex(output);
  return is_single || output == s8 ? f32 : output;
}

DataType bias_type_of(const Matmul& job) {
  if (is_narrow_float(job.a.type)) return job.c.type == f16 ? f16 : bf16;
  return job.d.type == s8 ? f32 : job.d.type;
}

void check_gemm(const Matmul& job, int compute) {
  insist(job.a.type == job.b->type, "A and B must have the same type");
  insist_valid(!is_narrow_float(job.a.type) && !is_narrow_float(job.c.type),
               "only cuBLASLt takes fp8 and fp4");
  insist(multiplies(compute, job.a.type, job.c.type), "the types do not fit the compute type");
  check_elements_aligned(job);
  if (job.c.type == s32) check_integers(job);
}

void check_lt_matmul(const Matmul& job, int compute, DataType factors) {
  const bool is_integer = plain_compute(compute) == Compute::s32;
  if (is_narrow_float(job.a.type)) {
    check_narrow_types(job, compute);
  } else {
    insist(multiplies(compute, job.a.type, is_integer && job.d.type == s8 ? s32 : job.d.type),
           "the types do not fit the compute type");
    insist_valid(job.a.type == job.b->type && job.c.type == job.d.type,
                 "A and B must have the same type, and so must C and D");
  }
  insist_valid(factors == factor_type(compute, job.d.type),
               "the scale type does not fit the compute type");
  insist_valid(job.c.storage == job.d.storage, "C and D must have the same order");
  insist(job.c.operation == Operation::none, "C cannot be transposed");
  check_scales(job);
  check_epilogue(job);
  check_elements_aligned(job);
  if (is_narrow_float(job.a.type)) check_narrow_layouts(job);
  if (is_integer) check_integers(job);
}

}  // namespace tcsim::cuda::blas
