// Both ends of the socket over which an engine has its parent call hosted experts.
#pragma once

#include <thread>

#include "unit/engine_process.h"

namespace potluck {

// The parent's. Each call has a thread of its own. When it goes, it stops them and waits.
class DispatchDesk {
 public:
  // Without a dispatcher, every call fails.
  DispatchDesk(Descriptor socket, Dispatcher dispatcher);

 private:
  void serve(const std::stop_token& stop);

  Descriptor socket_;
  Dispatcher dispatcher_;
  std::jthread thread_;
};

// The engine's, for any thread, and for as long as the process lives.
ExpertSource connect_to_desk(int socket);

}  // namespace potluck
