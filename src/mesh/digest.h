// A SHA-256 that is under way, and can pass from machine to machine. So a payload's hash is checked though nobody holds
// all of it.
#pragma once

#include "base/hash.h"

namespace potluck {

class Digest {
 public:
  Digest();
  static Result<Digest> parse(std::string_view hex);

  void add(ByteView bytes);
  std::string hex() const { return to_hex(state_); }
  BlobHash finish() const;

 private:
  Bytes state_;  // eight words, the bits so far, and a block
};

}  // namespace potluck
