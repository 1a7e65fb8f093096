#include "client/check/zip.h"

#include <zip.h>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace kiln::checking {
namespace {

[[noreturn]] void refuse_zip(std::string_view problem) {
  throw Refusal(v1::INVALID_CUBIN, fmt::format("it cannot be unzipped: {}", problem));
}

}  // namespace

bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\x03\x04"); }

Zip::Zip(const fs::path& path) : archive_(nullptr, ::zip_discard) {
  int code = 0;
  archive_.reset(::zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (!archive_) refuse_zip(code == ZIP_ER_NOZIP ? "it is cut short" : "its directory is damaged");
  const auto count = static_cast<uint64_t>(::zip_get_num_entries(archive_.get(), 0));
  members_.reserve(count);
  for (uint64_t index = 0; index < count; ++index) {
    zip_stat_t status;
    if (::zip_stat_index(archive_.get(), index, 0, &status) != 0)
      refuse_zip(::zip_strerror(archive_.get()));
    members_.push_back({index, status.name, status.size});
  }
}

const Zip::Member* Zip::find(const std::string& name) const {
  const zip_int64_t index = ::zip_name_locate(archive_.get(), name.c_str(), 0);
  return index < 0 ? nullptr : &members_.at(static_cast<size_t>(index));
}

void Zip::stream(const Member& member, uint64_t max_bytes,
                 const std::function<void(std::string_view)>& on_piece) const {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      ::zip_fopen_index(archive_.get(), member.index, 0), ::zip_fclose);
  if (!file) refuse_zip(::zip_strerror(archive_.get()));
  std::string buffer(std::min<uint64_t>({max_bytes, member.bytes, kMiB}) + 1, '\0');
  // The read that finds the end also checks the checksum.
  for (uint64_t done = 0; done < max_bytes;) {
    const zip_int64_t got =
        ::zip_fread(file.get(), buffer.data(), std::min<uint64_t>(buffer.size(), max_bytes - done));
    if (got < 0) refuse_zip(::zip_file_strerror(file.get()));
    if (got == 0) return;
    done += static_cast<uint64_t>(got);
    if (done > member.bytes) refuse_zip("it is larger than its directory says");
    on_piece({buffer.data(), static_cast<size_t>(got)});
  }
}

std::string Zip::read(const Member& member, uint64_t max_bytes) const {
  std::string bytes;
  stream(member, max_bytes, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void Zip::extract(const Member& member, const fs::path& to) const {
  FileWriter writer(to);
  stream(member, UINT64_MAX, [&](std::string_view piece) { writer.write(piece); });
  writer.commit();
}

}  // namespace kiln::checking
