#include <fcntl.h>

#include "tests/unit/support.h"

namespace kiln {
namespace {

class Roots : public InFolder {
 protected:
  v1::FileState state_of(const std::string& name) {
    v1::FileQuery query;
    query.add_paths(folder().string() + "/" + name);
    query.set_want_content(true);
    return LocalFiles({folder() / "root", folder() / ".venv/include"}, digests_)
        .answer(query)
        .files(0);
  }

 private:
  DigestCache digests_;
};

TEST_F(Roots, FilesUnderARootAreSent) {
  write("root/sub/a.h", "a");
  write(".venv/include/b.h", "b");
  fs::create_symlink("sub/a.h", folder() / "root/link.h");
  for (const char* name : {"root/sub/a.h", "root/sub/../sub/./a.h", "root//sub/a.h", "root/link.h",
                           ".venv/../root/sub/a.h"}) {
    EXPECT_EQ(state_of(name).content(), "a") << name;
    EXPECT_EQ(state_of(name).identity(), state_of("root/sub/a.h").identity());
  }
  EXPECT_EQ(state_of(".venv/include/b.h").content(), "b");
}

TEST_F(Roots, WhatIsNoRegularFileIsAbsent) {
  write("root/sub/a.h", "a");
  ASSERT_EQ(::mkfifo((folder() / "root/pipe.h").c_str(), 0600), 0);
  for (const char* name :
       {"root/no.h", "root/sub", "root/pipe.h", "root/no/../sub/a.h", "root/sub/a.h/../a.h"}) {
    EXPECT_EQ(state_of(name).kind(), v1::FileState::ABSENT) << name;
  }
}

TEST_F(Roots, NothingOutsideIsSentOrEvenSaidToBeAbsent) {
  for (const char* name : {"secret", "root2/a.h", "root/.env", "root/.git/config"})
    write(name, "secret");
  fs::create_symlink("../secret", folder() / "root/out.h");
  fs::create_symlink(".env", folder() / "root/dot.h");
  fs::create_directory_symlink("..", folder() / "root/up");
  for (const char* name :
       {"secret", "missing", "root2/a.h", "root/../secret", "root/.env", "root/.missing",
        "root/.git/config", "root/out.h", "root/dot.h", "root/up/secret"}) {
    const v1::FileState state = state_of(name);
    EXPECT_EQ(state.kind(), v1::FileState::OUTSIDE_ROOTS) << name;
    EXPECT_EQ(state.content() + state.sha256(), "");
  }
}

class Digests : public InFolder {
 protected:
  // A file that was installed long ago.
  void SetUp() override {
    const Fd opened(::open(old_file_.path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!make_stamp_reliable(opened.get(), old_file_.status))
      GTEST_SKIP() << "no stamp is trusted on this file system";
  }

  const ResolvedPath old_file_ = Resolver().resolve("/bin/sh");
  const std::string digest_ = sha256(read_file(old_file_.path));
};

TEST_F(Digests, AreRememberedOnlyForTheSameMountInodeSizeAndTimes) {
  DigestCache cache;
  EXPECT_EQ(cache.digest(old_file_, UINT64_MAX).sha256, digest_);
  EXPECT_EQ(cache.find(old_file_.status), digest_);
  std::vector changed(5, old_file_.status);
  ++changed[0].mount;
  ++changed[1].inode;
  ++changed[2].size;
  ++changed[3].modified_nanoseconds;
  ++changed[4].changed_nanoseconds;
  for (const FileStatus& status : changed) EXPECT_EQ(cache.find(status), std::nullopt);
}

TEST_F(Digests, AFileThatJustChangedIsNotTrusted) {
  const Fd opened(::open(old_file_.path.c_str(), O_RDONLY | O_CLOEXEC));
  FileStatus status = old_file_.status;
  status.changed_seconds = std::time(nullptr) + 60;
  EXPECT_FALSE(make_stamp_reliable(opened.get(), status));
}

TEST_F(Digests, AFixedTimeIsNotTrustedWithoutTheMountsNumber) {
  const Fd opened(::open(old_file_.path.c_str(), O_RDONLY | O_CLOEXEC));
  FileStatus status = old_file_.status;
  status.mount = 0;
  status.changed_nanoseconds = 0;
  if (fs::exists("/proc/sentry-meminfo")) GTEST_SKIP() << "a gVisor sandbox has one image";
  EXPECT_FALSE(make_stamp_reliable(opened.get(), status));
}

TEST_F(Digests, OutliveTheProcessUnlessTheirStoreIsDamaged) {
  const fs::path store = folder() / "digests";
  DigestCache first(store);
  first.digest(old_file_, UINT64_MAX);
  first.save();
  EXPECT_EQ(DigestCache(store).find(old_file_.status), digest_);
  std::string bytes = read_file(store);
  bytes.back() ^= 1;
  write_file(store, bytes);
  EXPECT_EQ(DigestCache(store).find(old_file_.status), std::nullopt);
}

}  // namespace
}  // namespace kiln
