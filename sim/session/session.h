// Everything that lives longer than one launch: a program's memory and its modules.
#pragma once

#include "sim/products/infer.h"
#include "sim/session/launch_cache.h"
#include "sim/session/module.h"
#include "sim/session/undefined_results.h"

namespace tcsim::sim {

struct LaunchResult {
  Report report;
  std::string printed;  ///< By the kernel's printf.
  /// An undefined read of this launch, which is an error unless a later launch settles it.
  std::optional<HeldFinding> held{};
  /// Findings of earlier launches whose results this one has read, or could have, with no harm.
  std::vector<HeldFinding> settled{};
  /// Findings of earlier launches whose results this one depends on.
  std::vector<HeldFinding> confirmed{};
};

/// Someone who follows a launch, such as a capture.
struct LaunchObserver {
  ListenerFactory listeners{};  ///< They hear the run whose results the program gets.
  /// Called when memory has the launch's results, but before its writes are marked as initialised.
  std::function<void(bool finished)> on_end{};
};

class Session {
 public:
  /// Throws InputError or UnsupportedError for PTX that cannot be loaded.
  Module& load(std::string ptx, const ModuleOptions& options = {});
  /// Frees the module's variables.
  void unload(const Module& module) {
    cache_.clear();
    modules_.erase(&module.parsed);
  }
  Module& module_of(const Program& program) { return *modules_.at(program.module); }

  /// Runs a kernel with the checks that the options ask for. Memory keeps its results, also after a
  /// fault; but if anything is thrown, a checked launch is undone.
  LaunchResult launch(const Dispatch& dispatch, const RunOptions& options,
                      const LaunchObserver& observer = {});
  /// Runs a launch of a checked program with no checks, and reports that. Later work is still
  /// checked against its writes. A kernel that can use flags is checked all the same.
  LaunchResult launch_unchecked(const Dispatch& dispatch, const RunOptions& options,
                                const LaunchObserver& observer = {});
  /// How many launches so far took their outcome from an earlier one.
  u64 reuses() const { return cache_.reuses(); }
  /// The matrix products that a launch would compute. Memory stays as it is.
  Inference infer_products(const Dispatch& dispatch, const RunOptions& options);
  /// The launch with a program in which each instruction tells the listener before it runs.
  Dispatch observed(const Dispatch& dispatch);

  /// Remarks on the parts of a kernel that its launches so far have been too small to reach. Each
  /// is given once in a session. `name` is the kernel's.
  std::vector<std::string> new_remarks(const Program& program, std::string_view name);

  GlobalMemory memory;
  UndefinedResults undefined_results{memory};
  /// Gives the names by which a declared product may refer to a launch's arrays.
  std::function<NamedArrays(const Dispatch&)> name_arrays = [](const Dispatch&) {
    return NamedArrays();
  };

 private:
  /// Wrong layouts and known miscompiles. A kernel is traced once for each set of sizes.
  /// Fills in only the report's findings, products and unchecked.
  Report check_products(const Dispatch& dispatch, const RunOptions& options);
  Expectations expectations_of(const Dispatch& dispatch, const RunOptions& options) const;

  /// Offsets that overflow 32 bits, which only a launch with a huge buffer can have.
  std::vector<Finding> check_offsets(Dispatch dispatch, const RunOptions& options);

  LaunchCache cache_;
  bool has_remarked_on_tiles_ = false;
  bool has_remarked_on_stages_ = false;
  std::map<const ptx::Module*, std::unique_ptr<Module>> modules_;
};

}  // namespace tcsim::sim
