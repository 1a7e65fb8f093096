// The interface to the store in which a fleet keeps its sealed entries: Redis, S3 or a folder.
// Implementations are thread-safe, and may block or throw. GuardedStore protects requests from
// both.
#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/clock.h"

namespace kiln {

constexpr Seconds kDefaultRemoteMaxAge{30 * 86400};
constexpr uint64_t kDefaultRemoteBytes = uint64_t{10} << 30U;

struct SharedOptions {
  // redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], rediss://..., s3://BUCKET[/PREFIX] or file:///PATH.
  // If the URL is empty, there is no shared tier.
  std::string url;
  // The URL of the S3 service.
  std::string endpoint;
  std::string password_file;
  std::string ca_file;
  // A client certificate for Redis. With no key file, the key is in the certificate's file.
  std::string cert_file;
  std::string key_file;
  // Whether EC2's instance metadata service may be asked for S3's credentials.
  bool use_instance_role = false;
  // Whether a server beyond loopback may be reached without TLS.
  bool allow_plaintext = false;
  // The total time that one request may spend waiting for the tier.
  Seconds timeout{1};
  Seconds lease{5};
  // The limits that the operator asked for; limits.h says which limits are then in force. Entries
  // that no replica has read for `max_age` are removed.
  std::optional<Seconds> max_age;
  // The size limit applies to a folder or a bucket. Redis has its own maxmemory.
  std::optional<uint64_t> max_bytes;
  // True if the daemon chose this tier itself, to replace a cache file that could not be kept on a
  // network file system.
  bool is_automatic = false;
};

// Thrown when the store as a whole is out of reach, as opposed to refusing one command.
class Unreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Thrown when the store does not let this replica write, so a retry of the write is pointless.
class WriteDenied : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A file in a folder, or an object in a bucket.
struct StoredFile {
  std::string path;
  std::time_t used = 0;
  uint64_t bytes = 0;
  bool is_chunk = false;

  std::string name() const { return path.substr(path.rfind('/') + 1); }
};

// Groups, ids, digests and lease names are in hex.
class SharedStore {
 public:
  virtual ~SharedStore() = default;

  // Returns the store's address without any password, so it is safe to log.
  virtual std::string address() const = 0;
  virtual void ping() = 0;
  // Returns whether only this user can write to the store.
  virtual bool is_private() { return false; }
  // This is called often, from a background thread.
  virtual void renew_credentials() {}

  // Returns the ids in `group`, with the most recently used first if the store knows that order.
  virtual std::vector<std::string> ids_in(const std::string& group) = 0;
  // Returns the ids that start with a prefix of 4 to 32 digits, in any order. This may take much
  // longer than `ids_in`.
  virtual std::vector<std::string> ids_starting_with(const std::string& prefix) = 0;
  // Returns the sealed bytes of the entries that exist. `ids` must not be empty, and all the ids
  // must belong to one group.
  virtual std::vector<std::string> get(const std::vector<std::string>& ids) = 0;
  virtual void erase(const std::string& id) = 0;
  virtual void put(const std::string& id, const std::string& sealed) = 0;
  virtual std::optional<std::string> get_chunk(const std::string& digest) = 0;
  virtual void put_chunk(const std::string& digest, const std::string& bytes) = 0;
  // These two extend the expiry of an entry or a chunk. They return false if it does not exist.
  virtual bool touch(const std::string& id) = 0;
  virtual bool touch_chunk(const std::string& digest) = 0;

  // Records are short texts about the tier as a whole, and they never expire. prune_log.h and
  // limits.h describe them. A record that is missing reads as "".
  virtual std::vector<std::string> record_names() = 0;
  virtual std::string get_record(const std::string& name) = 0;
  virtual void put_record(const std::string& name, const std::string& text) = 0;
  virtual void erase_record(const std::string& name) = 0;

  // Takes or renews the lease. Returns false if another holder has it. A store that does not
  // support leases always returns true.
  virtual bool lease(const std::string& /*name*/, const std::string& /*holder*/) { return true; }
  virtual bool is_leased_to_another(const std::string& /*name*/, const std::string& /*holder*/) {
    return false;
  }
  // Returns the holder of the lease, or "" if nobody holds it.
  virtual std::string holder_of(const std::string& /*name*/) { return ""; }
  virtual void release(const std::string& /*name*/, const std::string& /*holder*/) {}

  // A store either expires entries by itself, and implements `set_max_age`, or implements the three
  // methods after it, so that the daemon can remove old files.
  virtual void set_max_age(Seconds /*max_age*/) {}
  // Lists only the files whose whole path has the form that Kiln gives to an entry or a chunk.
  virtual std::vector<StoredFile> list_files() { return {}; }
  // Returns the first `bytes` of a listed file, or "" if it cannot be read.
  virtual std::string read_start(const StoredFile& /*file*/, size_t /*bytes*/) { return ""; }
  virtual void remove_file(const StoredFile& /*file*/) {}
};

// These functions create a store without connecting to it. They throw std::runtime_error for
// invalid or unsafe options.
std::shared_ptr<SharedStore> make_redis_store(const SharedOptions& options);
std::shared_ptr<SharedStore> make_s3_store(const SharedOptions& options);
std::shared_ptr<SharedStore> make_folder_store(const SharedOptions& options);

}  // namespace kiln
