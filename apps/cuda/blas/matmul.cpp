#include "apps/cuda/blas/matmul.h"

#include <numbers>

#include "apps/cuda/blas/product.h"
#include "apps/cuda/device.h"
#include "apps/cuda/log.h"
#include "base/float_environment.h"
#include "ref/number/elements.h"
#include "ref/number/special_function.h"

namespace tcsim::cuda::blas {
namespace {

// cuBLASLt's GELU is the approximation x (1 + tanh(u)) / 2, with u = sqrt(2 / pi) (x + c x^3).
constexpr double kGeluSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

double gelu(double argument) {
  const auto x = static_cast<float>(argument);
  const float u = x * std::fma(static_cast<float>(kGeluSlope * kGeluCubic) * x, x,
                               static_cast<float>(kGeluSlope));
  return std::fma(x / 2, std::bit_cast<float>(ref::special::tanh(std::bit_cast<u32>(u))), x / 2);
}

double gelu_slope(double x) {
  const double t = std::tanh(kGeluSlope * (x + kGeluCubic * x * x * x));
  return (1 + t + x * (1 - t * t) * kGeluSlope * (1 + 3 * kGeluCubic * x * x)) / 2;
}

double rounded(Format format, double value) {
  return decode(format, ref::round_saturating(format, value));
}

/// a b + c, rounded once to a format. Integers wrap around.
double multiply_add(Format format, double a, double b, double c) {
  const auto word = [](double value) { return static_cast<u32>(static_cast<s64>(value)); };
  switch (format) {
    case Format::f32:
      return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    case Format::s32:
      return static_cast<s32>(word(a) * word(b) + word(c));
    default:
      return rounded(format, std::fma(a, b, c));
  }
}

bool is_zero(const Values& values) {
  return std::ranges::count(values.real, 0.0) == std::ssize(values.real) &&
         std::ranges::count(values.imaginary, 0.0) == std::ssize(values.imaginary);
}

Values sums_of(const Values& values, bool of_rows) {
  Values sums(of_rows ? values.rows : values.columns, 1);
  values.for_each([&](s64 row, s64 column, Number value) {
    sums.real[of_rows ? row : column] += value.real();
  });
  return sums;
}

class MatmulRun {
 public:
  MatmulRun(const Matmul& job, Accesses& accesses) : job_(job), accesses_(accesses) {}

  void run() {
    for (batch_ = 0; batch_ < job_.batches; ++batch_) {
      Values d = is_complex(job_.d.type) ? complex_sum() : weighted_sum();
      finish(d);
      if (job_.d_peak != 0) raise_peak(d_peak_, d);
      job_.d_scales.apply(accesses_, d, batch_);
      job_.chosen_scales.quantize(accesses_, d, job_.d.type, batch_);
      job_.d.store(accesses_, d, batch_);
    }
    if (job_.d_peak != 0) Matrix::vector(DataType::f32, job_.d_peak, 1).store(accesses_, d_peak_);
    if (job_.auxiliary_peak != 0)
      Matrix::vector(DataType::f32, job_.auxiliary_peak, 1).store(accesses_, auxiliary_peak_);
  }

 private:
  bool has(EpilogueStep step) const { return (job_.epilogue & step) != 0; }

  static void raise_peak(Values& peak, const Values& values) {
    for (const double value : values.real) peak.real[0] = std::max(peak.real[0], std::abs(value));
  }

  /// The term that `factor` multiplies. As in every BLAS, it is not read if the factor is zero.
  template <class Load>
  std::optional<Values> term(const Values& factor, Load load) const {
    return is_zero(factor) && job_.skips_zero_terms ? std::nullopt : std::optional(load());
  }

  Values product() {
    if (has(kSumRowsOfA))
      job_.bias.store(accesses_, sums_of(job_.a.load(accesses_, batch_), true), batch_);
    if (has(kSumColumnsOfB))
      job_.bias.store(accesses_, sums_of(job_.b->load(accesses_, batch_), false), batch_);
    return job_.b ? product_of(job_, accesses_, batch_) : job_.a.load(accesses_, batch_);
  }

