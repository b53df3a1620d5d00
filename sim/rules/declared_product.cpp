#include "sim/rules/declared_product.h"

#include <charconv>

namespace tcsim::sim {
namespace {

class ProductParser {
 public:
  explicit ProductParser(DeclaredProduct& product) : product_(product), rest_(product.text) {}

  void parse() {
    product_.output = term();
    product_.adds = accept("+=");
    if (!product_.adds) expect("=");
    if (accept("sum over")) {
      bounds(&Variable::summed);
      expect("of");
    }
    product_.factors[0] = term();
    expect("*");
    product_.factors[1] = term();
    if (accept("for")) bounds(&Variable::extent);
    if (accept("@kernel=")) {
      if (rest_.empty()) fail("a kernel's name");
      product_.kernel = std::exchange(rest_, "");
    }
    if (skip_spaces(); !rest_.empty()) fail("`for`, `@kernel=` or the end");
    for (std::size_t variable = 0; variable < product_.variables.size(); ++variable)
      validate(variable);
  }

 private:
  using Variable = DeclaredProduct::Variable;
  using Term = DeclaredProduct::Term;
  static constexpr s64 kLargest = s64{1} << 31;

  [[noreturn]] void fail(std::string_view wanted) const {
    bad_input("expected {} {}", wanted,
              rest_.empty() ? "at the end" : fmt::format("at '{:.20}'", rest_));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    const bool is_next = rest_.starts_with(token);
    if (is_next) rest_.remove_prefix(token.size());
    return is_next;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("`{}`", token));
  }

  std::string word(std::string_view wanted) {
    skip_spaces();
    const std::string_view found = rest_.substr(0, rest_.find_first_of(" \t\r\n[],=+*/%<@()"));
    if (found.empty()) fail(wanted);
    rest_.remove_prefix(found.size());
    return std::string(found);
  }

  s64 number() {
    skip_spaces();
    s64 value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc{} || value < 1 || value > kLargest) fail("a number from 1 to 2^31");
    rest_ = {end, rest_.end()};
    return value;
  }

  std::size_t variable() {
    std::vector<Variable>& all = product_.variables;
    if (skip_spaces(); rest_.find_first_of("0123456789-") == 0) fail("the name of an index");
    const std::string name = word("the name of an index");
    const auto index =
        static_cast<std::size_t>(std::ranges::find(all, name, &Variable::name) - all.begin());
    if (index == DeclaredProduct::kMostVariables) bad_input("it has more than {} indices", index);
    if (index == all.size()) all.push_back({name});
    return index;
  }

  Term term() {
    Term found{word("the name of an array"), {}};
    expect("[");
    do {
      DeclaredProduct::Axis& axis = found.axes.emplace_back(DeclaredProduct::Axis{variable()});
      if (accept("//") || accept("/")) axis.divisor = number();
      if (accept("%")) axis.modulus = number();
    } while (accept(","));
    expect("]");
    return found;
  }

  void bounds(s64 Variable::*bound) {
    do {
      const std::size_t index = variable();
      if (accept("<")) product_.variables[index].*bound = number();
    } while (accept(","));
  }

  void validate(std::size_t variable) const {
    const std::string& name = product_.variables[variable].name;
    int uses = 0;
    for (const Term* each : {&product_.output, &product_.factors[0], &product_.factors[1]}) {
      std::vector<DeclaredProduct::Axis> digits = each->axes;
      std::erase_if(digits, [&](const auto& axis) { return axis.variable != variable; });
      std::ranges::sort(digits, {}, &DeclaredProduct::Axis::divisor);
      for (s64 next = 1; const DeclaredProduct::Axis& digit : digits) {
        if (std::exchange(next, digit.divisor * digit.modulus) != digit.divisor)
          bad_input("{1} must have all of {0} once, as in [{0}] or [{0}/8,{0}%8]", name,
                    each->array);
      }
      uses += digits.empty() ? 0 : 1;
    }
    if (uses < 2) bad_input("{} must be an index of at least two of the arrays", name);
  }

  DeclaredProduct& product_;
  std::string_view rest_;
};

}  // namespace

DeclaredProduct::DeclaredProduct(std::string given) : text(std::move(given)) {
  with_context([&] { return fmt::format("the product '{:.200}'", text); },
               [&] { ProductParser(*this).parse(); });
}

}  // namespace tcsim::sim
