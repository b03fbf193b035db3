// Blocks of values, against the definitions on single ones.
#include "interpreter/hlo/blocks.h"

#include <gtest/gtest.h>

#include "interpreter/hlo/stream.h"
#include "interpreter/support/buffers.h"
#include "interpreter/support/random.h"

namespace hloracle {
namespace {

uint64_t BitsOfDouble(double value) { return std::bit_cast<uint64_t>(std::isnan(value) ? NAN : value); }

// Every number of each type, and what lies half and three quarters of the way to the next.
TEST(Blocks, LoadStoreAndRoundEveryNarrowFloatAsTheDefinitionDoes) {
  for (Type type = Type::kF4E2M1FN; type < Type::kF32; type = static_cast<Type>(static_cast<int>(type) + 1)) {
    const FloatFormat& format = FormatOf(type);
    Literal one(type, {1});
    for (uint64_t bits = 0; bits >> format.bits() == 0; ++bits) {
      one.set_bits(0, bits);
      double value = 0;
      LoadBlock(one, 0, 1, &value);
      ASSERT_EQ(BitsOfDouble(value), BitsOfDouble(Decode(format, bits))) << Name(type) << " " << bits;
      for (const double share : {0.0, 0.5, 0.75}) {
        double moved = value + std::copysign(share * static_cast<double>(format.Spacing(value)), value);
        const double wanted = RoundTo(format, moved);
        StoreBlock(&moved, 0, 1, one);
        RoundBlock(type, 1, &moved);
        ASSERT_EQ(BitsOfDouble(one.real(0)), BitsOfDouble(wanted)) << Name(type) << " " << bits;
        ASSERT_EQ(BitsOfDouble(moved), BitsOfDouble(wanted)) << Name(type) << " " << bits;
      }
    }
  }
}

TEST(Stream, ReadsABroadcastAsItWouldBeStored) {
  Random random(1);
  Literal source(Type::kF32, {3000});
  for (int64_t i = 0; i < source.size(); ++i) source.set_real(i, static_cast<double>(i));
  for (int round = 0; round < 40; ++round) {
    const Dims sizes{random.Between(10, 20), random.Between(1, 60), random.Between(16, 70)};
    const Strided from{
        sizes, {random.Pick<int64_t>({0, 100}), random.Pick<int64_t>({0, 0, 7}), random.Between(0, 1)}, 5};
    const Stream stream(source, from);
    std::vector<double> values(from.count());
    for (int64_t first = 0; first < from.count(); first += 100)
      stream.Read(first, std::min<int64_t>(100, from.count() - first), &values[first]);
    const Dims positions = from.List();
    ASSERT_TRUE(std::ranges::equal(values, positions)) << "round " << round;
  }
}

TEST(Literal, TransposesWholeTilesAndTheirEdges) {
  for (const Type type : {Type::kS16, Type::kF32, Type::kF64}) {
    Literal matrix(type, {70, 100});
    for (int64_t i = 0; i < matrix.size(); ++i) matrix.set_real(i, static_cast<double>(i));
    const Literal transposed = matrix.TakeStrided({{100, 70}, {1, 100}});
    for (int64_t i = 0; i < matrix.size(); ++i) ASSERT_EQ(transposed.real(i), i % 70 * 100 + i / 70);
  }
}

TEST(Buffers, OneThatIsUsedAgainIsClearedIfAskedTo) {
  constexpr size_t kSize = 1 << 20;
  const BufferReuse reuse;
  std::shared_ptr<char> bytes = AllocateBytes(kSize, false);
  const auto address = std::bit_cast<uintptr_t>(bytes.get());
  std::fill_n(bytes.get(), kSize, 1);
  bytes.reset();
  bytes = AllocateBytes(kSize - 8, true);
  EXPECT_EQ(std::bit_cast<uintptr_t>(bytes.get()), address);
  EXPECT_EQ(std::count(bytes.get(), bytes.get() + kSize - 8, 0), kSize - 8);
}

}  // namespace
}  // namespace hloracle
