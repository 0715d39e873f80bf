// Files that a test makes and reads.
#pragma once

#include <gtest/gtest.h>
#include <zlib.h>

#include <string>
#include <string_view>
#include <vector>

#include "client/formats/tables/npy_header.h"
#include "tests/support/environment.h"

namespace levee::testing {

template <class T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::string Npy(const std::vector<T>& values, std::vector<uint64_t> shape) {
  return client::EncodeNpyHeader({.descr = client::DescrOf(client::TypeOf<T>()), .shape = std::move(shape)}) +
         BytesOf(values);
}

class ScratchTest : public ::testing::Test {
 protected:
  std::string Path(std::string_view name) const { return directory_.path() / name; }
  std::string Read(std::string_view name) const { return ReadFile(Path(name)); }

  // Gzips a file whose name ends in .gz. Returns the path.
  std::string Write(std::string_view name, std::string_view contents) const {
    std::string path = Path(name);
    std::filesystem::create_directories(std::filesystem::path(path).parent_path());
    gzFile file = gzopen(path.c_str(), name.ends_with(".gz") ? "wb1" : "wbT");
    EXPECT_EQ(gzfwrite(contents.data(), 1, contents.size(), file), contents.size());
    EXPECT_EQ(gzclose(file), Z_OK);
    return path;
  }

 private:
  TempDir directory_;
};

}  // namespace levee::testing
