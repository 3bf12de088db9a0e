#include "outbox.hpp"

#include <algorithm>

#include <weft/once.hpp>

#include "kind.hpp"
#include "lines.hpp"

namespace weft::entities::detail {

std::map<Receiver, Batch> batch_messages(const Kind& kind, std::span<const store::Record> records,
                                         ext::FunctionRef<bool(const Receiver&)> skipped) {
  const std::size_t most_bytes = kind.store().max_record_bytes() / 4;
  std::map<Receiver, Batch> batches;
  for (const store::Record& record : records) {
    each_line(record, [&](std::uint64_t position, std::string_view verb, Fields& fields) {
      if (verb != "send") return;
      Receiver receiver{std::string(fields.word()), fields.quoted()};
      if (skipped(receiver)) return;
      Batch& batch = batches.try_emplace(std::move(receiver), Batch{record.offset - 1, {}}).first->second;
      if (batch.requests.empty() || batch.requests.back().size() > most_bytes) batch.requests.emplace_back();
      add_line(batch.requests.back(), "deliver", kind.name(), position, fields.rest());
    });
  }
  return batches;
}

/// What one read of the log has found. It stays true, though the relay may have delivered some of it since.
struct Outbox::Page {
  struct Delivery {
    std::vector<std::string> requests;
    Once done;
  };

  store::Offset after = 0;
  store::Offset end = 0;
  /// A receiver whose corrupt history is erased forgets what it has had, so a page must not be used much
  /// later.
  TimePoint expiry = now() + std::chrono::seconds(1);
  std::map<Receiver, Delivery> deliveries;
};

std::shared_ptr<Outbox::Page> Outbox::page_after(store::Offset after, store::Offset until) {
  constexpr std::size_t most_pages = 4;
  const std::lock_guard lock(reading_);
  std::erase_if(pages_, [time = now()](const auto& page) { return page->expiry < time; });
  for (const std::shared_ptr<Page>& known : pages_) {
    if (known->after <= after && after < known->end) return known;
  }
  const std::vector<store::Record> records = kind_.log()->peek_outgoing(after);
  const auto page = std::make_shared<Page>();
  page->after = after;
  page->end = records.empty() ? until : records.back().offset;
  for (auto& [receiver, batch] : batch_messages(kind_, records, [](const Receiver& /*to*/) { return false; }))
    page->deliveries[receiver].requests = std::move(batch.requests);
  if (pages_.size() == most_pages) pages_.pop_front();
  return pages_.emplace_back(page);
}

// With no stuck receiver, the log itself gives nothing before the offset.
void Outbox::publish_progress(store::Offset offset, std::set<Receiver> stuck) {
  constexpr std::size_t most_bytes = std::size_t{64} << 10;
  std::string lines;
  if (!stuck.empty() && kind_.log()->placement() != nullptr) {
    add_line(lines, "relayed", offset);
    for (const auto& [kind, key] : stuck) add_line(lines, "stuck", kind, Quoted{key});
  }
  note_progress(offset, std::move(stuck));
  if (!lines.empty() && lines.size() <= most_bytes) kind_.log()->set_relay_progress(lines);
}

void Outbox::read_progress() {
  store::Offset offset = 0;
  std::set<Receiver> stuck;
  each_line(kind_.log()->relay_progress(), [&](std::string_view line) {
    Fields fields(line);
    const std::string_view verb = fields.word();
    if (verb == "relayed") offset = fields.number();
    if (verb == "stuck") stuck.insert(Receiver{std::string(fields.word()), fields.quoted()});
  });
  note_progress(offset, std::move(stuck));
}

void Outbox::note_progress(store::Offset offset, std::set<Receiver> stuck) {
  const std::lock_guard lock(mutex_);
  if (offset < relayed_) return;
  relayed_ = offset;
  stuck_.swap(stuck);
}

store::Offset Outbox::known_to(const Receiver& receiver) {
  const std::lock_guard lock(mutex_);
  const auto delivered = delivered_.find(receiver);
  return std::max(stuck_.contains(receiver) ? 0 : relayed_,
                  delivered != delivered_.end() ? delivered->second : 0);
}

void Outbox::deliver(const AnyRef& receiver, store::Offset until) {
  constexpr std::size_t most_remembered = 10'000;
  const Receiver name(receiver.address().kind->name(), receiver.key());
  store::Offset passed = 0;
  for (int pages = 1;; ++pages) {
    const store::Offset after = std::max(passed, known_to(name));
    if (after >= until) return;
    const std::shared_ptr<Page> page = page_after(after, until);
    if (const auto found = page->deliveries.find(name); found != page->deliveries.end()) {
      found->second.done.call([&] {
        for (const std::string& request : found->second.requests) receiver.request(request);
      });
    }
    // A long search suggests that a stuck receiver holds the log's start back.
    if (pages == 2) read_progress();
    const std::lock_guard lock(mutex_);
    if (delivered_.size() == most_remembered) delivered_.clear();
    store::Offset& delivered = delivered_[name];
    delivered = std::max(delivered, page->end);
    passed = page->end;
  }
}

}  // namespace weft::entities::detail
