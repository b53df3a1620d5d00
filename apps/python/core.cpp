// tcsim._core: only what Python cannot do itself. tcsim/_core.pyi has the signatures.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "apps/render/chart.h"
#include "apps/render/explanation.h"
#include "apps/render/page.h"
#include "base/files.h"
#include "base/terminal.h"
#include "ref/catalogue/catalogue.h"
#include "ref/chart/copy_audit.h"
#include "ref/chart/instruction_chart.h"
#include "ref/number/elements.h"
#include "sim/launch/compare_arrays.h"
#include "sim/launch/element_type.h"
#include "sim/launch/launch_file.h"
#include "sim/launch/report.h"
#include "sim/launch/run.h"
#include "sim/rules/sarif.h"
#include "tcsim/matmul.h"

namespace tcsim::python {
namespace {

namespace nb = nanobind;
using std::string;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;
using Bytes = nb::ndarray<const u8, nb::ndim<1>, nb::c_contig>;

/// Lets another thread end a computation, at its next report of progress.
struct Stop {
  std::atomic<bool> requested = false;

  std::function<void(double)> watch() const {
    return [this](double /*fraction*/) {
      if (requested) throw Error("stopped");
    };
  }
};

std::span<std::byte> bytes_of(const Bytes& bytes) {
  return {std::bit_cast<std::byte*>(bytes.data()), bytes.size()};
}

/// An array, and the name of its type if NumPy itself lacks that type.
using Typed = std::pair<Array, string>;

Buffer buffer_of(const string& name, const Typed& array) {
  Buffer buffer{name, array.first};
  if (!array.second.empty()) sim::reinterpret(buffer, array.second);
  return buffer;
}

/// Python prints an exception's message, so the message is made printable first.
template <class Exception>
void translate(nb::handle type) {
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Exception& error) {
          PyErr_SetString(static_cast<PyObject*>(python_type),
                          io::printable(io::message_of(error)).c_str());
        }
      },
      type.ptr());
}

void bind_arrays(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def("__init__",
           [](Array* self, const Bytes& bytes, char kind, std::size_t size,
              std::vector<std::size_t> shape) {
             Array array({kind, size}, std::move(shape));
             if (array.bytes().size() != bytes.size())
               bad_input("the shape does not fit the bytes");
             std::copy_n(bytes_of(bytes).begin(), bytes.size(), array.bytes().begin());
             new (self) Array(std::move(array));
           })
      .def_prop_ro("dtype",
                   [](const Array& array) {
                     return fmt::format("{}{}", array.dtype().kind, array.dtype().size);
                   })
      .def_prop_ro("shape", &Array::shape)
      .def(
          "bytes",
          [](Array& array) {
            return nb::ndarray<nb::numpy, u8>(array.bytes().data(), {array.bytes().size()});
          },
          nb::rv_policy::reference_internal);
  module.def(
      "compare",
      [](const Typed& expected, const Typed& actual,
         const std::vector<Array>& factors) -> std::optional<string> {
        std::vector<Buffer> inputs;
        inputs.reserve(factors.size());
        for (const Array& factor : factors) inputs.push_back({"", factor});
        const auto [equal, text] = sim::compare_arrays(buffer_of("expected", expected),
                                                       buffer_of("actual", actual), inputs);
        return equal ? std::nullopt : std::optional(text);
      },
      Unlocked());
}

