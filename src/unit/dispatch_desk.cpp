#include "unit/dispatch_desk.h"

#include <sys/socket.h>

#include <future>
#include <list>
#include <map>

namespace potluck {

DispatchDesk::DispatchDesk(Descriptor socket, Dispatcher dispatcher)
    : socket_(std::move(socket)),
      dispatcher_(std::move(dispatcher)),
      thread_(std::bind_front(&DispatchDesk::serve, this)) {}

void DispatchDesk::serve(const std::stop_token& stop) {
  const std::stop_callback hang_up(stop, [&] { ::shutdown(socket_.get(), SHUT_RDWR); });
  std::mutex sending;
  const auto answer = [&](Dispatch call) {
    auto made = dispatcher_ ? dispatcher_(call.layer, std::move(call.batch), stop)
                            : fail(Cause::failed, "its experts are on hosts, which are not reached from here");
    Dispatch reply{.number = call.number};
    if (made) reply.batch = std::move(*made);
    if (!made) reply.error = made.error().message;
    const std::scoped_lock lock(sending);
    send_message(socket_.get(), reply);
  };
  std::list<std::future<void>> calls;
  while (auto call = receive_message<Dispatch>(socket_.get())) {
    calls.remove_if(
        [](const auto& each) { return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    calls.push_back(std::async(std::launch::async, answer, std::move(*call)));
  }
}

ExpertSource connect_to_desk(int socket) {
  struct Calls {
    std::mutex sending;
    std::mutex mutex;
    std::uint64_t count = 0;
    std::map<std::uint64_t, std::promise<Dispatch>> waiting;
  };
  const auto calls = std::make_shared<Calls>();
  std::thread([calls, socket] {
    while (auto reply = receive_message<Dispatch>(socket)) {
      const std::scoped_lock lock(calls->mutex);
      calls->waiting.extract(reply->number).mapped().set_value(std::move(*reply));
    }
  }).detach();
  return [calls, socket](std::uint32_t layer, Batch batch) {
    std::unique_lock lock(calls->mutex);
    const auto number = ++calls->count;
    auto coming = calls->waiting[number].get_future();
    lock.unlock();
    {
      const std::scoped_lock turn(calls->sending);
      send_message(socket, Dispatch{.number = number, .layer = layer, .batch = std::move(batch)});
    }
    auto reply = coming.get();
    if (reply.error) throw std::runtime_error(*reply.error);
    return std::move(reply.batch);
  };
}

}  // namespace potluck
