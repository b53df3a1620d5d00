// What the Python frameworks need beyond CUDA's own API. apps/python/tcsim_card calls these.
#include "apps/cuda/api/entry.h"
#include "apps/cuda/device.h"
#include "apps/cuda/static_runtime.h"
#include "ref/mma/library_product.h"
#include "ref/number/elements.h"
#include "sim/machine/poison.h"
#include "sim/rules/rule_id.h"

namespace tcsim::cuda {

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl*)
extern "C" {

Status cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** each, u64 shared_bytes,
                        void* stream);
Status cudaLaunchKernelExC(const void* config, const void* function, void** each);
const char* cudaGetErrorString(int code);

Status tcsim_configure(const char* changes) {
  return bookkeeping([&](Context& context) {
    context.streams.await_all();
    context.configure(settings_from(changes));
    if (!settings().options.check) context.memory.count_all_as_written();
  });
}

/// Runs any kernel that has been put off to its end.
void tcsim_finish() {
  bookkeeping([&](Context& context) {
    if (!context.streams.is_idle()) context.streams.await_all();
  });
}

void tcsim_note(const char* text) {
  bookkeeping([&](Context&) { log_note(text); });
}

/// Creates a ledger for a `simulate` block. On failure, passes `fail` the cause and returns null.
sim::Ledger* tcsim_create_ledger(const char* file, void (*fail)(const char* cause)) try {
  return new sim::Ledger(file, true);
} catch (const std::exception& error) {
  fail(error.what());
  return nullptr;
}

/// Passes the ledger's new lines to `receive`. If it is the `last` call, it destroys the ledger.
void tcsim_read_ledger(sim::Ledger* ledger, bool last, void (*receive)(const char* lines)) {
  const std::string lines = last ? std::unique_ptr<sim::Ledger>(ledger)->close() : ledger->take();
  if (!lines.empty()) receive(lines.c_str());
}

void tcsim_redirect(u64 function, const void* target) {
  if (!write_jump(function, target)) give_up("cannot redirect a function of the framework");
}

/// Targets for `tcsim_redirect`, which a framework's threads may call without Python's lock.
int tcsim_succeed() { return 0; }
Status tcsim_lacks_cudnn() {
  return give_up(
      "the program computes with cuDNN, a closed library of machine code, which cannot run here");
}

/// Makes the device deny that it has memory pools, or admit it again.
void tcsim_hide_memory_pools(bool hide) {
  bookkeeping([&](Context& context) { context.hides_pools = hide; });
}

/// Ends the program with status 3, for what a framework has only as machine code.
void tcsim_give_up(const char* reason) {
  bookkeeping([&](Context&) { give_up(reason); });
}

void tcsim_redirect_loaded() { redirect_loaded_runtimes(); }

/// The host address of a byte of device memory, or null if the byte is in no allocation. Until the
/// next piece of work ends, accesses to that allocation count as the device's, and are not checked.
void* tcsim_host_address(u64 address) {
  const RuntimeCall call;
  void* found = nullptr;
  bookkeeping([&](Context& context) {
    if (!context.streams.is_idle()) context.streams.await_all();  // The host's work cannot wait.
    if (const sim::Allocation* allocation = context.memory.allocation_at(address))
      found = &allocation->bytes[address - allocation->address];
    context.host_watch.open(address);
  });
  return found;
}

/// Submits the accesses of an operator that Python runs on the host, so that they are checked as
/// work of `stream`. Each access is five words, in the order of the members of Access. In a graph,
/// each launch also calls `compute`.
Status tcsim_submit_accesses(void* stream, const char* name, const u64* words, u64 count,
                             void (*compute)()) {
  return runtime([&](Context& context) {
    context.streams.submit(
        stream, Task{name, [all = std::vector(words, words + count), compute](Accesses& accesses) {
                       for (auto at = all.begin(); at != all.end(); at += 5)
                         accesses.reach({at[0], at[1], at[2] != 0, at[3], at[4]});
                       if (compute != nullptr) compute();
                     }});
  });
}

/// The chip's sums of a product of row-major matrices in host memory, in f32 or f64.
void tcsim_multiply(const char* name, const std::byte* a, const std::byte* b, std::byte* d, u64 m,
                    u64 n, u64 k) {
  bookkeeping([&](Context&) {
    const Format format = ref::format_named(name);
    const auto matrix = [&](const std::byte* bytes, u64 rows, u64 columns) {
      Array array({'u', static_cast<std::size_t>(bit_width(format) / 8)}, {rows, columns});
      std::copy_n(bytes, array.bytes().size(), array.bytes().begin());
      return array;
    };
    const Array sums = ref::LibraryProduct(chip().arch, {format, format})
                           .sums({matrix(a, m, k), matrix(b, k, n)}, {settings().options.threads});
    std::ranges::copy(sums.bytes(), d);
  });
}

void tcsim_begin_dry_run() { this_thread.dry_run.emplace(); }
/// Returns the count of kernels that were dropped, or -1 if the run was cut short.
int tcsim_end_dry_run() {
  const DryRun run = std::exchange(this_thread.dry_run, std::nullopt).value_or(DryRun{});
  if (!run.is_cut_short) return run.kernels;
  this_thread.last_error = Status::success;
  return -1;
}

void tcsim_begin_profile() {
  bookkeeping([](Context& context) { context.profile.emplace(); });
}
/// Passes `receive` the name of each kernel that has run since the profile began, one to a line.
void tcsim_end_profile(void (*receive)(const char* names)) {
  std::optional<std::string> names;
  bookkeeping([&](Context& context) { names.swap(context.profile); });
  receive(names.value_or("").c_str());
}

