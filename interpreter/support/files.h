// Reading and writing whole files, with errors that name the file.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace hloracle {

// The bytes of a file; "-" is standard input.
std::string ReadFile(const std::filesystem::path& path);

// A text file as UTF-8 with \n line ends and no byte order mark, however it was saved.
std::string ReadTextFile(const std::filesystem::path& path);

// Replaces the file in one step, creating its folder. It keeps its permissions, and a failure leaves the old
// content in place.
void WriteFile(const std::filesystem::path& path, std::string_view content);

// Gives a file or folder the group and the permissions of the one that it is to replace, if that exists.
void TakePermissions(const std::filesystem::path& draft, const std::filesystem::path& old);

// What a file was like when it was read.
struct FileStamp {
  explicit FileStamp(std::filesystem::path file);
  // Throws InputError if it has been written to or replaced since. Removing it changes nothing that was read.
  void RequireUnchanged() const;

  std::filesystem::path path;
  std::optional<std::pair<std::filesystem::file_time_type, uintmax_t>> time_and_size;  // of a regular file
};

// A fresh folder that is removed with everything in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace hloracle
