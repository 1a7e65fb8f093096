// The shared tier in Redis. "kiln:1:entries:<group>" is a hash from id to sealed entry, and
// "kiln:1:lease:<name>" holds the name of the replica that is compiling.
#include "common/base/text.h"
#include "server/cache/entry.h"
#include "server/cache/shared/redis_connection.h"

namespace kiln {
namespace {

// Each script also mends a key that has the wrong type or would never expire.
constexpr std::string_view kPutScript = R"(
  if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then redis.call('DEL', KEYS[1]) end
  local ids = redis.call('HKEYS', KEYS[1])
  for i = 1, #ids + 1 - tonumber(ARGV[4]) do redis.call('HDEL', KEYS[1], ids[i]) end
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
  return redis.call('PEXPIRE', KEYS[1], ARGV[3]))";
constexpr std::string_view kLeaseScript = R"(
  local left = redis.call('PTTL', KEYS[1])
  if left >= 0 and left <= 60000 and redis.pcall('GET', KEYS[1]) ~= ARGV[1] then return 0 end
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
  return 1)";
constexpr std::string_view kReleaseScript = R"(
  if redis.pcall('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end)";

std::string milliseconds(Seconds time) {
  return std::to_string(std::max<int64_t>(1, static_cast<int64_t>(time.count() * 1000)));
}

std::string entries_key(std::string_view group_or_id) {
  return fmt::format("kiln:1:entries:{}", group_or_id.substr(0, 2 * kGroupBytes));
}

std::string lease_key(const std::string& name) { return "kiln:1:lease:" + name; }

class RedisStore : public SharedStore {
 public:
  explicit RedisStore(const SharedOptions& options)
      : address_(options),
        max_age_(milliseconds(options.max_age)),
        lease_(milliseconds(options.lease)) {}

  std::string address() const override {
    return fmt::format("redis{}://{}:{}", address_.tls ? "s" : "", address_.host, address_.port);
  }

  void ping() override { command({"PING"}); }

  std::vector<std::string> ids_in(const std::string& group) override {
    return command({"HKEYS", entries_key(group)}).values;
  }

  void erase(const std::string& id) override { command({"HDEL", entries_key(id), id}); }

  std::vector<std::string> get(const std::vector<std::string>& ids) override {
    const std::string key = entries_key(ids.at(0));
    std::vector<std::string_view> arguments = {"HMGET", key};
    arguments.insert(arguments.end(), ids.begin(), ids.end());
    std::vector<std::string> found = command(arguments).values;
    try {
      if (!found.empty()) command({"PEXPIRE", key, max_age_});
    } catch (const std::runtime_error&) {
      // A replica may be allowed to read only.
      return found;
    }
    return found;
  }

  void put(const std::string& id, const std::string& sealed) override {
    command({"EVAL", kPutScript, "1", entries_key(id), id, sealed, max_age_,
             std::to_string(kMostInGroup)});
  }

  bool lease(const std::string& name, const std::string& holder) override {
    return command({"EVAL", kLeaseScript, "1", lease_key(name), holder, lease_}).number == 1;
  }

  void release(const std::string& name, const std::string& holder) override {
    command({"EVAL", kReleaseScript, "1", lease_key(name), holder});
  }

 private:
  RedisReply command(const std::vector<std::string_view>& arguments) {
    std::unique_lock lock(mutex_);
    if (!idle_.empty()) {
      RedisConnection connection = std::move(idle_.back());
      idle_.pop_back();
      lock.unlock();
      try {
        return run(std::move(connection), arguments);
      } catch (const Unreachable&) {
        // The server may have closed idle connections, or restarted.
        lock.lock();
        idle_.clear();
      }
    }
    lock.unlock();
    return run(RedisConnection(address_), arguments);
  }

  RedisReply run(RedisConnection connection, const std::vector<std::string_view>& arguments) {
    constexpr size_t kMostIdle = 16;
    RedisReply reply = connection.command(arguments);
    const std::lock_guard lock(mutex_);
    if (idle_.size() < kMostIdle) idle_.push_back(std::move(connection));
    return reply;
  }

  const RedisAddress address_;
  const std::string max_age_;
  const std::string lease_;
  std::mutex mutex_;
  std::vector<RedisConnection> idle_;
};

}  // namespace

std::shared_ptr<SharedStore> make_redis_store(const SharedOptions& options) {
  return std::make_shared<RedisStore>(options);
}

}  // namespace kiln