void bind_products(nb::module_& module) {
  module.def("formats", [](const string& instruction, const string& arch) {
    const ref::Variant v = ref::find_variant(instruction, ref::chip(parse_arch(arch)).target);
    std::map<string, string> names;
    for (const auto& [operand, format] : {std::pair("a", v.a),
                                          {"b", v.b},
                                          {"c", v.c},
                                          {"d", v.d},
                                          {"sfa", v.scaling.format},
                                          {"sfb", v.scaling.format}})
      names[operand] = name(format);
    return names;
  });
  module.def(
      "product",
      [](bool whole, const string& spelling, const string& arch, std::map<string, Array*> arrays,
         int threads, const Stop& stop) {
        const auto take = [&](const string& key) {
          return arrays.contains(key) ? std::optional(std::move(*arrays[key])) : std::nullopt;
        };
        const MatrixOperands operands{std::move(*arrays.at("a")), std::move(*arrays.at("b")),
                                      take("c"), take("sfa"), take("sfb")};
        std::vector<string> warnings;
        const MatrixOptions options{threads, [&](const string& text) { warnings.push_back(text); },
                                    stop.watch()};
        const Instruction instruction(spelling, parse_arch(arch));
        Array d = whole ? instruction.gemm(operands, options) : instruction.dot(operands, options);
        return std::pair(std::move(d), std::move(warnings));
      },
      Unlocked());
  module.def(
      "matmul",
      [](const string& arch, std::map<string, Array*> arrays,
         const std::map<string, string>& formats, bool fast_accumulation, int splits, int threads,
         const Stop& stop) {
        const auto take = [&](const string& key) {
          return arrays.contains(key) ? std::optional(std::move(*arrays[key])) : std::nullopt;
        };
        const auto format = [&](const string& key) { return ref::format_named(formats.at(key)); };
        auto [d, instruction] = matmul(
            parse_arch(arch),
            {std::move(*arrays.at("a")), std::move(*arrays.at("b")), take("scale_a"),
             take("scale_b"), take("bias")},
            {format("a"), format("b"), std::nullopt, format("scales"), fast_accumulation, splits},
            format("d"), {threads, {}, stop.watch()});
        return std::pair(std::move(d), std::move(instruction));
      },
      Unlocked());
}

