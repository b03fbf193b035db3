// Recognises what people bring by mistake for HLO text.
#pragma once

#include <string_view>

namespace hloracle {

// Throws InputError, with the cure, if the text is empty or in another of XLA's formats.
void RejectOtherFormats(std::string_view text, std::string_view file);

}  // namespace hloracle
