// cuBLAS, cuBLASLt and cuRAND. The matrices hold small integers and the scales are powers of two,
// so that every correct GEMM gives the same values.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_fp8.h>
#include <curand.h>

#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "answers.cuh"

constexpr int kElements = 1 << 17;
constexpr cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C;
constexpr cudaDataType f16 = CUDA_R_16F, bf16 = CUDA_R_16BF, f32 = CUDA_R_32F, f64 = CUDA_R_64F,
                       s8 = CUDA_R_8I, s32 = CUDA_R_32I, e4m3 = CUDA_R_8F_E4M3,
                       e5m2 = CUDA_R_8F_E5M2;

template <class Visit>
void with_type(cudaDataType type, Visit visit) {
  if (type == f16) visit(__half());
  if (type == bf16) visit(__nv_bfloat16());
  if (type == f32) visit(float());
  if (type == f64) visit(double());
  if (type == s8) visit(int8_t());
  if (type == s32) visit(int());
  if (type == e4m3) visit(__nv_fp8_e4m3());
  if (type == e5m2) visit(__nv_fp8_e5m2());
}

/// Device memory, with values drawn from `choices`.
struct Data {
  Data(cudaDataType of, unsigned seed, std::vector<float> choices = {-1, 0, 1}) : type(of) {
    with_type(type, [&](auto zero) {
      std::vector<decltype(zero)> values(kElements);
      for (auto& value : values)
        value =
            decltype(zero)(choices[((seed = seed * 1664525 + 1013904223) >> 16) % choices.size()]);
      cudaMalloc(&address, kElements * sizeof zero);
      cudaMemcpy(address, values.data(), kElements * sizeof zero, cudaMemcpyHostToDevice);
    });
  }
  Data(const Data&) = delete;
  ~Data() { cudaFree(address); }

  template <class Element>
  operator Element*() const {
    return static_cast<Element*>(address);
  }

  /// A weighted sum of the values, or of the bytes.
  double digest() const {
    double sum = 0;
    with_type(type, [&](auto zero) {
      std::vector<decltype(zero)> values(kElements);
      cudaMemcpy(values.data(), address, kElements * sizeof zero, cudaMemcpyDeviceToHost);
      for (int i = 0; i < kElements; ++i) sum += double(float(values[i])) * (i % 1021 + 1);
    });
    return sum;
  }

  cudaDataType type;
  void* address = nullptr;
};

