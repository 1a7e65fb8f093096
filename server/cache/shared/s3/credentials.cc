#include "server/cache/shared/s3/credentials.h"

#include <fcntl.h>
#include <google/protobuf/struct.pb.h>

#include "common/base/json.h"
#include "common/ipc/process.h"
#include "common/nvrtc/source_text.h"
#include "kiln/errors.h"
#include "server/cache/shared/s3/metadata_endpoints.h"
#include "server/cache/shared/s3/xml.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

// How often credentials with no expiry are read again, since their file may have been rewritten.
constexpr std::chrono::minutes kReadAgainAfter{5};
constexpr std::chrono::seconds kRetryAfter{5};

std::string trimmed_variable(const char* name) { return std::string(trim(environment(name))); }

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' '; });
}

// Throws Unreachable with the text `otherwise`, since the parser's own error may quote a secret.
google::protobuf::Struct parse_json_object(const std::string& text, const std::string& otherwise) {
  google::protobuf::Struct object;
  try {
    from_json(repair_text(text).value_or(text), object);
  } catch (const ServiceError&) {
    throw Unreachable(otherwise);
  }
  return object;
}

AwsKey key_in(google::protobuf::Struct object, const char* token_field) {
  auto& fields = *object.mutable_fields();
  return {fields["AccessKeyId"].string_value(), fields["SecretAccessKey"].string_value(),
          fields[token_field].string_value(), time_in(fields["Expiration"].string_value())};
}

std::string container_url() {
  return container_credentials_url(trimmed_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
                                   trimmed_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"));
}

// Returns the body of a success. `what` names the service for an error.
std::string ask_for_credentials(HttpClient& http, HttpRequest request, const std::string& what) {
  // A proxy would see the secrets, and would ask the metadata service of its own machine.
  request.may_use_proxy = request.url.starts_with("https://");
  HttpReply reply;
  try {
    reply = http.send(request);
  } catch (const Unreachable& problem) {
    throw Unreachable(fmt::format("{} gave no answer: {}", what, problem.what()));
  }
  if (reply.status != 200) throw Unreachable(fmt::format("{} answered {}", what, reply.status));
  return std::move(reply.body);
}

AwsKey run_process(const std::string& command) {
  // What it says of a failure may hold a secret.
  const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  const auto [status, output] =
      run_and_capture({{"timeout", "-s", "KILL", "30", "sh", "-c", command},
                       environment_without({}),
                       {{null.get(), STDIN_FILENO}, {null.get(), STDERR_FILENO}}},
                      STDOUT_FILENO);
  if (status != 0) throw Unreachable("credential_process ended with " + describe_exit(status));
  google::protobuf::Struct printed =
      parse_json_object(output, "credential_process printed no JSON");
  if ((*printed.mutable_fields())["Version"].number_value() != 1)
    throw Unreachable("credential_process printed no \"Version\": 1");
  return key_in(std::move(printed), "SessionToken");
}

}  // namespace

AwsCredentials::AwsCredentials(HttpClient& http, const AwsProfile& profile,
                               const SharedOptions& options)
    : http_(http),
      allow_plaintext_(options.allow_plaintext),
      use_instance_role_(options.use_instance_role) {
  // Only the source that will be used is checked.
  if (!trimmed_variable("AWS_ACCESS_KEY_ID").empty()) return;
  if (!profile.setting("web_identity_token_file").empty()) {
    sts_url(profile);
  } else if (profile["aws_access_key_id"].empty() && profile["credential_process"].empty() &&
             container_url().empty()) {
    instance_url(profile);
  }
}

