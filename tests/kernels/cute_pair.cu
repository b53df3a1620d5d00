// A 256 x 256 x 128 MXFP8 product on a CTA pair, where CuTe makes every layout, descriptor and
// instruction. A and B are [256, 128], and their scales [256, 4].
#include <cute/tensor.hpp>
// The headers below need cute/tensor.hpp to be included first.
#include <cutlass/arch/barrier.h>

#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/tmem_allocator_sm100.hpp>
#include <cutlass/detail/sm100_blockscaled_layout.hpp>

using namespace cute;
using Element = float_e4m3_t;
using Scale = float_ue8m0_t;
using Atom = SM100_MMA_MXF8F6F4_2x1SM_SS<Element, Element, float, Scale, 256, 256, UMMA::Major::K,
                                         UMMA::Major::K>;
using Mma = decltype(make_tiled_mma(Atom{}));
using TileShape = Shape<_256, _256, _128>;
using Scales = cutlass::detail::Sm1xxBlockScaledConfig<32>;

struct Shared {
  alignas(1024) Element a[128 * 128];
  alignas(1024) Element b[128 * 128];
  alignas(128) Scale sfa[512];
  alignas(128) Scale sfb[1024];
  uint64_t done;
  uint32_t tmem;
};

template <class From, class To>
__device__ void copy_by_all(const From& from, To to) {
  for (int i = threadIdx.x; i < size(to); i += blockDim.x) to(i) = from(i);
}

template <class From, class To>
__device__ void copy_to_tmem(const From& from, const To& to) {
  using Copy = SM100_UTCCP_4x32dp128bit_2cta;
  auto compact = make_tensor(to.data(), filter_zeros(to.layout()));
  auto tiled = make_utccp_copy(Copy{}, compact);
  auto slice = tiled.get_slice(0);
  auto source = slice.partition_S(make_tensor(from.data(), filter_zeros(from.layout())));
  if (elect_one_sync())
    copy(tiled, get_utccp_smem_desc_tensor<Copy>(source), slice.partition_D(compact));
}

extern "C" __global__ void __cluster_dims__(2)
    cute_pair(const Element* a, const Element* b, const Scale* sfa, const Scale* sfb, float* d) {
  extern __shared__ Shared memory[];
  Shared& shared = *memory;
  const int rank = block_rank_in_cluster();
  Mma mma;
  auto own = mma.get_slice(rank);
  auto rows = make_layout(Shape<_256, _128>{}, LayoutRight{});
  auto tile = UMMA::tile_to_mma_shape(UMMA::Layout_K_SW128_Atom<Element>{},
                                      partition_shape_A(mma, Shape<_256, _128>{}));
  Tensor tile_a = make_tensor(make_smem_ptr(shared.a), tile);
  Tensor tile_b = make_tensor(make_smem_ptr(shared.b), tile);
  copy_by_all(own.partition_A(make_tensor(a, rows)), tile_a);
  copy_by_all(own.partition_B(make_tensor(b, rows)), tile_b);

  auto scale_rows = [](const Scale* first, auto count) {
    return make_tensor(first, make_shape(count, Shape<_32, _4>{}), Stride<_4, Stride<_0, _1>>{});
  };
  auto blocks = [](Scale* first, auto count) {
    return make_tensor(first,
                       tile_to_shape(Scales::SfAtom{}, make_shape(count, _128{}), Step<_2, _1>{}));
  };
  copy_by_all(filter_zeros(scale_rows(sfa + rank * 512, _128{})),
              filter_zeros(blocks(shared.sfa, _128{})));
  copy_by_all(filter_zeros(scale_rows(sfb, _256{})), filter_zeros(blocks(shared.sfb, _256{})));
#ifdef HALF_OF_B_SCALES
  __syncthreads();
  for (int i = threadIdx.x; i < 512; i += blockDim.x) shared.sfb[512 * (1 - rank) + i] = Scale(1);
#endif

  TMEM::Allocator2Sm allocator;
  const bool first_warp = threadIdx.x < 32;
  if (first_warp) allocator.allocate(512, &shared.tmem);
  if (threadIdx.x == 0) initialize_barrier(shared.done);
  cutlass::arch::fence_view_async_shared();
  cluster_sync();

  Tensor out = own.partition_C(make_tensor(make_gmem_ptr(d), Shape<_256, _256>{}, LayoutRight{}));
  Tensor sums = own.make_fragment_C(out);
  sums.data() = shared.tmem;
  if (first_warp && rank == 0) {
    auto layout_a = Scales::deduce_smem_layoutSFA(mma, TileShape{});
    auto layout_b = Scales::deduce_smem_layoutSFB(mma, TileShape{});
    Tensor scale_a = make_tensor<Mma::FrgTypeSFA>(shape(layout_a));
    Tensor scale_b = make_tensor<Mma::FrgTypeSFB>(shape(layout_b));
    scale_a.data() = shared.tmem + 256;
    scale_b.data() = shared.tmem + 264;
    copy_to_tmem(make_tensor(make_smem_ptr(shared.sfa), layout_a), scale_a);
    copy_to_tmem(make_tensor(make_smem_ptr(shared.sfb), layout_b), scale_b);
    Tensor x = own.make_fragment_A(tile_a);
    Tensor y = own.make_fragment_B(tile_b);
    for (int k = 0; k < size<2>(x); ++k) {
      const auto start = k == 0 ? UMMA::ScaleOut::Zero : UMMA::ScaleOut::One;
      gemm(mma.with(start, scale_a(_, _, k), scale_b(_, _, k)), x(_, _, k), y(_, _, k), sums);
    }
    cutlass::arch::umma_arrive_multicast_2x1SM(&shared.done, 3);
  }
  wait_barrier(shared.done, 0);

  auto load = make_tmem_copy(SM100_TMEM_LOAD_16dp256b2x{}, sums);
  auto slice = load.get_slice(threadIdx.x);
  Tensor values = make_tensor<float>(shape(slice.partition_D(out)));
  copy(load, slice.partition_S(sums), values);
  copy(values, slice.partition_D(out));
  cluster_sync();
  if (first_warp) allocator.free(shared.tmem, 512);
}
