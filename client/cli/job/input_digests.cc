#include "client/cli/job/input_digests.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <thread>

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
    for (std::string chunk(256 << 10, '\0'); file && !stopping;) {
      const auto got = static_cast<size_t>(file.read(chunk.data(), std::ssize(chunk)).gcount());
      Add({chunk.data(), got}, file.eof() && !file.bad());
    }
  }

  InputDigest digest;
  uint64_t read = 0;
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  std::optional<InputTap> tap;
  std::promise<void> hashing;
  std::shared_future<void> hashed = hashing.get_future();
};

// One core hashes about 1.5 GB a second, which is less than a GPU takes.
InputDigests::InputDigests(const std::vector<std::string>& paths, bool follows_reader)
    : threads_(std::clamp(std::thread::hardware_concurrency() / 2, 1U, 6U)),
      allowed_(follows_reader ? threads_ : SIZE_MAX - 1) {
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
  while (hashers_.size() < std::min(threads_, inputs_.size()))
    hashers_.push_back(std::async(std::launch::async, [this] { HashInTurn(); }));
}

InputDigests::~InputDigests() { Stop(); }

void InputDigests::HashInTurn() {
  for (size_t index = next_++; index < inputs_.size(); index = next_++) {
    for (size_t allowed = allowed_; index >= allowed; allowed = allowed_) allowed_.wait(allowed);
    Input& input = *inputs_[index];
    try {
      if (!input.tap && !stopping_) input.ReadStored(stopping_);
      input.hashing.set_value();
    } catch (...) {
      input.hashing.set_exception(std::current_exception());
    }
  }
}

void InputDigests::Stop() {
  stopping_ = true;
  allowed_ = SIZE_MAX;
  allowed_.notify_all();
  hashers_.clear();
}

void InputDigests::Reach(size_t index) {
  if (index + threads_ <= allowed_) return;
  allowed_ = index + threads_;
  allowed_.notify_all();
}

const InputDigest& InputDigests::Await(size_t index) const {
  std::shared_future<void>(inputs_.at(index)->hashed).get();
  return inputs_[index]->digest;
}

std::vector<InputDigest> InputDigests::Finish(bool wait) {
  for (size_t index = 0; wait && index < std::min(inputs_.size(), allowed_.load()); ++index) Await(index);
  Stop();
  std::vector<InputDigest> digests;
  digests.reserve(inputs_.size());
  for (const std::unique_ptr<Input>& input : inputs_) digests.push_back(input->digest);
  return digests;
}

}  // namespace levee::client
