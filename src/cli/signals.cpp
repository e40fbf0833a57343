#include "cli/signals.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/clock.h"
#include "base/process.h"

namespace potluck {

std::stop_token watch_signals() {
  // These come back as errors from the write that caused them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t watched;
  sigemptyset(&watched);
  sigaddset(&watched, SIGINT);
  sigaddset(&watched, SIGTERM);
  // nohup asks to have this one ignored, and a blocked signal would come all the same.
  struct sigaction hangup{};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&watched, SIGHUP);
  // Engines inherit the mask, so Ctrl-C does not look to their parent like a crash.
  pthread_sigmask(SIG_BLOCK, &watched, nullptr);
  if (environment(tied_to_parent)) ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  const std::stop_source source;
  std::thread([watched, source = source] mutable {
    int number = 0;
    sigwait(&watched, &number);
    source.request_stop();
    // One Ctrl-C can come twice: from the terminal, and passed on by a launcher.
    const auto first = clock_now();
    while (clock_now() - first < std::chrono::milliseconds(500)) sigwait(&watched, &number);
    ::_exit(128 + number);
  }).detach();
  return source.get_token();
}

}  // namespace potluck
