// The shared tier in Redis. "kiln:1:entries:<group>" is a hash from id to sealed entry,
// "kiln:1:chunk:<digest>" is a chunk, and "kiln:1:lease:<name>" holds the name of the replica that
// is compiling. "kiln:1:records-1" is a hash from a record's name to its text.
//
// Only plain commands are used, since many users may not run scripts. None of their races can give
// a wrong entry: at worst, two replicas compile the same thing. Each write also mends a key that
// has the wrong type or would never expire.
#include <atomic>

#include "common/base/mutex.h"
#include "common/base/text.h"
#include "server/cache/entry.h"
#include "server/cache/shared/redis_connection.h"

namespace kiln {
namespace {

using RedisReplies = std::vector<RedisReply>;

// No replica takes a longer lease, so a longer one is damage.
constexpr int64_t kLongestLeaseMilliseconds = 60000;

// It has no expiry, so a Redis with `volatile-lru` never evicts it.
constexpr std::string_view kRecordsKey = "kiln:1:records-1";

int64_t in_milliseconds(Seconds time) {
  return std::max<int64_t>(1, static_cast<int64_t>(std::min(time.count(), 1e12) * 1000));
}

std::string entries_key(std::string_view group_or_id) {
  return fmt::format("kiln:1:entries:{}", group_or_id.substr(0, 2 * kGroupBytes));
}

std::string chunk_key(const std::string& digest) { return "kiln:1:chunk:" + digest; }

std::string lease_key(const std::string& name) { return "kiln:1:lease:" + name; }

bool is_wrong_type(const RedisReply& reply) { return reply.error.starts_with("WRONGTYPE"); }

void require_success(const RedisReply& reply) {
  if (!reply.error.empty()) throw std::runtime_error(reply.error);
}

// The error is from an ACL, from a replica of Redis, or for a command that was disabled.
bool is_denial(const RedisReply& reply) {
  return reply.error.starts_with("NOPERM") || reply.error.starts_with("READONLY") ||
         reply.error.starts_with("ERR unknown command");
}

// Takes the replies to PTTL and to MGET for a lease's key.
bool is_anothers_lease(const RedisReply& left, const RedisReply& held, const std::string& holder) {
  require_success(left);
  require_success(held);
  return left.number >= 0 && left.number <= kLongestLeaseMilliseconds && !has(held.values, holder);
}

class RedisStore : public SharedStore {
 public:
  explicit RedisStore(const SharedOptions& options)
      : address_(options),
        max_age_(options.max_age.value_or(kDefaultRemoteMaxAge)),
        lease_(std::to_string(in_milliseconds(options.lease))) {}

  std::string address() const override {
    return fmt::format("redis{}://{}:{}", address_.tls ? "s" : "", address_.host, address_.port);
  }

  void ping() override { command({"PING"}); }

  std::vector<std::string> ids_in(const std::string& group) override {
    return command({"HKEYS", entries_key(group)}).values;
  }

  std::vector<std::string> ids_starting_with(const std::string& prefix) override {
    if (prefix.size() == 2 * kGroupBytes) return ids_in(prefix);
    std::vector<std::string> ids;
    std::string cursor = "0";
    do {
      std::vector<std::string> keys =
          command({"SCAN", cursor, "MATCH", entries_key(prefix) + "*", "COUNT", "5000"}).values;
      if (keys.empty()) throw std::runtime_error("a scan of its keys gave no cursor");
      cursor = keys.front();
      keys.erase(keys.begin());
      for (const std::string& key : keys) {
        for (std::string& id : command({"HKEYS", key}).values) ids.push_back(std::move(id));
      }
    } while (cursor != "0");
    return ids;
  }

  void erase(const std::string& id) override { command({"HDEL", entries_key(id), id}); }

  std::vector<std::string> get(const std::vector<std::string>& ids) override {
    const std::string key = entries_key(ids.at(0));
    RedisCommand arguments = {"HMGET", key};
    arguments.insert(arguments.end(), ids.begin(), ids.end());
    return command(arguments).values;
  }

  void put(const std::string& id, const std::string& sealed) override {
    const std::string key = entries_key(id);
    const RedisReplies found = write({{"HKEYS", key}, {"PTTL", key}});
    const std::vector<std::string>& ids = found[0].values;
    const std::string expiry = expiry_after(found[1]);
    std::vector<RedisCommand> commands;
    if (is_wrong_type(found[0])) commands.push_back({"DEL", key});
    for (size_t i = 0; i + kMaxInGroup <= ids.size(); ++i)
      commands.push_back({"HDEL", key, ids[i]});
    commands.push_back({"HSET", key, id, sealed});
    commands.push_back({"PEXPIRE", key, expiry});
    for (const RedisReply& reply : write(commands)) require_success(reply);
  }

  std::optional<std::string> get_chunk(const std::string& digest) override {
    // Unlike GET, this takes a key of the wrong type for a missing one.
    std::vector<std::string> found = command({"MGET", chunk_key(digest)}).values;
    if (found.empty()) return std::nullopt;
    return std::move(found[0]);
  }

  void put_chunk(const std::string& digest, const std::string& bytes) override {
    const std::string key = chunk_key(digest);
    require_success(write({{"SET", key, bytes, "PX", expiry_after(write({{"PTTL", key}})[0])}})[0]);
  }

