// Where a fleet keeps sealed entries. Implementations are thread-safe, and may block or throw;
// GuardedStore protects requests from both.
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
  // Empty means none.
  std::string url;
  // Of an S3 service.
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
  // For all that one request asks of the tier.
  Seconds timeout{1};
  Seconds lease{5};
  // The limits that the operator asked for; limits.h says which limits are then in force. Entries
  // that no replica has read for `max_age` are removed.
  std::optional<Seconds> max_age;
  // For a folder or a bucket. Redis has its own maxmemory.
  std::optional<uint64_t> max_bytes;
  // Nobody named this tier. It stands in for a cache file that could not be kept on a network.
  bool is_automatic = false;
};

// The store as a whole is out of reach, as opposed to refusing one command.
class Unreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The store does not let this replica add to it, so it is of no use to try the write again.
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

  // Safe to log: it holds no password.
  virtual std::string address() const = 0;
  virtual void ping() = 0;
  // Whether only this user can write to it.
  virtual bool is_private() { return false; }
  // Called often, and away from any request.
  virtual void renew_credentials() {}

  // The most recently used first, where the store knows that.
  virtual std::vector<std::string> ids_in(const std::string& group) = 0;
  // As `ids_in`, for a prefix of 4 to 32 digits and in any order. It may take much longer.
  virtual std::vector<std::string> ids_starting_with(const std::string& prefix) = 0;
  // The sealed entries of those that are there. The ids are of one group, and there is at least
  // one.
  virtual std::vector<std::string> get(const std::vector<std::string>& ids) = 0;
  virtual void erase(const std::string& id) = 0;
  virtual void put(const std::string& id, const std::string& sealed) = 0;
  virtual std::optional<std::string> get_chunk(const std::string& digest) = 0;
  virtual void put_chunk(const std::string& digest, const std::string& bytes) = 0;
  // Each puts off its expiry, and returns false if it is not there.
  virtual bool touch(const std::string& id) = 0;
  virtual bool touch_chunk(const std::string& digest) = 0;

  // Records are short texts about the tier as a whole, and they never expire. prune_log.h and
  // limits.h describe them. A record that is missing reads as "".
  virtual std::vector<std::string> record_names() = 0;
  virtual std::string get_record(const std::string& name) = 0;
  virtual void put_record(const std::string& name, const std::string& text) = 0;
  virtual void erase_record(const std::string& name) = 0;

  // Takes or renews the lease, unless another holder has it. A store with no leases grants all.
  virtual bool lease(const std::string& /*name*/, const std::string& /*holder*/) { return true; }
  virtual bool is_leased_to_another(const std::string& /*name*/, const std::string& /*holder*/) {
    return false;
  }
  // Empty if nobody holds it.
  virtual std::string holder_of(const std::string& /*name*/) { return ""; }
  virtual void release(const std::string& /*name*/, const std::string& /*holder*/) {}

  // A store either expires entries by itself, and is told the age, or it lists files for tidying.
  virtual void set_max_age(Seconds /*max_age*/) {}
  // Only files whose whole path is one that Kiln gives to an entry or a chunk.
  virtual std::vector<StoredFile> list_files() { return {}; }
  // The first `bytes` of a listed file, or "" if it cannot be read.
  virtual std::string read_start(const StoredFile& /*file*/, size_t /*bytes*/) { return ""; }
  virtual void remove_file(const StoredFile& /*file*/) {}
};

// None connects. All throw std::runtime_error for options that make no sense or are not safe.
std::shared_ptr<SharedStore> make_redis_store(const SharedOptions& options);
std::shared_ptr<SharedStore> make_s3_store(const SharedOptions& options);
std::shared_ptr<SharedStore> make_folder_store(const SharedOptions& options);

}  // namespace kiln
