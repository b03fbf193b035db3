#include "backends/cublas/cublas_backend.h"

#include <dlfcn.h>

#include <filesystem>

#include "backends/passes/pipeline.h"
#include "interpreter/support/error.h"

namespace hloracle {
namespace {

std::filesystem::path CublasModulePath() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path program_folder = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  for (const fs::path& folder : {program_folder, program_folder.parent_path() / "lib/hloracle",
                                 fs::path(HLORACLE_INSTALLED_MODULE_DIR)}) {
    if (fs::path path = folder / "libhloracle_cublas.so"; fs::exists(path, ignored)) return path;
  }
  throw Unsupported("cublas was not built: there is no libhloracle_cublas.so; build with the CUDA toolkit");
}

// Libraries stay loaded until the program ends.
void* LoadSharedLibrary(const char* name, std::string_view meaning_of_failure) {
  void* const library = dlopen(name, RTLD_NOW);
  if (library == nullptr) throw Unsupported("{} ({})", meaning_of_failure, dlerror());
  return library;
}

void CompileForCublas(Module& module) { RunPasses(module, {"cublas-layout-assignment"}); }

}  // namespace

std::unique_ptr<BlasBackend> MakeCublasBackend() {
  const std::filesystem::path path = CublasModulePath();
  // Asking for the driver first spares machines without one the time it takes to load cuBLAS.
  LoadSharedLibrary("libcuda.so.1", "there is no GPU: no NVIDIA driver is installed");
  void* const module = LoadSharedLibrary(path.c_str(), "the CUDA libraries are not on LD_LIBRARY_PATH");
  const auto make = reinterpret_cast<decltype(&HloracleNewCublas)>(dlsym(module, "HloracleNewCublas"));
  if (make == nullptr) throw Unsupported("{} is not hloracle's cuBLAS module", path.string());
  return MakeCublasBackendOn(std::unique_ptr<Blas>(make()));
}

std::unique_ptr<BlasBackend> MakeCublasBackendOn(std::unique_ptr<Blas> cublas) {
  return std::make_unique<BlasBackend>(BlasBackendConfig{.name = "cublas",
                                                         .contract = "cublas",
                                                         .levels = kGpuLevels,
                                                         .compile = CompileForCublas,
                                                         .has_device = true},
                                       std::move(cublas));
}

}  // namespace hloracle
