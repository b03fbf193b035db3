// NumPy's .npy and .npz files. Types that NumPy lacks are raw items, as ml_dtypes saves them.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter/hlo/literal.h"

namespace hloracle {

std::string EncodeNpy(const Literal& literal);

// The file cannot say what its raw items are, so the shape is given and checked. Any header version, byte
// order and memory order is read. Errors start with `name`.
Literal DecodeNpy(std::string_view bytes, const Shape& expected, std::string_view name);

// One array for each shape. A .npy file gives one, and a .npz file all of its own. array_order.h says which
// goes where.
std::vector<Literal> ReadArrays(const std::vector<std::filesystem::path>& files,
                                const std::vector<Shape>& expected);
// The same, with a name for each shape that the keys of a .npz file may use.
std::vector<Literal> ReadNamedArrays(const std::vector<std::filesystem::path>& files,
                                     const std::vector<Shape>& expected,
                                     const std::vector<std::string>& names,
                                     const std::function<void(const std::string&)>& note = {});

// How many arrays a .npz file holds.
size_t CountArrays(const std::filesystem::path& archive);

// folder/STEM0.npy, folder/STEM1.npy, …: those that exist, and replacing them as a set.
std::vector<std::filesystem::path> NumberedArrayFiles(const std::filesystem::path& folder,
                                                      std::string_view stem);
// Those of an earlier, longer list are removed. RequireRoomForArrays throws InputError if hloracle did not
// write one of them, and WriteArrays calls it first.
void RequireRoomForArrays(const std::filesystem::path& folder, std::string_view stem, size_t count);
void WriteArrays(const std::filesystem::path& folder, std::string_view stem,
                 const std::vector<Literal>& arrays);

}  // namespace hloracle
