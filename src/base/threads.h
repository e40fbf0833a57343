// Loops over several threads, and a thread that runs tasks in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace potluck {

// Calls `body` once for each index below `count`, in no fixed order, and returns when all are done.
void parallel_for(std::size_t count, unsigned threads, const std::function<void(std::size_t)>& body);

// The destructor waits for the task under way, and drops those that have not begun.
class TaskThread {
 public:
  TaskThread();
  void post(std::move_only_function<void()> task);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::move_only_function<void()>> tasks_;
  std::jthread thread_;
};

}  // namespace potluck
