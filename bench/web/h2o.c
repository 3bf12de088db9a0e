// libh2o's file handler on its own event loop. Usage: h2o FOLDER PORT
#define H2O_USE_LIBUV 0
#include <h2o.h>
#include <netinet/tcp.h>
#include <signal.h>

static h2o_globalconf_t config;
static h2o_context_t context;
static h2o_accept_ctx_t acceptor;

static void accept_all(h2o_socket_t* listener, const char* error) {
  for (h2o_socket_t* client; !error && (client = h2o_evloop_socket_accept(listener));) {
    h2o_accept(&acceptor, client);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  signal(SIGPIPE, SIG_IGN);
  h2o_config_init(&config);
  h2o_hostconf_t* host = h2o_config_register_host(&config, h2o_iovec_init(H2O_STRLIT("default")), 65535);
  h2o_file_register(h2o_config_register_path(host, "/", 0), argv[1], NULL, NULL, 0);
  config.filecache.capacity = 1024;
  h2o_context_init(&context, h2o_evloop_create(), &config);
  acceptor.ctx = &context;
  acceptor.hosts = config.hosts;

  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  struct sockaddr_in address = {AF_INET, htons(atoi(argv[2])), {htonl(INADDR_LOOPBACK)}};
  if (bind(listener, (struct sockaddr*)&address, sizeof address) || listen(listener, 4096)) return 1;
  h2o_socket_read_start(h2o_evloop_socket_create(context.loop, listener, H2O_SOCKET_FLAG_DONT_READ),
                        accept_all);
  while (h2o_evloop_run(context.loop, INT32_MAX) == 0) h2o_filecache_clear(context.filecache);
}