/// Whether CUDA has allocated or registered the memory at an address.
bool tcsim_is_allocated(u64 address) {
  bool found = false;
  bookkeeping([&](Context& context) { found = context.memory.allocation_at(address) != nullptr; });
  return found;
}

/// Whether work that the host has not waited for has touched the allocation around an address.
bool tcsim_is_in_flight(u64 address) {
  bool found = false;
  bookkeeping([&](Context& context) {
    const sim::Allocation* allocation = context.memory.allocation_at(address);
    const auto* past = allocation == nullptr ? nullptr : context.history.of(allocation->address);
    found = past != nullptr && !past->is_covered_by(context.streams.known_to_host());
  });
  return found;
}

/// Whether any byte of a range was never written. If `mask` is not null, sets a flag for each one.
bool tcsim_find_unwritten(u64 address, u64 bytes, bool* mask) {
  bool found = false;
  bookkeeping([&](Context& context) {
    if (context.memory.locate({address, bytes}) == nullptr) return;
    const sim::Allocation& allocation = *context.memory.allocation_at(address);
    const u64 first = address - allocation.address;
    for (u64 at = first;
         const auto gap = sim::find_unwritten(allocation, at, first + bytes - at);) {
      found = true;
      if (mask == nullptr) return;
      std::fill_n(mask + (gap->first - first), gap->second, true);
      at = gap->first + gap->second;
    }
  });
  return found;
}

/// Marks the flagged bytes of a range as unwritten, since `work` computed them from `source`.
void tcsim_mark_unwritten(u64 address, u64 bytes, const bool* mask, const char* work, u64 source) {
  bookkeeping([&](Context& context) {
    const sim::Allocation& allocation = *context.memory.allocation_at(address);
    if (!allocation.initialized) return;
    const bool* const end = mask + bytes;
    for (const bool* run = mask; (run = std::find(run, end, true)) != end;) {
      const bool* first = std::exchange(run, std::find(run, end, false));
      allocation.initialized->remove(address - allocation.address + (first - mask), run - first);
    }
    context.memory.note_origin(address, work, source);
  });
}

/// Reports that `work` gave the host a value that depends on the unwritten byte at `source`.
void tcsim_report_unwritten(const char* work, u64 source, bool is_copy) {
  bookkeeping([&](Context& context) {
    const std::string message = fmt::format("{} gives the host a value from {}", work,
                                            context.memory.describe_unwritten(source));
    log_finding(work, is_copy ? sim::make_finding("uninitialized/copied-to-host", message)
                              : sim::make_finding("uninitialized/library-input", message));
  });
}

// A framework's caching allocator. See caching_allocator.h.
Status tcsim_cached_malloc(u64* address, u64 bytes, const void* stream) {
  const RuntimeCall call;
  return driver(
      [&](Context& context) { *address = context.caching_allocator.allocate(bytes, stream); });
}
/// It works even after a fault, because destructors call it.
void tcsim_cached_free(u64 address) {
  const RuntimeCall call;
  bookkeeping([&](Context& context) { context.caching_allocator.free(address); });
}
void tcsim_record_stream(u64 address, const void* stream) {
  bookkeeping([&](Context& context) { context.caching_allocator.record_stream(address, stream); });
}
CachingAllocator::Statistics* tcsim_cached_statistics() {
  return &Context::get().caching_allocator.statistics;
}
void tcsim_empty_cache() {
  bookkeeping([&](Context& context) { context.caching_allocator.empty_cache(); });
}
/// PyTorch's pluggable allocator can fail only by an exception, which becomes a RuntimeError.
u64 tcsim_pytorch_malloc(u64 bytes, int /*device*/, const void* stream) {
  u64 address = 0;
  if (const Status status = tcsim_cached_malloc(&address, bytes, stream); status != Status::success)
    throw std::runtime_error(
        fmt::format("CUDA error: {}", cudaGetErrorString(static_cast<int>(status))));
  return address;
}

/// Gives an allocation the name that findings call it by.
void tcsim_name_allocation(u64 address, const char* name) {
  bookkeeping([&](Context& context) {
    if (const sim::Allocation* allocation = context.memory.allocation_at(address))
      const_cast<sim::Allocation*>(allocation)->description = name;
  });
}

/// Takes the place of c10::cuda::device_count, once that function has cached a count of 0.
s8 tcsim_one_device() { return 1; }

/// Takes the place of the accelerator queries in a CPU-only build of PyTorch.
bool tcsim_no() { return false; }

/// Passes `receive` a fat binary that holds both the PTX and the cubin of a module.
void tcsim_fat_binary(const char* ptx, const char* cubin, u64 cubin_bytes,
                      void (*receive)(const char* image, u64 bytes)) {
  std::string made;
  bookkeeping([&](Context&) { made = make_fat_binary({ptx, {cubin, cubin_bytes}}); });
  receive(made.data(), made.size());
}

/// PyTorch asks for the driver's error log. Here those messages go to stderr, so none is sent.
Status cuLogsRegisterCallback(void* /*callback*/, void* /*data*/, void** handle) {
  return bookkeeping([&](Context& context) { give_if_asked(handle, &context); });
}
Status cuLogsUnregisterCallback() { return Status::success; }

/// CuTe DSL's runtime passes each extent by itself.
Status _cudaLaunchKernel(const void* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x,
                         u32 block_y, u32 block_z, void** each, u64 shared_bytes, void* stream) {
  return cudaLaunchKernel(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, each,
                          shared_bytes, stream);
}

Status _cudaLaunchKernelEx(const void* config, const void* function, void** each) {
  return cudaLaunchKernelExC(config, function, each);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl*)

}  // namespace tcsim::cuda
