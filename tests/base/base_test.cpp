#include <gmock/gmock.h>
#include <unistd.h>

#include <atomic>
#include <sstream>

#include "base/array.h"
#include "base/files.h"
#include "base/json.h"
#include "base/npy.h"
#include "base/parallel.h"
#include "base/ranges.h"
#include "base/terminal.h"

namespace tcsim {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

auto refuses_with(const std::string& words) {
  return testing::ThrowsMessage<InputError>(HasSubstr(words));
}

TEST(Base, BitFields) {
  EXPECT_EQ(low_bits(0), 0U);
  EXPECT_EQ(low_bits(64), ~u64{0});
  EXPECT_EQ(bit_field(0xabcd, 4, 8), 0xbcU);
  EXPECT_EQ(extend(0x1f8, 4, true), -8);
  EXPECT_EQ(extend(0x1f8, 4, false), 8);
}

TEST(Base, SplitKeepsEmptyPieces) { EXPECT_THAT(split(",a,", ','), ElementsAre("", "a", "")); }

TEST(Base, Ranges) {
  EXPECT_EQ(describe_ranges(std::vector{0, 1, 2, 5, 7, 8}), "0-2, 5, 7-8");
  EXPECT_EQ(describe_ranges(std::vector{0, 2, 4}, 2), "0, 2, ...");
}

TEST(Terminal, ControlCharactersAreSpelledOut) {
  EXPECT_EQ(io::printable("a\tgröße 行列 😀\n"), "a\tgröße 行列 😀\n");
  EXPECT_EQ(io::printable(std::string("\x1b[2J\r\x7f\0", 7)), R"(\u001b[2J\u000d\u007f\u0000)");
  EXPECT_EQ(io::printable("\xc2\x9b \xef\xbf\xbe"), R"(\u009b \ufffe)");
  EXPECT_EQ(io::printable("a\x9bz\xe2\x80"), "a\ufffdz\ufffd");
  EXPECT_EQ(io::escape_xml("<\"&\xef\xbf\xbf"), R"(&#60;&#34;&#38;\uffff)");
}

TEST(Terminal, RunningOutOfMemoryHasWords) {
  EXPECT_THAT(io::message_of(std::bad_alloc()), HasSubstr("out of memory"));
  EXPECT_STREQ(io::message_of(InputError("its own")), "its own");
}

TEST(Json, ErrorsGiveThePath) {
  const nlohmann::json document = io::parse_json(R"({"args": [{"at": 300}]})");
  const io::JsonView at = io::JsonView(document)["args"].items()[0]["at"];
  EXPECT_EQ(at.as<u16>(), 300);
  EXPECT_THAT([&] { at.as<u8>(); },
              refuses_with("args[0].at: expected a whole number from 0 to 255"));
  EXPECT_THAT([] { io::parse_json(R"({"a": 1, "a": 2})"); }, refuses_with("twice"));
  EXPECT_THAT([] { io::parse_json("[-Infinity]"); }, refuses_with(R"(as "nan" and "inf")"));
}

TEST(Npy, RoundTrip) {
  const Array array = Array::of<s16>({1, -2, 3, 4, 5, 6}, {2, 3});
  std::stringstream file;
  io::write_npy(array, file);
  EXPECT_EQ(file.str().size(), 128U + 12);  // NumPy pads the header to a multiple of 64 bytes.
  EXPECT_EQ(io::read_npy(file), array);
  EXPECT_THAT(coordinates(array.shape(), 4), ElementsAre(1, 1));
}

TEST(Parallel, RunsEachTaskOnceAndPassesErrorsOn) {
  std::atomic<std::size_t> sum = 0;
  parallel_for(1000, 2, [&](std::size_t i) { sum += i; });
  EXPECT_EQ(sum, 999U * 1000 / 2);
  EXPECT_THAT([] { parallel_for(8, 2, [](std::size_t) { bad_input("stop"); }); },
              refuses_with("stop"));
}

class Files : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(root_ / "tree/inner"); }
  void TearDown() override { fs::remove_all(root_); }

  fs::path root_ = fs::path(testing::TempDir()) / fmt::format("tcsim-files-{}", getpid());
};

TEST_F(Files, IsBelowResolvesDotsAndLinks) {
  io::write_file(root_ / "tree2/secret", "");
  fs::create_symlink("../tree2", root_ / "tree/out");
  fs::create_symlink("tree", root_ / "alias");
  const auto below = [&](const std::string& file) {
    return io::is_below(root_ / file, std::array{root_ / "alias/"});
  };
  EXPECT_TRUE(below("tree/inner/../inner"));
  EXPECT_FALSE(below("tree2/secret"));
  EXPECT_FALSE(below("tree/../tree2/secret"));
  EXPECT_FALSE(below("tree/out/secret"));
  EXPECT_FALSE(below("tree/out/.."));
}

TEST_F(Files, AFailedWriteKeepsTheOldFile) {
  const fs::path file = root_ / "tree/inner/file";
  io::write_file(file, "old");
  const auto fail_half_way = [](std::ostream& out) {
    out << "new";
    bad_input("stop");
  };
  EXPECT_THAT([&] { io::write_file(file, fail_half_way); }, refuses_with("stop"));
  EXPECT_EQ(io::read_file(file), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(file.parent_path()), {}), 1);
}

}  // namespace
}  // namespace tcsim