std::string AwsCredentials::instance_url(const AwsProfile& profile) const {
  if (!use_instance_role_ || lower(trimmed_variable("AWS_EC2_METADATA_DISABLED")) == "true")
    return "";
  return instance_metadata_url(profile.setting("ec2_metadata_service_endpoint"),
                               profile.setting("ec2_metadata_service_endpoint_mode"));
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

AwsKey AwsCredentials::ask_container(const std::string& url, const AwsProfile& profile) {
  const std::string what = "the container's credential endpoint";
  // EKS replaces the token in this file from time to time.
  const std::string file = trimmed_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  const std::string token = file.empty()
                                ? trimmed_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")
                                : std::string(trim(read_text_file(profile.folder() / file)));
  if (has_control_character(token))
    throw Unreachable("the container's authorization token holds a line break");
  HttpRequest request{.url = url, .headers = {"accept: application/json"}};
  if (!token.empty()) request.headers.push_back("authorization: " + token);
  const std::string body = ask_for_credentials(http_, std::move(request), what);
  return key_in(parse_json_object(body, what + " gave no JSON"), "Token");
}

// This is IMDSv2. Version 1, which needs no token, is never tried.
AwsKey AwsCredentials::ask_instance(const std::string& url) {
  const std::string what = "the instance metadata service";
  const std::string token(
      trim(ask_for_credentials(http_,
                               {.method = "PUT",
                                .url = url + "/latest/api/token",
                                .headers = {"x-aws-ec2-metadata-token-ttl-seconds: 300"}},
                               what + ", which a container reaches only with a hop limit of 2,")));
  if (token.empty() || has_control_character(token)) throw Unreachable(what + " gave no token");
  HttpRequest request{.url = url + "/latest/meta-data/iam/security-credentials/",
                      .headers = {"x-aws-ec2-metadata-token: " + token}};
  const std::string role(
      trim(ask_for_credentials(http_, request, what + ", when asked for the instance's role,")));
  // IAM allows these characters in a role's name, and a path can hold them as they are.
  const auto is_allowed = [](char c) { return is_identifier_char(c) || has("+=,.@-", c); };
  if (role.empty() || has_control_character(role) || !std::ranges::all_of(role, is_allowed))
    throw Unreachable(what + " named no role");
  request.url += role;
  const std::string body = ask_for_credentials(http_, std::move(request), what);
  AwsKey key = key_in(parse_json_object(body, what + " gave no JSON"), "Token");
  // While the service cannot renew credentials, AWS goes on accepting those that it gave last.
  if (key.expiry <= std::time(nullptr)) key.expiry.reset();
  return key;
}

AwsKey AwsCredentials::look_up() {
  if (!trimmed_variable("AWS_ACCESS_KEY_ID").empty()) {
    return {trimmed_variable("AWS_ACCESS_KEY_ID"), trimmed_variable("AWS_SECRET_ACCESS_KEY"),
            trimmed_variable("AWS_SESSION_TOKEN")};
  }
  const AwsProfile profile(folder_);
  if (!profile.setting("web_identity_token_file").empty()) return assume_role(profile);
  if (!profile["role_arn"].empty() || !profile["sso_session"].empty() ||
      !profile["sso_start_url"].empty()) {
    throw Unreachable(
        "the AWS profile assumes a role or uses SSO, which Kiln cannot do itself; use another "
        "profile whose credential_process is `aws configure export-credentials --format process "
        "--profile NAME`, where NAME is this profile");
  }
  if (!profile["aws_access_key_id"].empty()) {
    return {profile["aws_access_key_id"], profile["aws_secret_access_key"],
            profile["aws_session_token"]};
  }
  if (!profile["credential_process"].empty()) return run_process(profile["credential_process"]);
  if (const std::string url = container_url(); !url.empty()) return ask_container(url, profile);
  if (const std::string url = instance_url(profile); !url.empty()) return ask_instance(url);
  throw Unreachable(fmt::format(
      "there are no AWS credentials in the variables or the shared files, and no web identity "
      "token or container endpoint; {}",
      use_instance_role_ ? "AWS_EC2_METADATA_DISABLED turns off the instance's role"
                         : "on EC2, --remote-instance-role uses the instance's role"));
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
