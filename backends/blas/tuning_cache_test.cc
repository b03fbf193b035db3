#include "backends/blas/tuning_cache.h"

#include <gmock/gmock.h>

#include "backends/blas/test_cases.h"
#include "interpreter/support/error.h"
#include "interpreter/support/files.h"

namespace hloracle {
namespace {

// A file as the first release wrote it.
constexpr std::string_view kFirstCache = R"({"format": 1, "gemms": [{"algorithm": "id=66", "config": "42 0",
  "environment": {"device": "H100", "library": "cuBLAS 13.1.0"},
  "problem": "bf16*bf16->f32 in f32 TN batch=1 m=2 k=3 n=4"}]})";

TEST(TuningCache, ReadsFormatOneAndKeepsItOnWriting) {
  const TemporaryFolder folder;
  const auto path = folder.path() / "cache.json";
  WriteFile(path, kFirstCache);
  TuningCache::Read(path).Write(path);
  TuningCache cache = TuningCache::Read(path);
  const GemmProblem problem{{1, 2, 3, 4, true, false}, Type::kBF16, Type::kBF16};
  EXPECT_EQ(cache.ChoicesFor({{"device", "H100"}, {"library", "cuBLAS 13.1.0"}}),
            (GemmChoices{{problem.ToString(), {"id=66", "42 0"}}}));
  EXPECT_TRUE(cache.ChoicesFor({{"device", "H100"}, {"library", "cuBLAS 13.2.0"}}).empty());
}

TEST(TuningCache, RefusesOtherFilesByName) {
  const TemporaryFolder folder;
  const auto path = folder.path() / "cache.json";
  for (const char* text : {"", "[]", R"({"format": 2, "gemms": []})", R"({"format": 1, "results": []})",
                           R"({"format": 1, "gemms": [{"problem": 3}]})"}) {
    WriteFile(path, text);
    EXPECT_THAT([&] { TuningCache::Read(path); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr("cache.json")));
  }
}

TEST(TuningCache, ABackendRunsTheChoiceForItsOwnDeviceOnly) {
  const GemmProblem problem{{1, 16, 300, 16}};
  const Module module = test::DotModule(problem);
  const std::vector<Literal> operands = test::NormalArguments(module);
  const auto backend = MakeCpuBackend();
  for (const bool own : {true, false}) {
    TuningCache::Environment environment = backend->blas().Environment();
    if (!own) environment["device"] = "another";
    TuningCache cache;
    cache.ChoicesFor(environment)[problem.ToString()] = {"split-k-4"};
    backend->UseChoicesIn(cache);
    const Literal expected =
        backend->blas().Gemm(problem, {own ? "split-k-4" : "packed"}, operands[0], operands[1]).values;
    EXPECT_TRUE(backend->Run(module, operands, {}).outputs[0].bytes() == expected.bytes());
  }
}

}  // namespace
}  // namespace hloracle
