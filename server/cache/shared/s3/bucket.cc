#include "server/cache/shared/s3/bucket.h"

#include <random>

#include "common/base/digest.h"
#include "server/cache/shared/s3/addressing.h"
#include "server/cache/shared/s3/xml.h"
#include "server/cache/shared/transport.h"
#include "server/cache/shared/url.h"
#include "server/support/log.h"

namespace kiln {
namespace {

std::string s3_endpoint(const SharedOptions& options, const AwsProfile& profile) {
  return checked_endpoint(options.endpoint.empty() ? profile.endpoint("S3") : options.endpoint,
                          "S3", options.allow_plaintext);
}

std::string ca_file_for(const SharedOptions& options, const AwsProfile& profile,
                        const std::string& endpoint) {
  if (endpoint.starts_with("http://")) check_no_ca_is_given(options, "an http:// endpoint");
  if (!options.ca_file.empty()) return ca_file_or_systems(options.ca_file, "--remote-ca");
  return ca_file_or_systems(profile.setting("ca_bundle"),
                            "AWS_CA_BUNDLE or the profile's ca_bundle");
}

bool is_passing(long status) { return status >= 500 || status == 429 || status == 408; }

// Some services also answer 403 when a bucket is full or a clock is wrong, and those will pass.
bool is_denied(const HttpReply& reply) {
  const std::string error = error_in(reply);
  return (reply.status == 401 || reply.status == 403 || reply.status == 405) &&
         !contains(error, "Quota") && !contains(error, "Skewed") && !contains(error, "Expired");
}

void back_off(int attempt) {
  thread_local std::minstd_rand random{std::random_device()()};
  const int longest = 25 << attempt;
  std::this_thread::sleep_for(
      std::chrono::milliseconds(std::uniform_int_distribution(longest / 2, longest)(random)));
}

}  // namespace

Bucket::Bucket(const SharedOptions& options) : Bucket(options, AwsProfile(fs::current_path())) {}

// GuardedStore limits how long a request waits. The HTTP timeout limits how long the thread that
// GuardedStore abandons can run.
Bucket::Bucket(const SharedOptions& options, const AwsProfile& profile)
    : endpoint_(s3_endpoint(options, profile)),
      http_(ca_file_for(options, profile, endpoint_), std::max(options.timeout, Seconds(10))),
      credentials_(http_, profile, options) {
  const std::vector<std::string_view> parts = split(std::string_view(options.url).substr(5), '/');
  const auto is_plain = [](char c) { return is_identifier_char(c) || c == '-' || c == '.'; };
  if (parts.empty() || options.url.starts_with("s3:///") ||
      !std::ranges::all_of(parts[0], is_plain) || contains(options.url, "?") || has(parts, "..") ||
      has(parts, ".")) {
    throw std::runtime_error(
        "--remote-cache must look like s3://BUCKET[/PREFIX]; the service's URL goes in "
        "--remote-endpoint, and credentials in AWS's variables or files");
  }
  name_ = parts[0];
  for (size_t i = 1; i < parts.size(); ++i) prefix_.append(parts[i]).push_back('/');
  region_ = profile.region();
  url_ = bucket_url(name_, endpoint_.empty() ? "https://" + profile.host("S3") : endpoint_,
                    endpoint_.empty(), profile["s3.addressing_style"]);
}

std::string Bucket::address() const {
  return fmt::format("s3://{}/{} at {}", name_, prefix_, url_);
}

std::string Bucket::path_of(const std::string& key) const {
  return "/" + replace_all(percent_encoded(prefix_ + key), "%2F", "/");
}

HttpReply Bucket::exchange(HttpRequest request) {
  constexpr int kMaxAttempts = 4;
  request.url.insert(0, url_);
  request.signature_scope = fmt::format("aws:amz:{}:s3", region_);
  request.headers.push_back("x-amz-content-sha256: " + to_hex(sha256(request.body)));
  if (request.method == "PUT")
    request.headers.emplace_back("content-type: application/octet-stream");
  const size_t own_headers = request.headers.size();
  for (int attempt = 1;; ++attempt) {
    const AwsKey key = credentials_.get();
    request.key_id = key.id;
    request.secret = key.secret;
    request.headers.resize(own_headers);
    if (!key.session_token.empty())
      request.headers.push_back("x-amz-security-token: " + key.session_token);
    HttpReply reply = http_.send(request);
    const bool may_be_stale = reply.status == 400 || reply.status == 401 || reply.status == 403;
    if (attempt < kMaxAttempts && is_passing(reply.status)) {
      back_off(attempt - 1);
    } else if (attempt > 1 || !may_be_stale || !credentials_.refused(key)) {
      return reply;
    }
  }
}

std::string Bucket::hint_for(const HttpReply& reply) const {
  const std::string error = error_in(reply);
  if (reply.status == 301 || contains(error, "AuthorizationHeaderMalformed"))
    return "; the bucket may not be in " + region_ + " (AWS_REGION)";
  // Each service has its own code for this.
  for (const char* code : {"PathStyle", "InvalidPathAccess", "SecondLevelDomainForbidden"}) {
    if (contains(error, code)) {
      return "; the service wants the bucket in the host name: run `aws configure set "
             "s3.addressing_style virtual`";
    }
  }
  return "";
}

HttpReply Bucket::send(const HttpRequest& request) {
  HttpReply reply = exchange(request);
  if (reply.status / 100 == 2) return reply;
  const std::string error = error_in(reply);
  if (reply.status == 404 && !contains(error, "NoSuchBucket")) return reply;
  const std::string said = fmt::format("{} got {}{}", request.method, error, hint_for(reply));
  // A bucket that is full, or only to be read, must still be read.
  if (request.method == "GET") throw Unreachable(said);
  if (request.method == "PUT" && is_denied(reply)) throw WriteDenied(said);
  throw std::runtime_error(said);
}

std::vector<StoredFile> Bucket::list(const std::string& start, size_t most) {
  // This limit guards against a service whose listing never ends.
  constexpr int kMaxPages = 100000;
  constexpr size_t kLargestPage = 1000;
  std::vector<StoredFile> files;
  std::string token;
  for (int page = 0; page < kMaxPages && files.size() < most; ++page) {
    // In order of name, since libcurl before 8.3 signs a query as it is.
    const HttpReply reply =
        send({.url = fmt::format(
                  "/?{}list-type=2&max-keys={}&prefix={}",
                  token.empty() ? "" : "continuation-token=" + percent_encoded(token) + "&",
                  std::min(most, kLargestPage), percent_encoded(prefix_ + start))});
    const pugi::xml_document document = xml_of(reply);
    const pugi::xml_node result = document.child("ListBucketResult");
    if (!result) throw Unreachable("the reply to a listing is not S3's: " + error_in(reply));
    for (const pugi::xml_node object : result.children("Contents")) {
      std::string_view key = object.child_value("Key");
      if (!consume(key, prefix_) || !key.starts_with(start)) continue;
      files.push_back({std::string(key),
                       time_in(object.child_value("LastModified")).value_or(std::time(nullptr)),
                       object.child("Size").text().as_ullong()});
    }
    const std::string next = result.child_value("NextContinuationToken");
    if (!result.child("IsTruncated").text().as_bool() || next.empty() || next == token) break;
    token = next;
  }
  return files;
}

std::optional<std::string> Bucket::get(const std::string& key) {
  HttpReply reply = send({.url = path_of(key)});
  return reply.status == 404 ? std::nullopt : std::optional(std::move(reply.body));
}

std::optional<std::string> Bucket::get_start(const std::string& key, size_t bytes) {
  const HttpReply reply =
      send({.url = path_of(key), .headers = {fmt::format("range: bytes=0-{}", bytes - 1)}});
  return reply.status == 404 ? std::nullopt : std::optional(reply.body.substr(0, bytes));
}

void Bucket::put(const std::string& key, std::string_view bytes) {
  const HttpReply reply = send({.method = "PUT", .url = path_of(key), .body = bytes});
  if (reply.status == 404) throw std::runtime_error("PUT got " + error_in(reply));
  if (!reply.version.empty()) remove_old_versions(key);
}

// Deleting only the current version would make an older one current again.
void Bucket::remove(const std::string& key) {
  const std::string marker = send({.method = "DELETE", .url = path_of(key)}).version;
  if (marker.empty() || !remove_old_versions(key)) return;
  try_for_versions(
      {.method = "DELETE", .url = path_of(key) + "?versionId=" + percent_encoded(marker)});
}

std::optional<ObjectHead> Bucket::head(const std::string& key) {
  const HttpReply reply = send({.method = "HEAD", .url = path_of(key)});
  if (reply.status == 404) return std::nullopt;
  return ObjectHead{reply.modified, !reply.version.empty()};
}

std::optional<HttpReply> Bucket::try_for_versions(const HttpRequest& request) {
  constexpr std::time_t kPauseSeconds = 3600;
  if (std::time(nullptr) - versions_refused_at_ < kPauseSeconds) return std::nullopt;
  HttpReply reply = exchange(request);
  if (reply.status / 100 == 2) return reply;
  // Another replica may have deleted the version first. S3 gives 501 for what it does not
  // implement.
  const bool will_pass = reply.status == 404 || (is_passing(reply.status) && reply.status != 501);
  if (!will_pass && versions_refused_at_.exchange(std::time(nullptr)) == 0) {
    log::warn(
        "the bucket keeps old versions that this replica cannot delete; allow it "
        "s3:ListBucketVersions and s3:DeleteObjectVersion, or expire them with a lifecycle rule",
        {{"address", address()},
         {"reason", fmt::format("{} got {}", request.method, error_in(reply))}});
  }
  return std::nullopt;
}

bool Bucket::remove_old_versions(const std::string& key) {
  // This keeps a write within its time. The next write of the object deletes more.
  constexpr int kMaxVersions = 32;
  const std::optional<HttpReply> listing =
      try_for_versions({.url = fmt::format("/?max-keys={}&prefix={}&versions=", kMaxVersions,
                                           percent_encoded(prefix_ + key))});
  if (!listing) return false;
  const pugi::xml_document document = xml_of(*listing);
  const pugi::xml_node result = document.child("ListVersionsResult");
  // These are the Version and DeleteMarker elements. Longer keys have the same prefix.
  for (const pugi::xml_node version : result.children()) {
    const std::string id = version.child_value("VersionId");
    if (version.child_value("Key") != prefix_ + key || id.empty() ||
        version.child("IsLatest").text().as_bool(true)) {
      continue;
    }
    if (!try_for_versions(
            {.method = "DELETE", .url = path_of(key) + "?versionId=" + percent_encoded(id)})) {
      return false;
    }
  }
  return !result.empty() && !result.child("IsTruncated").text().as_bool();
}

}  // namespace kiln
