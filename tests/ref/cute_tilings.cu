// Prints CuTe's own partition of many tilings, each after a line with the arguments of tcsim tile.
#include <cute/atom/mma_atom.hpp>
#include <cute/tensor.hpp>

namespace {

using namespace cute;

/// Prints the elements that a thread owns. B is transposed: K x N in tcsim, but N x K in CuTe.
template <class Owned>
void print_owned(char operand, int thread, const Owned& owned) {
  for (int value = 0; value < size(owned); ++value) {
    const int row = get<0>(owned(value));
    const int col = get<1>(owned(value));
    std::printf("%c%d,%d,%d,%d\n", operand, thread, value, operand == 'b' ? col : row,
                operand == 'b' ? row : col);
  }
}

template <class Atom, int kM, int kN, int kK, class Atoms,
          class Permutation = Tile<Underscore, Underscore, Underscore>>
void show(const char* name, const char* arch, Atoms atoms, Permutation tile = {}) {
  std::printf("#%s|--arch=%s|--block=%dx%dx%d|--atoms=", name, arch, kM, kN, kK);
  print(atoms);
  std::printf("|--tile=");
  print(tile);
  std::printf("\n");
  const auto mma = make_tiled_mma(Atom{}, atoms, tile);
  for (int thread = 0; thread < size(mma); ++thread) {
    const auto slice = mma.get_slice(thread);
    print_owned('a', thread, slice.partition_A(make_identity_tensor(Shape<Int<kM>, Int<kK>>{})));
    if (name[2] != '9')
      print_owned('b', thread, slice.partition_B(make_identity_tensor(Shape<Int<kN>, Int<kK>>{})));
    print_owned('c', thread, slice.partition_C(make_identity_tensor(Shape<Int<kM>, Int<kN>>{})));
  }
}

template <class Atom, int kK>
void show_all(const char* name, const char* arch) {
  const Layout<Shape<_2, _2>, Stride<_2, _1>> by_rows;
  const Layout<Shape<_2, _4, _4>, Stride<_1, _8, _2>> interleaved;
  show<Atom, 32, 32, kK>(name, arch, by_rows);
  show<Atom, 64, 32, 2 * kK>(name, arch, Layout<Shape<_1, _4>>{});
  show<Atom, 64, 32, 4 * kK>(name, arch, Layout<Shape<_2, _2, _2>>{},
                             Tile<_32, _32, Int<2 * kK>>{});
  show<Atom, 64, 64, kK>(name, arch, Layout<Shape<_4, _1>>{}, make_tile(_, interleaved, _));
  show<Atom, 64, 32, kK>(
      name, arch, by_rows,
      make_tile(Layout<Shape<_4, _4, _2>, Stride<_1, _8, _4>>{}, interleaved, Int<kK>{}));
}

}  // namespace

#define SHOW_ALL(atom, k, arch) show_all<atom, k>(#atom, arch)

int main() {
  SHOW_ALL(SM70_8x8x4_F32F16F16F32_NT, 4, "sm_70");
  SHOW_ALL(SM70_8x8x4_F16F16F16F16_TN, 4, "sm_70");
  SHOW_ALL(SM80_16x8x16_F32F16F16F32_TN, 16, "sm_80");
  SHOW_ALL(SM80_16x8x8_F32TF32TF32F32_TN, 8, "sm_80");
  SHOW_ALL(SM80_8x8x4_F64F64F64F64_TN, 4, "sm_80");
  SHOW_ALL(SM80_16x8x32_S32S8S8S32_TN, 32, "sm_80");
  SHOW_ALL(SM80_8x8x32_S32S4S4S32_TN, 32, "sm_80");
  show<SM80_16x8x8_F32TF32TF32F32_TN, 128, 128, 32>(
      "SM80_16x8x8_F32TF32TF32F32_TN", "sm_80", Layout<Shape<_4, _1>>{},
      make_tile(_, Layout<Shape<_2, _16>, Stride<_1, _8>>{}, _));
  show<SM80_16x8x8_F16F16F16F16_TN, 128, 16, 8>(
      "SM80_16x8x8_F16F16F16F16_TN", "sm_80",
      Layout<Shape<Shape<_2, _2>, _2>, Stride<Stride<_4, _1>, _2>>{});
  show<SM90_64x32x16_F32F16F16_RS<GMMA::Major::K, GMMA::Major::K>, 128, 64, 32>(
      "SM90_64x32x16_F32F16F16_RS", "sm_90a", Layout<Shape<_2, _1, _1>>{});
}
