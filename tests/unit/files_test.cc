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
  static struct stat old_file() {
    struct stat status {};
    status.st_ino = 7;
    status.st_ctim.tv_sec = status.st_mtim.tv_sec = 1000;
    return status;
  }
  const std::string digest_ = sha256("x");
};

TEST_F(Digests, AreRememberedOnlyForTheSameInodeSizeAndTimes) {
  DigestCache cache;
  cache.remember(old_file(), digest_);
  EXPECT_EQ(cache.find(old_file()), digest_);
  std::array changed = {old_file(), old_file(), old_file(), old_file()};
  ++changed[0].st_ino;
  ++changed[1].st_size;
  ++changed[2].st_mtim.tv_nsec;
  ++changed[3].st_ctim.tv_nsec;
  for (const struct stat& status : changed) EXPECT_EQ(cache.find(status), std::nullopt);
}

TEST_F(Digests, AFileThatJustChangedIsHashedAgain) {
  struct stat status = old_file();
  status.st_ctim.tv_sec = std::time(nullptr);
  DigestCache cache;
  cache.remember(status, digest_);
  EXPECT_EQ(cache.find(status), std::nullopt);
}

TEST_F(Digests, OutliveTheProcessUnlessTheirStoreIsDamaged) {
  const fs::path store = folder() / "digests";
  DigestCache first(store);
  first.remember(old_file(), digest_);
  first.save();
  EXPECT_EQ(DigestCache(store).find(old_file()), digest_);
  std::string bytes = read_file(store);
  bytes.back() ^= 1;
  write_file(store, bytes);
  EXPECT_EQ(DigestCache(store).find(old_file()), std::nullopt);
}

}  // namespace
}  // namespace kiln
