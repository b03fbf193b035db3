// Convolution, as products of gathered patches with the kernel.
#include <algorithm>
#include <numeric>

#include "interpreter/walk/open/results.h"

namespace hloracle::ops {
namespace {

// Patches are gathered this many elements at a time, which bounds the memory of a large image.
constexpr int64_t kPatchElements = int64_t{1} << 21;

// As [group, tap, input feature, output feature].
ArrayPtr KernelMatrices(Domain& domain, const Instruction& instruction, const ArrayPtr& kernel,
                        const Shape& stored, int64_t groups) {
  const ConvolutionDims& dims = instruction.attributes.convolution;
  const Dims strides = stored.strides();
  const int64_t outputs = stored.dims[dims.kernel_output_feature] / groups;
  Dims sizes{groups};
  Dims steps{outputs * strides[dims.kernel_output_feature]};
  int64_t start = 0;
  for (size_t i = 0; i < dims.kernel_spatial.size(); ++i) {
    const int64_t dim = dims.kernel_spatial[i];
    const bool reversed = instruction.attributes.window[i].reversed;
    if (reversed) start += (stored.dims[dim] - 1) * strides[dim];
    sizes.push_back(stored.dims[dim]);
    steps.push_back(reversed ? -strides[dim] : strides[dim]);
  }
  sizes.insert(sizes.end(), {stored.dims[dims.kernel_input_feature], outputs});
  steps.insert(steps.end(), {strides[dims.kernel_input_feature], strides[dims.kernel_output_feature]});
  return domain.TakeStrided(kernel, {sizes, steps, start});
}

// A box of the rows of patches. A row is one image and one place of the window.
struct RowBox {
  Dims first;
  Dims sizes;
};

// Boxes of at most `most` rows each, that cover them all.
std::vector<RowBox> RowBoxes(const Dims& rows, int64_t most) {
  Dims sizes = rows;
  Dims counts = rows;
  for (size_t dim = rows.size(); dim-- > 0;) {
    sizes[dim] = std::clamp<int64_t>(most, 1, rows[dim]);
    counts[dim] = (rows[dim] + sizes[dim] - 1) / sizes[dim];
    most /= rows[dim];
  }
  std::vector<RowBox> boxes;
  for (int64_t number = 0; number < Product(counts); ++number) {
    RowBox& box = boxes.emplace_back(RowBox{Unflatten(number, counts), sizes});
    for (size_t dim = 0; dim < rows.size(); ++dim) {
      box.first[dim] *= sizes[dim];
      box.sizes[dim] = std::min(sizes[dim], rows[dim] - box.first[dim]);
    }
  }
  return boxes;
}

// The terms of a row are each feature of each tap.
class Patches {
 public:
  Patches(Walker& walker, const Instruction& instruction, const ArrayPtr& input)
      : domain_(walker.domain()), window_(instruction.attributes.window) {
    const Attributes& attributes = instruction.attributes;
    const ConvolutionDims& dims = attributes.convolution;
    const Shape stored = walker.Stored(instruction.operand_shape(0));
    const Dims strides = stored.strides();
    const int64_t features = stored.dims[dims.input_feature] / attributes.feature_group_count;
    const int64_t images = instruction.shape.dims[dims.output_batch];
    taps_ = Pick(instruction.operand_shape(1).dims, dims.kernel_spatial);
    walker.CheckWorkingSize(instruction,
                            Product(Concat(Pick(instruction.shape.dims, dims.output_spatial), taps_)));
    const Dims image = Concat(Pick(stored.dims, dims.input_spatial), {features});
    const Strided from{Concat({attributes.feature_group_count, attributes.batch_group_count, images}, image),
                       Concat({features * strides[dims.input_feature], images * strides[dims.input_batch],
                               strides[dims.input_batch]},
                              Pick(strides, Concat(dims.input_spatial, {dims.input_feature})))};
    layout_ = Strided::Dense(
        Concat({attributes.feature_group_count * attributes.batch_group_count, images}, image));
    // f8e8m0fnu has no zero to pad with.
    const Type type = input->type() == Type::kF8E8M0FNU ? Type::kBF16 : input->type();
    input_ = domain_.TakeStrided(Convert(domain_, input, type), from);
  }

