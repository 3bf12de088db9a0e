#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/ext/simulation.hpp>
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
      if (named_) directory().unlink(name_);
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
    const bool exists = directory().stat(place_.name, old) == 0;
    if (!exists && errno != ENOENT) lookup_.fail(errno);
    if (exists && options_.exclusive) lookup_.fail(EEXIST);
    if (exists && !S_ISREG(old.st_mode)) {
      throw io::os_error(S_ISDIR(old.st_mode) ? EISDIR : EINVAL,
                         "replace " + path_.text() + ", which is no regular file");
    }
    name_ = ".weft-" + std::to_string(ext::random_seed()) + ".tmp";
    // Nobody may open it who could not open the file that it will be.
    const unsigned at_first = exists || options_.permissions ? 0600 : 0666;
    io::FileHandle file = directory().open(".", O_TMPFILE | O_WRONLY, at_first);
    if (!file || !file.can_be_linked()) {
      file = directory().open(name_, O_WRONLY | O_CREAT | O_EXCL, at_first);
      if (!file) lookup_.fail(errno);
      named_ = true;
    }
    if (exists) {
      const bool owned_alike = file.chown(old.st_uid, old.st_gid) == 0;
      const bool grouped_alike = owned_alike || file.chown(-1, old.st_gid) == 0;
      const unsigned dropped = (owned_alike ? 0 : S_ISUID) | (grouped_alike ? 0 : S_ISGID);
      options_.permissions = options_.permissions.value_or(old.st_mode & 07777 & ~dropped);
    }
    file_.emplace(std::move(file), path_.text(), Status{.kind = Kind::file}, io::OpenFile::IoMode::pool);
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
    directory().require_reachable("replace", path_.text());
    file_->write(queued_.view());
    // Before the sync, which some file systems skip for a file without a name.
    if (!named_) {
      lookup_.checked(file_->handle().link(directory(), name_));
      named_ = true;
    }
    // Last, because a write clears the set-user-ID bit.
    if (options_.permissions) lookup_.checked(file_->handle().chmod(*options_.permissions));
    file_->close(options_.sync);
    checkpoint();
    put_in_place();
    file_.reset();
    if (options_.sync) lookup_.sync_name(place_);
  }

 private:
  const io::FileHandle& directory() const noexcept { return place_.directory; }

  void put_in_place() const {
    if (directory().rename(name_, directory(), place_.name, options_.exclusive ? RENAME_NOREPLACE : 0) == 0)
      return;
    if (errno != EINVAL || !options_.exclusive) lookup_.fail(errno);
    // NFS has no such rename.
    const int fd = directory().fd().get();
    lookup_.checked(linkat(fd, name_.c_str(), fd, place_.name.c_str(), 0));
    directory().unlink(name_);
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
