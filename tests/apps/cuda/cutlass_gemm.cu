// CUTLASS GEMMs, one for each value of -DKIND. Each multiplies small integers, which must give the
// exact product, and then random numbers, whose product's hash is printed. traces/cutlass.json has
// the hashes from a card.
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "cutlass/cutlass.h"
//
#include "cute/tensor.hpp"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/device/gemm_universal.h"
#include "cutlass/gemm/device/gemm_universal_adapter.h"
#include "cutlass/gemm/kernel/gemm_universal.hpp"

using namespace cute;
namespace arch = cutlass::arch;
namespace gemm = cutlass::gemm;
namespace epilogue = cutlass::epilogue;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;

constexpr int kM = 520, kN = 392, kK = 1024;

/// The host reaches it too.
template <class T>
struct Managed {
  explicit Managed(size_t count) { cudaMallocManaged(&data, count * sizeof(T) + 1); }
  ~Managed() { cudaFree(data); }
  auto operator[](size_t i) const -> decltype(auto) { return recast_ptr<T>(data)[i]; }
  T* data = nullptr;
};

template <class Gemm>
void launch(const typename Gemm::Arguments& arguments) {
  const Managed<char> workspace(Gemm::get_workspace_size(arguments));
  if (Gemm::can_implement(arguments) != cutlass::Status::kSuccess ||
      Gemm()(arguments, workspace.data) != cutlass::Status::kSuccess ||
      cudaDeviceSynchronize() != cudaSuccess) {
    std::puts("the GEMM did not run");
    std::exit(1);
  }
}

struct sm80 {
  using Element = half_t;
  static constexpr int kScaleBlock = 0;

  static void run(Element* a, Element* b, float* d) {
    using Gemm = gemm::device::GemmUniversal<
        Element, Rows, Element, Columns, float, Rows, float, arch::OpClassTensorOp, arch::Sm80,
        gemm::GemmShape<128, 128, 32>, gemm::GemmShape<64, 64, 32>, gemm::GemmShape<16, 8, 16>>;
    launch<Gemm>({gemm::GemmUniversalMode::kGemm,
                  {kM, kN, kK},
                  2,
                  {1, 0},
                  a,
                  b,
                  d,
                  d,
                  0,
                  0,
                  0,
                  0,
                  kK,
                  kK,
                  kN,
                  kN});
  }
};

/// `Operand` is a type of element, or CUTLASS's name for one with block scales.
template <class Arch, class Operand, class Tile, class Cluster,
          class Schedule = gemm::collective::KernelScheduleAuto,
          class EpilogueSchedule = epilogue::collective::EpilogueScheduleAuto,
          class Scheduler = void, int kBlock = 0>
struct Collective {
  static constexpr int kScaleBlock = kBlock;
  using Class = conditional_t<kBlock == 0, arch::OpClassTensorOp, arch::OpClassBlockScaledTensorOp>;
  static constexpr int kAlignment = kBlock == 16 ? 32 : 16;
  using Epilogue = typename epilogue::collective::CollectiveBuilder<
      Arch, Class, Tile, Cluster, epilogue::collective::EpilogueTileAuto, float, float, void, Rows,
      4, float, Rows, 4, EpilogueSchedule>::CollectiveOp;
  using Mainloop = typename gemm::collective::CollectiveBuilder<
      Arch, Class, Operand, Rows, kAlignment, Operand, Columns, kAlignment, float, Tile, Cluster,
      gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      Schedule>::CollectiveOp;
  using Kernel =
      gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue, Scheduler>;
  using Gemm = gemm::device::GemmUniversalAdapter<Kernel>;
  using Element = typename Gemm::ElementA;

  static float scale(int row, int k) { return 1 << (row + k / kBlock) % 3; }

  template <class Scale, class Layout>
  static void fill(const Managed<Scale>& scales, Layout layout, int rows) {
    for (int row = 0; row < rows; ++row) {
      for (int k = 0; k < kK; k += kBlock) scales[layout(row, k, 0)] = Scale(scale(row, k));
    }
  }

