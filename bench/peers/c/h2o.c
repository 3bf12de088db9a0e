// The routes of bench/http/server.cpp that need no JSON and no router, on libh2o's own event loop.
// Usage: h2o PORT [CERT KEY]
#define H2O_USE_LIBUV 0
#include <h2o.h>
#include <netinet/tcp.h>
#include <signal.h>

static h2o_globalconf_t config;
static h2o_context_t context;
static h2o_accept_ctx_t acceptor;

static char large_body[1 << 20];

static int reply(h2o_req_t* request, const char* type, h2o_iovec_t body) {
  static h2o_generator_t generator;
  request->res.status = 200;
  request->res.reason = "OK";
  request->res.content_length = body.len;
  h2o_add_header(&request->pool, &request->res.headers, H2O_TOKEN_CONTENT_TYPE, NULL, type, strlen(type));
  h2o_start_response(request, &generator);
  h2o_send(request, &body, 1, H2O_SEND_STATE_FINAL);
  return 0;
}

static int plaintext(h2o_handler_t* handler, h2o_req_t* request) {
  return reply(request, "text/plain", h2o_iovec_init(H2O_STRLIT("Hello, World!")));
}

static int large(h2o_handler_t* handler, h2o_req_t* request) {
  return reply(request, "application/octet-stream", h2o_iovec_init(large_body, sizeof large_body));
}

static int echo(h2o_handler_t* handler, h2o_req_t* request) {
  return reply(request, "application/octet-stream", request->entity);
}

static void route(h2o_hostconf_t* host, const char* path, int (*handle)(h2o_handler_t*, h2o_req_t*)) {
  h2o_create_handler(h2o_config_register_path(host, path, 0), sizeof(h2o_handler_t))->on_req = handle;
}

static int use_tls(const char* cert, const char* key) {
  acceptor.ssl_ctx = SSL_CTX_new(TLS_server_method());
  h2o_ssl_register_alpn_protocols(acceptor.ssl_ctx, h2o_http2_alpn_protocols);
  return SSL_CTX_use_certificate_chain_file(acceptor.ssl_ctx, cert) == 1 &&
         SSL_CTX_use_PrivateKey_file(acceptor.ssl_ctx, key, SSL_FILETYPE_PEM) == 1;
}

static void accept_all(h2o_socket_t* listener, const char* error) {
  for (h2o_socket_t* client; !error && (client = h2o_evloop_socket_accept(listener));) {
    h2o_accept(&acceptor, client);
  }
}

int main(int argc, char** argv) {
  if (argc != 2 && !(argc == 4 && use_tls(argv[2], argv[3]))) return 2;
  memset(large_body, 'x', sizeof large_body);
  signal(SIGPIPE, SIG_IGN);
  h2o_config_init(&config);
  h2o_hostconf_t* host = h2o_config_register_host(&config, h2o_iovec_init(H2O_STRLIT("default")), 65535);
  route(host, "/plaintext", plaintext);
  route(host, "/large", large);
  route(host, "/echo", echo);
  if (getenv("FILES")) {
    h2o_file_register(h2o_config_register_path(host, "/files", 0), getenv("FILES"), NULL, NULL, 0);
    config.filecache.capacity = 1024;
  }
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
  while (h2o_evloop_run(context.loop, INT32_MAX) == 0) h2o_filecache_clear(context.filecache);
}
