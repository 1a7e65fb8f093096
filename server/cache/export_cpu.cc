#include "server/cache/export_cpu.h"

#include "common/config/cpu_kind.h"
#include "server/cache/disk/schema.h"
#include "server/support/log.h"

namespace kiln {

void write_export_cpu(const fs::path& export_file) {
  sql::Connection database(export_file, sql::Connection::Mode::kReadWrite);
  database.transaction([&] {
    // The name has the format's version. A cache that began as an export has the table already.
    database.script("DROP TABLE IF EXISTS cpu_1; CREATE TABLE cpu_1 (kind BLOB NOT NULL)");
    database.run("INSERT INTO cpu_1 VALUES (?)", cpu_kind());
  });
}

void warn_if_from_another_cpu(const fs::path& export_file, std::string_view shown_as) {
  std::string kind;
  try {
    sql::Connection database(export_file, sql::Connection::Mode::kImmutable);
    if (!has_table(database, "cpu_1")) return;
    if (sql::Rows rows = database.query("SELECT kind FROM cpu_1"); rows.next())
      kind = rows.bytes(0);
  } catch (const sql::Error&) {
    // The reader of the file's entries reports its damage.
    return;
  }
  if (kind.empty() || kind == cpu_kind()) return;
  log::warn("the export is from another kind of CPU; what was compiled there does not hit here",
            {{"export", shown_as}, {"made_on", kind}, {"this_cpu", cpu_kind()}});
}

}  // namespace kiln
