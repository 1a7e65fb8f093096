// The shared tier in Redis. "kiln:1:entries:<group>" is a hash from id to sealed entry,
// "kiln:1:chunk:<digest>" is a chunk, and "kiln:1:lease:<name>" holds the name of the replica that
// is compiling. "kiln:1:records-1" is a hash from a record's name to its text.
#include <atomic>

#include "common/base/mutex.h"
#include "common/base/text.h"
#include "server/cache/entry.h"
#include "server/cache/shared/redis_connection.h"

namespace kiln {
namespace {

// Each script also mends a key that has the wrong type or would never expire. No script brings an
// entry's expiry forward, since another daemon may have been asked to keep it for longer.
constexpr std::string_view kPutScript = R"(
  if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then redis.call('DEL', KEYS[1]) end
  local ids = redis.call('HKEYS', KEYS[1])
  for i = 1, #ids + 1 - tonumber(ARGV[4]) do redis.call('HDEL', KEYS[1], ids[i]) end
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
  if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[3]) then redis.call('PEXPIRE', KEYS[1], ARGV[3]) end)";
constexpr std::string_view kPutChunkScript = R"(
  local left = redis.call('PTTL', KEYS[1])
  redis.call('SET', KEYS[1], ARGV[1], 'PX', string.format('%.0f', math.max(left, tonumber(ARGV[2])))))";
// ARGV[2] is the id of an entry. A chunk has none.
constexpr std::string_view kTouchScript = R"(
  if ARGV[2] and redis.pcall('HEXISTS', KEYS[1], ARGV[2]) ~= 1 then return 0 end
  if redis.call('PTTL', KEYS[1]) >= tonumber(ARGV[1]) then return redis.call('TOUCH', KEYS[1]) end
  return redis.call('PEXPIRE', KEYS[1], ARGV[1]))";
constexpr std::string_view kLeaseScript = R"(
  local left = redis.call('PTTL', KEYS[1])
  if left >= 0 and left <= 60000 and redis.pcall('GET', KEYS[1]) ~= ARGV[1] then return 0 end
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
  return 1)";
constexpr std::string_view kIsLeasedScript = R"(
  local left = redis.call('PTTL', KEYS[1])
  return left >= 0 and left <= 60000 and redis.pcall('GET', KEYS[1]) ~= ARGV[1])";
constexpr std::string_view kReleaseScript = R"(
  if redis.pcall('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end)";
// One step of a scan, as a flat list: the keys, and then the cursor for the next step.
constexpr std::string_view kScanScript = R"(
  local reply = redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 5000)
  table.insert(reply[2], reply[1])
  return reply[2])";

// It has no expiry, so a Redis with `volatile-lru` never evicts it.
constexpr std::string_view kRecordsKey = "kiln:1:records-1";

std::string milliseconds(Seconds time) {
  return std::to_string(
      std::max<int64_t>(1, static_cast<int64_t>(std::min(time.count(), 1e12) * 1000)));
}

std::string entries_key(std::string_view group_or_id) {
  return fmt::format("kiln:1:entries:{}", group_or_id.substr(0, 2 * kGroupBytes));
}

std::string chunk_key(const std::string& digest) { return "kiln:1:chunk:" + digest; }

std::string lease_key(const std::string& name) { return "kiln:1:lease:" + name; }

class RedisStore : public SharedStore {
 public:
  explicit RedisStore(const SharedOptions& options)
      : address_(options),
        max_age_(options.max_age.value_or(kDefaultRemoteMaxAge)),
        lease_(milliseconds(options.lease)) {}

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
          command({"EVAL", kScanScript, "0", cursor, entries_key(prefix) + "*"}).values;
      if (keys.empty()) throw std::runtime_error("a scan of its keys gave no cursor");
      cursor = keys.back();
      keys.pop_back();
      for (const std::string& key : keys) {
        for (std::string& id : command({"HKEYS", key}).values) ids.push_back(std::move(id));
      }
    } while (cursor != "0");
    return ids;
  }

  void erase(const std::string& id) override { command({"HDEL", entries_key(id), id}); }

  std::vector<std::string> get(const std::vector<std::string>& ids) override {
    const std::string key = entries_key(ids.at(0));
    std::vector<std::string_view> arguments = {"HMGET", key};
    arguments.insert(arguments.end(), ids.begin(), ids.end());
    return command(arguments).values;
  }

  void put(const std::string& id, const std::string& sealed) override {
    command({"EVAL", kPutScript, "1", entries_key(id), id, sealed, milliseconds(max_age_),
             std::to_string(kMaxInGroup)});
  }

  std::optional<std::string> get_chunk(const std::string& digest) override {
    // Unlike GET, this takes a key of the wrong type for a missing one.
    std::vector<std::string> found = command({"MGET", chunk_key(digest)}).values;
    if (found.empty()) return std::nullopt;
    return std::move(found[0]);
  }

  void put_chunk(const std::string& digest, const std::string& bytes) override {
    command({"EVAL", kPutChunkScript, "1", chunk_key(digest), bytes, milliseconds(max_age_)});
  }

  bool touch(const std::string& id) override {
    return command({"EVAL", kTouchScript, "1", entries_key(id), milliseconds(max_age_), id})
               .number == 1;
  }

  bool touch_chunk(const std::string& digest) override {
    return command({"EVAL", kTouchScript, "1", chunk_key(digest), milliseconds(max_age_)}).number ==
           1;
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
    command({"HSET", kRecordsKey, name, text});
  }

  void erase_record(const std::string& name) override { command({"HDEL", kRecordsKey, name}); }

  bool is_leased_to_another(const std::string& name, const std::string& holder) override {
    return command({"EVAL", kIsLeasedScript, "1", lease_key(name), holder}).number == 1;
  }

  std::string holder_of(const std::string& name) override {
    const std::vector<std::string> found = command({"MGET", lease_key(name)}).values;
    return found.empty() ? "" : found[0];
  }

  bool lease(const std::string& name, const std::string& holder) override {
    return command({"EVAL", kLeaseScript, "1", lease_key(name), holder, lease_}).number == 1;
  }

  void release(const std::string& name, const std::string& holder) override {
    command({"EVAL", kReleaseScript, "1", lease_key(name), holder});
  }

 private:
  RedisReply command(const std::vector<std::string_view>& arguments) {
    MutexLock lock(mutex_);
    if (!idle_.empty()) {
      RedisConnection connection = std::move(idle_.back());
      idle_.pop_back();
      lock.unlock();
      if (std::optional<RedisReply> reply = try_run(std::move(connection), arguments))
        return std::move(*reply);
      // The server may have closed idle connections, or restarted.
      lock.lock();
      idle_.clear();
    }
    lock.unlock();
    return run(RedisConnection(address_), arguments);
  }

  std::optional<RedisReply> try_run(RedisConnection connection,
                                    const std::vector<std::string_view>& arguments) {
    try {
      return run(std::move(connection), arguments);
    } catch (const Unreachable&) {
      return std::nullopt;
    }
  }

  RedisReply run(RedisConnection connection, const std::vector<std::string_view>& arguments) {
    constexpr size_t kMaxIdle = 16;
    RedisReply reply = connection.command(arguments);
    const MutexLock lock(mutex_);
    if (idle_.size() < kMaxIdle) idle_.push_back(std::move(connection));
    return reply;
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
