// Makes the cuBLAS call that each line of the standard input describes, as words KEY=VALUE, and
// prints the line with its answer: the status, and a hash of all that the call wrote.
// With the argument `kernels`, it adds the names of the kernels that the call would launch.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstring>
#include <iostream>
#include <map>
#include <sstream>
#include <vector>

struct Type {
  cudaDataType id;
  int bytes;
};
const std::map<std::string, Type> kTypes{{"f16", {CUDA_R_16F, 2}},      {"bf16", {CUDA_R_16BF, 2}},
                                         {"f32", {CUDA_R_32F, 4}},      {"f64", {CUDA_R_64F, 8}},
                                         {"e4m3", {CUDA_R_8F_E4M3, 1}}, {"s8", {CUDA_R_8I, 1}},
                                         {"e5m2", {CUDA_R_8F_E5M2, 1}}, {"s32", {CUDA_R_32I, 4}}};

void encode(cudaDataType type, double value, char* to) {
  const auto put = [&](auto converted) { std::memcpy(to, &converted, sizeof converted); };
  const auto single = static_cast<float>(value);
  if (type == CUDA_R_16F) put(__half(single));
  if (type == CUDA_R_16BF) put(__nv_bfloat16(single));
  if (type == CUDA_R_32F) put(single);
  if (type == CUDA_R_64F) put(value);
  if (type == CUDA_R_8F_E4M3) put(__nv_fp8_e4m3(single));
  if (type == CUDA_R_8F_E5M2) put(__nv_fp8_e5m2(single));
  if (type == CUDA_R_8I) put(static_cast<signed char>(value));
  if (type == CUDA_R_32I) put(static_cast<int>(value));
}

/// A number in [-1, 1), by SplitMix64.
double uniform(uint64_t seed, uint64_t index) {
  uint64_t z = (seed << 32 | index) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((z ^ z >> 31) >> 11) * 0x1p-52 - 1;
}

cublasHandle_t handle;
cublasLtHandle_t lt;
cudaStream_t stream;
char* workspace;
constexpr size_t kWorkspaceBytes = 32 << 20;

class Call {
 public:
  explicit Call(const std::string& line) {
    std::istringstream words(line);
    for (std::string word; words >> word;)
      words_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    m_ = number("m", 64), n_ = number("n", 64), k_ = number("k", 64), batches_ = number("batch", 1);
    const std::string ops = text("ops", "TN");
    const std::string a = text("a", "f16"), c = text("c", a);
    a_ = matrix('a', a, m_, k_, ops[0]), b_ = matrix('b', text("b", a), k_, n_, ops[1]);
    c_ = matrix('c', c, m_, n_, 'N');
    d_ = is_lt() ? matrix('d', text("d", c), m_, n_, 'N') : c_;
    outputs_.push_back(buffers_.size() - 1);
    scale_ = kTypes.at(text("scale", "f32"));
    encode(scale_.id, number("alpha", 1), alpha_), encode(scale_.id, number("beta", 0), beta_);
    compute_ = static_cast<cublasComputeType_t>(number("compute", CUBLAS_COMPUTE_32F));
    if (is_lt()) describe();
  }
  ~Call() {
    for (const auto& [buffer, bytes] : buffers_) cudaFree(buffer);
  }

  int run() const {
    if (is_lt()) {
      return cublasLtMatmul(lt, matmul_, alpha_, a_.data, a_.layout, b_.data, b_.layout, beta_,
                            c_.data, c_.layout, d_.data, d_.layout, nullptr, workspace,
                            number("workspace", kWorkspaceBytes), stream);
    }
    cublasSetMathMode(handle, static_cast<cublasMath_t>(number("math", 0)));
    const auto algorithm = static_cast<cublasGemmAlgo_t>(number("algo", CUBLAS_GEMM_DEFAULT));
    if (batches_ == 1) {
      return cublasGemmEx(handle, a_.op, b_.op, m_, n_, k_, alpha_, a_.data, a_.type, a_.pitch,
                          b_.data, b_.type, b_.pitch, beta_, c_.data, c_.type, c_.pitch, compute_,
                          algorithm);
    }
    return cublasGemmStridedBatchedEx(handle, a_.op, b_.op, m_, n_, k_, alpha_, a_.data, a_.type,
                                      a_.pitch, a_.step, b_.data, b_.type, b_.pitch, b_.step, beta_,
                                      c_.data, c_.type, c_.pitch, c_.step, batches_, compute_,
                                      algorithm);
  }

  std::vector<std::string> outputs() const {
    std::vector<std::string> all;
    for (const size_t index : outputs_) {
      const auto [buffer, bytes] = buffers_[index];
      cudaMemcpy(all.emplace_back(bytes, '\0').data(), buffer, bytes, cudaMemcpyDefault);
    }
    return all;
  }

 private:
  struct Matrix {
    cudaDataType type;
    cublasOperation_t op;
    char* data;
    long pitch, step;
    cublasLtMatrixLayout_t layout;
  };

  std::string text(const std::string& key, const std::string& usual) const {
    return words_.count(key) ? words_.at(key) : usual;
  }
  double number(const std::string& key, double usual) const {
    return words_.count(key) ? std::stod(words_.at(key)) : usual;
  }
  bool is_lt() const { return text("api", "lt") == "lt"; }