#define RESULT(type, ...)                                              \
  {                                                                    \
    const Data a(type, 1), b(type, 2), c(type, 3);                     \
    const int status = (__VA_ARGS__);                                  \
    std::printf("%s -> %d, %.3f\n", #__VA_ARGS__, status, c.digest()); \
  }

template <class Element>
Element** pointers(const Data& data) {
  Element* on_host[] = {reinterpret_cast<Element*>(static_cast<char*>(data.address) + 16384),
                        static_cast<Element*>(data.address)};
  Element** on_device;
  cudaMalloc(&on_device, sizeof on_host);
  cudaMemcpy(on_device, on_host, sizeof on_host, cudaMemcpyHostToDevice);
  return on_device;
}

void blas() {
  cublasHandle_t h;
  CALL(cublasCreate(&h));
  const float two = 2, minus = -1, zero = 0;
  const double wide[] = {2, -1};
  const __half narrow[] = {2, -1};
  const cuComplex turn{1, 2}, back{0, -1};
  for (const auto first : {N, T}) {
    for (const auto second : {N, T})
      RESULT(f32, cublasSgemm(h, first, second, 5, 7, 9, &two, a, 11, b, 12, &minus, c, 13));
  }
  RESULT(f32, cublasSgemm(h, N, N, 5, 7, 0, &two, a, 11, b, 12, &minus, c, 13));
  RESULT(f32, cublasSgemm(h, N, N, 0, 7, 9, &two, a, 11, b, 12, &minus, c, 13));
  RESULT(f32, cublasSgemm(h, N, N, 5, 7, 9, &zero, nullptr, 11, nullptr, 12, &minus, c, 13));
  RESULT(f32, cublasSgemm(h, N, N, -1, 7, 9, &two, a, 11, b, 12, &minus, c, 13));
  RESULT(f32, cublasSgemm(h, T, N, 5, 7, 9, &two, a, 8, b, 12, &minus, c, 13));
  RESULT(f32, cublasSgemm(h, N, N, 5, 7, 9, &two, a, 11, b, 12, &minus, c, 4));
  RESULT(f32, cublasSgemm(nullptr, N, N, 5, 7, 9, &two, a, 11, b, 12, &minus, c, 13));
  RESULT(f32, cudaMemset(c.address, 255, 140),
         cublasSgemm(h, N, N, 5, 7, 9, &two, a, 5, b, 9, &zero, c, 5));
  RESULT(f32, cublasSgemm_64(h, N, T, 5, 7, 9, &two, a, 11, b, 12, &minus, c, 13));
  RESULT(f64, cublasDgemm(h, T, N, 33, 70, 65, wide, a, 80, b, 81, wide + 1, c, 82));
  RESULT(f16, cublasHgemm(h, N, T, 16, 24, 32, narrow, a, 32, b, 32, narrow + 1, c, 32));
  RESULT(f32, cublasCgemm(h, H, T, 5, 7, 9, &turn, a, 11, b, 12, &back, c, 13));
  RESULT(f16, cublasSgemmEx(h, N, N, 5, 7, 9, &two, a, f16, 11, b, f16, 12, &minus, c, f16, 13));
  RESULT(f32, cublasSgemmStridedBatched(h, N, T, 5, 7, 9, &two, a, 11, 200, b, 12, 0, &minus, c, 13,
                                        100, 3));
  RESULT(f32, cublasSgemmBatched(h, T, N, 5, 7, 9, &two, pointers<float>(a), 11, pointers<float>(b),
                                 12, &minus, pointers<float>(c), 13, 2));
  RESULT(bf16, cublasGemmStridedBatchedEx(h, T, N, 8, 8, 16, &two, a, bf16, 16, 128, b, bf16, 16,
                                          256, &minus, c, bf16, 8, 64, 3, CUBLAS_COMPUTE_32F,
                                          CUBLAS_GEMM_DEFAULT));
  const cublasOperation_t ops[] = {N, T};
  const int sizes[] = {5, 8}, pitches[] = {9, 10}, counts[] = {1, 1};
  const float factors[] = {2, 3};
  RESULT(f32, cublasSgemmGroupedBatched(h, ops, ops, sizes, sizes, sizes, factors,
                                        pointers<float>(a), pitches, pointers<float>(b), pitches,
                                        factors, pointers<float>(c), pitches, 2, counts));
  RESULT(f32, cublasSgemv(h, T, 5, 7, &two, a, 11, b, -2, &minus, c, 3));
  RESULT(f32, cublasSgeam(h, T, N, 5, 7, &two, a, 11, &minus, b, 12, c, 13));
  RESULT(f32, cublasSaxpy(h, 50, &two, a, 2, c, 3));
  RESULT(f64, cublasDscal(h, 50, wide, c, 3));
  RESULT(f32, cublasScopy(h, 50, a, 2, c, 3));
  RESULT(f32, cublasSetMatrix(1, 2, 4, factors, 1, c, 7));
  float sum = 0;
  RESULT(f32, cublasSdot(h, 500, a, 1, b, 2, &sum));
  SHOW(sum);
  RESULT(f32, cublasSnrm2(h, 500, a, 3, &sum));
  SHOW(sum * 1000);
  RESULT(f32, cublasGetVector(1, 4, (float*)a + 3, 1, &sum, 1));
  SHOW(sum);
  RESULT(f16, cublasGemmBatchedEx(h, N, T, 8, 8, 16, &two, pointers<void>(a), f16, 16,
                                  pointers<void>(b), f16, 16, &minus, pointers<void>(c), f16, 8, 2,
                                  CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  RESULT(f64, cublasZgemm(h, N, H, 5, 7, 9, (const cuDoubleComplex*)wide, a, 11, b, 12,
                          (const cuDoubleComplex*)wide, c, 13));
  CALL(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE));
  const Data three(f32, 0, {3});
  RESULT(f32, cublasSgemm(h, N, N, 5, 7, 9, three, a, 11, b, 12, three, c, 13));
  cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST);

  const int whole[] = {2, -1};
  for (const int compute : {64, 68, 70, 72, 77}) {
    std::printf("compute type %d:", compute);
    const void* alpha = compute == 64   ? (const void*)narrow
                        : compute == 70 ? (const void*)wide
                        : compute == 72 ? (const void*)whole
                                        : &two;
    for (const cudaDataType in : {f16, bf16, f32, f64, s8, e4m3}) {
      const Data a(in, 1), b(in, 2);
      for (const cudaDataType out : {f16, bf16, f32, f64, s8, s32}) {
        const Data c(out, 3);
        const int status = cublasGemmEx(h, T, N, 16, 16, 32, alpha, a, in, 32, b, in, 32, alpha, c,
                                        out, 16, cublasComputeType_t(compute), CUBLAS_GEMM_DEFAULT);
        if (status == 0) std::printf(" %d to %d, %.0f;", in, out, c.digest());
        if (status != 0 && status != 15) std::printf(" %d to %d -> %d;", in, out, status);
      }
    }
    std::puts("");
  }
  CALL(cublasDestroy(h));
}

/// D[m, n] = 2 op(A) B - C, in cuBLASLt.
struct Matmul {
  Matmul(cudaDataType in, cudaDataType added, cudaDataType out, cublasOperation_t op = T)
      : a(in, 1), b(in == e5m2 ? e4m3 : in, 2), c(added, 3), d(out, 4) {
    cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, f32);
    set(CUBLASLT_MATMUL_DESC_TRANSA, op);
    cublasLtMatrixLayoutInit(layouts + 0, a.type, op == T ? k : m, op == T ? m : k, 256);
    cublasLtMatrixLayoutInit(layouts + 1, b.type, k, n, 256);
    cublasLtMatrixLayoutInit(layouts + 2, added, m, n, 256);
    cublasLtMatrixLayoutInit(layouts + 3, out, m, n, 256);
  }

  template <class Value>
  Matmul& set(cublasLtMatmulDescAttributes_t attribute, Value value) {
    const int status = cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value);
    if (status != 0) std::printf("attribute %d -> %d\n", attribute, status);
    return *this;
  }
  template <class Value>
  Matmul& lay_out(cublasLtMatrixLayoutAttribute_t attribute, Value value) {
    for (auto& layout : layouts)
      cublasLtMatrixLayoutSetAttribute(&layout, attribute, &value, sizeof value);
    return *this;
  }
  Matmul& scale(int mode_a, const Data& of_a, int mode_b, const Data& of_b) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode_a)
        .set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, of_a.address);
    return set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode_b)
        .set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, of_b.address);
  }
  Matmul& finish(cublasLtEpilogue_t epilogue, const Data& bias, const Data& aux) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)
        .set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.address);
    if ((epilogue & 128) == 0) return *this;
    return set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux.address)
        .set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{256});
  }

  void run(const std::string& name) {
    static cublasLtHandle_t handle;
    static void* workspace;
    const size_t room = 32 << 20;
    if (handle == nullptr) cublasLtCreate(&handle), cudaMalloc(&workspace, room);
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatmulPreferenceInit(&preference);
    cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &room, sizeof room);
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    const float factors[] = {2, -1};
    int status =
        cublasLtMatmulAlgoGetHeuristic(handle, operation, layouts, layouts + 1, layouts + 2,
                                       layouts + 3, &preference, 1, &best, &found);
    if (status == 0)
      status = cublasLtMatmul(handle, operation, factors, a, layouts, b, layouts + 1, factors + 1,
                              c, layouts + 2, d, layouts + 3, &best.algo, workspace, room, nullptr);
    std::printf("%s -> %d, %.4f\n", name.c_str(), status, d.digest());
  }

  static constexpr int m = 256, n = 128, k = 256;
  Data a, b, c, d;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayoutOpaque_t layouts[4];
};

