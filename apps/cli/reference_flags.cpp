// The flags of the commands that answer questions about instructions, and run no kernel.
#include "apps/cli/command_line.h"

namespace tcsim::cli {
namespace {

void number_option(CLI::App& app, const std::string& name, std::optional<u64>& to,
                   const std::string& help) {
  app.add_option_function<u64>(
         name, [&to](u64 value) { to = value; }, help)
      ->transform(count(0));
}

void major_option(CLI::App& app, std::string& to) {
  app.add_option("--major", to, "Whether a tile in shared memory runs along K, or along M or N")
      ->transform(CLI::IsMember({"k", "mn"}, CLI::ignore_case))
      ->capture_default_str();
}

void chart_options(CommandLine& line, CLI::App& app) {
  app.add_option("instruction", line.layout.instruction, "As PTX or CuTe names it");
  app.add_option("--operand", line.layout.operand, "a, b, c, d, metadata, sfa, ... (default: all)");
  app.add_option("--format", line.layout.format)
      ->check(CLI::IsMember({"table", "csv", "json", "markdown", "svg"}));
  app.add_option("--element", line.layout.element, "Show only the places that hold this element")
      ->type_name("ROW,COL");
  app.add_option("--where", line.layout.where,
                 "Show only the elements at a place, such as lane=5,register=1")
      ->delimiter(',')
      ->allow_extra_args(false);
  major_option(app, line.layout.major);
}

void notation_options(CommandLine& line, CLI::App& app) {
  app.add_option("--against", line.layout.against,
                 "Another layout or instruction, to show where the two disagree");
  app.add_option("--shape", line.layout.shape, "Of the tile that an atom or an encoding covers")
      ->type_name("ROWSxCOLS");
  app.add_option("--type", line.layout.type,
                 "Of the elements, where a layout does not say (default: f16)");
}

void tiling_options(CommandLine& line, CLI::App& app) {
  app.add_option("--atoms", line.layout.atoms, "The atom layout, such as (2,2):(2,1)");
  app.add_option("--tile", line.layout.tile,
                 "Such as 32x32x16, or (_,(2,16):(1,8),_) with a permutation");
  app.add_option("--block", line.layout.block, "Such as 128x128x32 (default: the tile)");
  app.add_option("--tv", line.layout.tv, "A thread-value layout to audit, in place of the atom's");
  app.add_option("--shared", line.layout.shared,
                 "The operand's layout in shared memory, over (M,K), (N,K) or (M,N)");
  app.add_option("--copy", line.layout.copy,
                 "Ask whether this ldmatrix, stmatrix, tcgen05.ld or tcgen05.st fits the tiling");
}

void add_product(CommandLine& line, const std::string& name, const std::string& help,
                 int (*action)(const MatrixFlags&), bool whole) {
  CLI::App& app = line.command(name, help, [&line, action] { return action(line.matrix); });
  auto* instruction =
      app.add_option("instruction", line.matrix.instruction, "Such as mma.m16n8k16.f32.f16.f16.f32")
          ->required(!whole);
  app.add_option("--arch", line.matrix.arch, "The chip or card, such as sm_90a or H100")
      ->required();
  path_option(app, "--a", line.matrix.a, whole ? "[M, K]" : "[n, K]", true);
  path_option(app, "--b", line.matrix.b, whole ? "[K, N]" : "[n, K]", true);
  path_option(app, "--c", line.matrix.c,
              whole ? "[M, N] (default: zeros)" : "[n] (default: zeros)");
  path_option(app, "--sfa", line.matrix.scale_a,
              whole ? "A's block scales, [M, blocks]" : "a's block scales, [n, blocks]");
  path_option(app, "--sfb", line.matrix.scale_b,
              whole ? "B's block scales, [blocks, N]" : "b's block scales, [n, blocks]");
  path_option(app, "--out", line.matrix.out,
              whole ? "Where to write D" : "Where to write d (default: print it)", whole);
  threads_option(app, line.matrix.threads);
  if (whole) {
    MatrixFlags& flags = line.matrix;
    for (CLI::Option* option :
         {app.add_option("--a-type", flags.a_type,
                         "A's format, such as e4m3 or tf32 (default: the array's)"),
          app.add_option("--b-type", flags.b_type,
                         "B's format (default: --a-type, or the array's)"),
          app.add_option("--out-type", flags.out_type, "D's format (default: the accumulator's)"),
          app.add_option("--scale-type", flags.scale_type,
                         "The scales' format: f32, ue8m0 or ue4m3"),
          app.add_option("--bias", flags.bias, "[N]")->type_name("FILE"),
          app.add_option("--splits", flags.splits, "Parts of K to sum apart")->transform(count(1)),
          app.add_flag("--fast-accumulation", flags.fast_accumulation, "Sum fp8 in one chain")})
      option->group("With no instruction, as cuBLAS multiplies")->excludes(instruction);
  } else {
    auto* explain = app.add_flag("--explain", line.matrix.explain,
                                 "Show one row's sum bit by bit, and its result on each chip");
    app.add_option("--row", line.matrix.row, "The row to explain")
        ->transform(count(0))
        ->needs(explain);
  }
  app.footer("Arrays are .npy files. An unsigned array holds raw bits; any other holds values.");
}

void add_layout(CommandLine& line) {
  CLI::App& app =
      line.command("layout", "Show who holds each element of an instruction's operands", [&line] {
        for (const std::string& word : line.more_words) line.layout.instruction += ' ' + word;
        return layout(line.layout);
      });
  chart_options(line, app);
  app.get_option("instruction")
      ->description("As PTX or CuTe names it; or a layout as CuTe, CUTLASS or Triton writes it");
  app.add_option("--arch", line.layout.arch, "The chip, such as sm_90a, for an instruction");
  notation_options(line, app);
  app.add_option("--sources", line.layout.sources, "Show every input of this element of D")
      ->type_name("ROW,COL")
      ->excludes("--operand", "--format", "--element", "--where");
  app.add_option("words", line.more_words, "More words for --list")
      ->needs(app.add_flag("--list", line.layout.list,
                           "List the instructions that have the given words in them"));
  number_option(app, "--descriptor", line.layout.descriptor,
                "The matrix descriptor of an operand in shared memory");
  app.add_option("--swizzle", line.layout.swizzle,
                 "In place of a descriptor, the swizzle: 32, 64 or 128")
      ->excludes("--descriptor");
  app.add_option("--selector", line.layout.selector,
                 "The sparsity selector, or the scales' thread id or scale id");
}

void add_tile(CommandLine& line) {
  CLI::App& app =
      line.command("tile", "Show and audit a CuTe TiledMMA", [&line] { return tile(line.layout); });
  chart_options(line, app);
  app.get_option("instruction")
      ->needs(app.add_option("--arch", line.layout.arch, "The chip, such as sm_80"));
  tiling_options(line, app);
  app.add_option("--swizzle", line.layout.swizzle,
                 "Such as 3,3,3, or none (default: the usual one)");
  app.add_flag("--strict", line.layout.strict, "Exit 1 if the audit finds a problem");
}

void add_desc(CommandLine& line) {
  CLI::App& app = line.command("desc", "Decode, encode and check wgmma and tcgen05 descriptors",
                               [&line] { return desc(line.descriptor); });
  DescriptorFlags& flags = line.descriptor;
  number_option(app, "value", flags.value, "The bits to decode; without them, it encodes");
  app.add_option("--arch", flags.arch, "The chip")->capture_default_str();
  app.add_option("--type", flags.type, "The type of the elements")->capture_default_str();
  major_option(app, flags.major);
  const auto field = [&](const std::string& name, auto& to, const std::string& help) {
    return app.add_option(name, to, help)->excludes("value");
  };
  field("--start", flags.start, "The tile's address in shared memory");
  auto* box = field("--box", flags.box, "Take the strides from a TMA box of this size")
                  ->type_name("COLS,ROWS")
                  ->delimiter(',')
                  ->expected(2)
                  ->check(CLI::Range(1, 256));
  field("--lbo", flags.leading, "The leading-dimension byte offset")->excludes(box);
  field("--sbo", flags.stride, "The stride-dimension byte offset")->excludes(box);
  field("--base-offset", flags.base_offset, "The row of the swizzle's pattern at which it starts")
      ->check(CLI::Range(0, 7))
      ->excludes(box);
  field("--swizzle", flags.swizzle, "The swizzle's span in bytes, or 0 for none")
      ->check(CLI::IsMember({0, 32, 64, 128}));
  auto* mma = app.add_option(
      "--instruction", flags.instruction,
      "For an instruction descriptor: the tcgen05.mma, with its shape and types to encode");
  field("--negate", flags.negate, "The operands to negate")
      ->check(CLI::IsMember({"a", "b", "ab"}))
      ->needs(mma);
  field("--transpose", flags.transpose, "The operands that are MN-major")
      ->check(CLI::IsMember({"a", "b", "ab"}))
      ->needs(mma);
  field("--selector", flags.selector, "The sparsity selector")->check(CLI::Range(0, 3))->needs(mma);
  field("--scale-ids", flags.scale_ids, "The scale ids of A and B")
      ->type_name("A,B")
      ->delimiter(',')
      ->expected(2)
      ->check(CLI::Range(0, 3))
      ->needs(mma);
}

void add_rules(CommandLine& line) {
  CLI::App& app = line.command("rules", "List the rules that findings name, or explain one",
                               [&line] { return rules(line.rules); });
  app.add_option("id", line.rules.pattern, "A rule's id, a kind, or a pattern with *");
  app.add_flag("--json", line.rules.json, "Print every column of the rules as JSON")
      ->excludes(app.add_flag("--markdown", line.rules.markdown, "Print the reference page"));
}

void add_support(CommandLine& line) {
  CLI::App& app =
      line.command("support", "Show the evidence for the model of each chip's instructions",
                   [&line] { return support(line.support); });
  app.add_option("--arch", line.support.arch, "List every instruction of this chip");
  app.add_option("--format", line.support.format)
      ->check(CLI::IsMember({"table", "markdown", "csv", "json"}))
      ->capture_default_str();
  path_option(app, "--traces", line.support.traces,
              "Take the evidence from real cards from this folder's sweeps files");
}

}  // namespace

void view_layout_options(CommandLine& line, CLI::App& app) {
  notation_options(line, app);
  app.add_option("--operand", line.layout.operand, "(default: all)");
  tiling_options(line, app);
  major_option(app, line.layout.major);
  app.add_option("--swizzle", line.layout.swizzle, "As for layout, or for tile");
}

void add_reference_commands(CommandLine& line) {
  line.heading = "Compute with a chip's arithmetic";
  add_product(line, "dot", "Compute d[i] = c[i] + a[i] . b[i] as one chip's instruction does", dot,
              false);
  add_product(line, "gemm", "Compute D = A B + C, chaining one chip's instruction along K", gemm,
              true);
  line.heading = "Look things up";
  add_layout(line);
  add_tile(line);
  add_desc(line);
  add_rules(line);
  add_support(line);
}

}  // namespace tcsim::cli
