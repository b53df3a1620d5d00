// Damaged fat binaries and cubins are refused, and never read past their end.
#include "tests/fuzz/images.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>

#include "base/files.h"

namespace tcsim {
namespace {

/// Holds bytes right before an unreadable page, so that any overrun crashes the test.
class GuardedBytes {
 public:
  GuardedBytes() { mprotect(start_ + kBytes, kBytes, PROT_NONE); }
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes() { munmap(start_, 2 * kBytes); }

  /// Appends a NUL, which ends the bytes if they are taken for PTX.
  std::string_view hold(const std::string& bytes) {
    char* first = start_ + kBytes - bytes.size() - 1;
    std::copy_n(bytes.c_str(), bytes.size() + 1, first);
    return {first, bytes.size()};
  }

 private:
  static constexpr std::size_t kBytes = 1 << 16;
  char* start_ = static_cast<char*>(
      mmap(nullptr, 2 * kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

class Images : public testing::TestWithParam<std::string> {
 protected:
  std::string seed_ = io::read_file(TCSIM_TRACES "/../tests/fuzz/seeds/" + GetParam());
  GuardedBytes memory_;
};

TEST_P(Images, GiveTheirKernelAndItsRegisters) {
  const cuda::DeviceCode code = cuda::device_code(seed_.data(), ref::chip(Arch::sm_90a));
  EXPECT_NE(code.ptx.find(".entry add_step"), std::string::npos);
  EXPECT_TRUE(fuzz::read_elf(code.cubin));
  EXPECT_TRUE(cuda::is_whole_image(seed_));
}

TEST_P(Images, AreRefusedWhenCutShort) {
  for (std::size_t size = 4; size + 1 < seed_.size(); size += 61) {
    EXPECT_FALSE(cuda::is_whole_image(seed_.substr(0, size))) << size;
    EXPECT_FALSE(fuzz::read_image(memory_.hold(seed_.substr(0, size)).data())) << size;
  }
}

TEST_P(Images, SurviveMutation) {
  constexpr int kMutants = 2000;
  std::mt19937_64 random(1);  // NOLINT(cert-*): a failure must repeat.
  int refused = 0;
  for (int mutant = 0; mutant < kMutants; ++mutant) {
    std::string bytes = seed_;
    // Half of the changes go to the headers at the start, where the sizes are.
    for (u64 changes = 1 + random() % 4; changes != 0; --changes)
      bytes[random() % (random() % 2 == 0 ? 128 : bytes.size())] = static_cast<char>(random());
    refused += fuzz::read_image(memory_.hold(bytes).data()) ? 0 : 1;
    fuzz::read_elf(memory_.hold(bytes));
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kMutants);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Images,
                         testing::Values("kernel.cubin", "plain.fatbin", "lz4.fatbin",
                                         "zstd.fatbin"));

TEST(Wrappers, WithWildPointersAreRefused) {
  const std::array<u64, 3> wrapper{0x1'4662'43b1, 0x1000, 0};
  EXPECT_FALSE(fuzz::read_image(wrapper.data()));
  EXPECT_FALSE(cuda::is_whole_image({reinterpret_cast<const char*>(&wrapper), sizeof wrapper}));
}

TEST(Linker, NamesTheModuleThatIsCutShort) {
  const std::string header = ".version 8.0 .target sm_90a ";
  try {
    cuda::link_ptx(std::array{header, header + ".file"});
    FAIL();
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(), "PTX module 2:1: expected a file number, but the file ends");
  }
}

}  // namespace
}  // namespace tcsim
