#include "config/log_settings.h"

#include "config/setting_table.h"

namespace drover {

Result<LogTimeFormat> ParseLogTimeFormat(std::string_view value) {
  ASSIGN_OR_RETURN(
      const size_t place,
      ParseChoice(value, "iso8601_ms,iso8601,rfc5424_ms,rfc5424,rfc3339,clock,short,thread_id"));
  return static_cast<LogTimeFormat>(place);
}

}  // namespace drover
