// libuv peer: one loop thread. THREADS is the size of the worker pool.
#include <uv.h>

#include <memory>
#include <vector>

#include "common.hpp"

static uv_loop_t* loop;
static u64 n, sum, submitted;

// Callbacks have no yield; the nearest thing is an idle handle, called once per loop turn.
static void yield() {
  struct task {
    uv_idle_t handle;
    u64 count;
  };
  std::vector<task> tasks(100);
  for (auto& t : tasks) {
    uv_idle_init(loop, &t.handle);
    uv_idle_start(&t.handle, [](uv_idle_t* handle) {
      if (++reinterpret_cast<task*>(handle)->count < n) return;
      sum += reinterpret_cast<task*>(handle)->count;
      uv_close(reinterpret_cast<uv_handle_t*>(handle), nullptr);
    });
  }
  uv_run(loop, UV_RUN_DEFAULT);
}

static void timers() {
  std::unique_ptr<uv_timer_t[]> armed(new uv_timer_t[n]);
  for (u64 i = 0; i < n; ++i) {
    uv_timer_init(loop, &armed[i]);
    uv_timer_start(&armed[i], [](uv_timer_t*) { std::abort(); }, 1000 + i * 7919 % 59000, 0);
  }
  for (u64 i = 0; i < n; ++i) {
    auto* handle = reinterpret_cast<uv_handle_t*>(&armed[i]);
    sum += uv_is_active(handle);
    uv_close(handle, nullptr);  // Stops the timer.
  }
  uv_run(loop, UV_RUN_DEFAULT);
}

struct job {
  uv_work_t request;
  u64 value;
};

static void submit(job* j) {
  if (submitted == n) return;
  j->value = submitted++;
  uv_queue_work(
      loop, &j->request, [](uv_work_t* w) { ++reinterpret_cast<job*>(w)->value; },
      [](uv_work_t* w, int) {
        sum += reinterpret_cast<job*>(w)->value;
        submit(reinterpret_cast<job*>(w));
      });
}

static void offload(int window) {
  std::vector<job> jobs(window);
  for (auto& j : jobs) submit(&j);
  uv_run(loop, UV_RUN_DEFAULT);
}

int main(int, char** argv) {
  std::string name = argv[1];
  setenv("UV_THREADPOOL_SIZE", argv[2], 1);
  n = std::stoull(argv[3]);
  loop = uv_default_loop();
  measure([&] {
    if (name == "yield")
      yield();
    else if (name == "timers")
      timers();
    else if (name == "offload1")
      offload(1);
    else if (name == "offload256")
      offload(256);
    else
      std::_Exit(2);
    return sum;
  });
}
