#include "interpreter/support/destination.h"

#include <dirent.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <fstream>
#include <memory>

#include "interpreter/support/error.h"
#include "interpreter/support/files.h"

namespace hloracle {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void RefuseDestination(const fs::path& path, const std::string& reason) {
  throw InputError("cannot write {}: {}", path.string(), reason);
}

std::string ReasonOf(int number) { return std::generic_category().message(number); }

// Permissions do not tell for root, a read-only mount or /proc, so a file is really made.
void ProbeFolder(fs::path folder, const fs::path& destination) {
  for (const fs::path& part : destination) {
    if (part.native().size() > NAME_MAX) RefuseDestination(destination, ReasonOf(ENAMETOOLONG));
  }
  std::error_code error;
  while (!folder.empty() && !fs::exists(fs::symlink_status(folder, error))) folder = folder.parent_path();
  if (folder.empty()) folder = ".";
  if (!fs::is_directory(folder, error)) {
    RefuseDestination(destination,
                      error ? fmt::format("{} is a broken link: {}", folder.string(), error.message())
                            : fmt::format("{} is a file, not a directory", folder.string()));
  }
  std::string probe = folder / ".hloracle-XXXXXX";
  const int file = mkstemp(probe.data());
  if (file < 0) {
    const std::string reason = ReasonOf(errno);
    RefuseDestination(destination, fmt::format("no file can be made in {}: {}", folder.string(), reason));
  }
  close(file);
  unlink(probe.c_str());
}

std::vector<fs::path> OldFiles(const fs::path& folder,
                               const std::function<bool(const std::string&)>& is_old) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_old(entry.path().filename())) continue;
    if (entry.is_directory()) RefuseDestination(entry.path(), ReasonOf(EISDIR));
    files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

void WriteDrafts(const fs::path& drafts, const std::vector<std::string>& names,
                 const std::function<std::string(size_t)>& content) {
  fs::create_directory(drafts);
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string bytes = content(i);
    std::ofstream file(drafts / names[i], std::ios::binary);
    TakePermissions(drafts / names[i], drafts.parent_path() / names[i]);
    file.write(bytes.data(), std::ssize(bytes));
    file.close();
    if (!file) RefuseDestination(drafts.parent_path() / names[i], ReasonOf(errno));
  }
}

}  // namespace

void RequireWritableFolder(const fs::path& folder) { ProbeFolder(folder, folder); }

void RequireWritableFile(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status) || !path.has_filename()) RefuseDestination(path, ReasonOf(EISDIR));
  if (!fs::status_known(status)) RefuseDestination(path, error.message());
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    if (access(path.c_str(), W_OK) != 0) RefuseDestination(path, ReasonOf(errno));
    return;
  }
  ProbeFolder((fs::is_symlink(path, error) ? fs::weakly_canonical(path) : path).parent_path(), path);
}

void ReplaceFiles(const fs::path& folder, const std::vector<std::string>& names,
                  const std::function<std::string(size_t)>& content,
                  const std::function<bool(const std::string&)>& is_old) {
  if (names.empty() && !fs::exists(folder)) return;
  RequireWritableFolder(folder);
  fs::create_directories(folder);
  const std::unique_ptr<DIR, int (*)(DIR*)> lock(opendir(folder.c_str()), closedir);
  if (lock) flock(dirfd(lock.get()), LOCK_EX);
  // One fixed name, so that what a killed writer left is cleared by the next.
  const fs::path drafts = folder / ".hloracle-drafts";
  fs::remove_all(drafts);
  const auto clear = [](const fs::path* path) {
    std::error_code ignored;
    fs::remove_all(*path, ignored);
  };
  const std::unique_ptr<const fs::path, decltype(clear)> cleanup(&drafts, clear);
  WriteDrafts(drafts, names, content);
  for (const fs::path& file : OldFiles(folder, is_old)) fs::remove(file);
  for (auto name = names.rbegin(); name != names.rend(); ++name) fs::rename(drafts / *name, folder / *name);
}

}  // namespace hloracle
