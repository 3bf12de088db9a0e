#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

#include <weft/io/fs.hpp>
#include <weft/io/process.hpp>
#include <weft/net.hpp>

#include "servers/port.hpp"
#include "support/certificates.hpp"
#include "support/tasks.hpp"

namespace weft::test {

/// A folder with a certificate, and a server that runs in it.
class OtherServer {
 public:
  OtherServer() {
    fs::make_directories(folder_);
    fs::write(folder_ + "/chain.pem", issued_.chain);
    fs::write(folder_ + "/key.pem", issued_.key);
  }
  OtherServer(const OtherServer&) = delete;
  OtherServer& operator=(const OtherServer&) = delete;
  ~OtherServer() {
    process_.reset();
    shield([&] { fs::remove_all(folder_); });
  }

  void start_nginx(const std::string& listen_options) {
    std::string paths;
    for (const char* name : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"})
      paths += std::string(name) + "_temp_path temp;";
    add_file("nginx.conf",
             "daemon off; error_log stderr crit; master_process off; pid nginx.pid; events {} http { "
             "access_log off;" +
                 paths + "server { listen 127.0.0.1:" + port() + ' ' + listen_options +
                 "; ssl_certificate chain.pem; ssl_certificate_key key.pem;"
                 "ssl_protocols TLSv1.2 TLSv1.3;"
                 "location / { return 200 $connection; }"
                 "location = /admin/page { return 200 secret; }"
                 "location /resumed { return 200 $ssl_session_reused; } } }");
    start({NGINX, "-p", folder_, "-c", "nginx.conf", "-e", "stderr"});
  }

  void start_nghttpd(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {NGHTTPD, "--address=127.0.0.1", port()});
    start(arguments);
  }

  void start_node(const std::string& script) {
    process_.emplace(std::vector<std::string>{"node", script, issued_.key, issued_.chain},
                     ProcessOptions{.input = Redirect::pipe(), .output = Redirect::pipe()});
    port_ = static_cast<std::uint16_t>(std::stoi(std::string(process_->output().read_line().value())));
  }

  void add_file(const std::string& name, std::string_view text) const {
    fs::write(folder_ + '/' + name, text);
  }
  std::string url(const std::string& scheme = "https") const { return scheme + "://127.0.0.1:" + port(); }
  Address address() const { return {"127.0.0.1", port_}; }
  tls::Trust trust() const { return authority_.trust(); }

 private:
  std::string port() const { return std::to_string(port_); }

  void start(const std::vector<std::string>& arguments) {
    process_.emplace(arguments, ProcessOptions{.directory = folder_});
    const auto listens = [&] {
      if (process_->try_wait()) throw std::runtime_error(arguments[0] + " has ended");
      try {
        return tcp::connect("127.0.0.1", port_).valid();
      } catch (const std::system_error&) {
        return false;
      }
    };
    while (!listens()) sleep_for(1ms);
  }

  const std::string folder_ = ::testing::TempDir() + "weft-client-" + std::to_string(getpid());
  const Authority authority_;
  const Issued issued_ = authority_.issue();
  const ReservedPort reserved_;
  std::uint16_t port_ = reserved_.number();
  std::optional<Process> process_;
};

}  // namespace weft::test