  bool touch(const std::string& id) override {
    const std::string key = entries_key(id);
    const RedisReplies found = write({{"HEXISTS", key, id}, {"PTTL", key}});
    return found[0].number == 1 && put_off_expiry(key, found[1]);
  }

  bool touch_chunk(const std::string& digest) override {
    const std::string key = chunk_key(digest);
    return put_off_expiry(key, write({{"PTTL", key}})[0]);
  }

  void set_max_age(Seconds max_age) override { max_age_ = max_age; }

  std::vector<std::string> record_names() override {
    std::vector<std::string> names_and_texts = command({"HGETALL", kRecordsKey}).values;
    std::vector<std::string> names;
    for (size_t i = 0; i < names_and_texts.size(); i += 2)
      names.push_back(std::move(names_and_texts[i]));
    return names;
  }

  std::string get_record(const std::string& name) override {
    return join(command({"HMGET", kRecordsKey, name}).values, "");
  }

  void put_record(const std::string& name, const std::string& text) override {
    require_success(write({{"HSET", kRecordsKey, name, text}})[0]);
  }

  void erase_record(const std::string& name) override { command({"HDEL", kRecordsKey, name}); }

  bool is_leased_to_another(const std::string& name, const std::string& holder) override {
    const std::string key = lease_key(name);
    const RedisReplies found = pipeline({{"PTTL", key}, {"MGET", key}});
    return is_anothers_lease(found[0], found[1], holder);
  }

  std::string holder_of(const std::string& name) override {
    const std::vector<std::string> found = command({"MGET", lease_key(name)}).values;
    return found.empty() ? "" : found[0];
  }

  bool lease(const std::string& name, const std::string& holder) override {
    const std::string key = lease_key(name);
    const RedisReplies found =
        write({{"SET", key, holder, "NX", "PX", lease_}, {"PTTL", key}, {"MGET", key}});
    if (!found[0].values.empty()) return true;
    if (is_anothers_lease(found[1], found[2], holder)) return false;
    // The lease has just ended, and other replicas that wait for it may have seen that too.
    constexpr int64_t kNoKey = -2;
    if (found[1].number == kNoKey)
      return !write({{"SET", key, holder, "NX", "PX", lease_}})[0].values.empty();
    write({{"SET", key, holder, "PX", lease_}});
    return true;
  }

  void release(const std::string& name, const std::string& holder) override {
    if (holder_of(name) == holder) command({"DEL", lease_key(name)});
  }

 private:
  // Takes the reply to PTTL. An expiry is never brought forward, since another daemon may have been
  // asked to keep the entry for longer.
  std::string expiry_after(const RedisReply& left) const {
    return std::to_string(std::max(left.number, in_milliseconds(max_age_)));
  }

  bool put_off_expiry(const std::string& key, const RedisReply& left) {
    return write({{"PEXPIRE", key, expiry_after(left)}})[0].number == 1;
  }

  RedisReply command(const RedisCommand& arguments) {
    RedisReplies replies = pipeline({arguments});
    require_success(replies[0]);
    return std::move(replies[0]);
  }

  // Runs commands that are part of a write. It throws for every error but that of a wrong type.
  RedisReplies write(const std::vector<RedisCommand>& commands) {
    RedisReplies replies = pipeline(commands);
    for (size_t i = 0; i < replies.size(); ++i) {
      // The rest of the error for an unknown command repeats its arguments.
      const std::string& error = replies[i].error;
      if (is_denial(replies[i])) {
        throw WriteDenied(
            fmt::format("{} got {}", commands[i][0], error.substr(0, error.find(", with args"))));
      }
      if (!is_wrong_type(replies[i])) require_success(replies[i]);
    }
    return replies;
  }

  RedisReplies pipeline(const std::vector<RedisCommand>& commands) {
    MutexLock lock(mutex_);
    if (!idle_.empty()) {
      RedisConnection connection = std::move(idle_.back());
      idle_.pop_back();
      lock.unlock();
      if (std::optional<RedisReplies> replies = try_run(std::move(connection), commands))
        return std::move(*replies);
      // The server may have closed idle connections, or restarted.
      lock.lock();
      idle_.clear();
    }
    lock.unlock();
    return run(RedisConnection(address_), commands);
  }

  std::optional<RedisReplies> try_run(RedisConnection connection,
                                      const std::vector<RedisCommand>& commands) {
    try {
      return run(std::move(connection), commands);
    } catch (const Unreachable&) {
      return std::nullopt;
    }
  }

  RedisReplies run(RedisConnection connection, const std::vector<RedisCommand>& commands) {
    constexpr size_t kMaxIdle = 16;
    RedisReplies replies = connection.pipeline(commands);
    const auto is_from_replica = [](const RedisReply& reply) {
      return reply.error.starts_with("READONLY");
    };
    const MutexLock lock(mutex_);
    if (std::ranges::any_of(replies, is_from_replica)) {
      // After a failover, a new connection may lead to the new primary.
      idle_.clear();
    } else if (idle_.size() < kMaxIdle) {
      idle_.push_back(std::move(connection));
    }
    return replies;
  }

  const RedisAddress address_;
  std::atomic<Seconds> max_age_;
  const std::string lease_;
  Mutex mutex_;
  std::vector<RedisConnection> idle_ KILN_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<SharedStore> make_redis_store(const SharedOptions& options) {
  return std::make_shared<RedisStore>(options);
}

}  // namespace kiln
