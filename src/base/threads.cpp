#include "base/threads.h"

#include <atomic>
#include <vector>

namespace potluck {

void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& body) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (auto index = next++; index < count; index = next++) body(index);
  };
  std::vector<std::jthread> others;
  for (std::size_t i = 1; i < threads && i < count; ++i) others.emplace_back(work);
  work();
}

void sleep_for(Duration duration, const std::stop_token& stop) { TaskQueue().run_next(duration, stop); }

void TaskQueue::post(std::move_only_function<void()> task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  wake_.notify_one();
}

void TaskQueue::run_next(Duration patience, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!wake_.wait_for(lock, stop, patience, [&] { return !tasks_.empty(); })) return;
  auto task = std::move(tasks_.front());
  tasks_.pop_front();
  lock.unlock();
  task();
}

TaskThread::TaskThread()
    : thread_([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) queue_.run_next(std::chrono::hours(1), stop);
      }) {}

}  // namespace potluck
