// An engine outside Potluck, in a program that uses the C API. A socket between the two carries a fresh channel, and
// the shared memory, each time that the engine is to start.
#pragma once

#include "base/process.h"

namespace potluck {

// `join` has that socket at this descriptor when this variable is set. So has a program whose link is `conform_link`.
inline constexpr int outside_socket = 3;
inline constexpr const char* outside_variable = "POTLUCK_OUTSIDE_ENGINE";
inline constexpr std::string_view conform_link = "conform";

// What an outside engine's answer begins with when it cannot run the model.
inline constexpr std::string_view lacking_words = "this engine lacks ";

inline constexpr std::string_view only_its_script =
    "this model's code is not in Potluck. Only a script from its owner, with `potluck.torch`, can run it.";

struct EngineEnds {
  Descriptor channel;
  Descriptor memory;
};

// Both fail only when the other end has gone.
bool send_ends(int socket, int channel, int memory);
std::optional<EngineEnds> receive_ends(int socket);

}  // namespace potluck