  Values complex_sum() {
    const Values alpha = job_.alpha.load(accesses_, job_.d.rows(), batch_);
    const Values beta = job_.beta.load(accesses_, job_.d.rows(), batch_);
    const auto x = term(alpha, [&] { return product(); });
    const auto c = term(beta, [&] { return job_.c.load(accesses_, batch_); });
    Values d(job_.d.rows(), job_.d.columns(), true);
    d.update([&](s64 row, s64 column, Number) {
      return (x ? alpha.at(row, 0) * x->at(row, column) : 0) +
             (c ? beta.at(row, 0) * c->at(row, column) : 0);
    });
    return d;
  }

  /// The orders in which cuBLAS's kernels form alpha x + beta c + bias.
  enum class Order {
    alpha_last,     ///< fma(alpha, x, beta c) + bias
    bias_first,     ///< fma(alpha, x, fma(beta, c, bias))
    beta_last,      ///< fma(beta, c, fma(alpha, x, bias))
    add_in_memory,  ///< alpha x is rounded to D's type, and a TMA reduction adds it to C.
  };

  Order order() const {
    const int bits = element_bits(job_.a.type);
    if (bits >= 32) return Order::bias_first;
    if (job_.precision.sums != Format::f32 || bits != 16 || !job_.b) return Order::alpha_last;
    if (!job_.a.is_aligned_to(16) || !job_.b->is_aligned_to(16) || !job_.d.is_aligned_to(16))
      return Order::beta_last;
    const bool adds_to_c = job_.c.address == job_.d.address && !job_.beta.on_device &&
                           job_.beta.value == 1.0 && job_.epilogue <= 1;
    return adds_to_c && chip().target.sm >= 90 ? Order::add_in_memory : Order::alpha_last;
  }

  Values weighted_sum() {
    const s64 rows = job_.d.rows();
    const Format format = job_.d.type == DataType::s8 ? Format::f32 : job_.precision.sums;
    const auto fma = [format](double a, double b, double c) {
      return multiply_add(format, a, b, c);
    };
    Values alpha = job_.alpha.load(accesses_, rows, batch_);
    const Values beta = job_.beta.load(accesses_, rows, batch_);
    std::optional<Values> sums = term(alpha, [&] { return product(); });
    for (const float scale : {job_.a_scales.scalar(accesses_), job_.b_scales.scalar(accesses_)}) {
      for (double& factor : alpha.real) factor = fma(factor, scale, -0.0);
    }
    std::optional<Values> c =
        is_zero(beta) ? std::nullopt : std::optional(job_.c.load(accesses_, batch_));
    if (c) job_.c_scales.apply(accesses_, *c, batch_);
    const Values bias = has(kBias) ? job_.bias.load(accesses_, batch_) : Values(rows, 1);
    Values d = sums ? *std::move(sums) : Values(rows, job_.d.columns());
    const Order steps = order();
    for (s64 at = 0; at < std::ssize(d.real);) {
      for (s64 row = 0; row < rows; ++row, ++at) {
        double& x = d.real[at];
        const double a = alpha.real[row];
        if (!c) {
          x = has(kBias) && steps == Order::alpha_last ? fma(1, fma(a, x, 0), bias.real[row])
                                                       : fma(a, x, bias.real[row]);
        } else if (steps == Order::alpha_last) {
          x = fma(1, fma(a, x, fma(beta.real[row], c->real[at], 0)), bias.real[row]);
        } else if (steps == Order::bias_first) {
          x = fma(a, x, fma(beta.real[row], c->real[at], bias.real[row]));
        } else if (steps == Order::beta_last) {
          x = fma(beta.real[row], c->real[at], fma(a, x, bias.real[row]));
        } else {
          x = c->real[at] + rounded(format_of(job_.d.type), fma(a, x, 0));
        }
      }
    }
    return d;
  }

