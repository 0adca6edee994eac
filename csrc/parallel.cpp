#include "parallel.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace morphstore {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

class Workers {
 public:
  Workers(int32_t count, const Job& job) : count_(count), job_(job) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  ~Workers() {
    cancelled_ = true;
    for (std::thread& thread : threads_) thread.join();
  }

  void start() {
    threads_.emplace_back([this] { work(); });
  }

  // The results that came since the last call, after a short wait if there are none.
  std::vector<int32_t> collect() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kPollInterval, [this] { return !finished_.empty() || error_; });
    if (error_) std::rethrow_exception(error_);
    std::vector<int32_t> finished;
    finished.swap(finished_);
    return finished;
  }

 private:
  void work() {
    const Report report = [this](int32_t result) {
      const std::scoped_lock lock(mutex_);
      finished_.push_back(result);
      changed_.notify_one();
    };
    try {
      for (int32_t index = next_++; index < count_ && !cancelled_; index = next_++) {
        job_(index, report, cancelled_);
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      error_ = std::current_exception();
      changed_.notify_one();
    }
  }

  int32_t count_;
  const Job& job_;
  std::atomic<int32_t> next_{0};
  std::atomic<bool> cancelled_{false};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<int32_t> finished_;
  std::exception_ptr error_;
  std::vector<std::thread> threads_;
};

}  // namespace

void run_jobs(int32_t count, int32_t results, int32_t threads, const Job& job,
              const Monitor& monitor) {
  Workers workers(count, job);
  for (int32_t i = 0; i < std::min(count, std::max(threads, 1)); ++i) workers.start();
  for (int32_t done = 0; done < results;) {
    for (const int32_t result : workers.collect()) {
      ++done;
      if (monitor.finished) monitor.finished(result);
    }
    if (monitor.waiting) monitor.waiting();
  }
}

}  // namespace morphstore