void bind_layouts(nb::module_& module) {
  nb::class_<ref::Chart>(module, "Chart")
      .def_ro("title", &ref::Chart::title)
      .def_prop_ro(
          "shape",
          [](const ref::Chart& chart) { return std::pair(chart.extent.row, chart.extent.col); })
      .def("text", [](const ref::Chart& chart,
                      const string& format) { return render::to_text(chart, format); })
      .def("page", [](const ref::Chart& chart, const string& text) {
        return render::page_of(chart.title, {chart}, text);
      });
  module.def(
      "layout",
      [](const string& instruction, const string& arch, const string& operand,
         std::optional<u64> descriptor, u32 swizzle, bool mn_major, int selector) {
        return ref::chart_of(
            {instruction, parse_arch(arch), descriptor, swizzle, mn_major, selector}, operand);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("tile", [](const string& instruction, const string& arch, int operand,
                        std::map<string, string> layouts, bool mn_major) {
    const ref::TilingRequest request{
        instruction,   parse_arch(arch),  layouts["atoms"], layouts["tile"],    layouts["block"],
        layouts["tv"], layouts["shared"], mn_major,         layouts["swizzle"], layouts["copy"]};
    const bool is_in_tmem = ref::copies_for_tensor_core(request);
    const auto which = static_cast<Operand>(operand);
    const std::vector<ref::Verdict> verdicts =
        is_in_tmem ? ref::audit_tensor_core_copy(request, which)
                   : ref::audit(ref::Tiling(request, which), request);
    std::vector<string> problems;
    for (const ref::Verdict& verdict : verdicts) {
      if (verdict.level == ref::Verdict::Level::problem) problems.push_back(verdict.text);
    }
    return std::tuple(is_in_tmem ? ref::chart_of({instruction, request.arch},
                                                 which == Operand::a ? "a-tmem" : "d")
                                 : ref::Tiling(request, which).chart(),
                      render::to_text(verdicts), problems);
  });
}

RunOptions options_of(const std::map<string, u64>& given, const Stop& stop) {
  return {static_cast<int>(given.at("threads")), given.at("check") != 0, given.at("seed"),
          given.at("max_steps"), stop.watch()};
}

/// Returns the report as a Review takes it, its mismatches as text, what was printed, and the
/// buffers.
auto run_launch(Launch& launch, const std::map<string, Bytes>& lent,
                const std::map<string, u64>& given, std::vector<string> expect, const Stop& stop) {
  RunOptions options = options_of(given, stop);
  options.expect = std::move(expect);
  sim::Hooks hooks;
  for (const auto& [name, bytes] : lent) hooks.lent[name] = bytes_of(bytes);
  const string kernel = io::kernel_of(launch);
  RunResult result = sim::run(std::move(launch), options, hooks);
  std::vector<string> texts;
  for (const Mismatch& mismatch : result.report.mismatches)
    texts.push_back(io::printable(to_text(mismatch)));
  std::map<string, Array> buffers;
  for (Buffer& buffer : result.buffers) buffers[buffer.name] = std::move(buffer.data);
  return std::tuple(io::to_text(io::describe(result.report, kernel)), std::move(texts),
                    std::vector<u8>(result.printed.begin(), result.printed.end()),
                    std::move(buffers));
}

void bind_launches(nb::module_& module) {
  nb::class_<Launch>(module, "Launch")
      .def_static("load", load_launch, Unlocked())
      .def_static("parse",
                  [](const string& json, const string& ptx, std::map<string, Array*> arrays) {
                    return io::parse_launch(
                        json, {[&](const string&) { return ptx; },
                               [&](const string& name) { return std::move(*arrays.at(name)); }});
                  })
      .def("choose_arch",
           [](Launch& launch, const string& arch) { launch.arch = parse_arch(arch); })
      .def("save", save_launch, Unlocked())
      .def("run", run_launch, Unlocked())
      .def(
          "why",
          [](const Launch& launch, const string& element, std::size_t mma, std::size_t k,
             const std::map<string, u64>& options, const Stop& stop) {
            const sim::Explanation found = sim::explain(launch, options_of(options, stop),
                                                        sim::Element::parse(element, launch));
            return std::pair(io::printable(render::to_text(found, launch, {mma, k})),
                             render::to_json(found));
          },
          Unlocked());
  module.def("parameters", [](const string& text, const string& kernel) {
    const ptx::Module parsed = ptx::parse(text, "kernel.ptx");
    const ptx::Function& function = parsed.kernel(kernel);
    std::vector<std::pair<bool, u64>> found;
    for (const ptx::Variable& parameter :
         std::span(function.variables).first(function.parameter_count))
      found.emplace_back(parameter.type.is_float(), parameter.bytes());
    return found;
  });
  module.def("chip", [](const string& arch) {
    const ref::Chip& chip = ref::chip(parse_arch(arch));
    return std::tuple(chip.target.sm, chip.multiprocessors, chip.shared_bytes);
  });
}

/// Options and entries are passed as JSON.
void bind_review(nb::module_& module) {
  using sim::Review;
  nb::class_<Review>(module, "Review")
      .def("__init__",
           [](Review* review, const string& options) {
             new (review) Review(io::parse_json(options).get<sim::PolicyOptions>());
           })
      .def("apply",
           [](Review& review, const string& text) {
             Review::Json entry = Review::Json::parse(text);
             review.apply(entry);
             return io::to_text(entry);
           })
      .def("allows", [](const Review& review,
                        const string& note) { return review.allows(*sim::find_rule(note)); })
      .def("expect", [](const Review& review) { return review.policy().expect; })
      .def("conclude", &Review::conclude)
      .def("stale", [](const Review& review) { return io::to_text(review.stale()); })
      .def("reservations", [](const Review& review) { return sim::reservations(review.totals()); })
      .def("write_sarif",
           [](const Review& review, const std::filesystem::path& file,
              const std::filesystem::path& folder, const string& program, bool is_whole) {
             io::write_file(file, sim::to_sarif(review, folder, program, is_whole));
           });
}

}  // namespace

NB_MODULE(_core, module) {       // NOLINT(performance-unnecessary-value-param)
  nb::set_leak_warnings(false);  // Frameworks keep tracebacks, and so our objects, until the exit.
  const nb::exception<Error> base(module, "Error");
  const nb::exception<InputError> input(module, "InputError", base);
  const nb::exception<UnsupportedError> unsupported(module, "UnsupportedError", base);
  translate<Error>(base);
  translate<InputError>(input);
  translate<UnsupportedError>(unsupported);
  translate<std::bad_alloc>(PyExc_MemoryError);
  nb::class_<Stop>(module, "Stop").def(nb::init<>()).def("request", [](Stop& stop) {
    stop.requested = true;
  });
  bind_arrays(module);
  bind_products(module);
  bind_layouts(module);
  bind_launches(module);
  bind_review(module);
}

}  // namespace tcsim::python
