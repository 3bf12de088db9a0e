// /plaintext on libh2o's own event loop. Usage: h2o PORT
#define H2O_USE_LIBUV 0
#include <h2o.h>
#include <netinet/tcp.h>
#include <signal.h>

static h2o_globalconf_t config;
static h2o_context_t context;
static h2o_accept_ctx_t acceptor;

static int plaintext(h2o_handler_t* handler, h2o_req_t* request) {
  static h2o_generator_t generator;
  h2o_iovec_t body = h2o_iovec_init(H2O_STRLIT("Hello, World!"));
  request->res.status = 200;
  request->res.reason = "OK";
  request->res.content_length = body.len;
  h2o_add_header(&request->pool, &request->res.headers, H2O_TOKEN_CONTENT_TYPE, NULL,
                 H2O_STRLIT("text/plain"));
  h2o_start_response(request, &generator);
  h2o_send(request, &body, 1, H2O_SEND_STATE_FINAL);
  return 0;
}

static void accept_all(h2o_socket_t* listener, const char* error) {
  for (h2o_socket_t* client; !error && (client = h2o_evloop_socket_accept(listener));) {
    h2o_accept(&acceptor, client);
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  signal(SIGPIPE, SIG_IGN);
  h2o_config_init(&config);
  h2o_hostconf_t* host = h2o_config_register_host(&config, h2o_iovec_init(H2O_STRLIT("default")), 65535);
  h2o_pathconf_t* path = h2o_config_register_path(host, "/plaintext", 0);
  h2o_create_handler(path, sizeof(h2o_handler_t))->on_req = plaintext;
  h2o_context_init(&context, h2o_evloop_create(), &config);
  acceptor.ctx = &context;
  acceptor.hosts = config.hosts;

  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
  if (bind(listener, (struct sockaddr*)&address, sizeof address) || listen(listener, 4096)) return 1;
  h2o_socket_read_start(h2o_evloop_socket_create(context.loop, listener, H2O_SOCKET_FLAG_DONT_READ),
                        accept_all);
  while (h2o_evloop_run(context.loop, INT32_MAX) == 0) {
  }
}
