// cuBLASLt's products and transforms. There is one algorithm, and it needs no workspace.
#include "apps/cuda/blas/descriptors.h"
#include "apps/cuda/blas/entry.h"

namespace tcsim::cuda::blas {
namespace {

using Layout = const LayoutDescriptor*;

/// A cublasLtMatmulHeuristicResult_t.
struct Heuristic {
  AlgorithmDescriptor algorithm{};
  u64 workspace_bytes = 0;
  Result state = Result::success;
  float waves = 1;
  std::array<int, 4> reserved{};
};

/// A cublasLtPointerMode_t.
enum PointerMode : u8 { kOnHost, kOnDevice, kVectors, kAlphaVectorAlone, kAlphaVector };

Matrix matrix_of(Layout layout, u64 address, Operation operation = Operation::none) {
  using enum InLayout;
  if (layout == nullptr) throw Status::invalid_value;
  if (layout->get(plane_step) != 0)
    unsupported("cuBLASLt's planar complex matrices are not supported");
  return {layout->get<DataType>(type), address,
          layout->get<s64>(rows),      layout->get<s64>(columns),
          layout->get<s64>(pitch),     operation,
          layout->get<Storage>(order), layout->get<s64>(batch_step),
          layout->get<bool>(is_list)};
}

void add_epilogue(Matmul& job, const MatmulDescriptor& given) {
  using enum InMatmul;
  job.epilogue = given.get<u32>(epilogue);
  const bool takes_bias =
      (job.epilogue & (kBias | kBiasGradient | kSumRowsOfA | kSumColumnsOfB)) != 0;
  require(takes_bias || job.epilogue == 1 || given.get(bias) == 0);
  const auto type_or = [&](InMatmul attribute, DataType usual) {
    return given.get<s32>(attribute) == -1 ? usual : given.get<DataType>(attribute);
  };
  job.bias = Matrix::vector(type_or(bias_type, bias_type_of(job)), given.get(bias),
                            (job.epilogue & kSumColumnsOfB) != 0 ? job.d.columns() : job.d.rows());
  job.bias.batch_step = given.get<s64>(bias_step);

  const bool is_mask = (job.epilogue & (kRelu | kReluGradient)) != 0;
  const s64 packed = is_mask ? 8 : 1;
  job.auxiliary = {is_mask ? DataType::u8 : type_or(auxiliary_type, job.d.type),
                   given.get(auxiliary), ceil_div(job.d.rows(), packed), job.d.columns(),
                   given.get<s64>(auxiliary_pitch) / packed};
  job.auxiliary.batch_step = given.get<s64>(auxiliary_step) / packed;
  require(!is_mask || (job.epilogue & kAuxiliary) == 0 || given.get(auxiliary_pitch) % packed == 0);
  job.d_peak = given.get(d_peak);
  job.auxiliary_peak = given.get(auxiliary_peak);
}

/// The product that a call describes, without its alpha and beta.
Matmul matmul_of(const MatmulDescriptor* given, const std::array<Layout, 4>& layouts,
                 const std::array<u64, 4>& addresses = {}) {
  using enum InMatmul;
  if (given == nullptr) throw Status::invalid_value;
  const auto [a, b, c, d] = layouts;
  const Matrix right = matrix_of(b, addresses[1], given->get<Operation>(of_b));
  Matmul job{{},
             matrix_of(a, addresses[0], given->get<Operation>(of_a)),
             right,
             {},
             matrix_of(c != nullptr ? c : d, addresses[2], given->get<Operation>(of_c)),
             matrix_of(d, addresses[3])};
  job.batches = d->get<s32>(InLayout::batches);
  for (const Layout layout : {a, b}) require(layout->get<s32>(InLayout::batches) == job.batches);
  job.precision = precision_of(given->get<int>(compute));
  job.precision.fast_accumulation = given->get<bool>(fast_accumulation);
  const auto scales = [&](InMatmul address, InMatmul mode) {
    require(given->get(mode) <= static_cast<u64>(ScaleMode::f32_by_128x128));
    return Scales{given->get(address), given->get<ScaleMode>(mode)};
  };
  job.a_scales = scales(a_scales, a_mode);
  job.b_scales = scales(b_scales, b_mode);
  job.c_scales = scales(c_scales, c_mode);
  job.d_scales = scales(d_scales, d_mode);
  job.auxiliary_scales = scales(auxiliary_scales, auxiliary_mode);
  job.chosen_scales = scales(chosen_scales, chosen_mode);
  add_epilogue(job, *given);
  check_lt_matmul(job, given->get<int>(compute), given->get<DataType>(InMatmul::factor_type));
  return job;
}

Factor factor_of(const void* given, DataType type, bool on_device, s64 count = 1) {
  if (!on_device) return {number_at(given, type)};
  return {0, Matrix::vector(type, reinterpret_cast<u64>(given), count)};
}

}  // namespace

extern "C" {

Result cublasLtMatmul(void* handle, const MatmulDescriptor* given, const void* alpha, u64 a,
                      Layout of_a, u64 b, Layout of_b, const void* beta, u64 c, Layout of_c, u64 d,
                      Layout of_d, const void* /*algorithm*/, u64 workspace,
                      u64 /*workspace_bytes*/, void* stream) {
  return call(handle, [&](Handle&) {
    require(workspace % 16 == 0);
    Matmul job = matmul_of(given, {of_a, of_b, of_c, of_d}, {a, b, c, d});
    const auto type = given->get<DataType>(InMatmul::factor_type);
    const u64 mode = given->get(InMatmul::pointer_mode);
    require(mode <= kAlphaVector);
    const s64 count = mode >= kVectors ? job.d.rows() : 1;
    job.alpha = factor_of(alpha, type, mode != kOnHost, count);
    if (job.alpha.on_device)
      job.alpha.on_device->batch_step = given->get<s64>(InMatmul::alpha_step);
    if (mode != kAlphaVectorAlone)
      job.beta = factor_of(beta, type, mode == kOnDevice || mode == kVectors, count);
    submit(Context::get(), stream, "cublasLtMatmul", job);
  });
}

Result cublasLtMatmulAlgoCheck(void* handle, const MatmulDescriptor* given, Layout a, Layout b,
                               Layout c, Layout d, const void* /*algorithm*/, Heuristic* result) {
  return call(handle, [&](Handle&) {
    matmul_of(given, {a, b, c, d}).check("cublasLtMatmul");
    give(result, Heuristic{});
  });
}

Result cublasLtMatmulAlgoGetHeuristic(void* handle, const MatmulDescriptor* given, Layout a,
                                      Layout b, Layout c, Layout d, const void* /*preference*/,
                                      int room, Heuristic* results, int* count) {
  if (room <= 0 || count == nullptr) return Result::invalid_value;
  const Result result = cublasLtMatmulAlgoCheck(handle, given, a, b, c, d, nullptr, results);
  *count = result == Result::success ? 1 : 0;
  return result;
}

Result cublasLtMatmulAlgoGetIds(void* handle, int /*compute*/, int /*factors*/, int /*a*/,
                                int /*b*/, int /*c*/, int /*d*/, int room, int* ids, int* count) {
  return call(handle, [&](Handle&) {
    require(room > 0);
    give(ids, 0);
    give(count, 1);
  });
}

/// c = alpha a + beta b, each in its own type and order.
Result cublasLtMatrixTransform(void* handle, const TransformDescriptor* given, const void* alpha,
                               u64 a, Layout of_a, const void* beta, u64 b, Layout of_b, u64 c,
                               Layout of_c, void* stream) {
  return call(handle, [&](Handle&) {
    if (given == nullptr) throw Status::invalid_value;
    const Matrix sum = matrix_of(of_c, c);
    const auto term = [&](Layout layout, u64 address, InTransform operation) {
      return layout != nullptr ? matrix_of(layout, address, given->get<Operation>(operation)) : sum;
    };
    const auto factor = [&](const void* value, Layout layout) {
      if (value == nullptr || layout == nullptr) return Factor{};
      return factor_of(value, given->get<DataType>(InTransform::factor_type),
                       given->get<bool>(InTransform::pointer_mode));
    };
    submit(Context::get(), stream, "cublasLtMatrixTransform",
           {factor(alpha, of_a),
            term(of_a, a, InTransform::of_a),
            {},
            factor(beta, of_b),
            term(of_b, b, InTransform::of_b),
            sum,
            of_c->get<s32>(InLayout::batches)});
  });
}

}  // extern "C"
}  // namespace tcsim::cuda::blas
