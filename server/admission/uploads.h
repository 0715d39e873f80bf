// Events whose bytes come in parts, in any order and from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

namespace levee::server {

class Uploads {
  struct Room;

 public:
  // Ranges with gaps between them that one upload can have at a time.
  static constexpr size_t kMaxRanges = 4096;

  // While it lasts, whoever has its key can write to `room`. It ends only when no part is being copied.
  class Open {
   public:
    // `on_progress` is called after each part.
    Open(Uploads& uploads, std::span<std::byte> room, std::function<void()> on_progress);
    ~Open() { Close(); }
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;

    const std::string& key() const { return key_; }
    // Takes no more parts. Throws Refusal unless they filled the room, which may else hold another caller's bytes.
    void Finish();

   private:
    void Close();

    Uploads& uploads_;
    std::string key_;
    std::shared_ptr<Room> room_;
  };

  // Throws Refusal.
  void Write(const std::string& key, uint64_t offset, std::span<const std::byte> part);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Room>> rooms_;
};

}  // namespace levee::server
