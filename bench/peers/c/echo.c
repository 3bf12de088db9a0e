// A TCP echo server on one thread. All connections read into one buffer of the size that libuv suggests,
// and only what cannot be written at once is copied. Usage: echo PORT
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

static void lend(uv_handle_t* handle, size_t suggested, uv_buf_t* buffer) {
  static char shared[64 * 1024];
  *buffer = uv_buf_init(shared, sizeof shared);
}

static void on_closed(uv_handle_t* handle) { free(handle); }

static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer);

static void on_written(uv_write_t* request, int status) {
  status < 0 ? uv_close((uv_handle_t*)request->handle, on_closed) : (void)uv_read_start(request->handle, lend, on_read);
  free(request);
}

static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer) {
  if (size < 0) uv_close((uv_handle_t*)stream, on_closed);
  if (size <= 0) return;
  uv_buf_t data = uv_buf_init(buffer->base, size);
  int written = uv_try_write(stream, &data, 1);
  if (written == size) return;
  if (written < 0) written = 0;
  uv_write_t* request = malloc(sizeof *request + size - written);
  data = uv_buf_init(memcpy(request + 1, buffer->base + written, size - written), size - written);
  uv_read_stop(stream);
  uv_write(request, stream, &data, 1, on_written);
}

static void on_connection(uv_stream_t* listener, int status) {
  uv_tcp_t* client = malloc(sizeof *client);
  uv_tcp_init(listener->loop, client);
  uv_accept(listener, (uv_stream_t*)client);
  uv_tcp_nodelay(client, 1);
  uv_read_start((uv_stream_t*)client, lend, on_read);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  signal(SIGPIPE, SIG_IGN);
  uv_tcp_t listener;
  struct sockaddr_in address;
  uv_tcp_init(uv_default_loop(), &listener);
  uv_ip4_addr("127.0.0.1", atoi(argv[1]), &address);
  uv_tcp_bind(&listener, (struct sockaddr*)&address, 0);
  if (uv_listen((uv_stream_t*)&listener, 4096, on_connection) != 0) return 1;
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
