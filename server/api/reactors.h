// gRPC's callback reactors, made usable from a thread that blocks. Each deletes itself some time
// after Finish.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/ipc/spin_wait.h"
#include "kiln/errors.h"

namespace kiln {

template <class Base>
class Reactor : public Base {
 public:
  void OnCancel() override { cancelled = true; }
  void OnDone() override { delete this; }

  std::atomic<bool> cancelled = false;
};

// The wait for one read or write. A peer that takes too long has its call cancelled.
class Completion {
 public:
  void signal(bool ok) {
    const MutexLock lock(mutex_);
    result_ = ok;
    done_.notify_one();
  }

  bool wait(grpc::CallbackServerContext& context, Seconds timeout) {
    spin_until(std::chrono::microseconds(500), [&] {
      const MutexLock lock(mutex_);
      return result_.has_value();
    });
    MutexLock lock(mutex_);
    for (const auto deadline = Clock::now() + timeout; !result_;) {
      if (done_.wait_until(lock, deadline) || result_) continue;
      lock.unlock();
      context.TryCancel();
      lock.lock();
      while (!result_) done_.wait(lock);
    }
    return *std::exchange(result_, std::nullopt);
  }

 private:
  Mutex mutex_;
  CondVar done_;
  std::optional<bool> result_ KILN_GUARDED_BY(mutex_);
};

constexpr Seconds kPatient = std::chrono::hours(24);

// One read at a time.
template <class Base>
class Reads : public Base {
 public:
  // False once the peer has finished or gone.
  template <class Message>
  bool read(grpc::CallbackServerContext& context, Message& message, Seconds timeout) {
    this->StartRead(&message);
    return read_.wait(context, timeout);
  }
  void OnReadDone(bool ok) override { read_.signal(ok); }

 private:
  Completion read_;
};

// Any thread may write.
template <class Base>
class Writes : public Base {
 public:
  template <class Message>
  void write(grpc::CallbackServerContext& context, const Message& message,
             Seconds timeout = kPatient) {
    const MutexLock one_at_a_time(writing_);
    this->StartWrite(&message);
    if (!written_.wait(context, timeout))
      throw ServiceError(StatusCode::kCancelled, "the caller has gone");
  }
  void OnWriteDone(bool ok) override { written_.signal(ok); }

 private:
  Mutex writing_;
  Completion written_;
};

}  // namespace kiln
