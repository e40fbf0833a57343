// Loops over several threads, and tasks that run in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "base/clock.h"

namespace potluck {

// Calls `body` once for each index below `count`, in no fixed order, and returns when all are done.
void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& body);

// Returns early when stopped.
void sleep_for(Duration duration, const std::stop_token& stop);

// Any thread may post.
class TaskQueue {
 public:
  void post(std::move_only_function<void()> task);

  // Runs one task, unless none comes in time.
  void run_next(Duration patience, const std::stop_token& stop);

 private:
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::move_only_function<void()>> tasks_;
};

// The destructor waits for the task under way, and drops those that have not begun.
class TaskThread {
 public:
  TaskThread();
  void post(std::move_only_function<void()> task) { queue_.post(std::move(task)); }

 private:
  TaskQueue queue_;
  std::jthread thread_;
};

}  // namespace potluck