  int64_t groups() const { return layout_.sizes[0]; }
  int64_t terms() const { return Product(taps_) * features(); }
  bool met_padding() const { return met_padding_; }

  // Each tap is copied in runs: along its features, or if those are few along the rows.
  bool AreTransposed(const RowBox& box) const { return features() < 8 && Product(box.sizes) >= 1024; }

  // As [group, row, term], or transposed.
  ArrayPtr Rows(const RowBox& box) {
    Strided all = Strided::Dense(Concat(Concat({groups()}, box.sizes), {terms()}));
    if (AreTransposed(box)) {
      for (int64_t& stride : std::span(all.strides).subspan(1, box.sizes.size()))
        stride /= std::max<int64_t>(terms(), 1);
      all.strides.back() = Product(box.sizes);
    }
    ArrayPtr rows = Splat(domain_, input_->type(), 0, all.count());
    for (int64_t number = 0; number * features() < terms(); ++number) {
      const Dims tap = Unflatten(number, taps_);
      Strided to{{}, {}, number * features() * all.strides.back()};
      Strided from;
      const auto add = [&](const TapLine& line, size_t dim) {
        line.AddTo(to, all.strides[dim], from, layout_.strides[dim]);
      };
      add({.count = groups()}, 0);
      add({.count = box.sizes[0], .first_index = box.first[0]}, 1);
      for (size_t i = 0; i < tap.size(); ++i) {
        const int64_t first = box.first[i + 1];
        TapLine line = TapLine::Of(window_[i], layout_.sizes[i + 2], tap[i], first, first + box.sizes[i + 1]);
        line.first_place -= first;
        met_padding_ = met_padding_ || line.count < box.sizes[i + 1];
        add(line, i + 2);
      }
      add({.count = features()}, tap.size() + 2);
      domain_.PutStrided(rows, to, input_, from);
    }
    return rows;
  }

 private:
  int64_t features() const { return layout_.sizes.back(); }

  Domain& domain_;
  const std::vector<WindowDim>& window_;
  Dims taps_;
  ArrayPtr input_;
  Strided layout_;  // of input_: group, image, the spatial dimensions, feature
  bool met_padding_ = false;
};

}  // namespace

ArrayPtr Convolution(Walker& walker, const Instruction& instruction, const Value& operands) {
  Domain& domain = walker.domain();
  const Shape stored = walker.Stored(instruction.shape);
  Value result{Zeros(domain, stored.type, stored.element_count())};
  if (stored.element_count() == 0) return result[0];

  const ConvolutionDims& dims = instruction.attributes.convolution;
  Patches patches(walker, instruction, operands[0]);
  const int64_t groups = patches.groups();
  const ArrayPtr kernel =
      KernelMatrices(domain, instruction, operands[1], walker.Stored(instruction.operand_shape(1)), groups);
  const ProductSizes sizes{
      .batch = groups, .k = patches.terms(), .n = stored.dims[dims.output_feature] / groups};
  MatMulProblem problem{sizes, stored.type, instruction.attributes.precision, &instruction};
  const Dims row_dims = Concat({dims.output_batch}, dims.output_spatial);
  const Dims row_strides = Pick(stored.strides(), row_dims);
  const int64_t feature_stride = stored.strides()[dims.output_feature];
  for (const RowBox& box :
       RowBoxes(Pick(stored.dims, row_dims), kPatchElements / std::max<int64_t>(1, groups * problem.k))) {
    problem.m = Product(box.sizes);
    problem.lhs_transposed = patches.AreTransposed(box);
    const Strided to{Concat(Concat({groups}, box.sizes), {problem.n}),
                     Concat(Concat({problem.n * feature_stride}, row_strides), {feature_stride}),
                     std::inner_product(box.first.begin(), box.first.end(), row_strides.begin(), int64_t{0})};
    domain.PutStrided(result[0], to, Multiply(domain, problem, patches.Rows(box), kernel),
                      Strided::Dense(to.sizes));
  }
  if (patches.met_padding()) AllowSkippedPadding(walker, instruction, operands, result[0]);
  return result[0];
}

}  // namespace hloracle::ops
