#include <random>

#include "kiln/launch.h"
#include "server/cache/shared/limits.h"
#include "server/cache/shared/redis_connection.h"
#include "server/core/results.h"
#include "tests/unit/support.h"

namespace kiln {
namespace {

// Its bytes are random, so that they do not compress.
SealedEntry entry_numbered(unsigned number, size_t bytes = 10000, Manifest manifest = {}) {
  std::mt19937 random(number);
  Outcome outcome{.target = "sm_80", .manifest = std::move(manifest)};
  std::generate_n(std::back_inserter(outcome.outputs["object"]), bytes, random);
  return seal(sha256(std::to_string(number)), std::move(outcome));
}

TEST(SealedEntry, IsCompressed) {
  EXPECT_LT(seal(sha256(""), {.outputs = {{"a", std::string(100000, 'x')}}}).bytes.size(), 1000U);
}

TEST(SealedEntry, NoFlippedByteOrCutGoesUnnoticed) {
  const SealedEntry sealed = entry_numbered(1, 300, {{"a.h", sha256("a"), 0}});
  ASSERT_EQ(unseal(sealed.bytes).entry->outcome.outputs, sealed.entry->outcome.outputs);
  ASSERT_EQ(unseal(sealed.bytes).entry->outcome.manifest, sealed.entry->outcome.manifest);
  for (size_t at = 0; at < sealed.bytes.size(); ++at) {
    std::string flipped = sealed.bytes;
    flipped[at] ^= 0x10;
    EXPECT_EQ(unseal(flipped).entry, nullptr) << at;
    EXPECT_EQ(unseal(sealed.bytes.substr(0, at)).entry, nullptr) << at;
  }
}

TEST(SealedEntry, HasItsLargeOutputsApartAndVerifiesEachChunk) {
  const SealedEntry whole = entry_numbered(1, 2 * kMiB + 1);
  EXPECT_LT(whole.bytes.size(), 1000U);
  ASSERT_EQ(whole.chunks.size(), 3U);
  const auto load = [&](const std::function<std::optional<std::string>(std::string)>& last) {
    SealedEntry sealed = unseal(whole.bytes);
    const Loaded loaded = load_chunks(sealed, [&](const std::string& digest) {
      const auto chunk = std::ranges::find(whole.chunks, digest, &Chunk::digest);
      return chunk + 1 == whole.chunks.end() ? last(chunk->bytes) : chunk->bytes;
    });
    EXPECT_EQ(sealed.entry->outcome.outputs == whole.entry->outcome.outputs,
              loaded == Loaded::kWhole);
    return loaded;
  };
  EXPECT_EQ(load([](const std::string& bytes) { return bytes; }), Loaded::kWhole);
  EXPECT_EQ(load([](const std::string&) { return std::nullopt; }), Loaded::kMissing);
  EXPECT_EQ(load([&](const std::string&) { return whole.chunks[0].bytes; }), Loaded::kDamaged);
}

TEST(SealedEntry, KeepsACubinThatCannotBeReadAndItsLaunchesAreNotChecked) {
  const SealedEntry sealed = unseal(
      seal(sha256(""), {.target = "sm_80", .outputs = {{kCubinOutput, "of the future"}}}).bytes);
  const v1::Artifact artifact = artifact_of(*sealed.entry, false);
  EXPECT_EQ(artifact.binary(), "of the future");
  const v1::Verdict verdict = validate_launch(artifact, {}, device_named("a100"));
  EXPECT_EQ(verdict.status(), v1::Verdict::NOT_CHECKED);
  EXPECT_THAT(verdict.not_checked(0), testing::HasSubstr("ELF"));
}

using RedisCa = InFolder;

TEST_F(RedisCa, IsFoundFromAnyWorkingDirectory) {
  const fs::path file = write("ca.pem", "-----BEGIN CERTIFICATE-----");
  const RedisAddress address({.url = "rediss://host", .ca_file = fs::relative(file)});
  EXPECT_TRUE(fs::path(address.ca_file).is_absolute() && fs::equivalent(address.ca_file, file));
}

TEST(RedisAddress, TakesWhatReleasesHaveTaken) {
  const RedisAddress full({.url = "redis://me:p@ss/#%41@[::1]:7000/2"});
  EXPECT_EQ(std::tie(full.user, full.password, full.host, full.port, full.database),
            std::tuple("me", "p@ss/#A", "::1", 7000, "2"));
  const RedisAddress bare({.url = "redis://word@my_host/", .allow_plaintext = true});
  EXPECT_EQ(std::tie(bare.user, bare.password, bare.host, bare.port, bare.database),
            std::tuple("", "word", "my_host", 6379, ""));
  for (const char* url :
       {"redis://", "redis://h:0", "redis://h:65536", "redis://h/x", "redis://h/1?a"})
    EXPECT_THROW(RedisAddress({.url = url, .allow_plaintext = true}), std::runtime_error) << url;
}

class Disk : public InFolder {
 protected:
  fs::path file() const { return folder() / "cache.db"; }
  Counters counters_;
};

TEST_F(Disk, EvictsTheLeastRecentlyUsed) {
  DiskTier disk(file(), 200000, true, counters_);
  const std::string favourite = entry_numbered(0).entry->id;
  for (unsigned number = 0; number < 100; ++number) {
    disk.put(entry_numbered(number));
    disk.mark_used(favourite);
  }
  EXPECT_NE(disk.read(favourite).entry, nullptr);
  EXPECT_NE(disk.read(entry_numbered(99).entry->id).entry, nullptr);
  EXPECT_EQ(disk.read(entry_numbered(1).entry->id).entry, nullptr);
  EXPECT_EQ(counters_.evictions + disk.totals().entries(), 100U);
}

TEST_F(Disk, TheFileShrinksToALoweredCap) {
  {
    DiskTier disk(file(), 100 * kMiB, true, counters_);
    for (unsigned number = 0; number < 500; ++number) disk.put(entry_numbered(number));
  }
  ASSERT_GT(fs::file_size(file()), 4 * kMiB);
  DiskTier disk(file(), kMiB, true, counters_);
  disk.put(entry_numbered(500));
  EXPECT_LE(fs::file_size(file()), kMiB);
  EXPECT_GT(disk.totals().entries(), 50U);
}

TEST_F(Disk, AnEntryLargerThanTheCapEvictsNothing) {
  DiskTier disk(file(), 200000, true, counters_);
  disk.put(entry_numbered(1));
  disk.put(entry_numbered(2, 300000));
  EXPECT_NE(disk.read(entry_numbered(1).entry->id).entry, nullptr);
}

TEST_F(Disk, AChunkIsStoredOnceAndGoesWithItsLastEntry) {
  CacheFile cache(file(), true);
  const SealedEntry first = entry_numbered(1, kMiB);
  const SealedEntry second = entry_numbered(1, kMiB, {{"a.h", sha256("a"), 0}});
  for (const SealedEntry& sealed : {first, second, second}) cache.put(sealed, 100 * kMiB);
  sql::Connection database(file(), sql::Connection::Mode::kReadWrite);
  EXPECT_EQ(database.run("SELECT count(*) FROM chunks"), 1);
  cache.erase({first.entry->id});
  EXPECT_EQ(cache.read_chunk(first.chunks[0].digest), first.chunks[0].bytes);
  cache.erase({second.entry->id});
  EXPECT_EQ(database.run("SELECT count(*) FROM chunks"), 0);
}

TEST_F(Disk, AGroupIsBounded) {
  DiskTier disk(file(), 100 * kMiB, true, counters_);
  for (size_t edit = 0; edit < kMaxInGroup + 10; ++edit)
    disk.put(entry_numbered(1, 100, {{"a.h", sha256(std::to_string(edit)), 0}}));
  EXPECT_EQ(disk.ids_in(group_of(entry_numbered(1).entry->id)).size(), kMaxInGroup);
}

TEST_F(Disk, AReadDoesNotWaitForAWriter) {
  DiskTier disk(file(), 100 * kMiB, true, counters_);
  disk.put(entry_numbered(1));
  sql::Connection writer(file(), sql::Connection::Mode::kReadWrite);
  writer.script("BEGIN IMMEDIATE; DELETE FROM entries");
  EXPECT_NE(disk.read(entry_numbered(1).entry->id).entry, nullptr);
}

TEST_F(Disk, AnotherProgramsOrALaterReleasesFileIsLeftAlone) {
  for (const char* script :
       {"CREATE TABLE theirs (x)", "PRAGMA application_id = 0x4b494c4e; PRAGMA user_version = 3"}) {
    sql::Connection(file(), sql::Connection::Mode::kReadWrite).script(script);
    const std::string before = read_file(file());
    EXPECT_EQ(DiskTier(file(), kMiB, true, counters_).put(entry_numbered(1)), std::nullopt);
    EXPECT_EQ(read_file(file()), before);
  }
}

TEST_F(Disk, AFileThatIsRemovedIsMadeAgain) {
  DiskTier disk(file(), kMiB, true, counters_);
  disk.put(entry_numbered(1));
  for (const char* suffix : {"", "-wal", "-shm"}) fs::remove(file().string() + suffix);
  disk.put(entry_numbered(2));
  EXPECT_EQ(DiskTier(file(), kMiB, true, counters_).totals().entries(), 1U);
}

TEST_F(Disk, AWriteThatWasWaitingDoesNotBringBackAPrunedEntry) {
  const SealedEntry pruned = entry_numbered(1);
  // Two daemons share the file.
  DiskTier waiting(file(), kMiB, true, counters_);
  DiskTier pruning(file(), kMiB, true, counters_);
  ASSERT_TRUE(waiting.put_later(pruned));
  pruning.administer(true, [&](CacheFile& cache) {
    cache.add_tombstones({{pruned.entry->id, 5}});
  });
  waiting.put(entry_numbered(2));
  EXPECT_EQ(waiting.read(pruned.entry->id).entry, nullptr);

  Outcome made_again = pruned.entry->outcome;
  made_again.made_at = 6;
  waiting.put(seal(pruned.entry->key, made_again));
  pruning.administer(true, [&](CacheFile& cache) {
    cache.add_tombstones({{pruned.entry->id, 5}});
  });
  EXPECT_NE(waiting.read(pruned.entry->id).entry, nullptr);
}

TEST_F(Disk, PruningAllLeavesNothingOfTheWritesThatWereUnderWay) {
  DiskTier disk(file(), 100 * kMiB, true, counters_);
  for (int round = 0; round < 10; ++round) {
    for (unsigned number = 0; number < 20; ++number) disk.put_later(entry_numbered(number));
    std::jthread writer([&] { disk.administer(false, [](CacheFile&) {}); });
    disk.prune(0, 0);
    writer.join();
    ASSERT_EQ(disk.totals().entries(), 0U);
  }
}

TEST(Memory, StaysUnderItsCap) {
  MemoryTier memory(100000);
  for (unsigned number = 0; number < 100; ++number) memory.put(entry_numbered(number).entry);
  EXPECT_LE(memory.bytes(), 100000U);
  EXPECT_EQ(memory.find(group_of(entry_numbered(99).entry->id)).size(), 1U);
  EXPECT_TRUE(memory.find(group_of(entry_numbered(0).entry->id)).empty());
}

using Folder = InFolder;

TEST_F(Folder, KeepsWhatIsRecentWithinItsBoundsAndWhatIsNotItsOwn) {
  const SharedOptions options{
      .url = "file://" + folder().string(), .max_age = std::chrono::hours(100), .max_bytes = 35000};
  const auto store = make_folder_store(options);
  const fs::path foreign = write("v1/abc/notes.txt", "mine");
  const auto is_kept = [&](unsigned number) {
    return !store->ids_in(to_hex(entry_numbered(number).entry->id)).empty();
  };
  const auto put = [&](unsigned number, int hours_ago) {
    const SealedEntry sealed = entry_numbered(number);
    const std::string id = to_hex(sealed.entry->id);
    store->put(id, sealed.bytes);
    fs::last_write_time(folder() / "v1" / id.substr(0, 3) / id,
                        fs::file_time_type::clock::now() - std::chrono::hours(hours_ago));
  };
  put(0, 200);
  put(1, 50);
  TierLimits(options).tidy_if_due(*store);
  EXPECT_FALSE(is_kept(0));
  for (unsigned number = 2; number <= 4; ++number) put(number, 1);
  TierLimits(options).tidy_if_due(*store);
  EXPECT_FALSE(is_kept(1));
  EXPECT_TRUE(is_kept(2) && is_kept(3) && is_kept(4) && fs::exists(foreign));
}

}  // namespace
}  // namespace kiln
