#include "interpreter/hlo/npy.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>

#include "interpreter/hlo/array_order.h"
#include "interpreter/hlo/cursor.h"
#include "interpreter/hlo/positions.h"
#include "interpreter/support/destination.h"
#include "interpreter/support/error.h"
#include "interpreter/support/files.h"
#include "interpreter/support/mapped_file.h"
#include "interpreter/support/text.h"

namespace hloracle {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string descr;
  bool fortran_order = false;
  Dims dims;
};

// NumPy's kind letter and item size, without the byte order.
std::string NpyCode(Type type) {
  char kind = 'V';
  if (type == Type::kPred) kind = 'b';
  if (IsInteger(type) && BitWidth(type) >= 8) kind = IsSigned(type) ? 'i' : 'u';
  if (type >= Type::kF16) kind = IsComplex(type) ? 'c' : 'f';
  return fmt::format("{}{}", kind, ByteWidth(type));
}

std::string TypeNameOfCode(const std::string& code) {
  for (const Type type : ArrayTypes()) {
    if (code == NpyCode(type) && code[0] != 'V') return std::string(Name(type));
  }
  return fmt::format("'{}' items", code);
}

std::string_view ReadQuoted(Cursor& cursor) {
  cursor.Expect("'");
  for (const std::string_view order : {"<", "|", "="}) cursor.Take(order);
  const std::string_view word = cursor.Name("a name");
  cursor.Expect("'");
  return word;
}

NpyHeader ParseNpyHeader(std::string text, std::string_view name) {
  std::replace(text.begin(), text.end(), '"', '\'');
  const size_t big_endian = text.find("'>");
  if (big_endian != std::string::npos) text[big_endian + 1] = '<';
  Cursor cursor(text, name);
  NpyHeader header;
  cursor.List("{", "}", [&] {
    const std::string_view key = ReadQuoted(cursor);
    cursor.Expect(":");
    if (key == "descr") {
      if (cursor.Peek() == '[') cursor.Fail("a record array cannot be an HLO array");
      header.descr = fmt::format("{}{}", big_endian == std::string::npos ? '<' : '>', ReadQuoted(cursor));
    } else if (key == "fortran_order") {
      header.fortran_order = cursor.Name("True or False") == "True";
    } else {
      cursor.List("(", ")", [&] {
        header.dims.push_back(cursor.Integer());
        cursor.Take("L");
      });
    }
  });
  Require(!header.descr.empty(), "{}: the header gives no type", name);
  return header;
}

// Removes the header from `bytes`.
NpyHeader TakeNpyHeader(std::string_view& bytes, std::string_view name) {
  Require(bytes.starts_with(kNpyMagic) && bytes.size() >= 12,
          "{}: this is not a NumPy file; write it with numpy.save", name);
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 8, length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  Require(length <= bytes.size(), "{}: the file ends inside its header", name);
  const std::string text(bytes.substr(0, length));
  bytes.remove_prefix(length);
  return ParseNpyHeader(text, name);
}

Literal ViewOfNpy(const SharedBytes& file, const Shape& expected, std::string_view name) {
  std::string_view bytes = file.bytes;
  const NpyHeader header = TakeNpyHeader(bytes, name);
  const std::string code = header.descr.substr(1);
  // ml_dtypes writes one of its types, f8e5m2, as a one-byte float.
  const bool same_type = code == NpyCode(expected.type) || (code == "f1" && expected.type == Type::kF8E5M2);
  Require(same_type && header.dims == expected.dims,
          "{}: this holds {}[{}], but the module needs {}; convert it with astype or reshape before saving",
          name, TypeNameOfCode(code), Join(header.dims, ","), expected.ToStringWithoutLayout());
  Require(std::ssize(bytes) == expected.byte_size(),
          "{}: it has {} bytes of data, where its header promises {}", name, bytes.size(),
          expected.byte_size());

  Literal literal;
  try {
    literal = Literal::Borrow(expected.type, expected.dims, bytes, file.owner);
  } catch (const InputError& error) {
    throw InputError("{}: {}", name, error.what());
  }
  if (header.descr[0] == '>') {
    const std::span<char> data = literal.mutable_data<char>();
    const int part = ByteWidth(RealType(expected.type));
    for (auto at = data.begin(); at != data.end(); at += part) std::reverse(at, at + part);
  }
  if (!header.fortran_order) return literal;
  const Shape stored(expected.type, expected.dims, Sequence(expected.rank()));
  return literal.TakeStrided({stored.dims, stored.strides()}).Reshaped(stored.dims);
}

struct NamedBytes {
  std::string name;
  SharedBytes bytes;
};

using ZipArchive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

// The bytes must outlive it.
ZipArchive OpenArchive(const std::filesystem::path& path, std::string_view bytes) {
  zip_error_t error{};
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  ZipArchive archive(zip_open_from_source(source, ZIP_RDONLY, &error), zip_discard);
  if (!archive) zip_source_free(source);
  Require(archive != nullptr, "{}: this .npz archive is damaged", path.string());
  return archive;
}

