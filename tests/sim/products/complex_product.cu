// A complex 8 x 8 x 16 product in f64, by one warp, as four real ones. A is [M, K] and B is [N, K].

__device__ void mma(double (&d)[2], double a, double b) {
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+d"(d[0]), "+d"(d[1])
               : "d"(a), "d"(b));
}

/// Strides are in doubles; a `part` leads from a real part to its imaginary one.
/// The product is multiplied by 1 + `alpha_imaginary` i.
/// With a `fault`, a row of A's tile is written in another order than it is read in.
extern "C" __global__ void complex_product(const double* a, const double* b, double* d, int a_line,
                                           int a_k, int a_part, int b_line, int b_k, int b_part,
                                           int d_step, int d_part, int alpha_imaginary, int fault) {
  __shared__ double tiles[2][2][8][16];
  const int lane = threadIdx.x;
  for (int i = lane; i < 256; i += 32) {
    const int part = i / 128;
    const int line = i / 16 % 8;
    const int k = i % 16;
    tiles[0][part][line][k ^ fault * line] = a[line * a_line + k * a_k + part * a_part];
    tiles[1][part][line][k] = b[line * b_line + k * b_k + part * b_part];
  }
  __syncwarp();
  double real[2] = {};
  double imaginary[2] = {};
  for (int step = 0; step < 4; ++step) {
    const int k = 4 * step + lane % 4;
    const auto element = [&](int factor, int part) { return tiles[factor][part][lane / 4][k]; };
    mma(real, element(0, 0), element(1, 0));
    mma(real, -element(0, 1), element(1, 1));
    mma(imaginary, element(0, 0), element(1, 1));
    mma(imaginary, element(0, 1), element(1, 0));
  }
  for (int i = 0; i < 2; ++i) {
    double* out = &d[(2 * lane + i) * d_step];
    if (alpha_imaginary == 0) {
      out[0] = real[i];
      out[d_part] = imaginary[i];
    } else {
      out[0] = real[i] - alpha_imaginary * imaginary[i];
      out[d_part] = imaginary[i] + alpha_imaginary * real[i];
    }
  }
}
