#include "runtime/instance.hpp"

#include <algorithm>
#include <stdexcept>

#include <weft/ext/coroutine.hpp>
#include <weft/parallel.hpp>

#include "config/options.hpp"
#include "loop/loop.hpp"
#include "support/named_work.hpp"

namespace weft {

namespace detail {

Instance::Instance(const Options& options)
    : Scheduler(resolve(options)),
      cpu_pool_(PoolKind::cpu, this->options().offload_threads, spinning_pays()),
      blocking_pool_(PoolKind::blocking, options.blocking_threads, false),
      deadline_signal_([](ext::Runnable&) noexcept { of(*local.loop).take_deadline(); }),
      abort_alarm_([](ext::Alarm&) noexcept { of(*local.loop).abort(); }),
      monitor_(*this, [this](std::uintptr_t id) { return name_of(id); }) {
  abort_alarm_.set_referenced(false);
  for (std::size_t i = 0; i < loops().size(); ++i) {
    end_signals_.emplace_back([](ext::Runnable&) noexcept { local.loop->end(); });
  }
}

Instance::~Instance() = default;

Instance& Instance::of(const ext::Loop& loop) noexcept { return static_cast<Instance&>(loop.scheduler()); }

bool Instance::runs_caller() const noexcept {
  if (local.loop != nullptr) return &of(*local.loop) == this;
  return cpu_pool_.runs_caller() || blocking_pool_.runs_caller();
}

void Instance::run(ext::FunctionRef<void()> main) {
  struct MainTask : ext::Runnable {
    MainTask(ext::FunctionRef<void()> its_main, Context its_context) noexcept
        : Runnable([](Runnable& self) noexcept {
            const ContextGuard guard(static_cast<MainTask&>(self).context);
            of(*local.loop).run_main(static_cast<MainTask&>(self).main);
          }),
          main(its_main),
          context(std::move(its_context)) {}
    ext::FunctionRef<void()> main;
    Context context;
  } main_task(main, Context::current());

  {
    std::list<Thread> threads;
    try {
      for (std::size_t index = 1; index < loops().size(); ++index) {
        threads.emplace_back("weft-loop", [this, index] { loops()[index]->run(); });
      }
    } catch (...) {
      end_loops();
      throw;
    }
    loops().front()->inbox().post(main_task);
    loops().front()->run();
  }
  cpu_pool_.close();
  blocking_pool_.close();
  while (!services_.empty()) services_.pop_back();
  if (error_) std::rethrow_exception(error_);
}

void Instance::run_main(ext::FunctionRef<void()> main) noexcept {
  // As much as the thread's own stack would have given it.
  constexpr std::size_t main_stack_size = std::size_t{8} << 20;
  inspector_.open();
  try {
    static constinit NamedWork work("the main task");
    const ext::RunContext run_context(work, nullptr);
    CancelScope scope;
    abortable_ = &scope;
    ext::Coroutine(main, std::max(main_stack_size, options().stack_size)).resume();
  } catch (...) {
    error_ = std::current_exception();
    orderly_ = false;
  }
  abortable_ = nullptr;
  shut_down();
  {
    const std::lock_guard lock(deadline_mutex_);
    deadline_ = too_late;
  }
  abort_alarm_.disarm();
  end_loops();
}

void Instance::end_loops() noexcept {
  inspector_.close();
  monitor_.stop();
  auto signal = end_signals_.begin();
  for (const auto& loop : loops()) loop->inbox().post(*signal++);
}

ext::Service& Instance::service(const std::type_info& type, std::unique_ptr<ext::Service> (*make)()) {
  const std::lock_guard lock(services_mutex_);
  const auto found = std::ranges::find_if(services_, [&](const Entry& entry) { return *entry.type == type; });
  if (found != services_.end()) return *found->service;
  Entry made{&type, make()};
  return *services_.emplace_back(std::move(made)).service;
}

std::vector<ext::Service*> Instance::newest_services() {
  std::vector<ext::Service*> newest_first;
  const std::lock_guard lock(services_mutex_);
  for (const Entry& entry : services_) newest_first.insert(newest_first.begin(), entry.service.get());
  return newest_first;
}

std::string Instance::name_of(std::uintptr_t id) {
  for (ext::Service* service : newest_services()) {
    if (std::string name = service->name_of(id); !name.empty()) return name;
  }
  return {};
}

void run(const Options& options, ext::FunctionRef<void()> main) {
  if (local.loop != nullptr)
    throw std::logic_error("weft::run was called on a loop: call the function directly");
  std::make_unique<Instance>(options)->run(main);
}

std::size_t offload_threads(const ext::Loop& loop) noexcept {
  return Instance::of(loop).options().offload_threads;
}

void run_job(PoolKind pool, ext::FunctionRef<void()> job) {
  if (local.loop != nullptr) return Instance::of(*local.loop).pool(pool).run(job);
  checkpoint();
  job();
}

}  // namespace detail

ext::LoadObservation::LoadObservation(LoadObserver& observer)
    : observer_(observer), meter_(detail::Instance::of(require_loop("observing the load")).load_meter()) {
  meter_.add(observer);
}

ext::LoadObservation::~LoadObservation() { meter_.remove(observer_); }

ext::Service& ext::find_service(Loop& loop, const std::type_info& type, std::unique_ptr<Service> (*make)()) {
  if (&loop != current_loop()) return detail::Instance::of(loop).service(type, make);
  for (const auto& [known, service] : loop.known_services) {
    if (known == &type) return *service;
  }
  Service& service = detail::Instance::of(loop).service(type, make);
  loop.known_services.emplace_back(&type, &service);
  return service;
}

}  // namespace weft
