#include "apps/injection/inventory.h"

#include "apps/cuda/fatbin.h"
#include "base/files.h"
#include "sim/ptx/module.h"

namespace tcsim::injection {
namespace {

LoadedImage keep_image(const char* start) {
  const std::string_view bytes = cuda::image_bytes(start);
  return {0, bytes.empty() ? start : nullptr, std::string(bytes)};
}

}  // namespace

void Inventory::note(const DriverCall& call) {
  const std::string_view name = call.name();
  if (name.starts_with("cuStreamBeginCapture")) ++captures_;
  if (name == "cuStreamEndCapture") captures_ = std::max(0, captures_ - 1);
  note_code(name, call);
  note_memory(name, call);
}

void Inventory::note_code(std::string_view name, const DriverCall& call) {
  const bool from_file = one_of(name, {"cuModuleLoad", "cuLibraryLoadFromFile"});
  if (from_file || one_of(name, {"cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary",
                                 "cuLibraryLoadData"})) {
    const auto* given = call.argument<const char*>(1);
    auto& known = images_[*call.argument<Handle*>(0)] = nullptr;
    LoadedImage image =
        from_file ? LoadedImage{0, nullptr, io::read_file(given)} : keep_image(given);
    if (name == "cuModuleLoadDataEx" && cuda::is_ptx_text(given) &&
        cuda::forbids_fusion(call.argument<u64>(2), call.argument<const int*>(3),
                             call.argument<void* const*>(4)))
      image.copy += ptx::kUnfused;
    image.number = ++image_count_;
    known = std::make_shared<LoadedImage>(std::move(image));
  } else if (one_of(name, {"cuLibraryGetModule", "cuLibraryGetKernel", "cuKernelGetFunction",
                           "cuModuleGetFunction"})) {
    // A kernel from cuLibraryEnumerateKernels is known only by its library.
    Handle owner = call.argument<Handle>(1);
    if (name == "cuKernelGetFunction" && !image_of(owner))
      call_driver("cuKernelGetLibrary", &owner, call.argument<Handle>(1));
    images_[*call.argument<Handle*>(0)] = image_of(owner);
  } else if (one_of(name, {"cuModuleUnload", "cuLibraryUnload"})) {
    const auto image = image_of(call.argument<Handle>(0));
    std::erase_if(images_, [&](const auto& entry) { return entry.second == image; });
  }
}

void Inventory::note_memory(std::string_view name, const DriverCall& call) {
  const auto number = [&](std::size_t index) { return call.argument<u64>(index); };
  const auto result = [&](std::size_t index) { return *call.argument<const u64*>(index); };
  const auto add = [&](u64 address, Allocation allocation) {
    // Drop overlapping regions: they were freed by a call that is not tracked, such as a reset.
    auto first = allocations_.lower_bound(address);
    if (first != allocations_.begin() &&
        std::prev(first)->first + std::prev(first)->second.bytes > address)
      --first;
    allocations_.erase(first,
                       allocations_.lower_bound(address + std::max<u64>(allocation.bytes, 1)));
    allocations_[address] = allocation;
  };
  if (one_of(name, {"cuMemAlloc", "cuMemAllocManaged", "cuMemAllocAsync", "cuMemAllocFromPoolAsync",
                    "cuMemAllocHost", "cuMemHostAlloc"})) {
    add(result(0), {number(1)});
  } else if (one_of(name, {"cuModuleGetGlobal", "cuLibraryGetGlobal", "cuLibraryGetManaged"})) {
    if (number(0) != 0 && number(1) != 0) add(result(0), {result(1)});
  } else if (name == "cuMemAllocPitch") {
    add(result(0), {result(1) * number(3)});
  } else if (name == "cuMemHostRegister" || name == "cuMemMap") {
    add(number(0), {number(1), name == "cuMemMap"});
  } else if (name == "cuIpcOpenMemHandle" || name == "cuMemPoolImportPointer") {
    gpu::live::Region region;
    if (call_driver("cuMemGetAddressRange_v2", &region.address, &region.bytes, result(0)) == 0)
      add(region.address, {region.bytes});
  } else if (one_of(name, {"cuMemFree", "cuMemFreeAsync", "cuMemFreeHost", "cuMemHostUnregister",
                           "cuIpcCloseMemHandle"})) {
    allocations_.erase(number(0));
  } else if (name == "cuMemUnmap") {
    allocations_.erase(allocations_.lower_bound(number(0)),
                       allocations_.lower_bound(number(0) + number(1)));
  }
}

std::shared_ptr<const LoadedImage> Inventory::image_of(Handle handle) const {
  const auto found = images_.find(handle);
  return found == images_.end() ? nullptr : found->second;
}

std::vector<gpu::live::Region> Inventory::regions() const {
  std::vector<gpu::live::Region> all;
  bool follows_mapping = false;
  for (const auto& [address, allocation] : allocations_) {
    if (!follows_mapping || !allocation.is_mapping ||
        all.back().address + all.back().bytes != address)
      all.push_back({address, 0});
    all.back().bytes += allocation.bytes;
    follows_mapping = allocation.is_mapping;
  }
  return all;
}

}  // namespace tcsim::injection
