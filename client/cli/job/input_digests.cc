#include "client/cli/job/input_digests.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "client/formats/bytes/input_file.h"

namespace levee::client {

struct InputDigests::Input {
  explicit Input(std::string path) : digest{std::move(path)} {
    Require(context != nullptr && EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1);
  }

  static void Require(bool good) {
    if (!good) throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }

  void Add(std::string_view bytes, bool at_end) {
    if (!digest.sha256.empty()) return;
    Require(EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) == 1);
    read += bytes.size();
    if (!at_end) return;
    std::array<unsigned char, 32> hash{};
    Require(EVP_DigestFinal_ex(context.get(), hash.data(), nullptr) == 1);
    for (const unsigned char byte : hash) digest.sha256 += fmt::format("{:02x}", byte);
    digest.bytes = read;
  }

  void ReadStored(const std::atomic<bool>& stopping) {
    std::ifstream file(digest.path, std::ios::binary);
    for (std::string chunk(1 << 20, '\0'); file && !stopping;) {
      const auto got = static_cast<size_t>(file.read(chunk.data(), std::ssize(chunk)).gcount());
      Add({chunk.data(), got}, file.eof() && !file.bad());
    }
  }

  InputDigest digest;
  uint64_t read = 0;
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  std::optional<InputTap> tap;
};

InputDigests::InputDigests(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    Input& input = *inputs_.emplace_back(std::make_unique<Input>(path));
    std::error_code not_regular;
    const uint64_t size = std::filesystem::file_size(path, not_regular);
    if (not_regular) {
      input.tap.emplace(path, [&input](std::string_view bytes, bool at_end) { input.Add(bytes, at_end); });
    } else {
      input.digest.bytes = size;
    }
  }
  hashed_ = std::async(std::launch::async, [this] {
    for (const std::unique_ptr<Input>& input : inputs_) {
      if (!input->tap) input->ReadStored(stopping_);
    }
  });
}

InputDigests::~InputDigests() { stopping_ = true; }

std::vector<InputDigest> InputDigests::Finish(bool wait) {
  stopping_ = !wait;
  hashed_.get();
  std::vector<InputDigest> digests;
  digests.reserve(inputs_.size());
  for (const std::unique_ptr<Input>& input : inputs_) digests.push_back(input->digest);
  return digests;
}

}  // namespace levee::client
