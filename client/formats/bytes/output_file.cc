#include "client/formats/bytes/output_file.h"

#include <cerrno>
#include <system_error>
#include <utility>
#include "client/formats/bytes/staging_directory.h"

namespace levee::client {

OutputFile::OutputFile(std::filesystem::path path, bool append)
    : path_(std::move(path)),
      earlier_bytes_(append && std::filesystem::is_regular_file(path_) ? std::filesystem::file_size(path_) : 0),
      file_(std::fopen(path_.c_str(), earlier_bytes_ > 0 ? "r+be" : "wbe")) {
  if (!file_ || (earlier_bytes_ > 0 && std::fseek(file_.get(), 0, SEEK_END) != 0)) Fail();
}

void OutputFile::Flush() {
  if (std::fflush(file_.get()) != 0) Fail();
}

void OutputFile::Write(std::string_view bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) Fail();
}

void OutputFile::Rewind() {
  if (std::fseek(file_.get(), 0, SEEK_SET) != 0) Fail();
}

void OutputFile::Close() {
  if (file_ && std::fclose(file_.release()) != 0) Fail();
}

void OutputFile::Fail() const {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + FinalPathOf(path_).string());
}

void WriteFile(const std::filesystem::path& path, std::string_view contents) {
  OutputFile file(path);
  file.Write(contents);
  file.Close();
}

void MakeDirectory(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw std::system_error(error, "cannot make the directory " + path.string());
}

}  // namespace levee::client
