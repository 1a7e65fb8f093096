#include "server/cache/shared/s3/credentials.h"

#include <fcntl.h>
#include <google/protobuf/struct.pb.h>

#include "common/base/json.h"
#include "common/ipc/process.h"
#include "common/nvrtc/source_text.h"
#include "kiln/errors.h"
#include "server/cache/shared/s3/xml.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

// For those with no expiry, whose file may have been rewritten.
constexpr std::chrono::minutes kReadAgainAfter{5};
constexpr std::chrono::seconds kRetryAfter{5};

AwsKey run_process(const std::string& command) {
  // What it says of a failure may hold a secret.
  const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  const auto [status, output] =
      run_and_capture({{"timeout", "-s", "KILL", "30", "sh", "-c", command},
                       environment_without({}),
                       {{null.get(), STDIN_FILENO}, {null.get(), STDERR_FILENO}}},
                      STDOUT_FILENO);
  if (status != 0) throw Unreachable("credential_process ended with " + describe_exit(status));
  google::protobuf::Struct printed;
  try {
    from_json(repair_text(output).value_or(output), printed);
  } catch (const ServiceError&) {
    throw Unreachable("credential_process printed no JSON");
  }
  auto& fields = *printed.mutable_fields();
  if (fields["Version"].number_value() != 1)
    throw Unreachable("credential_process printed no \"Version\": 1");
  return {fields["AccessKeyId"].string_value(), fields["SecretAccessKey"].string_value(),
          fields["SessionToken"].string_value(), time_in(fields["Expiration"].string_value())};
}

}  // namespace

AwsCredentials::AwsCredentials(HttpClient& http, const AwsProfile& profile, bool allow_plaintext)
    : http_(http), allow_plaintext_(allow_plaintext) {
  const bool has_key = !trim(environment("AWS_ACCESS_KEY_ID")).empty();
  if (!has_key && !profile.setting("web_identity_token_file").empty()) sts_url(profile);
}

std::string AwsCredentials::sts_url(const AwsProfile& profile) const {
  const std::string endpoint = checked_endpoint(profile.endpoint("STS"), "STS", allow_plaintext_);
  return endpoint.empty() ? "https://" + profile.host("STS") : endpoint;
}

AwsKey AwsCredentials::assume_role(const AwsProfile& profile) {
  const std::string role = profile.setting("role_arn");
  if (role.empty()) throw Unreachable("a web identity token needs AWS_ROLE_ARN");
  const std::string session = profile.setting("role_session_name");
  const std::string token =
      read_text_file(profile.folder() / profile.setting("web_identity_token_file"));
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}"
      "&WebIdentityToken={}",
      percent_encoded(role), percent_encoded(session.empty() ? "kiln" : session),
      percent_encoded(trim(token)));
  const HttpReply reply = http_.send({.method = "POST", .url = sts_url(profile), .body = form});
  if (reply.status != 200)
    throw Unreachable("STS refused the web identity token: " + error_in(reply));
  const pugi::xml_document document = xml_of(reply);
  const pugi::xml_node given = document.select_node("//Credentials").node();
  return {given.child_value("AccessKeyId"), given.child_value("SecretAccessKey"),
          given.child_value("SessionToken"), time_in(given.child_value("Expiration"))};
}

AwsKey AwsCredentials::look_up() {
  const auto variable = [](const char* name) { return std::string(trim(environment(name))); };
  if (!variable("AWS_ACCESS_KEY_ID").empty()) {
    return {variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
            variable("AWS_SESSION_TOKEN")};
  }
  const AwsProfile profile(folder_);
  if (!profile.setting("web_identity_token_file").empty()) return assume_role(profile);
  if (!profile["role_arn"].empty() || !profile["sso_session"].empty() ||
      !profile["sso_start_url"].empty()) {
    throw Unreachable(
        "the AWS profile assumes a role or uses SSO; name it in another profile's "
        "credential_process, with `aws configure export-credentials --format process`");
  }
  if (!profile["aws_access_key_id"].empty()) {
    return {profile["aws_access_key_id"], profile["aws_secret_access_key"],
            profile["aws_session_token"]};
  }
  if (!profile["credential_process"].empty()) return run_process(profile["credential_process"]);
  throw Unreachable(
      "there are no AWS credentials in the variables or the shared files, and no web identity "
      "token");
}

AwsKey AwsCredentials::renew() {
  due_ = Clock::now() + kRetryAfter;
  AwsKey key;
  try {
    key = look_up();
  } catch (const std::runtime_error& problem) {
    throw Unreachable(std::string("cannot get credentials: ") + problem.what());
  }
  if (key.id.empty() || key.secret.empty())
    throw Unreachable("the AWS credentials lack the access key or its secret");
  // They go into headers.
  if (std::ranges::any_of(key.id + key.session_token, [](char c) { return c <= ' '; }))
    throw Unreachable("the AWS access key or session token holds a space or a line break");
  const Clock::time_point now = Clock::now();
  due_ = now + kReadAgainAfter;
  if (key.expiry)
    due_ = now + std::chrono::seconds(
                     std::clamp<std::time_t>((*key.expiry - std::time(nullptr)) / 2, 1, 86400));
  const MutexLock lock(mutex_);
  fetched_ = now;
  key_ = key;
  return key;
}

std::optional<AwsKey> AwsCredentials::valid() {
  const MutexLock lock(mutex_);
  return key_ && (!key_->expiry || *key_->expiry > std::time(nullptr)) ? key_ : std::nullopt;
}

AwsKey AwsCredentials::get() {
  if (std::optional<AwsKey> key = valid()) return std::move(*key);
  const MutexLock lock(renewing_);
  std::optional<AwsKey> key = valid();
  return key ? std::move(*key) : renew();
}

void AwsCredentials::renew_if_due() {
  const MutexLock lock(renewing_);
  if (Clock::now() >= due_) renew();
}

bool AwsCredentials::refused(const AwsKey& key) {
  const MutexLock lock(mutex_);
  if (!key_ || key_->id != key.id || key_->session_token != key.session_token) return true;
  // A caller that may only read is refused often, and new ones would not help.
  if (Clock::now() - fetched_ < kRetryAfter) return false;
  key_.reset();
  return true;
}

}  // namespace kiln
