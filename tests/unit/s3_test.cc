// The rules for S3's URLs and for the endpoints of its credentials. No test here connects.
#include <gtest/gtest.h>

#include "server/cache/shared/s3/addressing.h"
#include "server/cache/shared/s3/metadata_endpoints.h"

namespace kiln {
namespace {

TEST(BucketUrl, IsInTheHostAtAwsUnlessTheNameCannotBe) {
  const std::string aws = "https://s3.eu-west-1.amazonaws.com";
  for (const char* style : {"", "auto", "virtual"}) {
    EXPECT_EQ(bucket_url("kiln", aws, true, style), "https://kiln.s3.eu-west-1.amazonaws.com");
    for (const char* name : {"a.bc", "my_bucket", "Kiln", "ab", "kiln-"})
      EXPECT_EQ(bucket_url(name, aws, true, style), aws + "/" + name);
  }
  EXPECT_EQ(bucket_url("kiln", aws, true, "path"), aws + "/kiln");
}

TEST(BucketUrl, IsInTheHostElsewhereOnlyIfTheProfileSaysSo) {
  for (const char* style : {"", "auto", "path"})
    EXPECT_EQ(bucket_url("kiln", "https://s.example", false, style), "https://s.example/kiln");
  const auto hosted = [](const char* name, const char* endpoint) {
    return bucket_url(name, endpoint, false, "virtual");
  };
  EXPECT_EQ(hosted("kiln", "https://s.example"), "https://kiln.s.example");
  EXPECT_EQ(hosted("a.bc", "https://s.example"), "https://s.example/a.bc");
  EXPECT_EQ(hosted("a.bc", "http://s.example:9000/base"), "http://a.bc.s.example:9000/base");
  EXPECT_EQ(hosted("kiln", "https://192.0.2.1:9000"), "https://192.0.2.1:9000/kiln");
  EXPECT_EQ(hosted("kiln", "https://[::1]:9000"), "https://[::1]:9000/kiln");
  EXPECT_THROW(bucket_url("kiln", "https://s.example", false, "host"), std::runtime_error);
}

TEST(ContainerCredentialsUrl, ComesOnlyFromAVariable) {
  EXPECT_EQ(container_credentials_url("", ""), "");
  EXPECT_EQ(container_credentials_url("/v2/id", "https://s.example"), "http://169.254.170.2/v2/id");
  for (const char* relative : {"@s.example/", ".s.example/", "3/v1"})
    EXPECT_THROW(container_credentials_url(relative, ""), std::runtime_error) << relative;
}

TEST(ContainerCredentialsUrl, NeedsTlsUnlessItsHostIsLoopbackOrAnAgent) {
  for (const char* url :
       {"https://s.example/v1?id=a@b", "http://localhost:1/v1", "http://127.1.2.3", "http://[::1]/",
        "http://169.254.170.2/v2", "http://169.254.170.23/v1/credentials",
        "http://[fd00:ec2::23]/v1/credentials", "http://[FD00:EC2:0::23]:80"}) {
    EXPECT_EQ(container_credentials_url("", url), url);
  }
  for (const char* url :
       {"http://s.example/v1", "http://169.254.169.254/", "http://169.254.170.24/",
        "http://169.254.170.2.s.example/", "http://169.254.170.2@s.example/",
        "http://s.example?@127.0.0.1/", "http://localhost.s.example/", "http://[fd00:ec2::254]/",
        "file:///credentials", "127.0.0.1/v1", "http://"}) {
    EXPECT_THROW(container_credentials_url("", url), std::runtime_error) << url;
  }
}

TEST(InstanceMetadataUrl, FollowsAwssSettings) {
  EXPECT_EQ(instance_metadata_url("", ""), "http://169.254.169.254");
  EXPECT_EQ(instance_metadata_url("", "IPv6"), "http://[fd00:ec2::254]");
  EXPECT_EQ(instance_metadata_url("http://localhost:1/", "IPv6"), "http://localhost:1");
  EXPECT_THROW(instance_metadata_url("", "IPv5"), std::runtime_error);
  EXPECT_THROW(instance_metadata_url("localhost:1", ""), std::runtime_error);
}

}  // namespace
}  // namespace kiln
