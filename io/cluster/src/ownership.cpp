#include "ownership.hpp"

#include <algorithm>
#include <ctime>

#include <weft/cancel.hpp>
#include <weft/io/encoding.hpp>
#include <weft/io/secret.hpp>
#include <weft/log.hpp>
#include <weft/task.hpp>

namespace weft::cluster::detail {
namespace {

/// Ownership lasts this long after a write, and is renewed once less than the next is left.
constexpr int heartbeats_as_owner = 8;
constexpr int heartbeats_left_at_renewal = 6;
/// A longer gap between two reads of the table shows that the brokers or this process were away.
constexpr int heartbeats_between_reads = 6;
constexpr int heartbeats_unsettled = 12 * heartbeats_per_lease;

/// Unlike the steady clock, this one goes on while the machine is suspended.
std::int64_t nanoseconds_since_boot() noexcept {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

Ownership::Ownership(std::shared_ptr<NodeTransport> transport, const std::string& name, std::size_t shards)
    : transport_(std::move(transport)),
      id_(to_hex(random_bytes(8))),
      stream_(stream_name(*transport_, "~leases")),
      subject_(transport_->subject("lease", name)),
      news_subject_(transport_->subject("owners", name)),
      shards_(shards) {
  JetStream(transport_, "the lease on '" + name + "'")
      .open({.name = stream_, .subjects = {transport_->subject("lease", ">")}, .max_msgs_per_subject = 1});
}

Ownership::~Ownership() {
  const NodeTransport::Lock lock(*transport_);
  transport_->detach(*this);
}

std::uint64_t Ownership::epoch(std::size_t shard) const noexcept {
  return nanoseconds_since_boot() < valid_until_.load() ? shards_[shard].epoch.load() : 0;
}

void Ownership::join() {
  NodeTransport::Lock lock(*transport_);
  transport_->attach(*this);
  transport_->subscribe(*this, news_subject_);
  refresh();
  if (lock.wait(changed, [&] { return joined_; }, transport_->deadline())) return;
  if (problem_.empty()) throw TimedOut();
  throw RemoteError(Cause::failed, subject_ + ": " + problem_);
}

void Ownership::leave() noexcept {
  try {
    shield([&] {
      NodeTransport::Lock lock(*transport_);
      if (address().empty()) return;
      begin_leaving();
      for (std::size_t shard = 0; shard < shards_.size(); ++shard) release(shard);
      lock.wait(
          changed, [&] { return left_ || !transport_->connected(); }, transport_->options().lease.from_now());
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the lease runs out instead
  }
}

void Ownership::while_owner(std::size_t shard, ext::FunctionRef<void()> work) {
  for (;;) {
    {
      NodeTransport::Lock lock(*transport_);
      lock.wait(changed, [&] { return serves(shard); });
    }
    const std::uint64_t acquired = epoch(shard);
    const Task<> working = spawn({.await_stack = true}, [&] { work(); });
    NodeTransport::Lock lock(*transport_);
    const auto has_ended = [&] { return !serves(shard) || epoch(shard) != acquired; };
    while (!lock.wait(changed, has_ended,
                      now() + std::chrono::nanoseconds(valid_until_ - nanoseconds_since_boot()))) {
    }
  }
}

bool Ownership::has_shards() const noexcept {
  return std::ranges::any_of(shards_, [](const Shard& shard) { return shard.epoch != 0; });
}

void Ownership::begin_leaving() {
  if (std::exchange(leaving_, true)) return;
  for (std::size_t shard = 0; shard < shards_.size(); ++shard) drain(shard);
  refresh();
}

void Ownership::drain(std::size_t shard) {
  if (shards_[shard].epoch == 0 || shards_[shard].draining.exchange(true)) return;
  ++losses;
  transport_->wake(changed);
}

void Ownership::release(std::size_t shard) {
  Shard& own = shards_[shard];
  if (!own.draining) return;
  own.epoch = 0;
  own.draining = false;
  own.released = true;
  transport_->wake(changed);
  refresh();
}

void Ownership::unsettle(std::size_t shard) noexcept {
  shards_[shard].unsettled_until = now() + transport_->heartbeats(heartbeats_unsettled);
}

void Ownership::refresh() {
  wants_round_ = step_ != Step::idle || !transport_->connected();
  if (wants_round_) return;
  send(Step::reading, {.to = "$JS.API.STREAM.MSG.GET." + stream_,
                       .body = std::string(json::write(json::Object{{"last_by_subj", subject_}}))});
}

// Each request has a new address, so that a late answer cannot pass for that of a later request.
void Ownership::send(Step step, OutboundFrame frame) {
  transport_->attach(*this);
  frame.from = address();
  transport_->post(std::move(frame));
  step_ = step;
  step_began_ = transport_->heartbeat_number();
}

bool Ownership::is_renewal_due() const noexcept {
  return valid_until_ - nanoseconds_since_boot() < transport_->heartbeats(heartbeats_left_at_renewal).count();
}

void Ownership::on_heartbeat() {
  if (step_ != Step::idle && transport_->last_echo() < step_began_ + heartbeats_before_loss - 1) return;
  const bool was_lost = std::exchange(step_, Step::idle) != Step::idle;
  if (was_lost || wants_round_ || is_renewal_due() || now() >= next_expiry_) refresh();
}

void Ownership::receive(InboundFrame& frame) {
  if (frame.subscription != 0) {
    if (frame.payload != std::string_view(id_)) refresh();
    return;
  }
  const Step step = std::exchange(step_, Step::idle);
  const std::optional<ApiResponse> response = parse_response(frame);
  if (step == Step::idle) return;
  try {
    if (!response) throw std::runtime_error("the brokers do not answer");
    if (response->failed_with(wrong_last_sequence)) return refresh();
    if (response->error && !response->failed_with(message_missing))
      throw std::runtime_error(response->error->description);
    step == Step::reading ? on_table(*response) : on_written();
  } catch (const std::exception& error) {
    // The next heartbeat tries again.
    wants_round_ = true;
    if (std::exchange(problem_, error.what()) != error.what())
      log(LogLevel::warning, "cluster: a lease cannot be renewed",
          {{"subject", subject_}, {"error", problem_}});
  }
}

void Ownership::on_table(const ApiResponse& response) {
  table_ = response.error ? OwnerTable() : json::parse<OwnerTable>(from_base64(response.message.data));
  if (table_.version != OwnerTable().version) throw std::runtime_error("its table is of a later version");
  const auto is_unknown = [&](std::size_t shard) { return shard >= shards_.size(); };
  if (std::ranges::any_of(table_.members,
                          [&](const Member& each) { return std::ranges::any_of(each.shards, is_unknown); }))
    throw std::runtime_error("its table has more shards");
  note_owners();
  // A member that has left still routes its calls by the table.
  if (left_) return wants_round_ ? refresh() : void();
  has_news_ = remove_expired();
  has_news_ = update_own_entry() || has_news_;
  if (!has_news_ && !is_renewal_due()) return wants_round_ ? refresh() : void();
  written_at_ = nanoseconds_since_boot();
  send(Step::writing,
       {.to = subject_, .body = std::string(json::write(table_)), .expected = response.message.seq});
}

void Ownership::note_owners() {
  std::vector<std::string_view> owners(shards_.size());
  others_stay_ = false;
  for (const Member& member : table_.members) {
    others_stay_ = others_stay_ || (member.id != id_ && !member.leaving);
    for (const std::size_t shard : member.shards) owners[shard] = member.id;
  }
  for (std::size_t index = 0; index < shards_.size(); ++index) {
    Shard& shard = shards_[index];
    if (shard.owner != owners[index] || is_deserted()) transport_->wake(changed);
    shard.owner = owners[index];
    if (shard.owner == id_) continue;
    if (shard.epoch.exchange(0) != 0) ++losses;
    shard.draining = false;
    shard.released = false;
  }
}

bool Ownership::remove_expired() {
  const TimePoint time = now();
  if (time - std::exchange(last_read_, time) > transport_->heartbeats(heartbeats_between_reads))
    observations_.clear();
  std::map<std::string, Observation> earlier = std::exchange(observations_, {});
  next_expiry_ = never;
  return std::erase_if(table_.members, [&](const Member& member) {
           if (member.id == id_) return false;
           Observation& seen = observations_[member.id] = earlier[member.id];
           if (seen.beat != member.beat) seen = {member.beat, time};
           const TimePoint expiry = Delay(std::chrono::milliseconds(member.lease_ms)).after(seen.since);
           next_expiry_ = std::min(next_expiry_, expiry);
           if (time < expiry) return false;
           table_.unsettled.insert(table_.unsettled.end(), member.shards.begin(), member.shards.end());
           return true;
         }) != 0;
}

bool Ownership::update_own_entry() {
  std::vector<Member>& members = table_.members;
  auto own = std::ranges::find(members, id_, &Member::id);
  bool edited = own == members.end() || own->leaving != leaving_;
  if (own == members.end()) own = members.insert(own, {.id = id_});
  own->beat = ++beat_;
  own->lease_ms = std::chrono::ceil<std::chrono::milliseconds>(transport_->options().lease.length()).count();
  own->leaving = leaving_;

  edited = std::erase_if(own->shards,
                         [&](std::size_t shard) {
                           const bool frees =
                               shards_[shard].released || (leaving_ && shards_[shard].epoch == 0);
                           if (frees && is_unsettled(shard)) table_.unsettled.push_back(shard);
                           return frees;
                         }) != 0 ||
           edited;
  if (leaving_) {
    if (!own->shards.empty()) return edited;
    members.erase(own);
    return true;
  }

  const auto stays = [](const Member& member) { return !member.leaving; };
  const auto count = static_cast<std::size_t>(std::ranges::count_if(members, stays));
  const auto rank = static_cast<std::size_t>(std::count_if(members.begin(), own, stays));
  const std::size_t share = shards_.size() / count + (rank < shards_.size() % count ? 1 : 0);
  for (std::size_t index = share; index < own->shards.size(); ++index) drain(own->shards[index]);

  std::vector<bool> taken(shards_.size());
  for (const Member& member : members) {
    for (const std::size_t shard : member.shards) taken[shard] = true;
  }
  for (std::size_t shard = 0; shard < shards_.size() && own->shards.size() < share; ++shard) {
    if (taken[shard] || shards_[shard].released) continue;
    own->shards.push_back(shard);
    if (std::erase(table_.unsettled, shard) != 0) unsettle(shard);
    edited = true;
  }
  return edited;
}

void Ownership::on_written() {
  note_owners();
  bool wakes = !std::exchange(joined_, true) || nanoseconds_since_boot() >= valid_until_;
  for (Shard& shard : shards_) {
    if (shard.owner != id_ || shard.epoch != 0 || shard.released || leaving_) continue;
    shard.epoch = ++epochs_;
    wakes = true;
  }
  valid_until_ = written_at_ + transport_->heartbeats(heartbeats_as_owner).count();
  problem_.clear();
  const auto own = std::ranges::find(table_.members, id_, &Member::id);
  left_ = own == table_.members.end();
  if (wakes || left_) transport_->wake(changed);
  if (has_news_) transport_->post({.to = news_subject_, .body = id_});
  // This member may want a shard again that it has just freed.
  if (wants_round_ || has_news_) refresh();
}

}  // namespace weft::cluster::detail
