// The walk's strided and shared steps, against lists of positions.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "interpreter/hlo/parser.h"
#include "interpreter/oracle/oracle.h"
#include "interpreter/support/error.h"
#include "interpreter/walk/ops.h"

namespace hloracle {
namespace {

class Dice {
 public:
  int64_t operator()(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }

  Literal Values(Type type, const Dims& dims, int64_t most) {
    Literal literal(type, dims);
    for (int64_t i = 0; i < literal.part_count(); ++i)
      literal.set_real(i, static_cast<double>((*this)(-most, most)));
    return literal;
  }

  // Distinct positions below `extent`, in any order of the dimensions, with gaps and reversals.
  Strided Block(const Dims& sizes, int64_t& extent) {
    Dims order = Sequence(std::ssize(sizes));
    std::shuffle(order.begin(), order.end(), engine_);
    Strided block{sizes, sizes};
    extent = 1;
    for (const int64_t dim : order) {
      const int64_t stride = extent * ((*this)(0, 3) == 0 ? 2 : 1);
      const bool reversed = (*this)(0, 4) == 0;
      block.strides[dim] = reversed ? -stride : stride;
      extent = stride * std::max<int64_t>(sizes[dim], 1);
      if (reversed) block.start += extent - stride;
    }
    return block;
  }

 private:
  std::mt19937_64 engine_{1};
};

TEST(Strides, CopyAsListsDo) {
  Dice dice;
  for (int trial = 0; trial < 400; ++trial) {
    const Type type = std::array{Type::kS8, Type::kF16, Type::kF32, Type::kF64, Type::kC128}[trial % 5];
    Dims sizes(dice(0, 4));
    for (int64_t& size : sizes) size = dice(0, sizes.size() <= 2 ? 70 : 5);
    int64_t extent = 0;
    Strided from = dice.Block(sizes, extent);
    if (!sizes.empty() && trial % 3 == 0) from.strides[dice(0, std::ssize(sizes) - 1)] = 0;
    const Literal source = dice.Values(type, {extent}, 100);
    ASSERT_EQ(source.TakeStrided(from), source.Take(from.List())) << trial;
    const Strided to = dice.Block(sizes, extent);
    Literal strided(type, {extent});
    Literal listed = strided;
    strided.PutStrided(to, source, from);
    listed.Put(to.List(), source.Take(from.List()));
    ASSERT_EQ(strided, listed) << trial;
  }
}

TEST(Strides, BorrowedBytesAreReadInPlaceAndNeverWritten) {
  const std::vector<float> values{1, 2, 3};
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), 12);
  Literal literal = Literal::Borrow(Type::kF32, {3}, bytes).Reinterpreted(Type::kF32);
  EXPECT_EQ(literal.data<float>().data(), values.data());
  literal.set_real(1, 7);
  EXPECT_EQ(literal.ToString(), "{1, 7, 3}");
  EXPECT_EQ(values[1], 2);
  EXPECT_THROW(Literal::Borrow(Type::kF32, {4}, bytes), InputError);
  EXPECT_THROW(Literal::Borrow(Type::kPred, {2}, "\x02\x01"), InputError);
}

TEST(Strides, WindowsFoldAsListsDo) {
  Dice dice;
  for (int trial = 0; trial < 240; ++trial) {
    const bool adds = trial % 2 == 0;
    const bool is_long = trial % 3 != 0;
    const int64_t axis = dice(0, 1);
    Dims sizes{dice(1, 4), dice(1, 4)};
    sizes[axis] = dice(1, 90);
    std::vector<WindowDim> window(2);
    WindowDim& w = window[axis];
    w.size = is_long ? dice(33, 90) : dice(1, 6);
    w.stride = dice(1, 3);
    w.pad_low = dice(-3, w.size + 3);
    w.pad_high = dice(3, w.size + 3);
    w.base_dilation = dice(1, 3);
    w.window_dilation = is_long ? 1 : dice(1, 3);
    window[1 - axis].size = 1;
    const Dims lists = ops::WindowPositions(sizes, {sizes[1], 1}, window);
    Dims places = sizes;
    places[axis] = std::ssize(lists) / w.size / sizes[1 - axis];
    const Literal input = dice.Values(Type::kF32, sizes, 1000);
    Literal expected(Type::kF32, places);
    for (int64_t i = 0; i < expected.size(); ++i) {
      double total = -500;
      for (const int64_t at : std::span(lists).subspan(i * w.size, w.size)) {
        if (at >= 0) total = adds ? total + input.real(at) : std::max(total, input.real(at));
      }
      expected.set_real(i, total);
    }
    const WindowDim& a = window[0];
    const WindowDim& b = window[1];
    const Module module = ParseModule(fmt::format(
        "HloModule m\nf {{\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] {}(a, b)\n}}\n"
        "ENTRY e {{\n x = {} parameter(0)\n i = f32[] constant(-500)\n ROOT r = {} reduce-window(x, i), "
        "to_apply=f, "
        "window={{size={}x{} stride={}x{} pad={}_{}x{}_{} lhs_dilate={}x{} rhs_dilate={}x{}}}\n}}",
        adds ? "add" : "maximum", input.shape().ToString(), expected.shape().ToString(), a.size, b.size,
        a.stride, b.stride, a.pad_low, a.pad_high, b.pad_low, b.pad_high, a.base_dilation, b.base_dilation,
        a.window_dilation, b.window_dilation));
    const OracleOptions options{.mode = trial % 4 < 2 ? Mode::kExact : Mode::kRounded};
    ASSERT_EQ(RunOracle(module, {input}, options).outputs[0], expected) << trial;
  }
}

}  // namespace
}  // namespace hloracle
