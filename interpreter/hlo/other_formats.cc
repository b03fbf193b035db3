#include "interpreter/hlo/other_formats.h"

#include <algorithm>

#include "interpreter/hlo/cursor.h"
#include "interpreter/support/error.h"

namespace hloracle {
namespace {

bool IsBinary(std::string_view text) {
  return std::ranges::any_of(text.substr(0, 4096),
                             [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); });
}

bool IsMlir(std::string_view text, Cursor& cursor) {
  const std::string_view word = cursor.PeekName();
  return (word == "module" || word == "func.func" || cursor.Peek() == '#' || cursor.Peek() == '"') &&
         (text.find("func.func") != std::string_view::npos || text.find("tensor<") != std::string_view::npos);
}

}  // namespace

void RejectOtherFormats(std::string_view text, std::string_view file) {
  constexpr std::string_view kFromJax = R"(In JAX, save jax.jit(f).lower(...).as_text("hlo"))";
  Require(!text.starts_with("ML\xEFR"), "{}: this is MLIR bytecode, not HLO text. {}", file, kFromJax);
  Require(!IsBinary(text),
          "{}: this is a binary file, perhaps an HLO proto, not HLO text. Dump text with "
          "--xla_dump_hlo_as_text, or convert it with XLA's hlo-opt",
          file);
  Cursor cursor(text, file);
  Require(!cursor.AtEnd(), "{}: there is no HLO in this file", file);
  Require(!IsMlir(text, cursor),
          "{}: this is StableHLO or other MLIR, not HLO text. {}, or convert it with XLA's "
          "hlo-translate --mlir-to-hlo",
          file, kFromJax);
}

}  // namespace hloracle
