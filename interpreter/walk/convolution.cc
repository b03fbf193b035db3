// Convolution, as products of gathered patches with the kernel.
#include <algorithm>

#include "interpreter/walk/ops.h"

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
  return domain.Take(kernel, Positions(sizes, steps, start));
}

// A row of patches is one image and one place of the window; its terms are each tap of each feature.
struct Patches {
  Dims group_starts;
  int64_t image_stride;
  int64_t places;
  Dims taps;  // for each place, as WindowPositions gives them
  Dims features;
  int64_t zero;  // the position that stands for padding

  int64_t tap_count() const { return std::ssize(taps) / places; }

  Dims Rows(int64_t begin, int64_t count) const {
    Dims positions;
    positions.reserve(group_starts.size() * count * tap_count() * features.size());
    for (const int64_t group : group_starts) {
      for (int64_t row = begin; row < begin + count; ++row) {
        const int64_t image = group + row / places * image_stride;
        for (const int64_t tap : std::span(taps).subspan(row % places * tap_count(), tap_count())) {
          for (const int64_t feature : features) positions.push_back(tap < 0 ? zero : image + tap + feature);
        }
      }
    }
    return positions;
  }
};

Patches PatchesOf(Walker& walker, const Instruction& instruction) {
  const Attributes& attributes = instruction.attributes;
  const ConvolutionDims& dims = attributes.convolution;
  const Shape input = walker.Stored(instruction.operand_shape(0));
  const Dims strides = input.strides();
  const int64_t features = input.dims[dims.input_feature] / attributes.feature_group_count;
  const int64_t images = instruction.shape.dims[dims.output_batch];
  const int64_t places = Product(Pick(instruction.shape.dims, dims.output_spatial));
  walker.CheckWorkingSize(
      instruction, Product(Concat({places}, Pick(instruction.operand_shape(1).dims, dims.kernel_spatial))));
  return {Positions({attributes.feature_group_count, attributes.batch_group_count},
                    {features * strides[dims.input_feature], images * strides[dims.input_batch]}),
          strides[dims.input_batch],
          places,
          WindowPositions(Pick(input.dims, dims.input_spatial), Pick(strides, dims.input_spatial),
                          attributes.window),
          Positions({features}, {strides[dims.input_feature]}),
          input.element_count()};
}

// XLA's evaluator skips padding, and its backends multiply by it. The two differ for an infinite or NaN
// weight.
bool PaddingMatters(Domain& domain, const Patches& patches, const ArrayPtr& kernel) {
  if (!IsFloat(kernel->type()) || !Contains(patches.taps, -1)) return false;
  const Choices finite = domain.Decide(domain.Map({Opcode::kIsFinite, Type::kPred}, Value{kernel}));
  for (int64_t i = 0; i < kernel->size(); ++i) {
    if (finite.values[i] == 0 && finite.doubt(i) == 0) return true;
  }
  return false;
}

}  // namespace

ArrayPtr Convolution(Walker& walker, const Instruction& instruction, const Value& operands) {
  Domain& domain = walker.domain();
  const Shape stored = walker.Stored(instruction.shape);
  Value result{Zeros(domain, stored.type, stored.element_count())};
  if (stored.element_count() == 0) return result[0];

  const ConvolutionDims& dims = instruction.attributes.convolution;
  const Patches patches = PatchesOf(walker, instruction);
  const int64_t groups = std::ssize(patches.group_starts);
  const ArrayPtr kernel =
      KernelMatrices(domain, instruction, operands[1], walker.Stored(instruction.operand_shape(1)), groups);
  // f8e8m0fnu has no zero to pad with.
  const Type type = operands[0]->type() == Type::kF8E8M0FNU ? Type::kBF16 : operands[0]->type();
  ArrayPtr input = Splat(domain, type, 0, patches.zero + 1);
  domain.Put(input, Sequence(patches.zero), Convert(domain, operands[0], type));

  const ProductSizes sizes{.batch = groups,
                           .k = patches.tap_count() * std::ssize(patches.features),
                           .n = stored.dims[dims.output_feature] / groups};
  MatMulProblem problem{sizes, stored.type, instruction.attributes.precision, &instruction};
  const Dims strides = stored.strides();
  const Dims row_dims = Concat({dims.output_batch}, dims.output_spatial);
  const Dims rows = Positions(Pick(stored.dims, row_dims), Pick(strides, row_dims));
  const Dims group_starts = Positions({groups}, {problem.n * strides[dims.output_feature]});
  const Dims columns = Positions({problem.n}, {strides[dims.output_feature]});
  const int64_t most_rows = std::max<int64_t>(1, kPatchElements / std::max<int64_t>(1, groups * problem.k));
  for (int64_t begin = 0; begin < std::ssize(rows); begin += most_rows) {
    problem.m = std::min(most_rows, std::ssize(rows) - begin);
    const Dims these(rows.begin() + begin, rows.begin() + begin + problem.m);
    domain.Put(result[0], OuterSum(OuterSum(group_starts, these), columns),
               Multiply(domain, problem, domain.Take(input, patches.Rows(begin, problem.m)), kernel));
  }
  if (domain.marks_unspecified() && PaddingMatters(domain, patches, kernel))
    MarkAll(domain, result, kUnspecified);
  return result[0];
}

}  // namespace hloracle::ops
