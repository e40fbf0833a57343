// Which sequences a host's engine keeps. A caller can always replay one, so none is refused: others make way.
#pragma once

#include <map>

#include "experts/block_calls.h"

namespace potluck {

// It does no I/O.
class Sequences {
 public:
  static constexpr std::size_t most_kept = 256;

  // The split must outlive it.
  Sequences(const Split& split, std::uint64_t room_bytes) : split_(split), room_bytes_(room_bytes) {}

  // Sets the task's `sequence`, `seen`, `adapting` and `ended` for a call that has one. Fails with Cause::missing
  // unless the call begins it, or goes on from what is kept.
  Result<> advance(const VolunteerKey& caller, const BlockCall& call, BlockTask& task);
  // The engine has lost them.
  void clear() { kept_.clear(); }
  std::uint64_t bytes() const;

 private:
  struct Kept {
    std::uint64_t number = 0;  // in the engine
    BlockSpan span;
    Adapting adapting;
    std::uint32_t tokens = 0;
    std::uint64_t bytes = 0;
    std::uint64_t used = 0;
  };
  using Name = std::pair<VolunteerKey, std::uint64_t>;

  // The longest unused of whoever holds the most, so that a greedy caller loses its own.
  Name least_needed(const Name& but) const;

  const Split& split_;
  std::uint64_t room_bytes_;
  std::map<Name, Kept> kept_;
  std::uint64_t calls_ = 0;
};

}  // namespace potluck