  /// Random elements about `centre`. The seed is the count of earlier buffers.
  char* buffer(Type type, size_t count, double centre = 0, double spread = 1) {
    if (type.id == CUDA_R_8I || type.id == CUDA_R_32I) spread *= 127;
    std::vector<char> bytes(count * type.bytes + 1);
    for (size_t i = 0; i < count; ++i)
      encode(type.id, centre + spread * uniform(buffers_.size(), i), &bytes[i * type.bytes]);
    char* made;
    cudaMalloc(&made, bytes.size());
    cudaMemcpy(made, bytes.data(), bytes.size(), cudaMemcpyDefault);
    buffers_.emplace_back(made, bytes.size());
    return made;
  }
  char* output(Type type, size_t count) {
    outputs_.push_back(buffers_.size());
    return buffer(type, count, 0, 0);
  }

  /// For A, `pad_a` lengthens the leading dimension and `skip_a` moves the start, in elements. A
  /// is stored by rows if `by_rows` has the letter a.
  Matrix matrix(char letter, const std::string& name, long rows, long columns, char op) {
    const Type type = kTypes.at(name);
    const int order = text("by_rows", "").find(letter) != std::string::npos;
    if (op != 'N') std::swap(rows, columns);
    const long skip = number(std::string("skip_") + letter, 0);
    Matrix made{type.id, op == 'N' ? CUBLAS_OP_N : CUBLAS_OP_T};
    made.pitch = (order ? columns : rows) + number(std::string("pad_") + letter, 0);
    made.step = made.pitch * (order ? rows : columns);
    made.data = buffer(type, skip + made.step * batches_) + skip * type.bytes;
    cublasLtMatrixLayoutCreate(&made.layout, type.id, rows, columns, made.pitch);
    cublasLtMatrixLayoutSetAttribute(made.layout, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, 4);
    cublasLtMatrixLayoutSetAttribute(made.layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches_, 4);
    cublasLtMatrixLayoutSetAttribute(made.layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                     &made.step, 8);
    return made;
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    cublasLtMatmulDescSetAttribute(matmul_, attribute, &value, sizeof value);
  }

  void describe() {
    const Type f32 = kTypes.at("f32");
    cublasLtMatmulDescCreate(&matmul_, compute_, scale_.id);
    set(CUBLASLT_MATMUL_DESC_TRANSA, a_.op);
    set(CUBLASLT_MATMUL_DESC_TRANSB, b_.op);
    if (number("fast", 0)) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, char{1});
    const auto scales = [&](const char* key, auto pointer, auto mode, long lines) {
      if (!words_.count(key)) return;
      set(pointer, buffer(f32, (lines + 128) * (k_ / 128 + 4) * batches_, 1, 0.5));
      set(mode, static_cast<int>(number(key, 0)));
    };
    scales("scale_a", CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, m_);
    scales("scale_b", CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, n_);
    scales("scale_c", CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, CUBLASLT_MATMUL_DESC_C_SCALE_MODE, 1);
    scales("scale_d", CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, CUBLASLT_MATMUL_DESC_D_SCALE_MODE, 1);
    if (number("amax", 0)) set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, output(f32, 1));
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, static_cast<int>(number("epilogue", 1)));
    if (words_.count("bias")) {
      const Type type = kTypes.at(words_.at("bias"));
      outputs_.push_back(buffers_.size());
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, buffer(type, std::max(m_, n_)));
      set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, type.id);
    }
    if (const long pitch = number("aux", 0)) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, output(f32, pitch * n_));
      set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, pitch);
    }
  }

  std::map<std::string, std::string> words_;
  std::vector<std::pair<char*, size_t>> buffers_;
  std::vector<size_t> outputs_;
  int m_, n_, k_, batches_;
  Matrix a_, b_, c_, d_;
  Type scale_;
  alignas(16) char alpha_[16] = {}, beta_[16] = {};
  cublasComputeType_t compute_;
  cublasLtMatmulDesc_t matmul_;
};

void print_kernels(const Call& call) {
  cudaGraph_t graph;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  call.run();
  if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) return;
  size_t count = 8;
  cudaGraphNode_t nodes[8];
  cudaGraphGetNodes(graph, nodes, &count);
  for (size_t i = 0; i < count; ++i) {
    CUDA_KERNEL_NODE_PARAMS kernel;
    const char* name = "?";
    if (cuGraphKernelNodeGetParams(nodes[i], &kernel) != CUDA_SUCCESS) continue;
    cuFuncGetName(&name, kernel.func);
    std::printf(" %.150s/%u,%u,%u", name, kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ);
  }
  cudaGraphDestroy(graph);
}

int main(int argc, char**) {
  cublasCreate(&handle);
  cublasLtCreate(&lt);
  cudaStreamCreate(&stream);
  cudaMalloc(&workspace, kWorkspaceBytes);
  cublasSetStream(handle, stream);
  cublasSetWorkspace(handle, workspace, kWorkspaceBytes);
  for (std::string line; std::getline(std::cin, line);) {
    const Call call(line);
    const int status = call.run();
    if (cudaDeviceSynchronize() != cudaSuccess) return std::printf("%s => fault\n", line.c_str());
    uint32_t hash = 0;
    for (const std::string& bytes : call.outputs()) {
      for (const unsigned char byte : bytes) hash = (hash ^ byte) * 16777619;
    }
    std::printf("%s => %d %08x", line.c_str(), status, status == 0 ? hash : 0);
    if (argc > 1 && status == 0) print_kernels(call);
    std::printf("\n");
  }
}