void lt() {
  const Data first(f32, 5, {0.5, 1, 2}), second(f32, 6, {0.25, 0.5}), sixteen(f32, 0, {16});
  Matmul(f32, f32, f32, N).run("f32");
  Matmul(f16, f16, f16).run("f16");
  Matmul(bf16, f32, f32).run("bf16 to f32");
  Matmul(f16, f32, f16).run("C and D differ");
  Matmul(f16, bf16, bf16).run("f16 to bf16");
  Matmul(f16, f16, f16).lay_out(CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW).run("by rows");
  Matmul(f16, f16, f16).lay_out(CUBLASLT_MATRIX_LAYOUT_LD, int64_t{64}).run("short pitch");
  Matmul(f16, f16, f16).set(CUBLASLT_MATMUL_DESC_TRANSB, T).run("shapes differ");
  Matmul(f16, f16, f16).set(CUBLASLT_MATMUL_DESC_TRANSB, int64_t{1}).run("wide attribute");
  Matmul(f16, f16, f16)
      .lay_out(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2)
      .lay_out(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{65536})
      .run("batch");
  for (const int epilogue : {2, 4, 6, 130, 136, 152, 256}) {
    const Data bias(f32, 7), mask(s8, 8, {1, 77, -100});
    Matmul(f32, f32, f32, N)
        .set(CUBLASLT_MATMUL_DESC_TRANSB, N)
        .finish(cublasLtEpilogue_t(epilogue), bias, mask)
        .run("epilogue " + std::to_string(epilogue));
    std::printf("  bias %.0f, mask %.0f\n", bias.digest(), mask.digest());
  }
  {  // GELU is 0 or its argument, this far from 0.
    const Data bias(f32, 7, {-4096, 4096}), before(f32, 8);
    Matmul(f32, f32, f32).finish(CUBLASLT_EPILOGUE_GELU_AUX_BIAS, bias, before).run("GELU");
    SHOW(before.digest());
    Matmul(f32, f32, f32).finish(CUBLASLT_EPILOGUE_DGELU, bias, before).run("its gradient");
  }
  Matmul(e4m3, bf16, bf16).run("fp8");
  Matmul(e4m3, bf16, bf16, N).run("fp8, not transposed");
  Matmul(e5m2, f32, f32).scale(0, sixteen, 0, second).run("fp8, scaled");
  const Data largest(f32, 0, {0}), bias(bf16, 7);
  Matmul(e4m3, f32, f32).finish(CUBLASLT_EPILOGUE_BIAS, bias, bias).run("fp8 with a bias");
  Matmul(e4m3, bf16, e4m3)
      .set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, sixteen.address)
      .set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, largest.address)
      .run("fp8 out");
  SHOW(largest.digest());
  Matmul(e4m3, bf16, bf16)
      .set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, sixteen.address)
      .run("bf16 out, scaled");
  for (const auto& [mode_a, mode_b] : {std::pair(3, 3), {4, 4}, {4, 5}, {5, 4}, {5, 5}, {2, 2}})
    Matmul(e4m3, f32, f32)
        .scale(mode_a, first, mode_b, second)
        .run("scale modes " + std::to_string(mode_a) + std::to_string(mode_b));

  cublasLtHandle_t handle;
  cublasLtMatrixTransformDesc_t transform;
  cublasLtCreate(&handle);
  cublasLtMatrixTransformDescCreate(&transform, f32);
  for (const int order : {1, 2, 3, 4}) {
    cublasLtMatrixLayoutOpaque_t from, to;
    const float two = 2, zero = 0;
    cublasLtMatrixLayoutInit(&from, s8, 64, 96, 64);
    cublasLtMatrixLayoutInit(&to, s8, 64, 96, order == 1 ? 96 : 32 * 64);
    cublasLtMatrixLayoutSetAttribute(&to, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order);
    RESULT(s8, cublasLtMatrixTransform(handle, transform, &two, a, &from, &zero, nullptr, nullptr,
                                       c, &to, nullptr));
  }
}

void generators() {
  for (const int kind : {100, 121, 141, 142, 161, 201}) {
    curandGenerator_t generator;
    const Data out(f32, 0, {0});
    curandCreateGenerator(&generator, curandRngType_t(kind));
    const int seeded = curandSetPseudoRandomGeneratorSeed(generator, 1234);
    curandGenerateUniform(generator, out, 5000);
    std::printf("generator %d: %d, %.3f", kind, seeded, out.digest());
    curandGenerate(generator, out, 100);
    std::printf(", %d", value_at(static_cast<int*>(out.address) + 99));
    std::printf(", %d", curandGenerateNormal(generator, out, 3, 0, 1));
    curandGenerateNormal(generator, out, 100, 5, 2);
    const int bits = value_at(static_cast<int*>(out.address) + 99);
    std::printf(", %.3f, %d\n", reinterpret_cast<const float&>(bits),
                curandDestroyGenerator(generator));
  }
}

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const std::string part = argc > 1 ? argv[1] : "";
  if (part == "blas") blas();
  if (part == "lt") lt();
  if (part == "random") generators();
}