// Appends the members, and returns their keys. One larger than `most` bytes is refused before it is inflated.
std::vector<std::string> UnzipArrays(const std::filesystem::path& path, std::string_view bytes, uint64_t most,
                                     std::vector<NamedBytes>& members) {
  const ZipArchive archive = OpenArchive(path, bytes);
  std::vector<std::string> keys;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t entry{};
    zip_stat_index(archive.get(), i, 0, &entry);
    const std::string name = fmt::format("{}[{}]", path.string(), entry.name);
    Require(entry.size <= most, "{}: this array is larger than any that the module takes", name);
    std::string content(entry.size, '\0');
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive.get(), i, 0),
                                                                 zip_fclose);
    // libzip verifies the checksum in the read that finds the end.
    char beyond = 0;
    Require(file && zip_fread(file.get(), content.data(), content.size()) == std::ssize(content) &&
                zip_fread(file.get(), &beyond, 1) == 0,
            "{}: this array is damaged", name);
    members.push_back({name, SharedBytes::Of(std::move(content))});
    std::string& key = keys.emplace_back(entry.name);
    if (key.ends_with(".npy")) key.resize(key.size() - 4);
  }
  return keys;
}

bool IsNumberedArrayFile(const std::string& name, std::string_view stem) {
  return name.starts_with(stem) && name.ends_with(".npy") && name.size() > stem.size() + 4 &&
         name.find_first_not_of("0123456789", stem.size()) == name.size() - 4;
}

// NumPy puts a comma after the last entry of the header, and EncodeNpy does not.
bool WasWrittenHere(const std::filesystem::path& file) {
  std::string header;
  std::getline(std::ifstream(file, std::ios::binary).ignore(10), header, '}');
  return header.starts_with("{'descr'") && header.ends_with(')');
}

}  // namespace

std::string EncodeNpy(const Literal& literal) {
  const char order = ByteWidth(literal.type()) == 1 || literal.type() == Type::kBF16 ? '|' : '<';
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{})}}", order,
                  NpyCode(literal.type()), Join(literal.dims(), ", "), literal.dims().size() == 1 ? "," : "");
  header.append(63 - (header.size() + 10) % 64, ' ') += '\n';
  std::string bytes(kNpyMagic);
  bytes += {'\1', '\0', static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  return bytes.append(header).append(literal.bytes());
}

Literal DecodeNpy(std::string_view bytes, const Shape& expected, std::string_view name) {
  return ViewOfNpy(SharedBytes::Of(std::string(bytes)), expected, name);
}

std::vector<Literal> ReadArrays(const std::vector<std::filesystem::path>& files,
                                const std::vector<Shape>& expected) {
  return ReadNamedArrays(files, expected, std::vector<std::string>(expected.size()));
}

std::vector<Literal> ReadNamedArrays(const std::vector<std::filesystem::path>& files,
                                     const std::vector<Shape>& expected,
                                     const std::vector<std::string>& names,
                                     const std::function<void(const std::string&)>& note) {
  const uint64_t most = Shape::Tuple(expected).byte_size() + (1 << 20);
  std::vector<NamedBytes> found;
  std::vector<ArrayKeys> keys;
  for (const std::filesystem::path& path : InNumberOrder(files)) {
    const SharedBytes file = MapFile(path);
    const bool is_archive = file.bytes.starts_with("PK");
    keys.push_back(
        {path, is_archive ? UnzipArrays(path, file.bytes, most, found) : std::vector<std::string>(1)});
    if (!is_archive) found.push_back({path, file});
  }
  Require(found.size() == expected.size(), "{} arrays are given, but {} are needed: {}", found.size(),
          expected.size(), Shape::Tuple(expected).ToStringWithoutLayout());
  std::vector<Literal> arrays;
  for (const size_t i : PlaceArrays(keys, names, note))
    arrays.push_back(ViewOfNpy(std::exchange(found[i].bytes, {}), expected[arrays.size()], found[i].name));
  return arrays;
}

size_t CountArrays(const std::filesystem::path& archive) {
  const std::string bytes = ReadFile(archive);
  return zip_get_num_entries(OpenArchive(archive, bytes).get(), 0);
}

std::vector<std::filesystem::path> NumberedArrayFiles(const std::filesystem::path& folder,
                                                      std::string_view stem) {
  std::map<std::pair<size_t, std::string>, std::filesystem::path> by_number;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (IsNumberedArrayFile(name, stem)) by_number[{name.size(), name}] = entry;
  }
  std::vector<std::filesystem::path> files;
  for (const auto& [key, path] : by_number) {
    const std::string wanted = fmt::format("{}{}.npy", stem, files.size());
    Require(path.filename() == wanted, "{} is missing, although there is {}", (folder / wanted).string(),
            path.filename().string());
    files.push_back(path);
  }
  return files;
}

void RequireRoomForArrays(const std::filesystem::path& folder, std::string_view stem, size_t count) {
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (!IsNumberedArrayFile(name, stem) || !entry.is_regular_file()) continue;
    const std::optional<size_t> number =
        NumberIn<size_t>(name.substr(stem.size(), name.size() - stem.size() - 4));
    const bool is_replaced = number && *number < count && name == fmt::format("{}{}.npy", stem, *number);
    Require(
        is_replaced || WasWrittenHere(entry.path()),
        "{} is not hloracle's, and would be read as one of these {} arrays; move it, or name another folder",
        entry.path().string(), count);
  }
}

void WriteArrays(const std::filesystem::path& folder, std::string_view stem,
                 const std::vector<Literal>& arrays) {
  RequireRoomForArrays(folder, stem, arrays.size());
  std::vector<std::string> names;
  for (size_t i = 0; i < arrays.size(); ++i) names.push_back(fmt::format("{}{}.npy", stem, i));
  // Higher numbers left by an earlier, longer list would be read back as part of this one.
  ReplaceFiles(
      folder, names, [&](size_t i) { return EncodeNpy(arrays[i]); },
      [&](const std::string& name) { return IsNumberedArrayFile(name, stem); });
}

}  // namespace hloracle
