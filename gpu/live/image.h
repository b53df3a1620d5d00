// Code that a program has loaded onto the card, loaded into the model too.
#pragma once

#include "gpu/gpu.h"
#include "gpu/live/remote.h"
#include "sim/session/session.h"

namespace tcsim::gpu::live {

class Image {
 public:
  /// Throws Skipped if it has no PTX, or none that the machine code was made from.
  Image(sim::Session& owner, const Remote& remote, Arch arch, std::string_view kernel);

  const sim::Program& program(std::string_view kernel);

  sim::Session& session;
  sim::Module& module;
  std::vector<std::string> parameter_names;  ///< Of Triton's one kernel, from its cache.

 private:
  struct Source {
    std::string ptx;
    std::vector<std::string> parameter_names{};
  };

  Image(sim::Session& owner, Source source, Arch arch);
  static Source fetch(const Remote& remote, Arch arch, std::string_view kernel);

  Arch arch_;
};

/// The module's variables for one launch: filled from the card, and also reachable at the card's
/// addresses, which the program may pass as pointers.
class Variables {
 public:
  Variables(const Remote& remote, Image& image);
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;
  ~Variables();

  /// Undoes what the model has written.
  void rewind() const;
  /// As the card has it now, but with the model's addresses of the functions in its initialiser.
  std::vector<std::byte> on_card(std::string_view name) const;
  bool differ() const;

 private:
  struct Known {
    const ptx::Variable* declaration;
    std::span<std::byte> bytes;
    std::optional<Region> region;
    std::vector<std::byte> initial;
  };

  const Remote& remote_;
  Image& image_;
  std::map<std::string_view, Known> known_;
};

}  // namespace tcsim::gpu::live
