#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <cstdio>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/io/fs.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

#include <weft/io/ext/buffer.hpp>
#include "lookup.hpp"
#include "open_file.hpp"

namespace weft::fs {

/// The temporary file. Where the file system allows it, the file has no name until it is committed, so that a
/// process that is killed leaves nothing behind. Only `write` and the destructor may be called on a loop; the
/// rest blocks.
class Replacement::TemporaryFile {
 public:
  TemporaryFile(Path path, const ReplaceOptions& options)
      : path_(std::move(path)),
        options_(options),
        place_(options.exclusive ? lookup_.place() : lookup_.final_place()) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  ~TemporaryFile() {
    if (!file_) return;
    const auto discard = [this] {
      if (named_) unlinkat(directory(), name_.c_str(), 0);
      file_.reset();
    };
    try {
      shield([&] { blocking(discard); });
    } catch (const std::exception&) {
      discard();  // This code may not wait, or there is no thread to be had.
    }
  }

  void create() {
    struct stat old{};
    const bool exists = fstatat(directory(), place_.name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (!exists && errno != ENOENT) lookup_.fail(errno);
    if (exists && options_.exclusive) lookup_.fail(EEXIST);
    if (exists && !S_ISREG(old.st_mode)) {
      throw io::os_error(S_ISDIR(old.st_mode) ? EISDIR : EINVAL,
                         "replace " + path_.text() + ", which is no regular file");
    }
    std::uint64_t random = 0;
    lookup_.checked(getentropy(&random, sizeof random));
    name_ = ".weft-" + std::to_string(random) + ".tmp";
    // Nobody may open it who could not open the file that it will be.
    const unsigned at_first = exists || options_.permissions ? 0600 : 0666;
    io::Fd fd(openat(directory(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, at_first));
    if (!fd || access(path_of(fd.get()).c_str(), F_OK) != 0) {
      fd = io::Fd(lookup_.checked(
          openat(directory(), name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, at_first)));
      named_ = true;
    }
    if (exists) {
      const bool owned_alike = fchown(fd.get(), old.st_uid, old.st_gid) == 0;
      const bool grouped_alike = owned_alike || fchown(fd.get(), -1, old.st_gid) == 0;
      const unsigned dropped = (owned_alike ? 0 : S_ISUID) | (grouped_alike ? 0 : S_ISGID);
      options_.permissions = options_.permissions.value_or(old.st_mode & 07777 & ~dropped);
    }
    file_.emplace(std::move(fd), path_.text(), Status{.kind = Kind::file}, io::OpenFile::IoMode::pool);
  }

  void write(std::string_view data) {
    constexpr std::size_t batch = std::size_t{256} * 1024;
    if (queued_.size() + data.size() <= batch) return queued_.append(data);
    blocking([&] {
      file_->write(queued_.take(queued_.size()));
      file_->write(data);
    });
  }

  void commit() {
    ext::require_real_io("replace", path_.text());
    file_->write(queued_.view());
    // Before the sync, which some file systems skip for a file without a name.
    if (!named_) {
      lookup_.checked(
          linkat(AT_FDCWD, path_of(file_->fd()).c_str(), directory(), name_.c_str(), AT_SYMLINK_FOLLOW));
      named_ = true;
    }
    // Last, because a write clears the set-user-ID bit.
    if (options_.permissions) lookup_.checked(fchmod(file_->fd(), *options_.permissions));
    file_->close(options_.sync);
    checkpoint();
    put_in_place();
    file_.reset();
    if (options_.sync) lookup_.sync_name(place_);
  }

 private:
  static std::string path_of(int fd) { return "/proc/self/fd/" + std::to_string(fd); }
  int directory() const noexcept { return place_.directory.get(); }

  void put_in_place() const {
    const char* from = name_.c_str();
    const char* to = place_.name.c_str();
    if (renameat2(directory(), from, directory(), to, options_.exclusive ? RENAME_NOREPLACE : 0) == 0) return;
    if (errno != EINVAL || !options_.exclusive) lookup_.fail(errno);
    // NFS has no such rename.
    lookup_.checked(linkat(directory(), from, directory(), to, 0));
    unlinkat(directory(), from, 0);
  }

  const Path path_;
  const PathLookup lookup_{path_, "replace"};
  ReplaceOptions options_;
  const PathLookup::DirectoryAndName place_;
  std::string name_;  ///< The name that it has, once `named_` is set, until the rename.
  bool named_ = false;
  std::optional<io::OpenFile> file_;  ///< Empty before `create` and after `commit`.
  io::Buffer queued_;
};

Replacement::Replacement(const Path& path, const ReplaceOptions& options) {
  blocking([&] {
    temporary_ = std::make_unique<TemporaryFile>(path, options);
    temporary_->create();
  });
}

Replacement::Replacement(Replacement&&) noexcept = default;
Replacement& Replacement::operator=(Replacement&&) noexcept = default;
Replacement::~Replacement() = default;

std::unique_ptr<Replacement::TemporaryFile> Replacement::take_temporary() {
  if (!temporary_) throw std::logic_error("the Replacement has failed, has been committed or is in use");
  return std::move(temporary_);
}

void Replacement::write(std::string_view data) {
  std::unique_ptr<TemporaryFile> temporary = take_temporary();
  checkpoint();
  temporary->write(data);
  temporary_ = std::move(temporary);
}

void Replacement::commit() {
  const std::unique_ptr<TemporaryFile> temporary = take_temporary();
  blocking([&] { temporary->commit(); });
}

void replace(const Path& path, std::string_view data, const ReplaceOptions& options) {
  blocking([&] {
    Replacement replacement(path, options);
    replacement.write(data);
    replacement.commit();
  });
}

}  // namespace weft::fs