  void finish(Values& d) {
    if (has(kAuxiliary) && (has(kRelu) || has(kGelu))) save_argument(d);
    if (has(kRelu))
      std::ranges::replace_if(
          d.real, [](double x) { return x < 0; }, 0.0);
    if (has(kGelu)) std::ranges::transform(d.real, d.real.begin(), gelu);
    if (has(kReluGradient) || has(kGeluGradient)) {
      const Values saved = job_.auxiliary.load(accesses_, batch_);
      d.update([&](s64 row, s64 column, Number value) {
        if (has(kGeluGradient)) return value * gelu_slope(saved.at(row, column).real());
        return (static_cast<int>(saved.at(row / 8, column).real()) >> row % 8 & 1) != 0 ? value : 0;
      });
    }
    if (has(kBiasGradient)) job_.bias.store(accesses_, sums_of(d, true), batch_);
  }

  void save_argument(Values argument) {
    if (has(kGelu)) {
      raise_peak(auxiliary_peak_, argument);
      job_.auxiliary_scales.apply(accesses_, argument, batch_);
      return job_.auxiliary.store(accesses_, argument, batch_);
    }
    Values mask(job_.auxiliary.rows(), argument.columns);
    argument.for_each([&](s64 row, s64 column, Number value) {
      if (value.real() >= 0) mask.real[row / 8 + column * mask.rows] += 1 << row % 8;
    });
    job_.auxiliary.store(accesses_, mask, batch_);
  }

  const Matmul& job_;
  Accesses& accesses_;
  s64 batch_ = 0;
  Values d_peak_{1, 1};
  Values auxiliary_peak_{1, 1};
};

}  // namespace

Values Factor::load(Accesses& accesses, s64 rows, s64 batch) const {
  const Values given = on_device ? on_device->load(accesses, batch) : Values(0, 0);
  Values factors(rows, 1, true);
  factors.update(
      [&](s64 row, s64, Number) { return on_device ? given.at(row % given.rows, 0) : value; });
  return factors;
}

void Matmul::check(std::string_view name) const {
  const auto insist = [&](bool holds, const std::string& otherwise) {
    if (!holds) note(fmt::format("{} is refused: {}", name, otherwise));
    require(holds);
  };
  insist(batches >= 0, "the number of matrices is negative");
  for (const auto& [letter, matrix] :
       {std::pair('A', a), {'B', b.value_or(a)}, {'C', c}, {'D', d}}) {
    require(matrix.operation >= Operation::none && matrix.operation <= Operation::adjoint &&
            matrix.storage >= Storage::by_columns && matrix.storage <= Storage::col32_2r_4r4);
    insist(matrix.rows() >= 0 && matrix.columns() >= 0,
           fmt::format("{} has a negative size", letter));
    const bool is_vector = matrix.storage == Storage::by_rows && matrix.stored_columns == 1;
    insist(is_vector || matrix.pitch >= std::max<s64>(matrix.least_pitch(), 1),
           fmt::format("the leading dimension of {} is {}, but must be at least {}", letter,
                       matrix.pitch, std::max<s64>(matrix.least_pitch(), 1)));
  }
  const auto shape = [](const Matrix& matrix) {
    return fmt::format("{}x{}", matrix.rows(), matrix.columns());
  };
  insist(a.rows() == d.rows() && b.value_or(a).columns() == d.columns() &&
             (!b || a.columns() == b->rows()) && shape(c) == shape(d),
         fmt::format("the shapes do not fit: A is {}, {}C is {} and D is {}", shape(a),
                     b ? fmt::format("B is {}, ", shape(*b)) : "", shape(c), shape(d)));
}

void Matmul::run(Accesses& accesses) const {
  const DefaultFloatEnvironment environment;
  if (d.rows() != 0 && d.columns() != 0) MatmulRun(*this, accesses).run();
}

}  // namespace tcsim::cuda::blas
