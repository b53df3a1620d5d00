// What a process has loaded and allocated, kept up to date from its calls of the driver.
#pragma once

#include <map>
#include <memory>

#include "apps/injection/libraries.h"
#include "gpu/live/protocol.h"

namespace tcsim::injection {

struct LoadedImage {
  u32 number = 0;
  const void* wrapper = nullptr;  ///< nvcc's fat binary wrapper, which outlives its module.
  std::string copy;               ///< A copy of any other image, since its owner may free it.

  const void* start() const { return wrapper != nullptr ? wrapper : copy.c_str(); }
};

class Inventory {
 public:
  /// Updates the inventory from a driver call that has succeeded.
  void note(const DriverCall& call);

  /// The image of a module, library, function or kernel, or null if its loading was not seen.
  std::shared_ptr<const LoadedImage> image_of(Handle handle) const;
  /// Notes that a module belongs to an image, which the program may never ask the driver.
  void add_module(Handle module, std::shared_ptr<const LoadedImage> image) {
    images_[module] = std::move(image);
  }
  /// Every allocation. Adjacent mappings, as in one growing array, are joined.
  std::vector<gpu::live::Region> regions() const;
  bool is_capturing() const { return captures_ > 0; }

 private:
  struct Allocation {
    u64 bytes;
    bool is_mapping = false;
  };

  void note_code(std::string_view name, const DriverCall& call);
  void note_memory(std::string_view name, const DriverCall& call);

  std::map<Handle, std::shared_ptr<const LoadedImage>> images_;
  u32 image_count_ = 0;
  std::map<u64, Allocation> allocations_;
  int captures_ = 0;
};

}  // namespace tcsim::injection
