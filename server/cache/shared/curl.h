// One libcurl handle, with the settings that all of Kiln's connections share. Not thread-safe.
#pragma once

#include <curl/curl.h>

#include <memory>

#include "server/cache/shared/shared_store.h"

namespace kiln {

class Curl {
 public:
  Curl();

  // Resets the handle to the shared settings, for a request to `url`. Open connections stay open.
  void reset(const std::string& url, const std::string& ca_file, Seconds connect_timeout);
  template <class Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = ::curl_easy_setopt(get(), option, value); code != CURLE_OK)
      throw Unreachable(std::string("libcurl: ") + ::curl_easy_strerror(code));
  }
  // Performs the request. Throws Unreachable on failure.
  void perform();
  CURL* get() const { return handle_.get(); }

 private:
  std::unique_ptr<char[]> error_ = std::make_unique<char[]>(CURL_ERROR_SIZE);
  std::unique_ptr<CURL, void (*)(CURL*)> handle_;
};

}  // namespace kiln
