// Wraps gRPC's callback reactors in blocking reads and writes. Each reactor deletes itself some
// time after Finish.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "kiln/errors.h"
#include "server/support/requester.h"
#include "server/support/response_budget.h"

namespace kiln {

template <class Base>
class Reactor : public Base {
 public:
  // A peer that takes longer than `peer_timeout` to send or take a message has its call cancelled.
  Reactor(grpc::CallbackServerContext& context, Seconds peer_timeout, ResponseBudget& budget)
      : response_share(budget), context_(context), peer_timeout_(peer_timeout) {}

  void OnCancel() override { cancelled = true; }
  void OnDone() override { delete this; }

  std::atomic<bool> cancelled = false;
  Requester requester;
  ResponseBudget::Share response_share;

 protected:
  Seconds peer_timeout() const { return peer_timeout_; }
  // Cancels the call. This does not wait for the read or write that timed out, since gRPC cannot
  // end a write while the socket is full. The reactor lives until that operation has ended.
  void cancel() {
    cancelled = true;
    context_.TryCancel();
  }

 private:
  grpc::CallbackServerContext& context_;
  const Seconds peer_timeout_;
};

// Lets a thread wait for one read or write to complete.
class Completion {
 public:
  void signal(bool ok) {
    const MutexLock lock(mutex_);
    result_ = ok;
    done_.notify_one();
  }

  // Returns whether the operation succeeded, or nothing if it has not ended within `timeout`.
  std::optional<bool> wait(Seconds timeout) {
    MutexLock lock(mutex_);
    for (const auto deadline = Clock::now() + timeout; !result_;) {
      if (!done_.wait_until(lock, deadline)) break;
    }
    return std::exchange(result_, std::nullopt);
  }

 private:
  Mutex mutex_;
  CondVar done_;
  std::optional<bool> result_ KILN_GUARDED_BY(mutex_);
};

// Adds blocking reads to a reactor. Only one thread at a time may read.
template <class Message, class Base>
class Reads : public Base {
 public:
  using Base::Base;

  // Waits up to `timeout`, and returns whether `read` would then return at once. A timeout here
  // does not cancel the call.
  bool await_message(Seconds timeout) {
    if (!std::exchange(is_reading_, true)) this->StartRead(&next_);
    if (!has_next_) has_next_ = read_.wait(timeout);
    return has_next_.has_value();
  }

  // Reads the next message. Returns false once the peer has finished, disconnected or timed out.
  bool read(Message& message) {
    if (!await_message(this->peer_timeout())) {
      this->cancel();
      has_next_ = false;
    }
    if (has_next_ != true) return false;
    message = std::exchange(next_, {});
    has_next_.reset();
    is_reading_ = false;
    return true;
  }

  void OnReadDone(bool ok) override { read_.signal(ok); }

 private:
  Completion read_;
  Message next_;
  bool is_reading_ = false;
  // Whether the pending read succeeded, or empty until that read has ended. Once false, it stays
  // false.
  std::optional<bool> has_next_;
};

// Adds blocking writes to a reactor. Any thread may write.
template <class Base>
class Writes : public Base {
 public:
  using Base::Base;

  // Throws a ServiceError if the peer has gone or timed out.
  template <class Message>
  void write(const Message& message) {
    // gRPC shows no progress within a message, so a large one gets the time of a slow network.
    constexpr double kSlowestBytesPerSecond = 256 * kKiB;
    const Seconds transfer(static_cast<double>(message.ByteSizeLong()) / kSlowestBytesPerSecond);
    const MutexLock one_at_a_time(writing_);
    if (!is_broken_) {
      this->StartWrite(&message);
      const std::optional<bool> written = written_.wait(this->peer_timeout() + transfer);
      if (written == true) return;
      if (!written) this->cancel();
      is_broken_ = true;
    }
    throw ServiceError(StatusCode::kCancelled,
                       "the caller has gone, or did not read within --file-timeout");
  }

  void OnWriteDone(bool ok) override { written_.signal(ok); }

 private:
  Mutex writing_;
  bool is_broken_ KILN_GUARDED_BY(writing_) = false;
  Completion written_;
};

}  // namespace kiln
