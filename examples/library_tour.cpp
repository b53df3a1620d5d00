// The library at its three levels: one instruction, whole matrices, and a whole kernel.
#include <tcsim/eigen.h>
#include <tcsim/launch.h>

#include <bit>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw tcsim::InputError("usage: library_tour LAUNCH");
  const tcsim::Instruction mma("mma.m16n8k16.f32.f16.f16.f32", tcsim::Arch::sm_90a);

  tcsim::WarpRegister ones;
  ones.fill(0x3c00'3c00);
  const auto d = mma.execute({.a = {4, ones}, .b = {2, ones}, .c = {4, tcsim::WarpRegister{}}});
  std::cout << "lane 0 holds " << std::bit_cast<float>(d[0][0]) << '\n';

  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(64, 256).cast<Eigen::half>().cast<float>();
  const tcsim::Matrix<float> product = tcsim::gemm<float>(mma, a, a.transpose());
  std::cout << "an H100 is up to " << (product - a * a.transpose()).cwiseAbs().maxCoeff()
            << " from Eigen\n";

  const tcsim::RunResult result = tcsim::run(tcsim::load_launch(argv[1]));
  std::cout << tcsim::to_json(result.report);
  return result.report.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