  static void run(Element* a, Element* b, float* d) {
    const auto shape = make_shape(kM, kN, kK, 1);
    const typename Kernel::StrideA along_k{kK, {}, 0};
    const typename Kernel::StrideD along_n{kN, {}, 0};
    typename Gemm::Arguments arguments{gemm::GemmUniversalMode::kGemm,
                                       shape,
                                       {a, along_k, b, along_k},
                                       {{1, 0}, nullptr, along_n, d, along_n}};
    if constexpr (is_same_v<Scheduler, gemm::StreamKScheduler>) {
      arguments.scheduler.decomposition_mode =
          decltype(arguments.scheduler.decomposition_mode)::StreamK;
    }
    if constexpr (kBlock == 0) {
      launch<Gemm>(arguments);
    } else {
      auto& mainloop = arguments.mainloop;
      mainloop.layout_SFA = Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFA(shape);
      mainloop.layout_SFB = Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFB(shape);
      const Managed<typename Mainloop::ElementSF> sfa(cosize(mainloop.layout_SFA)),
          sfb(cosize(mainloop.layout_SFB));
      fill(sfa, mainloop.layout_SFA, kM);
      fill(sfb, mainloop.layout_SFB, kN);
      mainloop.ptr_SFA = sfa.data;
      mainloop.ptr_SFB = sfb.data;
      launch<Gemm>(arguments);
    }
  }
};

template <class Element, class Scheduler = void>
using Cooperative = Collective<arch::Sm90, Element, Shape<_128, _128, _64>, Shape<_2, _1, _1>,
                               gemm::KernelTmaWarpSpecializedCooperative,
                               epilogue::TmaWarpSpecializedCooperative, Scheduler>;
template <class Arch, class Operand, int kBlock, class Tile, class Cluster>
using Scaled = Collective<Arch, Operand, Tile, Cluster, gemm::collective::KernelScheduleAuto,
                          epilogue::collective::EpilogueScheduleAuto, void, kBlock>;
using Nvfp4 = cutlass::nv_float4_t<float_e2m1_t>;

using sm90_pingpong =
    Collective<arch::Sm90, half_t, Shape<_64, _128, _64>, Shape<_2, _2, _1>,
               gemm::KernelTmaWarpSpecializedPingpong, epilogue::TmaWarpSpecialized>;
using sm90_cooperative = Cooperative<bfloat16_t>;
using sm90_fp8 = Cooperative<float_e4m3_t>;
using sm90_streamk = Cooperative<half_t, gemm::StreamKScheduler>;
using sm100_single = Collective<arch::Sm100, half_t, Shape<_128, _128, _64>, Shape<_1, _1, _1>>;
using sm100_pair = Collective<arch::Sm100, bfloat16_t, Shape<_256, _128, _64>, Shape<_2, _2, _1>>;
using sm100_mxfp8 = Scaled<arch::Sm100, cutlass::mx_float8_t<float_e4m3_t>, 32,
                           Shape<_256, _128, _128>, Shape<_2, _1, _1>>;
using sm100_nvfp4 = Scaled<arch::Sm100, Nvfp4, 16, Shape<_256, _128, _256>, Shape<_2, _2, _1>>;
using sm120_nvfp4 = Scaled<arch::Sm120, Nvfp4, 16, Shape<_128, _128, _128>, Shape<_1, _1, _1>>;

template <class Kind>
int test() {
  using Element = typename Kind::Element;
  const Managed<Element> a(kM * kK), b(kN * kK);
  const Managed<float> d(kM * kN);
  std::mt19937 random;
  const auto fill = [&](const Managed<Element>& matrix, int rows, auto draw) {
    std::vector<float> values(rows * kK);
    for (size_t i = 0; i < values.size(); ++i) {
      matrix[i] = Element(values[i] = draw());
      if constexpr (Kind::kScaleBlock != 0) values[i] *= Kind::scale(i / kK, i % kK);
    }
    return values;
  };

  const auto integer = [&] { return static_cast<int>(random() % 5) - 2; };
  const std::vector<float> x = fill(a, kM, integer), y = fill(b, kN, integer);
  Kind::run(a.data, b.data, d.data);
  int wrong = 0;
  for (int i = 0; i < kM * kN; ++i)
    wrong +=
        d[i] != std::inner_product(&x[i / kN * kK], &x[i / kN * kK] + kK, &y[i % kN * kK], 0.0F);

  const auto real = [&] { return static_cast<int32_t>(random()) * 0x1p-29F; };
  fill(a, kM, real);
  fill(b, kN, real);
  Kind::run(a.data, b.data, d.data);
  uint64_t hash = 0;
  for (int i = 0; i < kM * kN; ++i)
    hash = (hash ^ reinterpret_cast<uint32_t*>(d.data)[i]) * 0x100000001b3 + 1;
  std::printf("%d wrong; %016lx\n", wrong, hash);
  return wrong != 0;
}

int main() { return test<KIND>(); }
